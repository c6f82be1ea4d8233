# The text formats other than tables and LIBSVM, and what holds for all.
# shellcheck disable=SC2154 # run sets $stderr
load ../lib/helpers
load ../lib/learning
load ../lib/text

# shares N OPTION... INPUT: the rows of all N shares, sorted.
shares() {
	local i
	for ((i = 0; i < $1; i++)); do
		ps-partition --part "$i/$1" "${@:2}" 2>/dev/null | ps-cat
	done | sort
}

# images COUNT: of 2 by 2 cells, whose first is bright in even ones and whose last in odd ones.
images() {
	local i cells=() labels=()
	for ((i = 0; i < $1; i++)); do
		cells+=($((i % 2 ? 0 : 200)) "$i" 0 $((i % 2 ? 255 : 0)))
		labels+=($((i % 2 + 3)))
	done
	bytes 0 0 8 3 0 0 0 "$1" 0 0 0 2 0 0 0 2 "${cells[@]}" >images
	bytes 0 0 8 1 0 0 0 "$1" "${labels[@]}" >labels
}

@test "records and a model with every section of version 1 are read, and written byte for byte" {
	ps-partition "$FIXTURES/table-v1.psr" | same - "$FIXTURES/table-v1.psr"
	same <(named "$FIXTURES/table-v1.psr") - <<-'E'
		yes # weight=2 id=a age:52 job=judge:1 say=hear hear:1 say=hear:2 town:job=Köln:judge:1 town=Köln:1
		no # id=b age:19 job=clerk:1
	E
	images 2
	ps-partition --label-file labels images | same - "$FIXTURES/matrix-v1.psr"
	[ "$(ps-cat "$FIXTURES/matrix-v1.psr")" = $'3 1:200\n4 2:1 4:255' ]
	# One step of SGD at rate 1, on errors of -1/2 and 1/2 with weights 2 and 1, gives age 1/2 for
	# each 16.5 above 35.5, and the bias 1/6.
	near "$(printf 'age,job,town,say\n68.5,,,\n' | ps-eval --predict "$FIXTURES/table-v1.psm")" \
		"1 / (1 + exp(-(2 / 2 + 1 / 6)))"
}

@test "Vowpal Wabbit text: namespaces, names, values, weights and tags" {
	reads "1 2 'one|user:2 age:1.5 josé |item 7 7\n-1 two| a color:red\n\n|user age:-1\n" \
		'1 # weight=2 id=one item^7:2 user^age:3 user^josé:2\n-1 # id=two a:1 color:red:1\n user^age:-1\n'
	reads 'cat |a x |b x\n' 'cat a^x:1 b^x:1\n' --format vw
	refuses '1 |a x\n1 |a x:2y\n' ':2: feature "x:2y": expected a finite number*'
	refuses '1 |a x:nan\n' ':1: feature "x:nan"*'
	refuses '1 -2 |a x\n' ':1: importance "-2"*'
	refuses '1 1 0.5 |a x\n' ':1: *an initial prediction is not supported'
	refuses '1:0.5 2:1 |a x\n' ':1: label "1:0.5": costs*' --format vw
	refuses '1 2:1\n' ':1: line "1 2:1": expected | before the features' --format vw
	printf '1 |a x\n-1 |a z\n' | train -o m.psm
	run -0 ps-eval --predict m.psm <<<"'mine|a x"
	[[ $output == 0.5*$'\tmine' ]]
}

@test "Vowpal Wabbit's own forms: a tab after the label, and values without names" {
	reads '1\t|a :0.5 :2 X x\n-1\t2 |a :3\n' '1 a^0:0.5 a^1:2 a^X:1 a^x:1\n-1 # weight=2 a^0:3\n'
	reads '1\tred | blue\n0\tblue | green\n' '1 2=blue:1 2=red:1\n0 2=blue:1 2=green:1\n' --label 1
}

@test "fastText lines are recognised, and predicted without their labels" {
	reads '__label__pos Good day\n\nbad __label__neg day\n__label__2\tday\n' \
		'pos day:1 good:1\nneg bad:1 day:1\n2 day:1\n'
	printf '__label__pos good day\n__label__neg bad day\n' >in.ft
	printf 'pos\tgood day\nneg\tbad day\n' | train --format text --label 1 --ngrams 2 -o text.psm
	train --ngrams 2 -o m.psm in.ft
	printf 'good day\n\nbad\n' >new
	ps-eval --predict text.psm new >wanted
	ps-eval --predict m.psm new | same - wanted
	[ "$(sort -u wanted | wc -l)" = 3 ]
}

@test "several labels on a row get a message that says so" {
	refuses '__label__a x\n__label__a __label__b x\n' ':2: *several labels*'
	refuses '1,3 1:1 4:2\n0,2 1:1\n' ':1: label "1,3": several labels*'
	refuses '1,3 |a x\n0,2 |a z\n' ':1: label "1,3": several labels*'
	reads '0,2024-03-01 20:46\n1,2024-03-01 20:47\n' '0\n1\n' --label 1 --ignore 2 --no-header
}

@test "LIBSVM's label:weight is told from a row without a label" {
	reads '1:2.5 1:1 4:2\n0:1 2:1\n1 3:1\n' '1 # weight=2.5 1:1 4:2\n0 2:1\n1 3:1\n'
	reads '-1:2 7:1\n' '-1 # weight=2 7:1\n' --format libsvm
	refuses '3:1 4:2\n2:1 5:1\n' ':1: label "3:1": expected a number before*+1:2'
	refuses '+1:-2 4:2\n' ':1: label "+1:-2": expected a weight*'
	printf '1 1:1 3:1\n0 2:1 4:1\n' | train -o m.psm
	printf '0 1:1 4:2\n0 3:1 4:2\n' | ps-eval --predict m.psm >wanted
	for rows in '1:1 4:2\n3:1 4:2\n' '1:2.5 1:1 4:2\n0:3 3:1 4:2\n'; do
		printf '%b' "$rows" | ps-eval --predict m.psm | same - wanted
	done
	seq 40 | awk '{ print $1 % 2 ":2 3:1" }' >ambiguous
	run -1 --separate-stderr ps-eval --predict m.psm ambiguous
	says '*may start with LABEL:WEIGHT or with a feature*'
}

@test "libffm text keeps its fields, and its indices are LIBSVM's keys" {
	reads '1 3:20:0.5 0:7:1 # note\n0 65535:7:2\n' '1 0:7:1 3:20:0.5\n0 65535:7:2\n'
	refuses '1 0:1:1\n1 2:1\n' ':2: feature "2:1": expected FIELD:INDEX:VALUE'
	refuses '1 65536:1:1\n' ':1: feature "65536:1:1": expected a field below 65536'
	refuses '1 0:1:x\n' ':1: feature "0:1:x": expected a finite number*'
	printf '1 1:5:1\n0 2:6:1\n' | train -o ffm.psm
	printf '1 5:1\n0 6:1\n' | train -o libsvm.psm
	same ffm.psm libsvm.psm
	equal "$(ps-eval --predict ffm.psm <<<'1:5:1')" "$(ps-eval --predict ffm.psm <<<'5:1')"
}

@test "documents are cut into words and n-grams" {
	reads 'The cat, THE ÉTÉ\xe2\x80\x94Привет\n\n中文 a1\n' \
		' cat:1 the:2 été:1 привет:1\n\n a1:1 中:1 文:1\n' --format text
	reads 'spam\ta b\tc\n\n"ham"\t\n' 'spam a b:1 a:1 b c:1 b:1 c:1\nham\n' --format text --label 1 --ngrams 2
	reads 'text|n|y\nHi|7|1\n' '1 # id=7 hi:1\n' --format text --header --delimiter '|' --id 2 --label 3
	refuses 'spam\ta\nno tab\n' ':2: line "no tab": expected 2 columns*' --format text --label 1
	{ printf 'kind\tmessage\n'; for _ in {1..30}; do printf 'spam\twin\nham\tlunch\n'; done; } >mail
	run -1 --separate-stderr train --format text --label 1 mail
	says '*mail:1: no other row has the label "kind"*--header*'
	train --format text --label 1 --header -o m.psm mail
	holds "$(ps-eval --predict m.psm <<<'WIN!') > 0.55 && $(ps-eval --predict m.psm <<<'Lunch?') < 0.45"
	run -2 ps-eval --ngrams 2 m.psm mail
}

@test "docword and LDA-C give a row for each document, even an empty one" {
	reads '4\n9\n3\n1 9 2\n1 2 1\n3 1 5\n' ' 2:1 9:2\n\n 1:5\n\n'
	reads '2 9:2 0:1\n0\n' ' 0:1 9:2\n\n' --format ldac
	refuses '2\n9\n3\n1 9 2\n' ': the header promises 3 lines of counts, and there are 1'
	refuses '2\n9\n2\n2 9 2\n1 1 1\n' ':5: line "1 1 1": the lines must be sorted by document'
	refuses '2\n9\n1\n1 0 2\n' ':4: line "1 0 2": the header allows documents 1 to 2 and words 1 to 9'
	refuses '1 9 2\n' ':1: expected three lines*' --format docword
	refuses '2 9:2\n' ':1: the line promises 2 pairs, and has 1' --format ldac
	for _ in {1..8}; do printf '1 3:2\n2 3:1 4:1\n'; done >corpus
	run -0 --separate-stderr ps-partition -o parts corpus
	says '*format ldac*16 rows, 24 entries, no labels*'
	run -1 --separate-stderr train corpus
	says '*corpus:1: the row has no label*'
}

@test "IDX images, of any type, with their labels" {
	images 100
	gzip -k images
	train --label-file labels --passes 3 -o m.psm images.gz
	ps-partition --label-file <(gzip <labels) images | train --passes 3 -o records.psm
	same m.psm records.psm
	ps-eval --label-file labels m.psm images | grep -x $'accuracy\t1'
	[ "$(ps-eval --predict m.psm images | wc -l)" = 100 ]
	[ "$(bytes 0 0 11 2 0 0 0 1 0 0 0 2 255 254 1 0 | ps-partition | ps-cat)" = '0 1:-2 2:256' ]
	[ "$(bytes 0 0 13 2 0 0 0 1 0 0 0 1 63 192 0 0 | ps-cat)" = '0 1:1.5' ]
	head -c -1 images >short
	cat images labels >long
	bytes 0 0 8 1 0 0 0 1 0 >few
	bytes 0 0 8 3 0 0 0 1 255 0 0 0 255 0 0 0 >huge
	for fault in 'short:labels:truncated' 'long:labels:more than the IDX header' \
		'images:few:few has 1 labels, but images has 100' 'labels:labels:these are IDX labels' \
		'images:images:takes labels' 'huge:few:from 1 to 16777216 cells'; do
		IFS=: read -r input labels message <<<"$fault"
		run -1 --separate-stderr ps-partition --label-file "$labels" -o parts "$input"
		says "*$message*"
	done
}

@test "the shares of files that cannot be cut hold each row once" {
	images 100
	{ printf '60\n9\n100\n'; seq 100 | awk '{ print int(($1 + 1) / 2), 1 + $1 % 9, $1 }'; } | iconv -t UTF-16 >docword
	planted_table 100 1 | iconv -t UTF-16 >wide.csv
	for input in images docword wide.csv; do
		shares 3 --encoding UTF-16 $input | same - <(ps-cat --encoding UTF-16 $input | sort)
		ps-partition --part 2/3 --encoding UTF-16 $input | ps-cat | grep .
	done
}

@test "words as labels give the predictions of 0 and 1, in either row order" {
	printf 'y,a\n0,p\n1,q\n' | train -o numbers.psm
	for rows in 'no,p\nyes,q\n' 'yes,q\nno,p\n'; do
		printf 'y,a\n%b' "$rows" | train -o words.psm
		same <(ps-cat words.psm) <(ps-cat numbers.psm)
	done
	printf 'y,a\nowl,p\ncat,q\nemu,r\n' >in.csv
	train --passes 9 -o m.psm in.csv
	[ "$(ps-eval --predict m.psm in.csv | cut -f 1 | xargs)" = "owl cat emu" ]
	train --passes 9 --classes 'owl, emu,cat' -o listed.psm in.csv
	same m.psm listed.psm
	for fault in 'no,p\nyes,q\nyes.,q:"yes" and "yes." may be one class' '0,p\n1,q\nl,q:but "l" is not'; do
		run -1 --separate-stderr train < <(printf 'y,a\n%b' "${fault%:*}")
		says "*${fault#*:}*--classes"
	done
	run -0 --separate-stderr ps-worker <<<$'y,a\nno,p\nyes,q\nYes,q'
	says '*2 classes*'
	run -1 --separate-stderr train --loss squared in.csv
	says '*in.csv:2: label "owl": expected a number*'
	run -1 --separate-stderr train <<<'1,2,3'
	says '*:1: the row has no label*--label*'
}

@test "a weight of 3 counts as three rows, and one of 0 as none" {
	printf '1 3 |a x\n-1 |a x z\n-1 0 |a x\n' >weighted
	printf '1 |a x\n1 |a x\n1 |a x\n-1 |a x z\n' >repeated
	for solver in lbfgs 'sgd --batch 4'; do
		for input in weighted repeated; do
			# shellcheck disable=SC2086 # several words
			train --solver $solver --passes 3 --report $input.report -o $input.psm $input
		done
		near "$(weight weighted.psm bias 0)" "$(weight repeated.psm bias 0)"
		near "$(figure loss weighted.report)" "$(figure loss repeated.report)"
		near "$(scored logloss weighted.psm weighted)" "$(scored logloss repeated.psm repeated)"
	done
	run -1 --separate-stderr train <<<'1 0 |a x'
	says '*every row has weight 0'
}

@test "wild scales train well in every format, and LIBSVM's weights stay in its units" {
	planted_table 30000 1 >train.csv
	planted_table 31000 2 | sed 2,30001d >test.csv
	for part in train test; do
		awk -F , 'NR > 1 { print ($7 == "yes"), "1:" $1 * 50, "2:" $2 / 1e9, "3:" $5, 4 + substr($3, 2) ":1" }' \
			$part.csv >$part.svm
		sed 's/ / |n /' $part.svm >$part.vw
	done
	train --label rich -o csv.psm train.csv
	holds "$(scored accuracy csv.psm test.csv) > 0.9"
	for format in vw svm; do
		train --passes 3 -o $format.psm train.$format
		holds "$(scored accuracy $format.psm test.$format) > 0.88"
	done
	train --passes 3 --no-scaling -o raw.psm train.svm
	holds "$(scored accuracy raw.psm test.svm) < 0.8"
	near "$(ps-eval --predict svm.psm <<<'1 1:900000 2:0.00007 3:800')" "1 / (1 + exp(-($(weight svm.psm bias 0) + \
		900000 * $(weight svm.psm w 1) + 0.00007 * $(weight svm.psm w 2) + 800 * $(weight svm.psm w 3))))"
	train --lanes 3 -o alone.psm train.svm
	ps-run -w 3 ps-worker -o cluster.psm train.svm
	same alone.psm cluster.psm
}

@test "a column that is empty in the first rows is scaled too" {
	seq 3000 | awk 'BEGIN { print "y,late" } { print $1 % 2 "," ($1 > 1100 ? ($1 % 2 ? 7e6 : -5e6) : "") }' >in.csv
	train -o m.psm in.csv
	# The mean and the deviation of 7e6 and -5e6.
	ps-cat --names m.psm | grep $'\tlate\t(x - 1000000) / 6000000$'
}

@test "a regression on large numbers is linear beyond them" {
	{ echo area,y; seq 3000 | awk '{ area = 50 + $1 * 37 % 200; print area "," 3000 * area + 20000 }'; } >in.csv
	train --loss squared --passes 5 -o m.psm in.csv
	near "$(printf 'area\n1000\n' | ps-eval --predict m.psm)" 3020000 30000
}

@test "what passes a limit is refused at once, in little memory" {
	[ -n "$PS_TEST_SANITIZER" ] || ulimit -v 600000
	run -1 --separate-stderr ps-partition -o parts < <(repeat 70000 1, | tr -d '\n')
	says '*:1: a row of more than 65535 columns'
	printf 'y,a\n1,b\n0,c\n' | train -o m.psm
	run -1 --separate-stderr ps-eval m.psm < <(seq -s , 70000)
	says '*:1: a row of more than 65535 columns'
	run -1 --separate-stderr ps-partition -o parts < <(yes 1, | tr -d '\n')
	says '*a line of more than 64 MiB'
	run -1 --separate-stderr ps-partition --delimiter , -o parts < <(printf 'y,a\n1,"\n'; yes "$(seq -s ' ' 300)")
	says '*:2: a quote opens in this row, and is never closed*'
	run -1 --separate-stderr ps-partition -o parts < <(printf '9999999999\n1\n1\n1 1 1\n')
	says '*more than 16777216 empty documents*'
	repeat 12500000 'a b' | tr '\n' ' ' >long.txt
	run -1 --separate-stderr ps-partition --format text --ngrams 8 -o parts long.txt
	says '*:1: a row of more than 4194304 words*'
	{ seq -s , -f c%g 65535; seq -s , 65535; } >wide.csv
	[ "$(ps-partition wide.csv | ps-cat | wc -w)" = 65536 ]
}

# bats test_tags=long
@test "many wide rows are scored in the memory of a few" {
	{ printf '1 '; seq -s ' ' -f '%g:1' 20000; } >row
	train --passes 1 -o m.psm <<<$'1 1:1\n0 2:1'
	for rows in 250 500; do
		repeat $rows row | xargs cat >in.svm
		"$BUILT/bench/measure" used-$rows ps-eval --predict m.psm in.svm >predictions
		[ "$(wc -l <predictions)" = $rows ]
	done
	holds "$(figure peak_mib used-500) < 1.5 * $(figure peak_mib used-250)"
}

# bats test_tags=long
@test "a very wide table is scored a few rows at a time, on several threads too" {
	awk 'BEGIN {
		printf "y"
		for (j = 0; j < 20000; j++) {
			printf ",c%d", j
			row = row ",v" j % 10
		}
		print ""
		for (i = 0; i < 400; i++)
			print i % 2 row
	}' >wide.csv
	head -n 14 wide.csv >few.csv
	train --label y --passes 1 -o m.psm few.csv
	"$BUILT/bench/measure" used ps-eval --threads 2 m.psm wide.csv >figures
	[ "$(figure rows figures)" = 400 ]
	# Its 8 million entries would take 160 MB as rows.
	holds "$(figure peak_mib used) < 130"
}

# bats test_tags=long
@test "ten times the input takes the same memory" {
	# Enough rows for blocks to reach their full size.
	"$BUILT/bench/gen-table" 140000 1 | cut -f 1-3,15-17 >140000.tsv
	for _ in {1..10}; do cat 140000.tsv; done >1400000.tsv
	for rows in 140000 1400000; do
		for format in tsv text; do
			"$BUILT/bench/measure" $format-$rows ps-partition --format $format --label 1 \
				--threads 1 $rows.tsv >/dev/null
		done
	done
	for format in tsv text; do
		holds "$(figure peak_mib $format-1400000) < $(figure peak_mib $format-140000) + 2"
	done
	# A second thread holds a few more blocks, of the 440 that there are.
	"$BUILT/bench/measure" threads ps-partition --format text --label 1 --threads 2 1400000.tsv >/dev/null
	holds "$(figure peak_mib threads) < $(figure peak_mib text-1400000) + 30"
}
