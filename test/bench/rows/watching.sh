# Passes over the clicks set from records on 2 shards and 2 workers: alone, watched once a second, and traced
# shellcheck shell=bash

PASSES=${PASSES:-5}

need_clicks
quietly ps-partition train.svm >train.psr

# train CONTENDER WATCHER [OPTION...]: rank 0 also runs the watcher, so its CPU time is counted.
train() {
	# shellcheck disable=SC2016 # the copies expand these
	timed "$1" ps-run -s 2 -w 2 sh -c '
		[ "$PS_RANK" = 0 ] && [ "$0" ] && { $0 >watched & watcher=$!; }
		ps-worker "$@" && { [ -z "${watcher:-}" ] || { kill "$watcher"; wait; }; }' \
		"$2" --quiet --passes "$PASSES" --report report "${@:3}" train.psr
	awk '$1 == "seconds" { print "job_seconds\t" $2 }' report | record "$1"
}

round() {
	train alone ''
	train watched 'ps-stat --json 1'
	[ "$(wc -l <watched)" -ge 2 ]
	train watched-50 'ps-stat --json 0.02'
	train traced '' --trace trace.json --log log.tsv
}

rounds round
target "job's time, watched over alone" "$(ratio job_seconds watched alone)" '<=' 1.02
# One look a second is lost in the noise between runs, and fifty are not.
note "the same, from 50 looks a second" \
	"$(awk "BEGIN { print 1 + ($(ratio job_seconds watched-50 alone) - 1) / 50 }")"
note "job's time, traced over alone" "$(ratio job_seconds traced alone)"
