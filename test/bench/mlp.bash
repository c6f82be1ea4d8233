# 784-256-128-10 on Fashion-MNIST, by us and by PyTorch.

FASHION=/usr/share/datasets/fashion-mnist

# need_fashion: make train.psr and t10k.psr.
need_fashion() {
	local part
	[ -d "$FASHION" ] || "$ROOT/contrib/install-deps" bench
	for part in train t10k; do
		quietly ps-partition --label-file "$FASHION/$part-labels-idx1-ubyte.gz" \
			"$FASHION/$part-images-idx3-ubyte.gz" >"$part.psr"
	done
	unset OPENBLAS_CORETYPE # each side picks its best kernels
}

# need_torch: set PYTHON to $TORCH_PYTHON, or else to the tests' own.
need_torch() {
	PYTHON=${TORCH_PYTHON:-}
	[ -n "$PYTHON" ] || need_python
	echo "  peer: torch $("$PYTHON" -c 'import torch; print(torch.__version__)')"
}

# beyond_data CONTENDER MIB: note its last peak memory, less what its copies of the images take.
beyond_data() {
	awk -v data="$2" '$1 == "peak_mib" { print "mib_beyond_data\t" $2 - data }' measured.tsv | record "$1"
}

# torch_epochs CONTENDER PASSES PROCESSES: each process holds the images as floats.
torch_epochs() {
	timed "$1" "$PYTHON" "$ROOT/test/bench/torch-mlp.py" --data "$FASHION" --passes "$2" --processes "$3"
	record "$1" <stdout.log
	beyond_data "$1" $((180 * $3))
}

# our_epochs CONTENDER PASSES COMMAND...: an epoch's time includes its share of reading and set-up.
our_epochs() {
	timed "$1" "${@:3}" --quiet --model mlp --hidden 256,128 --threads 1 --passes "$2" \
		--report report -o m.psm train.psr
	awk -v passes="$2" '$1 == "seconds" { print "epoch_seconds\t" $2 / passes }' report | record "$1"
	beyond_data "$1" 0 # they stream through
	ps-eval m.psm t10k.psr | record "$1" accuracy
}
