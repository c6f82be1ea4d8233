# shellcheck disable=SC2154 # run and the helpers set variables
load ../lib/helpers
load ../lib/learning

PATH=$BUILT/bench:$PATH
FM=(ps-worker --quiet --model fm)
DEEP=(ps-worker --quiet --model deepfm --threads 1 --hidden '8,4' --factors 3)
MF=(ps-worker --quiet --model mf --categorical 'user,item' --label rating)

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	gen-planted pairs 1500 1 4 8 2 1.5 >pairs.csv 2>/dev/null
	gen-planted ratings 1500 1 40 30 2 0.8 0.4 >ratings.csv 2>/dev/null
	planted 400 1 3 >classes.svm
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/* .
}

# best MODEL USER: every item's line as --top prints it, best first, by way of --predict.
best() {
	tail -n +2 ratings.csv | cut -d , -f 2 | sort -u | sed "s/^/$2,/" >cells
	sed '1i user,item' cells | ps-eval --predict "$1" | paste <(tr , '\t' <cells) - | sort -gr -k 3
}

# bats test_tags=long
@test "fm and deepfm close most of the gap between a linear model and planted pairwise effects" {
	gen-planted pairs 40000 1 6 20 3 1.5 >train.csv 2>/dev/null
	gen-planted pairs 5000 2 6 20 3 1.5 >test.csv 2>floor
	ps-worker --quiet -o linear.psm train.csv
	line=$(scored logloss linear.psm test.csv) floor=$(figure logloss floor)
	holds "$line - $floor > 0.1"
	for options in 'fm --solver '{ftrl,adagrad,adam} 'deepfm --threads 1'; do
		# shellcheck disable=SC2086 # several words
		ps-worker --quiet --model $options -o m.psm train.csv
		holds "$line - $(scored logloss m.psm test.csv) > 0.7 * ($line - $floor)"
	done
}

# bats test_tags=long
@test "mf with its defaults recovers a planted matrix of low rank, in any units" {
	gen-planted matrix 12000 1 200 150 3 1 0.1 >train.csv 2>/dev/null
	gen-planted matrix 2000 2 200 150 3 1 0 >test.csv 2>/dev/null
	"${MF[@]}" -o m.psm train.csv
	rmse=$(scored rmse m.psm test.csv)
	holds "$rmse < 0.15" # the biases leave 1
	for part in train test; do
		awk -F , -v OFS=, 'NR > 1 { $3 = 5000 + 100 * $3 } 1' $part.csv >large-$part.csv
	done
	"${MF[@]}" -o m.psm large-train.csv
	near "$(scored rmse m.psm large-test.csv)" "100 * $rmse" 0.1
}

@test "mf with its defaults does as well as Surprise's SVD on ratings from 1 to 5" {
	gen-planted ratings 80000 1 943 1682 5 0.5 0.8 >train.csv 2>/dev/null
	gen-planted ratings 20000 2 943 1682 5 0.5 0.8 >test.csv 2>/dev/null
	options=() most=0.930070 # from bench/surprise-svd.py, with version 1.1.5
	[ -z "$PS_TEST_SANITIZER" ] || options=(--passes 2) most=1.02
	"${MF[@]}" "${options[@]}" -o m.psm train.csv
	holds "$(scored rmse m.psm test.csv) <= $most"
}

@test "insteval by fifths: mf with its defaults has an RMSE of at most 1.21" {
	need_data
	zcat "$DATA/insteval/insteval.csv.gz" |
		awk 'NR == 1 || (NR - 1) % 5 { print >"train.csv" } (NR - 1) % 5 == 0 { print >"test.csv" }'
	options=() most=1.21
	[ -z "$PS_TEST_SANITIZER" ] || options=(--passes 2) most=1.26
	ps-worker --quiet --model mf --categorical s,d "${options[@]}" -o m.psm train.csv
	holds "$(scored rmse m.psm test.csv) <= $most"
}

@test "the scores follow the format's formula, from the tables that ps-cat prints" {
	printf '0 2:1 7:1\n1 2:1 3:1\n2 3:1 7:1\n' | "${FM[@]}" --factors 3 --passes 30 -o m.psm
	expected=$(ps-cat m.psm | awk -F '\t' '
		{ n = split($3, row, " "); for (i = 0; i < n; i++) v[$1, $2, i] = row[i + 1] }
		END {
			for (k = 0; k < 3; k++) {
				s = v["bias", 0, k] + 0.5 * v["w", 2, 4 * k] - 2 * v["w", 7, 4 * k]
				for (i = 4 * k + 1; i < 4 * k + 4; i++)
					s += 22 / 4 * 0.5 * -2 * v["w", 2, i] * v["w", 7, i]
				total += exp(s)
			}
			print exp(s) / total
		}')
	near "$(ps-eval --predict m.psm <<<'0 2:0.5 7:-2' | cut -d ' ' -f 3)" "$expected"
}

@test "the order of a row's features is nothing, and repeats add up in the pair terms too" {
	"${FM[@]}" --rate 0.5 -o m.psm classes.svm
	printf '1 8:1 2:3\n1 2:1 8:1 2:2\n1 2:3 8:1\n' | ps-eval --predict m.psm >predicted
	[ "$(uniq -c predicted | awk '{ print $1 }')" = 3 ]
	printf '1 2:1 8:1 2:2\n0 8:1 3:1 8:1\n' | "${FM[@]}" -o apart.psm
	printf '1 2:3 8:1\n0 3:1 8:2\n' | "${FM[@]}" -o summed.psm
	same apart.psm summed.psm
}

@test "a value too large for the pair terms stops the job with advice, and keeps the old model" {
	echo old >m.psm
	for case in {fm,deepfm}:{0,1}; do
		run -1 ps-worker --model "${case%:*}" --no-scaling -o m.psm <<<"${case#*:} 1:3e19 2:80000"
		[[ $output == *'not finite; try a smaller --rate, or scale the input'* ]]
	done
	[ "$(cat m.psm)" = old ]
}

@test "live shards score as the file does, and a feature never seen counts for nothing" {
	sed 's/$/ 77:1/' classes.svm >novel.svm
	for options in 'fm --l1 0.01 --seed 3' 'fm --solver adam' 'deepfm --hidden 4 --seed 3'; do
		# shellcheck disable=SC2016,SC2086 # the copy expands it; several words
		ps-run -s 2 sh -c '"$@" && ps-eval --live --predict novel.svm >live' - \
			ps-worker --quiet --model $options -o m.psm classes.svm
		ps-eval --predict m.psm classes.svm | same - live
	done
}

@test "in step, any cluster gives the same bytes, from text or records" {
	for input in pairs ratings; do
		options=("${FM[@]}" --factors 7) text=()
		[ $input = pairs ] || options=("${MF[@]}") text=("${MF[@]:4}")
		PS_VECTOR=portable "${options[@]}" --lanes 3 --passes 2 -o alone.psm $input.csv
		ps-run -s 2 -w 2 -r 1 "${options[@]}" --lanes 3 --passes 2 -o cluster.psm $input.csv
		same alone.psm cluster.psm
		ps-partition "${text[@]}" $input.csv >records 2>/dev/null
		"${options[@]}" --passes 2 -o text.psm $input.csv
		"${options[@]}" --passes 2 -o records.psm records
		same text.psm records.psm
		"${options[@]}" --passes 2 --seed 1 -o other.psm $input.csv
		differ text.psm other.psm
	done
}

@test "--resume gives the bytes of an unbroken run, and --init goes on, under any solver" {
	for input in pairs ratings; do
		options=("${FM[@]}" --checkpoint 400)
		[ $input = pairs ] || options=("${MF[@]}" --checkpoint 400)
		"${options[@]}" --state whole-$input --passes 4 -o whole.psm $input.csv
		"${options[@]}" --state $input --passes 2 -o half.psm $input.csv
		run -1 "${options[@]}" --state $input --passes 4 --resume --factors 3 $input.csv
		"${options[@]}" --state $input --passes 4 --resume -o broken.psm $input.csv
		same whole.psm broken.psm
		[ $input = pairs ] && name=logloss || name=rmse
		for solver in ftrl adagrad; do
			ps-worker --quiet --init half.psm --solver $solver --passes 3 -o more.psm $input.csv
			holds "$(scored "$name" more.psm $input.csv) < $(scored "$name" whole.psm $input.csv)"
		done
	done
}

@test "--top gives a user's best items by name, less those rated, from a file or live" {
	# shellcheck disable=SC2016 # the copy expands it
	ps-run -s 2 sh -c '"$@" && ps-eval --live --top 3 ratings.csv >live' - \
		"${MF[@]}" --passes 4 -o m.psm ratings.csv
	best m.psm u39 >all
	ps-eval --top 4 --user u39 m.psm | same - <(head -n 4 all)
	ps-eval --top 1000 --user ' u39' m.psm | cut -f 2,3 | same - <(cut -f 2,3 all)
	grep ^u39, ratings.csv | cut -d , -f 2 | grep -vwFf - all | sed -n 1,3p >unrated
	[ "$(wc -l <unrated)" = 3 ]
	ps-eval --top 3 --user u39 m.psm ratings.csv | same - unrated
	ps-eval --top 3 m.psm <ratings.csv | same - live
	grep -w ^u39 live | same - unrated
	[ -z "$(cut -f 1 live | uniq | sort | uniq -d)" ]
	ps-eval --top 5 --user stranger m.psm | same - <(best m.psm stranger | sed -n 1,5p)
}

@test "an item's name may be of any length and alphabet, whatever the lanes and filters" {
	long=$(printf 'Amélie %.0s' {1..40})
	printf '%s\n' "$long(2001)" "${long:0:26}" "${long:0:27}" 'Up, 2009' >names
	{
		echo when,item,user,rating
		for user in {1..30}; do
			sed "s/.*/$user,\"&\",u$user,$((user % 2))/" names
		done
	} >likes.csv
	"${MF[@]}" --loss logistic --lanes 3 --filters q8 -o m.psm likes.csv
	ps-eval --top 9 --user u1 m.psm >listed
	cut -f 2 listed | sort | same - <(sort names)
	near "$(grep -F Up listed | cut -f 3)" "$(ps-eval --predict m.psm <<<$'user,item\nu1,"Up, 2009"')"
}

@test "mf leaves out other columns, in text and in records, and takes an empty cell" {
	awk -F , '{ print $0 "," (NR == 1 ? "when,place" : NR ",p" NR % 7) }' ratings.csv >wide.csv
	ps-partition "${MF[@]:4}" wide.csv >wide.psr 2>/dev/null
	for input in ratings.csv wide.csv wide.psr; do
		"${MF[@]}" --passes 2 -o m.psm $input
		ps-eval --predict m.psm $input >$input.out
		same ratings.csv.out $input.out
	done
	run -2 "${MF[@]:0:4}" --categorical item,user wide.psr
	"${MF[@]}" --passes 2 -o m.psm wide.csv
	printf 'user,item\n,i1\nstranger,i1\n' | ps-eval --predict m.psm >predicted
	[ "$(uniq -c predicted | awk '{ print $1 }')" = 2 ]
}

@test "an export predicts and lists as its model does, and an item comes and goes with its row" {
	"${FM[@]}" -o m.psm pairs.csv
	ps-eval --export light.psm m.psm
	ps-eval --predict light.psm pairs.csv | same - <(ps-eval --predict m.psm pairs.csv)
	{
		head -n 1 ratings.csv
		printf 'u%s,early,3\n' {1..40}
		tail -n +2 ratings.csv
		echo u1,once,5
	} >drifting.csv
	"${MF[@]}" --passes 1 --no-shuffle --admit 2 --forget 1000 -o m.psm drifting.csv
	ps-eval --export light.psm m.psm
	ps-eval --top 99 --user u1 light.psm | same - <(best m.psm u1)
}

@test "mf learns from a pipe as its rows come" {
	mkfifo pipe
	spawn "${MF[@]}" --save-every 0.1 -o m.psm pipe
	exec 5>pipe
	head -n 30 ratings.csv >&5
	echo u1,latest,4 >&5
	wait_until sh -c 'ps-eval --top 99 --user u1 m.psm 2>&1 | grep -qw latest'
	exec 5>&-
	wait "$spawned"
}

@test "deepfm learns what no pairs explain: whether three columns have an odd sum" {
	awk -F '[c,]' -v OFS=, 'NR == 1 { print "a,b,c,label"; next }
		{ print "c" $2 % 2, "c" $4 % 2, "c" $6 % 2, ($2 + $4 + $6) % 2 }' pairs.csv >odd.csv
	"${FM[@]}" --passes 8 -o fm.psm odd.csv
	"${DEEP[@]:0:6}" --passes 8 --batch 16 -o deep.psm odd.csv
	holds "$(scored logloss fm.psm odd.csv) > 0.6 && $(scored logloss deep.psm odd.csv) < 0.1"
}

@test "deepfm's scores follow the format's formula, with a slot for each field and one for others" {
	printf '1 7:1:1 2:2:1\n0 2:3:1 7:4:1\n' >train.ffm
	"${DEEP[@]:0:6}" --hidden 2 --factors 1 --activation tanh --rate 0.003 --passes 5 -o m.psm train.ffm
	expected=$(ps-cat m.psm | awk -F '\t' '
		function tanh(z) { return 1 - 2 / (exp(2 * z) + 1) }
		{ n = split($3, row, " "); for (i = 0; i < n; i++) v[$1, $2, i] = row[i + 1] }
		END {
			split("0.5 -1 2 1.5", x, " "); split("1 0 0 2", slot, " ")
			for (i = 1; i <= 4; i++) {
				s += x[i] * v["w", i, 0]
				for (j = 1; j < i; j++)
					s += 22 / 4 * x[i] * x[j] * v["w", i, 1] * v["w", j, 1]
				for (k = 0; k < 4; k++)
					h[k % 2] += x[i] * v["w", i, int(k / 2)] * v["layers", 0, 4 * slot[i] + k]
			}
			for (k = 0; k < 2; k++)
				s += tanh(h[k] + v["bias", 0, k]) * v["layers", 0, 12 + k]
			print 1 / (1 + exp(-s - v["bias", 0, 2]))
		}')
	near "$(ps-eval --predict m.psm <<<'0 7:1:0.5 2:2:-1 2:3:2 5:4:1.5')" "$expected"
}

@test "deepfm's training and scoring agree on the loss, for classes and for numbers" {
	for case in logloss:pairs.csv logloss:classes.svm rmse:ratings.csv; do
		input=${case#*:} options=()
		[ "$input" != ratings.csv ] || options=(--label rating --loss squared)
		"${DEEP[@]}" --rate 0.005 "${options[@]}" -o m.psm "$input"
		ps-worker --quiet --init m.psm --rate 1e-30 --report report "$input"
		loss=$(scored "${case%:*}" m.psm "$input")
		[ "$input" != ratings.csv ] || loss="$loss ^ 2 / 2"
		near "$(figure loss report)" "$loss"
	done
}

@test "deepfm gives the same bytes in any cluster and through --resume, with local steps too" {
	for update in gradient 'average --local-steps 3'; do
		# shellcheck disable=SC2206 # several words
		options=("${DEEP[@]}" --lanes 3 --dropout 0.1 --checkpoint 400 --update $update pairs.csv)
		PS_VECTOR=portable "${options[@]}" --state "whole $update" --passes 2 -o whole.psm
		ps-run -s 2 -w 2 --state "$update" "${options[@]}"
		ps-run -s 3 --state "$update" "${options[@]}" --passes 2 --resume -o broken.psm
		same whole.psm broken.psm
	done
}

@test "deepfm's local steps are the shards' own, and a mock of CUDA takes the CPU's" {
	options=("${DEEP[@]}" --solver sgd --activation tanh --batch 100 pairs.csv)
	"${options[@]}" -o shards.psm
	"${options[@]}" --update average --local-steps 15 -o local.psm
	LD_LIBRARY_PATH=$BUILT/mock "${options[@]}" --device cuda -o cuda.psm
	for model in local cuda; do
		near "$(scored logloss shards.psm pairs.csv)" "$(scored logloss $model.psm pairs.csv)"
	done
}

@test "options that do not apply are refused" {
	"${FM[@]}" -o m.psm pairs.csv
	for options in '--factors 4' '--decay 1' '--init m.psm --'{'factors 9','solver block'} \
		'--model fm --'{'factors 0','solver lbfgs','hidden 4'} '--model mf' \
		'--model deepfm --'{'solver ftrl','l1 1','factors 1024 --loss softmax --classes 0,1,2,3'} \
		'--model mf --categorical '{f0,'f0,f1,f2','f0,f1 --loss softmax','f0,f1 --numeric f2'}; do
		# shellcheck disable=SC2086 # several words
		run -2 ps-worker $options pairs.csv
	done
	run -2 ps-worker --model mf classes.svm
	[[ $output == *'--categorical USER,ITEM'* ]]
	run -2 "${MF[@]}" --classes 1,2,3 pairs.csv
	[[ $output == *'try --model fm --loss softmax'* ]]
	run -2 ps-eval --top 3 m.psm pairs.csv
	run -2 ps-eval --user u1 m.psm pairs.csv
	run -2 ps-eval --top 2 --user ' ' "$FIXTURES/mf-v1.psm"
	[ "$output" = "ps-eval: --user \" \": expected a user's id" ]
}

@test "models of version 1 are read as before" {
	near "$(ps-eval --predict "$FIXTURES/fm-v1.psm" <<<'0 1:0.5 2:-1')" 0.493396
	near "$(ps-eval --predict "$FIXTURES/deepfm-v1.psm" <<<'0 7:1:0.5 2:2:-1 2:3:2 5:4:1.5')" 0.30364504
	run -0 ps-eval --top 2 --user ann "$FIXTURES/mf-v1.psm"
	[ "${lines[1]%$'\t'*}" = $'ann\tThe Good the Bad and the Ugly (1966)' ]
	near "${lines[1]##*$'\t'}" 3.652558
}
