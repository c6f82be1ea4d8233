# ps-run under a real Slurm and a real Open MPI.
# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/hosts
load ../lib/servers
load ../lib/etcd
load ../lib/slurm

MPIRUN=(mpirun --allow-run-as-root --oversubscribe --bind-to none --mca oob_tcp_if_include 127.0.0.0/8)
BATCH=(--quiet --batch 4 --classes '-1,1' --lanes 2 --report report -o m.psm)

# Slurm looks at time limits twice a minute, so this job starts first and its test comes last.
# Its first worker reads a pipe, which holds the first run at step 50.
submit_batch_job() {
	mkdir -p batch/bin && cd batch && mkfifo pipe || return
	gen-clicks 400 1 >first.svm
	gen-clicks 400 2 >second.svm
	cat >bin/ps-worker <<-END
		#!/bin/sh
		[ \$PS_RANK = 0 ] || exec '$BUILT/bin/ps-worker' "\$@" second.svm
		exec '$BUILT/bin/ps-worker' "\$@" <pipe
	END
	chmod +x bin/ps-worker
	start_for_file bash -c 'exec >pipe; head -n 200 first.svm; exec sleep 1000'
	PATH=$PWD/bin:$PATH sbatch --parsable --ntasks=2 --time=2 --output=log \
		"$ROOT/examples/train.sbatch" "${BATCH[@]}" >id
}

setup_file() {
	cd "$SHARED" || return
	MPICH=$("$ROOT/contrib/install-deps" mpich-path)
	export MPICH
	isolate
	start_slurm
	[ ! -e slurm/slurm.conf ] || submit_batch_job
}

teardown_file() {
	stop_slurm
	stop_for_file
}

setup() {
	common_setup
	export TMPDIR=$PWD
}

teardown() {
	[ ! -e log ] || cat log
	sighup_spawned
	common_teardown
}

# Set A9A, and train local.psm on it in one process with three lanes.
local_model() {
	need_data
	A9A=$DATA/a9a/a9a.gz
	ps-worker --quiet --staleness 0 --batch 100 --lanes 3 -o local.psm "$A9A"
}

has_finished() {
	[ "$(figure outcome state/result) $(figure status state/result)" = 'finished 0' ]
}

# A stand-in for ssh, with which mpirun starts a daemon on each host.
mpirun_on_hosts() {
	cat >remote-shell <<-END
		#!/bin/bash
		hosts=(${hosts[*]})
		export TMPDIR=\$(mktemp -d)
		exec nsenter --net --target \${hosts[\${1##*.}]} sh -c "\${*:2}"
	END
	chmod +x remote-shell
	on 4 "${MPIRUN[@]:0:5}" --mca plm_rsh_agent "$PWD/remote-shell" --mca rtc ^hwloc \
		--mca plm_rsh_no_tree_spawn 1 --mca routed direct --mca oob_tcp_if_include eth0 "$@"
}

@test "under srun, a9a gives the local run's bytes, in a cluster with a key" {
	need_slurm
	local_model
	srun -n 3 ps-run -s 2 -r 1 --state state sh -ec '
		echo "$PS_RANK $SLURM_PROCID $PS_WORKERS $(stat -c %a "${PS_CLUSTER#*key=}")" >>copies
		exec ps-worker --quiet --staleness 0 --batch 100 -o m.psm "$0"' "$A9A"
	same local.psm m.psm
	[ "$(sort copies)" = $'0 0 3 600\n1 1 3 600\n2 2 3 600' ]
	has_finished
	no_trace_left
}

@test "under srun, rank 0 alone has the input, no --state is needed, and a failure is told once" {
	need_slurm
	run -1 --separate-stderr srun -n 3 ps-run sh -c 'echo "$PS_RANK [$(cat)]"; exit $((PS_RANK / 2))' \
		<<<input
	[ "$(sort <<<"$output")" = $'0 [input]\n1 []\n2 []' ]
	[ "$(grep -v ^srun: <<<"$stderr")" = 'ps-run: worker 2 exited with status 1' ]
	no_trace_left
}

@test "a shell from srun --pty is no task, nor is the batch script that it submits; its srun has some" {
	need_slurm
	need script
	printf '#!/bin/sh\nps-run printenv PS_WORKERS\n' >batch.sh
	cat >typed <<-'END'
		[ $SLURM_PROCID = 0 ] || exit 0
		ps-run printenv PS_WORKERS >in-shell
		sbatch --quiet --output=in-batch batch.sh
		srun --overlap -n 2 timeout 60 ps-run printenv PS_WORKERS >in-step
	END
	PS_START_TIMEOUT=10 script -qec 'srun -n 2 --pty bash --norc -ic ". ./typed"' /dev/null
	wait_until test -s in-batch
	[ "$(cat in-shell in-batch in-step | xargs)" = '1 1 2 2' ]
	script -qec 'srun -n 2 --pty ps-run sh -c "echo \$PS_WORKERS >>direct"' /dev/null
	[ "$(xargs <direct)" = '2 2' ]
}

@test "srun's tasks make one cluster when it speaks PMI too" {
	need_slurm
	[ "$(srun -n 2 --mpi=pmi2 ps-run printenv PS_WORKERS | xargs)" = '2 2' ]
}

@test "in an allocation, MPICH's tasks count and not the step of its proxy" {
	need_slurm
	need "$MPICH"
	[ "$(salloc --quiet -n 3 "$MPICH" -localhost 127.0.0.1 -n 3 ps-run printenv PS_WORKERS |
		xargs)" = '3 3 3' ]
}

@test "under mpirun, a9a gives the local run's bytes, in a cluster with a key" {
	need mpirun
	local_model
	"${MPIRUN[@]}" -n 3 ps-run -s 2 -r 1 --state state sh -ec '
		test -s "${PS_CLUSTER#*key=}"
		exec ps-worker --quiet --staleness 0 --batch 100 -o m.psm "$0"' "$A9A"
	same local.psm m.psm
	has_finished
	no_trace_left
}

@test "the state directory has the failure that mpirun --enable-recovery hides" {
	need mpirun
	"${MPIRUN[@]}" --enable-recovery -n 2 ps-run --state state sh -c 'exit $((3 * PS_RANK))' || true
	same "$FIXTURES/result-v1" state/result
}

# Each of the three hosts first has an address that all share, and one that leads nowhere.
add_decoys() {
	for host in 1 2 3; do
		on "$host" ip -batch - <<<"link add docker0 up type bridge
			address add 203.0.113.1/24 dev docker0
			link add idle up type veth peer idle-end
			link set idle-end up
			address add 198.51.100.$host/24 dev idle
			route add default dev idle"
	done
}

@test "across three hosts the network is found, shards are spread, and a9a gives the same bytes" {
	need mpirun
	local_model
	make_hosts
	add_decoys
	mpirun_on_hosts --host 192.0.2.1:2,192.0.2.2,192.0.2.3 ps-run -s 4 -r 1 --state state sh -ec '
		ps-worker --quiet --staleness 0 --batch 100 --lanes 3 -o m.psm "$0"
		[ $PS_RANK != 3 ] || ps-stat -c state --json >status' "$A9A"
	same local.psm m.psm
	equal "$(json-at 'shards.*.address' <status | cut -d : -f 2 | xargs)" "$(echo //192.0.2.{1,2,3,1})"
	has_finished
}

stat_of() {
	on 4 ps-stat -c state --json | json-at "$1"
}

# take_away HOST: its cable is pulled, and then all its processes die at once.
take_away() {
	local pid victims=()
	on 0 ip link delete "port$1"
	for pid in $(processes_of_test); do
		[ ! "/proc/$pid/ns/net" -ef "/proc/${hosts[$1]}/ns/net" ] || victims+=("$pid")
	done
	kill -STOP "${victims[@]}"
	kill -KILL "${victims[@]}"
}

@test "a host that is taken away in mid-run, with its worker and two shards, changes no byte of a9a" {
	need mpirun
	local_model
	make_hosts
	# The job crawls for as long as this host is there.
	on 0 tc qdisc replace dev port2 root tbf rate 400kbit burst 4kb latency 1s
	spawn "${MPIRUN[@]}" --enable-recovery -n 3 bash -c '
		hosts=($0)
		unset OMPI_COMM_WORLD_LOCAL_SIZE
		exec nsenter --net --target "${hosts[OMPI_COMM_WORLD_RANK + 1]}" "$@"' "${hosts[*]}" \
		ps-run -s 5 -r 1 --state state \
		ps-worker --quiet --staleness 0 --batch 100 -o m.psm "$A9A" 2>log
	wait_until test -s state/worker-1.pid
	wait_until clock_is_past 3
	[ "$(stat_of 'shards.*.address' | grep -c 192.0.2.2:)" = 2 ]
	stat_is phase running
	take_away 2
	wait "$spawned"
	same local.psm m.psm
	has_finished
	grep -qx 'ps-run: task 1 has stopped answering (1 of 3 have)' log
	no_trace_left
}

# task_of PIDFILE: the process that Slurm started for that member.
task_of() {
	grep -zoP '^SLURM_TASK_PID=\K.*' "/proc/$(<"$1")/environ" | tr -d '\0'
}

@test "under srun with etcd the tasks share no directory, and losing task 0 changes no byte" {
	need_slurm
	need etcd
	MEMBER=127.0.0.1:$(free_port)
	launch_etcd spawn http 2>etcd.log
	cp "$SHARED"/batch/{first,second}.svm .
	copy=(sh -c '[ $PS_RANK = 1 ] && exec ps-worker "$@" <pipe; exec ps-worker "$@" second.svm' -
		--quiet --batch 4 --classes '-1,1' -o m.psm)
	mkfifo pipe
	exec 7<>pipe
	spawn head -n 100 first.svm >&7
	head=$spawned
	spawn srun -n 3 sh -c 'exec ps-run --state state-$SLURM_PROCID "$@"' - \
		-s 3 -r 1 -c "etcd://$MEMBER/job" --key key "${copy[@]}" 2>log 7>&-
	job=$spawned
	wait_until eval '[ "$(ps-stat -c "etcd://$MEMBER/job?key=key" --json | json-at clock)" -gt 0 ]'
	[ "$(echo state-?/manager*.pid)" = 'state-0/manager.pid state-1/manager-1.pid state-2/manager-2.pid' ]

	mapfile -t victims < <(process_tree "$(task_of state-0/manager.pid)")
	kill -STOP "${victims[@]}"
	kill -KILL "${victims[@]}"
	wait "$head"
	spawn tail -n +101 first.svm >&7
	exec 7>&-
	wait "$job" || true # srun's status is the lost task's
	[ "$(figure outcome state-1/result)" = finished ]
	mv m.psm disturbed.psm
	rm pipe
	cp first.svm pipe
	ps-run -w 3 "${copy[@]}"
	same m.psm disturbed.psm
}

# Asking is dear, so it is done less often than wait_until would.
job_is() {
	scontrol show job "$(<id)" | grep -w "$1" || ! sleep 0.3
}

@test "the sbatch example checkpoints as its time limit nears, and resumes when it is requeued" {
	need_slurm
	cd "$SHARED/batch"
	wait_until job_is Restarts=1
	result=job-$(<id)/result
	[ "$(figure outcome "$result")" = stopped ]
	step=$(figure checkpoint "$result")
	holds "$step > 0 && $step <= 50"
	[ ! -e m.psm ]

	rm pipe
	cp first.svm pipe
	# A requeued job waits for its old credentials to expire, which here takes an hour.
	# Slurm refuses new ones that date from the second in which it revoked the old.
	wait_until job_is JobState=PENDING
	scontrol update JobId="$(<id)" StartTime=now+2
	wait_until job_is JobState=COMPLETED
	[ "$(figure outcome "$result")" = finished ]
	mv m.psm resumed.psm
	steps=$(figure steps report)
	env -u SLURM_CONF ps-run -w 2 bin/ps-worker "${BATCH[@]}"
	same m.psm resumed.psm
	holds "$steps <= $(figure steps report) - 2 * $step"
}
