# shellcheck disable=SC2154 # run sets $stderr

load ../lib/helpers

# rows FIRST LAST: rows whose labels are their numbers, spelled as ps-cat spells them.
rows() {
	awk -v first="$1" -v last="$2" 'BEGIN {
		for (i = first; i <= last; i++) print i, i % 7 ":1", 7 + i * 13 ":0.5" }'
}

# reads TEXT ROWS: the text, a printf format, holds those rows.
reads() {
	printf '%b' "$1" | ps-partition >out.psr
	same <(ps-cat out.psr) <(printf '%b' "$2")
}

# refuses TEXT MESSAGE OPTION...
refuses() {
	printf '%b' "$1" >bad.svm
	run -1 --separate-stderr ps-partition -o parts "${@:3}" bad.svm
	[[ $stderr == "ps-partition: bad.svm$2"* ]]
	[ ! -e parts ]
}

# shares N INPUT...: the rows of all N shares; a pipe is fed from the file "piped".
shares() {
	local n=$1 i
	shift
	touch piped
	for ((i = 0; i < n; i++)); do
		ps-partition --part "$i/$n" "$@" <piped >"share-$i.psr" || return
		ps-cat "share-$i.psr"
	done
}

@test "records of version 1 are read, and written byte for byte" {
	ps-cat "$FIXTURES/records-v1.psr" | same - "$FIXTURES/records-v1.svm"
	head -n 3 "$FIXTURES/records-v1.svm" | ps-partition >new.psr
	tail -n 2 "$FIXTURES/records-v1.svm" | ps-partition >>new.psr
	same new.psr "$FIXTURES/records-v1.psr"
}

@test "LIBSVM text is read as people write it" {
	reads '1 2:0.5\r\n0 3:1\r\n' '1 2:0.5\n0 3:1\n'
	reads '1 2:0.5\r0 3:1\r' '1 2:0.5\n0 3:1\n'
	reads '\xef\xbb\xbf1 2:1\n\xef\xbb\xbf0 3:1\n' '1 2:1\n0 3:1\n'
	reads '# note\n1 4:1 # was 9:2\n0 5:1#x\n' '1 4:1\n0 5:1\n'
	reads '1  1:1\t2:1 \n\n0\n1 3:1' '1 1:1 2:1\n0\n1 3:1\n'
	reads '+1 qid:3 0:1. 007:.5e1 12345678:10 123456789:-1\n' '1 0:1 7:5 12345678:10 123456789:-1\n'
	reads '1 8:1 2:3\n1 2:1 2:2\n1 0:1 0:1\n' '1 2:3 8:1\n1 2:3\n1 0:2\n'
	same <(echo 1 8:1 2:3 | ps-partition) <(echo 1 2:3 8:1 | ps-partition)
	same <(echo 1 2:1e30 2:1 2:-1e30 | ps-partition) <(echo 1 2:1e30 2:-1e30 2:1 | ps-partition)
}

@test "bad text is refused with its file, line and token" {
	for value in nan 1e999 red 2x '' 0,5 0x10 1:1; do
		refuses "0 2:1\n1 1:$value\n0 2:1" ":2: feature \"1:$value\": expected a finite number"
	done
	refuses '1 1:1e39' ':1: feature "1:1e39": the value is too large'
	refuses '1 1:3e38 1:3e38' ':1: feature 1: its repeats add up'
	refuses '1 -3:1' ':1: feature "-3:1": expected a whole number'
	refuses '1 18446744073709551616:1' ':1: feature "18446744073709551616:1": expected a whole'
	refuses '1 2 3' ':1: feature "2": expected INDEX:VALUE'
	refuses '1 2:1\0 3:1' ':1: feature "2:1\x00"'
	refuses '\r\n\ryes 1:1' ':3: label "yes": expected a finite number'
	refuses '1,0.5,7\n' ':1: label "1,0.5,7": expected a number; this looks like CSV' --format libsvm
	refuses '' ': no rows'
	refuses '# nothing\n\n' ': no rows'
}

@test "a line's number is right in a share that starts in mid-file" {
	{ rows 1 900; echo '1 oops'; rows 1 9; } >bad.svm
	run -1 --separate-stderr sh -c 'ps-partition --part 2/3 bad.svm >out.psr'
	[[ $stderr == "ps-partition: bad.svm:901: "* ]]
	run -1 ps-cat out.psr
}

@test "a line may be long, but not endless" {
	{ printf 1; seq -f ' %.0f:2' 200000 | tr -d '\n'; echo; } >long.svm
	ps-partition long.svm | ps-cat | same - long.svm
	run -1 --separate-stderr ps-partition -o parts /dev/zero
	[[ $stderr == *"a line of more than 64 MiB" ]]
}

@test "directories, gzip members, FIFOs and joined streams are read in order" {
	mkdir -p in/b in/_logs
	rows 1 10 >in/a
	{ rows 11 20 | gzip; rows 21 3000 | gzip; } >in/b/x.gz
	{ rows 3001 3010 | ps-partition; rows 3011 3020 | ps-partition; } | gzip >in/c
	touch in/d
	echo junk | tee in/_SUCCESS in/.a.crc >in/_logs/x
	mkfifo fifo
	spawn sh -c 'echo 3021 4:1 39280:0.5 >fifo'
	run -0 --separate-stderr sh -c 'ps-partition in fifo >out.psr'
	[[ $stderr == "ps-partition: 3021 rows, 6042 entries, labels from 1 to 3021; "* ]]
	ps-cat out.psr | same - <(rows 1 3021)
}

@test "shares hold each row once, of any kind of input" {
	rows 1 3000 >all.svm
	sed 's/$/\r/' all.svm >crlf.svm
	gzip <all.svm >all.gz
	ps-partition all.svm >all.psr
	ps-partition -n 5 -o five all.svm
	for input in all.svm crlf.svm all.gz all.psr five; do
		shares 4 "$input" | sort -n | same - all.svm
	done
	cp all.psr piped
	shares 3 - all.gz all.svm | sort -n | same - <(sort -n all.svm all.svm all.svm)
	shares 5 five >/dev/null
	same share-3.psr five/part-00003.psr
}

@test "a cut may fall on any byte, and a share may be empty" {
	printf '1\r\n2\r3\n\n4' >tiny.svm
	shares 12 tiny.svm | same - <(seq 4)
}

@test "parts are even, and appear whole or not at all" {
	rows 1 2500 >all.svm
	mkdir out
	ps-partition -n 3 -o out/parts/ all.svm
	[ "$(for part in out/parts/*; do ps-cat "$part" | wc -l; done | xargs)" = "834 833 833" ]
	run -1 ps-partition -o out/parts all.svm
	[ "$output" = "ps-partition: out/parts: the directory is not empty" ]
	rm -r out/parts
	run -1 ps-partition -n 2 -o out/parts all.svm <(echo bad)
	run -1 ps-partition -n 2 -o out all.svm <(echo bad)
	run -1 sh -c 'ulimit -f 8; ps-partition -n 2 -o out/parts all.svm'
	[[ $output == *"File too large" ]]
	[ -z "$(ls -A out)" ]
	(cd out && ps-partition -n 2 -o . ../all.svm && [ -e part-00001.psr ])
}

@test "the number of threads changes no byte" {
	rows 1 20000 | sed '5000~3000s/^/\n/' >all.svm
	for threads in 1 3 8; do
		ps-partition --threads $threads all.svm >$threads.psr
		gzip <all.svm | ps-partition --threads $threads -n 3 -o $threads
		cat $threads/* >>$threads.psr
		same 1.psr $threads.psr
	done
	same <(ps-cat 8/part-00001.psr) <(rows 1 20000 | sed -n 2~3p)
}

@test "a kill in mid-stream leaves nothing behind" {
	mkdir out
	mkfifo fifo
	spawn ps-partition -n 2 -o out/parts fifo
	# Opening the FIFO returns once the parts are open too.
	exec 7>fifo
	rows 1 5000 >&7
	kill -KILL "$spawned"
	exec 7>&-
	wait_until gone "$spawned"
	[ ! -e out/parts ]
	[[ $(stat -f -c %T .) =~ ^(ext|xfs|btrfs|tmpfs|overlay) ]] || skip "no O_TMPFILE here"
	[ -z "$(ls -A out)" ]
}

@test "damaged and truncated inputs are errors, in some share too" {
	rows 1 3000 | ps-partition >all.psr
	rows 1 3000 | gzip | head -c -6 >cut.gz
	head -c -40 all.psr >no-end.psr
	head -c 4096 all.psr >cut.psr
	cat no-end.psr all.psr >joined.psr
	{ cat all.psr; echo 1 1:1; } >trailing.psr
	{ head -c 30000 all.psr; printf 12345678; tail -c +30009 all.psr; } >changed.psr
	mapfile -t frames < <(grep -abo PSR all.psr | cut -d: -f1)
	{ head -c $((frames[2] - 1)) all.psr; tail -c +"${frames[3]}" all.psr; } >gap.psr
	for fault in cut.gz:truncated no-end.psr:truncated 'cut.psr:byte 4096: truncated' \
	    joined.psr:truncated 'trailing.psr:after the end' changed.psr:checksum \
	    'gap.psr:1024 rows come before here, not 2048'; do
		run -1 ps-partition -o parts "${fault%%:*}"
		[[ $output == "ps-partition: ${fault%%:*}: "*"${fault#*:}"* ]]
		run -1 shares 3 "${fault%%:*}"
	done
}

@test "an empty pipe, a missing file, a full disk and a closed pipe are errors" {
	rows 1 30000 >all.svm
	run -1 sh -c ': | ps-partition all.svm - >/dev/null'
	[[ $output == "ps-partition: standard input: empty"* ]]
	run -1 sh -c 'ps-partition -o parts <&-'
	[ "$output" = "ps-partition: standard input: Bad file descriptor" ]
	run -1 ps-partition -o parts absent
	[ "$output" = "ps-partition: absent: No such file or directory" ]
	run -1 sh -c 'ps-partition all.svm >/dev/full'
	[ "$output" = "ps-partition: standard output: No space left on device" ]
	run -1 bash -o pipefail -c 'ps-partition all.svm | true'
	[ "$output" = "ps-partition: standard output: Broken pipe" ]
}

@test "bad usage exits 2" {
	for options in '-n 2' '-n 0 -o d' '--part 2/2' '--part 1' '--part 0/2 -o d' '--format xml'; do
		read -ra words <<<"$options"
		run -2 ps-partition "${words[@]}" /dev/null
	done
}

@test "records are not written to a terminal" {
	need script
	run -2 script -qec 'ps-partition /dev/null' /dev/null </dev/null
	[[ $output == *"records are binary"* ]]
}

@test "the long names of bad rows do not move the ends of blocks" {
	awk 'BEGIN {
		for (long = "u"; length(long) < 30000; long = long long);
		print "y,c,n"
		for (i = 0; i < 900; i++)
			print i % 2 "," long i % 3 "," (i > 50 && i % 3 == 0 ? "x" : 1)
	}' >bad.csv
	grep -v ',x$' bad.csv >good.csv
	for name in bad good; do
		ps-partition --max-bad 1000 --categorical c --numeric n $name.csv >$name.psr
		# The blocks start at the second frame; the header holds a profile of the sample.
		start=$(grep -abo PSR $name.psr | sed -n '2s/:.*//p')
		tail -c +"$start" $name.psr >$name.blocks
	done
	same bad.blocks good.blocks
}
