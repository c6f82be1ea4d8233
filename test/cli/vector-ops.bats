# shellcheck disable=SC2016,SC2094,SC2154 # awk expands these; tables are named as files; run sets variables
load ../lib/helpers
load ../lib/cluster

# rows SEED COUNT WIDTH: distinct keys with whole numbers, so that awk's sums are exact.
rows() {
	awk -v seed="$1" -v count="$2" -v width="$3" 'BEGIN {
		for (srand(seed); count--;) {
			printf "%d", key += 1 + int(rand() * 3)
			for (i = 0; i < width; i++)
				printf "%s%d", i ? " " : "\t", int(rand() * 19) - 9
			print ""
		}
	}'
}

# fill TABLE WIDTH: from the file of that name.
fill() {
	ps-kv create "$1" --width "$2"
	ps-kv push "$1" <"$1"
}

# combined A X B Y FROM TO: Y, with A * X + B * Y for the keys from FROM to TO.
combined() {
	awk -v a="$1" -v b="$3" -v from="$5" -v to="$6" '
		{ inside = $1 >= from && $1 <= to; width = NF }
		FNR == NR && !inside { next }
		{ keys[$1]; for (i = 2; i <= NF; i++) sum[$1, i] += $i * (FNR == NR ? a : inside ? b : 1) }
		END {
			for (key in keys) {
				printf "%s", key
				for (i = 2; i <= width; i++)
					printf "%s%s", i == 2 ? "\t" : " ", sum[key, i]
				print ""
			}
		}' "$2" "$4" | sort -n
}

@test "dot, norms, axpy and scale agree with awk, for narrow and wide rows, within their keys" {
	start_cluster -s 3 -r 1
	for width in 1 20; do
		x=x$width y=y$width
		rows 1 2000 "$width" >"$x"
		rows 2 1500 "$width" >"$y"
		fill "$x" "$width"
		fill "$y" "$width"
		from=$(sed -n '100s/\t.*//p' "$x") to=$(sed -n '1000s/\t.*//p' "$x")

		ps-kv norms "$x" "$from" "$to" | awk '{ printf "%s %.6f\n", $1, $2 }' >found
		sed -n 100,1000p "$x" | awk '
			{ for (i = 2; i <= NF; i++) { v = $i < 0 ? -$i : $i; n += v > 0; l1 += v; l2 += v * v } }
			END { printf "rows %.6f\nnonzeros %.6f\nl1 %.6f\nl2 %.6f\nmax %.6f\n", NR, n, l1, sqrt(l2), 9 }' |
			same - found
		ps-kv dot "$x" "$y" >found
		awk '{ for (i = 2; i <= NF; i++) if (FNR == NR) x[$1, i] = $i; else dot += x[$1, i] * $i }
			END { print dot }' "$x" "$y" | same - found

		ps-kv axpy --by -0.5 "$x" "$y" "$from" "$to"
		ps-kv scan "$y" | tee sum | same <(combined -0.5 "$x" 1 "$y" "$from" "$to") -
		ps-kv scale --by 4 "$y" 500 2500
		ps-kv scan "$y" | same <(combined 0 sum 4 sum 500 2500) -
		ps-kv axpy "$x" "$x"
		ps-kv scan "$x" | same <(combined 1 "$x" 1 "$x" 0 9999) -
	done
	run -2 ps-kv dot x1 y20
	[ "$output" = 'ps-kv: table x1 has width 1, and table y20 has width 20' ]
	run -1 ps-kv axpy x1 missing
	[ "$output" = 'ps-kv: no table is named "missing"' ]
}

@test "sums have the same bits whatever the numbers of shards and ranges" {
	awk 'BEGIN { for (i = 0; i < 20000; i++) print i, (rand() - 0.5) * 10 ^ (12 * rand()) }' >x
	for shape in '-s 1 --ranges 2' '-s 3 -r 1 --ranges 512'; do
		# shellcheck disable=SC2086 # several words
		ps-run $shape sh -ec 'ps-kv create x; ps-kv push x <x; ps-kv norms x; ps-kv dot x x' >"$shape"
	done
	same ./-s*
	holds "($(tail -n 1 -- '-s 1 --ranges 2') / $(awk '{ s += $2 * $2 } END { printf "%.9g", s }' x) - 1) ^ 2 < 1e-12"
}

@test "axpy and scale count once through a freeze and a death" {
	rows 1 20000 1 >x
	start_cluster -s 3 -r 1
	fill x 1
	ps-kv create y
	spawn sh -ec 'until [ -e enough ]; do
		ps-kv axpy x y; ps-kv scale --by 2 y; ps-kv scale --by 0.5 y; echo >>rounds; done'
	more_rounds_than() {
		[ "$(wc -l <rounds)" -gt "$1" ]
	}
	wait_until test -s rounds
	signal STOP shard-0
	wait_until stat_is shards.0.state silent
	signal CONT shard-0
	wait_until balanced_on 3
	signal KILL shard-1
	wait_until more_rounds_than $(($(wc -l <rounds) + 1))
	touch enough
	ends_with 0 "$spawned"
	ps-kv scan y | same <(combined "$(wc -l <rounds)" x 0 x 0 99999) -
}

@test "past its memory limit a shard refuses an axpy that adds keys, and no other" {
	start_cluster --memory 64K
	ps-kv create x
	ps-kv create y
	rows 1 100000 1 >x
	run -1 ps-kv push x <x
	before=$(ps-kv norms x | figure l1)
	run -1 ps-kv axpy x y
	[[ $output == "ps-kv: table y may be partly changed: "*"memory limit"* ]]
	[ -z "$(ps-kv scan y)" ]
	ps-kv axpy x x
	ps-kv scale --by 3 x
	holds "$before > 0 && $(ps-kv norms x | figure l1) == 6 * $before"
}
