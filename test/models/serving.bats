# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # a child shell expands these; run sets variables
load ../lib/helpers
load ../lib/learning
load ../lib/serving

COLUMNS_ARE=(--categorical 'user,item' --words note --ngrams 2 --cross user:item)

setup() {
	common_setup
	table 400 1 >train.csv
	table 60 2 | sed 's/,u1,/,stranger,/' >test.csv
	tail -n +2 test.csv >rows.csv
}

# numbers_of: the predictions of ps-eval, without a softmax's best label.
numbers_of() {
	ps-eval --predict "$@" | sed 's/.*\t//'
}

# serves_alike OPTION...: every way to predict with such a model gives what its file gives.
serves_alike() {
	ps-run -s 2 sh -ec '
		ps-worker --quiet -o m.psm "$@" train.csv
		ps-eval --live --predict test.csv >live
		ps-eval --live --export live.psm
		ps-kv load live.psm
		ps-eval --live --predict test.csv >loaded' - "$@"
	ps-eval --predict m.psm test.csv >wanted
	[ "$(sort -u wanted | wc -l)" -gt 20 ]
	same wanted live
	same wanted loaded
	ps-eval --export small.psm m.psm
	same small.psm live.psm
	ps-eval --predict small.psm test.csv | same wanted -
	predict small.psm 3 <rows.csv >called
}

# is_scored_alike: by the C call, and from formats/ alone.
is_scored_alike() {
	numbers_of m.psm test.csv >numbers
	same_numbers numbers called
	need python3
	python3 "$ROOT/test/tools/scorer.py" small.psm , <rows.csv >independent
	same_numbers numbers independent 1e-5
}

@test "linear: live, exported, called from C, and scored from formats/ alone" {
	for options in "--solver adam" "--loss squared --l1 1 --admit 2 --forget 300"; do
		# shellcheck disable=SC2086 # several words
		serves_alike "${COLUMNS_ARE[@]}" $options
		is_scored_alike
		holds "$(wc -c <small.psm) < 0.6 * $(wc -c <m.psm)"
	done
}

@test "ids, lists, times, offsets and open columns are scored from formats/ alone" {
	rows() {
		seq "$1" | awk -v late="$2" 'BEGIN { print "y,shop,tags,seen,day,late" } {
			printf "%d,%03d,T%d|t%d,2024-%02d-%02d %02d:00,%d,%s\n", $1 % 7 < 3, $1 % 7, $1 % 3, $1 % 5,
				1 + $1 % 12, 1 + $1 % 28, $1 % 24, 20240101 + $1 % 27, late ? $1 / 4 : "" }'
	}
	rows 300 0 >train.csv
	rows 60 1 >test.csv
	tail -n +2 test.csv >rows.csv
	serves_alike --model linear
	is_scored_alike
}

@test "mlp: live, exported, called from C, and scored from formats/ alone" {
	serves_alike "${COLUMNS_ARE[@]}" --model mlp --hidden 3,20 --passes 3
	is_scored_alike
	serves_alike "${COLUMNS_ARE[@]}" --model mlp --hidden 5 --loss squared
	is_scored_alike
}

@test "fm, mf and deepfm: live, exported, called from C, and scored from formats/ alone" {
	serves_alike "${COLUMNS_ARE[@]}" --model fm --factors 3 --passes 5 --admit 2
	is_scored_alike
	serves_alike --model mf --categorical user,item --factors 3
	is_scored_alike
	serves_alike --model mf --categorical user,item --factors 3 --loss ranking --temperature 0.2
	is_scored_alike
	serves_alike "${COLUMNS_ARE[@]}" --model deepfm --factors 2 --hidden 5,4 --passes 3 --forget 300
	is_scored_alike
}

@test "ffm: live, exported, called from C, and scored from formats/ alone" {
	serves_alike "${COLUMNS_ARE[@]}" --model ffm --factors 3 --passes 3 --loss softmax
	is_scored_alike
}

@test "lda and sketch: live, exported, and called from C" {
	serves_alike --model lda --topics 3 --passes 5 --ignore 'age,Page Views,y' --words note
	same_numbers wanted called
	serves_alike --model sketch --ignore 'age,Page Views,y' --words note
	sed 's/[^\t]*://g' wanted >numbers
	same_numbers numbers called
}

# bats test_tags=long
@test "raw Criteo rows are scored alike from formats/ alone, and from C without their labels" {
	need_data
	need python3
	gzip -dc "$DATA/criteo/criteo-10k.tsv.gz" | split -l 9700
	for options in "--model linear" "--model fm --factors 2"; do
		# shellcheck disable=SC2086 # several words
		ps-worker --quiet --label 1 $options -o m.psm xaa
		ps-eval --export small.psm m.psm
		ps-eval --predict m.psm xab >wanted
		python3 "$ROOT/test/tools/scorer.py" small.psm $'\t' <xab >got
		same_numbers wanted got 1e-6
		awk 'NR % 3 == 0 { sub(/^[01]\t/, "") } 1' xab | predict m.psm 2 >got
		same_numbers wanted got
	done
}

@test "many threads give what one gives" {
	planted 6000 1 3 >rows.svm
	ps-worker --quiet --passes 1 -o m.psm rows.svm
	numbers_of m.psm rows.svm >wanted
	predict m.psm 8 <rows.svm >got
	same_numbers wanted got
}

@test "an export goes through pipes, trains on, and is not made of a bad model" {
	ps-worker --quiet -o m.psm train.csv
	gzip <m.psm | ps-eval --export - - >small.psm
	ps-worker --quiet --init small.psm -o more.psm train.csv
	holds "$(scored logloss more.psm train.csv) < $(scored logloss small.psm train.csv)"
	cp small.psm before.psm
	run -1 ps-eval --export small.psm <(head -c -30 m.psm)
	[[ $output == *truncated* ]]
	same before.psm small.psm
	run -1 ps-eval --export small.psm "$FIXTURES/tables-v1.psm"
	run -2 ps-eval --export small.psm m.psm test.csv
	run -2 ps-eval --export small.psm --predict m.psm
}

@test "the example predicts each part once under ps-run, and leaves nothing of one that fails" {
	ps-worker --quiet -o m.psm train.csv
	mkdir parts
	split -l 12 rows.csv parts/
	ps-run -w 3 "$ROOT/examples/score-parts.sh" m.psm out parts/*
	ps-eval --predict m.psm rows.csv | same - <(cat out/*)
	echo 'not, a row' | cat rows.csv - >parts/bad
	run -1 ps-run -w 2 "$ROOT/examples/score-parts.sh" m.psm out parts/*
	[[ $output == *"parts/bad:61: "* ]]
	[ "$(find out -type f | wc -l)" = 5 ]
}
