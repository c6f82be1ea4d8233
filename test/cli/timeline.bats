# The log and the timeline that a job leaves.
# shellcheck disable=SC2016,SC2154 # jq and awk expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

teardown() {
	sighup_spawned
	common_teardown
}

# column NAME LOG
column() {
	awk -F '\t' -v name="$1" '
		NR == 2 { for (i = 1; i <= NF; i++) if ($i == name) at = i }
		NR > 2 { print $at }' "$2"
}

# spans TRACE: "thread activity start length" for each, in order.
spans() {
	jq -r '.traceEvents[] | select(.ph == "X") | "\(.tid) \(.name) \(.ts) \(.dur)"' "$1" |
		sort -k 1,1n -k 3,3n
}

# trickle: the rows four times.  The profile ends in the first pause, and the log shows the others.
trickle() {
	cat train.svm
	wait_until grep -q 'linear model' progress
	for _ in 2 3 4; do
		cat train.svm
		sleep 0.3
	done
}

@test "a cluster's timeline has every moment of each lane once, and its log the report's totals" {
	need jq
	rows=$([ "$PS_TEST_SANITIZER" ] && echo 200 || echo 800)
	gen-clicks "$rows" 1 >train.svm
	ps-run -s 2 -w 2 sh -ec 'ps-worker "$@"; [ $PS_RANK = 1 ] || { ps-stat --json >status; ps-stat --log - --trace retraced >again; }' \
		- --quiet --lanes 100 --batch 1 --report report --log log --trace trace train.svm
	spans trace >all
	[ -s all ]
	awk '$1 == thread && $3 != end { print ($3 < end ? "overlap" : "gap") } { thread = $1; end = $3 + $4 }' all >gaps
	run -1 grep overlap gaps
	moves=$(awk '/ moved from worker / { n++ } END { print n + 0 }' trace)
	holds "$(wc -l <gaps) <= $moves"
	for activity in computing network waiting; do
		total=$(awk -v a=$activity '$2 == a { sum += $4 } END { printf "%.6f", sum / 1e6 }' all)
		holds "($total - $(jq "[.lanes[].seconds.$activity] | add" status)) ^ 2 < 1e-10"
	done
	[ "$(grep -oE '"lane [0-9]+ \(worker [01]\)"' trace | cut -d ' ' -f 2 | sort -u | wc -l)" = 100 ]
	[ "$PS_TEST_SANITIZER" ] || [ "$(wc -l <all)" -gt 32768 ] # more than one message holds
	[ "$(jq -c .otherData trace)" = '{"version":1,"cut":false}' ]

	same log again
	spans retraced | same - all
	same <(head -n 2 "$FIXTURES/log-v1.tsv") <(head -n 2 log)
	[ "$(column steps log | tail -n 1)" = $((rows + 100)) ] # each lane's last ends its pass
	[ "$(figure steps report)" = $((rows + 100)) ]
	[ "$(column rows log | tail -n 1)" = "$rows" ]
	# The loss is the workers', and both may have scored some rows of a lane that moves.
	mean=$(paste <(column rows log) <(column loss log) |
		awk '$2 != "NaN" { sum += ($1 - rows) * $2 } { rows = $1 } END { print sum / rows }')
	holds "($mean - $(figure loss report)) ^ 2 < (1e-5 + 5 * $moves / 100) ^ 2"
}

@test "one process leaves them too, even when its job fails, and the model is the same" {
	need jq
	gen-clicks 1000 1 >train.svm
	touch progress
	trickle | ps-worker --batch 100 --log log --trace trace -o traced.psm 2>progress
	cat train.svm{,,,} | ps-worker --quiet --batch 100 -o plain.psm
	same plain.psm traced.psm
	[ "$(column rows log | tail -n 1)" = 4000 ]
	holds "$(column rows log | wc -l) >= 2 && $(column reading log | sort -g | tail -n 1) > 0.2"
	[ "$(spans trace | grep -c computing)" -ge 2 ]

	echo '7 1:1' | cat train.svm{,,,} - >bad.svm
	run -1 ps-worker --quiet --batch 100 --classes -1,1 --log failed --trace trace < <(cat bad.svm)
	[[ $output == *':4001: '* ]]
	holds "$(column rows failed | tail -n 1) > 0"
	jq -r '.traceEvents[] | select(.ph == "i") | .name' trace | grep '^job 1 failed: '
}

@test "a file that cannot be written is refused before training, and a cluster without a job has no log" {
	gen-clicks 100 1 >train.svm
	run -1 ps-worker --trace nowhere/trace train.svm
	[ "$output" = 'ps-worker: nowhere/trace: No such file or directory' ]
	run -2 ps-worker --log train.svm train.svm
	run -1 ps-run ps-stat --log log
	[[ $output == 'ps-stat: no job has run'* ]]
}

@test "the script draws a log" {
	need gnuplot
	run -0 gnuplot -c "$ROOT/contrib/plot-log.gp" "$FIXTURES/log-v1.tsv" job.svg
	[ -z "$output" ]
	for label in loss 'rows a second' 'waiting for other lanes'; do
		grep -q ">$label<" job.svg
	done
	# A box for each of the four activities on each line, and one in the key.
	[ "$(grep -c '<polygon' job.svg)" -ge $((4 * ($(wc -l <"$FIXTURES/log-v1.tsv") - 2))) ]
	run -2 gnuplot -c "$ROOT/contrib/plot-log.gp" "$FIXTURES/log-v1.tsv" job.bmp
}
