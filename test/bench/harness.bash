# What the rows of the benchmark share.  A row runs in a scratch folder, under "set -e".  It
# defines a function that runs each contender once, passes that to "rounds", and states targets.
# Files that are slow to make are kept in $CACHE.

ROUNDS=${ROUNDS:-5}
missed=0

# quietly COMMAND...: show its standard error only if it fails.
quietly() {
	"$@" 2>stderr.log && return
	cat stderr.log >&2
	echo "bench: failed: $*" >&2
	return 1
}

# cached FILE COMMAND...: keep the command's output in $CACHE/FILE, and link to that from here.
cached() {
	local file=$CACHE/$1
	shift
	if [ ! -e "$file" ]; then
		quietly "$@" >"$file.part"
		mv "$file.part" "$file"
	fi
	ln -sf "$file" .
}

# need_peer PACKAGE: install it from PyPI, say which version it is, and set PYTHON.
need_peer() {
	local venv=$BUILT/bench/peers
	PYTHON=$venv/bin/python
	if [ ! -x "$venv/bin/pip" ]; then
		"$ROOT/contrib/install-deps" bench
		python3 -m venv "$venv"
	fi
	quietly "$PYTHON" -m pip install --quiet "$1"
	echo "  peer: $1 $("$PYTHON" -m pip show "$1" | sed -n 's/^Version: //p')"
}

# need_python: set PYTHON to one that has NumPy, PyTorch, Spark and pyarrow.
need_python() {
	"$ROOT/contrib/install-deps" python
	PYTHON=$("$ROOT/contrib/install-deps" python-path)
}

# record CONTENDER [FIGURE]: note the name<TAB>value lines on standard input, or only that one.
record() {
	awk -F '\t' -v who="$1" -v only="${2:-}" '
		only == "" || $1 == only { print who "\t" $0; found = 1 }
		END { exit !found }' >>figures.tsv
}

# timed CONTENDER COMMAND...: note the figures that "measure" gives, with its descendants'.
timed() {
	local who=$1
	shift
	quietly measure measured.tsv "$@" >stdout.log
	record "$who" <measured.tsv
}

# socket_floor: note the time that a plain socket takes for the steps and bytes of the file "report".
socket_floor() {
	# shellcheck disable=SC2046 # three numbers
	floor socket $(awk '{ of[$1] = $2 } END {
		printf "%d %d %d", of["steps"], of["bytes_pushed"] / of["steps"], of["bytes_pulled"] / of["steps"]
	}' report) | record floor-socket
}

# spread CONTENDER FIGURE: print the median, the least and the most.  All must be numbers.
spread() {
	awk -F '\t' -v who="$1" -v name="$2" '$1 == who && $2 == name { print $3 }' figures.tsv |
		sort -g | awk '
		{ value[NR] = $1; bad += $1 !~ /^-?[0-9.]/ }
		END {
			if (NR == 0 || bad)
				exit 1
			print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2, value[1], value[NR]
		}'
}

median() {
	spread "$1" "$2" | cut -d ' ' -f 1
}

# ratio FIGURE CONTENDER OTHER: the first's median over the other's.
ratio() {
	local above below
	above=$(median "$2" "$1")
	below=$(median "$3" "$1")
	awk "BEGIN { print $above / $below }"
}

distinct() {
	cut -f "$1" figures.tsv | awk '!seen[$0]++'
}

print_table() {
	local who name names values
	mapfile -t names < <(distinct 2)
	printf '  %-22s' ''
	printf ' %-23s' "${names[@]}"
	echo
	distinct 1 | while read -r who; do
		printf '  %-22s' "$who"
		for name in "${names[@]}"; do
			values=$(spread "$who" "$name" |
				awk '{ printf $2 == $3 ? "%.4g" : "%.4g (%.4g-%.4g)", $1, $2, $3 }') || values=-
			printf ' %-23s' "$values"
		done
		echo
	done
}

# rounds FUNCTION: call it ROUNDS times, so that the contenders take turns, and print the figures.
rounds() {
	local turn
	for ((turn = 0; turn < ROUNDS; turn++)); do
		"$1"
	done
	print_table | sed 's/ *$//'
}

# target WHAT VALUE '<='|'>=' BOUND: print whether it is met.  A missing value or bound misses it.
target() {
	local outcome=met
	if [[ ! $2 =~ ^[0-9] || ! $4 =~ ^[0-9] ]] || ! awk "BEGIN { exit !($2 $3 $4) }"; then
		outcome=MISSED
		missed=$((missed + 1))
	fi
	printf '  %-46s %-9s target %s %-7s %s\n' "$1" "$2" "$3" "$4" "$outcome"
}

# note WHAT VALUE: a figure that has no target, but must be there.
note() {
	[ -n "$2" ] || missed=$((missed + 1))
	printf '  %-46s %s\n' "$1" "${2:-MISSING}"
}
