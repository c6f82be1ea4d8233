# JSON Lines.
# shellcheck disable=SC2016,SC2154 # awk expands these; run sets $stderr
load ../lib/helpers
load ../lib/text

# to_json: a filter for CSV with a header.  Empty cells are left out, and odd rows are reversed.
to_json() {
	awk -F , 'NR == 1 { split($0, name); next } {
		row = ""
		for (i = 1; i <= NF; i++) {
			pair = "\"" name[i] "\": " ($i ~ /^[0-9.]+$/ ? $i : "\"" $i "\"")
			if ($i != "")
				row = row == "" ? pair : NR % 2 ? pair ", " row : row ", " pair
		}
		print "{" row "}"
	}'
}

@test "objects are rows, nested names are joined by dots, and arrays are lists" {
	reads '{"y": 1, "user": {"age": 3.5, "home": {"city": "Zo\\u00eb"}}, "tags": ["a", "b, c"]}
		{"tags": [], "user": null, "Y": 0, "cart": [{"sku": "x"}, {"sku": "it'"'"'s \\"a;b\\""}], "ok": true}\r\n
		{"y": 1, "ok": null, "user": {"age": NaN}, "tags": [["a"], null], "at": [0.5, 0, -2]}\n{}\n' \
		'1 tags=a:1 tags=b, c:1 user.age:3.5 user.home.city=Zoë:1
0 cart.sku=it'"'s 'a;b'"':1 cart.sku=x:1 ok=true:1
1 at=0:0.5 at=1:0 at=2:-2 tags=a:1\n'
	reads '{"y": 1, "id": 18446744073709551617, "a": {"b": 1.5, "c": 2.5}, "NaN": "NaN x"}\n' \
		'1 NaN=NaN x:1 id=18446744073709551617:1\n' --ignore a
}

@test "a table gives the model that its CSV gives, and each scores the other" {
	planted_table 300 1 | sed '3~7s/,t[0-9],/,,/' >people.csv
	to_json <people.csv >people.jsonl
	for format in csv jsonl; do
		train --label rich --weight w --id serial --cross job:town -o $format.psm people.$format
	done
	same csv.psm jsonl.psm
	ps-eval --predict csv.psm people.csv >wanted
	sed 's/"rich"/"unknown"/' people.jsonl | gzip | ps-eval --predict csv.psm | same - wanted
	same <(ps-eval --group town csv.psm people.jsonl) <(ps-eval --group town csv.psm people.csv)
	for part in 0 1 2; do
		ps-partition --label rich --part $part/3 people.jsonl 2>/dev/null
	done | ps-cat | same - <(ps-cat --label rich people.csv)
	same <(sed -n '1p;4p' people.jsonl | predict csv.psm) <(sed -n '2p;5p' people.csv | predict csv.psm)
}

@test "a key that the sample of a large input missed is still learned" {
	awk 'BEGIN {
		for (i = 0; i < 9000; i++) {
			is_late = i >= 4050 && i < 4090
			printf "{\"y\": %d, \"pad\": \"%01000d\"%s}\n", is_late, 0, is_late ? ", \"late\": \"x\"" : ""
		}
	}' >large.jsonl
	run -0 ps-worker --ignore pad -o m.psm large.jsonl
	[[ $output == *'open: (other keys)'* ]]
	printf '{"pad": 1, "late": "x"}\n{"pad": 1, "early": "x"}\n' | ps-eval --predict m.psm >got
	holds "$(sed -n 1p got) > 0.5 && $(sed -n 2p got) < 0.01"
	echo pad | cat - <(echo 1) | ps-eval --predict m.psm | same - <(sed -n 2p got)
	equal "$(ps-cat --describe --ignore pad large.jsonl | tail -n 1 | cut -f 3,5)" $'99.6% missing\tlate (100%)'
	train --ignore pad,late -o blind.psm large.jsonl
	equal "$(ps-eval --group late blind.psm large.jsonl | figure auc)" 0.5
}

@test "--init takes in a new key, and a partition's folder is a column" {
	mkdir -p logs/{shop=a%2Fb,shop=__HIVE_DEFAULT_PARTITION__}
	printf '{"y": 1, "n": 0.5}\n' >logs/shop=a%2Fb/part
	printf '{"y": 0}\n' >logs/shop=__HIVE_DEFAULT_PARTITION__/part
	equal "$(named logs | xargs)" '0 1 n:0.5 shop=a/b:1'
	train -o old.psm logs
	repeat 20 $'{"y": 1, "new": "u"}\n{"y": 0, "new": "v"}' >more.jsonl
	train --init old.psm -o new.psm more.jsonl
	equal "$(ps-eval new.psm more.jsonl | figure auc)" 1
}

@test "what is not one object a line gets a message that names the cause" {
	refuses '[{"y": 1}, {"y": 0}]\n' ":1: this is a JSON array; *jq -c '.\[\]'*"
	refuses '{\n  "y": 1\n}\n' ':1: the line ends before its object does; *jq -c .*'
	refuses '{"y": 1}\n{"y": 0,}\n' ':2: this is not JSON near *'
	refuses '{"y": 1}\n{"y": 0} {"y": 1}\n' ':2: this is not JSON near *: trailing garbage'
	refuses '{"y": 1}\ny,a\n' ':2: "y,a": expected a JSON object'
	refuses '{"y": 1, "a": 1, "A": 2}\n' ':1: key "A" is there twice*'
	refuses '{"y": 1}\n{"a": 2}\n' ':2: column "y": "": the label is missing'
	refuses '{"y": 1, "a": "\xe9"}\n' ':1: *this is not UTF-8*'
	refuses '{"y": 1, "a": -Infinity}\n' ':1: column "a": "-Infinity": expected a finite number*'
	refuses "{\"y\": 1, \"a\": $(repeat 70 '[' | tr -d '\n')}\n" ':1: values are nested more than 64 deep'
	refuses '[1, 2]\n[0, 3]\n' ': this looks like JSON, but its lines are not objects*'
	reads '1}\n{"y": 1, "a": "\\u0000"}\n{"y": 0}\n' '1 a=\xef\xbf\xbd:1\n0\n' --max-bad 1
	reads '{"y": 1, "a": "b\n{"y": 0, "a": "c"}\n' '0 a=c:1\n' --max-bad 1

	printf 'y,a\n1,2\n0,3\n' >first.csv
	echo '{"y": 1, "b": 2}' >second.jsonl
	run -1 --separate-stderr ps-worker first.csv second.jsonl
	says '*second.jsonl:1: key "b" is not a column of the first input*'
	train -o m.psm first.csv
	run -1 --separate-stderr ps-eval m.psm <<<'{"y": 1, "c": 1}'
	says '*: these rows have keys such as "c", and none of the model*'
	run -0 --separate-stderr ps-eval m.psm <<<'{"y": 1, "a": 1, "c": 1}'
	says '*passed over, such as "c"'
}
