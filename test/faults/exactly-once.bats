# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

teardown() {
	sighup_spawned
	common_teardown
}

counter() {
	ps-kv pull shared <<<0 | cut -f 2
}

counter_is_past() {
	[ "$(counter)" -gt "$1" ]
}

keeps_counting() {
	local now
	wait_until counter_is_past 0
	now=$(counter)
	wait_until counter_is_past $((now + 20))
}

# counts_once STALENESS: three clients push while three shards of four are killed in turn.
counts_once() {
	spawn ps-run --state state -s 4 -w 3 -r 1 sh -c \
		'count-pushes $0 >part-$PS_RANK && mv part-$PS_RANK pushed-$PS_RANK && exec sleep 100' "$1"
	export PS_CLUSTER=$PWD/state
	for left in 3 2 1; do
		keeps_counting
		signal KILL "shard-$left"
		wait_until balanced_on "$left"
	done
	keeps_counting
	touch enough
	wait_until ls pushed-{0..2}
	pushes=$(($(<pushed-0) + $(<pushed-1) + $(<pushed-2)))
	[ "$(ps-kv scan shared | cut -f 2 | uniq -c | xargs)" = "256 $pushes" ]
	[ "$(ps-kv scan marks | cut -f 2 | uniq -c | xargs)" = "$((8 * pushes)) 1" ]
	# A clock joins a round's two calls in one push, and ps_finish sends one more.
	stat_is pushes "$([ "$1" = unclocked ] && echo $((2 * pushes)) || echo $((pushes + 3)))"
}

@test "at staleness 0, each push counts once while shards are killed one after another" {
	counts_once 0
}

@test "at staleness 3, each push counts once while shards are killed one after another" {
	counts_once 3
}

@test "at staleness inf, each push counts once while shards are killed one after another" {
	counts_once inf
}

@test "without clocks, each push counts once while shards are killed one after another" {
	counts_once unclocked
}
