load ../lib/helpers

@test "ps-eval's figures, curves and importance agree with scikit-learn" {
	PYTHON=$("$ROOT/contrib/install-deps" python-path)
	[ -x "$PYTHON" ] || skip 'no scikit-learn; run "contrib/install-deps python"'
	PYTHONDONTWRITEBYTECODE=1 "$PYTHON" "$ROOT/test/python/test_figures.py" 3>&-
}

@test "--importance samples a large input evenly, though it is sorted by label" {
	{ repeat 300000 '0 1:1' && repeat 100000 '1 1:1 2:1'; } >rows.svm
	printf '0 1:1\n1 1:1 2:1\n' | train --loss squared --solver lbfgs --l2 0 --no-scaling -o m.psm
	ps-eval --importance m.psm <rows.svm >got 2>note
	[[ $(<note) == "ps-eval: measured on an even sample of 2"?????" of the 400000 rows" ]]
	# The error is 1 where just one of a row and its donor has the feature.
	holds "($(figure 2 got) - sqrt(2 * 1 / 4 * 3 / 4))^2 < 0.005^2 && $(figure 1 got) == 0"
}
