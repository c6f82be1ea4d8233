load ../lib/helpers

@test "Parquet is read in all the ways that pyarrow and pandas write it" {
	PYTHON=$("$ROOT/contrib/install-deps" python-path)
	[ -x "$PYTHON" ] || skip 'no pyarrow; run "contrib/install-deps python"'
	need_arrow
	PATH=$BUILT/bench:$PATH PYTHONDONTWRITEBYTECODE=1 "$PYTHON" "$ROOT/test/python/test_parquet.py" 3>&-
}
