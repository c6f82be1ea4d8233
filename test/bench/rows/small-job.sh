# One pass over 1,000 rows from start to exit, model written
# shellcheck shell=bash

clicks_text train 1000 1

round() {
	timed embedded ps-worker --passes 1 -o m.psm train.svm
	timed no-job ps-run true
	timed cluster ps-run ps-worker --passes 1 -o m.psm train.svm
	timed 2-by-2 ps-run -s 2 -w 2 ps-worker --passes 1 -o m.psm train.svm
}

ROUNDS=$((3 * ROUNDS)) rounds round
target "seconds, under ps-run" "$(median cluster seconds)" '<=' 0.1
note "seconds, 2 shards and 2 workers" "$(median 2-by-2 seconds)"
