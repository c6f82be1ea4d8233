# shellcheck disable=SC2030,SC2031 # each test has its own variables
# shellcheck disable=SC2154 # run and the helpers set variables
load ../lib/helpers
load ../lib/learning

MLP=(ps-worker --quiet --model mlp --threads 1)
SMALL=("${MLP[@]}" --hidden '12,8' --batch 16)

# rings ROWS SEED: points in a square, labelled by their distance from its centre.
rings() {
	awk -v rows="$1" -v seed="$2" '
		function random() { seed = seed * 16807 % 2147483647; return seed / 2147483647 }
		BEGIN {
			for (random(); rows > 0; rows--) {
				x = 4 * random() - 2; y = 4 * random() - 2
				print (x * x + y * y < 2.5) " 1:" x " 2:" y
			}
		}'
}

# images PREFIX COUNT: IDX files of 4 by 4 noise, in which the label's row is brighter.
images() {
	LC_ALL=C awk -v count="$2" -v prefix="$1" '
		function number(n, file) { printf "%c%c%c%c", 0, 0, int(n / 256), n % 256 >file }
		BEGIN {
			images = prefix "-images-idx3-ubyte"; labels = prefix "-labels-idx1-ubyte"
			number(2051, images); number(count, images); number(4, images); number(4, images)
			number(2049, labels); number(count, labels)
			for (seed = count; count > 0; count--) {
				printf "%c", count % 4 >labels
				for (i = 0; i < 16; i++) {
					seed = seed * 16807 % 2147483647
					printf "%c", seed % 128 + 127 * (int(i / 4) == count % 4) >images
				}
			}
		}'
	# Lanes take whole blocks, so there must be many.
	ps-partition -n 13 -o "$1" --label-file "$1-labels-idx1-ubyte" "$1-images-idx3-ubyte" 2>/dev/null
	cat "$1"/*.psr >"$1.psr"
	rm -r "$1"
}

# same_weights MODEL MODEL TOLERANCE
same_weights() {
	paste <(ps-cat "$1" | cut -f 3 | tr ' ' '\n') <(ps-cat "$2" | cut -f 3 | tr ' ' '\n') |
		finite | awk -v most="$3" 'NF != 2 || !(($1 - $2) ^ 2 <= most ^ 2) { bad = 1 } END { exit bad || !NR }'
}

# overlapped COMMAND...: repeat a job until some push falls between another lane's pull and push.
# Lanes that never wait may happen to run one after another.
overlapped() {
	for _ in {1..20}; do
		"$@" --report report
		[ "$(figure mean_distance report)" = 0 ] || break
	done
	holds "$(figure mean_distance report) > 0"
}

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	rings 1024 1 >train.svm
	rings 300 2 >test.svm
	images train 512
	images t10k 100
}

setup() {
	common_setup
	cp "$BATS_FILE_TMPDIR"/* .
}

@test "a network learns what no line can, with each solver, activation and loss of two classes" {
	ps-worker --quiet --passes 5 -o linear.psm train.svm
	holds "$(scored accuracy linear.psm test.svm) < 0.7"
	for options in '--rate 0.01' '--solver adagrad --rate 0.1 --loss hinge' \
		'--solver sgd --activation tanh --rate 0.05' '--dropout 0.1 --l2 1e-4 --rate 0.01'; do
		# shellcheck disable=SC2086 # several words
		"${MLP[@]}" --hidden 24,12 --batch 32 --passes 10 $options -o m.psm train.svm
		holds "$(scored accuracy m.psm test.svm) > 0.9"
	done
}

@test "a network predicts numbers of any size, from a table" {
	awk -F '[ :]' 'NR == 1 { print "price,a,b" } { print 1e5 * $3 * $5 "," 50 * $3 "," $5 }' \
		train.svm >prices.csv
	"${MLP[@]}" --loss squared --label price --hidden 32 --rate 0.02 --passes 20 -o m.psm prices.csv
	holds "$(scored rmse m.psm prices.csv) < 30000" # the labels' deviation is 133000
}

@test "a network predicts numbers that are far from 0, or tiny, at its default rate" {
	for line in '2000 10' '0 0.0001'; do
		read -r centre size <<<"$line"
		awk -F '[ :]' -v c="$centre" -v s="$size" '{ print c + s * $3, "1:" $3 }' train.svm >line.svm
		"${SMALL[@]}" --loss squared --passes 5 -o m.psm line.svm
		holds "$(scored rmse m.psm line.svm) < 0.4 * $size" # the deviation is 1.15 times the size
	done
}

@test "the scores follow the format's formula, from the tables that ps-cat prints" {
	"${MLP[@]}" --hidden 20,15 --activation tanh -o m.psm train.svm
	expected=$(ps-cat m.psm | awk -F '\t' '
		function tanh(z) { return 1 - 2 / (exp(2 * z) + 1) }
		{ n = split($3, row, " "); for (i = 0; i < n; i++) v[$1, $2 * n + i] = row[i + 1] }
		END {
			for (j = 0; j < 20; j++)
				h[j] = tanh(v["bias", j] + 0.5 * v["w", 20 + j] - v["w", 40 + j])
			for (k = 0; k < 15; k++) {
				z = v["bias", 20 + k]
				for (j = 0; j < 20; j++)
					z += h[j] * v["layers", 15 * j + k]
				s += tanh(z) * v["layers", 300 + k]
			}
			print 1 / (1 + exp(-s - v["bias", 35]))
		}')
	near "$(ps-eval --predict m.psm <<<'0 1:0.5 2:-1')" "$expected"
}

@test "training and scoring agree on the loss, for sparse rows and for images" {
	for input in train.svm train.psr; do
		"${SMALL[@]}" --rate 0.01 -o m.psm "$input"
		"${MLP[@]}" --init m.psm --rate 1e-30 --report report "$input"
		near "$(figure loss report)" "$(scored logloss m.psm "$input")"
	done
}

@test "live shards score as the file does, and a feature never seen counts for nothing" {
	sed 's/$/ 77:1/' test.svm >novel.svm
	# shellcheck disable=SC2016 # the copy expands it
	ps-run -s 2 sh -c '"$@" && ps-eval --live --predict novel.svm >live' - "${SMALL[@]}" -o m.psm train.svm
	ps-eval --predict m.psm test.svm | same - live
}

@test "in step, any cluster gives the same bytes, under every rule and with dropout" {
	for update in gradient 'average --local-steps 3' 'easgd --local-steps 3'; do
		# shellcheck disable=SC2206 # several words
		options=(--lanes 3 --passes 2 --dropout 0.2 --schedule inverse:9 --update $update train.psr)
		PS_VECTOR=portable "${SMALL[@]}" -o alone.psm "${options[@]}"
		ps-run -s 2 -w 2 "${SMALL[@]}" -o cluster.psm "${options[@]}"
		same alone.psm cluster.psm
	done
	"${SMALL[@]}" -o other.psm --seed 1 "${options[@]}"
	differ alone.psm other.psm
}

@test "large upper layers are sent during the backward pass, once, and the bytes are the same" {
	options=("${MLP[@]}" --hidden '128,128' --batch 32 --lanes 2 --passes 1 train.psr)
	"${options[@]}" -o alone.psm
	ps-run --ranges 64 -s 2 "${options[@]}" --report ahead -o cluster.psm
	same alone.psm cluster.psm
	# A local step's push is as large, and has no piece.  A piece adds 24 bytes or more for each
	# range, where sending the layers twice would add 64 KiB.
	ps-run --ranges 64 -s 2 "${options[@]}" --report whole --update average --local-steps 1
	extra="($(figure bytes_pushed ahead) - $(figure bytes_pushed whole)) / $(figure steps ahead)"
	holds "$extra > 64 * 24 / 2 && $extra < 32768"
	# The mock makes a download arrive only when it is waited for.
	LD_LIBRARY_PATH=$BUILT/mock "${options[@]}" --device cuda -o alone.psm
	LD_LIBRARY_PATH=$BUILT/mock ps-run "${options[@]}" --device cuda -o cluster.psm
	same alone.psm cluster.psm
}

@test "a lane's own solvers take the steps that the shards' do" {
	for solver in adam adagrad sgd; do
		options=(--solver "$solver" --l2 0.01 --schedule linear:40 --hidden '16,15,1' train.psr)
		"${SMALL[@]}" --activation tanh -o shards.psm "${options[@]}"
		"${SMALL[@]}" --activation tanh -o local.psm --update average --local-steps 32 "${options[@]}"
		near "$(scored logloss shards.psm t10k.psr)" "$(scored logloss local.psm t10k.psr)" 1e-4
	done
}

@test "every rule learns with workers that never wait, and the report says how stale they were" {
	for update in gradient {downpour,agn,adag,dynsgd,easgd}' --local-steps 2'; do
		# shellcheck disable=SC2086 # several words
		overlapped "${SMALL[@]}" --lanes 3 --staleness inf --passes 12 --rate 0.01 --update $update \
			-o m.psm train.psr
		holds "$(scored accuracy m.psm t10k.psr) > 0.9"
	done
	"${SMALL[@]}" --lanes 3 --report report train.psr
	[ "$(figure mean_distance report) $(figure max_staleness report)" = '0 0' ]
}

@test "dynsgd is downpour for a lone lane, and damps the pushes of several" {
	# Within the hinge's margin, each step moves the score's bias by the rate, in any order.
	seq 400 | sed 's/.*/1 1:1/' >ones.svm
	job=("${MLP[@]}" --hidden 2 --loss hinge --classes '0,1' --solver sgd --rate 1e-4 --batch 1
		--staleness inf --local-steps 1 ones.svm)
	for update in downpour dynsgd; do
		"${job[@]}" --update $update -o $update-1.psm
		overlapped "${job[@]}" --update $update --lanes 4 -o $update-4.psm
	done
	same_weights downpour-1.psm dynsgd-1.psm 0
	near "$(weight downpour-4.psm bias 0 | cut -d ' ' -f 3) / 1e-4" 400 0.1
	# One damped push loses half a step or more.  The mean k is at most the 3 other lanes.
	steps="$(weight dynsgd-4.psm bias 0 | cut -d ' ' -f 3) / 1e-4"
	holds "$steps < 400 - 0.4 && $steps > 400 / (3 + 1) - 0.1"
}

@test "--resume gives the bytes of an unbroken run, and --init goes on under another rule" {
	options=(--dropout 0.1 --schedule linear:200 --checkpoint 50 train.svm)
	"${SMALL[@]}" --state whole --passes 3 -o whole.psm "${options[@]}"
	"${SMALL[@]}" --state broken --passes 1 "${options[@]}"
	run -1 "${SMALL[@]}" --state broken --passes 3 --resume --activation tanh "${options[@]}"
	[[ $output == *'"--activation tanh" against its default' ]]
	"${SMALL[@]}" --state broken --passes 3 --resume -o broken.psm "${options[@]}"
	same whole.psm broken.psm
	ps-worker --quiet --init whole.psm --update agn --batch 4 --passes 3 -o more.psm train.svm
	holds "$(scored logloss more.psm test.svm) < $(scored logloss whole.psm test.svm)"
}

@test "validation stops a job that has stopped improving, at the same place in any cluster" {
	awk '{ $1 = 1 - $1; print }' test.svm >opposite.svm
	options=(--rate 0.01 --lanes 2 --passes 50 --validate opposite.svm --patience 2 train.svm)
	"${SMALL[@]}" --report report -o alone.psm "${options[@]}"
	[ "$(figure passes report)" = 3 ]
	holds "$(figure rows report) <= 3 * 1024 + 2 * 16"
	near "$(figure validation_loss report)" "$(scored logloss alone.psm opposite.svm)"
	ps-run -s 2 -w 2 "${SMALL[@]}" -o cluster.psm "${options[@]}"
	same alone.psm cluster.psm
	ps-run -w 2 "${SMALL[@]}" --staleness 2 --report report "${options[@]}"
	holds "$(figure passes report) < 10"
	"${SMALL[@]}" --report report --passes 5 --validate test.svm --patience 1 train.svm
	[ "$(figure passes report)" = 5 ]
}

@test "no output replaces the validation rows, a model or another output, nor does a failed job" {
	"${SMALL[@]}" -o m.psm train.svm
	cksum m.psm test.svm >before
	for options in {-o,--report,--log,--trace}' ./test.svm --validate test.svm' \
		--{report,log,trace}' ./m.psm --init m.psm' --{report,log,trace}' ./new -o new' \
		'--log new --trace new' '-o - --log -'; do
		# shellcheck disable=SC2086 # several words
		run -2 "${SMALL[@]}" $options train.svm
		[[ $output == *"would be overwritten" || $output == *" both name "* ]]
	done
	echo '7 1:1' >bad.svm
	run -1 "${SMALL[@]}" --seed 1 --validate bad.svm -o m.psm train.svm
	cksum m.psm test.svm | same before -
}

@test "options that do not apply are refused, and divergence is an error" {
	"${SMALL[@]}" -o m.psm train.svm
	for options in '--hidden 8' '--patience 2' '--model sketch --dropout 0.5' \
		'--init m.psm --hidden 9' '--init m.psm --solver lbfgs' \
		'--model mlp --'{'solver ftrl','l1 1',no-bias,'local-steps 2','patience 2','hidden 8,'} \
		'--model mlp --'{'update average --staleness 1','schedule linear','device tpu'}; do
		# shellcheck disable=SC2086 # several words
		run -2 ps-worker $options train.svm
	done
	run -1 "${SMALL[@]}" --validate absent.svm train.svm
	[[ $output == *'--validate: absent.svm'* ]]
	run -1 "${SMALL[@]}" --solver sgd --rate 1e20 -o lost.psm train.svm
	[[ $output == *'not finite; try a smaller --rate'* ]]
	[ ! -e lost.psm ]
}

@test "a network of version 1 is read as before" {
	run -0 ps-eval --predict "$FIXTURES/mlp-v1.psm" <<<'0 1:0.5 2:-1'
	near "$output" 0.73953164
}

@test "ps-run shares the cores among workers, within the affinity, unless told otherwise" {
	need_all_cores
	unset OMP_NUM_THREADS
	equal "$(ps-run printenv OMP_NUM_THREADS)" "$(nproc)"
	[ "$(ps-run -w "$(nproc)" printenv OMP_NUM_THREADS | sort -u)" = 1 ]
	core=$(taskset -cp $$ | grep -oE '[0-9]+$')
	[ "$(taskset -c "$core" ps-run printenv OMP_NUM_THREADS)" = 1 ]
	[ "$(OMP_NUM_THREADS=7 ps-run printenv OMP_NUM_THREADS)" = 7 ]
	OMP_NUM_THREADS=1 run -0 ps-worker --model mlp train.svm
	[[ $output == *'computing on cpu (OpenBLAS '*', 1 thread)'* ]]
}

@test "--version names the kernels, a generic one gets a warning, and a linear model loads none" {
	PS_VECTOR=portable run -0 ps-worker --version
	[[ $output == *'vector unit: portable'*'OpenBLAS kernel: '* ]]
	LD_DEBUG=files ps-worker --quiet train.svm 2>loaded
	grep -q libc loaded
	run -1 grep openblas loaded
	OPENBLAS_CORETYPE=Prescott run -0 "${SMALL[@]}" train.svm
	if grep -qw avx2 /proc/cpuinfo; then
		[[ $output == *'warning: OpenBLAS uses a generic kernel'* ]]
	fi
}

@test "over a mock of CUDA, the plug-in computes and trains as the CPU does" {
	export LD_LIBRARY_PATH=$BUILT/mock
	"$BUILT/tools/check-gpu"
	for options in train.svm '--update easgd --local-steps 5 train.psr'; do
		for device in cpu cuda; do
			# shellcheck disable=SC2086 # several words
			"${SMALL[@]}" --solver sgd --dropout 0.1 --device $device -o $device.psm $options
		done
		same_weights cpu.psm cuda.psm 1e-4
	done
	MOCK_LAUNCHES=50 run -1 "${SMALL[@]}" --device cuda train.svm
	[[ $output == *"cuda 0 (mock 0): the mock's card failed" ]]
}

@test "each worker of a host takes a free card while there is one, whatever its rank" {
	export LD_LIBRARY_PATH=$BUILT/mock MOCK_GPUS=2 MOCK_HOST=$$ PS_RANK=2
	for card in 0 1 0; do
		rm -f log
		spawn nice ps-worker --model mlp --hidden 4 --passes 1000000 --device auto train.svm 2>log
		wait_until grep -qs 'computing on' log
		grep "computing on cuda $card (mock $card)" log
		kill -STOP "$spawned"
	done
	kill -KILL "${all_spawned[0]}"
	wait_until gone "${all_spawned[0]}"
	run -0 ps-worker --model mlp --hidden 4 --passes 1 --device auto train.svm
	[[ $output == *'computing on cuda 0 (mock 0)'* ]]
}

@test "without a usable GPU, cuda fails with the reason, and auto says that it took the CPU" {
	export CUDA_VISIBLE_DEVICES=
	run -1 "${SMALL[@]}" --device cuda train.svm
	if [ -e "$BUILT/libps-cuda.so" ]; then
		[[ $output == 'ps-worker: --device cuda: no usable GPU: '?* ]]
		grep -aq '\.nv\.info\..*kernel_fill' "$BUILT/libps-cuda.so" # machine code, not only PTX
	else
		[[ $output == 'ps-worker: --device cuda: no CUDA plug-in'* ]]
	fi
	run -0 ps-worker --model mlp --device auto train.svm
	[[ $output == *'computing on cpu ('*'), given no '* ]]
}

@test "the example of many workers draws a curve for each rule" {
	gzip ./*-ubyte
	WORKERS=2 PASSES=2 run -0 --separate-stderr "$ROOT/examples/many-workers.sh" . agn adag
	[ "${#lines[@]}" -eq 3 ]
	[ "$(cut -f 1,2 curves.tsv | xargs)" = 'agn 1 agn 2 adag 1 adag 2' ]
	grep -q '>adag</text>' curves.svg
}

@test "the example of workloads learns each of them both ways, and counts what that takes" {
	gzip ./*-ubyte
	ROWS=600 FEATURES=20 UNITS=32 WORKERS=2 PASSES=8 BATCH=16 \
		run -0 --separate-stderr "$ROOT/examples/workloads.sh" .
	[ -z "$stderr" ]
	[ "$(cut -f 1,2 <<<"$output" | xargs)" = \
		"workload staleness $(echo {logistic,mnist-{0,1,2}}' '{0,inf})" ]
	while read -r name staleness pace cpu cores worker shard pushed pulled stalest accuracy; do
		holds "$pace > 0 && $cpu > 0 && $cores > 0 && $worker > 1 && $shard > 0"
		holds "$pushed > 0 && $pulled > 0 && $accuracy > 0.8"
		[ "$staleness" = inf ] || [ "$stalest" = 0 ]
		[ "$staleness" = inf ] || printf '%s\t%s\n' "$name" "$pulled" >>pulled
	done < <(sed 1d <<<"$output")
	# A second hidden layer has 32 by 32 weights of 4 bytes, for each of 8 passes of 32 steps.
	holds "$(figure mnist-2 pulled) - $(figure mnist-1 pulled) >= 32 * 32 * 4 * 8 * 32 / 1e6"
}

@test "the example of workloads names a bad size, and a file that it lacks" {
	ROWS=many run -2 "$ROOT/examples/workloads.sh" .
	[ "$output" = 'workloads.sh: ROWS "many": expected a whole number above 0' ]
	run -1 "$ROOT/examples/workloads.sh" nowhere
	[[ $output == 'ps-partition: nowhere/train-'*': No such file or directory' ]]
}

@test "MNIST: five passes in two lanes reach 0.975" {
	need_data
	passes=5 least=0.975 train=train
	[ -z "$PS_TEST_SANITIZER" ] || passes=1 least=0.85 train=t10k
	ps-worker --quiet --model mlp --hidden 256,128 --lanes 2 --threads 1 --passes $passes -o m.psm \
		--label-file "$DATA/mnist/$train-labels-idx1-ubyte.gz" "$DATA/mnist/$train-images-idx3-ubyte.gz"
	run -0 ps-eval --label-file "$DATA/mnist/t10k-labels-idx1-ubyte.gz" m.psm \
		"$DATA/mnist/t10k-images-idx3-ubyte.gz"
	holds "$(figure accuracy <<<"$output") >= $least"
}

@test "a report changes neither the model nor what a lossy filter saves" {
	gen-clicks 200 1 >clicks.svm
	worker=(ps-worker --quiet --model mlp --hidden 8 --passes 1 --batch 16 --staleness 1 --update adag)
	"${worker[@]}" --filters q8 -o plain.psm clicks.svm
	"${worker[@]}" --filters q8 --report report -o reported.psm clicks.svm
	same plain.psm reported.psm
	holds "$(figure saved_by_q8 report) > 0"
}
