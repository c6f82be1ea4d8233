load ../lib/helpers

@test "Poisson loss agrees with scikit-learn's PoissonRegressor" {
	PYTHON=$("$ROOT/contrib/install-deps" python-path)
	[ -x "$PYTHON" ] || skip 'no scikit-learn; run "contrib/install-deps python"'
	OMP_NUM_THREADS=1 "$PYTHON" "$ROOT/test/python/test_poisson.py" 3>&-
}
