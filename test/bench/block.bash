# The paper's job: L1 logistic regression on clicks by the block solver, with LIBLINEAR's objective.
# shellcheck disable=SC2034 # the rows use it

BLOCK=(ps-worker --solver block --l1 10 --l2 0 --no-bias --report report -o m.psm)

# objective_at PASS: from the progress that "timed" has kept.
objective_at() {
	awk -v pass="$1" '$1 == pass { print $2; found = 1 } END { exit !found }' stderr.log
}

# first_within OBJECTIVE: the pass that got there, and the job's seconds until then.
first_within() {
	awk -v goal="$1" '$1 ~ /^[0-9]+$/ && $2 ~ /^[0-9]/ && $2 <= goal { print $1, $5; found = 1; exit }
		END { exit !found }' stderr.log
}

# record_report CONTENDER FIGURE...
record_report() {
	local name
	for name in "${@:2}"; do
		record "$1" "$name" <report
	done
}
