# What a table's columns are found to hold, and tables that change.
# shellcheck disable=SC2016,SC2154 # awk expands these; run sets $stderr
load ../lib/helpers
load ../lib/text

# column ROWS EXPRESSION: a table whose column a is awk's expression of the row's number i.
column() {
	awk -v rows="$1" 'BEGIN { print "y\ta"; for (i = 0; i < rows; i++) print i % 2 "\t" ('"$2"') }'
}

# kind FILE...: of column a.
kind() {
	ps-partition "$@" 2>&1 >/dev/null | sed -n 's/^ps-partition:   \([a-z ]*\): a; label.*/\1/p'
}

# is KIND ROWS EXPRESSION: in either order of the rows.
is() {
	column "${@:2}" >in.tsv
	{ head -n 1 in.tsv && tail -n +2 in.tsv | tac; } >reversed.tsv
	[ "$(kind in.tsv)" = "$1" ]
	[ "$(kind reversed.tsv)" = "$1" ]
}

@test "each kind is found unasked, in any order of the rows" {
	is numbers 200 'i % 9 / 2'
	is numbers 200 'i * 3'
	is numbers 200 'i % 2'
	is numbers 200 7
	is numbers 9000 'i < 8000 ? "" : i / 7'
	is 'numbers and categories' 200 '100 + i % 9'
	is categories 200 '"1234567890123456789" i % 9'
	is numbers 200 'i ? i * 3 : "9999999999999999999"'
	is categories 9000 'i < 5000 ? i : "k" i % 9'
	is categories 200 'i % 3 ? "Lenox Hill West" : "credit card"'
	is categories 200 '"Town " i % 9 ", WA"'
	is text 200 '"see you at " i ", or later on"'
	is text 200 '"Smith" i ", Mr. John" i'
	is lists 200 '"t" i % 7 (i % 3 ? "|t" i % 5 : "")'
	is lists 200 '"t" i % 7 ", t" i % 5'
	is lists 200 '"[\"t" i % 7 "\"]"'
	is times 200 '"2024-03-" 1 + i % 28'
	is open 200 '"NA"'
}

@test "each kind gives its features" {
	reads 'y,a\n1,7\n0,7.0\n1,9\n0,9\n' '1 a:7\n0 a:7\n1 a:9\n0 a:9\n' --numeric a
	reads 'y,a\n1,7\n0,7\n1,9\n0,9\n' '1 a:7 a=7:1\n0 a:7 a=7:1\n1 a:9 a=9:1\n0 a:9 a=9:1\n'
	ps-cat --categorical a in.txt | sed -n 1p | cut -d ' ' -f 2 >category
	ps-cat in.txt | sed -n 1p | grep -Ff category
	reads 'y\ta\n1\tb|sci-fi|b\n0\t["x, z", "b"]\n0\t[]\n' '1 a=b:2 a=sci-fi:1\n0 a=b:1 a=x, z:1\n0\n'
	reads 'y,a\n1,2024-02-29 23:59\n0,2000-01-02\n0,7:30 pm\n' \
		'1 a=hour 23:1 a=month 2:1 a=weekday 4:1\n0 a=month 1:1 a=weekday 7:1\n0 a=hour 19:1\n'
	refuses 'y,a\n1,2024-02-30\n' ':2: column "a": "2024-02-30": expected a date*' --times a
}

@test "large numbers that lie close together stay apart, and others stay as they are" {
	reads 'y,a\n1,20240131\n0,20240132\n' '1 a:1\n0 a:2\n'
	reads 'y,a\n1,1700000001\n0,1700086400\n' '1 a:1\n0 a:86400\n'
	reads 'y,a\n1,-5000000.01\n0,-5000000.02\n' '1 a:-0.01\n0 a:-0.02\n'
	reads 'y,a,b\n1,94110,37.88\n0,94112,37.86\n' '1 a:94110 b:37.88\n0 a:94112 b:37.86\n'
}

@test "a large file is seen throughout, and what is missed stays open" {
	pad=$(printf '%0999d' 0)
	awk -v pad="$pad" 'BEGIN { print "y,a,pad"; for (i = 0; i < 9000; i++) print i % 2 "," (i < 7000 ? "" : i / 7) "," pad }' >in.csv
	[ "$(kind --ignore pad in.csv)" = numbers ]
	awk -v pad="$pad" 'BEGIN { print "y,a,pad"; for (i = 0; i < 34000; i++) print "0,0," pad
		print "1,Red,\n1,2345,\n1,-0.02345," }' | ps-cat --names --ignore pad >rows
	tail -n 4 rows | tr '\t' '\n' | LC_ALL=C sort -u | xargs >got
	echo '0 1 a=0:1 a=2345:1 a=Red:1 a=~-23e-3:1 a=~23e2:1' | same - got
}

# day ROWS FIRST: later days have other offsets, and few rows have no repeats.
day() {
	seq "$2" $(($1 + $2 - 1)) | awk 'BEGIN { print "y,shop,at,town,rare,note" } {
		print $1 % 5 % 2 "," 100 + $1 % 5 "," 1700000001 + $1 * 100 ",t" $1 % 3 "," ($1 % 50 ? "" : 1.5) ",n" $1 }'
}

@test "records that were converted apart give what their text gives" {
	day 200 1 >train.csv
	day 4 1001 >test.csv
	ps-partition --ignore note train.csv >train.psr
	ps-partition --categorical town test.csv >test.psr
	train --model fm -o m.psm train.psr
	ps-eval --predict m.psm test.csv >wanted
	ps-eval --predict m.psm test.psr | same - wanted
	ps-partition train.psr test.psr | ps-cat --names | tail -n 4 >adapted
	ps-partition --ignore note train.csv test.csv | ps-cat --names | tail -n 4 | same - adapted
	train --ignore note --numeric shop -o m.psm test.csv
	ps-eval --predict m.psm train.csv >wanted
	ps-eval --predict m.psm train.psr | same - wanted
}

@test "records are adapted in parts too, and refused where that cannot be done" {
	day 20 90001 | ps-partition --ignore note >first.psr
	day 4000 1 | ps-partition --ignore note >second.psr
	ps-partition first.psr second.psr | ps-cat | sort >wanted
	for part in 0 1 2; do
		ps-partition --part $part/3 first.psr second.psr | ps-cat
	done | sort | same - wanted
	cat first.psr second.psr >both.psr
	ps-cat both.psr | sort | same - wanted
	run -1 --separate-stderr sh -c 'ps-partition --part 0/3 both.psr >out.psr'
	says '*converted apart*separate files*'
	printf 'y,a\n1,1\n0,1\n1,123456789\n0,1\n' | train -o m.psm
	printf 'y,a\n1,1\n0,123456789\n' | ps-partition >rounded.psr
	run -1 --separate-stderr ps-eval m.psm rounded.psr
	says '*row 2 of the block: column "a"*rounded its numbers*'
}

@test "--ignore leaves a column and its crosses out of a model's input" {
	printf 'y,a,b,c\n1,p,u,2.5\n0,q,v,1\n1,p,v,3\n' >in.csv
	train --cross a:b -o m.psm in.csv
	printf 'y,a,b,c\n1,,u,2.5\n0,,v,1\n1,,v,3\n' | ps-eval --predict m.psm >wanted
	cut -d , -f 1,3,4 in.csv >less.csv
	tail -n +2 in.csv >bare.csv
	cut -d , -f 3,4 bare.csv >barest.csv
	ps-partition --cross a:b in.csv >in.psr
	ps-partition less.csv >less.psr
	for input in in.csv less.csv bare.csv barest.csv in.psr less.psr; do
		ps-eval --predict --ignore a m.psm $input | same - wanted
	done
	run -1 --separate-stderr ps-eval m.psm less.csv
	says "*no column is named \"a\"*--ignore 'a'"
	run -1 --separate-stderr ps-eval --predict --ignore a m.psm < <(tail -n +2 less.csv)
	says '*may lack the label or another column*'
}

@test "--init takes a new column, and the older layout then needs --ignore" {
	printf 'a,y\n1.5,1\n2.5,0\n' >old.csv
	printf 'a,b,y\n1.5,p,1\n1.5,q,0\n' >new.csv
	train -o m.psm old.csv
	train --init m.psm -o m.psm new.csv
	[ "$(ps-eval --predict m.psm new.csv | uniq | wc -l)" = 2 ]
	printf 'a,b\n1.5,\n2.5,\n' | ps-eval --predict m.psm >wanted
	ps-eval --predict --ignore b m.psm old.csv | same - wanted
	run -1 --separate-stderr ps-eval --predict m.psm old.csv
	says "*no column is named \"b\"*--ignore 'b'"
	run -1 --separate-stderr ps-eval --predict m.psm <<<1.5,1
	says '*may lack the label or another column*'
	train --init m.psm --ignore b -o m.psm old.csv
}

@test "every row to predict gets its prediction" {
	printf 'y,a,b\n1,New York,5\n,,\n0,Rome,1\n' >in.csv
	[ "$(ps-cat in.csv | wc -l)" = 2 ]
	train -o m.psm in.csv
	printf 'a,b\nNew York,NA\nNA,NA\nRome,1\n' | ps-eval --predict m.psm >wanted
	printf 'a,b\nNew York,\n,\n\nRome,1\n' >new.csv
	ps-eval --predict m.psm new.csv | same - wanted
	ps-partition --numeric b new.csv | ps-eval --predict m.psm | same - wanted
	tail -n +2 new.csv | ps-eval --predict m.psm | same - wanted
	cut -d , -f 1,2 in.csv | train -o m.psm
	[ "$(printf 'a\nRome\n\n""\nRome\n' | ps-eval --predict m.psm | wc -l)" = 4 ]
}

@test "a stray quote between tabs swallows no rows" {
	reads 'y\tt\n1\t"open\n0\tb\n0\t32"\n1\t"a" b\n' '1 t="open:1\n0 t=b:1\n0 t=32":1\n1 t="a" b:1\n'
	reads 'y\tt\n1\t"two\nlines"\n0\tb\n' '1 t=two\\nlines:1\n0 t=b:1\n'
	refuses "y\tt\n$(printf '1\\t"a"\\n%.0s' {1..20})1\t\"open\n0\t32\"\n" ':22: a quote opens*look like rows*--no-quotes*'
}

@test "backslash quotes and double colons are read" {
	reads 'y,t,n\n1,"say \\"hi\\", now",2\n0,"5\\"",3\n0,"C:\\",4\n' \
		'1 n:2 t=say "hi", now:1\n0 n:3 t=5":1\n0 n:4 t=C:\\\\:1\n' --categorical t
	reads '1::"A": b, c::5\n2::d::3\n' '5 1:1 2="A": b, c:1\n3 1:2 2=d:1\n' --label 3 --categorical 2
	reads '1::2,3,4\n' '1 2=2,3,4:1\n' --delimiter :: --label 1 --categorical 2 --no-header
}
