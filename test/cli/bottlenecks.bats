# Each test causes one bottleneck, by a margin that a busy machine does not undo.
# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

OPTIONS=(--quiet --classes '-1,1' --batch 200)

setup_file() {
	gen-clicks 400 1 >"$BATS_FILE_TMPDIR/train.svm"
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR/train.svm" .
}

teardown() {
	[ ! -e status ] || cat status
	sighup_spawned
	common_teardown
}

start_job() {
	spawn ps-run --state state "$@"
	export PS_CLUSTER=$PWD/state
	wait_until clock_is_past 0
}

value() {
	json-at "$1" <status
}

# is_bound_by WHAT shard|worker NUMBER: so says the second of two reports, half a second apart.
is_bound_by() {
	status_reports 2 0.6 | tail -n 1 >status
	[ "$(value diagnosis.bound) $(value "diagnosis.$2")" = "$1 $3" ]
}

trickle() {
	while cat train.svm; do
		sleep 0.4
	done >pipe
}

@test "a throttled pipe binds the job by input, and the other lane waits" {
	mkfifo pipe
	spawn trickle
	start_job -w 2 sh -c '[ $PS_RANK = 1 ] && exec ps-worker "$@" pipe; yes 1 1:1 | ps-worker "$@"' - \
		"${OPTIONS[@]}"
	wait_until is_bound_by input worker 1
	[[ $(value diagnosis.text) == 'bound by input: lane 1 '*'; try a faster pipe' ]]
	holds "$(value lanes.1.shares.reading) > 0.3 && $(value lanes.0.shares.waiting) > 0.3"
	[ "$(value progress) $(value seconds_left)" = 'null null' ]
}

@test "a slowed worker is a straggler, with and without a bound on staleness" {
	for staleness in 0 inf; do
		rm -rf state
		start_job -w 2 ps-worker "${OPTIONS[@]}" --passes 1000000 --staleness $staleness train.svm
		job=$spawned
		spawn throttle "$(<state/worker-1.pid)"
		wait_until is_bound_by straggler worker 1
		holds "$(value seconds_left) > 10 && $(value progress) > 0"
		stop_tree "$spawned"
		signal CONT worker-1
		kill -HUP "$job"
		wait_until gone "$job"
	done
}

@test "a slowed shard binds the job, and so does a frozen one" {
	start_job -s 3 ps-worker "${OPTIONS[@]}" --passes 1000000 train.svm
	spawn throttle "$(<state/shard-2.pid)"
	wait_until is_bound_by shard shard 2
	holds "$(value shards.2.awaited) > $(value shards.0.awaited) + $(value shards.1.awaited)"
	stop_tree "$spawned"
	signal CONT shard-2
	signal STOP shard-1
	ps-stat --json >status
	signal CONT shard-1
	[[ $(value diagnosis.text) == 'bound by shard 1, which does not answer'* ]]
}

@test "a shaped link binds the job by the network, for as long as its bytes take" {
	need tc
	unshare --net true || skip "making network namespaces takes root"
	unshare --net sh -ec 'ip link set lo up mtu 1500
		tc qdisc add dev lo root tbf rate 4mbit burst 4kb latency 500ms
		exec ps-run -s 2 --listen 127.0.0.1:0 sh -c "ps-worker \"\$@\" && ps-stat --json" - "$@"' - \
		"${OPTIONS[@]}" --passes 4 train.svm >status
	[ "$(value diagnosis.bound)" = network ]
	holds "$(value lanes.0.seconds.network) > 0.8 * ($(value bytes_pushed) + $(value bytes_pulled)) / 500000"
}

@test "a heavy model binds the job by computing" {
	awk 'BEGIN { for (i = 0; i < 12000; i++) print i % 2, "1:" i % 7, "2:" i % 11 }' >dense.svm
	ps-run sh -c 'ps-worker "$@" && ps-stat --json' - --quiet --model mlp --device cpu --threads 1 \
		--hidden 256,256,256,256 --batch 6000 --passes 2 dense.svm >status
	[ "$(value diagnosis.bound)" = computing ]
}
