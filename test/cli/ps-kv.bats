# shellcheck disable=SC2016,SC2154 # the copies and awk expand these; run sets variables
load ../lib/helpers
load ../lib/cluster

# random_rows COUNT WIDTH KEYS: lines to push, of whole numbers, which add up exactly.
random_rows() {
	awk -v count="$1" -v width="$2" -v keys="$3" 'BEGIN {
		for (srand(count); count--;) {
			printf "%d", rand() * keys
			for (i = 0; i < width; i++)
				printf " %d", int(rand() * 19) - 9
			print ""
		}
	}'
}

# Print what a table holds after adding up the lines on standard input.
summed() {
	awk '{ keys[$1]; width = NF; for (i = 2; i <= NF; i++) sum[$1, i] += $i }
		END {
			for (key in keys) {
				printf "%s", key
				for (i = 2; i <= width; i++)
					printf "%s%d", i == 2 ? "\t" : " ", sum[key, i]
				print ""
			}
		}' | sort -n
}

# follows RULE 'AWK': after the same gradients g, the table holds the w that AWK computes.
follows() {
	local expected found
	ps-kv create "$1" --rule "$1" --rate 0.5
	printf '9 %s\n' 1 -3 0.25 2 2 | tee gradients | ps-kv push "$1"
	expected=$(awk -v rate=0.5 "{ g = \$2; $2 } END { printf \"%.9f\", w }" gradients)
	found=$(ps-kv pull "$1" <<<9 | cut -f 2)
	holds "($found - $expected) ^ 2 < 1e-10 && $expected != 0"
}

# refused INPUT MESSAGE: pushing that to t fails so.
refused() {
	printf '%b' "$1" >input
	run -1 --separate-stderr ps-kv push t <input
	[ "$stderr" = "ps-kv: standard input:$2" ]
}

@test "pushes add up, pulls keep their order and insert nothing, scans keep their bounds" {
	start_cluster -s 3
	ps-kv create t --width 2
	printf '\xef\xbb\xbf5 1 2\r\n\n 3\t0.1  -1e-7 \n9 0 0\n5 10 20' | ps-kv push t
	[ "$(printf '5\n4\n3\n5\n' | ps-kv pull t)" = $'5\t11 22\n4\t0 0\n3\t0.1 -1e-07\n5\t11 22' ]
	[ "$(ps-kv scan t | cut -f 1)" = $'3\n5\n9' ]
	[ "$(ps-kv scan t 3 5 | cut -f 1)" = $'3\n5' ]
	[ "$(ps-kv scan t 4 8 | cut -f 1)" = 5 ]
	run -0 ps-kv scan t 6 8
	[ -z "$output" ]
}

@test "keys have all 64 bits, and values read back exactly" {
	start_cluster -s 2
	ps-kv create t
	printf '%s\t%s\n' 0 16777215 4294967296 0.33333334 9007199254740992 1 9007199254740993 2 \
		9223372036854775808 -3 18446744073709551615 4 | tee rows | tac | ps-kv push t
	ps-kv scan t | same rows -
	cut -f 1 rows | ps-kv pull t | same rows -
	ps-kv scan t 18446744073709551615 18446744073709551615 | same <(tail -n 1 rows) -
}

@test "each rule follows its formula, one update a line" {
	start_cluster
	follows sgd 'w -= rate * g'
	follows adagrad 'n += g * g; w -= rate * g / sqrt(n)'
	follows ftrl 'z += g - (sqrt(n + g * g) - sqrt(n)) / rate * w; n += g * g
		w = -z * rate / (1 + sqrt(n))'
	follows adam 'm = 0.9 * m + 0.1 * g; v = 0.999 * v + 0.001 * g * g
		w -= rate * m / (1 - 0.9 ^ NR) / sqrt(v / (1 - 0.999 ^ NR))'
}

@test "a table keeps its settings, and may be created again only with the same" {
	start_cluster
	ps-kv create w --width 3 --rule ftrl --rate 0.5 --l1 2 --l2 3 --init 0.25 --seed 7
	ps-kv create a
	ps-kv push a <<<'1 1'
	ps-kv create a
	run -1 ps-kv create a --width 2
	[[ $output == "ps-kv: "*'table "a"'* ]]
	[ "$(ps-kv scan a)" = $'1\t1' ]
	[ "$(ps-kv tables)" = $'a\t1\tadd\nw\t3\tftrl rate=0.5 l1=2 l2=3 init=0.25 seed=7' ]
	for command in push pull scan; do
		run -1 ps-kv "$command" missing </dev/null
		[[ $output == "ps-kv: "*missing* ]]
	done
}

@test "bad usage needs no cluster to be refused, and no cluster is bad usage" {
	export PS_CLUSTER=ipc://$PWD/nobody
	for arguments in '' frob push 'push a b' 'tables a' 'scan t 1' 'scan t 2 1' 'scan t 0 x' \
		'push t --width 2' 'create t --width 0' 'create t --rule Best' 'create t --rate 1' \
		'create t --rule sgd --rate x' 'create t --seed 1.5' 'dot x' 'norms x 1' 'scale x' \
		'scale x --by nan' 'dot x y --by 2' 'axpy x y 2 1' 'create t --rule a@1:0:0'; do
		echo "$arguments"
		# shellcheck disable=SC2086 # several words
		run -2 ps-kv $arguments
		[ "${#lines[@]}" -eq 1 ]
	done
	PS_CLUSTER='' run -2 ps-kv create t
	[[ $output == "ps-kv: no cluster"* ]]
}

@test "a bad line is named, and exactly the lines before it are applied" {
	start_cluster -s 2
	ps-kv create t --width 2
	key='expected a key from 0 to 18446744073709551615; nothing was applied'
	refused '-3 1 1' "1: \"-3\": $key"
	refused '18446744073709551616 1 1' "1: \"18446744073709551616\": $key"
	refused '\n1\0x 1 1' "2: \"1?x\": $key"
	for value in nan inf 1e999 2x 0,5; do
		refused "1 1 $value" "1: \"$value\": expected a finite number; nothing was applied"
	done
	refused '1 1\n2 2 2' '1: found 1 of the 2 values of a row; nothing was applied'
	refused '1 1 2 3' '1: "3": expected the end of the row; nothing was applied'
	run -1 ps-kv push t </dev/zero
	[ -z "$(ps-kv scan t)" ]

	random_rows 40000 2 1000 >rows
	refused "$(<rows)\n7 1 red\n8 1 1" \
		'40001: "red": expected a finite number; the lines up to 40000 were applied, and none after'
	ps-kv scan t | same <(summed <rows) -

	run -1 --separate-stderr ps-kv pull t <<<$'5000\n5001 2\n5002'
	[ "$output" = $'5000\t0 0' ]
	[ "$stderr" = 'ps-kv: standard input:2: "2": expected one key a line' ]
}

@test "push and pull work line by line, as coprocesses" {
	start_cluster -s 2
	ps-kv create t
	mkfifo updates keys answers
	spawn sh -c 'exec ps-kv push t <updates'
	pusher=$spawned
	spawn sh -c 'exec ps-kv pull t <keys >answers'
	exec 7>updates 8>keys 9<answers
	answer_is() {
		echo 6 >&8
		read -r -t 20 answer <&9
		[ "$answer" = $'6\t'"$1" ]
	}
	answer_is 0
	for count in 1 2 3; do
		echo '6 1' >&7
		wait_until answer_is "$count"
	done
	exec 7>&- 8>&-
	ends_with 0 "$pusher"
	ends_with 0 "$spawned"
}

@test "a full disk and a closed pipe are failures" {
	start_cluster
	ps-kv create t
	ps-kv push t <<<'1 1'
	for command in 'scan t' 'pull t' tables 'save -'; do
		run -1 sh -c "echo 1 | ps-kv $command >/dev/full"
		[[ $output == "ps-kv: "*"No space left on device" ]]
	done
	run -0 bash -c 'yes 1 | ps-kv pull t | head -n 1 >/dev/null; echo "${PIPESTATUS[1]}"'
	[[ $output == "ps-kv: "*$'Broken pipe'*$'\n1' ]]
}

@test "rows may be wide" {
	start_cluster -s 3
	ps-kv create t --width 300000
	for key in 1 2 3 4 5; do
		printf '%s\t%s\n' "$key" "$(seq -s ' ' "$key" $((key + 299999)))"
	done | tee rows | ps-kv push t
	ps-kv scan t | same rows -
	seq 5 | ps-kv pull t | same rows -
}

@test "clients that add to the same counters at once lose nothing" {
	random_rows 50000 1 300 >rows
	start_cluster -s 3 -r 1
	clients=()
	for _ in 1 2 3 4; do
		spawn sh -ec 'ps-kv create t; ps-kv push t <rows'
		clients+=("$spawned")
	done
	for client in "${clients[@]}"; do
		ends_with 0 "$client"
	done
	ps-kv scan t | same <(cat rows rows rows rows | summed) -
}

@test "one shard and five give the same rows and the same model file" {
	random_rows 20000 3 1000000 >rows
	for shards in 1 5; do
		ps-run -s "$shards" sh -ec '
			ps-kv create t --width 3 --rule adam --init 0.1 --seed 3
			ps-kv push t <rows
			ps-kv scan t
			seq 50 | ps-kv pull t
			ps-kv save "$0.psm"' "$shards" >"$shards.txt"
	done
	[ "$(wc -l <1.txt)" -eq $(($(summed <rows | wc -l) + 50)) ]
	same 1.txt 5.txt
	same 1.psm 5.psm
}

@test "a loaded table goes on as if it had never been saved, and replaces only its namesake" {
	random_rows 3000 2 5000 >first
	random_rows 2000 2 5000 >second
	ps-run -s 2 sh -ec 'ps-kv create t --width 2 --rule adagrad; ps-kv create empty
		ps-kv push t <first; ps-kv save - | cat >m.psm; ps-kv push t <second; ps-kv scan t >expected'
	start_cluster -s 3
	for table in t other; do
		ps-kv create "$table"
		ps-kv push "$table" <<<'7777 1'
	done
	ps-kv load - <m.psm
	ps-kv push t <second
	ps-kv scan t | same expected -
	[ "$(ps-kv scan other)" = $'7777\t1' ]
	[ "$(ps-kv tables | cut -f 1)" = $'empty\nother\nt' ]

	head -c -9 m.psm >cut.psm
	run -1 ps-kv load cut.psm
	[[ $output == "ps-kv: cut.psm: "* ]]
	ps-kv scan t | same expected -
	run -1 ps-kv load - <cut.psm
	[[ $output == *truncated* ]]
	ps-kv scan t | same expected -
	[ "$(stat_of 'tables.*.name' | sort | xargs)" = 'empty other t' ]
}

@test "a trained model that is loaded and saved again scores as before" {
	gen-clicks 1000 1 >train.svm
	ps-worker -o m.psm train.svm
	ps-run -s 2 sh -ec 'ps-kv load m.psm; ps-kv save again.psm'
	ps-eval --predict m.psm train.svm >expected
	ps-eval --predict again.psm train.svm | same expected -
}

@test "the default rule counts exactly up to 2^53, on replicas and through a file" {
	start_cluster -s 2 -r 1 --ranges 2
	ps-kv create c --width 2
	printf '%s 16777217 9007199254740989\n' 1 2 3 4 | ps-kv push c
	ps-kv create ones --width 2 --rule sgd --rate 1
	printf '%s -1 -1\n' 1 2 3 4 | ps-kv push ones
	ps-kv axpy ones c
	printf '%s 1 1\n' 1 2 3 4 1 2 3 4 | ps-kv push c
	printf '%s\t16777220 9007199254740992\n' 1 2 3 4 >expected
	signal KILL shard-0 manager
	ps-kv scan c | same expected -
	seq 4 | ps-kv pull c | same expected -
	[ "$(ps-kv norms c | figure max)" = 9007199254740992 ]
	ps-kv save c.psm
	stop_cluster
	ps-cat c.psm | sed -n 's/^c\t//p' | same expected -
	ps-run sh -ec 'ps-kv load c.psm; ps-kv create c --width 2; ps-kv scan c' | same expected -
}

@test "counts that version 1 saved go on exactly, and the model beside them keeps its floats" {
	ps-run sh -ec 'ps-kv load "$0"; ps-kv create counts --width 2
		for table in counts w; do ps-kv scan $table 1 1; done
		printf "1 1 0\n1 2 0\n" | ps-kv push counts; ps-kv scan counts
		echo 9 16777217 | ps-kv push w; ps-kv scan w 9 9' "$FIXTURES/counts-v1.psm" >seen
	printf '%s\t%s\n' 1 '16777216 0.1' 1 0.1 1 '16777219 0.1' 9 16777216 | same - seen
}
