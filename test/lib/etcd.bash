# A real etcd on loopback.  Load it after servers.bash.

# launch_etcd STARTER SCHEME [OPTION...]: in ./etcd, at $MEMBER.  ETCD_CURL may hold options for curl.
launch_etcd() {
	local peer
	peer=http://127.0.0.1:$(free_port)
	"$1" etcd --data-dir etcd --listen-client-urls "$2://$MEMBER" --advertise-client-urls \
		"$2://$MEMBER" --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" \
		--initial-cluster "default=$peer" --heartbeat-interval 20 --election-timeout 100 "${@:3}"
	wait_until curl -sfk -o /dev/null "${ETCD_CURL[@]}" "$2://$MEMBER/health"
}
