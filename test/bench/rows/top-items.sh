# The 20 best new items for every user of gowalla, beside implicit's ranking of them
# shellcheck shell=bash

DATA=$(cd "$ROOT" && realpath -m "${PS_TEST_DATA:-../shared/data}")/gowalla

round() {
	quietly "$PYTHON" "$ROOT/test/bench/implicit-als.py" "$DATA"/{train,test}.csv.gz >peer.tsv
	sed -n 's/^ranking_//p' peer.tsv | record implicit
	timed ps-eval ps-eval --threads 2 --top 20 m.psm "$DATA/train.csv.gz"
	timed ps-eval-avx2 env PS_VECTOR=avx2 ps-eval --threads 2 --top 20 m.psm "$DATA/train.csv.gz"
}

if [ -d "$DATA" ]; then
	need_peer implicit
	need_peer pandas
	echo "  our time includes loading, reading and printing; implicit's is its ranking alone"
	quietly ps-worker --model mf --categorical user,item --passes 2 -o m.psm "$DATA/train.csv.gz"
	ROUNDS=$((ROUNDS < 3 ? ROUNDS : 3)) rounds round
	target "speed, ours over implicit's" "$(ratio seconds implicit ps-eval)" '>=' 1
	note "the same, with our AVX2 kernels" "$(ratio seconds implicit ps-eval-avx2)"
else
	echo "  skipped: no $DATA; set PS_TEST_DATA"
fi
