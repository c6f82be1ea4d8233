# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load ../lib/helpers
load ../lib/cluster
load ../lib/servers

setup_file() {
	isolate
}

teardown() {
	sighup_spawned
	common_teardown
}

teardown_file() {
	[ ! -e "$BATS_FILE_TMPDIR/open-folders" ] || xargs rm -rf <"$BATS_FILE_TMPDIR/open-folders"
}

# inside COMMAND...: run it in the test's network namespace, if it has one.
inside() {
	"${enter[@]}" "$@"
}

stat_of() {
	inside ps-stat --json | json-at "$1"
}

raw_client() {
	inside "$PYTHON" -S "$ROOT/test/tools/raw-client.py" "$@"
}

# A namespace with only loopback, so that nothing but the test's own traffic is there to record.
own_network() {
	need ip
	need python3
	unshare --net true || skip "making network namespaces takes root"
	spawn unshare --net sleep 1000
	wait_until grep -qx sleep "/proc/$spawned/comm"
	enter=(nsenter --net --target "$spawned")
	inside ip link set lo up
}

# start_manager OPTION..., start_shard OPTION...: its address goes to $PS_CLUSTER, or to $shard.
start_manager() {
	rm -f announced
	spawn "${enter[@]}" ps-manager --state state "$@" >announced
	wait_until test -s announced
	PS_CLUSTER=$(<announced)
	export PS_CLUSTER
}

start_shard() {
	rm -f announced
	spawn "${enter[@]}" ps-shard "$@" >announced
	wait_until test -s announced
	shard=$(<announced)
}

# record COMMAND...: keep its traffic in ./capture.
record() {
	local recorder
	rm -f capture
	spawn "${enter[@]}" "$PYTHON" -S "$ROOT/test/tools/raw-client.py" record capture
	recorder=$spawned
	wait_until test -e capture
	inside "$@"
	inside bash -c 'echo the-end >/dev/udp/127.0.0.1/9'
	wait_until grep -qa the-end capture
	stop_tree "$recorder"
}

captured() {
	od -An -v -tx1 capture | tr -d ' \n' | grep -c "$1"
}

has_the_row() {
	[ "$(inside ps-kv scan t)" = $'3\t4' ]
}

push_a_row() {
	inside ps-kv create t
	inside ps-kv push t <<<'3 4'
}

@test "each run has a new key for its owner alone, which its address names and which ends with it" {
	umask 0
	mkdir state
	for run in 1 2; do
		echo "a killed run's" >state/run.key
		ps-run --state state sh -ec 'ps-kv create t; echo 1 | ps-kv pull t >/dev/null
			[ "${PS_CLUSTER#*[?]}" = "key=$(pwd -P)/state/run.key" ]
			stat -c %a state/run.key state/manager.sock* >modes
			cat state/run.key' >"key-$run"
		[ "$(xargs <modes)" = '600 600 600' ]
		grep -qxE '[0-9a-f]{64}' "key-$run"
		[ ! -e state/run.key ]
	done
	differ key-1 key-2
}

@test "a key that the user names is kept, even where a run's own would be" {
	ps-run --state state --key state/run.key true
	cp state/run.key first
	ps-run --state state --listen '127.0.0.1:0?key=state/run.key' true
	same first state/run.key
}

@test "a new state directory is its owner's alone, however its name ends" {
	umask 022
	echo '1 1:1' >train.svm
	ps-run --state a/run// true
	ps-worker --state b/worker/ --loss logistic train.svm
	start_manager --state c/manager/
	[ "$(stat -c %a a/run b/worker c/manager | xargs)" = '700 700 700' ]
}

@test "a client without the key, or with another, can neither read nor change a table" {
	(umask 077 && printf '%064d\n' 7 >other)
	for listen in 127.0.0.1:0 "ipc://$PWD/m"; do
		start_cluster --listen "$listen"
		push_a_row
		for address in "${PS_CLUSTER%\?*}" "$(stat_of shards.0.address)"; do
			run -1 --separate-stderr ps-kv -c "$address" scan t
			[[ -z $output && $stderr == *"$address: it needs the cluster's key"* ]]
			run -1 ps-kv -c "$address?key=other" push t <<<'3 100'
			[[ $output == *"$address: wrong key: "*" other" ]]
		done
		run -1 ps-shard -c 'state?key=other'
		[[ $output == *"wrong key"* ]]
		has_the_row
		cp -p state/run.key copy
		ps-kv -c 'state?key=copy' tables
		stop_cluster
	done
}

@test "a key file that is missing, malformed or open to others is named and refused" {
	PS_START_TIMEOUT=0.1 run -1 ps-kv -c '127.0.0.1:1?key=key' tables
	[[ $output == "ps-kv: key file key: there is none"* ]]
	printf '%064d\r\n' 7 >key
	for mode in 644 620; do
		chmod $mode key
		run -1 ps-run --key key true
		[[ $output == *"/key: mode $mode lets other users at it"* ]]
	done
	chmod 640 key
	ps-run --key key sh -c '[ "${PS_CLUSTER#*[?]}" = "key=$(pwd -P)/key" ]'
	grep -q 007 key
	for text in '' "$(printf '%063d' 7)" "$(printf '%066d' 7)" "$(printf '%064d' 7) x"; do
		echo "$text" >key
		run -1 ps-manager --state state --key key
		[[ $output == *"/key: expected 64 hexadecimal digits"* ]]
	done
	run -2 ps-kv -c '127.0.0.1:1?key=' tables
	run -2 ps-run --key key --insecure true
}

@test "a manager that goes on keeps its key, and no client follows it into going without" {
	start_manager --listen 127.0.0.1:0 --key key
	first=$PS_CLUSTER
	stop_tree "$spawned"
	start_manager
	[[ $PS_CLUSTER == "$first" && $first == *"?key=$(pwd -P)/key" ]]
	stop_tree "$spawned"
	rm key
	run -1 ps-manager --state state --key key
	[[ $output == *"/key: there is none"* ]]
	start_manager --insecure
	(umask 077 && printf '%064d\n' 7 >key)
	run -1 ps-kv -c "$first" tables
	[[ $output == *"it has no key, but the address names "*/key ]]
}

@test "listening beyond loopback takes a key, or --insecure" {
	own_network
	inside ip address add 192.0.2.1/32 dev lo
	for listen in 192.0.2.1:0 '*:0' '[::]:0'; do
		run -2 inside ps-manager --state state --listen "$listen"
		[[ $output == *"without a key"*--insecure ]]
		[ ! -e state/manager.state ]
	done
	start_manager --listen 192.0.2.1:0 --insecure
	run -2 inside ps-shard
	[[ $output == *"will not listen on tcp://192.0.2.1:0 without a key"* ]]
	start_shard --insecure
	run -2 inside ps-shard --listen "ipc://$PWD/socket"
	push_a_row
	has_the_row
	inside ps-run --listen 192.0.2.1:0 --insecure sh -c 'ps-kv create t && echo 1 | ps-kv pull t'
}

# work_in_an_open_folder: one where another user may look, and run ps-kv with as_another.
work_in_an_open_folder() {
	need setpriv
	[ "$(id -u)" = 0 ] || skip "acting as another user takes root"
	open_folder=$(mktemp -d /tmp/ps-test.XXXXXX)
	echo "$open_folder" >>"$BATS_FILE_TMPDIR/open-folders"
	cd "$open_folder" || return
	cp "$BUILT/bin/ps-kv" .
	umask 0
	mkdir state
	chmod 755 . ps-kv
}

as_another() {
	PS_START_TIMEOUT=0.3 setpriv --reuid 65534 --regid 65534 --clear-groups ./ps-kv "$@"
}

@test "loopback TCP is its owner's alone, who needs no key in the address, in any order of starting" {
	work_in_an_open_folder
	port=$(free_port)
	spawn ps-shard -c "localhost:$port" >joined
	start_manager --listen "127.0.0.1:$port"
	manager=$spawned
	ps-kv -c "127.0.0.1:$port" create t
	ps-kv -c state push t <<<'1 5'
	run -1 as_another -c "$PS_CLUSTER" scan t
	[[ $output == *"/loopback.key: Permission denied" ]]
	run -1 as_another -c "127.0.0.1:$port" scan t
	[[ $output == *key* ]]
	run -1 as_another -c "$(<joined)" scan t
	[[ $output == *key* ]]

	stop_tree "$manager"
	start_manager
	[ "$(ps-kv -c "127.0.0.1:$port" scan t)" = $'1\t5' ]
	kill -KILL "$spawned"
	start_manager --fresh --listen "127.0.0.1:$port" --insecure
	spawn ps-shard -c "127.0.0.1:$port"
	ps-kv -c "127.0.0.1:$port" create open
	as_another -c "127.0.0.1:$port" scan open
}

@test "a shard does not open a port on loopback in a cluster that has no key" {
	start_manager
	run -2 ps-shard --listen 127.0.0.1:0
	[[ $output == *"other users could get in"* ]]
}

@test "another user cannot reach a job, even in a folder that is open to all" {
	work_in_an_open_folder
	start_cluster --listen 127.0.0.1:0
	run -1 as_another -c state tables
	[[ $output == *"/run.key: Permission denied" ]]
	stop_cluster

	start_manager --fresh
	start_shard
	run -1 as_another -c state tables
	[[ $output == *"no manager answers"* ]]
	chmod 666 state/manager.sock
	WAIT_SECONDS=10 wait_until as_another -c state tables
}

@test "a client that shares only the socket's path with its shard, as in a container, still works" {
	own_network
	start_cluster
	seq -f '%g 1' 100000 >rows
	ps-kv create t
	inside ps-kv push t <rows
	cut -d' ' -f1 rows | inside ps-kv pull t | tr '\t' ' ' | same rows -
}

@test "a capture shows no key, weight or name, though it does without a key" {
	own_network
	# The weight is the f64 0x40934a4560000000, and a key travels as its position.
	work='ps-kv create hidden-name; echo 1 1234.5677490234375 | ps-kv push hidden-name
		ps-kv scan hidden-name | grep 1234.5; echo 81985529216486895 1 | ps-kv push hidden-name
		ps-kv scan hidden-name'
	secrets=(60454a9340 efcdab8967452301 "$(printf hidden-name | od -An -tx1 | tr -d ' \n')")
	record ps-run -s 2 -r 1 --listen 127.0.0.1:0 --insecure sh -ec "$work"
	for secret in "${secrets[@]}"; do
		captured "$secret"
	done
	record ps-run -s 2 -r 1 --listen 127.0.0.1:0 --key key sh -ec "$work"
	captured 50530262
	for secret in "${secrets[@]}" "$(<key)"; do
		run -1 captured "$secret"
	done
	run -1 grep -aFf key capture
}

@test "a recorded push is refused by its shard, by another, and by its shard's successor" {
	own_network
	start_manager --listen 127.0.0.1:0 --key key -s 2 -r 1
	start_shard
	first=$shard first_pid=$spawned
	start_shard
	inside ps-kv create t
	seq -f '%g 1' 100 >rows
	record ps-kv push t <rows
	raw_client requests capture "$first" >recorded
	grep -q ^50530262 recorded
	sed 's/^50530260.*/welcome/; s/^50530262.*/refused/' recorded >expected

	raw_client send "$first" <recorded | same expected -
	[ "$(raw_client send "$shard" <recorded | uniq)" = refused ]
	kill -KILL "$first_pid"
	wait_until gone "$first_pid"
	start_shard --listen "$first"
	raw_client send "$first" <recorded | same expected -
	inside ps-kv scan t | tr '\t' ' ' | same rows -
}

@test "other versions, malformed and oversized messages are refused and counted, and the cluster goes on" {
	need python3
	zeros=$(printf '%064d' 0)
	for key in --insecure '--key=key'; do
		start_cluster --listen 127.0.0.1:0 "$key"
		push_a_row
		(($(stat_of manager_refused) + $(stat_of shards.0.refused) < 8))
		for address in "$PS_CLUSTER" "$(stat_of shards.0.address)"; do
			printf '%s\n' "50530111$zeros" '' 505302 "ffff$zeros" 50530260 "50530260$zeros$zeros" \
				50530262 "50530262$zeros" | raw_client send "$address" | uniq -c | xargs >answers
			[ "$(<answers)" = "1 error: a message in protocol version 1 reached a program of\
 version 2 3 error: not a parameter server message 4 refused" ]
			[ "$(raw_client oversize "$address")" = cut ]
		done
		wait_until eval '(($(stat_of manager_refused) >= 9 && $(stat_of shards.0.refused) >= 9))'
		has_the_row
		stop_cluster
	done
}

@test "a job's name leads no shard out of the state directory" {
	printf '1 1:1\n0 2:1\n' >train.svm
	ps-run --state state --ranges 2 ps-worker --checkpoint 1 --job /../../out train.svm
	ps-run --state state --ranges 2 ps-worker --checkpoint 1 --job .. train.svm
	[ "$(find . -name '*.range' -printf '%h\n' | LC_ALL=C sort -u)" = \
		$'./state/checkpoint-..\n./state/checkpoint=%2F..%2F..%2Fout' ]
}
