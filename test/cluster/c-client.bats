# shellcheck disable=SC2016 # awk expands these
load ../lib/helpers

setup() {
	common_setup
	gen-clicks 1003 1 >train.svm
}

# expected_weights BATCH: FTRL at rate 0.1 on train.svm, worked out in awk.
expected_weights() {
	awk -v batch="$1" '
		function step(   key) {
			for (key in g) {
				z[key] += g[key] - (sqrt(n[key] + g[key] ^ 2) - sqrt(n[key])) / 0.1 * w[key]
				n[key] += g[key] ^ 2
				w[key] = -z[key] * 0.1 / (1 + sqrt(n[key]))
			}
			split("", g)
		}
		{
			margin = 0
			for (i = 2; i <= NF; i++)
				margin += (split($i, pair, ":") ? w[pair[1]] * pair[2] : 0)
			for (i = 2; i <= NF && split($i, pair, ":"); i++)
				g[pair[1]] += (1 / (1 + exp(-margin)) - ($1 > 0)) * pair[2]
		}
		NR % batch == 0 { step() }
		END { step(); for (key in w) printf "%s\t%.9g\n", key, w[key] }' train.svm | sort -n
}

# learned_in_batches_of ROWS: the weights on standard input are those.
learned_in_batches_of() {
	paste - <(expected_weights "$1") | finite |
		awk '$1 "" != $3 "" || !(($2 - $4) ^ 2 < 1e-10) { print; wrong = 1 } END { exit wrong || NR < 100 }'
}

@test "the example learner, alone, learns what the formula says from text or records" {
	learner <train.svm >weights
	learned_in_batches_of 16 <weights
	ps-partition train.svm | learner | same weights -
}

@test "three copies of it take one step of three batches together" {
	ps-run -s 2 -w 3 learner train.svm >weights
	learned_in_batches_of 48 <weights
}

@test "it stops at bad input, and so does its cluster" {
	echo '1 1:red' >>train.svm
	run -1 ps-run -w 2 learner train.svm
	[[ $output == *'train.svm:1004'* ]]
}
