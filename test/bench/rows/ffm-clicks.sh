# One FFM pass (4 factors, 39 fields) over the clicks set, beside Vowpal Wabbit's linear one
# shellcheck shell=bash

need_clicks
need_vw
for part in train test; do
	name=$(basename "$(readlink $part.svm)" .svm).ffm
	# shellcheck disable=SC2016 # awk's
	cached "$name" awk '{ for (i = 2; i <= NF; i++) $i = i - 2 ":" $i } 1' $part.svm
	mv "$name" $part.ffm
done
quietly ps-partition train.ffm >train.psr
mv test.ffm test.svm # which our_pass scores

round() {
	vw_pass vw-text -d train.vw
	our_pass records ps-worker --model ffm -o m.psm train.psr
	our_pass text ps-worker --model ffm -o m.psm train.ffm
}

our_pass fm ps-worker --model fm --factors 4 -o m.psm train.psr
ROUNDS=$((ROUNDS < 3 ? ROUNDS : 3)) rounds round
for who in records text; do
	target "time, $who over vw-text" "$(ratio seconds $who vw-text)" '<=' 2
	target "MiB, $who" "$(median $who peak_mib)" '<=' 2050 # half of xLearn's 4.3 GB
done
target "log loss" "$(median records logloss)" '<=' "$(median fm logloss)"
