# ps-run under MPICH and Open MPI 5.  PS_TEST_HYDRA may name Intel MPI's mpiexec in MPICH's place.
# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

WORKER=(ps-worker --quiet --staleness 0 --batch 10 --lanes 3)

setup() {
	common_setup
	export TMPDIR=$PWD
	MPICH=("${PS_TEST_HYDRA:-$("$ROOT/contrib/install-deps" mpich-path)}" -localhost 127.0.0.1)
	OPENMPI=("$("$ROOT/contrib/install-deps" openmpi-path)" --allow-run-as-root --oversubscribe
		--bind-to none)
	need "${MPICH[0]}"
	need "${OPENMPI[0]}"
	gen-clicks 3000 1 >train.svm
}

# These take the launcher's command.

makes_one_job() {
	"${WORKER[@]}" --passes 2 -o local.psm train.svm
	"$@" -n 3 ps-run -s 2 -r 1 sh -c 'echo $PS_RANK $PS_WORKERS >>copies; exec "$@"' - \
		"${WORKER[@]}" --passes 2 -o m.psm train.svm
	[ "$(sort copies | xargs)" = '0 3 1 3 2 3' ]
	same local.psm m.psm
	no_trace_left
	run ! "$@" -n 3 ps-run sh -c 'exit $((PS_RANK / 2))'
	[[ $output == *'ps-run: worker 2 exited with status 1'* ]]
	run ! "$@" -n 3 "${WORKER[@]}" -o alone.psm train.svm
	[[ $output == *'has started 3 tasks, and each would train alone'* ]]
	[ ! -e alone.psm ]
}

# Each copy waits until those of both launches run.
keeps_launches_apart() {
	local name launches=()
	for name in a b; do
		spawn "$@" -n 2 ps-run sh -c 'echo $PS_CLUSTER >$0-$PS_RANK
			until [ -e release ]; do sleep 0.05; done
			ps-run printenv PS_WORKERS >>inner' "$name"
		launches+=("$spawned")
	done
	wait_until test -s a-0 -a -s a-1 -a -s b-0 -a -s b-1
	same a-0 a-1
	same b-0 b-1
	differ a-0 b-0
	touch release
	ends_with 0 "${launches[0]}"
	ends_with 0 "${launches[1]}"
	[ "$(xargs <inner)" = '1 1 1 1' ]
}

# The stopped shard holds the checkpoint up for longer than Open MPI takes to kill after SIGTERM.
checkpoints_on() {
	local job=(-n 3 ps-run -s 2 --state state "${WORKER[@]}" --passes 40 --checkpoint 1000000
		-o m.psm train.svm)
	spawn "${@:2}" "${job[@]}"
	wait_until test -s state/worker-0.pid
	PS_CLUSTER=state wait_until clock_is_past 3
	signal STOP shard-1
	kill "-$1" "$spawned"
	sleep 0.7
	signal CONT shard-1
	ends_with 1 "$spawned"
	[ "$(figure outcome state/result)" = stopped ]
	holds "$(figure checkpoint state/result) > 3"
	"${@:2}" "${job[@]}" --resume
	"${WORKER[@]}" --passes 40 -o local.psm train.svm
	same local.psm m.psm
}

@test "under MPICH the tasks make one job, with the local run's bytes" {
	makes_one_job "${MPICH[@]}"
}

@test "under Open MPI 5 the tasks make one job, with the local run's bytes" {
	makes_one_job "${OPENMPI[@]}"
}

@test "tasks under different proxies of MPICH, as on several hosts, find one another" {
	[ -z "$PS_TEST_HYDRA" ] || skip "Intel MPI cannot fork proxies for other hosts"
	run -0 "${MPICH[@]}" -launcher fork -hosts 127.0.0.2,127.0.0.3 -ppn 1 -n 3 \
		ps-run -s 2 --interface lo sh -c 'echo $PS_WORKERS $MPI_LOCALNRANKS'
	[ "$(sort <<<"$output" | xargs)" = '3 1 3 2 3 2' ]
}

@test "two launches of MPICH at once, and a ps-run inside a copy, have clusters of their own" {
	keeps_launches_apart "${MPICH[@]}"
}

@test "two launches of Open MPI 5 at once, and a ps-run inside a copy, have clusters of their own" {
	keeps_launches_apart "${OPENMPI[@]}"
}

@test "SIGTERM to MPICH stops the job at a checkpoint" {
	checkpoints_on TERM "${MPICH[@]}"
}

@test "SIGUSR1 to Open MPI 5 stops the job at a checkpoint" {
	checkpoints_on USR1 "${OPENMPI[@]}"
}

@test "under Open MPI 5 with --enable-recovery a job outlives a task" {
	spawn "${OPENMPI[@]}" --enable-recovery -n 3 sh -c 'echo $$ >task-$PMIX_RANK; exec "$@"' - \
		ps-run -s 3 -r 1 --state state "${WORKER[@]}" --passes 40 -o m.psm train.svm
	wait_until test -s state/worker-1.pid
	PS_CLUSTER=state wait_until clock_is_past 3
	mapfile -t victims < <(process_tree "$(<task-1)")
	kill -STOP "${victims[@]}"
	kill -KILL "${victims[@]}"
	wait_until gone "$spawned"
	[ "$(figure outcome state/result)" = finished ]
	"${WORKER[@]}" --passes 40 -o local.psm train.svm
	same local.psm m.psm
}
