# The end of a job: its status says whether the model is in place, and nothing is waited for in vain.
# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

OPTIONS=(--quiet --passes 1 --lanes 2)

setup() {
	common_setup
	gen-clicks 1000 1 >train.svm
	ps-worker "${OPTIONS[@]}" -o expected.psm train.svm
	export PS_CLUSTER=$PWD/state
}

teardown() {
	[ ! -e log ] || cat log
	sighup_spawned
	common_teardown
}

# signal_after_model SIGNAL MEMBER [OPTION...]: the report is a FIFO, and comes after the model; so
# the job is held between the model's arrival and its own end.
signal_after_model() {
	rm -rf m.psm report state
	mkfifo report
	exec {report}<>report
	timeout 0.2 dd if=/dev/zero of=report bs=4096 oflag=nonblock status=none 2>/dev/null || true
	spawn ps-run -s 2 -w 2 --state state ps-worker "${OPTIONS[@]}" "${@:3}" --report report -o m.psm \
		train.svm 2>log {report}>&-
	job=$spawned
	wait_until test -e m.psm
	if [ "$2" = ps-run ]; then
		kill "-$1" "$job"
	else
		signal "$1" "$2"
	fi
	[[ $1$2 != KILLshard* ]] || wait_until stat_is lost_ranges 32
	spawn cat report >/dev/null {report}>&-
	ends_with 0 "$job"
	exec {report}>&-
	same expected.psm m.psm
}

@test "once the model is in place, the death of a shard or of the manager fails nothing, nor does SIGTERM" {
	signal_after_model KILL shard-0
	signal_after_model KILL shard-1 --checkpoint 1000
	signal_after_model KILL manager
	signal_after_model TERM ps-run
}

@test "a shard that dies after the model was written fails the run only if more was lost" {
	script='ps-worker "$@" && kill -KILL "$(cat state/shard-0.pid)" &&
		until ps-stat | grep -q "lost [1-9]"; do :; done'
	ps-run --state state sh -c "$script" - "${OPTIONS[@]}" -o m.psm train.svm
	run -1 ps-run --state state sh -c "$script" - "${OPTIONS[@]}" --report report train.svm
	run -1 ps-run --state state sh -c "ps-kv create t; $script" - "${OPTIONS[@]}" -o m.psm train.svm
	[[ $output == *'no copy left'* ]]
}

@test "a last checkpoint that cannot be written is reported, and fails no job that has its model" {
	mkfifo pipe
	PS_CLUSTER='' spawn ps-worker --quiet --checkpoint 100000 --state state -o m.psm pipe 2>log
	exec {pipe}>pipe
	cat train.svm >&"$pipe"
	wait_until test -d state/checkpoint-1
	rm -r state/checkpoint-1
	touch state/checkpoint-1
	exec {pipe}>&-
	ends_with 0 "$spawned"
	[ -s m.psm ]
	grep -q 'the model is written, but not the last checkpoint: .*checkpoint-1' log
}

# bats test_tags=long
@test "a worker that stays stopped holds up neither the job nor ps-run, even inside a script" {
	long=(--quiet --passes 300 --batch 16 --lanes 3 train.svm)
	spawn ps-run -w 3 --state state sh -c '[ $PS_RANK = 2 ] || exec ps-worker "$@"; ps-worker "$@"; exit' - \
		"${long[@]}" -o m.psm 2>log
	wait_until test -s state/address
	wait_until clock_is_past 0
	kill -STOP "$(stat_of workers.1.pid)" "$(stat_of workers.2.pid)"
	ends_with 0 "$spawned"
	[ "$(grep -c 'worker [12] stays stopped; killing it' log)" = 2 ]
	PS_CLUSTER='' ps-worker "${long[@]}" -o expected.psm
	same expected.psm m.psm
}

# bats test_tags=long
@test "a manager that stays stopped is replaced before the workers give up" {
	signal_after_model STOP manager
	grep -q 'the manager stays stopped' log
}

@test "SIGTERM to ps-run has --save-every save once more, even in a pipeline, or beside a checkpoint" {
	mkfifo pipe
	for extra in --quiet --checkpoint=1000000; do
		rm -rf m.psm state
		spawn ps-run --state state sh -c 'cat pipe | ps-worker "$@"' - --save-every 1000 "$extra" \
			--classes 0,1 --format libsvm --no-scaling -o m.psm 2>log
		exec {pipe}>pipe
		printf '1 7:1\n0 8:1\n' >&"$pipe"
		wait_until clock_is_past 0
		kill -TERM "$spawned"
		wait_until test -e m.psm
		exec {pipe}>&-
		ends_with 1 "$spawned"
		ps-cat m.psm | grep $'^w\t7\t'
	done
}

@test "SIGTERM to one of the workers that share files leaves the job to the others" {
	spawn ps-run -w 2 --state state ps-worker --quiet --passes 1000000 --save-every 1000 -o m.psm \
		train.svm 2>log
	wait_until test -s state/address
	wait_until clock_is_past 0
	signal TERM worker-0
	wait_until stat_is workers.0.state dead
	[ -s m.psm ]
	wait_until clock_is_past "$(($(stat_of clock) + 5))"
}
