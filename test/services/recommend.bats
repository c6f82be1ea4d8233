load ../lib/helpers

@test "--top, --truth and --similar agree with NumPy on the files of --vectors" {
	PYTHON=$("$ROOT/contrib/install-deps" python-path)
	[ -x "$PYTHON" ] || skip 'no NumPy; run "contrib/install-deps python"'
	OMP_NUM_THREADS=1 "$PYTHON" "$ROOT/test/python/test_recommend.py" 3>&-
}
