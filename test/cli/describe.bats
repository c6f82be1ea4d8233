# ps-cat --describe, and what training says of its columns.
# shellcheck disable=SC2154 # run sets $stderr
load ../lib/helpers
load ../lib/text

setup() {
	common_setup
	cat >in.csv <<-'E'
		y,age,town,seen,tags,note
		yes,20,Oslo,2026-03-02,a|b,x
		no,NA,oslo,1 Mar 2026,a,y
		no,30.5,"Li	ma",,,z
		no,40,,2026-03-09 10:00,b|a|c,z
	E
}

# A filter that shows tabs as bars.
bars() {
	tr '\t' '|'
}

@test "each column has its kind, its missing share, its distinct values, and a range or the commonest" {
	ps-cat --describe --ignore note in.csv | bars | same - <(
		cat <<-'E'
			y|label|0% missing|2 distinct|no (75.0%), yes (25.0%)
			age|number|25.0% missing|3 distinct|20 to 40, mean 30.1667
			town|category|25.0% missing|2 distinct|Oslo (66.7%), Li\x09ma (33.3%)
			seen|time|25.0% missing|3 distinct|2026-03-01 to 2026-03-09T10:00:00
			tags|list|25.0% missing|3 distinct|a (100%), b (66.7%), c (33.3%)
			note|ignored
		E
	)
	same <(ps-partition --ignore seen in.csv 2>/dev/null | ps-cat --describe) \
		<(ps-cat --describe --ignore seen in.csv)
}

@test "training begins by saying the same in three lines" {
	ps-worker --ignore note in.csv 2>log
	sed -n 1,3p log | same - <(
		cat <<-'E'
			ps-worker: a table of 6 columns, with a header, parted by ","
			ps-worker:   numbers: age; categories: town; lists: tags; times: seen; label: y; ignored: note
			ps-worker:   missing: age 25.0%, town 25.0%, seen 25.0%, tags 25.0%; distinct: town 2
		E
	)
}

@test "cells that training would refuse are shown, and rows that cannot be read are refused" {
	{ echo n && seq 99 && echo 4x; } >typo.csv
	equal "$(ps-cat --describe --header typo.csv | cut -f 5)" '1 to 99, mean 50; 1 not numbers: 4x (1.0%)'
	echo no,1 >>in.csv
	run -1 --separate-stderr ps-cat --describe in.csv
	says 'ps-cat: in.csv:6: row "no,1": expected 6 cells, and found 2'
	[ -z "$output" ]
	run -0 --separate-stderr ps-cat --describe --max-bad 1 in.csv
	says '*1 bad row skipped'
}

@test "values too many to count are estimated, and the commonest is still found" {
	awk 'BEGIN { print "a"; for (i = 0; i < 400000; i++) print i % 4 ? "k" i : "often" }' >many.csv
	IFS=$'\t ' read -r _ _ _ _ about count _ rest < <(ps-cat --describe --header many.csv)
	[[ $about == about && $rest == 'often (25.0%), '* ]]
	holds "($count / 300001 - 1)^2 < 0.15^2"
}

@test "few indices are columns; many, and words, are one" {
	equal "$(printf '1 1:2 3:1\n0 1:4\n' | ps-cat --describe | cut -f 1-3,5 | bars | xargs -d '\n')" \
		'label|label|0% missing|1 (50.0%), 0 (50.0%) 1|number|0% missing|2 to 4, mean 3 3|number|50.0% missing|1 to 1, mean 1'
	equal "$(printf 'a b\nb\n' | ps-cat --describe --format text | bars)" \
		'words|text|0% missing|2 distinct|b (100%), a (50.0%)|1.5 in a row'
}
