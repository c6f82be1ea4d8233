# What the tests of the text formats share.
# shellcheck disable=SC2154 # run sets $stderr

# named OPTION... FILE: its rows by name, with spaces between and each row's features sorted.
named() {
	local label features
	ps-cat --names "$@" >named.txt || return
	while IFS= read -r label; do
		features=$(cut -s -f 2- <<<"$label" | tr '\t' '\n' | LC_ALL=C sort | paste -s -d ' ')
		echo "${label%%$'\t'*}${features:+ $features}"
	done <named.txt
}

# reads TEXT ROWS OPTION...: the text, a printf format, holds those rows, and so do its records.
reads() {
	printf '%b' "$1" >in.txt
	same <(named "${@:3}" in.txt) <(printf '%b' "$2")
	ps-partition "${@:3}" in.txt 2>/dev/null | ps-cat --names | same - named.txt
}

# refuses TEXT PATTERN OPTION...
refuses() {
	printf '%b' "$1" >in.txt
	run -1 --separate-stderr ps-partition -o parts "${@:3}" in.txt
	says "ps-partition: in.txt$2"
	[ ! -e parts ]
}

# says PATTERN: the last run's standard error matches it.
says() {
	echo "$stderr"
	# shellcheck disable=SC2053 # it is a pattern
	[[ $stderr == $1 ]]
}

# bytes NUMBER...
bytes() {
	printf '%b' "$(printf '\\x%02x' "$@")"
}

# planted_table ROWS SEED: people, who are rich by a noisy rule of their income, job and clicks.
planted_table() {
	awk -v rows="$1" -v seed="$2" '
		function random() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
		BEGIN {
			print "serial,income,job,town,clicks,w,rich"
			for (i = 1; i <= rows; i++) {
				income = int(20000 + 80000 * random())
				job = int(3 * random())
				town = int(4 * random())
				clicks = int(exp(12 * random() ^ 3))
				score = (income - 60000) / 20000 + job - 1 + log(clicks) / 10 + random() - 0.8
				print i "," income ",j" job ",t" town "," clicks "," 1 + i % 2 "," (score > 0 ? "yes" : "no")
			}
		}'
}
