# shellcheck disable=SC2154 # run and the helpers set variables
load ../lib/helpers
load ../lib/learning

MF=(ps-worker --quiet --model mf --categorical 'user,item')
QUICK=("${MF[@]}" --factors 8 --temperature 0.2 --passes 3)

# clicks FIRST_USER USERS HELD_OUT: user u likes the ten items i of u % 6 == i % 6.  Print two of
# those for each user, or else the other eight, in order of user.
clicks() {
	awk -v first="$1" -v users="$2" -v held_out="$3" 'BEGIN {
		print "user,item"
		for (u = first; u < first + users; u++)
			for (k = 0; k < 10; k++)
				if (((k * (u % 7 < 3 ? 3 : 1) + int(u / 6)) % 10 < 2) == held_out)
					print "u" u ",i" 6 * k + u % 6
	}'
}

# recall MODEL TRUTH SEEN...
recall() {
	ps-eval --top 2 --truth "$2" "$1" "${@:3}" | figure recall
}

setup() {
	common_setup
	clicks 0 90 0 >train.csv
	clicks 0 90 1 >test.csv
}

@test "without a label, mf finds what each user has yet to click, with 64 factors" {
	ps-worker --model mf --categorical user,item -o m.psm train.csv 2>log
	grep 'ranking loss' log
	holds "$(recall m.psm test.csv train.csv) > 0.98" # by chance, 2 of 52
	equal "$(ps-cat m.psm | awk '$1 == "w" { width = NF - 2 } END { print width }')" $((1 + 64))
	ps-eval --top 9 --similar i0 m.psm | cut -f 2 | sort | same - <(seq -f i%g 6 6 54 | sort)
	read -ra chosen < <(grep -o -- '--temperature [0-9.]*' log)
	"${MF[@]}" "${chosen[@]}" -o named.psm train.csv
	same m.psm named.psm
	run -0 ps-worker --model mf --categorical 1,2 --factors 1 < <(seq -f %g,7 500)
	[[ $output != *'did best'* ]] # no held-out row's user is known
}

@test "labels that are all the same are clicks, and one that differs makes them ratings" {
	"${QUICK[@]}" -o m.psm train.csv
	ps-eval --top 3 m.psm train.csv >wanted
	for label in 1 click; do
		sed "1s/$/,label/; 2,\$s/$/,$label/; 9s/click/CLICK/" train.csv >labelled.csv
		"${QUICK[@]}" -o m.psm labelled.csv
		ps-eval --top 3 m.psm train.csv | same - wanted
	done
	run -1 "${MF[@]}" --init m.psm <<<$'user,item,label\nu1,i1,view'
	[[ $output == *':2: label "view": expected a count, for ranking loss' ]]
	{ echo user,item,label && repeat 270000 u,i,1 && echo u,j,2; } | gzip -1 >late.csv.gz
	run -0 ps-worker --model mf --categorical user,item --passes 1 --factors 1 late.csv.gz
	[[ $output == *'squared loss'* ]]
}

@test "counts, weights and repeats make an item popular, and an unknown user gets those" {
	printf '%s\n' user,item,n,w a,x,1,1 b,x,1,1 a,y,255,1 c,z,1,27 c,never,0,1 c,,1,1 d,zero,9,0 >rows.csv
	"${QUICK[@]}" --loss ranking --label n --weight w -o m.psm rows.csv
	ps-eval --top 9 --user stranger m.psm >got
	equal "$(head -n 3 got | cut -f 2 | xargs)" 'y z x'
	for item in 'y 8' 'z 3' 'x 2' 'never 0' 'zero 0'; do
		# The six weights above 0 have the mean 32 / 6.
		near "$(cut -f 2,3 got | figure "${item% *}")" "log(1 + ${item#* } * (6 / 32)^(1 / 3)) / 2"
	done
}

@test "true and false are counts, and --truth leaves out the rows whose label says no" {
	{ sed '1s/$/,y/; 2,$s/$/,1/' train.csv && sed '1d; s/$/,0/' test.csv; } >ones.csv
	sed 's/,1$/,True/; s/,0$/,false/' ones.csv >words.csv
	sed 's/,1$/,kept/; s/,0$/,dropped/' ones.csv >classes.csv
	"${QUICK[@]}" --loss ranking -o m.psm ones.csv
	"${QUICK[@]}" --loss ranking -o words.psm words.csv
	same m.psm words.psm
	equal "$(recall m.psm words.csv)" "$(recall m.psm train.csv)"
	"${MF[@]}" --loss logistic --passes 1 -o classes.psm classes.csv
	equal "$(recall classes.psm classes.csv)" "$(recall classes.psm train.csv)"
	run -1 ps-eval --top 2 --truth classes.csv m.psm
	[[ $output == *'classes.csv:2: label "kept": expected a number, or a word that'* ]]
	run -1 "${MF[@]}" words.csv
	[[ $output == *'the labels are True,false, and not ratings; give --loss logistic'* ]]
}

@test "of two items that a user clicked, that with the larger count or weight ranks higher" {
	awk 'BEGIN {
		print "user,item,n"
		for (u = 0; u < 40; u++)
			for (i = 0; i < 4; i++)
				print "u" u ",i" i "," (i == u % 4 ? 30 : 1)
	}' >rows.csv
	for option in --label --weight; do
		"${MF[@]}" --loss ranking $option n -o m.psm rows.csv
		head -n 41 rows.csv | sed '1!s/,.*/,/; 1s/,n//' | ps-eval --top 1 m.psm | cut -f 2 | xargs >best
		equal "$(<best)" 'i0 i1 i2 i3 i0 i1 i2 i3 i0 i1'
	done
}

@test "the bytes are the same from text or records, on any shards, threads and vector unit" {
	options=(--lanes 3 --batch 40 --negatives 15 --factors 8 --passes 3)
	"${MF[@]}" "${options[@]}" -o m.psm train.csv
	PS_VECTOR=portable ps-run -s 2 -w 2 "${MF[@]}" "${options[@]}" --threads 1 -o shards.psm train.csv
	same m.psm shards.psm
	"${QUICK[@]}" -o m.psm train.csv
	ps-partition --categorical user,item train.csv | "${QUICK[@]}" -o records.psm
	same m.psm records.psm
	"${QUICK[@]}" --passes 1 --checkpoint 50 --state state train.csv
	"${QUICK[@]}" --checkpoint 50 --state state --resume -o resumed.psm train.csv
	same m.psm resumed.psm
}

@test "--init learns new users from tomorrow's clicks, keeps the old, and adds to the counts" {
	"${QUICK[@]}" --passes 10 -o today.psm train.csv
	clicks 90 30 0 >tomorrow.csv
	clicks 90 30 1 >later.csv
	ps-worker --quiet --init today.psm -o m.psm tomorrow.csv
	holds "$(recall today.psm later.csv tomorrow.csv) < 0.3"
	holds "$(recall m.psm later.csv tomorrow.csv) > 0.9 && $(recall m.psm test.csv train.csv) > 0.9"
	near "$(ps-eval --predict m.psm <<<stranger,i7)" "log(1 + $(cat train.csv tomorrow.csv | grep -c ',i7$')) / 2"
}

@test "--validate writes the pass of the best NDCG, less what was seen, from a file or a pipe" {
	options=(--factors 3 --temperature 0.2 --validate test.csv --passes 30 --patience 2)
	ps-worker --model mf --categorical user,item "${options[@]}" --report report -o m.psm train.csv 2>log
	ndcg=$(ps-eval --top 20 --truth test.csv m.psm train.csv | figure ndcg)
	near "$(awk '/validation after/ { print $NF }' log | sort -g | tail -n 1)" "$ndcg"
	near "$(figure validation_loss report)" "1 - $ndcg"
	equal "$(figure passes report)" $(($(figure best_pass report) + 2))
	# shellcheck disable=SC2002 # a pipe
	cat train.csv | "${MF[@]}" "${options[@]}" -o piped.psm
	same m.psm piped.psm
}

@test "what ranking cannot use is refused with the cause" {
	refuses() {
		run "-$1" "${@:3}"
		[[ $output == *"$2"* ]]
	}
	sed '1s/$/,label/; 2,$s/$/,2/; 5s/2$/-1/' train.csv >rated.csv
	refuses 1 'rated.csv:5: label -1: expected a count of 0 or more' "${QUICK[@]}" --loss ranking rated.csv
	refuses 1 'the labels are buy,view' "${MF[@]}" --loss ranking <<<$'user,item,y\na,x,view\nb,x,buy'
	refuses 1 'no row has a user, an item, and a count' "${MF[@]}" <<<$'user,item,y\na,x,0\nb,x,0'
	refuses 1 'the row has no label' "${MF[@]}" --loss squared train.csv
	refuses 1 '--validate: its pairs are all in the inputs' "${QUICK[@]}" --validate train.csv train.csv
	clicks 90 9 1 >strangers.csv
	refuses 1 '--validate: none of its users is in' "${QUICK[@]}" --validate strangers.csv train.csv
	printf '%s\n' user,item u1,new >new.csv
	refuses 1 "--validate: none of its users' new items" "${QUICK[@]}" --validate new.csv train.csv
	refuses 2 '--negatives applies only to --loss ranking' "${MF[@]}" --negatives 9 rated.csv
	refuses 2 '--loss ranking applies only to --model mf' ps-worker --loss ranking rated.csv
	refuses 2 '--decay does not apply' "${MF[@]}" --decay 1 train.csv
	refuses 2 'needs at least 10' "${MF[@]}" --batch 9 --negatives 9 train.csv
	refuses 2 'give --top N --truth FILE' ps-eval "$FIXTURES/ranking-v1.psm" test.csv
}

@test "a ranking model of version 1 is read as before" {
	ps-eval --top 1 --user ann "$FIXTURES/ranking-v1.psm" - <<<$'ann,Up\nann,Cars' >got
	equal "$(cut -f 2 got)" Coco
	ps-eval --export small.psm "$FIXTURES/ranking-v1.psm"
	near "$(cut -f 3 got)" "$(python3 "$ROOT/test/tools/scorer.py" small.psm , <<<ann,Coco)"
}
