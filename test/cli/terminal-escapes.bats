# What the programs send to a terminal, which script(1) provides.
# shellcheck disable=SC2016 # the inner shells expand these
load ../lib/helpers

# Clear the screen; the same by C1, in UTF-8 and as a byte; ring; go back to the line's start.
HOSTILE=$'\033[2J\xc2\x9b2J\x9b2J\a\r.é'
SHOWN='\x1b[2J\xc2\x9b2J\x9b2J\x07\x0d.é'

setup() {
	common_setup
	need script
	export HOSTILE
}

# on_terminal COMMAND: leave what it shows in ./seen, which must be text with no controls.
on_terminal() {
	SHELL=/bin/bash script -qc "$1" /dev/null </dev/null | sed 's/\r$//' >seen
	cat -v seen | cut -c 1-200
	iconv -f utf-8 -t utf-8 seen >/dev/null
	run -1 env LC_ALL=C grep -aP '[\x00-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' seen
}

@test "ids, labels and columns are escaped on a terminal, and unchanged in a pipe" {
	text=$'\033[2J\xc2\x9b2J\a.é' shown='\x1b[2J\xc2\x9b2J\x07.é'
	printf 'id,%s,y\n%s,a,%s\nb,b,no\nc,c,maybe\n' "$text" "$text" "$text" >rows.csv
	on_terminal 'ps-worker --quiet --header --id id -o m.psm rows.csv && ps-eval --predict m.psm rows.csv'
	[ "$(head -n 1 seen | cut -f 1,3)" = "$shown"$'\t'"$shown" ]
	on_terminal 'ps-cat --names m.psm rows.csv'
	grep -qF "$shown=a" seen
	ps-eval --predict m.psm rows.csv >piped
	[ "$(head -n 1 piped | cut -f 1,3)" = "$text"$'\t'"$text" ]
	# A model is not written through stdio.
	on_terminal 'ps-eval --export - m.psm; ps-eval --export /dev/tty m.psm'
	[ "$(grep -aoF "$shown" seen | wc -l)" -ge 4 ]
}

@test "names of files, options, tables and jobs are escaped in messages and reports" {
	on_terminal 'ps-cat "--$HOSTILE"'
	grep -qF -- "--$SHOWN" seen
	on_terminal 'ps-cat "$HOSTILE"'
	grep -q '^ps-cat: .*No such file' seen
	printf '1 1:1\n0 2:1\n' >train.svm
	cat >session <<-'END'
		ps-worker --quiet --job "$HOSTILE" train.svm
		ps-kv create $'t\xc2\x9b\x9b'
		ps-kv tables; ps-stat --json; ps-stat --prometheus; NO_COLOR=1 TERM=xterm ps-stat
	END
	on_terminal 'ps-run bash -e session'
	grep -qF 't\xc2\x9b\x9b'$'\t1\tadd' seen
	grep -q '^ps_job_info' seen
	grep -q '^SHARD' seen
}

@test "a character that lies across two writes is shown whole" {
	id=$(printf '€%.0s' {1..5000})
	printf 'id,c,y\n%s,a,yes\nb,b,no\n' "$id" >rows.csv
	on_terminal 'ps-worker --quiet --header --id id -o m.psm rows.csv && ps-eval --predict m.psm rows.csv'
	[ "$(head -n 1 seen | cut -f 2)" = "$id" ]
}
