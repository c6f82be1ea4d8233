# The tools that judge the rest must be able to fail.
load ../lib/helpers

# run_tests STATUS LAST-LINE: give test/run a bats file made of the test bodies on standard input.
run_tests() {
	awk '{ print "@" "test \"case " NR "\" {\n" $0 "\n}" }' >inner.bats
	# Bats puts its own internals first on PATH, and its variables would mislead the inner run.
	run "-$1" env -i PATH="${PATH//$BATS_LIBEXEC:/}" CI="${INNER_CI:-}" \
		TEST_SECONDS="${INNER_SECONDS:-}" "$ROOT/test/run" "$PWD/inner.bats" 3>&-
	[ "${lines[-1]}" = "$2" ]
}

@test "the runner counts passes, failures and skips" {
	run_tests 0 "1 passed, 0 failed, 1 skipped" <<<$'true\nskip'
	run_tests 1 "1 passed, 1 failed, 0 skipped" <<<$'true\nfalse'
	INNER_CI=true run_tests 1 "1 passed, 1 failed, 0 skipped" <<<$'true\nskip'
}

@test "the runner fails a file without tests, and a unit program that dies or stops early" {
	run_tests 1 "0 passed, 1 failed, 0 skipped" </dev/null
	mkdir unit
	printf '#!/bin/sh\necho 1..1; echo ok 1; exit 3\n' >unit/dies
	printf '#!/bin/sh\necho 1..2; echo ok 1\n' >unit/stops
	chmod +x unit/*
	BUILD=$PWD run -1 "$ROOT/test/run" test/unit/dies.c test/unit/stops.c
	[ "${lines[-1]}" = "2 passed, 2 failed, 0 skipped" ]
}

@test "a test that hangs is ended, with all that it started" {
	INNER_SECONDS=1 run_tests 1 "0 passed, 1 failed, 0 skipped" <<-EOF
		source "$ROOT/test/lib/helpers.bash"; common_setup; run sh -c 'sleep 999 | sleep 999'
	EOF
	[[ $output == *"still running after 1 s"* ]]
}

@test "holds refuses what is false, missing or not a number" {
	holds "0.3 <= 0.326"
	for value in 0.4 "" nan -nan -inf; do
		run -1 holds "$value <= 0.326"
	done
}

@test "measure adds up the peak memory of all processes, and passes the status on" {
	fill='dd if=/dev/zero of=/dev/null bs=32M count=1'
	run -3 "$BUILT/bench/measure" figures sh -c "$fill; $fill & exit 3"
	holds "$(figure peak_mib figures) >= 64 && $(figure peak_mib figures) < 96"
}
