# A job to inject faults into.  Load it after helpers and cluster.
#
# Rank 0 reads a pipe that the test fills a quarter at a time, and the other workers share
# shared.svm in three lanes.  The lanes go in step, so the job cannot end before the test lets it:
# a fault always comes in mid-run, however slow the machine.
# shellcheck disable=SC2016,SC2154 # the copies expand these; the helpers set variables

QUARTER=100 # steps
OPTIONS=(--quiet --batch 4 --classes '-1,1' --lanes 4 --report report -o m.psm)
PIPELINE=(sh -c '[ $PS_RANK = 0 ] && exec ps-worker "$@" <pipe; exec ps-worker "$@" shared.svm' -)

setup_file() {
	prepare_job
}

setup() {
	setup_job
}

prepare_job() {
	cd "$BATS_FILE_TMPDIR" || return
	gen-clicks $((16 * QUARTER)) 1 >pipe
	gen-clicks $((48 * QUARTER)) 2 >shared.svm
	split -d -a 1 -l $((4 * QUARTER)) pipe quarter-
	ps-run -w 2 "${PIPELINE[@]}" "${OPTIONS[@]}"
}

setup_job() {
	common_setup
	export TMPDIR=$PWD
	cp "$BATS_FILE_TMPDIR"/{quarter-?,shared.svm} .
	mkfifo pipe
}

teardown() {
	[ ! -e log ] || cat log
	sighup_spawned
	common_teardown
}

feed() {
	local quarter
	for quarter in 0 1 2 3; do
		WAIT_SECONDS=200 wait_until test -e "released-$quarter"
		cat "quarter-$quarter"
	done >pipe
}

start_feeding() {
	spawn feed
	feeder=$spawned
	released=0
	release
}

release() {
	touch "released-$((released++))"
}

# start_job 'RUN OPTIONS' [WORKER OPTION...]: a ps-run whose pid is $job.
start_job() {
	local options
	read -ra options <<<"$1"
	start_feeding
	spawn ps-run --state state "${options[@]}" "${PIPELINE[@]}" "${OPTIONS[@]}" "${@:2}" 2>log
	job=$spawned
	export PS_CLUSTER=$PWD/state
	wait_until clock_is_past 0
}

# inject COMMAND...: cause that fault as the job starts on another quarter.
inject() {
	stat_is phase running
	release
	"$@"
}

# makes_progress: the job takes steps that it could not have taken before.
makes_progress() {
	release
	wait_until clock_is_past $(((released - 1) * QUARTER))
}

release_the_rest() {
	[ ! -e m.psm ]
	touch released-{0..3}
}

# The model is that of the run without faults, and so are the count of rows and their loss.
matches_baseline() {
	same "$BATS_FILE_TMPDIR/m.psm" m.psm
	same <(grep -E '^(rows|loss)' "$BATS_FILE_TMPDIR/report") <(grep -E '^(rows|loss)' report)
}

ends_like_baseline() {
	release_the_rest
	ends_with 0 "$job"
	matches_baseline
	equal "$(figure steps report)" "$(figure steps "$BATS_FILE_TMPDIR/report")"
}

# refill: put all the rows where the pipe was, for a run that resumes.
refill() {
	stop_tree "$feeder"
	rm pipe
	mkfifo pipe
	touch released-{0..3}
	start_feeding
}

# resume 'RUN OPTIONS' [WORKER OPTION...]
resume() {
	local options
	read -ra options <<<"$1"
	refill
	ps-run --state state "${options[@]}" "${PIPELINE[@]}" "${OPTIONS[@]}" --resume "${@:2}"
}

# resumed_at STEP: the last run took fewer steps than the whole job has, by those before STEP.
resumed_at() {
	local whole
	whole=$(figure steps "$BATS_FILE_TMPDIR/report")
	holds "$1 > 0 && $(figure steps report) <= $whole - 4 * $1"
}
