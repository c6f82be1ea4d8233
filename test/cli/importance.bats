# shellcheck disable=SC2154 # run sets variables
load ../lib/helpers

# table ROWS SEED: y follows `strong`, and `weak` a little.
table() {
	awk -v rows="$1" -v seed="$2" -v OFS=, 'BEGIN {
		srand(seed)
		print "y,strong,weak,noise,constant,row"
		for (r = 0; r < rows; r++) {
			strong = int(4 * rand()); weak = rand()
			print (strong + 2 * weak + rand() > 3), "s" strong, weak, "n" int(5 * rand()), "c", "r" seed "x" r
		}
	}'
}

# order FILE: the names on its lines.
order() {
	cut -f 1 "$1" | paste -s -d ' '
}

@test "the figure is the mean rise in loss over all pairs of rows" {
	printf '1 1:1\n2 2:1\n3 1:1 2:1\n0\n' >rows.svm
	train --loss squared --solver lbfgs --l2 0 --no-scaling -o m.psm rows.svm
	ps-eval --importance m.psm rows.svm >got
	equal "$(order got)" "2 1"
	# Half of the pairs differ in a feature, and then the error is its weight.
	holds "($(figure 1 got) - sqrt(1 / 2))^2 < 1e-5 && ($(figure 2 got) - sqrt(4 / 2))^2 < 1e-5"
}

@test "useless columns get about 0 from sorted rows, and records, pipes, threads and --live agree" {
	table 2000 1 | train --passes 3 --cross strong:noise -o m.psm
	table 1500 2 | sort -r >test.csv
	ps-eval --threads 1 --importance m.psm test.csv >got
	[[ $(order got) == "strong weak "* && $(wc -l <got) == 5 ]]
	holds "$(figure weak got) > 0.1 && ($(figure noise got))^2 < 0.02^2"
	holds "$(figure constant got) == 0 && $(figure row got) == 0"
	ps-partition --cross strong:noise test.csv | ps-eval --threads 3 --importance m.psm | same - got
	ps-run sh -c 'ps-kv load m.psm && ps-eval --live --importance test.csv' | same - got
	ps-partition --no-names --cross strong:noise test.csv >bare.psr
	run -1 ps-eval --importance m.psm bare.psr
	[[ $output == *"crossed column"*"without --no-names" ]]
}

@test "vw has namespaces for columns, ffm fields, and a document words" {
	repeat 20 $'1 |user a |url x | z\n0 |user b |url x | z' >rows.vw
	repeat 20 $'1 3:1:1 7:2:1\n0 3:1:1 7:3:1' >rows.ffm
	repeat 20 $'__label__a Win now\n__label__b now' >rows.txt
	for case in 'vw:user url |' 'ffm:7 3' 'txt:win now'; do
		train --passes 2 -o m.psm "rows.${case%:*}"
		ps-eval --importance m.psm "rows.${case%:*}" >got
		equal "$(order got)" "${case#*:}"
	done
}

@test "only the commonest features are listed, unknown labels are left out, and one row is too few" {
	printf '1 1:1\n0 2:1\n' | train --passes 1 -o m.psm
	{ printf '1 1:1\n1 1:1\n7 2:1\n0 ' && seq -s ' ' -f %g:1 5 10010; } >rows.svm
	ps-eval --importance m.psm rows.svm >got 2>notes
	[[ $(order got) == "1 5 6 "* && $(wc -l <got) == 10000 ]]
	[[ $(<notes) == *"1 row left out"*"only the 10000 commonest of 10007 features are listed" ]]
	run -1 ps-eval --importance m.psm <<<'1 1:1'
	[[ $output == *"needs two or more rows"* ]]
	run -1 ps-eval --importance m.psm <<<$'1\n0'
	[[ $output == *"the rows have no features" ]]
	run -1 ps-eval --importance m.psm <<<'7 1:1'
	[[ $output == *"no label is one of the model's classes"* ]]
}

@test "importance that would take minutes is refused at once" {
	awk 'BEGIN { for (r = 0; r < 16; r++) { printf r % 2; for (k = 1; k <= 9000; k++) printf " %d:1", k; print "" } }' >wide.svm
	ps-worker --quiet --model fm --factors 64 --passes 1 -o wide.psm wide.svm
	run -1 ps-eval --importance wide.psm wide.svm
	[[ $output == *'would take too long for this fm model, on rows of about 9000 features'* ]]
}
