# shellcheck disable=SC2016,SC2030,SC2031,SC2154 # the copies and awk expand these; run sets variables
load ../lib/helpers
load ../lib/cluster

# build LIBRARY: from standard input, against the installed header alone.
build() {
	local compiler flags
	read -ra compiler <<<"${CC:-cc}"
	read -ra flags < <(PKG_CONFIG_PATH=$INSTALLED/lib/pkgconfig pkg-config --cflags ps)
	"${compiler[@]}" -std=c11 -Wall -Werror -shared -fPIC -fvisibility=hidden "${flags[@]}" -x c -o "$1" -
}

# variant SED-SCRIPT LIBRARY: the example, changed.
variant() {
	sed "$1" "$ROOT/examples/rules/momentum.c" | build "$2"
}

setup_file() {
	export INSTALLED=$BATS_FILE_TMPDIR/prefix RULES=$BATS_FILE_TMPDIR/momentum.so
	make -s -C "$ROOT" install PREFIX="$INSTALLED" DESTDIR=
	variant '' "$RULES"
}

teardown() {
	sighup_spawned
	common_teardown
}

# push_to TABLE VALUE...: each value in turn, to each of 200 keys.
push_to() {
	local value
	for value in "${@:2}"; do
		seq 200 | sed "s/\$/ $value/"
	done | ps-kv push "$1"
}

# all_are TABLE NUMBER
all_are() {
	[ "$(ps-kv scan "$1" | cut -f 2 | uniq -c | wc -l)" -eq 1 ]
	[ "$(ps-kv norms "$1" | figure rows)" -eq 200 ]
	holds "($(ps-kv pull "$1" <<<1 | cut -f 2) - $2) ^ 2 < 1e-10"
}

momentum_of() {
	printf '%s\n' "$@" | awk '{ v = 0.9 * v + $1; w -= 0.5 * v } END { printf "%.9f", w }'
}

@test "installed shards run the example's rules and the manual's, through a shard's death" {
	sed -n '/^#include <ps\/rule.h>/,/^\.Ed/{/^\.Ed/!p}' "$ROOT/man/ps-rule.3" | build max.so
	PATH=$INSTALLED/bin:$PATH
	start_cluster -s 3 -r 1 --rule-library "$RULES" --rule-library max.so
	ps-kv create w --rule momentum --rate 0.5
	ps-kv create usual --rule momentum
	ps-kv create usual --rule momentum@1:2:0 --rate 0.01
	ps-kv create m --rule mean --width 2
	ps-kv create most --rule max
	[ "$(ps-kv tables | cut -f 3 | xargs)" = \
		'mean@1:1:1 max@1:1:0 momentum@1:2:0 rate=0.01 momentum@1:2:0 rate=0.5' ]
	push_to w 1 -3
	push_to most 1 5 2
	ps-kv push m <<<$'4 1 10\n4 2 20'
	signal KILL shard-1
	push_to w 0.25 2
	ps-kv push m <<<'4 6 60'
	all_are w "$(momentum_of 1 -3 0.25 2)"
	all_are most 5
	[ "$(ps-kv scan m)" = $'4\t3 30' ]

	run -2 ps-kv create t --rule mean --rate 1
	[ "$output" = 'ps-kv: table t: rule mean@1:1:1 takes no rate, l1 or l2' ]
	run -2 ps-kv create t --rule momentu
	[[ $output == 'ps-kv: table t: unknown rule "momentu": expected one of add, '*--rule-library ]]
	run -2 ps-kv create t --rule "$RULES"
	[[ $output == *'unknown rule'* ]]
}

@test "a model with such a rule is read anywhere, and loaded only where the shards have it" {
	start_cluster -s 2 --rule-library "$RULES"
	ps-kv create a
	ps-kv create w --rule momentum --rate 0.5
	push_to w 1 -3
	ps-kv save m.psm
	ps-cat m.psm | cut -f 2,3 | same <(ps-kv scan w) -
	push_to w 100
	ps-kv load m.psm
	push_to w 2
	all_are w "$(momentum_of 1 -3 2)"
	stop_cluster

	start_cluster
	for table in a w; do
		ps-kv create "$table"
		push_to "$table" 7
	done
	run -1 ps-kv load m.psm
	[[ $output == 'ps-kv: table w: shard 0 at '*' lacks the rule momentum@1:2:0; '* ]]
	all_are a 7
	run -1 ps-kv load - <m.psm
	all_are w 7
}

@test "a shard without a table's rule cannot join, and no table is made that a shard cannot serve" {
	variant 's/revision = 1/revision = 2/' newer.so
	start_cluster --rule-library "$RULES"
	spawn ps-shard --rule-library newer.so
	wait_until balanced_on 2
	run -1 ps-kv create w --rule momentum --rate 0.5
	[[ $output == 'ps-kv: table w: shard 1 at '*' lacks the rule momentum@1:2:0; '* ]]
	[ -z "$(ps-kv tables)" ]
	kill -TERM "$spawned"
	ends_with 0 "$spawned"

	signal KILL manager # the next one must learn what the shard has
	ps-kv create w --rule momentum --rate 0.5
	push_to w 1 -3
	run -1 ps-shard
	[[ $output == 'ps-shard: '*'table w has the rule momentum@1:2:0, which this shard lacks; '* ]]
	run -1 ps-shard --rule-library newer.so
	spawn ps-shard --rule-library "$RULES"
	wait_until balanced_on 2
	push_to w 2
	all_are w "$(momentum_of 1 -3 2)"
}

@test "a checkpoint with such a table is resumed only where the shards have the rule" {
	gen-clicks 200 1 >train.svm
	mkfifo pipe
	job=(--state state ps-worker --quiet --batch 4 --classes '-1,1' --checkpoint 1000)
	spawn ps-run --rule-library "$RULES" "${job[@]}" pipe
	exec 7>pipe
	cat train.svm >&7
	export PS_CLUSTER=$PWD/state
	wait_until clock_is_past 0
	ps-kv create extra --rule momentum --rate 0.5
	push_to extra 1 -3
	exec 7>&-
	ends_with 0 "$spawned"

	run -1 ps-run "${job[@]}" --resume <train.svm
	[[ $output == *'table extra: shard 0 at '*' lacks the rule momentum@1:2:0; '* ]]
	ps-run --rule-library "$RULES" --state state sh -ec '"$@"; echo 1 2 | ps-kv push extra
		ps-kv scan extra 1 1' - "${job[@]:2}" --resume <train.svm >row
	holds "($(cut -f 2 row) - $(momentum_of 1 -3 2)) ^ 2 < 1e-10"
}

# refused SED-SCRIPT MESSAGE
refused() {
	variant "$1" bad.so
	run -1 ps-shard -c "ipc://$PWD/nobody" --rule-library bad.so
	[[ $output == "ps-shard: bad.so: $2"* ]]
}

@test "a bad library is refused at the start, with the reason" {
	refused 's/PS_RULE_INTERFACE/2/' 'it was built for version 2 of <ps/rule.h>; expected 1'
	refused 's/ps_rule_library =/other =/' 'it does not define ps_rule_library'
	refused 's/"mean"/"adam"/' 'rule adam: a built-in rule has that name'
	refused 's/"mean"/"momentum"/' 'rule momentum is already loaded'
	refused 's/"mean"/"a mean"/' 'rule "a mean": expected a name'
	refused 's/.planes = 2/.planes = 0/' 'rule "momentum@1:0:0": expected'
	run -1 ps-run --rule-library missing.so ps-kv tables
	[[ $output == *'cannot load a rule library: ./missing.so: '* ]]
}
