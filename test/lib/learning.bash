# What the tests of training and scoring share.

# planted ROWS SEED CLASSES: rows of 40 features, some with values, whose labels follow a noisy
# linear rule.  With 0 classes the label is a number; else it is from 0 to CLASSES - 1.
planted() {
	awk -v rows="$1" -v seed="$2" -v classes="$3" '
		function random() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
		BEGIN {
			for (; rows > 0; rows--) {
				line = ""
				for (k = 0; k <= classes; k++)
					score[k] = random() - 0.5
				for (j = 1; j <= 40; j++) {
					if (random() > 0.2)
						continue
					value = j % 2 ? 1 : int(8 * random() + 1) / 4
					line = line " " j ":" value
					for (k = 0; k <= classes; k++)
						score[k] += value * sin(j * (k + 1))
				}
				best = 0
				for (k = 1; k < classes; k++)
					if (score[k] > score[best])
						best = k
				print (classes ? best : score[0]) line
			}
		}'
}

# scored NAME MODEL INPUT: one of the figures of ps-eval.
scored() {
	ps-eval "$2" "$3" | figure "$1"
}

# weight MODEL TABLE KEY: that row's weights, or 0 if it is not stored.
weight() {
	ps-cat "$1" | awk -F '\t' -v table="$2" -v key="$3" '
		$1 == table && $2 == key { value = $3 }
		END { print value == "" ? 0 : value }'
}

# near A B [TOLERANCE]: in mawk, 0 / 0 would satisfy <= but not <.
near() {
	holds "($1) - ($2) < ${3:-1e-5} && ($2) - ($1) < ${3:-1e-5}"
}
