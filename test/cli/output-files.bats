# Local outputs that cannot be written, and disks that fill.  test/unit/io/output.c has more.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # a child shell expands these; run and the helpers set variables
load ../lib/helpers
load ../lib/cluster

setup() {
	common_setup
	gen-clicks 300 1 >a 2>/dev/null
	echo 'not a row' >bad # an error about the output shows that this was not read
}

# private_mounts: from here on, "inside COMMAND..." runs where the test may mount.
private_mounts() {
	unshare --map-root-user --mount true || skip "no mount namespaces"
	spawn unshare --map-root-user --mount sleep 1000
	namespace=$spawned
	wait_until grep -qx sleep "/proc/$namespace/comm"
}

inside() {
	nsenter --user --mount --preserve-credentials --wd --target "$namespace" "$@"
}

# all_refuse PATTERN FILE [PREFIX...]
all_refuse() {
	local option
	for option in -o --report --log --trace; do
		run -1 "${@:3}" ps-worker "$option" "$2" --format libsvm bad
		[[ $output == "ps-worker: $2: "*$1* ]]
	done
}

@test "every program leaves a read-only output alone, and says so first" {
	ps-worker --quiet --passes 1 -o m.psm a
	echo old >kept
	chmod 444 kept
	ln -s kept link
	all_refuse read-only kept
	run -1 ps-eval --export link m.psm
	[[ $output == *"link: it is read-only"* ]]
	start_cluster --ranges 2
	for command in 'ps-kv save' 'ps-stat -o' 'ps-stat --log' 'ps-stat --log new --trace'; do
		# shellcheck disable=SC2086 # several words
		run -1 $command kept
		[[ $output == *"kept: it is read-only"* ]]
	done
	stop_cluster
	[ "$(<kept)" = old ]
	run -1 ps-worker -o /dev/fd/7 --format libsvm bad 7<m.psm
	[[ $output == *"not open for writing" ]]
}

@test "a mounted file and a full disk are found before any row is read" {
	private_mounts
	mkdir disk
	touch host mounted
	inside mount --bind host mounted
	all_refuse 'mount point' mounted inside
	inside mount -t tmpfs -o size=4k none disk
	inside sh -c 'echo >disk/all-of-it'
	all_refuse 'No space' disk/new inside
	run -1 inside ps-partition -o disk/parts --format libsvm bad
	[[ $output == *"disk/parts: No space"* ]]
	run -1 inside ps-worker --checkpoint 1000 --state disk --format libsvm bad
	[[ $output == *"cannot write checkpoints: "*"No space"* ]]
}

@test "links lead to outputs that are yet to be made, and no output is an input" {
	ln -s made link
	run -2 ps-worker -o link --report made a
	[[ $output == *"-o and --report both name made" ]]
	ps-partition -n 2 -o link a
	[ -L link ]
	[ -s made/part-00001.psr ]
	ps-worker --quiet --passes 1 -o m.psm a
	cp a before
	for command in 'ps-worker -o -' ps-partition ps-cat 'ps-eval m.psm' 'ps-eval --predict m.psm'; do
		run -2 sh -c "$command a >>a"
		[[ $output == *"standard output is an input"* ]]
	done
	same before a
}

@test "a descriptor counts as the file that it leads to, and nothing shares the model's stream" {
	ps-worker --quiet --passes 1 -o m.psm a
	cp m.psm before
	for words in '-o - --report x >x' '-o x --report - >x' '-o /dev/fd/7 --log x 7>x' \
		'-o x --trace /dev/stdout >x' '--report - --log x >x' '-o - --report /dev/stdout' \
		'--init m.psm --report - >>m.psm' '--init m.psm -o - >>m.psm' \
		'--init - --report m.psm <m.psm'; do
		run -2 sh -c "ps-worker --passes 1 a $words"
		[[ $output == *" both name "* ]]
	done
	same before m.psm
	run -2 ps-worker -o - --report - a
	[[ $output == *"-o and --report both name standard output" ]]
	ps-worker --quiet --passes 1 --init m.psm -o m.psm --report - --log /dev/stdout a >x
	[ "$(figure rows x)" = 300 ]
}

# resumes_after PATTERN: it fails for lack of space, and with more it ends as if it had not.
resumes_after() {
	run -1 inside "${worker[@]}" --resume --passes 3
	[[ $output == *$1"No space left on device"* ]]
	inside cat "$model" | same - old.psm
	[ -z "$(inside find disk . -name '.ps-*')" ]
	inside mount -o remount,size=100m disk
	inside "${worker[@]}" --resume --passes 3 --report report
	holds "$(figure steps report) <= 2 * (300 / 50 + 1)"
	ps-worker --quiet --batch 50 --passes 3 -o whole.psm a
	inside cat "$model" | same - whole.psm
}

# begin_then_fill STATE MODEL: one pass, and then the disk has room for one page.
begin_then_fill() {
	private_mounts
	mkdir disk
	inside mount -t tmpfs none disk
	model=$2
	worker=(ps-worker --quiet --batch 50 --checkpoint 100 --state "$1" -o "$model" a)
	inside "${worker[@]}" --passes 1
	inside cat "$model" >old.psm
	inside mount -o remount,size=$(($(inside df -k --output=used disk | tail -n 1) + $(getconf PAGESIZE) / 1024))k disk
}

@test "when the model's disk fills, the old model and the checkpoint stay, and the job resumes" {
	begin_then_fill state disk/m.psm
	resumes_after 'disk/m.psm: '
}

@test "when the checkpoint's disk fills, the old model stays, and the job resumes" {
	begin_then_fill disk/state m.psm
	worker+=(--checkpoint 3)
	resumes_after 'disk/state/*: '
}

@test "a full TMPDIR is named, and the old model stays" {
	private_mounts
	mkdir disk
	inside mount -t tmpfs -o size=4k none disk
	echo old >m.psm
	run -1 inside env TMPDIR=disk ps-worker --quiet --passes 2 -o m.psm < <(repeat 10000 "1 $(printf '%0999d' 7):1")
	[[ $output == *"in disk (set TMPDIR): No space left on device" ]]
	[ "$(<m.psm)" = old ]
}
