# Files as the real compressors and archivers write them.

load ../lib/helpers

setup() {
	common_setup
	gen-clicks 600 1 >train.svm
}

@test "zstd is read from files and pipes, with joined frames, and in shares" {
	need zstd
	ps-partition train.svm >train.psr
	{ head -n 100 train.svm | zstd; tail -n +101 train.svm | zstd -19; } >joined.zst
	ps-partition joined.zst | same - train.psr
	pzstd -q -c train.svm | ps-partition | same - train.psr
	for i in 0 1 2; do
		ps-partition --part $i/3 joined.zst
	done | ps-cat | sort | same - <(ps-cat train.psr | sort)
	head -c -3 joined.zst >cut.zst
	run -1 ps-partition -o parts cut.zst
	[[ $output == "ps-partition: cut.zst: byte "*": truncated: the zstd data ends early" ]]
}

@test "other compressors and tar are refused with a command that works" {
	for tool in bzip2 xz lz4; do
		need $tool
		$tool <train.svm >packed
		run -1 ps-partition -o parts packed
		[[ $output == "ps-partition: packed: byte 0: this is "*"; pipe it through "* ]]
		sh -c "${output##* through }" <packed | same - train.svm
	done
	tar -czf FILE train.svm
	run -1 ps-partition -o parts FILE
	sh -c "${output##* in from }" | same - train.svm
}

@test "no program loads libcurl before it meets a URL" {
	for program in "$BUILT"/bin/*; do
		ldd "$program"
	done >libraries
	grep -q libz libraries
	run -1 grep libcurl libraries
}
