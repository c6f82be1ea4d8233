load ../lib/helpers

setup_file() {
	gen-clicks 3000 1 >"$BATS_FILE_TMPDIR/train.svm"
}

TRAIN=(ps-worker --quiet --batch 500 "$BATS_FILE_TMPDIR/train.svm")

# with_files ULIMIT_OPTION COUNT COMMAND...
with_files() (
	ulimit "$1" "$2"
	"${@:3}"
)

# bats test_tags=long
@test "200 shards give the bytes of one, from a soft limit of 256 open files" {
	"${TRAIN[@]}" -o alone.psm
	with_files -Sn 256 ps-run -s 200 "${TRAIN[@]}" -o many.psm
	same alone.psm many.psm
}

# bats test_tags=long
@test "150 workers give the bytes of one, though the manager answers them less often" {
	"${TRAIN[@]}" --lanes 150 -o alone.psm
	ps-run -s 2 -w 150 nice "${TRAIN[@]}" -o many.psm
	same alone.psm many.psm
}

@test "a hard limit on open files that is too low for the shards is named" {
	run -1 with_files -n 100 ps-run -s 16 "${TRAIN[@]}" -o many.psm
	[[ $output == *"needs more than 100 open files in a process; raise ulimit -n"* ]]
	[ ! -e many.psm ]
}
