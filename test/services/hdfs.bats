# Hadoop's own servers.  The tests share one cluster, and the last kills two of its DataNodes.
# shellcheck disable=SC2154 # run sets $stderr

load ../lib/helpers
load ../lib/servers

HDFS=webhdfs://127.0.0.1

is_up() {
	[ -e "$SHARED/hdfs/ready" ] || gone "$CLUSTER_PID"
}

setup_file() {
	HADOOP=$("$ROOT/contrib/install-deps" hadoop-path)
	# The cache would be looked for in the tests' own home.
	export HADOOP XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache}
	prepare_file
	[ -d "$HADOOP" ] && unshare --net true || return 0
	start_for_file unshare --net "$ROOT/test/servers/hdfs-cluster.sh" hdfs
	export CLUSTER_PID=$!
	wait_until is_up
	[ -e hdfs/ready ] || { cat servers.log && false; }
}

teardown_file() {
	[ -z "${CLUSTER_PID:-}" ] || stop_tree "$CLUSTER_PID"
}

setup() {
	common_setup
	[ -d "$HADOOP" ] || skip 'no Hadoop; run "contrib/install-deps services"'
	[ -n "${CLUSTER_PID:-}" ] || skip "making network namespaces takes root"
	INSIDE=(nsenter --net --target "$CLUSTER_PID")
}

inside() {
	"${INSIDE[@]}" "$@"
}

# webhdfs PATH?QUERY ARG...: a request of curl's.
webhdfs() {
	inside curl -sSfL "http://127.0.0.1:9870/webhdfs/v1$1&user.name=$(id -un)" "${@:2}"
}

# listed FIELD DIRECTORY: that of each entry, on one line.
listed() {
	webhdfs "$2?op=LISTSTATUS" | jq -r ".FileStatuses.FileStatus[].$1" | xargs
}

# has_a_block DIRECTORY: of a part that is being written in it.
has_a_block() {
	local stage
	stage=$(listed pathSuffix "$1")
	[[ $stage == .ps-* && $stage != *.trial && $(listed length "$1/$stage") =~ [0-9]{7} ]]
}

# is_stored PATH FILE: as curl reads it from the third DataNode.
is_stored() {
	webhdfs "$1?op=OPEN&excludedatanodes=127.0.0.1,127.0.0.2" -o stored
	same stored "$2"
}

@test "a model is replaced and stays private, and what HDFS would refuse is found at once" {
	inside ps-worker --passes 1 -o "$HDFS/models/m.psm" "$SHARED/train.psr"
	webhdfs '/models?op=SETPERMISSION&permission=1777' -X PUT
	webhdfs '/models/m.psm?op=SETPERMISSION&permission=600' -X PUT
	inside ps-worker --passes 2 -o "$HDFS/models/m.psm" "$SHARED/train.psr"
	echo bad | cat "$SHARED/train.svm" - >bad.svm
	HADOOP_USER_NAME=ann run -1 inside ps-worker -o "$HDFS/models/m.psm" bad.svm
	[[ $output == *"AccessControlException: Permission denied by sticky bit"* ]]
	run -1 inside ps-worker -o "$HDFS/models/$(printf %0256d 1)" bad.svm
	[[ $output == *PathComponentTooLongException* ]]
	[ "$(listed permission /models)" = 600 ]
	is_stored /models/m.psm "$SHARED/local.psm"
}

@test "partitioning into HDFS and training from it outlast DataNodes that die on the way" {
	local job=(ps-run -s 2 -w 2 ps-worker --staleness 0 --passes 4) part
	gen-clicks 150000 1 >clicks.svm
	ps-partition -n 2 -o parts clicks.svm
	"${job[@]}" -o local.psm parts
	webhdfs '/job?op=MKDIRS' -X PUT

	PS_REMOTE_PIECE=5 spawn "${INSIDE[@]}" ps-partition -n 2 -o "$HDFS/job/parts" clicks.svm
	wait_until has_a_block /job
	kill -KILL "$(<"$SHARED/hdfs/data1.pid")"
	run -1 gone "$spawned"
	wait "$spawned"

	spawn "${INSIDE[@]}" "${job[@]}" -o "$HDFS/job/m.psm" "$HDFS/job/parts" 2>progress
	wait_until grep -Eq '^ *[0-9]+ ' progress
	kill -KILL "$(<"$SHARED/hdfs/data2.pid")"
	run -1 gone "$spawned"
	wait "$spawned" || { cat progress && false; }

	[ "$(listed pathSuffix /job)" = "m.psm parts" ]
	[ "$(listed pathSuffix /job/parts)" = "part-00000.psr part-00001.psr" ]
	for part in parts/*; do
		is_stored "/job/$part" "$part"
	done
	is_stored /job/m.psm local.psm
}
