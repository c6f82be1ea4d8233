# One pass over the clicks set, embedded, on one thread and on 16
# shellcheck shell=bash

need_clicks
quietly ps-partition train.svm >train.psr

round() {
	local input threads
	for input in psr svm; do
		for threads in 1 16; do
			timed $input-$threads ps-worker --threads $threads -o m.psm train.$input
		done
	done
}

rounds round
for input in psr svm; do
	target "CPU over wall time, one thread, $input" \
		"$(awk "BEGIN { print $(median $input-1 cpu_seconds) / $(median $input-1 seconds) }")" '<=' 1.02
	target "busiest of 16 over one thread's CPU time, $input" \
		"$(awk "BEGIN { print $(median $input-16 busiest_seconds) / $(median $input-1 cpu_seconds) }")" \
		'<=' 0.15
done
