# shellcheck disable=SC2016,SC2030,SC2031,SC2094,SC2154 # the copies and awk expand these; run sets variables
load ../lib/helpers
load ../lib/cluster

SKETCH=(ps-worker --quiet --model sketch)

teardown() {
	sighup_spawned
	common_teardown
}

# estimates MODEL|--live: "key estimate" for the first word of each line.
estimates() {
	awk '{ print 0, $1 ":1" }' | ps-eval --predict --format libsvm "$1" | tr : ' '
}

# keeps_its_bound MODEL TRUTH: TRUTH has "key count" lines.  Some estimates must be too high, or the
# sketch would be too wide to show anything.
keeps_its_bound() {
	ps-eval "$1" >figures
	estimates "$1" <"$2" | paste -d ' ' "$2" - | finite | awk -v width="$(figure width figures)" \
		-v depth="$(figure depth figures)" -v total="$(figure total figures)" '
		{ sum += $2; under += $4 < $2 || $1 != $3; over += $4 > $2; far += $4 - $2 > exp(1) * total / width }
		END {
			print sum, "counted;", under, "under,", over, "over,", far, "past the bound, of", NR
			exit !(sum == total && !under && over && far <= exp(-depth) * NR)
		}'
}

@test "on kos's words it never underestimates and keeps its bound, through a shard's death too" {
	need_data
	kos=$DATA/kos/docword.kos.txt.gz
	options=(--width 2000 --depth 4 --batch 100 --format docword)
	zcat "$kos" | tee kos | awk 'NR > 3 { n[$2] += $3 } END { for (w in n) print w, n[w] }' >truth
	"${SKETCH[@]}" "${options[@]}" -o baseline.psm "$kos"
	keeps_its_bound baseline.psm truth
	[ "$(xargs <figures)" = 'total 467714 width 2000 depth 4 bound 635 confidence 0.981684361111266' ]
	sort -k2,2nr truth | sed -n 1,3p | cut -d ' ' -f 1 | same - <(ps-eval --top 3 baseline.psm | cut -f 1)
	awk '$2 * 10000 >= 467714 { print $1 }' truth >frequent
	[ -s frequent ]
	run -1 grep -vxFf <(ps-eval --top 99999 baseline.psm | cut -f 1) frequent

	mkfifo pipe
	spawn ps-run --state state -s 3 -r 1 "${SKETCH[@]}" "${options[@]}" -o m.psm pipe
	export PS_CLUSTER=$PWD/state
	exec 7>pipe
	head -n 150000 kos >&7
	wait_until clock_is_past 2
	holds "$(ps-eval --live | figure total) > 0"
	signal KILL shard-1
	tail -n +150001 kos >&7
	exec 7>&-
	ends_with 0 "$spawned"
	same baseline.psm m.psm
}

@test "counts are exact far past 2^24, though lanes' pushes are summed as floats" {
	awk 'BEGIN { for (i = 0; i < 4000; i++) print 0, "1:16777215 2:" i, "3:1" }' >large.svm
	ps-run -s 2 -w 2 -r 1 "${SKETCH[@]}" --lanes 7 --batch 101 -o m.psm large.svm
	[ "$(seq 4 | estimates m.psm | xargs)" = "1 $((4000 * 16777215)) 2 $((3999 * 2000)) 3 4000 4 0" ]
	ps-worker --quiet --init m.psm -o m.psm large.svm
	[ "$(estimates m.psm <<<1)" = "1 $((8000 * 16777215))" ]
	printf '16777213\tbig\n16777215\tbig big big\n' |
		"${SKETCH[@]}" --format text --weight 1 -o weighted.psm
	[ "$(ps-eval --top 1 weighted.psm)" = "big"$'\t'$((16777213 + 3 * 16777215)) ]
}

@test "the counters do not depend on lanes, staleness or steps, and a dead worker loses none" {
	gen-clicks 6000 1 >train.svm
	tr ' ' '\n' <train.svm | awk -F : 'NF == 2 { n[$1]++ } END { for (k in n) print k, n[k] }' >truth
	"${SKETCH[@]}" --width 4001 -o one.psm train.svm
	keeps_its_bound one.psm truth
	ps-run -s 3 -w 2 "${SKETCH[@]}" --width 4001 --lanes 3 --staleness inf -o three.psm train.svm

	# Rank 0 reads a pipe, and holds the lanes of the file in step until rank 1 is dead.
	head -n 2000 train.svm >first
	tail -n 4000 train.svm >rest
	mkfifo pipe
	spawn ps-run --state state -s 2 -w 3 sh -c '[ $PS_RANK = 0 ] && exec "$@" pipe; exec "$@" rest' - \
		"${SKETCH[@]}" --width 4001 --batch 100 --format libsvm -o failover.psm
	export PS_CLUSTER=$PWD/state
	exec 7>pipe
	head -n 1050 first >&7
	wait_until clock_is_past 3
	signal KILL worker-1
	tail -n +1051 first >&7
	exec 7>&-
	ends_with 0 "$spawned"
	for model in three.psm failover.psm; do
		same <(ps-cat one.psm | grep ^counts) <(ps-cat "$model" | grep ^counts)
	done
}

@test "many keys end a step by themselves, and only the frequent one is noted" {
	seq 30000 | sed 's/.*/0 0:1 &:1/' >train.svm
	"${SKETCH[@]}" --width 100000 --depth 32 --report report -o m.psm train.svm
	[ "$(figure steps report)" -eq 2 ]
	[ "$(ps-eval --top 9 m.psm)" = $'0\t30000' ]
	[ "$(seq 1 7 30000 | estimates m.psm | cut -d ' ' -f 2 | uniq)" = 1 ]
}

@test "a sketch that is stopped and resumed counts each row once" {
	gen-clicks 3000 1 >train.svm
	job=("${SKETCH[@]}" --width 999 --batch 100 --format libsvm --checkpoint 5 -o m.psm)
	"${job[@]}" --state baseline <train.svm
	mv m.psm baseline.psm
	mkfifo pipe
	spawn ps-run --state state -s 2 "${job[@]}" pipe
	export PS_CLUSTER=$PWD/state
	exec 7>pipe
	head -n 1250 train.svm >&7
	wait_until clock_is_past 6
	kill -TERM "$spawned"
	ends_with 1 "$spawned"
	exec 7>&-
	spawn sh -c 'cat train.svm >pipe'
	ps-run --state state "${job[@]}" --resume --report report pipe
	same baseline.psm m.psm
	holds "$(figure steps report) <= 31 - 7"
}

@test "words and categories keep their names, in a file and on live shards" {
	long=x$(printf 'é%.0s' {1..40})
	for _ in 1 2 3 4; do echo "To be, or not to be: to $long"; done >lines.txt
	ps-run -s 2 -w 2 sh -ec '"$@" -o m.psm lines.txt; [ $PS_RANK = 1 ] || ps-eval --live --top 9 >live' - \
		"${SKETCH[@]}" --format text
	ps-eval --top 9 m.psm | same live -
	[ "$(head -n 2 live)" = $'to\t12\nbe\t8' ]
	grep -qx "x$(printf 'é%.0s' {1..28})\.\.\."$'\t4' live
	[ "$(printf 'BE\n\nquestion\n' | ps-eval --predict m.psm)" = $'be:8\n\nquestion:0' ]

	printf '%s\n' city,job,age rome,cook,30 oslo,cook,41 rome,cook,20 >people.csv
	"${SKETCH[@]}" -o people.psm people.csv
	[ "$(ps-eval --top 3 people.psm)" = $'age\t91\njob=cook\t3\ncity=rome\t2' ]
}

@test "a sketch of version 1 is read, and its counters are written, as before" {
	"${SKETCH[@]}" --format text --width 6 --depth 2 --seed 3 -o m.psm <<<'a rose is a rose is a rose a'
	ps-cat "$FIXTURES/sketch-v1.psm" >wanted
	ps-cat m.psm | same - wanted
	[ "$(ps-eval --top 3 "$FIXTURES/sketch-v1.psm" | xargs)" = 'a 4 rose 3 is 2' ]
}

@test "what is no count, and options that do not apply, are refused" {
	for value in -1 0.5 16777216; do
		run -1 "${SKETCH[@]}" <<<$'0 1:1\n0 2:'"$value"
		[[ $output == *":2: value $value: a sketch counts whole numbers from 0 to 16777215" ]]
	done
	gen-clicks 100 1 >train.svm
	for option in '--loss hinge' '--solver sgd' '--l1 1' '--passes 2' --shuffle '--depth 33' \
		'--filters q8' '--lanes 257'; do
		echo "$option"
		# shellcheck disable=SC2086 # several words
		run -2 "${SKETCH[@]}" $option train.svm
	done
	run -2 ps-worker --width 10 train.svm
	"${SKETCH[@]}" -o sketch.psm train.svm
	run -2 ps-worker --init sketch.psm --width 10 train.svm
	run -2 ps-worker --init sketch.psm --solver sgd train.svm
	run -2 ps-worker --init sketch.psm --loss squared train.svm
	[ "$output" = 'ps-worker: --loss does not apply to --model sketch' ]
	run -2 ps-eval sketch.psm train.svm
	ps-worker -o linear.psm train.svm
	run -2 ps-eval --top 3 linear.psm
	run -2 "${SKETCH[@]}" --init linear.psm train.svm
}
