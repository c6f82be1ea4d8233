# Parquet that pyarrow and Spark wrote; test/python/parquet_files.py makes the files.
# shellcheck disable=SC2154 # run sets $stderr
load ../lib/helpers
load ../lib/text

setup() {
	common_setup
	need_arrow
	cp -r "$FIXTURES"/parquet/* .
}

@test "every type gives the model that its CSV gives, and each scores the other" {
	train -o parquet.psm types.parquet
	train -o csv.psm types.csv
	same parquet.psm csv.psm
	same <(ps-eval --predict --id word csv.psm types.parquet) <(ps-eval --predict --id word csv.psm types.csv)
	same <(ps-eval csv.psm types.csv types.csv) <(ps-eval csv.psm types.parquet types.csv)
}

@test "Spark's partitions give the model of their CSV, alone or on a cluster" {
	train --label returned -o csv.psm orders.csv
	train --label returned -o parquet.psm orders/
	same parquet.psm csv.psm
	ps-run -s 2 -w 2 ps-worker --quiet --label returned -o cluster.psm orders
	same <(ps-eval --predict cluster.psm orders) <(ps-eval --predict csv.psm orders.csv)
	for column in day address.zip placed; do
		same <(ps-eval --group $column csv.psm orders) <(ps-eval --group $column csv.psm orders.csv)
	done
}

@test "a folder is a column unless all operands lie in it, and a model finds its own in any path" {
	mkdir split=train
	mv orders split=train
	ps-cat --describe split=train/orders/day=*0[12] >columns
	equal "$(tail -n 1 columns | cut -f 1,2,4)" $'day\ttime\t2 distinct'
	run -1 grep split columns
	train --label returned -o m.psm split=train/orders
	ps-eval --predict m.psm split=train/orders/day=*03/*.parquet >last
	ps-eval --predict m.psm orders.csv | tail -n 100 | same - last
}

@test "structs, lists of them, vectors and strings of digits are read by their types" {
	named --ignore extra,image odd.parquet | same - <(
		echo 1 lines.n=1:1 lines.sku=a:1 lines.sku=b:1 pair=0:0.5 pair=1:1 user.age:30 \
			user.home.city=Rome:1 zip=02134:1
		echo 0 pair=0:2 pair=1:3 zip=10001:1
		echo 1 pair=0:4 pair=1:5 user.age:41 zip=02134:1
	)
	equal "$(named --ignore extra,image,lines,user,pair --numeric zip odd.parquet | xargs)" \
		'1 zip:2134 0 zip:10001 1 zip:2134'
}

@test "Parquet comes through pipes and gzip, whole or in parts" {
	ps-cat types.csv >wanted
	gzip <types.parquet >types.gz
	ps-cat types.gz | same - wanted
	ps-cat <(cat types.parquet) | same - wanted
	for input in types.parquet types.gz; do
		for part in 0 1 2; do
			ps-partition --part $part/3 $input 2>/dev/null
		done | ps-cat | sort | same - <(sort wanted)
	done
	train --passes 2 -o m.psm <types.parquet
	same <(ps-eval --predict m.psm <types.parquet) <(ps-eval --predict m.psm types.csv)
}

@test "a type that cannot be used, and damage, are refused with the file, the column and the cause" {
	run -1 --separate-stderr ps-worker odd.parquet
	says "ps-worker: odd.parquet: column \"extra\": maps cannot be used; give --ignore 'extra'"
	run -1 --separate-stderr ps-worker --ignore extra odd.parquet
	says 'ps-worker: odd.parquet: row 2: column "image": "?xff?xd8": this is binary data*'
	equal "$(ps-cat --ignore extra --max-bad 1 odd.parquet | cut -c 1 | xargs)" '1 1'

	head -c 5000 types.parquet >cut.parquet
	run -1 --separate-stderr ps-worker cut.parquet
	says 'ps-worker: cut.parquet: truncated: *'
	run -1 --separate-stderr ps-worker <(cat types.parquet types.parquet)
	says '*: Parquet files cannot be joined by cat*'
	run -1 --separate-stderr ps-worker --format parquet types.csv
	says 'ps-worker: types.csv: byte 0: this is not Parquet'
	run -1 --separate-stderr ps-eval "$FIXTURES/fm-v1.psm" types.parquet
	says 'ps-eval: types.parquet: this is read as format parquet, but the model*'
	mkdir orders/_delta_log
	run -1 --separate-stderr ps-worker orders
	says 'ps-worker: orders: this is a Delta Lake table*'
}

@test "a damaged column does no harm if it is not used" {
	local file
	file=$(echo orders/day=*02/*.parquet)
	printf 'XXXX' | dd of="$file" bs=1 seek=60 conv=notrunc status=none
	run -1 --separate-stderr ps-worker --label returned orders
	says "ps-worker: $file: column \"user\": cannot read row group 1: *CRC*"
	same <(ps-cat --ignore user orders) <(ps-cat --ignore user orders.csv)
}

@test "without the plug-in, the message says what to install" {
	mkdir -p alone/bin
	cp "$BUILT/bin/ps-cat" alone/bin
	run -1 --separate-stderr alone/bin/ps-cat types.parquet
	says 'ps-cat: types.parquet: this is Parquet, which needs Apache Arrow: run "make deps"*pyarrow*'
}

@test "the example goes from a directory to figures, and finds what matters most" {
	GROUP=user "$ROOT/examples/figures.sh" orders returned >out
	equal "$(figure rows out)" 100
	# The rule that made the rows has an AUC of about 0.88.
	for name in auc group_auc; do
		holds "$(figure $name out) > 0.75"
	done
	equal "$(sed -n '/relies/{n;p}' out | cut -f 1)" address.city
	grep -q '<svg' fm.svg
}
