# One pass over the clicks set from text, model written, beside Vowpal Wabbit
# shellcheck shell=bash

need_clicks
need_vw

round() {
	vw_pass vw-text -d train.vw
	our_passes train.svm
}

rounds round
targets_against_vw 6 3 5
