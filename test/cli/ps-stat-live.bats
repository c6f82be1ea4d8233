# ps-stat on a terminal: tmux, on a socket of the test's own.
# shellcheck disable=SC2016,SC2154 # eval expands these; the helpers set variables
load ../lib/helpers
load ../lib/cluster

teardown() {
	[ ! -S tmux.sock ] || { screen && terminal kill-server; }
	sighup_spawned
	common_teardown
}

terminal() {
	tmux -u -S tmux.sock -f /dev/null "$@" 3>&-
}

screen() {
	terminal capture-pane -p "$@"
}

shows() {
	screen | grep -E -- "$1"
}

type_in() {
	terminal send-keys "$1" Enter
}

# A shell with no line editor, which would mend the terminal's modes by itself.
open_terminal() {
	need tmux
	LC_ALL=C.UTF-8 NO_COLOR='' terminal new-session -d -x 80 -y 24 'PS1="ready " exec sh -i'
	type_in 'stty -g >usual; echo earlier output'
	wait_until shows 'earlier output$'
}

start_view() {
	type_in "$1"
	wait_until shows 'q quits'
}

terminal_is_restored() {
	wait_until eval '! shows "q quits"'
	rm -f modes
	type_in 'stty -g >modes'
	wait_until test -s modes
	same usual modes
	[ "$(terminal display -p '#{alternate_on} #{cursor_flag} #{wrap_flag}')" = '0 1 1' ]
}

@test "the view of a job fits 80 columns, follows a resize, scrolls, and shows a frozen shard" {
	gen-clicks 200 1 >train.svm
	mkfifo pipe
	start_cluster -s 3 -r 1
	spawn sh -c 'while cat train.svm; do sleep 0.1; done >pipe'
	spawn ps-worker --quiet --batch 100 --classes '-1,1' pipe
	open_terminal
	start_view 'ps-stat 0.3'
	wait_until shows '^loss [0-9.]+ (▁|▂|▃|▄|▅|▆|▇|█){4,} [0-9.]+; [0-9.]+ rows/s$'
	wait_until shows '^bound by '
	shows '^ +0 +0 up .*% [rcnw]{20}$'
	shows '^w +1 +[0-9]+ +[0-9]+ [0-9]+ \([0-9]+%\).*\)$'
	shows '^SHARD STATE +RANGES +KEYS +MEM PUSH/S PULL/S +IN/S OUT/S .*P50 .*P99 LAG MOVES$'
	screen -e | grep $'\033\\[3[0-9]m'

	# With so long a pause, only a key, a resize or news can draw it again.
	terminal send-keys q
	terminal_is_restored
	start_view 'ps-stat 1000'
	terminal resize-window -x 200 -y 40
	wait_until shows '^SHARD .* P90 .* ADDRESS'
	terminal resize-window -x 60 -y 10
	wait_until shows 'lines 1-9 of'
	terminal send-keys Down j
	wait_until shows 'lines 3-11 of'
	terminal resize-window -x 80 -y 24
	terminal send-keys PPage
	wait_until shows '^job 1: running'
	signal STOP shard-2
	wait_until shows '^ +2 silent '
	signal KILL shard-2
	wait_until shows '^ +2 dead '
	shows '^shard 2 is dead$'
	terminal send-keys Space
	wait_until shows '^..:..:.. shard 2 is gone: '
}

@test "the terminal is restored after a signal, a stop or the cluster's end; NO_COLOR is honoured" {
	start_cluster
	open_terminal
	start_view 'NO_COLOR=1 ps-stat 1'
	shows '^SHARD'
	screen -e >shown
	run -1 grep $'\033' shown
	terminal send-keys C-z
	terminal_is_restored
	start_view fg
	terminal send-keys C-c
	terminal_is_restored
	shows 'earlier output$'

	start_view 'ps-stat 0.1; echo status $?'
	signal STOP manager
	wait_until shows 'the manager has not answered'
	signal CONT manager
	wait_until eval '! shows "not answered"'
	ps-worker --quiet --passes 1 <<<$'1 1:1\n0 2:1'
	stop_cluster
	terminal_is_restored
	shows '^status 0'
	screen -S -50 | grep '^job 1: done, .*rows 2,'
}
