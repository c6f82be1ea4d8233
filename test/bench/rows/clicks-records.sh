# One pass over the clicks set from records, model written, beside Vowpal Wabbit
# shellcheck shell=bash

need_clicks
need_vw
quietly ps-partition train.svm >train.psr
quietly "${VW[@]}" -b 24 -d train.vw --cache_file train.cache

quietly ps-run ps-worker --report report -o m.psm train.psr

round() {
	vw_pass vw-text -d train.vw
	vw_pass vw-cache -d train.vw --cache_file train.cache
	our_passes train.psr
	socket_floor
}

rounds round
targets_against_vw 10 7 8
note "speed, cluster over vw-cache" "$(ratio seconds vw-cache cluster)"
