# One pass over the clicks set from records: embedded, and in each small cluster; by threads too
# shellcheck shell=bash

need_clicks
quietly ps-partition train.svm >train.psr

JOB=(ps-worker -o m.psm train.psr)
LAYOUTS=('-s 1 -w 1' '-s 2 -w 1' '-s 1 -w 2' '-s 2 -w 2')

round() {
	local layout
	our_pass embedded "${JOB[@]}"
	our_pass embedded-1-thread "${JOB[@]}" --threads 1
	our_pass shard-1-thread ps-run --threads 1 "${JOB[@]}"
	for layout in "${LAYOUTS[@]}"; do
		# shellcheck disable=SC2086 # its words are options
		our_pass "$layout" ps-run $layout "${JOB[@]}"
	done
}

rounds round
best=$(for layout in "${LAYOUTS[@]}"; do
	echo "$(median "$layout" seconds) $layout"
done | sort -g | sed -n '1s/^[^ ]* //p')
target "speed, embedded over $best" "$(ratio seconds "$best" embedded)" '>=' 1
target "CPU time, -s 2 -w 2 over embedded" "$(ratio cpu_seconds '-s 2 -w 2' embedded)" '<=' 1.3
note "speed, embedded, all cores over one thread" "$(ratio seconds embedded-1-thread embedded)"
note "speed, a shard's, likewise" "$(ratio seconds shard-1-thread '-s 1 -w 1')"
