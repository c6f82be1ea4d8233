# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # the copies and awk expand these; run sets variables
load ../lib/helpers
load ../lib/cluster

LDA=(ps-worker --quiet --model lda)

teardown() {
	sighup_spawned
	common_teardown
}

# planted DOCUMENTS SEED: text in which each line mixes two of 8 topics.  Topic t has the words
# t0 to t11, such as "c7", and shares the last three with the next topic.
planted() {
	awk -v documents="$1" -v seed="$2" 'function draw(n) { return (seed = seed * 16807 % 2147483647) % n }
	BEGIN {
		while (documents--) {
			two[0] = draw(8); two[1] = draw(8)
			for (n = 20 + draw(30); n--;) {
				topic = two[draw(3) == 0]; word = draw(15)
				printf "%c%d%s", 97 + (topic + (word >= 12)) % 8, word < 12 ? word : word - 3, n ? " " : "\n"
			}
		}
	}'
}

# as_libsvm: such text, with the words numbered.
as_libsvm() {
	awk '{ printf "0"; for (i = 1; i <= NF; i++) printf " %d:1", 100 * index("abcdefgh", substr($i, 1, 1)) + substr($i, 2); print "" }'
}

# word_counts LIBSVM...: "word tokens" lines.
word_counts() {
	cat "$@" | tr ' ' '\n' | awk -F : 'NF == 2 { n[$1] += $2 } END { for (w in n) print w, n[w] }' | sort -n
}

# counts_of MODEL: the same from its topics, all of whose counts must be whole and not negative.
counts_of() {
	ps-cat "$1" | awk '$1 == "topics" {
		for (i = 3; i <= NF; i++) if ($i !~ /^[0-9]+$/) print "bad count", $i; else n[$2] += $i
		print $2, n[$2] }'
}

# bats test_tags=long
@test "on kos it reaches the likelihood with exact counts, through a shard's and a worker's death" {
	need_data
	kos=$DATA/kos/docword.kos.txt.gz
	passes=200 loss=8.23
	[ -z "$PS_TEST_SANITIZER" ] || passes=20 loss=10.5
	zcat "$kos" | awk 'NR > 3 { n[$2] += $3 } END { for (w in n) print w, n[w] }' | sort -n >truth
	spawn ps-run --state state -s 2 -w 2 -r 1 "${LDA[@]}" --topics 100 --alpha 0.1 --beta 0.01 \
		--passes $passes --report report -o m.psm "$kos" 2>log
	export PS_CLUSTER=$PWD/state
	wait_until clock_is_past 4
	signal KILL shard-1 worker-0
	ends_with 0 "$spawned"
	counts_of m.psm | same truth -
	[ "$(figure tokens report) $(figure rows report)" = "467714 $((3430 * passes))" ]
	holds "$(figure loss report) <= $loss"
	ps-eval --top 5 m.psm "$DATA/kos/vocab.kos.txt.gz" >top
	[ "$(wc -l <top)" -eq 100 ]
	grep -w iraq top | grep -w war
}

@test "planted topics are recovered as words, and new documents get their mixtures" {
	planted 1500 1 >train.txt
	ps-run -s 2 -w 2 sh -ec '"$@" -o m.psm train.txt; [ $PS_RANK = 1 ] || ps-eval --live --top 15 >live' - \
		"${LDA[@]}" --format text --topics 8
	ps-eval --top 15 m.psm | tee top | same live -
	# Each topic is one letter's twelve words, and the last three of the next letter's.
	for pair in ab bc cd de ef fg gh ha; do
		printf '%s\n' "${pair:0:1}"{0..11} "${pair:1}"{9..11} | sort | xargs
	done | sort >expected
	while read -ra words; do
		printf '%s\n' "${words[@]:1}" | sort | xargs
	done <top | sort | same expected -

	c=$(awk '/\tc0/ { print $1 + 1 }' top) f=$(awk '/\tf0/ { print $1 + 1 }' top)
	printf '%s\n' 'c1 c2 c3 c4 c5 c6 f1 f2 novel' '' | ps-eval --predict m.psm >mixtures
	holds "($(head -n 1 mixtures | cut -d ' ' -f "$c") - 6.1 / 8.8) ^ 2 < 1e-4"
	holds "($(head -n 1 mixtures | cut -d ' ' -f "$f") - 2.1 / 8.8) ^ 2 < 1e-4"
	[ "$(tail -n 1 mixtures)" = '0.125 0.125 0.125 0.125 0.125 0.125 0.125 0.125' ]
	# With the planted mixtures known it would be about 26; with none, 91.
	perplexity=$(planted 200 2 | ps-eval m.psm | figure perplexity)
	holds "$perplexity > 24 && $perplexity < 31"
	ps-eval --export small.psm m.psm
	head -n 9 train.txt >some.txt
	ps-eval --predict m.psm some.txt | tee mixtures | same - <(ps-eval --predict small.psm some.txt)
	predict small.psm <some.txt | paste -d ' ' - mixtures | finite |
		awk '{ for (k = 1; k <= 8; k++) if (($k - $(k + 8)) ^ 2 > 1e-10) exit 1 } NF != 16 { exit 1 }'
}

@test "mixtures and perplexity are what the format's sums give" {
	planted 200 1 | as_libsvm >train.svm
	{ planted 9 2 | as_libsvm; echo '0 5:2 101:3 999:1'; echo 0; } | ps-cat >test.svm
	"${LDA[@]}" --topics 19 --alpha 0.3 --beta 0.05 --passes 20 -o m.psm train.svm
	ps-eval --predict m.psm test.svm | finite >mixtures
	ps-eval m.psm test.svm >figures
	ps-cat m.psm | awk -v K=19 -v alpha=0.3 -v beta=0.05 '
		function phi(w, k) { return (n[w, k] + beta) / (total[k] + V * beta) }
		function chance(w,    k, sum) { for (k = 1; k <= K; k++) sum += theta[k] * phi(w, k); return sum }
		function infer(skip,    round, i, k, p, sum) {
			for (k = 1; k <= K; k++) theta[k] = 1 / K
			for (round = 0; round < 50; round++) {
				for (k = 1; k <= K; k++) next_theta[k] = alpha
				sum = K * alpha
				for (i = 0; i < tokens; i++) if (i % 2 != skip) {
					p = chance(token[i]); sum++
					for (k = 1; k <= K; k++) next_theta[k] += theta[k] * phi(token[i], k) / p
				}
				for (k = 1; k <= K; k++) theta[k] = next_theta[k] / sum
			}
		}
		$1 == "topics" { V++; known[$2]; for (k = 1; k <= K; k++) total[k] += n[$2, k] = $(k + 2) }
		FILENAME == "test.svm" {
			tokens = 0
			for (i = 2; i <= NF; i++) for (split($i, pair, ":"); pair[1] in known && pair[2]-- > 0;) token[tokens++] = pair[1]
			infer(2)
			getline line <"mixtures"
			if (split(line, ours, " ") != K) exit 1
			for (k = 1; k <= K; k++) if ((ours[k] - theta[k]) ^ 2 > 1e-8) exit 1
			for (half = 0; half < 2; half++) {
				infer(half)
				for (t = half; t < tokens; t += 2) { sum -= log(chance(token[t])); all++ }
			}
		}
		END { printf "perplexity\t%.8g\ntokens\t%d\n", exp(sum / all), all }' - test.svm >expected
	holds "($(figure perplexity figures) / $(figure perplexity expected) - 1) ^ 2 < 1e-9"
	equal "$(figure tokens figures)" "$(figure tokens expected)"
	[ "$(figure rows figures) $(figure unknown_tokens figures)" = '11 3' ]
}

@test "the likelihood is the formula's, at the end and as it goes" {
	# No two documents share a word, so the words' counts tell the documents' too.
	awk 'BEGIN { for (d = 1; d <= 30; d++) print 0, 10 * d ":" d, 10 * d + 1 ":3", 10 * d + 2 ":" 70 * d }' >train.svm
	ps-worker --model lda --topics 5 --alpha 0.5 --beta 0.25 --burn-in 0 --lanes 3 --passes 10 --report report -o m.psm train.svm
	expected=$(ps-cat m.psm | awk '
		function rising(n, x,    sum) { while (n-- > 0) sum += log(x + n); return sum }
		$1 == "topics" { for (k = 3; k <= NF; k++) {
			sum += rising($k, 0.25); total[k] += $k; doc_topic[int($2 / 10), k] += $k; size[int($2 / 10)] += $k } }
		END {
			for (k in total) sum -= rising(total[k], 90 * 0.25)
			for (i in doc_topic) sum += rising(doc_topic[i], 0.5)
			for (d in size) sum -= rising(size[d], 5 * 0.5)
			printf "%.6f", sum
		}')
	holds "($(figure log_likelihood report) - ($expected)) ^ 2 < 1e-6"
	holds "($(figure loss report) + ($expected) / $(figure tokens report)) ^ 2 < 1e-12"

	ps-worker --model lda --topics 5 --alpha 0.5 --beta 0.25 --burn-in 0 --lanes 3 --passes 11 train.svm 2>log
	[ "$(awk '$1 ~ /^[0-9]+$/ { print $1 }' log | xargs)" = '1 5 10' ]
	holds "($(awk '$1 == 10 { print $2 }' log) + $(figure loss report)) ^ 2 < 1e-4"
}

@test "at staleness 0 the model is the same on any cluster and vector unit, and after a resume" {
	planted 300 1 >train.txt
	options=(--format text --topics 90 --burn-in 4 --lanes 3 --batch 45 --seed 7 train.txt)
	"${LDA[@]}" --passes 12 -o alone.psm "${options[@]}"
	PS_VECTOR=portable ps-run -s 3 -w 2 -r 1 --ranges 8 "${LDA[@]}" --filters keys,zeros,lz4 --passes 12 -o cluster.psm "${options[@]}"
	same alone.psm cluster.psm
	"${LDA[@]}" --passes 5 --checkpoint 100 --state saved -o resumed.psm "${options[@]}"
	differ alone.psm resumed.psm
	for _ in more none; do
		ps-run --state saved -s 2 "${LDA[@]}" --passes 12 --checkpoint 100 --resume -o resumed.psm "${options[@]}"
		same alone.psm resumed.psm
	done
	run -1 "${LDA[@]}" --passes 12 --state saved --resume --alpha 1 "${options[@]}"
	"${LDA[@]}" --passes 12 -o other.psm "${options[@]}" --seed 8
	differ alone.psm other.psm
}

ended_or_past() {
	gone "$spawned" || clock_is_past "$1" 2>/dev/null
}

# start_with_frozen_worker OPTION...: a job on train.svm whose worker 1 is frozen in the first half of its $passes
# passes.  A job that outruns that is started again with more.
start_with_frozen_worker() {
	export PS_CLUSTER=$PWD/state
	for ((passes = 100; ; passes *= 2)); do
		rm -rf state
		spawn ps-run --state state -s 2 -w 3 -r 1 "${LDA[@]}" "$@" --passes $passes -o m.psm train.svm 2>log
		wait_until ended_or_past 8
		signal STOP worker-1 && ! ended_or_past $((2 * passes)) && stat_is phase running && return
		signal CONT worker-1 || true
		ends_with 0 "$spawned"
	done
}

@test "at staleness 0 deaths, a stop and a resume change no byte" {
	planted 300 1 | as_libsvm >train.svm
	options=(--topics 12 --lanes 3 --batch 25)
	start_with_frozen_worker "${options[@]}" --checkpoint 1000
	clock=$(stat_of clock)
	signal KILL worker-1 shard-0
	wait_until ended_or_past $((clock + 4))
	kill -TERM "$spawned" || true
	wait_until gone "$spawned"
	unset PS_CLUSTER
	"${LDA[@]}" "${options[@]}" --passes $passes --state state --resume --report report -o m.psm train.svm
	"${LDA[@]}" "${options[@]}" --passes $passes --report baseline -o baseline.psm train.svm
	holds "$(figure steps report) <= $(figure steps baseline) - $clock"
	same baseline.psm m.psm
}

@test "above staleness 0 a worker's death leaves the counts exact" {
	planted 300 1 | as_libsvm >train.svm
	start_with_frozen_worker --topics 8 --batch 25 --staleness 2 --report report
	head -n 20 train.svm | ps-eval --live >live
	signal KILL worker-1
	ends_with 0 "$spawned"
	holds "$(figure unknown_tokens live) == 0 && $(figure perplexity live) < 110"
	word_counts train.svm | same - <(counts_of m.psm)
	holds "$(figure max_staleness report) <= 2 && $(figure rows report) == $passes * 300"
	unset PS_CLUSTER
	ps-run -w 2 "${LDA[@]}" --lanes 5 --staleness inf --passes 10 -o m.psm train.svm
	word_counts train.svm | same - <(counts_of m.psm)
}

@test "traffic does not grow with the topics, and a long document is counted" {
	planted 300 1 | as_libsvm >train.svm
	seq 5000 | sed 's/.*/0 1&000:1/' >>train.svm
	for passes in 2 3; do
		"${LDA[@]}" --topics 2000 --passes $passes --report report train.svm
		bytes[passes]="$(figure bytes_pulled report) + $(figure bytes_pushed report)"
	done
	holds "${bytes[3]} - (${bytes[2]}) < 5000 * 2000 * 4 / 100"
	printf '0 1:200000\n0 2:200000 3:5\n' >large.svm
	"${LDA[@]}" --topics 2 --passes 2 -o m.psm large.svm
	word_counts large.svm | same - <(counts_of m.psm)
}

@test "--init adds documents to a model, whose topics keep their places" {
	planted 1000 1 | as_libsvm >old.svm
	planted 300 2 | as_libsvm >new.svm
	echo '0 9999:4' >>new.svm
	"${LDA[@]}" --topics 8 -o old.psm old.svm
	ps-run -s 2 -w 2 ps-worker --quiet --init old.psm --passes 10 -o new.psm new.svm
	word_counts old.svm new.svm | same - <(counts_of new.psm)
	for model in old new; do
		ps-eval --top 12 $model.psm | tr '\t' '\n' | awk '/^.00$/ { print int((NR - 1) / 13), $0 }' >$model
	done
	same old new
	[ "$(ps-cat new.psm | awk '$1 == "totals" { print $NF }')" -eq 97 ]
	run -2 ps-worker --init old.psm new.svm
	run -2 "${LDA[@]}" --init old.psm --topics 9 new.svm
}

@test "a word that never occurs, empty documents and empty lanes are fine" {
	printf '%s\n' 4 5 5 '1 1 3' '1 2 1' '3 2 0' '3 4 2' '3 5 0' >docword
	printf '%s\r\n' $'\xef\xbb\xbfant' 'bee ' cow doe elk >vocabulary
	ps-run -w 3 "${LDA[@]}" --format docword --topics 3 --lanes 6 --passes 5 -o m.psm docword
	[ "$(counts_of m.psm | xargs)" = '1 3 2 1 4 2' ]
	[ "$(ps-eval --top 9 m.psm vocabulary | cut -sf 2- | tr '\t' '\n' | sort -u | paste -sd ,)" = ant,bee,doe ]
	[ "$(ps-eval --predict --format docword m.psm docword | wc -l)" -eq 4 ]
	run -1 ps-eval --top 9 m.psm <(head -n 3 vocabulary)
	[[ $output == *"has 3 lines, and the model has a word with the number 4" ]]

	"${LDA[@]}" --format ldac --topics 2 -o m.psm <<<$'2 0:2 2:1\n0'
	[ "$(ps-eval --top 9 m.psm vocabulary | cut -sf 2- | xargs -n 1 | sort -u | xargs)" = 'ant cow' ]
	long=x$(printf 'é%.0s' {1..40})
	printf '%s\n' id,body "7,Hello $long" >notes.csv
	"${LDA[@]}" --id id --words body --topics 2 -o m.psm notes.csv
	ps-eval --top 2 m.psm | tr '\t' '\n' | grep -x "body=x$(printf 'é%.0s' {1..28})\.\.\."
	[[ $(ps-eval --predict m.psm notes.csv) == 0.*' '0.*$'\t7' ]]
}

@test "a model and a checkpoint of version 1 are read as before" {
	[ "$(ps-eval --top 3 "$FIXTURES/topics-v1.psm" | cut -f 2- | sort | xargs)" = 'cat dog pet tax law vote' ]
	cp -r "$FIXTURES/topics-v1" checkpoint-1
	printf '%s\n' 'cat dog cat pet' 'dog cat' 'tax vote law tax' 'law tax' |
		"${LDA[@]}" --format text --topics 2 --burn-in 0 --passes 30 --state . --resume --report report -o m.psm
	same <(counts_of "$FIXTURES/topics-v1.psm") <(counts_of m.psm)
	[ "$(figure steps report)" -eq 10 ]
}

@test "ps-cat prints a count above 2^24 in full" {
	ps-run sh -ec 'ps-kv load "$0"; printf "1 16777216 0\n1 1 0\n" | ps-kv push topics; ps-kv save m.psm' \
		"$FIXTURES/topics-v1.psm"
	ps-cat m.psm | grep -x $'topics\t1\t16777217 0'
}

@test "what is no count, and options that do not apply, are refused" {
	"${LDA[@]}" --passes 1 -o m.psm <<<'0 1:1'
	for value in -1 0.5; do
		for program in "${LDA[*]}" 'ps-eval m.psm' 'ps-eval --predict m.psm'; do
			# shellcheck disable=SC2086 # several words
			run -1 $program <<<$'0 1:1\n0 2:'"$value"
			[[ $output == *":2: value $value: a topic model takes counts of words"* ]]
		done
	done
	run -1 "${LDA[@]}" <<<'0 1:1e9'
	[[ $output == *":1: a document of 1000000000 tokens"* ]]
	run -1 "${LDA[@]}" --format libsvm -o none.psm <<<$'0\n0 1:0'
	[[ $output == *"no words to learn from" && ! -e none.psm ]]
	run -1 ps-eval m.psm <<<'0 2:1'
	[[ $output == *"none of its words is in the model" ]]
	for option in '--loss hinge' '--solver sgd' '--l2 1' --shuffle '--topics 1' '--topics 32768' '--alpha 0' \
		'--beta -1' '--filters q8' '--width 9' '--hidden 9'; do
		echo "$option"
		# shellcheck disable=SC2086 # several words
		run -2 "${LDA[@]}" $option <<<'0 1:1'
	done
	run -2 ps-worker --burn-in 0 <<<'0 1:1'
	run -2 ps-worker --topics 10 <<<'0 1:1'
	run -2 ps-worker --init m.psm --passes 1 --solver sgd <<<'0 1:1'
}
