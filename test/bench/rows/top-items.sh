# The 20 best new items for every user of gowalla, beside implicit's ranking of them
# shellcheck shell=bash

round() {
	run_implicit
	sed -n 's/^ranking_//p' peer.tsv | record implicit
	timed ps-eval ps-eval --threads 2 --top 20 m.psm "$GOWALLA/train.csv.gz"
	timed ps-eval-avx2 env PS_VECTOR=avx2 ps-eval --threads 2 --top 20 m.psm "$GOWALLA/train.csv.gz"
}

if has_gowalla; then
	need_implicit
	echo "  our time includes loading, reading and printing; implicit's is its ranking alone"
	quietly ps-worker --model mf --categorical user,item --passes 2 -o m.psm "$GOWALLA/train.csv.gz"
	ROUNDS=$((ROUNDS < 3 ? ROUNDS : 3)) rounds round
	target "speed, ours over implicit's" "$(ratio seconds implicit ps-eval)" '>=' 1
	note "the same, with our AVX2 kernels" "$(ratio seconds implicit ps-eval-avx2)"
fi
