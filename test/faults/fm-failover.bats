# shellcheck disable=SC2154 # the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults

OPTIONS+=(--model fm --factors 4)

@test "a factorization machine's bytes are the same through the deaths of a shard and of a worker" {
	start_job '-s 2 -w 3 -r 1'
	inject signal KILL shard-1
	wait_until balanced_on 1
	inject signal KILL worker-2
	ends_like_baseline
}
