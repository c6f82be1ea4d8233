# For tests that keep a cluster running while they work in it.  Load it after helpers.

# start_cluster [OPTION...]: a ps-run in ./state, whose pid is $cluster and whose messages go to
# ./cluster.log.  Its one copy waits for stop_cluster.
start_cluster() {
	local pid_files
	mkfifo release
	spawn ps-run --state state "$@" sh -c 'read -r _ <release' 2>cluster.log
	# shellcheck disable=SC2154 # spawn sets it
	cluster=$spawned
	wait_until test -s state/worker-0.pid
	PS_CLUSTER=$(<state/address)
	export PS_CLUSTER
	pid_files=(state/shard-*.pid)
	wait_until shards_are_up "${#pid_files[@]}"
}

stop_cluster() {
	echo >release
	rm release
	unset PS_CLUSTER
	ends_with 0 "$cluster"
}

# stat_of PATH: a part of the cluster's status, such as shards.0.keys.
stat_of() {
	ps-stat --json | json-at "$1"
}

# status_reports COUNT SECONDS: so many lines of JSON, so far apart.
status_reports() {
	{ ps-stat --json "$2" || true; } | head -n "$1"
}

stat_is() {
	[ "$(stat_of "$1")" = "$2" ]
}

clock_is_past() {
	[ "$(stat_of clock)" -gt "$1" ]
}

# total_of PATH: the sum of the values there, such as shards.*.keys.
total_of() {
	stat_of "$1" | awk '{ sum += $1 } END { print sum }'
}

# balanced_on SHARDS: so many are up, and every range is where it belongs.
balanced_on() {
	shards_are_up "$1" && stat_is moving_ranges 0
}

# signal NAME MEMBER...: such as "signal KILL shard-1 manager".
signal() {
	local member pids=()
	for member in "${@:2}"; do
		pids+=("$(<"state/$member.pid")")
	done
	kill "-$1" "${pids[@]}"
}

# throttle PID: let it run for a tenth of the time.
throttle() {
	while kill -STOP "$1"; do
		sleep 0.05
		kill -CONT "$1"
		sleep 0.005
	done
}

shards_are_up() {
	[ "$(stat_of 'shards.*.state' | grep -cx up)" -eq "$1" ]
}

# ends_with STATUS PID: what spawn started ends, and with that status.
ends_with() {
	local status=0
	# Polling in this shell would take a fifth of a core.
	timeout "${WAIT_SECONDS:-120}" tail --pid="$2" -s 0.01 -f /dev/null
	wait "$2" || status=$?
	echo "process $2 ended with status $status"
	[ "$status" -eq "$1" ]
}

# sighup_spawned: end what spawn started without the draining and saving that SIGTERM asks for.
sighup_spawned() {
	local pid
	for pid in $(jobs -p); do
		# shellcheck disable=SC2154 # spawn sets it
		[[ " ${all_spawned[*]} " != *" $pid "* ]] || kill -HUP "$pid" 2>/dev/null || true
	done
}

# No socket, pid file or temporary state directory lies under this folder.
no_trace_left() {
	[ -z "$(find . -type s -o -name '*.pid' -o -name 'ps-run.*')" ]
}
