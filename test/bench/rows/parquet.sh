# One pass over a table as Parquet, beside the same table as CSV
# shellcheck shell=bash

TABLE_ROWS=$((CLICKS_ROWS / 2))

# rewrite PARQUET csv|COPIES: as CSV, or so many times over in row groups of an eighth.
rewrite() {
	"$PYTHON" - "$@" <<-'END'
		import sys, pyarrow as pa, pyarrow.csv as csv, pyarrow.parquet as pq
		table = pq.read_table(sys.argv[1])
		if sys.argv[2] == "csv":
		    csv.write_csv(table, sys.stdout.buffer, csv.WriteOptions(quoting_style="none"))
		else:
		    copies = pa.concat_tables([table] * int(sys.argv[2]))
		    pq.write_table(copies, sys.stdout.buffer, row_group_size=len(table) // 8)
	END
}

round() {
	local input
	for input in csv csv.gz parquet 1.parquet 4.parquet; do
		timed $input ps-worker -o $input.psm "$stem.$input"
	done
	timed few-csv ps-worker --ignore "$most" -o m.psm "$stem.csv"
	timed few-parquet ps-worker --ignore "$most" -o m.psm "$stem.parquet"
}

# table NAME COLUMNS: those are left out to leave a label and four others.
table() {
	local stem=$1-$TABLE_ROWS most=$2 input
	echo "  $1: $TABLE_ROWS generated rows"
	cached "$stem.parquet" "$PYTHON" "$ROOT/test/bench/gen-parquet.py" "$1" "$TABLE_ROWS"
	cached "$stem.csv" rewrite "$stem.parquet" csv
	cached "$stem.csv.gz" gzip -1 --force --stdout "$stem.csv"
	cached "$stem.1.parquet" rewrite "$stem.parquet" 1
	cached "$stem.4.parquet" rewrite "$stem.parquet" 4
	rm -f figures.tsv
	rounds round
	for input in csv parquet; do
		ps-eval $input.psm "$stem.parquet" | record $input logloss
	done
	target "speed, Parquet over CSV" "$(ratio seconds csv parquet)" '>=' 2
	note "in eight row groups" "$(ratio seconds csv 1.parquet)"
	note "over gzipped CSV" "$(ratio seconds csv.gz parquet)"
	note "with five columns used" "$(ratio seconds few-csv few-parquet)"
	target "log loss, Parquet over CSV" "$(ratio logloss parquet csv)" '<=' 1.001
	target "memory, four copies over one" "$(ratio peak_mib 4.parquet 1.parquet)" '<=' 1.2
}

need_python
table readings 3-12,14-15,17-20
table clicks 4-14,17-40
