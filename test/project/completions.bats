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
	sed 's|/$||' completed | diff expected -
}

# candidates WORD...: those that are offered, on one line.
candidates() {
	"$TOP/share/ps/completions/candidates" "$@" | sed 1d | cut -f 1 | LC_ALL=C sort | xargs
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
		head -n 1 "$TOP/share/zsh/site-functions/_ps-tools" | grep -qw -- "$program"
		offered=" $(candidates "$program" -) "
		for option in $("$program" --help | grep -oE -- '--[a-z][a-z0-9-]*'); do
			[[ $offered == *" $option "* ]]
		done
		[[ $offered =~ ^(\ (-[a-zA-Z]|--[a-z0-9-]+))+\ $ ]]
	done
}

@test "the candidates come from --help alone" {
	cat >novel <<-'EOF'
		#!/bin/sh
		echo 'usage: novel [OPTION...]
		  -a, --ask NAME   how: softly, loudly or not at all (softly)
		  --up N, --down N a step, or two
		  --on [--off]     a switch
		  --colour NAME
		                   red, green,
		                   blue or grey'
	EOF
	chmod +x novel
	[ "$(candidates ./novel -)" = '--ask --colour --down --help --off --on --up --version -a' ]
	[ "$(candidates ./novel -a '')" = 'loudly softly' ]
	[ "$(candidates ./novel --off --colour '')" = 'blue green grey red' ]
	[ -z "$(candidates ./novel --down '')" ]
	"$TOP/share/ps/completions/candidates" ./novel - | grep -qx -- $'--up\ta step, or two'
}
