# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

setup() {
	common_setup
	export TMPDIR=$PWD
}

# start_training [OPTION...] ps-worker [OPTION...]: a job that lasts until it is disturbed.
start_training() {
	gen-clicks 500 1 >train.svm
	spawn ps-run --state state "$@" --passes 1000000 --batch 10 -o m.psm train.svm 2>log
	export PS_CLUSTER=$PWD/state
	wait_until test -s state/address
	wait_until clock_is_past 20
}

is_stopped() {
	grep -q '^State:.T' "/proc/$1/status"
}

@test "each copy gets its rank, the count and the address, and rank 0 alone the input" {
	run -0 --separate-stderr ps-run -w 3 sh -c \
		'echo "$PS_RANK $PS_WORKERS ${PS_CLUSTER%%:*} [$(cat)]"' <<<input
	[ "$(sort <<<"$output")" = $'0 3 ipc [input]\n1 3 ipc []\n2 3 ipc []' ]
	[ -z "$stderr" ]
	no_trace_left
}

@test "options end at the command" {
	run -0 ps-run -w 1 printf '%s\n' -w 5 --help
	[ "$output" = $'-w\n5\n--help' ]
}

@test "bad usage gets status 2 and one line" {
	for arguments in '' '-s 0 true' '-w x true' '-r 1 true' '-s 2 -r 2 true' '--memory 1X true' \
		'--ranges 0 true' '--listen nowhere true'; do
		echo "$arguments"
		# shellcheck disable=SC2086 # several words
		run -2 ps-run $arguments
		[ "${#lines[@]}" -eq 1 ]
	done
	no_trace_left
}

@test "the status is 1 if a copy fails or is killed, and 2 if its usage is bad" {
	run -1 ps-run -w 3 sh -c 'exit $((PS_RANK == 1))'
	[ "$output" = "ps-run: worker 1 exited with status 1" ]
	run -1 ps-run -w 2 sh -c '[ $PS_RANK = 0 ] || kill -KILL $$'
	[ "$output" = "ps-run: worker 1 was killed by signal 9" ]
	run -1 ps-run sh -c 'exit 7'
	[ "$output" = "ps-run: worker 0 exited with status 7" ]
	run -2 ps-run -w 2 ps-worker --no-such-option
	[[ $output == *"unknown option --no-such-option"* ]]
}

@test "a command that cannot be run gets one line, however many copies" {
	run -1 ps-run -s 2 -w 4 no-such-command
	[ "$output" = "ps-run: cannot run no-such-command: No such file or directory" ]
	touch plain
	run -1 ps-run -w 2 ./plain
	[ "$output" = "ps-run: cannot run ./plain: Permission denied" ]
	no_trace_left
}

@test "its own programs are found after the user's, but its own daemons first" {
	mkdir mine
	for name in ps-stat ps-shard ps-manager; do
		printf '#!/bin/sh\necho mine\n' >"mine/$name"
	done
	chmod +x mine/*
	run -0 env PATH="$PWD/mine:/usr/bin:/bin" "$BUILT/bin/ps-run" sh -ec \
		'ps-stat; ps-kv create t; echo 5 | ps-kv pull t'
	[ "$output" = $'mine\n5\t0' ]
}

@test "copies start with signals as a shell would give them, and with closed streams too" {
	run -0 --separate-stderr ps-run sh -c 'yes | head -n 1'
	[ -z "$stderr" ]
	run -0 ps-run grep SigBlk /proc/self/status
	[ "$output" = $'SigBlk:\t0000000000000000' ]
	ps-run -w 2 ps-kv create t <&- >&- 2>&-
}

@test "the address and every pid file are there before any copy runs, and stale ones are not" {
	mkdir -p state
	echo 1 | tee state/shard-7.pid state/worker-2.pid >state/other.pid
	run -0 ps-run -s 2 -w 2 --state state sh -ec '
		[ "$(cat state/address)" = "$PS_CLUSTER" ]
		[ "$(cat state/worker-$PS_RANK.pid)" = $$ ]
		echo state/*.pid >list-$PS_RANK
		until [ -s list-$((1 - PS_RANK)) ]; do sleep 0.01; done'
	[ "$(sed 's|state/||g; s/\.pid//g' list-0)" = "manager other shard-0 shard-1 worker-0 worker-1" ]
	[ "$(echo state/*.pid)" = state/other.pid ]
	[ ! -e state/address ]
}

@test "the temporary directory is private, and goes with all that is in it" {
	run -0 ps-run sh -ec 'mkdir "$(echo ps-run.*)/inner"; stat -c %a ps-run.*'
	[ "$output" = 700 ]
	no_trace_left
}

@test "a state directory serves one run at a time, and the second disturbs nothing" {
	start_cluster
	before=$(cat state/*.pid state/address)
	run -1 ps-run --state state true
	[ "$output" = "ps-run: $(realpath state) is in use by another ps-run" ]
	[ "$(cat state/*.pid state/address)" = "$before" ]
	ps-kv create t
	stop_cluster
}

@test "a state directory too deep for a socket works, and one that cannot be made is named" {
	deep=$(printf 'a long name/%.0s' {1..12})
	run -0 --separate-stderr ps-run --state "$deep" sh -ec '
		ps-kv create t; echo 1 | ps-kv pull t >&2; echo "${PS_CLUSTER#ipc://}"'
	[ ! -e "$(dirname "${output%\?key=*}")" ]
	touch file
	run -1 ps-run --state file/state true
	[ "$output" = "ps-run: state directory file/state: Not a directory" ]
}

@test "a killed manager is started again, with its tables and at its address" {
	for listen in "ipc://$PWD/m" 127.0.0.1:0; do
		start_cluster -s 2 --listen "$listen"
		ps-kv create t
		for count in 1 2; do
			manager=$(<state/manager.pid)
			kill -KILL "$manager"
			ps-kv push t <<<'7 1'
			[ "$(ps-kv scan t)" = $'7\t'$count ]
			[ "$(<state/manager.pid)" != "$manager" ]
		done
		stop_cluster
		[ "$(grep -cx 'ps-run: the manager was killed by signal 9; starting it again' cluster.log)" = 2 ]
		no_trace_left
	done
}

@test "a manager that keeps dying ends the run" {
	start_cluster
	kill_manager_until_the_end() {
		kill -KILL "$(cat state/manager.pid)" || true
		gone "$cluster"
	}
	wait_until kill_manager_until_the_end
	ends_with 1 "$cluster"
	grep -q 'giving up after 10 restarts' cluster.log
	no_trace_left
}

@test "a shard's death is reported, and with a replica costs nothing, even while the manager is down" {
	start_cluster -s 3 -r 1
	ps-kv create t
	seq 200 | sed 's/.*/&\t&/' | tee rows | ps-kv push t
	kill -KILL "$(<state/manager.pid)" "$(<state/shard-1.pid)"
	ps-kv scan t | same rows -
	[ ! -e state/shard-1.pid ]
	stop_cluster
	grep -qx 'ps-run: shard 1 was killed by signal 9' cluster.log
	no_trace_left
}

@test "lost ranges end a copy that knows nothing of them" {
	start_cluster -s 2
	ps-kv create t
	seq 200 | sed 's/$/ 1/' | ps-kv push t
	kill -KILL "$(<state/shard-1.pid)"
	ends_with 1 "$cluster"
	[[ $(tail -n 1 cluster.log) == "ps-run: "*"shard 1"* ]]
	[ "$(wc -l <cluster.log)" = 2 ]
}

@test "without replicas, a killed or frozen shard ends the job, by name" {
	for signal in KILL STOP; do
		start_training -s 2 -w 2 ps-worker
		shard=$(<state/shard-1.pid)
		kill -"$signal" "$shard"
		ends_with 1 "$spawned"
		grep '^ps-worker: .*shard 1' log
		gone "$shard"
		[ ! -e m.psm ]
		no_trace_left
	done
}

@test "a worker's failure is not repeated by ps-run" {
	echo '1 1:red' >bad.svm
	run -1 ps-run ps-worker bad.svm
	[[ $output == *"bad.svm:1"* ]]
	[[ $output != *"ps-run:"* ]]
}

# bats test_tags=long
@test "a copy that dies in a job which finishes without it does not fail the run" {
	gen-clicks 500 1 >train.svm
	spawn ps-run -w 2 --state state ps-worker --passes 200 --batch 10 -o m.psm train.svm 2>log
	export PS_CLUSTER=$PWD/state
	wait_until test -s state/address
	wait_until clock_is_past 0
	kill -KILL "$(<state/worker-1.pid)"
	ends_with 0 "$spawned"
	grep -qx 'ps-run: worker 1 was killed by signal 9' log
	[ -s m.psm ]
}

@test "SIGTERM has a checkpoint written, from which the same command resumes" {
	start_training -s 2 -w 2 ps-worker --checkpoint 100000000
	[ "$(stat_of checkpoint_clock)" = 0 ]
	kill -TERM "$spawned"
	ends_with 1 "$spawned"
	[[ $(tail -n 2 log) == "ps-run: stopped by SIGTERM"*"run: "*"ps-worker --resume --checkpoint"* ]]
	no_trace_left

	start_training -s 3 -w 2 ps-worker --checkpoint 100000000 --resume
	[ "$(stat_of checkpoint_clock)" -gt 20 ]
}

@test "SIGTERM to the whole process group, as timeout sends it, still gets the checkpoint" {
	ps-run() {
		exec timeout 1000 "$BUILT/bin/ps-run" "$@"
	}
	start_training -s 2 -w 2 ps-worker --checkpoint 100000000
	kill -TERM "$spawned"
	ends_with 1 "$spawned"
	[[ $(tail -n 2 log) == "ps-run: stopped by SIGTERM"*"run: "*"ps-worker --resume --checkpoint"* ]]
}

@test "SIGTERM reaches the copies when there is nothing to save, and is never a success" {
	spawn ps-run sh -c 'trap "touch trapped; exit 0" TERM; touch ready; sleep 100 & wait' 2>log
	wait_until test -e ready
	kill -TERM "$spawned"
	ends_with 1 "$spawned"
	[ -e trapped ]
	[ "$(<log)" = "ps-run: stopped by SIGTERM" ]
}

@test "a second SIGTERM does not wait for a checkpoint that cannot come" {
	start_training ps-worker --checkpoint 100000000
	kill -STOP "$(<state/manager.pid)"
	terminate_until_the_end() {
		kill -TERM "$spawned" || true
		gone "$spawned"
	}
	wait_until terminate_until_the_end
	ends_with 1 "$spawned"
	[ "$(tail -n 1 log)" = "ps-run: stopped by SIGTERM" ]
}

# at_terminal COMMAND: run it on a terminal whose keyboard is descriptor 7.
at_terminal() {
	need script
	mkfifo keyboard
	exec 7<>keyboard
	SHELL=/bin/bash HISTFILE=/dev/null spawn script -qfec "$1" /dev/null <keyboard >screen
}

@test "a shell at a terminal outlives Ctrl-C and a failed job" {
	at_terminal 'exec ps-run bash --norc'
	echo "sh -c 'echo \$\$ >sleeper; exec sleep 100'" >&7
	wait_until test -s sleeper
	printf '\3' >&7
	wait_until gone "$(<sleeper)"
	echo 'ps-worker missing.svm; sleep 2.6; ps-kv create t; ps-kv pull t <<<4 >row; exit 0' >&7
	ends_with 1 "$spawned"
	[ "$(<row)" = $'4\t0' ]
}

@test "rank 0 reads the terminal, Ctrl-Z suspends the whole cluster, and Ctrl-C ends it quietly" {
	at_terminal 'exec bash --norc'
	# The copies must not fork: a shell whose child is stopped before its exec never shows as stopped.
	copy='[ -t 0 ] && exec cat >typed-$PS_RANK; exec sleep 100'
	echo "ps-run -w 2 --state state sh -c '$copy' 2>log" >&7
	wait_until test -e typed-0
	mapfile -t members < <(cat state/*.pid)
	printf '\32' >&7
	for pid in "${members[@]}"; do
		wait_until is_stopped "$pid"
	done
	wait_until grep -q Stopped screen
	echo 'fg' >&7
	wait_until eval '! is_stopped "$(<state/worker-0.pid)"'
	echo hello >&7
	wait_until grep -qx hello typed-0
	ps-kv -c state create t
	printf '\3' >&7
	wait_until gone "${members[@]}"
	wait_until no_trace_left
	echo 'exit 0' >&7
	ends_with 0 "$spawned"
	[ ! -s log ]
	[ ! -e typed-1 ]
}
