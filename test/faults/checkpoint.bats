# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster
load ../lib/faults
load ../lib/learning

checkpoint_is_past() {
	[ "$(stat_of checkpoint_clock)" -gt "$1" ]
}

# start_saving 'RUN OPTIONS': a job with a checkpoint, whose clock is $saved or later.
start_saving() {
	start_job "$1" --checkpoint 60
	wait_until checkpoint_is_past 0
	saved=$(stat_of checkpoint_clock)
}

kill_everything() {
	local pids
	mapfile -t pids < <(process_tree "$job")
	kill -STOP "${pids[@]}" # or one would see the others die
	kill -KILL "${pids[@]}"
	wait_until gone "${pids[@]}"
	[ ! -e m.psm ]
}

@test "after SIGKILL to everything, --resume on another number of shards gives the same bytes" {
	start_saving '-s 3 -w 3 -r 1'
	inject kill_everything
	resume '-s 2 -w 2' --checkpoint 60
	matches_baseline
	resumed_at "$saved"
}

@test "SIGTERM to ps-run saves every step so far, and only --resume may follow" {
	start_job '-s 2 -w 3' --checkpoint 1000000
	clock=$(stat_of clock)
	inject kill -TERM "$job"
	ends_with 1 "$job"
	run -1 ps-run --state state ps-worker shared.svm
	[[ $output == *"an unfinished job stopped here"*"add --resume"* ]]
	resume '-s 3 -w 4 -r 1'
	matches_baseline
	resumed_at "$clock"
}

@test "a crash in mid-write leaves the previous checkpoint whole" {
	start_saving '-s 2 -w 3'
	cp state/checkpoint-1/manifest before
	# A pipe in the place of the next checkpoint's range 40 holds its shard there.
	next=$(printf %016x 120) old=$(echo state/checkpoint-1/*-40-*.range)
	mkfifo "${old/$(printf %016x 60)/$next}"
	release
	wait_until eval '[ "$(find state -type f -name "*-$next-*" | wc -l)" -gt 32 ]'
	kill_everything
	same before state/checkpoint-1/manifest
	resume '-s 2 -w 3' --checkpoint 60
	matches_baseline
	resumed_at "$saved"
	[ "$(find state -name '*.range' | wc -l)" = 64 ]
}

@test "a checkpoint that cannot be written fails the job, and leaves the previous one whole" {
	start_saving '-s 2 -w 3'
	prlimit --pid "$(<state/shard-1.pid)" --fsize=1000
	release
	ends_with 1 "$job"
	grep -q 'shard 1: .*\.range: File too large' log
	resume '-s 2 -w 3'
	matches_baseline
	resumed_at "$saved"
}

@test "a job that ends well leaves one finished checkpoint, even if it wrote none itself" {
	start_saving '-s 2 -w 3'
	kill_everything
	cd state/checkpoint-1
	ranges=(*.range)
	find . | sort >../../before
	# What shards leave when they die: a deposed primary's range file, a later one, and half of one.
	touch "${ranges[0]%-*}-99.range" "${ranges[0]%%-*}-ffffffffffffffff-0-1.range" .ps-0123
	cd ../..
	resume '-s 2 -w 3'
	(cd state/checkpoint-1 && find .) | sort | same before -
	ps-run --state state ps-worker --quiet --passes 1 quarter-0
}

@test "checkpoints go on through a failover" {
	start_saving '-s 3 -w 3 -r 1'
	inject signal KILL shard-1
	makes_progress
	wait_until checkpoint_is_past $((2 * QUARTER))
	signal KILL shard-0 shard-2
	ends_with 1 "$job"
	resume '-w 2'
	matches_baseline
	resumed_at $((2 * QUARTER))
}

@test "a lost pipe fails the job; the same rows resume it, and others are refused" {
	start_saving '-s 2 -w 3'
	inject signal KILL worker-0
	ends_with 1 "$job"
	grep -q 'lane 0 is lost: its input is a pipe' log
	grep -q '^ps-run: to go on .* add --resume to the ps-worker in: ps-run --state state -s 2' log
	sed -i '5s/$/ 1:1/' quarter-0
	run -1 resume '-s 2 -w 3'
	[[ $output == *"not the rows that the job had already read"* ]]
	[ ! -e m.psm ]
	cp "$BATS_FILE_TMPDIR/quarter-0" .
	resume '-s 2 -w 3'
	matches_baseline
	resumed_at "$saved"
}

@test "a job that has finished checks its pipe too" {
	printf '1 1:1\n0 2:1\n1 3:1\n' >rows
	for solver in ftrl lbfgs; do
		set -- ps-run --ranges 2 --state $solver ps-worker --quiet --solver $solver \
			--checkpoint 1000
		"$@" -o first.psm <rows
		run -1 "$@" --resume -o m.psm <<<$'1 1:1\n0 2:1\n0 3:1'
		[[ $output == *"these are not the rows"* ]]
		[ ! -e m.psm ]
		"$@" --resume -o again.psm <rows
		same first.psm again.psm
	done
}

# loses_a_shard SIGNAL: the job ends in time, and the command that ps-run prints finishes it.
loses_a_shard() {
	local options=(--quiet --batch 4 --classes '-1,1') model="it's a \$model"
	local state='a "b"?key=c'
	mkdir "$state"
	ln -s "$state" state
	start_feeding
	spawn ps-run -s 2 --state "$state" ps-worker "${options[@]}" --job "x/y?z='1 2'" --checkpoint 60 \
		-o "$model" pipe 2>log
	job=$spawned
	PS_CLUSTER=state wait_until checkpoint_is_past 0
	signal "$1" shard-1
	signalled=$EPOCHREALTIME
	ends_with 1 "$job"
	holds "$EPOCHREALTIME - $signalled < 10"
	grep -q '^ps-worker: shard 1 .* have no copy left' log
	[ ! -e "$model" ]
	refill
	sh -c "$(sed -n '$s/^ps-run: to go on from step 60, run: //p' log)"
	cat quarter-? | ps-worker "${options[@]}" -o alone.psm
	same alone.psm "$model"
}

@test "a killed shard with no replica ends the job, and ps-run prints the command that resumes" {
	loses_a_shard KILL
}

@test "a frozen shard with no replica ends the job too, within 10 seconds" {
	loses_a_shard STOP
}

# flip FILE OFFSET
flip() {
	dd if="$1" bs=1 skip="$2" count=1 status=none | tr '\0-\377' '\1-\377\0' |
		dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

@test "a damaged checkpoint is named and refused, alone and in a cluster" {
	worker=(ps-worker --quiet --checkpoint 1000 --resume quarter-0)
	"${worker[@]}" --state whole
	ranges=(whole/checkpoint-1/*.range)
	range=${ranges[3]/whole/state} manifest=state/checkpoint-1/manifest
	for damage in "flip $range 300" "truncate -s -1 $range" "rm $range" "cp ${ranges[4]} $range" \
		"flip $manifest 40" "truncate -s 0 $manifest"; do
		echo "$damage"
		rm -rf state
		cp -r whole state
		$damage
		[[ $damage == *manifest* ]] && file=$manifest || file=$range
		for prefix in '' 'ps-run -s 2 --state state'; do
			# shellcheck disable=SC2086 # several words
			run -1 $prefix "${worker[@]}" --state state --passes 2 -o m.psm
			[[ $output == *"/$file: "@(damaged|missing)* ]]
			[[ $output != *--resume* ]]
			[ ! -e m.psm ]
		done
	done
}

@test "in a cluster too, 4 passes equal 2 passes, a checkpoint and a resume, for every solver" {
	planted 500 1 3 >in.svm
	for solver in ftrl adagrad sgd adam; do
		worker=(ps-worker --quiet --solver "$solver" --lanes 3 --batch 16 --shuffle in.svm)
		"${worker[@]}" --passes 4 -o whole.psm
		ps-run -s 3 -w 2 -r 1 --ranges 8 --state "$solver" "${worker[@]}" --passes 2 --checkpoint 7
		cp -r "$solver" copy
		ps-run -s 2 -w 3 --state "$solver" "${worker[@]}" --passes 4 --resume --report report -o m.psm
		same whole.psm m.psm
		holds "$(figure steps report) < 3 * 500 / 16"
		"${worker[@]}" --state copy --passes 4 --resume -o alone.psm
		same whole.psm alone.psm
		rm -r copy
	done
}

@test "checkpoints of version 1 resume under the options that made them, and under no others" {
	local stored=$FIXTURES/settings-v1 count=0
	while read -r -a words <&4; do
		name=${words[0]}
		worker=(ps-worker --quiet --passes 1 --resume --state "$name" -o m.psm)
		cp -r "$stored/$name" .
		run -1 "${worker[@]}" "${words[@]:1}" --seed 9 <"$stored/in.svm"
		[[ $output == *'"--seed 9" against "--seed '* ]]
		"${worker[@]}" "${words[@]:1}" <"$stored/in.svm"
		same <(ps-cat m.psm) <(ps-cat "$name/model.psm")
		count=$((count + 1))
	done 4<"$stored/options"
	[ "$count" -eq 5 ]
}
