# The files of a state directory, as version 1 wrote them.
# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

@test "a checkpoint of version 1 resumes at the row where each lane stopped" {
	mkdir state
	cp -r "$FIXTURES/checkpoint-v1" state/checkpoint-1
	# Each row has a key of its own, and each visit adds 1 to its weight.
	seq -f '1 %g:0.0009765625' 1 20 >0.in
	seq -f '1 %g:0.0009765625' 101 120 >1.in
	ps-run --state state -s 3 -w 2 -r 1 sh -c 'cat $PS_RANK.in | ps-worker "$@"' - --quiet --resume \
		--loss hinge --classes 0,1 --solver sgd --no-bias --batch 1 --rate 1024 --passes 2 \
		--report report -o m.psm
	ps-cat m.psm | same <(printf 'w\t%s\t2\n' {1..20} {101..120}) -
	[ "$(figure rows report)" = 80 ]
	# Of 80 rows, 24 were learned before; the end of a pass is a step too.
	holds "$(figure steps report) <= 80 - 24 + 4"
}

@test "a manager starts on a state file of version 1, and knows its cluster" {
	mkdir state
	cp "$FIXTURES/manager-v1.state" state/manager.state
	spawn ps-manager --state state
	ps-stat -c state --json >status
	for expected in 'job sample' 'phase done' 'lanes.2.id 2' 'ranges 4' 'replicas 1' 'rows 10' \
		'shards.1.state left' 'shards.2.primary_ranges 2' 'workers.1.rows 3'; do
		[ "${expected% *} $(json-at "${expected% *}" <status)" = "$expected" ]
	done
	ps-kv -c state tables | grep -x $'counts\t3\tadd'
}

@test "a damaged state file is named and refused, unless the manager is to start afresh" {
	mkdir state
	head -c -1 "$FIXTURES/manager-v1.state" >state/manager.state
	run -1 ps-manager --state state
	[[ $output == "ps-manager: "*"/state/manager.state: damaged: "* ]]
	spawn ps-manager --state state --fresh
	PS_CLUSTER=state stat_is phase none
}

@test "a manager whose state directory was moved keeps its checkpoints in the new place" {
	export PS_CLUSTER=ipc://$PWD/m
	spawn ps-manager --state old --listen "$PS_CLUSTER"
	stat_is phase none
	kill -TERM "$spawned"
	ends_with 0 "$spawned"
	mv old new
	spawn ps-manager --state new --listen "$PS_CLUSTER"
	spawn ps-shard
	ps-worker --checkpoint 10 <<<$'1 1:1\n0 2:1'
	[ -s new/checkpoint-1/manifest ]
	sighup_spawned
}

@test "the path of a state directory is text, however long, and names its cluster" {
	for state in 'a?key=b' 2026-12-31T10:30 "it's \"a\" b" "$(printf '%0200d/%0200d' 1 2)"; do
		ps-run --state "$state" sh -c 'ps-kv create t && ps-kv -c "$0" tables' "$state" >tables
		grep -q $'^t\t' tables
		[ "$(figure outcome "$state/result")" = finished ]
	done
	run -2 ps-run --state $'a\nb' true
	[[ $output == *"an address cannot hold a line break" ]]
}

@test "the name of a job is text, and no two names share a checkpoint" {
	local names=(a/b a%2Fb a/b%2Fc a%2Fb/c "?'\" ")
	for i in "${!names[@]}"; do
		printf '1 %d:1\n0 99:1\n' "$((i + 1))" >"$i.svm"
		ps-worker --quiet --state state --job "${names[i]}" --checkpoint 1 --passes 1 -o "$i.psm" "$i.svm"
	done
	for i in "${!names[@]}"; do
		ps-worker --quiet --state state --job "${names[i]}" --resume --passes 1 -o again.psm "$i.svm"
		same "$i.psm" again.psm
	done
	[ "$(find state -name manifest | wc -l)" = ${#names[@]} ]
}
