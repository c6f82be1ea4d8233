# shellcheck disable=SC2154 # the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults

OPTIONS+=(--admit 2 --admit-memory 4M --forget 150)

@test "with admission and eviction, a new shard, a dead one and a dead worker change no byte" {
	start_job '-s 2 -w 3 -r 1'
	inject spawn ps-shard
	wait_until balanced_on 3
	inject signal KILL shard-0 worker-1
	ends_like_baseline
	# Each of the last 150 rows has at most 39 keys.
	holds "$(ps-cat m.psm | grep -c ^w) < 150 * 39"
}
