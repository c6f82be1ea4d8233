# One pass over the clicks set from records, embedded, in batches of 1,000: one lane, and 1,000
# shellcheck shell=bash

need_clicks
quietly ps-partition train.svm >train.psr

round() {
	timed one ps-worker --batch 1000 -o m.psm train.psr
	timed thousand ps-worker --batch 1000 --lanes 1000 -o m.psm train.psr
}

rounds round
target "CPU time, 1,000 lanes over one" "$(ratio cpu_seconds thousand one)" '<=' 2
note "memory, likewise" "$(ratio peak_mib thousand one)"
