# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # a child shell expands these; run sets variables
load ../lib/helpers
load ../lib/cluster
load ../lib/learning

# drifting FIRST LAST: those rows of an endless stream.  Each has a key that always comes, two that
# come for a while, and one that comes once.
drifting() {
	awk -v first="$1" -v last="$2" 'BEGIN {
		for (row = first; row <= last; row++) {
			printf "%d 1:1 %d:1", row % 3 == 0, 1e6 + int(row / 50) * 7 + row % 7
			printf " %d:1 %d:1\n", 2e7 + int(row / 9), 3e8 + row
		}
	}'
}

# keys_of MODEL
keys_of() {
	ps-cat "$1" | awk '$1 == "w" { print $2 }'
}

# keys_in STEPS ROWS: the keys that come in so many steps of so many rows of the input.
keys_in() {
	awk -F '[ :]' -v steps="$1" -v rows="$2" '{
		for (i = 2; i < NF; i += 2)
			if (!seen[$i, int((NR - 1) / rows)]++ && ++count[$i] == steps)
				print $i
	}' | sort -n
}

@test "--forget leaves exactly the keys of the last rows, with the weights that they would have had" {
	drifting 1 1000 >rows.svm
	for solver in ftrl adam; do
		ps-worker --quiet --batch 10 --solver $solver --forget 200 -o m.psm rows.svm
		tail -n 200 rows.svm | keys_in 1 1 | same - <(keys_of m.psm)
		# No key of this stream comes back after so long.
		ps-worker --quiet --batch 10 --solver $solver -o all.psm rows.svm
		ps-cat m.psm | finite >kept
		ps-cat all.psm >all
		run -1 grep -vxFf all kept
	done
}

@test "--admit leaves exactly the keys that came in so many steps" {
	drifting 1 1000 >rows.svm
	for steps in 2 3 5; do
		ps-worker --quiet --batch 4 --admit $steps -o m.psm rows.svm
		keys_in $steps 4 <rows.svm | same - <(keys_of m.psm)
	done
	ps-worker --quiet --batch 4 --admit 1 -o m.psm rows.svm
	ps-worker --quiet --batch 4 -o - rows.svm | same - m.psm
}

@test "jobs chained by --init forget as one long job does, and may change --forget" {
	ps-worker --quiet --batch 10 --forget 250 -o whole.psm < <(drifting 1 500)
	ps-worker --quiet --batch 10 -o m.psm --forget 250 < <(drifting 1 100)
	for part in 1 2 3 4; do
		ps-worker --quiet --batch 10 -o m.psm --init m.psm < <(drifting ${part}01 $((part + 1))00)
	done
	same whole.psm m.psm
	drifting 501 510 >more.svm
	ps-worker --quiet --batch 10 --init m.psm --solver adam --forget 50 -o short.psm more.svm
	drifting 461 510 | keys_in 1 1 | same - <(keys_of short.psm)
	ps-worker --quiet --batch 10 --init m.psm --forget inf -o long.psm more.svm
	drifting 251 510 | keys_in 1 1 | same - <(keys_of long.psm)
}

@test "a model that starts to forget keeps its solver's state" {
	drifting 1 100 >first.svm
	drifting 101 200 >second.svm
	ps-worker --quiet --batch 10 -o first.psm first.svm
	ps-worker --quiet --batch 10 --init first.psm -o plain.psm second.svm
	ps-worker --quiet --batch 10 --init first.psm --forget 101 -o m.psm second.svm
	ps-cat m.psm | same - <(ps-cat plain.psm)
	ps-worker --quiet --batch 10 --init first.psm --forget 100 -o m.psm second.svm
	keys_in 1 1 <second.svm | same - <(keys_of m.psm)
}

@test "admission and eviction give the same bytes on any cluster, and over a resume" {
	gen-clicks 12000 1 >rows.svm
	set -- --quiet --batch 1000 --lanes 2 --admit 2 --admit-memory 4M --forget 5000
	ps-worker "$@" --passes 2 -o alone.psm rows.svm
	ps-run -s 2 -w 2 -r 1 --state state ps-worker "$@" --checkpoint 1000 rows.svm
	ps-run -s 3 --state state ps-worker "$@" --checkpoint 1000 --passes 2 --resume -o m.psm rows.svm
	same alone.psm m.psm
}

@test "on a drifting stream a shard's memory levels off, and without bounds it does not" {
	start_cluster -s 1
	for options in "--forget 2000" "--admit 1"; do
		for rows in 10000 40000; do
			# shellcheck disable=SC2086 # two words
			drifting 1 $rows | ps-worker --quiet --batch 200 $options -o /dev/null
			memory+=("$(stat_of shards.0.memory)")
		done
	done
	echo "${memory[*]}"
	holds "${memory[1]} < 1.1 * ${memory[0]} && ${memory[3]} > 3 * ${memory[2]}"
	stop_cluster
}

@test "ps-kv: a table may admit, and a saved model keeps how long its rows have been idle" {
	start_cluster -s 2
	ps-kv create t --admit 3
	printf '%s\n' '7 1' '8 1' '7 2' '8 1' '7 4' '7 8' | ps-kv push t
	[ "$(ps-kv scan t)" = $'7\t12' ]
	ps-kv load "$FIXTURES/bounded-v1.psm"
	ps-kv tables | grep -x $'w\t1\tftrl rate=0.1 l2=1 admit=2 mib=16 forget=20'
	ps-kv scale --by 1 w
	ps-kv save saved.psm
	stop_cluster
	for model in "$FIXTURES/bounded-v1.psm" saved.psm; do
		# Made from rows 1 to 60, one at a time.  Key 20000000 + k was last in row 9k + 8.
		[ "$(keys_of "$model" | grep ^2 | xargs)" = "20000004 20000005 20000006" ]
		ps-worker --quiet --batch 1 --init "$model" -o m.psm < <(repeat 12 '1 1:1')
		[ "$(keys_of m.psm | grep ^2 | xargs)" = "20000005 20000006" ]
	done
}

@test "bounds that do not apply are bad usage" {
	drifting 1 10 >rows.svm
	while IFS='|' read -r options message; do
		# shellcheck disable=SC2086 # several words
		run -2 ps-worker $options rows.svm
		[[ $output == *"$message"* ]]
	done <<-'END'
		--admit 256|--admit
		--forget 0|--forget
		--admit-memory 8M|--admit-memory needs an --admit of 2 or more
		--admit 2 --admit-memory 5M|expected a power of two from 4M to 64G
		--admit 2 --solver lbfgs|--admit does not apply to --solver lbfgs
		--forget 9 --model sketch|--forget does not apply to --model sketch
	END
}
