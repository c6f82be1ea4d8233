# The longest pause between steps, with the clicks model on 3 shards and 1 replica
# shellcheck shell=bash

need_clicks
quietly ps-worker -o clicks.psm train.svm
export PS_CLUSTER=$PWD/state

# await COMMAND...: look ten times a second, which takes little from the cluster.
await() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "bench: gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.1
	done
}

settled_on() {
	ps-stat --json >status
	grep -q '"moving_ranges": 0' status &&
		[ "$(grep -o '"state": "up", "keys"' status | wc -l)" = "$1" ]
}

add_shard() {
	ps-shard >/dev/null &
}

signal_shard() {
	kill "-$1" "$(<state/shard-1.pid)"
}

# pause CONTENDER SHARDS COMMAND...: measure from before it until the ranges rest on SHARDS shards.
pause() {
	rm -f ready enough
	ps-run --state state -s 3 -r 1 sh -c 'ps-kv load clicks.psm && longest-pause' >pause.tsv 2>log &
	cluster=$!
	await test -e ready
	"${@:3}"
	sleep 1
	await settled_on "$2"
	touch enough
	wait "$cluster" || { cat log >&2 && return 1; }
	wait
	record "$1" <pause.tsv
}

# No fault, but four busy loops a core, large steps, checkpoints and saves, for some seconds.
overloaded() {
	local hogs=()
	while ((${#hogs[@]} < 4 * $(nproc))); do
		sh -c 'while :; do :; done' &
		hogs+=($!)
	done
	# shellcheck disable=SC2016 # the inner shell expands it
	quietly ps-run --state state -s 3 -w 2 -r 1 sh -ec '
		ps-worker --batch 100000 --checkpoint 4 --save-every 1 -o m.psm train.svm
		[ $PS_RANK != 0 ] || ps-stat --json >status'
	kill "${hogs[@]}"
	wait
	rm -r state
	awk '{ n += gsub(/shard [0-9]+ fell silent/, ""); seen += gsub(/shard [0-9]+ joined/, "") }
		END { if (seen == 3) print "failovers\t" n }' status | record overloaded
}

round() {
	pause undisturbed 3 true
	pause shard-killed 2 signal_shard KILL
	pause shard-frozen 2 signal_shard STOP
	pause shard-added 4 add_shard
	pause shard-drained 2 signal_shard TERM
	overloaded
}

trap 'jobs -p | xargs -r kill -HUP' EXIT
rounds round
target "pause in ms, SIGKILL to a shard" "$(median shard-killed pause_ms)" '<=' 800
target "pause in ms, hand-over to a new shard" "$(median shard-added pause_ms)" '<=' 100
target "pause in ms, hand-over from a draining shard" "$(median shard-drained pause_ms)" '<=' 100
target "pause in ms, SIGSTOP to a shard" "$(median shard-frozen pause_ms)" '<=' 500
target "most failovers in a run under load" "$(spread overloaded failovers | cut -d ' ' -f 3)" '<=' 0
