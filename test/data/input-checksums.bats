# A job reads the same bytes in every pass, on every worker, and when it resumes.
# shellcheck disable=SC2016,SC2154 # the copies expand these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

WORKER=(ps-worker --quiet --batch 64 --classes '-1,1')

setup() {
	common_setup
	gen-clicks 300 1 >a 2>/dev/null
}

teardown() {
	[ ! -e log ] || cat log
	sighup_spawned
	common_teardown
}

# alter FILE: change its last row, and neither its size nor its time.
alter() {
	sed '$s/:1/:2/' "$1" >altered
	differ "$1" altered
	touch -r "$1" altered
	cat altered >"$1"
	touch -r altered "$1"
}

first_pass() {
	"${WORKER[@]}" --state state --checkpoint 100 --passes 1 "$@"
}

resume() {
	"${WORKER[@]}" --state state --resume --passes 2 -o m.psm "$@"
}

# is_refused PATTERN INPUT...
is_refused() {
	run -1 resume "${@:2}"
	[[ $output == "ps-worker: cannot resume: "$1* ]]
	[ ! -e m.psm ]
}

@test "--resume names a file that has changed anywhere, and takes the same bytes from anywhere" {
	"${WORKER[@]}" --passes 2 -o whole.psm a
	first_pass a
	cp a copy
	alter a
	is_refused 'a differs' a
	sed '1s/:1/:2/' copy >a
	is_refused 'a differs' a
	cat copy copy >a
	is_refused 'a differs' a
	cp copy a
	for input in a copy; do
		resume $input
		same whole.psm m.psm
	done
}

@test "--resume names a file that has come to a folder, or gone from it" {
	mkdir parts
	split -n l/3 a parts/
	first_pass parts
	cp parts/aa parts/aab
	is_refused 'parts/aab is new' parts
	mv parts/aab parts/ab .
	is_refused 'ab is gone' parts
	mv ab parts
	mv parts moved
	resume moved
}

@test "--resume checks the validation rows, and each worker of a cluster its own files" {
	cp a 0.svm
	head -n 200 a >1.svm
	set -- ps-run --ranges 2 --state state -w 2 sh -c 'exec "$@" $PS_RANK.svm' - "${WORKER[@]}" --validate ../a
	mkdir there
	mv ./?.svm there
	(cd there && "$@" --checkpoint 100 --passes 1)
	mv there here
	cd here
	cp 1.svm kept
	alter 1.svm
	run -1 "$@" --resume --passes 2
	[[ $output == *"cannot resume: 1.svm differs"* ]]
	[[ $output != *"to go on"* ]]
	mv kept 1.svm
	"$@" --resume --passes 2
	alter ../a
	run -1 "$@" --resume --passes 2
	[[ $output == *"cannot resume: --validate: ../a differs"* ]]
}

@test "the rows of --validate are known by their bytes, on --resume and among workers" {
	head -n 100 a >0.svm
	cp 0.svm 1.svm
	"${WORKER[@]}" --passes 2 --validate 0.svm -o whole.psm a
	first_pass --validate 0.svm a
	resume --validate 1.svm a
	same whole.psm m.psm
	run -1 resume a
	[[ $output == *'"--validate on" against its default'* ]]
	cp a a0
	cp a a1
	set -- ps-run --ranges 2 -w 2 sh -c 'exec "$@" --validate $PS_RANK.svm a$PS_RANK' - \
		"${WORKER[@]}" --passes 1
	"$@"
	alter 1.svm
	run -1 "$@"
	[[ $output == *"--validate: 1.svm differs"* ]]
}

# start_waiting OPTION...: a job on a and a pipe, which has started and cannot end its first pass.
start_waiting() {
	mkfifo pipe
	spawn ps-run --ranges 2 --state state "${WORKER[@]}" --passes 2 -o m.psm --checkpoint 100 "$@" a pipe 2>log
	exec {pipe}>pipe
	cat a >&"$pipe"
	PS_CLUSTER=state wait_until stat_is phase running
}

@test "a file that is rewritten between passes fails the job, though its size is the same" {
	cp a held-out
	for file in a held-out; do
		start_waiting --validate held-out
		sed -i '$s/:1/:2/' $file
		exec {pipe}>&-
		ends_with 1 "$spawned"
		grep -E "a: it changed|--validate: $file differs" log
		[ ! -e m.psm ]
		rm -r pipe state
	done
}

@test "workers that see copies under one name share them out, unless their bytes differ" {
	unshare --map-root-user --mount true || skip "no mount namespaces"
	cp a 0.svm
	cp a 1.svm
	touch -d yesterday 1.svm
	set -- ps-run --ranges 2 -w 2 unshare --map-root-user --mount \
		sh -c 'mount --bind $PS_RANK.svm a && exec "$@"' - "${WORKER[@]}" --passes 1 --report report a
	"$@"
	[ "$(figure rows report)" = 300 ]
	alter 1.svm
	touch -r 0.svm 1.svm
	run -1 "$@"
	[[ $output == *"worker 1's copy: a differs"* ]]
}

@test "a file that comes to a folder between two workers' listings fails the job" {
	mkdir parts
	cp a parts
	spawn ps-run --ranges 2 --state state -w 2 sh -c '[ $PS_RANK = 0 ] ||
		until [ -e parts/b ]; do sleep 0.02; done; exec "$@"' - "${WORKER[@]}" parts 2>log
	PS_CLUSTER=state wait_until stat_is phase gathering
	cp a b
	mv b parts
	ends_with 1 "$spawned"
	grep 'parts/b is new' log
}

@test "a joining worker whose file has changed is refused, and the job goes on" {
	mkfifo pipe
	spawn ps-run --ranges 2 --state state -w 2 sh -c '[ $PS_RANK = 0 ] && exec "$@" pipe; exec "$@" a' - \
		"${WORKER[@]}" --report report
	exec {pipe}>pipe
	head -n 100 a >&"$pipe"
	export PS_CLUSTER=state
	wait_until clock_is_past 0
	head -n 300 a >&"$pipe"
	wait_until stat_is workers.1.rows 300
	sed -i '$s/:1/:2/' a
	run -1 "${WORKER[@]}" --job 1 a
	[[ $output == "ps-worker: cannot join: a may differ"* ]]
	exec {pipe}>&-
	ends_with 0 "$spawned"
	[ "$(figure rows report)" = 700 ]
}

@test "two workers on one pipe are refused, however they came by it" {
	mkfifo pipe
	set -- ps-run --ranges 2 -w 2 sh -c
	for command in 'exec "$@" /dev/fd/7' 'exec "$@" <&7' 'exec "$@" /dev/stdin <&7'; do
		run -1 "$@" "$command" - "${WORKER[@]}" -o m.psm 7< <(cat a)
		[[ $output == *"another process is reading this pipe"* ]]
	done
	run -1 "$@" 'exec "$@" <&7' - "${WORKER[@]}" -o m.psm 7<a
	[[ $output == *pipe* || $output == *"reading this file too"* ]]
	exec {pipe}<>pipe
	echo '1 1:1' >&"$pipe"
	run -1 "$@" 'exec "$@" pipe' - "${WORKER[@]}" -o m.psm
	[[ $output == *"pipe: another process is reading this pipe"* ]]
	[ ! -e m.psm ]
}

holds_lock() {
	grep -q "POSIX .* $1 " /proc/locks
}

@test "of two ps-partitions on one pipe the second is refused, and takes nothing from the first" {
	mkfifo pipe
	spawn ps-partition --part 0/2 pipe >got.psr
	exec {pipe}>pipe
	wait_until holds_lock "$spawned"
	run -1 sh -c 'ps-partition --part 1/2 pipe >other.psr'
	[[ $output == "ps-partition: pipe: another process is reading this pipe"* ]]
	cat a >&"$pipe"
	exec {pipe}>&-
	ends_with 0 "$spawned"
	ps-partition --part 0/2 <a | same - got.psr
}
