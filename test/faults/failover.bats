# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults

# has_replicas COUNT: every range has so many.
has_replicas() {
	[ "$(total_of 'shards.*.replica_ranges')" -eq $(($1 * $(stat_of ranges))) ]
}

@test "SIGKILL to a shard changes no byte, and its replicas are restored in time for the next" {
	start_job '-s 3 -w 3 -r 1'
	inject signal KILL shard-1
	wait_until balanced_on 2
	has_replicas 1
	inject signal KILL shard-0
	wait_until balanced_on 1
	ends_like_baseline
	[ "$(grep -c '^ps-run: shard [01] was killed by signal 9$' log)" = 2 ]
}

@test "with two replicas, two shards may die at once" {
	start_job '-s 4 -w 3 -r 2 --listen 127.0.0.1:0'
	inject signal KILL shard-0 shard-2
	makes_progress
	ends_like_baseline
}

@test "a frozen shard is replaced, and when it wakes it does no harm and gets a share again" {
	start_job '-s 3 -w 3 -r 1'
	inject signal STOP shard-1
	makes_progress
	stat_is shards.1.primary_ranges 0
	signal CONT shard-1
	wait_until balanced_on 3
	[ "$(stat_of shards.1.keys)" -gt 0 ]
	ends_like_baseline
}

@test "SIGKILL to a worker changes no byte: another takes its lanes" {
	start_job '-s 2 -w 3' --log figures
	inject signal KILL worker-1
	makes_progress
	stat_is workers.2.lanes 3
	ends_like_baseline
	[ "$(tail -n 1 figures | cut -f 2,3)" = "$((64 * QUARTER))"$'\t'"$(figure steps "$BATS_FILE_TMPDIR/report")" ]
}

@test "SIGKILL to a worker and a shard together changes no byte" {
	start_job '-s 3 -w 3 -r 1'
	inject signal KILL worker-2 shard-0
	makes_progress
	stat_is workers.2.state dead
	stat_is shards.0.state dead
	ends_like_baseline
}

@test "SIGKILL to the manager changes no byte, and its successor handles a failover" {
	start_job '-s 3 -w 3 -r 1' --log figures
	inject signal KILL manager
	wait_until grep -q 'manager was killed by signal 9; starting it again' log
	inject signal KILL shard-2
	wait_until balanced_on 2
	ends_like_baseline
	[ "$(tail -n 1 figures | cut -f 2,3)" = "$((64 * QUARTER))"$'\t'"$(figure steps "$BATS_FILE_TMPDIR/report")" ]
}

@test "training goes on without a manager, and ends under one that is started by hand" {
	export PS_CLUSTER=$PWD/state
	spawn ps-manager --state state -s 2 -r 1
	manager=$spawned
	spawn ps-shard
	spawn ps-shard
	options=(--batch 4 --classes '-1,1')
	start_feeding
	spawn ps-worker "${options[@]}" -o m.psm pipe 2>log
	job=$spawned
	wait_until clock_is_past 0
	kill -KILL "$manager"
	wait_until gone "$manager"
	release
	release
	wait_until grep -q '^ *1024 ' log
	release_the_rest
	spawn ps-manager --state state
	ends_with 0 "$job"
	cat quarter-? | env -u PS_CLUSTER ps-worker "${options[@]}" -o alone.psm
	same alone.psm m.psm
}

@test "a busy machine causes no failover" {
	cpu=$(taskset -pc $$ | grep -oE '[0-9]+$')
	taskset -pc "$cpu" "$BASHPID"
	spawn ps-run --state state -s 3 -w 2 -r 1 ps-worker --quiet --passes 1000000 shared.svm
	export PS_CLUSTER=$PWD/state
	wait_until clock_is_past 0
	# Any failover would change the range map, and every decision replaces this file.
	decided=$(stat -c '%i %y' state/manager.state)
	hogs=()
	for _ in {1..8}; do
		spawn timeout 2.5 sh -c 'while :; do :; done'
		hogs+=("$spawned")
	done
	clock=$(stat_of clock)
	wait "${hogs[@]}" || true
	clock_is_past "$clock"
	[ "$(stat -c '%i %y' state/manager.state)" = "$decided" ]
}
