# The programs size themselves by their control groups.  test/unit/base/cgroup.c has the layouts.
# shellcheck disable=SC2016,SC2154 # the inner shell expands these; run sets stderr
load ../lib/helpers

# under FILE VALUE COMMAND...: it alone sees a topmost group that has only this limit.
under() {
	unshare --map-root-user --mount sh -ec \
		'mount -t tmpfs none "$1"; echo "$3" >"$1/$2"; shift 3; exec "$@"' - "$top" "$@"
}

setup() {
	common_setup
	top=$(findmnt --first-only --noheadings --types cgroup2 --output TARGET) || skip "no cgroup2"
	under cpu.max max true || skip "no mount namespaces"
	unset OMP_NUM_THREADS
	gen-clicks 3000 1 >train.svm
}

@test "a CPU quota of half a core counts as one core" {
	[ "$(under cpu.max '50000 100000' ps-run printenv OMP_NUM_THREADS)" = 1 ]
	under cpu.max '50000 100000' ps-worker --quiet --passes 1 --report report train.svm
	[ "$(figure cores report)" = 1 ]
}

@test "a shard refuses new keys as its rows near the memory limit" {
	under memory.max 1073741824 ps-worker --quiet --passes 1 train.svm
	run -1 --separate-stderr under memory.max 4096 ps-worker --quiet --passes 1 train.svm
	[[ $stderr == *'past its memory limit'* ]]
}
