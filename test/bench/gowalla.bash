# Real check-ins, and the peer that recommends from them.

GOWALLA=$(cd "$ROOT" && realpath -m "${PS_TEST_DATA:-../shared/data}")/gowalla

has_gowalla() {
	[ -d "$GOWALLA" ] && return
	echo "  skipped: no $GOWALLA; set PS_TEST_DATA"
	return 1
}

need_implicit() {
	need_peer implicit
	need_peer pandas
}

# Its figures go to peer.tsv.
run_implicit() {
	quietly "$PYTHON" "$ROOT/test/bench/implicit-als.py" "$GOWALLA"/{train,test}.csv.gz >peer.tsv
}
