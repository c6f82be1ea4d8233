# shellcheck disable=SC2016,SC2154 # the copies and awk expand these; run sets variables
load ../lib/helpers

LDA=(ps-worker --model lda --topics 2 --passes 3)

# messages DOCUMENTS: each has 5 of one topic's words a0 to a9 or b0 to b9, which puts every one in a
# fifth of them.  "the" and "you" are in most, and each document has a word of its own.
messages() {
	awk -v documents="$1" -v seed=1 'function draw(n) { return (seed = seed * 16807 % 2147483647) % n }
	BEGIN {
		for (d = 0; d < documents; d++) {
			topic = draw(2) ? "a" : "b"
			for (n = 0; n < 5; n++) printf "%s%d ", topic, draw(10)
			print (draw(10) ? "the " : "") (draw(4) ? "you " : "") "own" d
		}
	}'
}

# words_of MODEL: all that have counts, on one line.
words_of() {
	ps-eval --top 9999 "$1" | cut -sf 2- | tr '\t' '\n' | sort -u | xargs
}

@test "raw text loses its common and rare words, and is then learned and scored as if it never had them" {
	messages 300 >raw.txt
	run -0 "${LDA[@]}" --format text -o m.psm raw.txt
	equal "${lines[0]}" 'ps-worker: left out 302 of 322 words: 2 common (the, you) and 300 in fewer than 3 documents'
	equal "$(words_of m.psm)" "$(echo a{0..9} b{0..9})"
	sed -E 's/ (the|you|own[0-9]+)//g' raw.txt >clean.txt
	"${LDA[@]}" --quiet --format text --min-df 1 --max-df 1 -o clean.psm clean.txt
	echo 'the own7' >>raw.txt
	echo >>clean.txt
	ps-eval --predict clean.psm clean.txt >expected
	ps-eval --predict m.psm raw.txt | same expected -
	equal "$(tail -n 1 expected)" '0.5 0.5'
	equal "$(ps-eval m.psm raw.txt | figure unknown_tokens)" $(($(wc -w <raw.txt) - 1500))
}

@test "planted topics keep all their words, and lose exactly the fillers and the rare" {
	# Topic 0 has half as many documents again, so of two topics its words are in most.
	while read -r topics documents; do
		awk -v topics="$topics" -v documents="$documents" -v seed=7 '
		function draw(n) { return int((seed = seed * 16807 % 2147483647) / 2147483647 * n) }
		BEGIN {
			for (d = 0; d < documents; d++) {
				topic = int(d % (2 * topics + 1) / 2) % topics
				for (n = 0; n < 20; n++) printf "t%dw%d ", topic, draw(6)
				for (f = 6; f <= 10; f++) if ((int(d / 5) + f) % 10 < f) printf "f%d f%d ", f, f
				if (documents >= 1000 && d % 7 == 0) printf "some "
				print "once" d, "twice" int(d / 2)
			}
		}' >in.txt
		"${LDA[@]}" --quiet --format text --passes 1 -o m.psm in.txt
		equal "$(words_of m.psm)" "$(grep -o 't[0-9]w[0-9]' in.txt | sort -u | xargs)"
	done <<-EOF
		2 50
		2 1000
		10 100
	EOF
}

@test "a language's function words go even from a few short documents, in pairs and in any column" {
	printf '%s\n' "Why isn't my bread rising?" 'How do I boil an egg?' 'What is in the 2 sauces?' >in.txt
	"${LDA[@]}" --quiet --format text -o m.psm in.txt
	equal "$(words_of m.psm)" 'boil bread egg rising sauces'
	"${LDA[@]}" --quiet --format text --ngrams 2 -o m.psm in.txt
	[[ $(words_of m.psm) == *'bread rising'* && $(words_of m.psm) != *'how do'* ]]
	printf '%s\n' id,q '1,Daß die Katze über uns ist' '2,Wo war der Hund für dich' >in.csv
	"${LDA[@]}" --quiet --words q --id id -o m.psm in.csv
	equal "$(words_of m.psm)" 'q=hund q=katze'
}

@test "the choice of words is the same from records, a pipe or a cluster, and after a resume" {
	messages 200 >raw.txt
	"${LDA[@]}" --quiet --format text -o text.psm raw.txt
	{ head -n 9 raw.txt; tail -n +10 raw.txt; } | "${LDA[@]}" --quiet --format text -o m.psm
	same text.psm m.psm
	ps-partition --format text -o raw.psr raw.txt
	"${LDA[@]}" --quiet -o m.psm raw.psr
	same text.psm m.psm
	ps-run -s 2 -w 3 "${LDA[@]}" --quiet --format text --lanes 1 -o m.psm raw.txt
	same text.psm m.psm
	"${LDA[@]}" --quiet --format text --passes 1 --checkpoint 9 --state saved raw.txt
	"${LDA[@]}" --quiet --format text --resume --state saved -o m.psm raw.txt
	same text.psm m.psm
	run -1 "${LDA[@]}" --format text --resume --state saved --min-df 2 raw.txt
}

@test "--min-df and --max-df are plain limits, and numbered words have no others" {
	# Word w is in w of the 10 documents that are not empty.
	awk 'BEGIN { for (d = 1; d <= 11; d++) { printf 0; for (w = d; w <= 10; w++) printf " %d:2", w; print "" } }' >in.svm
	while read -r expected limits; do
		# shellcheck disable=SC2086 # several words
		"${LDA[@]}" --quiet $limits -o m.psm in.svm
		equal "$(words_of m.psm | tr ' ' ,)" "$expected"
	done <<-EOF
		1,10,2,3,4,5,6,7,8,9
		3,4,5,6,7 --min-df 3 --max-df 0.7
		3,4,5 --min-df 0.3 --max-df 5
		10,9 --min-df 9
	EOF
	run -1 "${LDA[@]}" --min-df 11 -o none.psm in.svm
	[[ $output == *'in.svm: left out 10 of 10 words: 10 in fewer than 11 documents, so none remains'* && ! -e none.psm ]]
	# The second job on a cluster does not get the first one's words.
	ps-run sh -ec '"$@" --min-df 9; "$@" -o m.psm' - "${LDA[@]}" --quiet in.svm
	equal "$(words_of m.psm)" '1 10 2 3 4 5 6 7 8 9'
}

@test "--init keeps a model's words, and keeps its common ones out" {
	messages 200 >old.txt
	"${LDA[@]}" --quiet --format text -o old.psm old.txt
	printf '%s\n' 'you a1 new' 'b1 new' 'new' >new.txt
	ps-run -w 2 ps-worker --quiet --init old.psm --passes 1 -o m.psm new.txt
	equal "$(words_of m.psm)" "$(echo a{0..9} b{0..9} new)"
	ps-worker --quiet --init old.psm --passes 1 --max-df 2 --min-df 1 -o m.psm new.txt
	equal "$(words_of m.psm)" "$(echo a{0..9} b{0..9} you)"
}

@test "a tiny corpus, or one of nothing but common words, still has topics" {
	printf '%s\n' 'the cat dog cat' 'the dog pet cat' 'the tax vote law' >in.txt
	"${LDA[@]}" --quiet --format text -o m.psm in.txt
	equal "$(words_of m.psm)" 'cat dog law pet tax vote'
	printf 'a b c\n%.0s' {1..30} >in.txt
	run -0 "${LDA[@]}" --format text -o m.psm in.txt
	[[ $output == *'the common words are kept'* ]]
	equal "$(words_of m.psm)" 'a b c'
	printf 'w%d\n' {1..99} >in.txt
	"${LDA[@]}" --quiet --format text --report report in.txt
	equal "$(figure tokens report)" 99
}

@test "several labels, or a column's number, do not get in the way of words" {
	messages 100 >raw.txt
	sed 's/^/__label__x __label__y /' raw.txt >labelled.txt
	"${LDA[@]}" --quiet -o m.psm labelled.txt
	equal "$(words_of m.psm)" "$(echo a{0..9} b{0..9})"
	equal "$(ps-eval m.psm labelled.txt | figure tokens)" 500
	sed 's/^/ham\t/' raw.txt >table.tsv
	"${LDA[@]}" --quiet --format tsv --no-header -o m.psm table.tsv
	equal "$(words_of m.psm)" "$(echo a{0..9} b{0..9})"
}

@test "topics of short real texts are headed by their subjects" {
	need_data
	"${LDA[@]}" --quiet --topics 10 --passes 60 --format text --label 1 -o m.psm "$DATA/sms/SMSSpamCollection.gz"
	ps-eval --top 10 m.psm >top
	run -1 grep -wE 'i|to|you|a|the|in|and|is|me|for|it|my|your|of' top
	grep -w prize top | grep -w claim
}
