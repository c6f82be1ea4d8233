# shellcheck disable=SC2016,SC2154 # the copies' shells expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/learning

LOSSLESS=keys,compact,zeros,changes,lz4

# train NAME FILTERS: on the cluster; leave NAME.psm, and the cluster's status in NAME.json.
train() {
	ps-worker --filters "$2" --staleness 0 --lanes 2 --batch 500 --passes 4 --l1 1 \
		-o "$1.psm" train.svm
	ps-stat --json >"$1.json"
}

# sum_in NAME PATH...
sum_in() {
	local path
	for path in "${@:2}"; do
		json-at "$path" <"$1.json"
	done | awk '{ sum += $1 } END { print sum }'
}

# saved NAME LIST
saved() {
	local filters
	IFS=, read -ra filters <<<"$2"
	sum_in "$1" "${filters[@]/#/bytes_saved.}"
}

traffic() {
	sum_in "$1" bytes_pushed bytes_pulled
}

# agree A B SHARE: they differ by less than that share of B.
agree() {
	holds "($1 - ($2)) ^ 2 < ($3 * ($2)) ^ 2"
}

@test "a lossless filter changes no byte of the model, and saves what ps-stat says" {
	gen-clicks 4000 1 >train.svm
	start_cluster -s 2
	train none none
	[ "$(saved none $LOSSLESS)" = 0 ]
	choices=(keys compact zeros changes lz4 "$LOSSLESS")
	[ -z "$PS_TEST_SANITIZER" ] || choices=("$LOSSLESS")
	for filters in "${choices[@]}"; do
		train some "$filters"
		same none.psm some.psm
		[ "$filters" = changes ] || holds "$(saved some "$filters") > 0.02 * $(traffic none)"
		agree "$(traffic some) + $(saved some $LOSSLESS)" "$(traffic none)" 0.03
	done
	holds "$(traffic some) < $(traffic none) / 2"
	run -0 ps-stat
	[[ ${lines[1]} =~ ^pushed\ [0-9.]+[KM],\ pulled\ [0-9.]+[KM]\;\ saved\ by\ keys\ [0-9.]+M,\ compact ]]

	# On one host the default only leaves out of a push the keys of its pull.
	train near default
	same none.psm near.psm
	holds "$(saved near keys) > 0"
	[ "$(saved near compact,zeros,changes,lz4)" = 0 ]
}

@test "a lossy filter learns nearly as well, and the same on any number of shards" {
	gen-clicks 3000 1 >train.svm
	gen-clicks 3000 2 >test.svm
	options=(--passes 1 --lanes 2 train.svm)
	ps-worker -o exact.psm "${options[@]}"
	exact=$(scored logloss exact.psm test.svm)
	choices=(q16 topk 'threshold,q8')
	[ -z "$PS_TEST_SANITIZER" ] || choices=('topk,q8')
	for filters in "${choices[@]}"; do
		ps-worker --filters "$filters" -o alone.psm "${options[@]}"
		ps-run -s 3 -w 2 ps-worker --filters "$filters,$LOSSLESS" -o spread.psm "${options[@]}"
		same alone.psm spread.psm
		differ alone.psm exact.psm
		# The best constant guess has a log loss of 0.562.
		agree "0.562 - $(scored logloss alone.psm test.svm)" "0.562 - $exact" 0.2
	done
}

@test "ps-kv takes its filters from the environment" {
	start_cluster -s 2
	ps-kv create t --width 2
	seq 20000 | awk '{ print $1, ($1 % 100 ? 0 : $1), 0 }' >rows
	for filters in none $LOSSLESS; do
		before=$(total_of 'shards.*.bytes_in')
		PS_FILTERS=$filters ps-kv push t <rows
		cost+=($(($(total_of 'shards.*.bytes_in') - before)))
	done
	holds "${cost[1]} < ${cost[0]} / 3"
	seq 20000 | PS_FILTERS=$LOSSLESS ps-kv pull t >pulled
	awk '{ print $1 "\t" 2 * $2 " 0" }' rows | same - pulled
}

@test "a bad choice in the environment is bad usage, with a cluster or without" {
	gen-clicks 10 1 >train.svm
	PS_FILTERS=zip run -2 ps-worker train.svm
	[[ $output == 'ps-worker: PS_FILTERS: filter "zip": expected none alone, or some of default, kkt, '* ]]
	PS_FILTERS=q8,q16 run -2 ps-kv -c "ipc://$PWD/nobody" scan t
	[ "$output" = 'ps-kv: PS_FILTERS: filters q8 and q16: expected only one of them' ]
}

# on HOST COMMAND...
on() {
	nsenter --net --target "${hosts[$1]}" "${@:2}"
}

# Two network namespaces and a cable: host N is 192.0.2.N.
make_hosts() {
	need ip
	unshare --net true || skip "making network namespaces takes root"
	for host in 1 2; do
		spawn unshare --net sleep 1000
		wait_until grep -qx sleep "/proc/$spawned/comm"
		hosts[host]=$spawned
	done
	on 1 ip link add eth0 type veth peer eth0 netns "${hosts[2]}"
	for host in 1 2; do
		on "$host" ip -batch - <<<"link set lo up
			link set eth0 addrgenmode none
			link set eth0 up
			address add 192.0.2.$host/24 dev eth0"
	done
}

# on_link COLUMN: the bytes that host 2's kernel has counted, less the headers of each packet:
# Ethernet's 14, IP's 20, and TCP's 32 with its time stamps.
on_link() {
	awk -v at="$1" '$1 == "eth0:" { print $at - 66 * $(at + 1) }' "/proc/${hosts[2]}/net/dev"
}

@test "to another host the default filters more, and the counts agree with the kernel's" {
	gen-clicks 300 1 >train.svm
	make_hosts
	export PS_CLUSTER="192.0.2.1:7000?key=$PWD/key"
	spawn on 1 ps-manager --state state --listen "$PS_CLUSTER" --ranges 2
	spawn on 1 ps-shard
	# Small steps, so that leaving out their framing would show.
	on 2 ps-worker --batch 1 --passes 5 train.svm
	on 1 ps-stat --json >far.json
	agree "$(sum_in far bytes_pulled)" "$(on_link 2)" 0.015
	agree "$(sum_in far bytes_pushed)" "$(on_link 10)" 0.015
	holds "$(saved far compact) > 0 && $(saved far zeros) > 0"

	on 1 ps-worker --passes 1 train.svm
	[ "$(on 1 ps-stat --json | json-at bytes_saved.compact)" = 0 ]
}
