# shellcheck disable=SC2154 # run sets $stderr
load ../lib/helpers

# generate SECONDS [NAME=FORMULA...]: reports from formulas in awk, where m is the workers and s the
# millions of rows.
generate() {
	local figure prints=''
	for figure in "rows=s * 1e6" workers=m "seconds=$1" "${@:2}"; do
		prints+="printf \"${figure%%=*}\\t%.17g\\n\", ${figure#*=} >file;"
	done
	awk -v workers="${WORKERS:-1 2 4 8}" -v sizes="${SIZES:-1 2 4}" -v name="${NAME:-run}" "BEGIN {
		for (i = split(workers, w); i > 0; i--)
			for (j = split(sizes, size); j > 0; j--) {
				m = w[i]; s = size[j]; file = name \"-\" s \"-\" m \".report\"
				$prints
			}
	}"
}

plan() {
	ps-plan --json "$@" ./*.report >plan.json
}

at() {
	json-at "$1" <plan.json
}

# is PATH FORMULA [SHARE]: the plan's figure is that, give or take the share.
is() {
	holds "($(at "$1") - ($2))^2 <= (${3:-1e-6} * ($2))^2 + 1e-14"
}

ERNEST='3 + 40 * s / m + 0.5 * log(m) + 0.25 * m'

@test "it recovers Ernest's coefficients, and predicts by them" {
	generate "$ERNEST"
	plan --rows 40000000 -w 1,16
	for pair in a=3 b=40 c=0.5 d=0.25 e=0; do
		is "coefficients.${pair%=*}" "${pair#*=}"
	done
	is sizes.0.seconds '3 + 1600 + 0.25'
	is sizes.1.seconds '3 + 100 + 0.5 * log(16) + 4'
	is worst_error 0
	[ "$(at 'sizes.*.extrapolated' | xargs) $(at sizes.0.bytes) $(at cheapest)" = 'false false null null' ]
	ps-plan --json --scale 10 -w 1,16 ./*.report | same - plan.json
}

@test "work that workers cannot share is found, and no coefficient is negative" {
	generate '1 + 8 * s / m + 2 * s'
	plan
	is coefficients.b 8
	is coefficients.e 2
	generate '9 + 8 * s / m - 0.5 * m'
	plan
	holds "$(at coefficients.c) == 0 && $(at coefficients.d) == 0 && $(at mean_error) > 0.01"
}

@test "the steps of a growing batch have a cost of their own" {
	# 256 steps take the first 1,024 rows, and 128 each doubling of them.
	for doublings in 1 3 5 6 7; do
		awk -v n=$doublings 'BEGIN {
			rows = 1024 * 2^n
			printf "rows %d\nworkers 1\ngrowing_batch 1\n", rows
			printf "seconds %.9f\n", 0.001 * (256 + 128 * n) + 5 * rows / 1e6
		}' >run-$doublings.report
	done
	plan --rows 524288 -w 1
	is coefficients.f 0.001
	is sizes.0.seconds '0.001 * (256 + 128 * 9) + 5 * 0.524288'
}

# The rows of a lane, the batch or 0 if it grows, and the time: 1 ms a step and 5 s a million rows.
COST='function cost(rows, batch) {
	return 0.001 * (batch ? rows / batch : 256 + 128 * log(rows / 1024) / log(2)) + 5 * rows / 1e6
}'

@test "set-up is not extrapolated, and the ends of runs at the largest batch set the pace" {
	for run in '8192 0' '16384 0' '32768 0' '65536 0' '65536 4096'; do
		awk -v rows="${run% *}" -v batch="${run#* }" "$COST"'BEGIN {
			setup = 1 + rows / 8192
			printf "rows %d\nworkers 1\nbatch %d\ngrowing_batch %d\n", rows, batch, !batch
			printf "setup_seconds %.9f\nseconds %.9f\n", setup, setup + cost(rows, batch)
			printf "early_rows %d\nearly_seconds %.9f\n", rows / 2, setup + cost(rows / 2, batch)
			printf "bytes_pushed %.9f\nbytes_pulled 0\n", rows^0.5
		}' >"run-${run/ /-}.report"
	done
	plan --rows 1048576 -w 1
	is sizes.0.seconds '1 + 0.001 * (256 + 128 * 10) + 5 * 1.048576'
	# A late start of that run makes its whole time a second longer, and not its end.
	sed -i -E 's/^(early_)?seconds 9/\1seconds 10/' run-65536-4096.report
	plan --rows 1048576 -w 1
	is sizes.0.seconds '1 + 0.001 * (256 + 128 * 10) + 5 * 1.048576' 0.1
	sed -i 's/^batch 4096/batch 2048/' run-65536-4096.report
	run -1 ps-plan ./*.report
	[[ $output == *'not the same job'* ]]
}

@test "the steps of more lanes cost more" {
	SIZES='0.008192 0.016384 0.032768' WORKERS='1 2 4' \
		generate '0.002 * m * (256 + 128 * log(s * 1e6 / m / 1024) / log(2))' growing_batch=1
	plan
	is coefficients.g 0.002
}

@test "noise shows in the error, and one stalled repeat changes nothing" {
	generate "($ERNEST) * (1 + 0.05 * ((i + j) % 2 ? 1 : -1))"
	plan --scale 10 -w 8
	is sizes.0.seconds '3 + 200 + 0.5 * log(8) + 2' 0.1
	holds "$(at mean_error) > 0.04 && $(at mean_error) < 0.1"
	generate "$ERNEST"
	NAME=again generate "$ERNEST"
	NAME=stalled generate "($ERNEST) * (1 + s)"
	plan
	is coefficients.b 40
}

@test "the error is that of a run left out of the fit" {
	# Without the last run the line is 1 + s, which gives 5 for 10.
	WORKERS=1 SIZES='1 2 3 4' generate 's < 4 ? 1 + s : 10'
	plan
	is worst_error 0.5
	[[ $(at 'notes.*') == *"the runs fit badly"* ]]
}

@test "keys, traffic, memory and saving follow their own laws" {
	generate "$ERNEST + 2 * s^0.7" shards=m 'keys=1e6 * s^0.7' 'shard_memory=5e5 + 24e6 * s^0.7' \
		'worker_memory=3e7 + 2e8 * s / m' 'bytes_pushed=1e8 * m * (s / m)^0.8' \
		'bytes_pulled=16e6 * s^0.7' 'save_bytes=16e6 * s^0.7' 'save_seconds=2 * s^0.7'
	plan --rows 50000000 -w 10
	is sizes.0.shards 10
	is keys '1e6 * 50^0.7'
	is sizes.0.shard_memory '(5e5 + 24e6 * 50^0.7) / 10'
	is sizes.0.worker_memory '3e7 + 1e9'
	is sizes.0.bytes '1e9 * 5^0.8 + 16e6 * 50^0.7'
	is sizes.0.seconds '3 + 200 + 0.5 * log(10) + 2.5 + 2 * 50^0.7'
}

@test "a link's time is added, after that of the runs' own link is taken out" {
	local traffic=(shards=2 'bytes_pushed=7.5e7 * s' 'bytes_pulled=2e7 * s')
	local work='3 + 40 + 0.5 * log(4) + 1'
	generate "$ERNEST" "${traffic[@]}" cores=8
	plan --link 100M -w 4
	is sizes.0.link_seconds 16
	is sizes.0.seconds "$work + 16"
	[[ $(at 'notes.*') == *"--filters default,"* ]]
	plan --link 0.1Gbit -w 4 -s 8
	is sizes.0.link_seconds 8

	generate "$ERNEST + 8 * s / (m > 1 ? 2 : 1)" "${traffic[@]}" remote_shards=1
	plan --link 100M -w 4
	is sizes.0.seconds "$work + 16"
	plan --sample-link 100M --link 1G -w 4
	is sizes.0.seconds "$work + 1.6"

	# Runs that beat the sum of both directions show that those overlap.
	generate '6 * s / (m > 1 ? 2 : 1)' "${traffic[@]}" remote_shards=1
	plan --link 100M --scale 10 -w 4
	is sizes.0.seconds 120
	is sizes.0.link_seconds 120
	run -1 ps-plan --link 1M ./*.report
	[[ $output == *"at 1 Mbit/s, but it took"*--sample-link ]]
}

@test "it names the cheapest size that meets a deadline, or fails" {
	generate "$ERNEST"
	# Six workers take 32.1 s and four take 44.7 s; none takes under 17.
	run -0 ps-plan --deadline 0.6m ./*.report
	[[ $output == *"cheapest within 36 s: ps-run -s 1 -w 6"$'\n'* ]]
	grep -Eqx ' +6 +1 +32.1 +0 +- +- +-' <<<"$output"
	grep -Eqx ' +64 .* extrapolated' <<<"$output"
	# The shards' machines are paid for anyway.
	plan --deadline 36 -s 8
	is cheapest.workers 8
	run -1 --separate-stderr ps-plan --deadline 17 ./*.report
	[[ $output == *workers* && $stderr == *"none of these sizes meets the deadline of 17 s" ]]
}

# extrapolates FLAGS NOTE OPTION...
extrapolates() {
	plan "${@:3}"
	[ "$(at 'sizes.*.extrapolated' | xargs)" = "$1" ]
	[[ $(at 'notes.*') == *"$2"* ]]
}

@test "it says when it is extrapolating, and why" {
	generate "$ERNEST"
	extrapolates 'false true' 'factor of 4' -w 32,33
	extrapolates true '21 times the largest sample' -w 2 --scale 21
	extrapolates true 'same number of passes' -w 2 --passes 3
	is sizes.0.seconds '3 + 240 + 0.5 * log(2) + 0.5'
	extrapolates true 'no run had 5 shards' -w 2 -s 5
	generate "$ERNEST" cores=4
	extrapolates 'false true' "one machine's 4 cores" -w 3,5
	rm ./*-[12]-?.report
	extrapolates true 'about one size' -w 2 --scale 2
	rm ./*.report
	WORKERS='1 2' generate "$ERNEST"
	extrapolates 'false true' 'fewer than three sizes' -w 2,3
}

@test "a bad report is refused with its place and cause" {
	generate "$ERNEST"
	while IFS='|' read -r text message; do
		printf '%b' "$text" >bad
		run -1 --separate-stderr ps-plan ./*.report bad
		[ -z "$output" ]
		[[ $stderr == "ps-plan: bad$message"* ]]
	done <<-'EOF'
		|: no "rows"
		rows\t5\nworkers\t1\n|: no "seconds"
		rows\t5\nseconds\t1,5\n|:2: seconds "1,5": expected a number
		seconds\tnan\n|:1: seconds "nan"
		workers\t0\n|:1: workers "0": expected a whole number from 1
		workers\t1.5\n|:1: workers "1.5"
		rows\t5\nrows\t6\n|:2: a second "rows"
		rows,5\n|:1: expected a name, a tab and a value
		version\t2\n|:1: version 2
		rows 5\nseconds 1\nworkers 1\nresumed 1\n|: the job was resumed
		rows 5\nseconds 1\nworkers 1\nsave_seconds 2\n|: saving the model took more
		rows 5\nseconds 1\nworkers 1\nearly_rows 6\n|: a part of the job took more
		rows 5\nseconds 1\nworkers 1\nsetup_seconds 1\n|: a part of the job took more
		rows 5\nseconds 1\nworkers 1\ngrowing_batch 1\n|: not the same job
	EOF
	run -1 ps-plan run-1-1.report run-1-1.report run-2-1.report
	[[ $output == *"at least 3 runs"*"not 2"* ]]
	run -1 ps-plan --link 1G ./*.report
	[[ $output == *'needs "bytes_pushed"'* ]]
	for options in '--link 100' '--link 1GB' '--deadline soon' '-w 1,,2' '-w 2,' '-w 0' \
		'--rows 5 --scale 2' '--commands --json'; do
		# shellcheck disable=SC2086 # two words or more
		run -2 ps-plan $options run-1-1.report
	done
	run -2 ps-plan
}

@test "reports of version 1 are read, however an editor has saved them" {
	cp "$FIXTURES"/reports-v1/*.report .
	plan -w 1
	is sizes.0.bytes "$(figure bytes_pushed 10-1.report) + $(figure bytes_pulled 10-1.report)" 0.02
	is keys "$(figure keys 10-1.report)" 0.02
	sed -i '1s/^/\xef\xbb\xbf# mine\n\nnovel_figure\tword\n/; s/\t/  /; s/$/ \r/' ./*.report
	ps-plan --json -w 1 ./*.report | same - plan.json
}

@test "the printed commands run, and predict the keys and traffic of ten times as much" {
	gen-clicks 30000 1 | ps-partition >"it's.psr"
	ps-plan --commands -w 1 -s 2 --deadline 1h "it's.psr" | sed 's/in 1 2 3;/in 1;/' >samples.sh
	run -0 --separate-stderr sh samples.sh --l1 1
	[[ $output == *"cheapest within 3600 s: ps-run -s 2 -w "* ]]
	[ "$(figure batch plan/8-1-1a.report)" = 4096 ]
	ps-plan --commands --scale 50 in.psr | grep -Ec -- '--part 0/50 |--scale 50 ' | grep -x 2
	ps-run -s 2 ps-worker --l1 1 --report whole -o m.psm "it's.psr"
	ps-plan --json -w 1 --rows 30000 plan/*.report >plan.json
	is keys "$(figure keys whole)" 0.2
	is sizes.0.bytes "$(figure bytes_pushed whole) + $(figure bytes_pulled whole)" 0.2
}

@test "a report gives the cluster's shape, keys and memory" {
	need_all_cores
	gen-clicks 300 1 >train.svm
	ps-worker --batch 100 --report alone train.svm
	ps-run -s 2 -w 2 -r 1 ps-worker --passes 1 --report cluster -o m.psm train.svm
	keys=$(($(grep -oE '[0-9]+:' train.svm | sort -u | wc -l) + 1)) # and the bias
	names=(keys replicas remote_shards growing_batch resumed cores version)
	[ "$(for name in "${names[@]}"; do figure "$name" alone; done | xargs)" = "$keys 0 0 0 0 $(nproc) 1" ]
	[ "$(for name in "${names[@]}"; do figure "$name" cluster; done | xargs)" = "$keys 1 0 1 0 $(nproc) 1" ]
	holds "$(figure save_bytes alone) == 0 && $(figure save_bytes cluster) > 16 * $keys"
	holds "$(figure save_seconds cluster) > 0 && $(figure save_seconds cluster) < $(figure seconds cluster)"
	[ "$(figure batch alone) $(figure batch cluster) $(figure early_rows alone)" = '100 4 100' ]
	holds "0 < $(figure setup_seconds alone) && $(figure setup_seconds alone) < $(figure early_seconds alone)"
	holds "$(figure early_seconds alone) < $(figure seconds alone)"
	holds "$(figure shard_memory cluster) > 2 * 16 * $keys && $(figure worker_memory cluster) > 1e6"
}
