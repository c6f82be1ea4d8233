# Raw tables with only --label, every fifth row held out, beside scikit-learn on prepared columns
# shellcheck shell=bash

DATA=$(cd "$ROOT" && realpath -m "${PS_TEST_DATA:-../shared/data}")

round() {
	timed embedded ps-worker "${options[@]}" -o m.psm train.csv
	ps-eval m.psm test.csv | record embedded "$figure"
	timed 2-by-2 ps-run -s 2 -w 2 ps-worker "${options[@]}" -o m.psm train.csv
	ps-eval m.psm test.csv | record 2-by-2 "$figure"
}

# table FILE LABEL FIGURE BOUND [CATEGORY...]: the bound is in terms of the peer's figure.  Only
# the peer is told the categories.
table() {
	local figure=$3 options=(--label "$2" "${LOSS[@]}") who
	echo "  $1"
	rm -f figures.tsv
	zcat "$DATA/$1.csv.gz" |
		awk 'NR == 1 || (NR - 1) % 5 { print >"train.csv" } (NR - 1) % 5 == 0 { print >"test.csv" }'
	timed scikit-learn "$PYTHON" "$ROOT/test/bench/sklearn-table.py" train.csv test.csv "$2" "$3" "${@:5}"
	record scikit-learn <stdout.log
	rounds round
	for who in embedded 2-by-2; do
		target "$figure, $who" "$(median $who "$figure")" '<=' \
			"$(awk -v peer="$(median scikit-learn "$figure")" "BEGIN { print $4 }")"
		target "seconds, $who" "$(median $who seconds)" '<=' 1
	done
}

if [ -d "$DATA/tables" ]; then
	need_peer scikit-learn
	need_peer pandas
	LOSS=()
	table tables/titanic Survived logloss 'peer * 1.02'
	table tables/penguins species logloss 'peer + 0.03'
	table tables/housing median_house_value rmse 'peer * 1.02'
	table tables/mpg mpg rmse 'peer * 1.02'
	table tables/taxis fare rmse 'peer * 1.02'
	table tables/insurance charges rmse 'peer * 1.02'
	LOSS=(--loss squared) # ratings from 1 to 5 would be classes
	table insteval/insteval y rmse 'peer * 1.02' s d studage lectage service dept
else
	echo "  skipped: no $DATA/tables; set PS_TEST_DATA"
fi
