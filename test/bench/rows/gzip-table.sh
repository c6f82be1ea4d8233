# One pass over a gzipped table of counts and categories, beside an early version of ours
# shellcheck shell=bash

EARLY=5b58004
TABLE_ROWS=$((CLICKS_ROWS / 2))

build_early() {
	git -C "$ROOT" archive "$EARLY" | tar -x --one-top-level=early &&
		env -u MAKEFLAGS -u MAKELEVEL make -C early BUILD=build CFLAGS=-O2 build/bin/ps-worker >&2 &&
		cat early/build/bin/ps-worker
}

make_table() {
	gen-table "$TABLE_ROWS" 1 | gzip
}

round() {
	timed early "./ps-worker-$EARLY" --label 1 -o early.psm "table-$TABLE_ROWS.tsv.gz"
	timed embedded ps-worker --label 1 -o m.psm "table-$TABLE_ROWS.tsv.gz"
}

if [ -e "$CACHE/ps-worker-$EARLY" ] || git -C "$ROOT" cat-file -e "$EARLY^{commit}" 2>/dev/null; then
	echo "  data: $TABLE_ROWS generated rows"
	echo "  peer: commit $EARLY"
	cached "ps-worker-$EARLY" build_early
	chmod +x "ps-worker-$EARLY"
	cached "table-$TABLE_ROWS.tsv.gz" make_table
	rounds round
	target "speed, embedded over early" "$(ratio seconds early embedded)" '>=' 2
	note "CPU time, embedded over early" "$(ratio cpu_seconds embedded early)"
else
	echo "  skipped: this row builds commit $EARLY, so it needs a git clone with its history"
fi
