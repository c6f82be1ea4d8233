# A value has one key, however it is spelled or encoded.
# shellcheck disable=SC2016,SC2154 # a dollar is data here; run sets $stderr
load ../lib/helpers
load ../lib/text

# keys OPTION CELL...: the features of each cell, in a column of that kind.
keys() {
	{ printf 'y\ta\n' && printf '1\t%s\n' "${@:2}"; } >in.tsv
	ps-cat "$1" a in.tsv >keys.txt
	cut -s -d ' ' -f 2- keys.txt
}

# same_features OPTION CELL...: they all give the same features, and some.
same_features() {
	keys "$@" >features
	[ "$(uniq -c features | awk '{ print $1 }')" = $(($# - 1)) ]
}

# distinct_features CELL...: as categories, no two are alike.
distinct_features() {
	keys --categorical "$@" >features
	[ "$(sort -u features | wc -l)" = $# ]
}

# amounts CELL...: their values, as numbers.
amounts() {
	keys --numeric "$@" | cut -d : -f 2 | xargs
}

@test "a category is the same in any spelling of its number, case or composition" {
	same_features --categorical 7 7.0 007 +7 7e0 7.000e+00 70.0e-1
	same_features --categorical 0 -0 0.00 000
	same_features --categorical 0.05 .050 5.0E-2
	same_features --categorical 1234.5 1,234.50 '$1,234.50' '1 234,50'
	same_features --categorical True true TRUE
	same_features --categorical Straße STRASSE
	same_features --categorical Việt $'VIE\xcc\xa3\xcc\x82T'
	same_features --lists 'a|B|7' 'b; 7.0; A' '7,a,b' '["a", "b", 7]' "['A', 'b', '007', None]"
	same_features --words 'Ǆ Straße, ԱԲ' 'աբ ǆ STRASSE'
}

@test "long and hexadecimal ids stay apart" {
	distinct_features 12345678901234567890123 12345678901234567890124 9007199254740993 9007199254740992
	distinct_features 1e345678 2e345678 00012345 1e000005 00100000 0e123456 00000000 001234e1 00012340 10e2 1000
	distinct_features 7 -7 70 0.7 1.2.10 1.02.10
	reads 'y,a\n1,1e345678\n0,00012345\n1,12345678\n0,87654321\n' \
		'1 a=1e345678:1\n0 a=00012345:1\n1 a=12345678:1\n0 a=87654321:1\n'
}

@test "numbers may have thousands marks, units and brackets, as labels and weights may" {
	[ "$(amounts 1,234.50 '$1,234.50' 12% '(5)' '-€7' '$(2.5)' 3.5- 1,200 "1'000")" = \
		'1234.5 1234.5 12 -5 -7 -2.5 -3.5 1200 1000' ]
	[ "$(amounts '1 234,50' '1.234,5 €' 1.200 1,200 0,5)" = '1234.5 1234.5 1200 1.2 0.5' ]
	reads 'y,w\n"$1,200.5","1,000"\n(3),50%\n' '1200.5 # weight=1000\n-3 # weight=50\n' --weight w
}

@test "the decimal mark is told by all of a file" {
	{ echo 'y;a' && repeat 400 '1;1.250' && echo '0;2,5'; } >in.csv
	ps-cat --names in.csv | uniq >got
	printf '1\ta:1250\n0\ta:2.5\n' | same - got
}

@test "a word for missing gives no feature, in a column of any kind" {
	for kind in numeric categorical words lists times; do
		keys --$kind NA N/A NaN null None '<NA>' NaT '#N/A' '?' '\N' NULL nan '' >features
		[ ! -s features ]
		[ "$(wc -l <keys.txt)" = 13 ]
	done
}

@test "one day or time in any spelling is one value" {
	for kind in --categorical --times; do
		same_features $kind 2024-03-04 2024/3/4 2024-03-04T00:00:00Z 04.03.2024 04.03.24 '4 March 2024' \
			'Mar 4, 2024' 04-MAR-24 'Monday, March 4th, 2024' '2024-03-04 12:00 AM'
		same_features $kind '2024-03-25 14:05' 2024-03-25T14:05:00.000+02:00 '3/25/24 2:05 PM' \
			'25 Mar 2024 14:05:00 GMT' 'Mon Mar 25 14:05:00 2024' '25/Mar/2024:14:05:00 -0700'
	done
	distinct_features 2024-03-04 2024-04-03 '2024-03-04 00:01' '2024-03-04 00:01:00.5' 2023-02-29 2023-03-01
}

@test "day and month are ordered by the whole file, then by the model, or else get a message" {
	{ echo y,d && repeat 400 1,03/04/2024; } >ambiguous.csv
	{ cat ambiguous.csv && echo 0,25/12/2024; } >days.csv
	{ cat ambiguous.csv && echo 0,12/25/2024; } >months.csv
	[ "$(ps-cat --names days.csv | grep -c 'd=month 4:1')" = 400 ]
	[ "$(ps-cat --names months.csv | grep -c 'd=month 3:1')" = 400 ]
	ps-partition days.csv months.csv | ps-cat --names >both
	[ "$(grep -c 'd=month 4:1' both) $(grep -c 'd=month 3:1' both)" = '400 400' ]
	for option in --times --categorical; do
		run -1 --separate-stderr ps-cat $option d ambiguous.csv
		says '*:2: column "d": "03/04/2024": the day or the month may come first*YYYY-MM-DD*'
	done
	train -o m.psm days.csv
	printf 'd\n2024-04-03\n2024-03-04\n' | ps-eval --predict m.psm >wanted
	printf 'd\n03/04/2024\n04/03/2024\n' | ps-eval --predict m.psm | same - wanted
	[ "$(uniq wanted | wc -l)" = 2 ]
}

@test "names keep their spelling, and a user is found by any" {
	printf 'u,i,y\nAnn,Tea,5\nAnn,Jam,1\n007,Tea,1\n007,Jam,5\n' >in.csv
	train --model mf --categorical u,i --passes 20 -o m.psm in.csv
	for pair in Ann:ANN 007:7.0; do
		ps-eval --top 2 --user "${pair%:*}" m.psm >best
		cut -f 2- best >"${pair%:*}"
		ps-eval --top 2 --user "${pair#*:}" m.psm | cut -f 2- | same - "${pair%:*}"
	done
	grep -q Tea Ann
	differ Ann 007
}

@test "other encodings are read with --encoding, and else refused with its name" {
	printf 'y,город\n1,Москва\n0,Тверь\n' >clean.csv
	ps-cat clean.csv >wanted
	for encoding in CP1251 UTF-16 UTF-16LE UTF-16BE UTF-32 UTF-32BE; do
		iconv -f UTF-8 -t $encoding clean.csv >in.csv
		gzip <in.csv | ps-cat --encoding $encoding | same - wanted
		run -1 --separate-stderr ps-cat in.csv
		says 'ps-cat: in.csv:*--encoding*'
	done
	train -o clean.psm clean.csv
	train --encoding UTF-32BE -o m.psm in.csv
	same clean.psm m.psm
	ps-partition clean.csv | ps-cat --encoding UTF-16 | same - wanted
	ps-cat m.psm >weights
	ps-cat --encoding UTF-16 m.psm | same - weights
	refuses '1 |a x\n1 |a caf\xe9\n' ':2: "\\xe9": this is not UTF-8*--encoding'
	refuses 'y,a\n1,\x81\n' ': byte 6: this is not CP1252*' --encoding CP1252
	run -2 ps-cat --encoding none clean.csv
}

@test "models and records of version 1 keep their keys, and are trained on" {
	for kind in csv txt vw; do
		stem=$FIXTURES/spellings-v1/$kind
		for input in "$stem.in" "$stem.psr"; do
			ps-eval --predict "$stem.psm" "$input" | same - "$stem.predictions"
		done
		ps-partition "$stem.psr" | ps-cat --names | same - "$stem.rows"
		train --init "$stem.psm" -o text.psm "$stem.in"
		train --init "$stem.psm" -o records.psm "$stem.psr"
		same text.psm records.psm
		ps-cat "$stem.psm" | cut -f 1,2 >keys
		ps-cat text.psm | cut -f 1,2 | same - keys
	done
}

@test "records of tables do not mix across versions, but those of vw do" {
	stem=$FIXTURES/spellings-v1
	ps-partition --words say --ngrams 2 "$stem/csv.in" >new.psr
	run -1 --separate-stderr ps-eval "$stem/csv.psm" new.psr
	says '*keys of version 2*those of version 1; give their text*'
	run -1 --separate-stderr ps-partition -o parts new.psr "$stem/csv.psr"
	says '*keys of version 1*convert their text again*'
	ps-partition "$stem/vw.in" | ps-eval --predict "$stem/vw.psm" | same - "$stem/vw.predictions"
}
