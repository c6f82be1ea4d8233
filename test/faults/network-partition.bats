# shellcheck disable=SC2016,SC2154 # eval expands these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults
load ../lib/hosts

stat_of() {
	on 4 ps-stat --json | json-at "$1"
}

# The manager is on host 4, and shard N - 1 on host N.
start_hosts() {
	make_hosts
	export PS_CLUSTER="192.0.2.4:7000?key=$PWD/key"
	spawn_on 4 ps-manager --state state --listen "$PS_CLUSTER" -s 3 -w 2 -r 1
	for host in 1 2 3; do
		spawn_on "$host" ps-shard --id $((host - 1))
	done
	wait_until balanced_on 3
}

@test "a partition between a primary and the rest changes no byte, nor does its healing" {
	start_hosts
	[[ $(stat_of shards.1.address) == tcp://192.0.2.2:* ]]
	start_feeding
	PS_RANK=0 spawn_on 4 ps-worker "${OPTIONS[@]}" pipe
	# shellcheck disable=SC2034 # ends_like_baseline waits for it
	job=$spawned
	PS_RANK=1 spawn_on 1 ps-worker "${OPTIONS[@]}" shared.svm
	wait_until clock_is_past 0
	inject cut_off 2
	makes_progress
	stat_is shards.1.primary_ranges 0
	reconnect 2
	wait_until balanced_on 3
	[ "$(stat_of shards.1.keys)" -gt 0 ]
	ends_like_baseline
}

@test "a primary that is cut off with its client gives no outdated read" {
	start_hosts
	on 4 ps-kv create t
	for key in {1..100}; do
		on 4 ps-kv push t <<<"$key 1"
		stat_is shards.1.keys 0 || break
	done
	mkfifo reader.in
	spawn_on 2 sh -c 'exec ps-kv pull t <>reader.in >reader.out'
	echo "$key" >reader.in
	wait_until test -s reader.out
	cut_off 2
	on 4 ps-kv push t <<<"$key 10"
	echo "$key" >reader.in
	sleep 0.3 # time enough for a wrong answer
	reconnect 2
	wait_until eval '[ "$(wc -l <reader.out)" = 2 ]'
	[ "$(cut -f 2 reader.out | xargs)" = '1 11' ]
}
