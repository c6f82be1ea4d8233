# shellcheck disable=SC2154 # the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults

# Shuffling would wait for the whole pipe.  The upper layers are large enough to be sent early.
OPTIONS+=(--model mlp --hidden '4,64,128' --dropout 0.2 --schedule inverse:100 --no-shuffle --threads 1)

@test "a network's bytes are the same through the deaths of a shard and of a worker" {
	start_job '-s 2 -w 3 -r 1 --ranges 8'
	inject signal KILL shard-1
	wait_until balanced_on 1
	inject signal KILL worker-2
	ends_like_baseline
}
