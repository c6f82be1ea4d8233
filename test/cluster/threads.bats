load ../lib/helpers

# Each step has so many keys that a shard splits it among threads.
setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	awk 'BEGIN {
		for (row = 0; row < 8000; row++) {
			line = row % 3 == 0
			for (i = 0; i < 30; i++)
				line = line " " 10000 * i + (row * (2 * i + 7) + row % 3) % 9973 ":1"
			print line
		}
	}' >train.svm
}

TRAIN=(ps-worker --quiet --lanes 2 --passes 2 "$BATS_FILE_TMPDIR/train.svm")

@test "any number of threads gives the same bytes, embedded and on shards with replicas" {
	for options in '--batch 2000' '--batch 2000 --model fm --factors 2' '--solver lbfgs --l1 1'; do
		read -ra job <<<"$options"
		"${TRAIN[@]}" "${job[@]}" --threads 1 -o one.psm
		"${TRAIN[@]}" "${job[@]}" --threads 4 -o embedded.psm
		same one.psm embedded.psm
		ps-run -s 2 -w 2 -r 1 --threads 3 "${TRAIN[@]}" "${job[@]}" --threads 3 -o cluster.psm
		same one.psm cluster.psm
	done
}

@test "a shard starts the threads that it is given" {
	for threads in 1 5; do
		# shellcheck disable=SC2016 # the inner shell expands these
		ps-run --threads $threads --state state sh -ec \
			'"$@"; ls "/proc/$(cat state/shard-0.pid)/task" | wc -l' - "${TRAIN[@]}" --batch 2000 \
			>with-$threads
	done
	holds "$(<with-5) - $(<with-1) == 4"
}

@test "a number of threads that cannot be is refused" {
	for program in ps-run ps-shard ps-worker; do
		run -2 $program --threads 0
		[[ $output == "$program: --threads"* ]]
	done
}
