# shellcheck disable=SC2016,SC2154 # eval and jq expand these; run and the helpers set variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load ../lib/helpers
load ../lib/cluster

teardown() {
	sighup_spawned
	common_teardown
}

# row_of FIRST: the lines of $output that start with these words, with single spaces.
row_of() {
	tr -s ' ' <<<"$output" | sed 's/^ //' | grep "^$1 "
}

train_on_cluster() {
	gen-clicks 1000 1 >train.svm
	start_cluster -s 2 -r 1
	ps-worker --quiet --batch 100 --passes 2 --lanes 2 --report report "$@" train.svm
}

@test "tables show their keys, non-zeros and hottest keys, with replicas left out" {
	start_cluster -s 3 -r 1 --ranges 64
	ps-kv create a
	ps-kv create b --width 2
	seq 1500 | awk '{ print $1, $1 % 3 }' | ps-kv push a
	seq 1500 | sed 's/$/ 1 0/' | ps-kv push b
	for key in 7 7 18446744073709551615 18446744073709551615 18446744073709551615; do
		ps-kv pull a <<<"$key"
	done
	stat_is 'shards.*.pid' "$(cat state/shard-*.pid)"
	[ "$(total_of 'shards.*.keys')" = 3000 ]
	[ "$(total_of 'shards.*.primary_ranges') $(total_of 'shards.*.replica_ranges')" = '64 64' ]
	[ "$(stat_of 'tables.*.nonzeros' | xargs)" = '1000 1500' ]
	[ "$(stat_of 'tables.0.hot_keys.*.key' | sort | xargs)" = '18446744073709551615 7' ]
	stat_is job null

	run -0 --separate-stderr ps-stat
	[ "${lines[0]}" = 'no job' ]
	[ "${lines[1]}" = 'shards 3/3, ranges 64, replicas 1, moving 0, lost 0, pushes 2' ]
	equal "$(awk '$2 == "up" { print $4 }' <<<"$output")" "$(stat_of 'shards.*.keys')"
	[ "$(row_of b)" = 'b 2 1500 1500' ]

	ps-kv create c
	seq 240000 | awk '{ print $1, $1 % 10 == 0 }' | ps-kv push c
	stat_is tables.2.nonzeros_estimated true
	holds "($(stat_of tables.2.nonzeros) - 24000) ^ 2 < 500 ^ 2"
}

@test "a job's figures agree with its report" {
	train_on_cluster --job $'first\xff\033' --staleness 1
	ps-stat --json >status
	steps=$(figure steps report)
	for expected in $'job first?\033' 'phase done' 'rows 2000' 'workers.0.rows 2000' \
		"pushes $steps" 'progress 1.0' 'lanes.1.passes 2' 'lanes.1.ended true' \
		"staleness.p99 $(figure max_staleness report)"; do
		[ "${expected% *} $(json-at "${expected% *}" <status)" = "$expected" ]
	done
	[ $(($(json-at lanes.0.clock <status) + $(json-at lanes.1.clock <status))) = "$steps" ]
	[ "$(total_of 'lanes.*.rows')" = 2000 ]
	holds "($(json-at loss <status) - $(figure loss report)) ^ 2 < 1e-8"
	run -0 ps-stat
	[[ ${lines[0]} == 'job first??: done, clock '*', lanes 2, workers 0/1, rows 2000, loss 0.'* ]]
	[[ $(row_of '1 0') =~ ^1\ 0\ ended\ .*%\ [rcnw]{20}$ ]]
}

@test "the count of pushes is exact while every primary is frozen, killed or drained" {
	start_cluster -s 3 -r 1
	ps-kv create t
	pushes=0
	for fault in 'STOP shard-0' 'KILL shard-0' 'KILL shard-1' 'TERM shard-2'; do
		for keys in 1 2 300; do
			seq "$pushes" $((pushes + keys - 1)) | sed 's/$/ 1/' | ps-kv push t
			pushes=$((pushes + 1))
		done
		[[ $fault != TERM* ]] || { spawn ps-shard && wait_until balanced_on 2; }
		# shellcheck disable=SC2086 # two words
		signal $fault
		wait_until eval '! stat_is pushes null'
		stat_is pushes "$pushes"
		[[ $fault != KILL*0 ]] || wait_until balanced_on 2
	done
	wait_until balanced_on 1
	stat_is pushes 12
	stat_is 'shards.*.state' $'dead\ndead\nleft\nup'
	stat_of 'events.*.text' >events
	grep -q '^shard 0 fell silent$' events
	grep -q '^shard 1 is gone: was killed by signal 9' events
	[ "$(grep '^shard [23]' events | tail -n 3 | xargs)" = 'shard 3 joined shard 2 began to drain shard 2 left' ]
}

# The manager would soon have the primary go on without the replica.
shows_lag() {
	signal CONT shard-1
	wait_until balanced_on 2
	signal STOP shard-1
	spawn ps-kv push t <rows
	status_reports 2 0.1 | tail -n 1 >status
	[ "$(json-at shards.1.state <status)" = silent ] &&
		holds "$(json-at shards.0.lag_updates <status) > 0 && $(json-at shards.0.lag_seconds <status) > 0"
}

@test "a frozen replica is shown as silent, and its primary as lagging" {
	start_cluster -s 2 -r 1 --ranges 2
	ps-kv create t
	seq 100 | sed 's/$/ 1/' >rows
	wait_until shows_lag
	signal CONT shard-1
	ends_with 0 "$spawned"
	wait_until stat_is 'shards.*.lag_updates' $'0\n0'
}

@test "a job's rows and pushes are exact after a worker and a shard have died" {
	gen-clicks 600 1 >train.svm
	mkfifo pipe
	spawn sh -c 'exec >pipe; head -n 300 train.svm; until [ -e killed ]; do sleep 0.05; done; tail -n 300 train.svm'
	spawn ps-run --state state -s 2 -w 3 -r 1 sh -c '[ $PS_RANK = 0 ] || exec ps-worker "$@" train.svm
		ps-worker "$@" pipe && ps-stat --json >status' - --quiet --classes '-1,1' --batch 5 --passes 2
	export PS_CLUSTER=$PWD/state
	wait_until clock_is_past 20
	signal KILL worker-2 shard-0
	touch killed
	ends_with 0 "$spawned"
	[ "$(json-at rows <status)" = 2400 ]
	# A lane pushes each batch, and once more at the end of each pass.
	equal "$(json-at pushes <status)" "$(json-at 'lanes.*.rows' <status |
		awk '{ sum += 2 * (int(($1 / 2 + 4) / 5) + 1) } END { print sum }')"
	json-at 'events.*.text' <status | grep '^lane [12] moved from worker 2 to 1$'
}

@test "a client with another key is counted as refused, by whom it called" {
	start_cluster -s 2 --listen 127.0.0.1:0
	ps-stat --json >before
	(umask 077 && printf '%064d\n' 1 >other.key)
	run -1 ps-kv -c "$(stat_of shards.1.address)?key=$PWD/other.key" tables
	holds "$(stat_of shards.1.refused) > $(json-at shards.1.refused <before)"
	run -1 ps-kv -c "${PS_CLUSTER%%[?]*}?key=$PWD/other.key" tables
	holds "$(stat_of manager_refused) > $(json-at manager_refused <before)"
	ps-stat | grep -E '^messages refused: [0-9]+ by the manager, .*[0-9]+ by shard 1$'
}

@test "with seconds it repeats, until its reader leaves or the cluster closes" {
	start_cluster
	status_reports 3 0.01 >reports
	[ "$(while read -r report; do json-at shards.0.state <<<"$report"; done <reports | xargs)" = 'up up up' ]

	spawn ps-stat 0.05 >ticks
	ticker=$spawned
	wait_until test -s ticks
	spawn ps-shard
	wait_until grep -q '^# ..:..:.. shard 1 joined$' ticks
	wait_until awk '$7 == 2 { found = 1 } END { exit !found }' ticks
	stop_cluster
	ends_with 0 "$ticker"
	[ "$(head -n 1 ticks | xargs)" = 'clock rows/s push/s pull/s inK/s outK/s up rd cp nt wt loss bound' ]
	run -1 awk '!/^#/ && (NF != 13 || length > 80) { print; found = 1 } END { exit !found }' ticks
}

@test "the JSON has all that version 1 had, and only what is documented" {
	need jq
	train_on_cluster
	ps-stat --json >status
	shape='[paths(scalars) as $p | ($p | map(numbers = 0) | join(".")) + " " + (getpath($p) | type)]'
	jq -r "$shape | unique[]" "$FIXTURES/stat-v1.json" >promised
	[ "$(wc -l <promised)" -gt 100 ]
	jq -r "$shape | unique[]" status >present
	run -1 grep -vxFf present promised
	for name in $(jq -r '[paths | .[] | strings] | unique[]' status); do
		grep -qF "\`$name\`" "$ROOT/formats/stat.md" || echo "$name"
	done >undocumented
	diff /dev/null undocumented
}

@test "ranges with fewer replicas than asked are shown, until a new shard has their copies" {
	start_cluster -s 2 -r 1 --ranges 4
	stat_is underreplicated_ranges 0
	signal KILL shard-1
	wait_until balanced_on 1
	stat_is underreplicated_ranges 4
	ps-stat | grep -x '4 of 4 ranges have fewer replicas than the 1 asked for'
	ps-stat --prometheus | grep -x 'ps_underreplicated_ranges 4'
	spawn ps-shard
	wait_until stat_is underreplicated_ranges 0
	run -0 ps-stat
	[[ $output != *"fewer replicas"* ]]
}

@test "the metrics pass promtool, are documented, and agree with the JSON" {
	need promtool
	train_on_cluster --job $'a "b\\\nc\xff'
	signal KILL shard-1
	wait_until balanced_on 1
	ps-stat --prometheus -o ps.prom
	promtool check metrics <ps.prom
	grep -qxF 'ps_job_info{name="a \"b\\\nc?"} 1' ps.prom
	grep -qx 'ps_job_rows_total 2000' ps.prom
	grep -qx "ps_pushes_total $(figure steps report)" ps.prom
	grep -qx "ps_table_keys{table=\"w\"} $(stat_of tables.1.keys)" ps.prom
	grep -qx 'ps_shard_state{shard="1",state="dead"} 1' ps.prom
	run -1 grep '_total{shard="1"}' ps.prom
	same <(awk '$2 == "TYPE" { print $3 }' ps.prom | sort) \
		<(sed -n '/^## Prom/,/^## The log/p' "$ROOT/formats/stat.md" | grep '^|' | grep -oE 'ps_\w+' | sort)
}

@test "bad usage gets status 2, and a cluster that is not there 1" {
	run -2 ps-stat
	[[ $output == "ps-stat: no cluster"* ]]
	for arguments in 0 x '1 2' '--json --prometheus' --log '--log a 1' '--trace a -o b' '--json --log a'; do
		# shellcheck disable=SC2086 # several words
		run -2 ps-stat -c "ipc://$PWD/nobody" $arguments
	done
	PS_START_TIMEOUT=1 run -1 ps-stat -c "ipc://$PWD/nobody"
	[[ $output == "ps-stat: "*"ipc://$PWD/nobody"* ]]
}
