# Poisson loss, for counts.  test/services/poisson.bats compares it with scikit-learn.
# shellcheck disable=SC2016,SC2154 # child shells expand these; run sets variables
load ../lib/helpers
load ../lib/learning

# counts MEAN: group b's labels are three times group a's, and half of each group's are 0.
counts() {
	awk -v mean="$1" 'BEGIN {
		print "y,group,shop"
		for (i = 0; i < 400; i++)
			print (i % 4 < 2) * (i % 2 ? 3 : 1) * mean "," (i % 2 ? "b" : "a") ",s" int(i / 4) % 3
	}'
}

# predicts MEAN SHARE: m.psm gives each group its own mean, within that share.
predicts() {
	printf 'group,shop\na,s1\nb,s1\n' >new.csv
	ps-eval --predict m.psm new.csv >means
	near "$(sed -n 1p means) / $1" 0.5 "$2 * 0.5"
	near "$(sed -n 2p means) / $1" 1.5 "$2 * 1.5"
}

@test "solvers that converge predict each group's mean, and the figures follow" {
	counts 4 >in.csv
	for solver in "" "--solver lbfgs" "--solver block"; do
		# shellcheck disable=SC2086 # two words, or none
		train --loss poisson --label y --l2 1e-3 $solver -o m.psm in.csv
		predicts 4 0.002
	done
	ps-eval m.psm in.csv >figures
	near "$(figure deviance figures)" "8 * log(2)" 1e-4
	near "$(figure rmse figures)" "sqrt(20)" 1e-3
}

@test "default steps suit labels of any size, in every model" {
	for mean in 0.001 50000; do
		counts $mean >in.csv
		for model in linear "linear --solver sgd" fm "mlp --hidden 16" \
			"mf --categorical group,shop" "deepfm --hidden 4 --solver sgd"; do
			# shellcheck disable=SC2086 # several words
			train --loss poisson --label y --passes 10 --model $model -o m.psm in.csv
			predicts $mean 0.3
		done
	done
}

@test "labels that are all 0, and values far beyond those seen, give finite means" {
	printf '0 1:1\n0 1:2\n' | train --loss poisson -o m.psm
	holds "$(echo '0 1:1' | ps-eval --predict m.psm) < 0.01"
	printf '1 1:1\n90 1:2\n' | train --loss poisson --solver lbfgs -o m.psm
	printf '1 1:1e30\n1 1:-1e30\n' >far.svm
	ps-eval --predict m.psm far.svm | finite
	ps-eval m.psm far.svm | finite
}

@test "block stops on labels that are all 0, and is not misled by a year" {
	counts 0 >in.csv
	train --loss poisson --label y --solver block --passes 100 --report report in.csv
	equal "$(figure converged report)" 1
	awk 'BEGIN { for (i = 0; i < 200; i++)
		print 2 ^ (i % 5), 1 + i % 3 ":1", 4 + i % 2 ":1", "9:" 2020 + i % 5 }' >in.svm
	train --loss poisson --solver block --l2 1e-6 --passes 100 -o m.psm in.svm
	near "$(echo '0 7:1 9:2022' | ps-eval --predict m.psm)" 4 2 # though no key of it is usual
}

@test "documents far longer than most get sane predictions, from text or records" {
	# The label is 2 or 8, by the words.  One document in 20 is 50 times as long.
	awk -v seed=1 'function draw(n) { return (seed = seed * 16807 % 2147483647) % n }
	BEGIN { for (d = 0; d < 200; d++) {
		printf "%d\t", d % 2 ? 8 : 2
		for (n = d % 40 < 2 ? 500 : 10; n > 0; n--) printf " w%d", d % 2 * 50 + draw(100)
		print "" } }' >in.txt
	text=(--format text --label 1)
	for model in "linear --loss poisson" "fm --loss squared" "deepfm --hidden 4 --loss poisson"; do
		# shellcheck disable=SC2086 # several words
		train --model $model --passes 5 "${text[@]}" -o m.psm in.txt
		holds "$(scored rmse m.psm in.txt) < 3" # the labels' deviation
	done
	ps-partition "${text[@]}" -o in.psr in.txt
	train --model deepfm --hidden 4 --loss poisson --passes 5 -o records.psm in.psr
	same m.psm records.psm
}

@test "a negative label is refused at its row, in training and in scoring" {
	printf '1 1:1\n2 1:2\n' | train --loss poisson -o m.psm
	printf '1 1:1\n-2 1:2\n' >bad.svm
	run -1 train --loss poisson bad.svm
	equal "$output" "ps-worker: bad.svm:2: label -2: expected 0 or more, for poisson loss"
	run -1 ps-eval m.psm bad.svm
	equal "$output" "ps-eval: bad.svm:2: label -2: expected 0 or more, for poisson loss"
}

@test "shards give the same bytes, and the same means live and exported" {
	counts 50000 >in.csv
	options=(--loss poisson --label y --model fm --lanes 2 --passes 1 --batch 100)
	train "${options[@]}" -o m.psm in.csv
	ps-run -s 2 sh -c '"$@" && ps-eval --live --predict in.csv >live' - \
		ps-worker --quiet "${options[@]}" -o shards.psm in.csv
	same m.psm shards.psm
	ps-eval --export small.psm m.psm
	ps-eval --predict small.psm in.csv >exported
	same live exported
}

@test "sgd does not diverge in regression with pair terms" {
	awk 'BEGIN { for (i = 0; i < 400; i++) {
		printf "%d", i % 7
		for (k = 1; k <= 8; k++) printf " %d:%.2f", k, (i % 7 + i * k % 5) / 5 - 1
		print "" } }' >in.svm
	for model in fm "deepfm --hidden 4"; do
		# shellcheck disable=SC2086 # several words
		train --model $model --solver sgd --loss squared --passes 10 -o m.psm in.svm
		holds "$(scored rmse m.psm in.svm) < 1.5" # the labels' deviation is 2
	done
}
