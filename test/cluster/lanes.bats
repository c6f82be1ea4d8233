# shellcheck disable=SC2154 # the helpers set variables
load ../lib/helpers
load ../lib/learning

# counting FIRST LAST: rows with a key each.  Under COUNT, each visit adds 1 to the row's weight.
counting() {
	seq -f '1 %g:0.0009765625' "$1" "$2"
}
COUNT=(--quiet --loss hinge --classes '0,1' --solver sgd --no-bias --batch 1 --rate 1024)

# weights_of MODEL: how many keys have each weight, as "COUNT WEIGHT" lines.
weights_of() {
	ps-cat "$1" | cut -f 3 | sort -g | uniq -c | awk '{ print $1, $2 }'
}

@test "two lanes give the same bytes embedded, on 1 and 3 shards, with 1 and 2 workers" {
	planted 3000 1 2 >2.svm
	planted 1500 1 3 | ps-partition >3.psr
	for task in "2.svm" "--solver adam --shuffle 3.psr"; do
		read -ra options <<<"--quiet --staleness 0 --lanes 2 --passes 2 $task"
		ps-worker -o alone.psm "${options[@]}"
		for shards in 1 3; do
			for workers in 1 2; do
				ps-run -s $shards -w $workers ps-worker -o cluster.psm "${options[@]}"
				same alone.psm cluster.psm
				rm cluster.psm
			done
		done
	done
}

@test "lanes share out the rows: each once a pass, at any staleness" {
	counting 1 101 >in.svm
	for staleness in 0 1 3 inf; do
		for cluster in "env" "ps-run -s 2 -w 2"; do
			echo "$staleness $cluster"
			$cluster ps-worker "${COUNT[@]}" --lanes 5 --passes 3 --staleness $staleness \
				--report report -o m.psm in.svm
			[ "$(weights_of m.psm)" = "101 3" ]
			[ "$(figure rows report)" = 303 ]
		done
	done
}

@test "three workers with 25, 4 and 0 rows learn each row once a pass" {
	counting 1 25 >0.svm
	counting 26 29 >1.svm
	: >2.svm
	for staleness in 0 2; do
		# shellcheck disable=SC2016 # the inner shell expands it
		ps-run -s 2 -w 3 sh -c 'ps-worker "$@" $PS_RANK.svm' - "${COUNT[@]}" --batch 2 \
			--rate 2048 --passes 2 --staleness $staleness --report report -o m.psm
		# SGD takes a batch's mean, and row 25 has a batch to itself.
		[ "$(weights_of m.psm)" = $'28 2\n1 4' ]
		[ "$(weight m.psm w 25)" = 4 ]
		[ "$(figure rows report)" = 58 ]
	done
}

@test "lanes with different keys and labels make one model, and an unseen key adds nothing" {
	echo '1 900:1' >0.svm
	echo '0 2:1' >1.svm
	# shellcheck disable=SC2016
	ps-run -s 2 -w 2 sh -c 'ps-worker -o m.psm $PS_RANK.svm'
	run -0 ps-eval --predict m.psm < <(printf '1 5000:1\n1\n1 900:1\n1 2:1\n')
	[ "${lines[0]}" = "${lines[1]}" ]
	holds "${lines[2]} > ${lines[1]} && ${lines[3]} < ${lines[1]}"
}

@test "workers on pipes agree on the classes that they have between them" {
	# shellcheck disable=SC2016
	ps-run -w 3 sh -c 'echo $((PS_RANK + 5)) $PS_RANK:1 | ps-worker --passes 2 -o m.psm'
	[ "$(printf '0 %s:1\n' 0 1 2 | ps-eval --predict m.psm | cut -f 1 | xargs)" = "5 6 7" ]
}

@test "the model is written whichever worker was given -o" {
	counting 1 10 >in.svm
	for rank in 0 1; do
		# shellcheck disable=SC2016
		ps-run -w 2 sh -c '[ $PS_RANK != $0 ] || set -- -o $0.psm "$@"; ps-worker "$@"' \
			$rank "${COUNT[@]}" in.svm
		[ "$(weights_of $rank.psm)" = "10 1" ]
	done
}

@test "a cluster's second job starts from empty tables, or from --init" {
	counting 1 10 >in.svm
	# shellcheck disable=SC2016
	ps-run -s 2 -w 2 sh -ec 'ps-worker -o a.psm "$@"; ps-worker -o b.psm "$@"
		ps-worker --init b.psm -o c.psm "$@"' - "${COUNT[@]}" in.svm
	same a.psm b.psm
	[ "$(weights_of c.psm)" = "10 2" ]
}

@test "one worker's failure ends the job with its message, and no model" {
	planted 3000 1 2 >0.svm
	cat 0.svm - <<<'1 1:red' >1.svm
	# shellcheck disable=SC2016
	job='ps-worker --quiet -o m.psm $PS_RANK.svm 2>$PS_RANK.log; echo $? >>statuses'
	run -1 ps-run -w 2 sh -c "$job"
	grep '1.svm:3001: .*1:red' 0.log
	rm 1.svm
	run -1 ps-run -w 2 sh -c "$job"
	grep '1.svm: No such file' 0.log
	[ "$(xargs <statuses)" = "1 1 1 1" ]
	[ ! -e m.psm ]
}

@test "workers whose options differ are refused, by the option's name" {
	planted 10 1 2 >in.svm
	# shellcheck disable=SC2016
	run -1 ps-run -w 2 sh -c 'ps-worker --l1 $PS_RANK -o m.psm in.svm'
	[[ $output == *"--l1 "* ]]
	[ ! -e m.psm ]
}

@test "one worker shows progress, and the report covers the whole job" {
	planted 3000 1 2 >in.svm
	run -0 ps-run -s 2 -w 3 ps-worker --passes 2 --report report in.svm
	[ "$(grep -c 'logistic loss' <<<"$output")" -eq 1 ]
	[ "$(grep -c 'learned from 6000 rows' <<<"$output")" -eq 1 ]
	[ "$(for name in rows passes lanes workers shards max_staleness; do
		figure $name report
	done | xargs)" = "6000 2 3 3 2 0" ]
	ps-worker --quiet --passes 2 --lanes 3 --report alone in.svm
	equal "$(figure loss report)" "$(figure loss alone)"
	equal "$(figure steps report)" "$(figure steps alone)"
	# A step moves a float each way for each of its keys, and has at least ten.
	holds "$(figure bytes_pushed report) > 40 * $(figure steps report)"
	holds "$(figure bytes_pulled report) > 40 * $(figure steps report)"
	holds "$(figure seconds report) > 0"
	holds "$(figure wait_fraction report) >= 0 && $(figure wait_fraction report) <= 1"
}

# stored_at_least COUNT: the cluster whose state is in ./state has so many keys in table w.
stored_at_least() {
	[ -s state/address ] || return 1
	[ "$(ps-kv -c "$(cat state/address)" scan w 2>/dev/null | wc -l)" -ge "$1" ]
}

@test "no read is staler than --staleness allows, when one worker is slow" {
	# Each of the slow lane's steps adds 1 to w[1].  The fast lane's row of clock c leaves
	# -w[1] / 1e6 in w[100 + c], so the model shows how many of those steps each read included.
	seq -f '0 1:1e-6 %g:1' 100 129 >0.in
	mkfifo 1.in
	for staleness in 0 1 4; do
		rm -rf state
		# shellcheck disable=SC2016
		spawn ps-run -s 2 -w 2 --state state sh -c 'ps-worker "$@" $PS_RANK.in' - --quiet \
			--loss squared --solver sgd --rate 1 --no-bias --batch 1 --no-scaling --no-shuffle \
			--staleness $staleness --report report -o m.psm
		{
			# One row makes the profile.  Then let the fast lane run as far ahead as it may.
			echo '1e6 1:1e-6'
			wait_until stored_at_least $((staleness + 2))
			for _ in $(seq 29); do
				echo '1e6 1:1e-6'
				sleep 0.005
			done
		} >1.in
		wait "$spawned"
		ps-cat m.psm | awk '$2 >= 100 { print $2 - 100 - int(0.5 - $3 * 1e6) }' >lags
		[ "$(wc -l <lags)" -eq 30 ]
		worst=$(sort -n lags | tail -n 1)
		holds "$worst <= $staleness && $worst >= $staleness - 1"
		holds "$(figure max_staleness report) <= $staleness"
	done
}

@test "4 passes equal 2 passes, a checkpoint and a resume, for every solver" {
	planted 700 1 3 >in.svm
	for solver in ftrl adagrad sgd adam; do
		options=(--quiet --solver "$solver" --lanes 3 --shuffle in.svm)
		ps-worker --passes 4 --report whole -o whole.psm "${options[@]}"
		options+=(--checkpoint 50 --state "$solver")
		ps-worker --passes 2 -o half.psm "${options[@]}"
		ps-worker --passes 2 --resume -o again.psm "${options[@]}"
		same half.psm again.psm
		ps-worker --passes 4 --resume --report resumed -o resumed.psm "${options[@]}"
		same whole.psm resumed.psm
		equal "$(grep -E '^(rows|loss)' resumed)" "$(grep -E '^(rows|loss)' whole)"
	done
}

@test "--resume refuses other options" {
	planted 100 1 2 >in.svm
	ps-worker --quiet --checkpoint 5 --state state in.svm
	run -1 ps-worker --checkpoint 5 --state state --resume --passes 2 --batch 3 -o m.psm in.svm
	[[ $output == *"--batch "* ]]
	[ ! -e m.psm ]
}

# stop_in_mid_pipe SIGNAL OPTION...: feed in.svm to a worker, hold the pipe open, and signal the
# worker once it has learned from 1024 rows.  Its exit status is left in $stopped.
stop_in_mid_pipe() {
	rm -f rows log
	mkfifo rows
	spawn ps-worker "${@:2}" -o m.psm <(cat in.svm rows) 2>log
	exec {rows}>rows
	wait_until grep -q '^ *1024 ' log
	kill "-$1" "$spawned"
	stopped=0
	wait "$spawned" || stopped=$?
	exec {rows}>&-
}

@test "a signal makes a checkpoint, from which the same pipe, and no other, goes on" {
	planted 1500 1 2 >in.svm
	ps-worker --quiet --passes 2 -o whole.psm in.svm
	for signal in TERM INT; do
		options=(--passes 2 --checkpoint 1000000 --state "$signal")
		stop_in_mid_pipe $signal "${options[@]}"
		[ "$stopped" -eq 1 ]
		grep -e --resume log
		[ ! -e m.psm ]
		run -1 ps-worker "${options[@]}" --resume -o m.psm <(sed 5d in.svm)
		[ ! -e m.psm ]
		ps-worker "${options[@]}" --resume -o resumed.psm <(cat in.svm)
		same whole.psm resumed.psm
	done
}

@test "without --checkpoint a signal has its usual effect" {
	planted 1500 1 2 >in.svm
	stop_in_mid_pipe TERM
	[ "$stopped" -eq 143 ]
	[ ! -e m.psm ]
}

@test "one pipe for several workers is refused with the reason" {
	run -1 ps-run -w 2 ps-worker --quiet -o m.psm <<<$'1 1:1\n0 2:1'
	[[ $output == *"ps-run gives only to rank 0"* && $output != *"not a byte"* ]]
	[ ! -e m.psm ]
}
