# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults

join_job() {
	spawn ps-worker "${OPTIONS[@]}" shared.svm
}

@test "a shard that is added in mid-run takes its share, and changes no byte" {
	start_job '-s 2 -w 3 -r 1'
	inject spawn ps-shard
	wait_until balanced_on 3
	[ "$(stat_of 'shards.*.primary_ranges' | sort | xargs)" = '21 21 22' ]
	makes_progress
	[ "$(stat_of shards.2.pushes)" -gt 0 ]
	ends_like_baseline
}

@test "SIGTERM drains a shard in mid-run, which needs no replica and changes no byte" {
	start_job '-s 3 -w 3'
	inject signal TERM shard-0
	wait_until test ! -e state/shard-0.pid
	stat_is shards.0.state left
	makes_progress
	ends_like_baseline
	[ ! -s log ]
}

@test "a draining shard keeps the copies that are needed until a silent one is given up" {
	start_job '-s 3 -w 3 -r 1'
	inject signal STOP shard-1
	wait_until stat_is shards.1.state silent
	signal TERM shard-0
	wait_until stat_is shards.0.state left
	stat_is shards.1.state dead
	signal CONT shard-1
	makes_progress
	ends_like_baseline
}

@test "a fourth shard is sent a quarter of the keys, and no others move" {
	start_cluster -s 3
	ps-kv create t --width 16
	seq 20000 | sed "s/.*/&\t$(printf '& %.0s' {1..15})&/" | tee rows | ps-kv push t
	received=$(total_of 'shards.*.bytes_in')
	spawn ps-shard
	wait_until balanced_on 4
	holds "$(stat_of shards.3.keys) / 20000 > 0.23 && $(stat_of shards.3.keys) / 20000 < 0.27"
	# A row is a key of 8 bytes and 16 doubles.  Handshakes and ps-stat add a little.
	holds "($(total_of 'shards.*.bytes_in') - $received) / (20000 * 136) < 0.33"
	ps-kv scan t | same rows -
	kill -TERM "$spawned"
	ends_with 0 "$spawned"
	ps-kv scan t | same rows -
}

@test "past its memory limit a shard refuses new keys, and still serves those that it has" {
	start_cluster --memory 4M
	ps-kv create t --width 64
	ones=$(printf ' 1%.0s' {1..64})
	ps-kv push t <<<"0$ones"
	run -1 ps-kv push t < <(seq 100000 | sed "s/\$/$ones/")
	echo "$output"
	[[ $output == "ps-kv: "*"shard 0"*"memory limit"*"--memory"* ]]
	holds "$(stat_of shards.0.memory) < 2 * 4 * 2^20"
	ps-kv push t <<<"0$ones"
	[ "$(ps-kv pull t <<<0 | cut -f 2 | cut -d ' ' -f 64)" = 2 ]
	stop_cluster
}

@test "a job that outgrows the memory limit fails, and says so" {
	run -1 ps-run -s 2 -w 2 --memory 100K ps-worker --passes 1 --quiet -o m.psm shared.svm
	[[ $output == *"memory limit"*"--memory"* ]]
	[ ! -e m.psm ]
}

@test "a joining worker takes the lanes of a dead one that nobody took over" {
	start_job '-s 2 -w 2'
	inject signal KILL worker-1
	wait_until stat_is workers.1.state dead
	join_job
	makes_progress
	stat_is workers.2.lanes 3
	ends_like_baseline
	ends_with 0 "$spawned"
}

@test "a joining worker takes lanes from live ones, unless its options differ" {
	start_job '-s 2 -w 2'
	run -1 ps-worker "${OPTIONS[@]}" --rate 3 shared.svm
	[[ $output == *"other options"*"--rate 3"* ]]
	inject join_job
	wait_until eval '[ "$(stat_of workers.2.lanes)" -gt 0 ]'
	makes_progress
	wait_until eval '[ "$(stat_of workers.2.rows)" -gt 0 ]'
	stat_is workers.1.state up
	ends_like_baseline
	ends_with 0 "$spawned"
}

@test "a frozen worker's lanes go to another, and its late pushes do no harm" {
	start_job '-s 2 -w 3'
	inject signal STOP worker-1
	makes_progress
	stat_is workers.1.lanes 0
	signal CONT worker-1
	wait_until stat_is workers.1.state up
	ends_like_baseline
}

# keeps_its_lanes OPTION...: with these, a move would lose what the lanes hold.
keeps_its_lanes() {
	OPTIONS+=("$@")
	mkdir baseline
	cp "$BATS_FILE_TMPDIR"/{pipe,shared.svm} baseline
	env -C baseline ps-run -w 2 "${PIPELINE[@]}" "${OPTIONS[@]}"
	start_job '-w 2'
	inject join_job
	wait_until stat_is workers.2.state up
	makes_progress
	release_the_rest
	ends_with 0 "$job"
	same baseline/m.psm m.psm
}

@test "in step, a joining worker changes no byte though the lanes hold residuals" {
	keeps_its_lanes --filters topk
}

@test "in step, a joining worker changes no byte though the lanes have weights of their own" {
	keeps_its_lanes --model mlp --hidden 4 --update easgd --local-steps 1 --no-shuffle --threads 1
}

@test "a straggler loses all its lanes but one" {
	spawn ps-run --state state -w 2 ps-worker --quiet --lanes 6 --passes 1000000 shared.svm
	export PS_CLUSTER=$PWD/state
	wait_until clock_is_past 0
	spawn throttle "$(<state/worker-1.pid)"
	wait_until eval '[ "$(stat_of "workers.*.lanes" | xargs)" = "5 1" ]'
	stat_is workers.1.state up
}
