# Resuming a followed pipe, whose steps ended wherever the rows paused.
# shellcheck disable=SC2016,SC2154 # a child shell expands these; the helpers set variables
load ../lib/helpers
load ../lib/cluster

setup() {
	common_setup
	# Each row has keys of its own, so its effect is the same in any batch.
	for row in {1..9}; do
		echo 1 "$row"{0..9}:1
	done >rows
	mkfifo pipe
}

# has_learned ROW: a key of it gets another answer than one that is in no row.
has_learned() {
	[ -e m.psm ] &&
		[ "$(printf '1 %s0:1\n' "$1" 99 | ps-eval --predict m.psm | cut -d: -f2 | uniq | wc -l)" = 2 ]
}

# follow ROW...: give the worker the rows from the first, with a pause after each of these.
follow() {
	local given=0 row
	spawn sh -c 'exec "$@" <pipe' - "${worker[@]}" --state state --resume
	exec {log}>pipe
	for row; do
		sed -n "$((given + 1)),${row}p" rows >&"$log"
		given=$row
		wait_until has_learned "$row"
	done
	kill -TERM "$spawned"
	ends_with 1 "$spawned"
	exec {log}>&-
}

# counts_once 'ROW...' OPTION...: half the ranges have taken steps to these rows, and half have not.
counts_once() {
	worker=(ps-worker --quiet --format libsvm --checkpoint 1000 --save-every 0.01 -o m.psm "${@:2}")
	follow 1
	cp -r state behind
	# shellcheck disable=SC2086 # several words
	follow $1
	splice-checkpoints behind state 2
	run -1 "${worker[@]}" --state behind --resume < <(sed '2s/$/ 7:1/' rows)
	[[ $output == *"not the rows that the job had already read"* ]]
	"${worker[@]}" --state behind --resume <rows
	ps-eval --predict m.psm rows >got
	"${worker[@]}" --state whole <rows
	ps-eval --predict m.psm rows | same - got
}

LINEAR=(--classes '0,1' --no-bias --no-scaling --loss hinge --rate 0.01)

@test "each row counts once if the checkpoint caught a step half applied" {
	counts_once 3 "${LINEAR[@]}"
}

@test "each row counts once if some ranges were several steps ahead" {
	counts_once '2 4' "${LINEAR[@]}" --staleness inf
}

@test "a sketch counts each row once too" {
	counts_once '2 4' --model sketch --width 4096 --depth 2 --staleness inf
	[ "$(grep -o ':1\b' got | wc -l)" = 90 ]
}
