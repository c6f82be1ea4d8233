# Hosts are network namespaces, each held by a process of the test and plugged into one switch.
# Load it after helpers.
# shellcheck disable=SC2154 # the helpers set variables

new_namespace() {
	spawn unshare --net sleep 1000
	wait_until grep -qx sleep "/proc/$spawned/comm"
}

# on HOST COMMAND...
on() {
	nsenter --net --target "${hosts[$1]}" "${@:2}"
}

# spawn_on HOST COMMAND...
spawn_on() {
	spawn nsenter --net --target "${hosts[$1]}" "${@:2}"
}

# Host 0 is the switch.  Host N, from 1 to 4, is 192.0.2.N.
make_hosts() {
	local host
	need ip
	unshare --net true || skip "making network namespaces takes root"
	for host in {0..4}; do
		new_namespace
		hosts[host]=$spawned
	done
	on 0 ip link add switch up type bridge
	for host in {1..4}; do
		on 0 ip link add "port$host" up master switch type veth peer eth0 netns "${hosts[host]}"
		on "$host" ip -batch - <<<"link set lo up
			link set eth0 up
			address add 192.0.2.$host/24 dev eth0"
	done
}

# The cable stays in, so packets vanish with no error.
cut_off() {
	on 0 ip link set "port$1" nomaster
}

reconnect() {
	on 0 ip link set "port$1" master switch
}
