# Clusters in a real etcd, on loopback.
# shellcheck disable=SC2016,SC2154 # eval expands these; run and the helpers set variables
# shellcheck disable=SC2030,SC2031 # each test has its own variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults
load ../lib/servers

# shellcheck disable=SC2034 # faults.bash sizes the job by it
QUARTER=20
load ../lib/etcd

spawn_quietly() {
	spawn "$@" 2>>etcd.log
}

# own_etcd SCHEME [OPTION...]: one that the test may disturb, whose pid is $spawned.
own_etcd() {
	MEMBER=127.0.0.1:$(free_port)
	launch_etcd spawn_quietly "$@"
	PS_CLUSTER=${1/http/etcd}://$MEMBER
}

setup_file() {
	type etcd curl >/dev/null 2>&1 || return 0 # bats cannot skip here
	prepare_job
	isolate
	export MEMBER
	MEMBER=127.0.0.1:$(free_port)
	launch_etcd start_for_file http
}

teardown_file() {
	stop_for_file
}

setup() {
	need etcd
	need curl
	setup_job
	unset "${!PS_ETCD_@}"
	NAME=/tests/$BATS_TEST_NUMBER
	export PS_CLUSTER="etcd://$MEMBER$NAME?key=$PWD/key"
	declare -gA managers=()
}

teardown() {
	tail -n 20 ./*.err 2>/dev/null || true
	sighup_spawned
	common_teardown
}

ask_etcd() {
	curl -sS --fail-with-body "http://$MEMBER/v3/$1" -d "$2"
}

key_of() {
	printf %s "$NAME/$1" | base64 -w 0
}

# entry NAME FIELD: of that key under the test's prefix.
entry() {
	ask_etcd kv/range "{\"key\": \"$(key_of "$1")\"}" | json-at "kvs.0.$2"
}

end_the_lease() {
	ask_etcd lease/revoke "{\"ID\": \"$(entry leader lease)\"}"
}

# start_manager NAME [OPTION...]: its pid is ${managers[NAME]}.
start_manager() {
	spawn ps-manager --lease 600 "${@:2}" >"$1.out" 2>"$1.err"
	managers[$1]=$spawned
	wait_until test -s "$1.out"
}

# start_shards COUNT: their pids are ${shards[ID]}.
start_shards() {
	local id
	for ((id = 0; id < $1; id++)); do
		spawn ps-shard --id $id >/dev/null 2>"shard-$id.err"
		shards[id]=$spawned
	done
	wait_until balanced_on "$1"
}

start_workers() {
	start_feeding
	PS_RANK=0 spawn ps-worker "${OPTIONS[@]}" pipe
	# shellcheck disable=SC2034 # ends_like_baseline waits for it
	job=$spawned
	PS_RANK=1 spawn ps-worker "${OPTIONS[@]}" shared.svm
	wait_until clock_is_past 0
}

# last_logged NAME WORDS: that was the manager's last line.  Leases take seconds, so look seldom.
last_logged() {
	local all
	all=$'\n'$(<"$1.err")
	[[ ${all##*$'\n'} == "ps-manager: $2"* ]] || ! sleep 0.1
}

@test "kill the leading manager and then a shard, and the job ends with the same bytes" {
	start_manager first --lease 2 -s 3 -w 2 -r 1 --ranges 8
	start_manager second
	[[ $(<first.out) == "$PS_CLUSTER" && $(<second.out) == "$PS_CLUSTER" ]]
	last_logged second 'standing by'
	start_shards 3
	start_workers
	inject kill -KILL "${managers[first]}"
	wait_until last_logged second leading
	inject kill -KILL "${shards[1]}"
	ends_like_baseline
	stat_is shards.1.primary_ranges 0
	[ -z "$(find . -name address -o -name manager.state -o -type s)" ]
}

@test "a leader outlives one of etcd's members; stopped, it hands over at once" {
	start_proxy "${MEMBER#*:}"
	relay=$spawned
	PS_CLUSTER=etcd://$PROXY,${PS_CLUSTER#etcd://}
	spawn ps-shard >/dev/null
	start_manager first
	start_manager second
	wait_until shards_are_up 1
	stop_tree "$relay"
	ps-kv create secret-name
	last_logged second 'standing by'
	ps-kv push secret-name <<<'3 4'
	kill -TERM "${managers[first]}"
	ends_with 0 "${managers[first]}"
	[ "$(ps-kv scan secret-name)" = $'3\t4' ]
	entry state value | base64 -d >stored
	grep -qa PSDEPOT stored
	run -1 grep -a secret-name stored
}

# Its lease is long and is ended for it, so the first manager goes on believing that it leads.
@test "a deposed manager can change neither the state nor a checkpoint, and stands by again" {
	start_manager first --state state --ranges 4
	old="$(entry leader value | base64 -d)?key=key"
	old_folder=$(echo state/.term-*)
	[ -d "$old_folder" ]
	start_manager second --state state
	end_the_lease
	wait_until last_logged second leading
	[ ! -e "$old_folder" ]
	revision=$(entry state mod_revision)
	ps-stat -c "$old"
	spawn ps-shard -c "$old" >joined
	wait_until last_logged first 'standing by'
	grep -q 'no longer leading' first.err
	stop_tree "$spawned"
	[ "$(entry state mod_revision)" = "$revision" ]
	[ ! -s joined ]

	kill -TERM "${managers[second]}"
	spawn ps-shard >/dev/null
	head -n 40 shared.svm | ps-worker --quiet --batch 4 --checkpoint 3
	head -n 40 shared.svm | ps-worker --quiet --batch 4 --checkpoint 3 --job 1 --resume --passes 2
	[ "$(find state/checkpoint-1 -name '*.range' | wc -l)" = 4 ]
}

@test "a cluster outlives etcd's restart, and then its leader's freezing" {
	own_etcd http
	server=$spawned
	start_manager only --lease 2
	spawn ps-shard >/dev/null
	ps-kv create t
	ps-kv push t <<<'3 4'
	kill -KILL "$server"
	wait_until last_logged only "waiting: etcd at $MEMBER: "
	launch_etcd spawn_quietly http
	wait_until last_logged only leading
	start_manager other
	kill -STOP "${managers[only]}"
	wait_until last_logged other leading
	[ "$(ps-kv scan t)" = $'3\t4' ]
	kill -CONT "${managers[only]}"
	wait_until last_logged only 'standing by'
}

@test "ps-run keeps its cluster in etcd, a standby takes over, and both end together" {
	address=etcd://$MEMBER$NAME
	start_cluster -c "$address"
	[[ $PS_CLUSTER == "$address?key="* ]]
	start_manager standby
	ps-kv -c state create t
	ps-kv push t <<<'3 4'
	signal STOP manager
	end_the_lease
	wait_until last_logged standby leading
	signal KILL manager
	wait_until grep -q 'standing by' cluster.log
	[ "$(ps-kv scan t)" = $'3\t4' ]
	stop_cluster
	ends_with 0 "${managers[standby]}"
	run -0 ps-run -c "$address?key=$PWD/key" sh -c 'ps-kv tables && echo "$PS_CLUSTER"'
	[ "$output" = "$address?key=$PWD/key" ]
	PS_CLUSTER=$address ps-run sh -c '[ "${PS_CLUSTER%%:*}" = ipc ]'
}

@test "a state of several pieces goes through, and leaves none behind" {
	pieces() {
		ask_etcd kv/range "{\"key\": \"$(key_of pieces/)\", \"range_end\": \"$(key_of pieces0)\",
			\"keys_only\": true}" | awk -F '"key"' '{ print NF - 1 }'
	}
	start_manager first --ranges 65536
	start_manager second
	[ "$(pieces)" = 1 ]
	kill -TERM "${managers[first]}"
	wait_until last_logged second leading
	stat_is ranges 65536
	stop_tree "${managers[second]}"
	start_manager third --fresh
	[ "$(pieces)" = 0 ]
}

@test "a stored state of version 1 opens with its key, and with no other" {
	ask_etcd kv/put "{\"key\": \"$(key_of state)\",
		\"value\": \"$(base64 -w 0 "$FIXTURES/etcd-store-v1.bin")\"}"
	run -1 ps-manager
	[[ $output == *"$NAME: wrong key"* ]]
	run -1 ps-manager -c "${PS_CLUSTER%\?*}"
	[[ $output == *"$NAME: its state is that of a cluster with a key" ]]
	printf '%064d\n' 0 >key
	start_manager only --state state
	stat_is job sample
	run -1 ps-kv -c "${PS_CLUSTER%\?*}" tables
	[[ $output == *"needs the cluster's key"* ]]
	run -1 ps-manager --fresh --lease 2
	[[ $output == *"$NAME is in use by another manager" ]]
	stat_is job sample
}

# enable_logins CURL-OPTION...
enable_logins() {
	local call
	for call in 'user/add {"name":"root","password":"pass:word"}' 'role/add {"name":"root"}' \
		'user/grant {"user":"root","role":"root"}' 'enable {}'; do
		curl -sSf --cacert cert.pem "$@" "https://$MEMBER/v3/auth/${call% *}" -d "${call#* }"
	done
}

@test "etcd may want TLS and a login" {
	need openssl
	make_certificate
	own_etcd https --cert-file cert.pem --key-file key.pem --bcrypt-cost 4
	enable_logins
	run -1 ps-manager
	[[ $output == *SSL_CERT_FILE ]]
	export SSL_CERT_FILE=cert.pem
	run -1 ps-manager
	[[ $output == *PS_ETCD_USER* ]]
	PS_ETCD_USER=root:guess run -1 ps-stat
	[[ $output == *"authentication failed"* && $output != *guess* ]]
	export PS_ETCD_USER=root:pass:word
	start_manager only
	stat_is phase none
}

# issue NAME SUBJECT [OPTION...]: NAME.pem and NAME.key.
issue() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
		-subj "$2" -keyout "$1.key" -out "$1.pem" "${@:3}" 2>/dev/null
}

@test "etcd may want a client certificate, and with logins one that has no common name" {
	need openssl
	make_certificate
	issue named /CN=client -CA cert.pem -CAkey key.pem
	issue nameless /O=clients -CA cert.pem -CAkey key.pem
	issue foreign /CN=client
	ETCD_CURL=(--cert nameless.pem --key nameless.key)
	own_etcd https --cert-file cert.pem --key-file key.pem --bcrypt-cost 4 \
		--client-cert-auth --trusted-ca-file cert.pem
	export PS_ETCD_CACERT=cert.pem
	run -1 ps-manager
	[[ $output == *'it wants a client certificate that it trusts, in PS_ETCD_CERT'* ]]
	PS_ETCD_CERT=foreign.pem PS_ETCD_KEY=foreign.key run -1 ps-manager
	[[ $output == *'it wants a client certificate that it trusts'* ]]
	PS_ETCD_CERT=absent.pem run -1 ps-manager
	[[ $output == *absent.pem* ]]
	export PS_ETCD_CERT=named.pem PS_ETCD_KEY=named.key
	[ "$(ps-run -c "$PS_CLUSTER" --key key sh -c 'ps-kv create t && ps-stat --json' |
		json-at shards.0.state)" = up ]

	enable_logins "${ETCD_CURL[@]}"
	export PS_ETCD_USER=root:pass:word
	run -1 ps-manager
	[[ $output == *'refuses a certificate that has a common name'* ]]
	PS_ETCD_CERT=nameless.pem PS_ETCD_KEY=nameless.key
	PS_CLUSTER+=/other
	start_manager only
	stat_is phase none
}

@test "an etcd without its gateway is named, and no request goes to a proxy" {
	own_etcd http --enable-grpc-gateway=false
	start_proxy "${MEMBER#*:}"
	kill -STOP "$spawned" # a request through it would get no answer
	http_proxy=http://$PROXY no_proxy='' NO_PROXY='' PS_START_TIMEOUT=1 PS_ETCD_USER=root:word \
		run -1 ps-manager
	[[ $output == *'it has no JSON gateway'*--enable-grpc-gateway ]]
}

@test "a bad address, an etcd that is down and a cluster with no leader are each named" {
	export PS_START_TIMEOUT=0.2
	for address in etcd:// etcd://a,/b etcd://a:/b etcd://a:x "etcd://$MEMBER/a?b" etcd://me:pw@a; do
		run -2 ps-stat -c "$address"
		[[ $output != *pw* ]]
	done
	for words in '-c 127.0.0.1:1' '--listen ipc://socket' '--lease 1'; do
		# shellcheck disable=SC2086 # several words
		run -2 ps-manager $words
	done
	down=127.0.0.1:$(free_port)
	for program in ps-manager ps-shard; do
		run -1 $program -c "etcd://$down"
		[[ $output == "$program: etcd at $down: "* ]]
	done
	run -1 ps-stat
	[ "$output" = "ps-stat: no manager leads at etcd://$MEMBER$NAME" ]
}
