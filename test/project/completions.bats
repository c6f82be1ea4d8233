# shellcheck disable=SC2016 # the shells under test expand it
load ../lib/helpers

setup_file() {
	make -s -C "$ROOT" install PREFIX=/opt/ps DESTDIR="$BATS_FILE_TMPDIR/a stage"
	export TOP="$BATS_FILE_TMPDIR/a stage/opt/ps"
}

setup() {
	common_setup
	mkdir data
	touch data/train.svm 'my model.psm' dull.txt
	export HOME=$PWD TERM=dumb
	unset INPUTRC ZDOTDIR
}

# What is typed before a tab, then the words that the line has after it.
CASES=(
	'ps-worker --stalen' 'ps-worker --staleness'
	'ps-worker --l1 2 --no-he' 'ps-worker --l1 2 --no-header'
	'ps-worker --solver lb' 'ps-worker --solver lbfgs'
	'ps-worker --loss=h' 'ps-worker --loss=hinge'
	'ps-worker --staleness ' 'ps-worker --staleness inf'
	'ps-worker --passes du' 'ps-worker --passes du'
	'ps-worker --shuffle du' 'ps-worker --shuffle dull.txt'
	'ps-worker --init my' 'ps-worker --init my model.psm'
	'ps-worker --report=du' 'ps-worker --report=dull.txt'
	'ps-eval my\ model.psm data/t' 'ps-eval my model.psm data/train.svm'
	'ps-partition --format docw' 'ps-partition --format docword'
	'ps-partition --format fast' 'ps-partition --format fasttext'
	'ps-partition --lis' 'ps-partition --lists'
	'ps-plan --deadl' 'ps-plan --deadline'
	'ps-kv -c pull nor' 'ps-kv -c pull norms'
	'ps-kv load my' 'ps-kv load my model.psm'
	'ps-kv scan du' 'ps-kv scan du'
	'ps-kv create t --rule ft' 'ps-kv create t --rule ftrl'
	'ps-run --state d' 'ps-run --state data'
	'ps-run -s 2 --rang' 'ps-run -s 2 --ranges'
	'ps-run -s 2 ps-wor' 'ps-run -s 2 ps-worker'
	'ps-run --listen localhost:0 ps-worker --shuf' 'ps-run --listen localhost:0 ps-worker --shuffle'
	'ps-run -w 2 cat du' 'ps-run -w 2 cat dull.txt'
	'ps-cat --vers' 'ps-cat --version'
)

# completes_in SHELL FIRST-LINE: type each case at a terminal, and have the shell print the result.
completes_in() {
	local i
	{
		echo "$2"
		for ((i = 0; i < ${#CASES[@]}; i += 2)); do
			printf '%s\t\001echo >>completed \n' "${CASES[i]}"
			echo "${CASES[i + 1]}" >>expected
		done
		echo exit
	} >keys
	SHELL=/bin/sh script -qec "$1" /dev/null <keys >screen
	sed 's|/$||' completed | same expected -
}

# answer PROGRAM WORD...: the kind of completion, then the words that are offered, on one line.
answer() {
	PS_COMPLETE=1 "$1" --help "${@:2}" >answer
	cut -f 1 answer | xargs
}

@test "bash completes options, values, files and the command of ps-run" {
	need script
	completes_in 'bash --norc -i' 'source "$TOP/share/bash-completion/completions/ps-run"'
}

@test "bash-completion loads them from the prefix" {
	need script
	[ -e /usr/share/bash-completion/bash_completion ] || skip "bash-completion is not installed"
	CASES=("${CASES[@]:0:8}" 'ps-run -s 2 wc --max-l' 'ps-run -s 2 wc --max-line-length')
	XDG_DATA_DIRS=$TOP/share:/usr/share \
		completes_in 'bash --norc -i' 'source /usr/share/bash-completion/bash_completion'
}

@test "zsh completes the same" {
	need script
	need zsh
	completes_in 'zsh -f -i' \
		'fpath+=("$TOP/share/zsh/site-functions"); autoload compinit; compinit -uD; bindkey -e'
}

@test "every program is completed, with just the options that it takes" {
	for program in $(basename -s .c "$ROOT"/cmd/*.c); do
		echo "$program"
		bash -c 'source "$TOP/share/bash-completion/completions/$0" && complete -p "$0"' "$program"
		head -n 1 "$TOP/share/zsh/site-functions/_ps-tools" | grep -w -- "$program"
		offered="$(answer "$program" -) "
		for option in $("$program" --help | grep -oE -- '--[a-z][a-z0-9-]*'); do
			[[ $offered == *" $option "* ]]
		done
		[[ $offered =~ ^words(\ (-[a-zA-Z]|--[a-z0-9-]+))+\ $ ]]
	done
}

@test "the candidates come from the table of options" {
	[ "$(answer ps-shard -)" = \
		'words --cluster -c --listen --insecure --id --memory --threads --rule-library --help --version' ]
	grep -qx -- $'--threads\tfor large requests (the cores, up to 8)' answer
	[ "$(answer ps-kv --rule '')" = 'words add sgd sgdm adagrad rowwise ftrl adam' ]
	[ "$(answer ps-kv --width=2 --rule=a)" = 'words add sgd sgdm adagrad rowwise ftrl adam' ]
	[ "$(answer ps-kv --width '')" = words ]
	[ "$(answer ps-kv -c '')" = folders ]
	[ "$(answer ps-kv -cdir save '')" = files ]
	[ "$(answer ps-cat --names --no-such=)" = words ]
	[ "$(answer ps-cat -- -)" = files ]
	[ "$(answer ps-run -s 2 --insecure wc -)" = 'command 4' ]
	[ "$(answer ps-run -- '')" = 'command 2' ]
}

@test "to complete a line does not run it, and needs --help" {
	[ "$(answer ps-partition -o parts data/train.svm)" = files ]
	[ ! -e parts ]
	PS_COMPLETE=1 run -0 ps-cat --help
	[[ $output == 'usage: ps-cat'* ]]
	PS_COMPLETE=1 run -0 ps-cat - <<<'1 2:3'
	[ "$output" = '1 2:3' ]
}
