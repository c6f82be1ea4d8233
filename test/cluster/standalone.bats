# Clusters that ps-run does not start.
# shellcheck disable=SC2154 # run and the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/servers

UNITS=$ROOT/contrib/systemd

setup() {
	common_setup
	export TMPDIR=$PWD
	gen-clicks 1000 1 >train.svm
}

teardown() {
	sighup_spawned
	common_teardown
}

@test "the example that starts each process by hand gives ps-run's model, and fails with its input" {
	"$ROOT/examples/by-hand.sh" m.psm train.svm
	# shellcheck disable=SC2016 # the copies expand it
	ps-run -w 2 sh -c 'ps-partition --part $PS_RANK/2 train.svm | ps-worker -o run.psm'
	same run.psm m.psm
	echo '1 1:red' >>train.svm
	run -1 "$ROOT/examples/by-hand.sh" bad.psm train.svm
	[[ $output == *train.svm*red* ]]
	[ ! -e bad.psm ]
	[ -z "$(find . -name 'tmp.*')" ]
}

@test "the systemd units pass systemd-analyze verify, which refuses a misspelled one" {
	need systemd-analyze
	# It looks for programs in the system's folders alone.
	for unit in "$UNITS"/*.service; do
		sed "s|^ExecStart=|&$BUILT/bin/|" "$unit" >"${unit##*/}"
	done
	run -0 systemd-analyze verify --man=no ./ps-manager.service ./ps-{shard,worker}@0.service
	[ -z "$output" ]
	sed -i 's/^Restart=/Restrat=/' ps-manager.service
	systemd-analyze verify --man=no ./ps-manager.service &>warnings || true # by its version
	grep Restrat warnings
}

@test "a unit that is restarted has no start limit" {
	equal "$(grep -l '^Restart=' "$UNITS"/*)" "$(grep -lx 'StartLimitIntervalSec=0' "$UNITS"/*)"
}

# start_unit NAME [INSTANCE]: its ExecStart, in the environment that systemd would give it.
start_unit() {
	local settings
	mapfile -t settings < <(sed -n "s/%i/${2:-}/; s/^Environment=//p" "$UNITS/$1.service"
		sed -n "s|/var/lib/ps|$PWD/ps|; s/:7070/:$port/; /^[A-Z]/p" "$UNITS/cluster.conf")
	spawn env -C ps STATE_DIRECTORY="$PWD/ps" "${settings[@]}" \
		sh -fc "$(sed -n 's/^ExecStart=/exec /p' "$UNITS/$1.service")"
}

@test "the units' commands and their sample settings train a model" {
	isolate
	port=$(free_port)
	mkdir ps
	ps-partition -n 2 -o ps/parts train.svm
	start_unit ps-manager
	start_unit ps-shard@ a
	start_unit ps-shard@ b
	start_unit ps-worker@ 0
	start_unit ps-worker@ 1
	ends_with 0 "$spawned"
	ps-worker --lanes 2 -o local.psm ps/parts
	same local.psm ps/model.psm
}
