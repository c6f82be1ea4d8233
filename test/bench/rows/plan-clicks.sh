# What ps-plan predicts from a tenth of clicks, beside one pass over the whole
# shellcheck shell=bash

need_samples
ps-plan --commands -w "$(size_list)" train.psr >samples.sh

# The samples take turns with the whole, since a machine's speed drifts.
round() {
	local workers
	rm -rf plan
	quietly sh samples.sh >/dev/null
	record_plan predicted plan/*.report
	for workers in "${SIZES[@]}"; do
		record_whole "$workers" ps-run -w "$workers"
	done
}

rounds round
plan_targets predicted
