# The last copy of a table is kept, and what is replaced stays until its replacement is whole.
# shellcheck disable=SC2030,SC2031,SC2154 # each test has its own variables, and helpers set some
load ../lib/helpers
load ../lib/cluster

teardown() {
	sighup_spawned
	common_teardown
}

# start_by_hand SHARDS [OPTION...]: a cluster that outlives a failed job, as ps-run's does not.
start_by_hand() {
	local shard
	export PS_CLUSTER=$PWD/state
	spawn ps-manager --state state -s "$@"
	for ((shard = 0; shard < $1; shard++)); do
		spawn ps-shard
	done
}

push_a_row() {
	ps-kv create "$1"
	ps-kv push "$1" <<<'1 5'
}

has_the_row() {
	[ "$(ps-kv scan "$1")" = $'1\t5' ]
}

train() {
	ps-worker --quiet --passes 1 "$@"
}

# serves MODEL: the shards predict what it does.
serves() {
	ps-eval --predict "$1" a.svm >expected
	ps-eval --live --predict a.svm >live
	same expected live
}

two_models() {
	gen-clicks 3000 1 >a.svm
	gen-clicks 3000 2 >b.svm
	train -o a.psm a.svm
	train -o b.psm b.svm
}

@test "shards that all pause until they are taken for dead keep their table, and meanwhile say why not" {
	start_cluster -s 2 -r 1
	push_a_row t
	signal STOP shard-0 shard-1
	wait_until stat_is lost_ranges 64
	run -1 ps-kv scan t
	[[ $output == *'stopped answering'*'no copy left until it returns' ]]
	# Neither copy was given up for the other.
	signal KILL shard-1
	signal CONT shard-0
	has_the_row t
	stop_cluster
}

@test "a shard outlasts a manager that was started on the wrong state, but not one that is --fresh" {
	address=ipc://$PWD/socket
	spawn ps-manager --state state --listen "$address"
	manager=$spawned
	spawn ps-shard -c "$address" 2>log
	shard=$spawned
	export PS_CLUSTER=$address
	push_a_row t
	stop_tree "$manager"
	ps-run --state wrong true
	spawn ps-manager --state wrong --listen "$address"
	wait_until eval 'ps-stat --json | grep "of another cluster"'
	stop_tree "$spawned"
	spawn ps-manager --state state
	has_the_row t
	stop_tree "$spawned"
	spawn ps-manager --state state --listen "$address" --fresh
	ends_with 1 "$shard"
	grep -q 'another cluster' log
}

@test "a model is served until the whole of the next has been loaded, and through a load that fails" {
	two_models
	start_cluster -s 2
	ps-kv load a.psm
	head -c -9 b.psm >cut.psm
	run -1 ps-kv load - <cut.psm
	serves a.psm

	mkfifo pipe
	spawn ps-kv load pipe
	exec {pipe}>pipe
	cat cut.psm >&"$pipe"
	serves a.psm
	[ "$(ps-kv tables | cut -f 1 | xargs)" = 'bias w' ]
	tail -c 9 b.psm >&"$pipe"
	exec {pipe}>&-
	ends_with 0 "$spawned"
	serves b.psm

	ps-run sh -ec 'ps-kv create t; ps-kv save t.psm'
	ps-kv load t.psm
	serves b.psm
}

@test "a job that fails in its set-up leaves the model that is served" {
	two_models
	start_by_hand 1
	ps-kv load a.psm
	head -c -9 b.psm >cut.psm
	run -1 train --init cut.psm b.svm
	serves a.psm
}

@test "a job replaces a model's tables, and never a user's, even one that was saved with a model" {
	two_models
	start_by_hand 1
	push_a_row w
	run -1 train a.svm
	[[ $output == *'table "w"'*'ps-kv drop'* ]]
	has_the_row w
	ps-kv drop w
	run -1 ps-kv drop w

	ps-kv load a.psm
	train b.svm
	serves b.psm
	push_a_row topics
	ps-kv save all.psm
	ps-kv load all.psm
	train a.svm
	run -1 train --model lda --topics 2 a.svm
	[[ $output == *'table "topics"'* ]]
	has_the_row topics
	serves a.psm
}

@test "a job resumes beside a user's table, on every copy, and if it cannot, leaves the model that is served" {
	two_models
	job=(ps-worker --quiet --job j --checkpoint 5 --batch 100 a.svm)
	ps-worker --quiet --batch 100 --passes 2 -o whole.psm a.svm
	start_by_hand 2 -r 1
	shard=$spawned
	push_a_row t
	"${job[@]}" --passes 1
	ps-kv push t <<<'1 -5'
	ps-kv push t <<<'2 7'
	ps-kv load b.psm
	ranges=(state/checkpoint-j/*.range)
	mv "${ranges[-1]}" range
	run -1 "${job[@]}" --passes 2 --resume
	[[ $output == *'missing from the checkpoint'* ]]
	serves b.psm

	mv range "${ranges[-1]}"
	"${job[@]}" --passes 2 --resume
	kill -KILL "$shard"
	serves whole.psm
	[ "$(ps-kv scan t | xargs)" = '1 0 2 7' ]
}

@test "dropping what an earlier model has left does not harm the present one" {
	two_models
	start_cluster
	train --model lda --topics 2 a.svm
	ps-kv load a.psm
	ps-kv drop topics
	serves a.psm
}

@test "after a loss, nothing starts again until the user has dropped their tables" {
	gen-clicks 300 1 >a.svm
	export PS_CLUSTER=state
	spawn ps-manager --state state -s 2
	spawn ps-shard
	spawn ps-shard --listen "ipc://$PWD/socket"
	ps-kv create t
	kill -KILL "$spawned"
	wait_until gone "$spawned"
	spawn ps-shard --listen "ipc://$PWD/socket"
	wait_until stat_is lost_ranges 32
	run -1 train a.svm
	[[ $output == *'no copy left'*'ps-kv drop'* ]]
	ps-kv drop t
	push_a_row t
	has_the_row t
	train -o m.psm a.svm
	PS_CLUSTER='' train -o alone.psm a.svm
	same alone.psm m.psm
}

@test "neither a load nor a drop takes the tables of a job that is running" {
	two_models
	start_cluster
	spawn ps-worker --quiet --passes 1000000 a.svm
	wait_until clock_is_past 0
	run -1 ps-kv load b.psm
	[[ $output == *'job 1 is training'* ]]
	run -1 ps-kv drop w
	[[ $output == *'job 1 is training'* ]]
	wait_until clock_is_past "$(stat_of clock)"
	stat_is phase running
}
