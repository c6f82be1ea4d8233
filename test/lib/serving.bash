# What the tests of online learning and of serving a model share.

# table ROWS SEED: a header, and rows with every kind of column.
table() {
	awk -v rows="$1" -v seed="$2" '
		function random() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
		BEGIN {
			print "Page Views,user,y,item,note,age"
			for (; rows > 0; rows--) {
				user = int(20 * random())
				item = int(15 * random())
				views = random() < 0.2 ? "NA" : int(exp(9 * random()^3))
				printf "%s,u%d,%d,i%d,", views, user, (user + item) % 3 + (random() < 0.3), item
				printf "\"Red, or w%d\",%s\n", 5 * random(), random() < 0.1 ? "" : 20 + 50 * random()
			}
		}'
}

# same_numbers FILE FILE [TOLERANCE]: as many lines, of as many numbers, which are near.
same_numbers() {
	[ -s "$1" ]
	equal "$(wc -l <"$1")" "$(wc -l <"$2")"
	paste -d '\n' "$1" "$2" | finite | awk -v tolerance="${3:-2e-7}" '
		NR % 2 { count = split($0, number); first = $0; next }
		{
			bad = NF != count
			for (i = 1; i <= NF; i++)
				bad += !(($i - number[i])^2 <= tolerance^2 * (1 + $i^2))
		}
		bad { print first " is not " $0; exit 1 }'
}

# start_predicting ARGUMENT...: a "ps-eval --predict" whose pid is $predictor.
start_predicting() {
	rm -f to_predictor answers
	mkfifo to_predictor answers
	spawn sh -c 'exec ps-eval --predict "$@" <to_predictor >answers 2>predictor.log' - "$@"
	# shellcheck disable=SC2154 # spawn sets it
	predictor=$spawned
	exec {to_predictor}>to_predictor {answers}<answers
}

# predict_row ROW: print its prediction.
predict_row() {
	local answer
	printf '%s\n' "$1" >&"$to_predictor"
	IFS= read -r -t 30 answer <&"$answers" || return
	printf '%s\n' "$answer"
}

# stop_predicting [STATUS]
stop_predicting() {
	exec {to_predictor}>&- {answers}<&-
	ends_with "${1:-0}" "$predictor"
}
