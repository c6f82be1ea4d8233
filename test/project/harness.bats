# The tools that judge the rest must be able to fail.
load ../lib/helpers
load ../lib/learning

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
		source "$ROOT/test/lib/helpers.bash"; common_setup; run -0 sh -c 'sleep 999 | sleep 999'
	EOF
	[[ $output == *"still running after 1 s"* ]]
}

@test "a command that fails in a pipeline or a substitution fails its test" {
	sed "s|^|source '$ROOT/test/lib/helpers.bash'; common_setup; |" >bodies <<-'END'
		false | cat
		[ "$(false)" = "$(false)" ]
		cmp <(false) <(false)
		for word in $(false); do :; done
		local text=$(false; echo more)
		[ -z "$(false || true)" ]; head -n 1 < <(yes)
	END
	run_tests 1 "1 passed, 5 failed, 0 skipped" <bodies
	[[ $output == *$'\nok 6 '* ]]
}

@test "same, differ and equal refuse what is empty or missing" {
	echo a >a
	echo b >b
	touch empty
	same a - <<<a
	same <(cat a) <(cat a)
	differ a b
	equal a a
	for arguments in 'same a b' 'same empty empty' 'same /dev/null -' 'same absent absent' \
		'differ a a' 'differ a empty' 'differ a absent' 'equal a b' equal; do
		# shellcheck disable=SC2086 # several words
		run -1 $arguments </dev/null
	done
}

@test "holds refuses what is false, missing or not a number" {
	holds "0.3 <= 0.326 && -1e-3 - -2 > sqrt(exp(log(1)))"
	for value in 0.4 "" nan -nan -inf null "0 0" " - 1" "( + 0)" "0 *  - 1"; do
		run -1 holds "$value <= 0.326"
	done
	run -1 near "0 / 0" 1
}

@test "finite passes numbers on, and refuses nan, inf and no input" {
	[ "$(finite <<<'info 1e9')" = 'info 1e9' ]
	for text in '1 -nan\n' '1\nInf\n' ''; do
		run -1 finite < <(printf '%b' "$text")
	done
}

@test "no test has a check that passes when it should fail" {
	cd "$ROOT/test"
	run -0 awk -f tools/weak-checks.awk ./*/*.bats lib/*.bash
	[ -z "$output" ]
	for file in ./*/*.bats; do
		grep -qx 'load ../lib/helpers' "$file"
	done
}

@test "the search for weak checks finds each kind, and spares their sound forms" {
	cat >weak.bats <<-'END'
		cmp <(a) <(b) # weak
		a | # weak
			diff - b
		diff /dev/null <(a) # weak
		run -1 cmp a b # weak
		[ "$(a "x")" = "$(b)" ] # weak
		! a # weak
		[ -e a ] && b # weak
		X=1 run a # weak
		[ "$(a | head -n 1)" = 1 ] # weak
		a | grep -Fq b # weak
		setup() {
			a
		} # weak
		teardown() {
			common_teardown
			a
		} # weak
		same <(a) <(b)
		[ "$(a)" = "$((b + 1))" ]
		sh -c 'a &&
			cmp b c | head'
		[[ a && b ]]
		a && b || c
		run -0 a "it's # | head"
		f() {
			a && ! b
		}
	END
	awk -f "$ROOT/test/tools/weak-checks.awk" weak.bats | cut -d : -f 2 >found
	grep -n '# weak$' weak.bats | cut -d : -f 1 | same - found
}

@test "the benchmark misses a target whose figure or bound is absent or not a number" {
	# shellcheck disable=SC2016 # the inner shell expands these
	run -0 bash -c 'source "$0"
		printf "%s\tseconds\t%s\n" fast 1 slow 2 broken nan >figures.tsv
		for who in fast broken absent; do
			target $who "$(ratio seconds $who slow)" "<=" 1
		done
		target bound 1 ">=" nan
		note note ""
		echo "missed $missed"' "$ROOT/test/bench/harness.bash"
	[[ $output == '  fast '*$' met\n'*'missed 4' ]]
}

@test "measure adds up the peak memory of all processes, and passes the status on" {
	fill='dd if=/dev/zero of=/dev/null bs=32M count=1'
	run -3 "$BUILT/bench/measure" figures sh -c "$fill; $fill & exit 3"
	holds "$(figure peak_mib figures) >= 64 && $(figure peak_mib figures) < 96"
}
