# --validate and --patience, for every model with a loss.
# shellcheck disable=SC2016,SC2086,SC2154 # a child shell expands these; options are several words
load ../lib/helpers
load ../lib/learning

setup() {
	common_setup
	# Few rows for so many ids, so passes soon do harm.
	awk 'function random() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
		BEGIN { seed = 7; for (i = 0; i < 1200; i++) { u = int(300 * random()); v = int(20 * random())
			print (random() < .5 + .3 * sin(v)) ",u" u ",i" v } }' >rows
	{ echo y,user,item; head -n 800 rows; } >train.csv
	{ echo y,user,item; tail -n 400 rows; } >test.csv
}

# losses LOG: each pass and its validation loss.
losses() {
	sed -n 's/.*validation after pass \([0-9]*\): logloss \([^ ]*\).*/\1 \2/p' "$1"
}

@test "the best pass is written: the model of so many passes, with its solver's state" {
	while read -r options; do
		ps-worker $options --validate test.csv --patience 2 --report report -o m.psm train.csv 2>log
		read -r best loss <<<"$(losses log | sort -s -g -k 2,2)"
		[ "$(figure best_pass report) $(figure passes report)" = "$best $((best + 2))" ]
		near "$(scored logloss m.psm test.csv)" "$loss"
		near "$(figure validation_loss report)" "$loss"
		ps-worker --quiet $options --passes "$best" -o wanted.psm train.csv
		same wanted.psm m.psm
	done <<-'END'
		--solver ftrl
		--solver adam --lanes 2
		--model fm --rate 0.1
		--model mf --categorical user,item --loss logistic --rate 0.2
		--model mlp --hidden 8 --rate 0.01 --threads 1
		--model deepfm --hidden 8 --rate 0.003 --threads 1
	END
}

@test "--passes bounds it, and the last pass is written if it is the best" {
	ps-worker --quiet --rate 0.01 --passes 2 --validate test.csv --report report -o m.psm train.csv
	[ "$(figure best_pass report) $(figure passes report)" = "2 2" ]
	ps-worker --quiet --rate 0.01 --passes 2 -o wanted.psm train.csv
	same wanted.psm m.psm
}

@test "a cluster writes the same, and is left with the best pass" {
	ps-worker --quiet --solver ftrl --lanes 2 --validate test.csv -o wanted.psm train.csv
	ps-run -s 2 -w 2 sh -c 'ps-worker --quiet --solver ftrl --validate test.csv -o m.psm train.csv &&
		ps-eval --live --predict test.csv >live-$PS_RANK'
	same wanted.psm m.psm
	ps-eval --predict wanted.psm test.csv | same - live-0
}

@test "a resumed job remembers its best pass" {
	options=(--quiet --solver ftrl --rate 0.5 --validate test.csv --patience 9)
	ps-worker "${options[@]}" --passes 8 --report report -o wanted.psm train.csv
	holds "$(figure best_pass report) < 4"
	ps-worker "${options[@]}" --passes 5 --checkpoint 1000 --state state -o m.psm train.csv
	ps-worker "${options[@]}" --passes 8 --checkpoint 1000 --state state --resume -o m.psm train.csv
	same wanted.psm m.psm
}

@test "a small input's optimum is its first pass, so validation can only gain on it" {
	ps-worker --quiet -o fit.psm train.csv
	ps-worker --validate test.csv -o m.psm train.csv 2>log
	near "$(losses log | sed -n '1s/.* //p')" "$(scored logloss fit.psm test.csv)"
	holds "$(scored logloss m.psm test.csv) <= $(scored logloss fit.psm test.csv)"
}

@test "a full-batch solver is scored at its end, and a model without a loss refuses" {
	ps-worker --quiet --solver lbfgs --validate test.csv --report report -o m.psm train.csv
	near "$(figure validation_loss report)" "$(scored logloss m.psm test.csv)"
	for options in '--solver lbfgs --patience 2' '--model sketch' '--model lda'; do
		run -2 ps-worker $options --validate test.csv train.csv
		[[ $output == *"does not apply to"* ]]
	done
	run -2 ps-worker --patience 2 train.csv
	[[ $output == *"--patience needs --validate" ]]
}

@test "a checkpoint of version 1, of a validated network on a table, goes on" {
	mkdir state
	cp -r "$FIXTURES/validated-v1/checkpoint-1" state
	cp "$FIXTURES/table-v1.csv" in.csv
	ps-run --state state ps-worker --quiet --model mlp --hidden 2 --validate in.csv --passes 4 \
		--checkpoint 1000 --resume --report report -o m.psm <"$FIXTURES/table-v1.csv"
	[ "$(figure passes report)" = 4 ]
	ps-eval --predict m.psm in.csv | paste - "$FIXTURES/validated-v1/predictions" | finite >both
	awk 'NF != 2 || ($1 - $2)^2 > 1e-10 { exit 1 }' both
}
