# The generated clicks set, and one pass over it by us and by Vowpal Wabbit.

CLICKS_ROWS=${CLICKS_ROWS:-2000000}

# clicks_text NAME ROWS SEED: make NAME.svm.
clicks_text() {
	cached "clicks-$2-$3.svm" gen-clicks "$2" "$3"
	mv "clicks-$2-$3.svm" "$1.svm"
}

# need_clicks: make train.svm and test.svm.
need_clicks() {
	echo "  data: $CLICKS_ROWS generated rows (the targets are set for 2000000)"
	clicks_text train "$CLICKS_ROWS" 1
	clicks_text test $((CLICKS_ROWS / 10)) 2
}

# need_vw: install it, and make train.vw and test.vw.  From LIBSVM text it would learn nothing.
need_vw() {
	local part name
	need_peer vowpalwabbit
	for part in train test; do
		name=$(basename "$(readlink "$part.svm")" .svm).vw
		cached "$name" awk '{ gsub(/:1/, ""); sub(/ /, " | "); print }' "$part.svm"
		mv "$name" "$part.vw"
	done
	VW=("$PYTHON" -m vowpalwabbit --quiet --loss_function logistic)
}

# vw_pass CONTENDER OPTION...: time its training, then score the margins that it predicts.
vw_pass() {
	rm -f model.vw margins
	timed "$1" "${VW[@]}" -b 24 -f model.vw "${@:2}"
	quietly "${VW[@]}" -t -i model.vw -d test.vw -p margins
	cut -d ' ' -f 1 test.vw | paste - margins | awk '
		{ sum += log(1 + exp(-$1 * $2)); predicted += $2 != 0 }
		END {
			if (predicted < NR / 2) {
				print "bench: Vowpal Wabbit learned nothing" >"/dev/stderr"
				exit 1
			}
			print "logloss\t" sum / NR
		}' | record "$1"
}

# our_pass CONTENDER COMMAND...: time a command that writes m.psm, then score that.
our_pass() {
	rm -f m.psm
	timed "$@"
	ps-eval m.psm test.svm | record "$1" logloss
}

# our_passes INPUT: one pass embedded, on all cores and on one; and one in a cluster.
our_passes() {
	our_pass embedded ps-worker -o m.psm "$1"
	our_pass one-core taskset -c "$(first_core)" ps-worker -o m.psm "$1"
	our_pass cluster ps-run -s 1 -w 1 ps-worker -o m.psm "$1"
	floor read "$1" | record floor-reading
}

first_core() {
	sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status
}

# targets_against_vw EMBEDDED ONE_CORE CLUSTER: the speeds of our_passes over the contender vw-text.
targets_against_vw() {
	local who
	for who in embedded one-core cluster; do
		target "speed, $who over vw-text" "$(ratio seconds vw-text $who)" '>=' "$1"
		target "log loss, $who" "$(median $who logloss)" '<=' 0.4655
		shift
	done
	target "memory, cluster over vw-text" "$(ratio peak_mib cluster vw-text)" '<=' 1
}

# parsing_row MB_PER_SECOND FILE OPTION...: a whole row that turns the file into records.
parsing_row() {
	local file=$2 options=("${@:3}") megabytes
	megabytes=$(($(stat -L -c %s "$file") / 1000000))
	echo "  data: $CLICKS_ROWS generated rows, $megabytes MB"
	rounds parse_once
	target "MB/s a core, ps-partition" \
		"$(awk "BEGIN { print $megabytes / $(median ps-partition cpu_seconds) }")" '>=' "$1"
	target "speed on all cores over one, ps-partition" "$(ratio seconds ps-partition all-cores)" \
		'>=' 1.5
	note "MB/s a core, wc -w" "$(awk "BEGIN { print $megabytes / $(median wc cpu_seconds) }")"
}

parse_once() {
	timed wc wc -w "$file"
	timed ps-partition sh -c 'exec ps-partition "$@" >/dev/null' - --threads 1 "${options[@]}" "$file"
	timed all-cores sh -c 'exec ps-partition "$@" >/dev/null' - "${options[@]}" "$file"
}
