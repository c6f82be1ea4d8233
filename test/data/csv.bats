# CSV, TSV and Hive's text.
# shellcheck disable=SC2016,SC2154 # a child shell expands these; run sets $stderr
load ../lib/helpers
load ../lib/learning
load ../lib/text

CLEAN='y,Size,home town\nyes,1.5,Zürich\nno,-20,"a, ""b"""\nno,,Köln\n'

# same_records TEXT: it gives the rows of $CLEAN.
same_records() {
	printf '%b' "$1" >in.txt
	ps-cat in.txt | same - clean.txt
}

@test "numbers, categories, missing cells and words as labels" {
	reads "$CLEAN" 'yes Size:1.5 home town=Zürich:1\nno Size:-20 home town=a, "b":1\nno home town=Köln:1\n'
	reads '1,0,a\n0,7,\\N\n1,?,?\n0,NA,NA\n' '1 2:0 3=a:1\n0 2:7\n1\n0\n' --label 1
	reads '1\x01\\N\x01"a,b\n0\x012\x01\\N\n' '1 3="a,b:1\n0 2:2\n' --label 1
	reads 'y,a\r\n1,"x\r\n\r\nz"\r\n0,5" nail\r\n' '1 a=x\\n\\nz:1\n0 a=5" nail:1\n'
	reads 'y\ta\n1\t"x" z\n' '1 a="x" z:1\n' --no-quotes
	reads 'y:a\n1:2,3\n' '1 a=2,3:1\n' --delimiter : --categorical a
}

@test "a file as it is really saved gives the clean file's rows" {
	printf '%b' "$CLEAN" >clean.csv
	ps-cat clean.csv >clean.txt
	same_records "${CLEAN//\\n/\\r\\n}"
	same_records "${CLEAN//\\n/\\r}"
	same_records "\xef\xbb\xbf${CLEAN%\\n}"
	same_records 'sep=;\ny;Size;home town\nyes;1,5;Zürich\nno;-20;"a, ""b"""\nno;;Köln\n'
	same_records 'Y\tSIZE\tHome_Town\nyes\t1.5\tZürich\nno\t-20\t"a, ""b"""\nno\t\tKöln\n'
	same_records ' y , Size , home town\nyes , 1.5\xc2\xa0, Zürich \nno, -20 , "a, ""b""" \nno, ,Köln\n'
	same_records 'Towns, in all\n\nA report,,\n,,\ny,Size,home town\n\nyes,1.5,Zürich,\n,,\nno,-20,"a, ""b"""\nno,,Köln\n\n'
	same_records '"",home town,y,Size\n1,Zu\xcc\x88rich,yes,1.5\n2,"a, ""b""",no,\xe2\x88\x9220\n3,Köln,no,\n'
	for encoding in UTF-16 UTF-16LE UTF-16BE WINDOWS-1252; do
		iconv -f UTF-8 -t $encoding clean.csv | ps-cat --encoding $encoding | same - clean.txt
	done
	printf '\xef\xbb\xbf' | cat - clean.csv >marked.csv
	cat marked.csv marked.csv | ps-cat | same - <(cat clean.txt clean.txt)
	reads 'y,a\n1,2,\n0,3,\n' '1 a:2\n0 a:3\n'
	reads 'y,a,\n1,2\n0,3\n' '1 a:2\n0 a:3\n'
	reads 'The title\n1,2,a\n0,3,b\n' '1 2:2 3=a:1\n0 2:3 3=b:1\n' --label 1
	reads 'The title,,\n1,2,a\n0,3,b\n' '1 2:2 3=a:1\n0 2:3 3=b:1\n' --label 1
	reads 'yes,,\nno,3,b\n' 'yes\nno 2:3 3=b:1\n' --label 1
}

@test "a last row of totals is not learned as data" {
	local rows='shop,sold\nnorth,1.5\nsouth,2.5\n' word
	for word in Total TOTALS 'Grand Total'; do
		printf '%b' "$rows$word,4\n,\n" >in.csv
		run -1 ps-worker --label sold -o m.psm in.csv
		[[ $output == *'in.csv:4: row "'*'looks like the totals of the others'* ]]
	done
	ps-worker --label sold --max-bad 1 -o m.psm in.csv
	run -1 ps-eval m.psm in.csv
	[[ $output == *'looks like the totals'* ]]
	printf '%b' "${rows}Total,4\n" >in.csv
	[ "$(ps-eval --predict m.psm in.csv | wc -l)" -eq 3 ]
	printf '%b' "${rows}Total,4\neast,3\nTotal,7\n" >in.csv
	ps-worker --label sold -o m.psm in.csv
	ps-eval m.psm in.csv | grep -x 'rows.5'
}

@test "what is ambiguous or wrong gets a message that names the cause" {
	refuses 'y,a\n1,2\n0,3\n1,4x\n0,5\n' ":4: column \"a\": \"4x\": expected a number*--categorical 'a'"
	refuses 'y;a\n1;25\n0;1.200\n' ':3: column "a": "1.200": this mark may part thousands*'
	refuses 'y,a\n1,2\n1,1e39\n' ':3: column "a": "1e39": too large*'
	refuses 'y,a\n1,2\n1,inf\n' ':3: column "a": "inf": expected a finite number*'
	refuses 'y,a,b\n1,2,3\n0,4\n' ':3: row "0,4": expected 3 cells, and found 2'
	refuses 'y,a\n1,2\n0,4,5\n0,1\n' ':3: row "0,4,5": expected 2 cells, and found 3'
	refuses 'y,a\n1,2\n,4\n' ':3: column "y": "": the label is missing'
	refuses 'y,a\n1,b\n0,"c\n1,d\n' ':3: a quote opens in this row, and is never closed*--no-quotes*--format text'
	refuses 'y,a\n1,b\n0,"c" d\n' ':3: column 2: *expected the closing quote*'
	refuses 'y,a\n1,b\n0,c\0\n' ':3: a NUL byte*'
	refuses 'a;b\nc;d\n\0;\n' ':3: a NUL byte*'
	refuses 'name,2019\nAnn,1\n' ': --label "income": no such column among the 2: name, 2019; *from 1 to 2' --label income
	refuses 'y,a\n"r1",1,2\n"r2",0,3\n' ':2: this row has one cell more than the header*' --header
	refuses 'y,a\n1,2\ny,a,b\n1,2,3\n0,1,2\n' ':2: this row of numbers stands above the header*'
	refuses '1;2;3\n0,4,5\n1,6,7\n' ':1: row "1;2;3": expected 3 cells*'
	refuses 'y,a,A\n1,2,3\n' ': columns 2 and 3 are both named "A"*--ignore 3'
	refuses 'total,2019\n1,2\n3,4\n' ":1: this row may be the columns' names or data*"
	refuses 'y,w\n1,-1\n' ':2: column "w": "-1": expected a weight*' --weight w
	refuses 'y,a\n' ': no rows'
	refuses '% about\n@RELATION r\n@attribute a real\n@DATA\n1,2\n' ': this looks like ARFF*'
	[ "$(sh -c "${stderr##* through }" <in.txt)" = 1,2 ]
	refuses '1 2.5 3\n' ":1: feature *--delimiter ' '"
	refuses '\xff\xfey\0,\0a\0\n\0001\0,\0002' ': byte 12: truncated within a character of UTF-16*' --encoding UTF-16
	reads 'total,2019\n1,2\n' '1 2019:2\n' --header --label 1
}

@test "spaces that line columns up are one delimiter" {
	reads ' y    a  b\n 1  2.5 13\n 0 12.5  3\n' '1 a:2.5 b:13\n0 a:12.5 b:3\n' --delimiter ' '
	reads 'y a  b\n1 ""  "x  z"\n0  2 w \n' '1 b=x  z:1\n0 a:2 b=w:1\n' --delimiter ' '
}

@test "a header may start as bzip2 data does" {
	reads 'BZh,y\n2,1\n' '1 BZh:2\n'
}

@test "a column's kind is inferred once, not cell by cell" {
	reads '1,12345678\n0,68fd1e64\n1,12e45678\n0,12345678\n' \
		'1 2=12345678:1\n0 2=68fd1e64:1\n1 2=12e45678:1\n0 2=12345678:1\n' --label 1
	{ echo y,zip; seq -f 1,%g 5000; echo 0,SW1A; } >late.csv
	run -1 --separate-stderr sh -c 'ps-partition --part 2/3 late.csv >out.psr'
	says "*late.csv:5002: column \"zip\": \"SW1A\": *--categorical 'zip'"
	ps-partition --categorical zip --part 0/3 late.csv | ps-cat --names | grep -x $'1\tzip=1:1'
}

@test "options choose columns by name, number or range, and cross them" {
	table='n,y,a,b,c,w,say\nr1,1,2,x,5,0.5,Go go west\nr2,0,3,,6,1,\n'
	reads "$table" '1 # weight=0.5 id=r1 a:b=2:x:1 a=2:1 b=x:1 say=go:2 say=west:1\n0 # id=r2 a=3:1\n' \
		--id n --categorical A --cross 3:b --ignore c --weight 6 --words say
	reads 'y,a,a\n1,2,3\n' '1 a:3\n' --ignore 2
	reads "$table" 'r1 y:1\nr2 y:0\n' --label n --ignore 3-7
	for options in '--cross a:b' '--cross b' '--label a --ignore a' '--label y --label a' \
		'--format vw --label 1' '--label-file in.txt' '--delimiter ab' '--ngrams 9'; do
		read -ra options <<<"$options"
		run -2 ps-partition -o parts "${options[@]}" in.txt
	done
	run -2 --separate-stderr ps-partition -o parts --label 1 <<<'1 2:1'
	says '*--label does not apply to format libsvm*'
}

@test "ps-partition says what it understood" {
	printf 'Towns\ny;Size;home town\nyes;1,5;A\nno;2;B\nno;;A\n' | ps-partition 2>summary >/dev/null
	same - summary <<-'E'
		ps-partition: a table of 3 columns, with a header, parted by ";", with decimal commas; 1 line above it passed over
		ps-partition:   numbers: Size; categories: home town; label: y
		ps-partition:   missing: Size 33.3%; distinct: home town 2
		ps-partition: 3 rows, 5 entries, labels yes (1), no (2); 0.0 MB in 1 part
	E
}

@test "bad rows within the budget are counted and shown, once" {
	{ echo n,y,a; seq 40 | awk '{ print $1 "," $1 % 2 "," ($1 % 20 ? $1 : "oops") }'; echo 1; } >in.csv
	run -0 --separate-stderr ps-partition --max-bad 3 -o good in.csv
	says '*skipped in.csv:21: column "a": "oops"*in.csv:41:*in.csv:42: row*3 bad rows skipped*38 rows*'
	run -0 --separate-stderr train --max-bad 3 --passes 3 --report report -o m.psm in.csv
	says '*: 3 bad rows skipped'
	[ "$(figure rows report)" = 114 ]
	run -0 --separate-stderr ps-eval --max-bad 3 m.psm in.csv
	says '*: 3 bad rows skipped'
	run -1 --separate-stderr train --max-bad 2 in.csv
	says '*in.csv:42: *more bad rows than --max-bad 2'
	run -2 ps-eval --predict --max-bad 3 m.psm in.csv
	refuses 'y,a\n1,"b\n0,c\n1,"d"\n' ':2: column 2: *closing quote*' --max-bad 9
}

@test "columns match by name, and no label is needed to predict" {
	printf 'y,a,b\n1,2,3\n0,4,1\n' | train -o m.psm
	wanted=$(printf 'y,a,b\n1,2,3\n' | ps-eval --predict m.psm)
	holds "$wanted > 0.5"
	for text in 'b,a\n3,2\n' 'B;y;A\n3,0;;2\n' '2,3\n' '0,2,3\n'; do
		[ "$(printf '%b' "$text" | ps-eval --predict m.psm)" = "$wanted" ]
	done
	[ "$(printf 'b,a\n3,2\n' | ps-partition | ps-eval --predict m.psm)" = "$wanted" ]
	[ "$(printf 'b,who,a\n3,"Ann\tB",2\n' | ps-eval --predict --id who m.psm)" = "$wanted"$'\tAnn\\tB' ]
	printf 'b,a,truth\n3,2,1\n' | ps-eval --label truth m.psm | grep -x $'accuracy\t1'
	for fault in 'y,a\n1,2\n:no column is named "b"' 'b,a\n3,2\n:no column is named "y"*--label' \
		"y,a,b,c\n1,2,3,4\n:column \"c\" is not in the model*--ignore 'c'" \
		'1,2,3,4\n:4 columns, but the model*has 3' 'y,a,b\n1,x,3\n:2: column "a": "x"'; do
		run -1 --separate-stderr ps-eval m.psm < <(printf '%b' "${fault%%:*}")
		says "ps-eval: standard input:*${fault#*:}*"
	done
	printf 'y,a,b\n1,x,3\n' | ps-partition >in.psr
	run -1 --separate-stderr ps-eval m.psm < <(cat in.psr)
	says "*column \"a\" holds categories in these records, but numbers*--numeric 'a'"
	echo 1 1:1 | ps-partition >in.psr
	run -1 --separate-stderr ps-eval m.psm < <(cat in.psr)
	says '*these records come from format libsvm, but the model or the first input from csv'
	run -2 ps-eval --categorical a m.psm <<<'1,2,3'
}

@test "later files may order their columns otherwise, or lack the header" {
	mkdir in
	printf 'y,a,b\n1,2,x\n' >in/1
	printf 'b\tY\ta\nz\t0\t3\n' >in/2
	printf '1,4,x\n' >in/3
	touch in/0
	same <(named in) <(printf '%s\n' '1 a:2 b=x:1' '0 a:3 b=z:1' '1 a:4 b=x:1')
	printf 'y,a,c\n1,2,x\n' >in/4
	run -1 --separate-stderr ps-partition -o parts in
	says 'ps-partition: in/4: no column is named "b"*'
}

@test "text, records, lanes and workers give the same model" {
	planted_table 3000 1 >in.csv
	options=(--label rich --cross job:town --weight w --passes 2)
	train "${options[@]}" -o text.psm in.csv
	ps-partition "${options[@]:0:6}" in.csv | train --passes 2 -o records.psm
	same text.psm records.psm
	train "${options[@]}" --shuffle --lanes 3 -o alone.psm in.csv
	ps-run -s 2 -w 2 ps-worker "${options[@]}" --shuffle --lanes 3 -o cluster.psm in.csv
	same alone.psm cluster.psm
	ps-run -w 2 sh -c 'ps-partition --label rich --part $PS_RANK/2 in.csv | ps-worker -o piped.psm'
	planted_table 500 2 >test.csv
	holds "$(scored accuracy piped.psm test.csv) > 0.85"
	# The model says how to read the rows that it goes on with.
	train --label rich --batch 8 --passes 2 -o whole.psm test.csv
	train --label rich --batch 8 -o m.psm test.csv
	awk -F , -v OFS=';' '{ print $7, $6, $5, $4, $3, $2, $1 }' test.csv | train --init m.psm --batch 8 -o m.psm
	same whole.psm m.psm
}

@test "a resumed job reads by the schema and the scales that it started with" {
	planted_table 1500 1 >in.csv
	train --label rich --passes 4 -o whole.psm in.csv
	train --label rich --passes 2 --checkpoint 1000 --state job in.csv
	train --label rich --passes 4 --checkpoint 1000 --state job --resume -o m.psm in.csv
	same whole.psm m.psm
}

@test "a cut within a very long cell is found, or else refused" {
	for line in 'just words' 1,rows; do
		{ echo y,a; seq -f %g,a 50; echo '51,"x'; repeat 40000 "$line"; echo 'z"'; echo 52,b; } >long
		mv long "$line"
	done
	for part in 0 1 2; do
		ps-partition --part $part/3 'just words' | ps-cat | cut -d ' ' -f 1
	done | same - <(seq 52)
	run -1 --separate-stderr sh -c 'ps-partition --part 0/3 1,rows >out.psr'
	says '*1,rows:52: *still open where the next part starts*'
}

@test "ps-cat names the column and the value behind each weight" {
	planted_table 2000 1 >in.csv
	train --label rich --ignore serial,w,clicks -o m.psm in.csv
	ps-partition --label rich --ignore serial,w,clicks in.csv >in.psr
	ps-cat --names m.psm in.csv >listing
	ps-cat --names m.psm in.psr | same - listing
	cut -f 1-3 listing | same - <(ps-cat m.psm)
	[ "$(grep '^w' listing | cut -f 4 | sort | xargs)" = \
		"income job=j0 job=j1 job=j2 town=t0 town=t1 town=t2 town=t3" ]
	# The listing is enough to work out a prediction.
	near "$(printf 'income,job,town\n70000,j2,t1\n' | ps-eval --predict m.psm)" "$(awk -F '\t' '
		$1 == "bias" || $4 == "job=j2" || $4 == "town=t1" { s += $3 }
		$4 == "income" { split($5, word, /[ ()]+/); s += $3 * (70000 - word[4]) / word[6] }
		END { print 1 / (1 + exp(-s)) }' listing)"
	grep -q j2 in.psr
	ps-partition --no-names --label rich in.csv >nameless.psr
	run -1 grep j2 nameless.psr
}

@test "criteo, adult and sms, from their raw files" {
	need_data
	for set in criteo/criteo-10k.tsv sms/SMSSpamCollection; do
		gzip -dc "$DATA/$set.gz" | awk -v set="${set%/*}" '{ print >(set (NR % 5 ? ".train" : ".test")) }'
	done
	train --label 1 --passes 5 -o m.psm criteo.train
	holds "$(scored auc m.psm criteo.test) >= 0.735"
	train --format text --label 1 --passes 5 -o m.psm sms.train
	holds "$(scored accuracy m.psm sms.test) >= 0.97"
	train --label 15 --passes 5 -o m.psm "$DATA/adult/adult.data.gz"
	run -1 --separate-stderr ps-eval m.psm "$DATA/adult/adult.test.gz"
	says "*adult.test.gz:2: *the model's classes (<=50K,>50K)*the rows have <=50K.,>50K."
	gzip -dc "$DATA/adult/adult.test.gz" | sed 's/\.$//' | ps-eval m.psm >figures
	holds "$(figure rows figures) == 16281 && $(figure accuracy figures) >= 0.845"
}
