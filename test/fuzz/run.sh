#!/bin/bash
# usage: run.sh [TARGET...]
# Run each fuzz target for FUZZ_SECONDS, FUZZ_JOBS at a time.  "make fuzz" builds them first.
set -uo pipefail
build=$(realpath "${BUILD:-build}")
TMPDIR=$(mktemp -d) || exit
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR fuzz=$build/fuzz UBSAN_OPTIONS=print_stacktrace=1
export ASAN_OPTIONS=quarantine_size_mb=16:malloc_context_size=8:intercept_tls_get_addr=0

run_target() {
	local log=$fuzz/$1.log limits=(-max_len=2048 -malloc_limit_mb=1024)
	# Arrow asks for as much memory as a damaged page says, up to 2 GiB, and does not touch it.
	[ "$1" != parquet ] || limits=(-max_len=16384 -malloc_limit_mb=8192)
	if "$fuzz/fuzzer" --target="$1" -max_total_time="${FUZZ_SECONDS:-60}" "${limits[@]}" \
		-print_funcs=0 -entropic=0 -len_control=20 -timeout=20 \
		-artifact_prefix="$fuzz/found/$1-" "$fuzz/corpus/$1" 2>"$log"; then
		awk -v target="$1" '$2 == "DONE" {
			printf "ok %-14s %8d inputs %6d edges\n", target, substr($1, 2), $4 }' "$log"
	else
		grep -aEv '^(#[0-9]|INFO:)' "$log"
		echo "not ok $1; to see it again: $fuzz/fuzzer --target=$1 INPUT"
	fi
}
export -f run_target

mkdir -p "$fuzz/found"
PATH=$build/bin:$PATH "$(dirname "$0")/seeds.sh" "$fuzz/corpus" || exit
targets=("$@")
[ $# -gt 0 ] || mapfile -t targets < <("$fuzz/fuzzer")
# shellcheck disable=SC2016 # the inner shell expands it
printf '%s\n' "${targets[@]}" | xargs -P "${FUZZ_JOBS:-1}" -n 1 bash -c 'run_target "$0"' |
	tee "$TMPDIR/results"
passed=$(grep -c '^ok ' "$TMPDIR/results")
echo "$passed passed, $((${#targets[@]} - passed)) failed, 0 skipped"
((passed > 0 && passed == ${#targets[@]}))
