# LDA on kos, by us and by tomotopy, on all the cores.  Its time is that of its sampler alone; ours
# is that of the whole command, from the gzipped text to the model file.

KOS=$(cd "$ROOT" && realpath -m "${PS_TEST_DATA:-../shared/data}")/kos/docword.kos.txt.gz

# tomotopy_passes TOPICS PASSES
tomotopy_passes() {
	timed tomotopy "$PYTHON" -W ignore "$ROOT/test/bench/tomotopy-lda.py" --topics "$1" --passes "$2" \
		--workers "$(nproc)" "$KOS"
	record tomotopy <stdout.log
}

# our_lda TOPICS PASSES [COMMAND...]: run it under COMMAND, and leave its report.
our_lda() {
	"${@:3}" ps-run -s "$(nproc)" -w "$(nproc)" ps-worker --model lda --topics "$1" --alpha 0.1 --beta 0.01 \
		--passes "$2" --report report -o m.psm "$KOS"
}

# passes_to_reach TOPICS LOSS MOST: the passes that we need, by bisection.  Runs repeat exactly.
passes_to_reach() {
	local low=0 high=$3 middle
	while ((high - low > 1 + high / 32)); do
		middle=$(((low + high) / 2))
		our_lda "$1" "$middle" quietly
		if awk -v most="$2" '$1 == "loss" { met = $2 ~ /^[0-9]/ && $2 <= most } END { exit !met }' report; then
			high=$middle
		else
			low=$middle
		fi
	done
	echo "$high"
}

lda_round() {
	tomotopy_passes "$lda_topics" "$peer_passes"
	: "${our_passes:=$(passes_to_reach "$lda_topics" "$(median tomotopy loss)" $((2 * peer_passes)))}"
	our_lda "$lda_topics" "$our_passes" timed ours
	awk '$1 == "seconds" { print "training_seconds\t" $2 }' measured.tsv | record ours
	record ours loss <report
	socket_floor
}

# race_tomotopy TOPICS PASSES TARGET: to the likelihood that it has after so many passes.
race_tomotopy() {
	local lda_topics=$1 peer_passes=$2 our_passes=
	if [ ! -e "$KOS" ]; then
		echo "  skipped: no $KOS; set PS_TEST_DATA"
		return
	fi
	need_peer tomotopy
	rounds lda_round
	note "passes: tomotopy's, and ours" "$peer_passes, $our_passes"
	target "its loss over ours" "$(ratio loss tomotopy ours)" '>=' 0.9995
	target "times as fast" "$(ratio training_seconds tomotopy ours)" '>=' "$3"
}
