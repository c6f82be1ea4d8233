# The objective of a linear model, computed from its printed weights.

# objective MODEL TEXT LOSS L1 L2 [WHAT]: TEXT is plain LIBSVM.  With WHAT=violation, print in its
# place the largest size of any weight's least subgradient, which is 0 at the optimum.
objective() {
	ps-cat "$1" | finite | awk -v loss="$3" -v l1="$4" -v l2="$5" -v what="${6:-}" '
		function size(x) { return x < 0 ? -x : x }
		FILENAME == "-" { if ($1 == "w") w[$2] = $3; else bias = $3; has_bias += $1 == "bias"; next }
		{
			score = bias
			for (i = 2; i <= NF; i++) {
				split($i, pair, ":")
				key[i] = pair[1]
				score += w[pair[1]] * (value[i] = pair[2])
			}
			y = $1 > 0 ? 1 : -1
			sum += loss == "squared" ? (score - $1) ^ 2 / 2 : log(1 + exp(-y * score))
			slope = loss == "squared" ? score - $1 : -y / (1 + exp(y * score))
			of_bias += slope
			for (i = 2; what && i <= NF; i++)
				g[key[i]] += slope * value[i]
		}
		END {
			worst = has_bias ? size(of_bias) : 0
			for (k in w) {
				sum += l1 * size(w[k]) + l2 * w[k] ^ 2 / 2
				off = w[k] ? size(g[k] + l2 * w[k] + (w[k] > 0 ? l1 : -l1)) : size(g[k]) - l1
				worst = off > worst ? off : worst
			}
			printf "%.12g\n", what ? worst : sum
		}' - "$2"
}
