# shellcheck disable=SC2154 # run sets variables
load ../lib/helpers

# catches_mutant CHECK: without it, some seed breaks an invariant, and breaks it alike when replayed.
catches_mutant() {
	local from seed=''
	for ((from = 1; from <= 1000 && ${#seed} == 0; from += 10)); do
		# What the shards do with nonsense is not the point here, so a crash or a loop does not count.
		ASAN_OPTIONS='' UBSAN_OPTIONS='' TSAN_OPTIONS='' \
			prlimit --cpu=3 "simulate-without-$1" $from $((from + 9)) >/dev/null 2>first || true
		seed=$(sed -nE 's/^seed ([0-9]+): .*(expected from|have counted|computed plainly|an assertion fails).*/\1/p' first)
	done
	[ -n "$seed" ]
	run -1 "simulate-without-$1" "$seed"
	[ "$output" = "$(<first)" ]
	simulate "$seed"
}

@test "a thousand seeds keep every invariant, through every kind of fault" {
	seeds=1000
	[ -z "$PS_TEST_SANITIZER" ] || seeds=250
	simulate 1 $seeds >counts
	[ "$(figure seeds counts)" = $seeds ]
	[ "$(wc -l <counts)" -ge 18 ]
	run -1 grep -P '\t0$' counts
}

@test "a seed replays to the same messages at the same times" {
	simulate 7 9 >first
	simulate -t 7 9 >second 2>trace
	same first second
	grep -q '^seed 8: .* fault: ' trace
	differ <(simulate 8 10 | figure digest) <(figure digest first)
}

@test "slow replicas and a slow manager delay a job, and neither hang nor fail it" {
	for delay_ms in 60 400; do
		simulate -d $delay_ms 1 20 >counts
		[ "$(figure seeds counts)" = 20 ]
	done
}

@test "two workers that fall silent by turns finish their one lane" {
	simulate -t -d 1000 23 >counts 2>trace
	grep -q '0 replicas, 2 workers, 1 lanes' trace
	[ "$(figure seeds counts)" = 1 ]
}

@test "the simulation catches a shard that does not check a lane's clock for duplicates" {
	catches_mutant clock-check
}

@test "the simulation catches a shard that does not check a client's pushes for duplicates" {
	catches_mutant sequence-check
}

@test "the simulation catches a shard that gives the values of two replies one stamp" {
	catches_mutant stamp-check
}

@test "the simulation catches a replica that does not check the epoch" {
	catches_mutant epoch-check
}

# bats test_tags=long
@test "the simulation catches the loss of a last copy to silence, and a failure after the model" {
	run -1 simulate-without-silence-check 1 3000
	[[ $output == *'loses its last copy'* ]]
	run -1 simulate-without-tables-check 1 3000
	[[ $output == *'gives up its tables'* ]]
	# One seed in some thousands shows this.  The search starts near one, and stops at the first.
	run -1 simulate-without-writing-check 4801 30000
	[[ $output == *'the model is in place, and the job fails'* ]]
}
