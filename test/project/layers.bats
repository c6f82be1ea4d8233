load ../lib/helpers

# From the bottom up.  Folders joined by commas stand side by side.
LAYERS="base compute io data wire store manager shard client learn run,stat,plan"

setup() {
	common_setup
	cd "$ROOT" || return
}

# Print each include in lib/ and include/ that points up or sideways, or dodges this check.
wrong_includes() {
	grep -rE --include='*.[ch]' '^ *# *include' lib include | awk -v layers="$LAYERS" '
		BEGIN {
			for (i = split(layers, layer, " "); i > 0; i--)
				for (j = split(layer[i], beside, ","); j > 0; j--)
					height[beside[j]] = i
			height["ps"] = 0
		}
		{
			split($0, path, "/")
			split($0, quoted, /["<>]/)
			from = path[2]
			to = split(quoted[2], target, "/") > 1 ? target[1] : from
		}
		!(from in height) { print "in no layer: " $0; next }
		to in height && to != from && height[to] >= height[from] { print }
		/include *"/ && !(to in height) { print }'
}

@test "includes point only down the layers" {
	run -0 wrong_includes
	[ -z "$output" ]
}

@test "the check of includes sees one that points up, sideways or round it" {
	cd "$BATS_TEST_TMPDIR"
	mkdir -p lib/{io,run,novel} include/ps
	printf '#include "%s"\n' own.h base/a.h ps/a.h data/a.h ../data/a.h >lib/io/a.c
	echo '#include "stat/a.h"' >lib/run/a.c
	echo '#include <stdio.h>' >lib/novel/a.c
	echo '#include <base/a.h>' >include/ps/a.h
	run -0 wrong_includes
	[ "${#lines[@]}" -eq 5 ]
}

@test "one file alone knows nanomsg" {
	run -0 grep -rlE '# *include *<nanomsg/' cmd lib include examples
	[ "${#lines[@]}" -eq 1 ]
	[[ $output == lib/wire/* ]]
}

@test "the library neither prints to the terminal nor exits" {
	local printing='stdout|stderr|(__)?v?printf(_chk)?|puts|putchar|perror|v?warnx?'
	local exiting='exit|quick_exit|v?errx?|error'
	nm -A -u "$BUILT/libps.a" >"$BATS_TEST_TMPDIR/undefined"
	grep -q ' U free$' "$BATS_TEST_TMPDIR/undefined"
	run -1 grep -E " U ($printing|$exiting)\$" "$BATS_TEST_TMPDIR/undefined"
}

@test "every external name in the library starts with ps_" {
	nm -A -g --defined-only "$BUILT/libps.a" >"$BATS_TEST_TMPDIR/defined"
	grep -q ' T ps_' "$BATS_TEST_TMPDIR/defined"
	run -1 grep -vE ' (__odr_asan\.)?ps_[a-z0-9_.]+$' "$BATS_TEST_TMPDIR/defined"
}

@test "the shared library exports the public interface and nothing else" {
	cat include/ps/*.h | grep -v '^ *#' | tr '\n' ' ' | grep -oE 'PS_API [^(;]*\(' |
		grep -oE 'ps_\w+\($' | tr -d '(' | sort >"$BATS_TEST_TMPDIR/declared"
	grep -qx ps_connect "$BATS_TEST_TMPDIR/declared"
	nm -D --defined-only "$BUILT"/libps.so.* | awk '{ print $3 }' | sort |
		same "$BATS_TEST_TMPDIR/declared" -
}
