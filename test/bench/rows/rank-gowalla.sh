# Recommending from gowalla's check-ins with the defaults, beside implicit's tuned ALS
# shellcheck shell=bash

# train_and_score CONTENDER OPTION...
train_and_score() {
	timed "$1" ps-worker --threads 2 --model mf --categorical user,item "${@:2}" -o m.psm "$GOWALLA/train.csv.gz"
	quietly ps-eval --top 20 --truth "$GOWALLA/test.csv.gz" m.psm "$GOWALLA/train.csv.gz" >scores.tsv
	grep -v ^users scores.tsv | record "$1"
}

round() {
	run_implicit
	sed -n 's/^training_//p; /^recall/p; /^ndcg/p' peer.tsv | record implicit
	train_and_score defaults
	for passes in 1 2 3 4 5; do
		train_and_score "passes-$passes" --passes $passes
		awk '$1 == "recall" { exit $2 >= 0.15 }' scores.tsv || break
	done
}

if has_gowalla; then
	need_implicit
	echo "  our time is the whole command's; implicit's is its fitting alone"
	ROUNDS=$((ROUNDS < 3 ? ROUNDS : 3)) rounds round
	target "recall at 20" "$(median defaults recall)" '>=' 0.17
	target "seconds" "$(median defaults seconds)" '<=' 60
	note "speed to a recall of 0.15, ours over implicit's" "$(ratio seconds implicit "passes-$passes")"
fi
