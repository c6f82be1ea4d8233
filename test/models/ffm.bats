# shellcheck disable=SC2016,SC2154 # a child shell expands these; run sets variables
load ../lib/helpers
load ../lib/learning

PATH=$BUILT/bench:$PATH
FFM=(ps-worker --quiet --model ffm)

setup() {
	common_setup
	gen-planted fields 600 1 4 30 2 1.5 >small.csv 2>/dev/null
}

# columns COUNT: a table of so many columns, and a label.
columns() {
	seq -s , -f c%g "$1" | sed 's/$/,label/'
	seq -s , -f a%g "$1" | sed 's/$/,0/'
	seq -s , -f b%g "$1" | sed 's/$/,1/'
}

@test "ffm learns much more than fm of planted field-aware effects" {
	gen-planted fields 12000 1 6 10 2 2 >train.csv 2>/dev/null
	gen-planted fields 2000 2 6 10 2 2 >test.csv 2>floor
	"${FFM[@]}" --passes 1 -o ffm.psm train.csv
	ps-worker --quiet --model fm --factors 4 --passes 1 -o fm.psm train.csv
	fm=$(scored logloss fm.psm test.csv)
	holds "$fm - $(scored logloss ffm.psm test.csv) > 0.4 * ($fm - $(figure logloss floor))"
}

@test "ffm gives the same bytes in any cluster, from records, and through --resume" {
	options=("${FFM[@]}" --lanes 3 --checkpoint 100 --forget 500)
	PS_VECTOR=portable "${options[@]}" --state whole --passes 2 -o whole.psm small.csv
	ps-run -s 2 -w 2 --state broken "${options[@]}" --passes 1 small.csv
	ps-run -s 3 --state broken "${options[@]}" --passes 2 --resume -o broken.psm small.csv
	same whole.psm broken.psm
	ps-partition small.csv >records 2>/dev/null
	"${FFM[@]}" --passes 1 -o text.psm small.csv
	"${FFM[@]}" --passes 1 -o records.psm records
	same text.psm records.psm
}

@test "a key has its weight at once and its embeddings once it recurs; an unseen one is nothing" {
	{ yes $'1 0:1:1 1:2:1\n0 0:3:1 1:2:1' || :; } | sed 20q >train.ffm
	echo '1 0:4:1 1:2:1' >>train.ffm
	for admit in 1 3; do
		"${FFM[@]}" --passes 1 --admit $admit -o $admit.psm train.ffm
		ps-cat $admit.psm | awk '{ printf "%s%s ", $1, $2 }' >$admit
	done
	equal "$(cat 1)" 'bias0 v1 v2 v3 w1 w2 w3 w4 '
	equal "$(cat 3)" 'bias0 v1 v2 v3 w1 w2 w3 '
	equal "$(ps-eval --predict 1.psm <<<'1 0:1:1 0:9:1 1:2:1 7:8:1')" \
		"$(ps-eval --predict 1.psm <<<'1 0:1:1 1:2:1')"
	equal "$(scored unseen 1.psm - <<<'1 0:4:1 1:9:1')" 0.5
}

@test "after --validate the shards score as the best pass, which later keys were not in" {
	awk -F , -v OFS=, 'NR > 1 { $5 = 1 - $5 } 1' small.csv >opposite.csv
	ps-run sh -c '"$@" && ps-eval --live --predict small.csv >live' - \
		"${FFM[@]}" --factors 32 --validate opposite.csv --patience 1 -o m.psm small.csv
	ps-eval --predict m.psm small.csv | same - live
}

@test "--init puts a new column in the extra slot, and --importance finds what only pairs explain" {
	awk -F '[c,]' -v OFS=, 'NR == 1 { print "a,noise,b,label"; next }
		{ print "c" $2 % 2, "c" $4 % 2, "c" $6 % 2, ($2 + $6) % 2 }' small.csv >xor.csv
	cut -d , -f 1,2,4 xor.csv | "${FFM[@]}" --passes 1 -o old.psm
	ps-worker --quiet --init old.psm --passes 3 -o new.psm xor.csv
	holds "$(scored logloss new.psm xor.csv) < 0.1"
	equal "$(ps-eval --importance new.psm xor.csv | sed -n '3s/\t.*//p')" noise
}

@test "one field gets a remark, and too many fields or factors are refused" {
	run -0 ps-worker --model ffm --passes 1 -o m.psm <<<$'1 1:1 2:1\n0 2:1 3:1'
	[[ $output == *'has one field, so ffm can do no more than fm'* ]]
	columns 255 | "${FFM[@]}" --passes 3 -o m.psm
	columns 256 >wide.csv
	run -2 "${FFM[@]}" wide.csv
	[[ $output == *'256 fields, and ffm takes at most 255; try --model fm'* ]]
	columns 16 >wide.csv
	run -2 "${FFM[@]}" --factors 1024 wide.csv
	[[ $output == *'17408 factors in all, and it may have 16384; try fewer --factors'* ]]
}

@test "a model of version 1 is read as before" {
	near "$(ps-eval --predict "$FIXTURES/ffm-v1.psm" <<<'0 7:1:0.5 2:2:-1 2:3:2 5:4:1.5')" 0.373113
}
