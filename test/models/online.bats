# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # a child shell expands these; run sets variables
load ../lib/helpers
load ../lib/cluster
load ../lib/learning
load ../lib/serving

teardown() {
	tail ./*.log || true
	sighup_spawned
	common_teardown
}

# start_learning OPTION...: a worker, whose pid is $worker, on a pipe that stays open as $log.
start_learning() {
	rm -f pipe m.psm
	mkfifo pipe
	spawn sh -c 'exec ps-worker --quiet "$@" <pipe 2>worker.log' - "$@"
	worker=$spawned
	exec {log}>pipe
}

stop_learning() {
	exec {log}>&-
	ends_with 0 "$worker"
}

# model_has_row PATTERN INPUT: the saved model has a row for it, by the names in the input.
model_has_row() {
	[ -e m.psm ] && ps-cat --names m.psm "${@:2}" | grep "$1"
}

@test "a lone row is learned from and saved, and SIGTERM saves once more" {
	start_learning --save-every 0.05 -o m.psm
	echo '0 7:1' >&"$log"
	wait_until model_has_row $'^w\t7\t'
	printf '1 8:1\n1 9:' >&"$log"
	wait_until model_has_row $'^w\t8\t'
	printf '1\n' >&"$log"
	wait_until model_has_row $'^w\t9\t'
	stop_learning
	start_learning --save-every 1000 -o m.psm --classes 0,1 --format libsvm --no-scaling
	# More than the pipe and the worker's queue can hold, so some of it has been learned.
	repeat 400000 '1 7:1' >&"$log"
	kill -TERM "$worker"
	ends_with 1 "$worker"
	model_has_row $'^w\t7\t'
}

@test "a table, a network, a sketch, records and gzip are all followed" {
	table 30 1 >first.csv
	echo '3,newcomer,1,i1,Red,30' | cat first.csv - >all.csv
	while IFS='|' read -r options convert; do
		# shellcheck disable=SC2086 # several words
		start_learning --save-every 0.05 -o m.psm $options
		$convert <first.csv >&"$log"
		wait_until model_has_row user=u all.csv
		sed -n '1p; 2,9p; $p' all.csv | $convert >&"$log"
		wait_until model_has_row user=newcomer all.csv
		stop_learning
	done <<-'END'
		--loss squared|cat
		--model mlp --hidden 4|gzip
		--model sketch|ps-partition --ignore age
	END
}

@test "history in a file is learned before the pipe has said anything" {
	planted 50 1 2 >history.svm
	start_learning --save-every 0.05 -o m.psm history.svm -
	wait_until model_has_row '^w'
	echo '1 77:1' >&"$log"
	wait_until model_has_row $'^w\t77\t'
	stop_learning
}

@test "with one model at the end a pause changes no byte; nor does saving, from a file" {
	planted 3000 1 2 >rows.svm
	ps-worker --quiet -o wanted.psm rows.svm
	{ head -n 2001 rows.svm && sleep 0.3 && tail -n +2002 rows.svm; } | ps-worker --quiet -o m.psm
	same wanted.psm m.psm
	ps-run -s 2 ps-worker --quiet --save-every 0.001 -o m.psm rows.svm
	same wanted.psm m.psm
}

@test "--save-every needs a file" {
	for options in "" "-o -" "-o m.psm --solver block"; do
		# shellcheck disable=SC2086 # several words
		run -2 ps-worker --save-every 1 $options <<<'1 1:1'
		[[ $output == "ps-worker: --save-every "* ]]
	done
}

@test "ps-eval answers each line before the next, in every format of lines" {
	table 200 1 >rows.csv
	sed 's/, or/;/; s/,/\t/g; s/"//g; 1d' rows.csv >rows.tsv
	planted 200 1 3 | sed '1i0' >rows.svm
	sed 's/ / |a /; 1d' rows.svm >rows.vw
	printf '\nA b\nb c d\n' >rows.txt
	for options in "rows.csv" "--label 3 rows.tsv" rows.svm rows.vw "--format text --model sketch rows.txt"; do
		rows=${options##* }
		# shellcheck disable=SC2086 # several words
		ps-worker --quiet -o m.psm $options
		start_predicting m.psm
		[ "$rows" != rows.csv ] || head -n 1 rows.csv >&"$to_predictor"
		head -n 5 "$rows" | grep -v ^Page | while IFS= read -r row; do predict_row "$row"; done >got
		stop_predicting
		head -n 5 "$rows" | ps-eval --predict m.psm | same - got
	done
}

answers_as_saved() {
	equal "$(predict_row "$1")" "$(ps-eval --predict m.psm <<<"$1")"
}

answer_is_above() {
	holds "$(predict_row "$1") > $2" 2>/dev/null
}

@test "live answers follow training, equal the saved model's, and outlast a shard" {
	start_cluster -s 3 -r 1
	start_learning --save-every 0.05 -o m.psm
	planted 300 1 2 >&"$log"
	wait_until test -e m.psm
	start_predicting --live
	wait_until answers_as_saved '1:1 2:0.5 99:1'
	before=$(predict_row 99:1)
	repeat 101 '1 99:1' >&"$log"
	wait_until answer_is_above 99:1 "$before + 0.1"
	signal KILL shard-1
	wait_until answers_as_saved "$(seq -f %g:1 99 | xargs)"
	stop_predicting
	stop_learning
	start_predicting --live
	answers_as_saved 99:1
	ps-kv load m.psm
	run -1 predict_row 99:1
	stop_predicting 1
	grep -q "the cluster's model has been replaced" predictor.log
	stop_cluster
}

@test "a live prediction takes the same memory for a model ten times as large" {
	export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 # measure traces what it runs
	for keys in 50000 500000; do
		seq -f %.0f:1 $keys | awk '{ printf NR % 100 == 1 ? "\n1 %s" : " %s", $0 }' >rows.svm
		ps-run -s 2 sh -ec '
			ps-worker --quiet --classes 0,1 --no-scaling --batch 1000 --rate 1e-3 rows.svm
			echo 1:1 | "$0" used-$1 ps-eval --live --predict
			ps-kv norms w >norms' "$BUILT/bench/measure" $keys
		[ "$(figure nonzeros norms)" = $keys ]
	done
	holds "$(figure peak_mib used-500000) < $(figure peak_mib used-50000) + 2"
}

@test "without -o a pipe is followed too, and a quiet one holds up nobody at staleness inf" {
	mkfifo pipe-0 pipe-1
	spawn ps-run --state state -w 2 sh -c 'exec ps-worker --quiet --staleness inf <pipe-$PS_RANK'
	job=$spawned
	exec {first}>pipe-0 {second}>pipe-1
	echo '0 1:1' >&"$first"
	echo '1 2:1' >&"$second"
	wait_until test -s state/address
	for key in 5 6 7; do
		echo "1 $key:1" >&"$second"
		wait_until sh -c "ps-kv -c state scan w | grep -q ^$key"
	done
	exec {first}>&- {second}>&-
	ends_with 0 "$job"
}
