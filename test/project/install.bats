load ../lib/helpers

setup_file() {
	export INSTALLED=$BATS_FILE_TMPDIR/prefix
	make -s -C "$ROOT" install PREFIX="$INSTALLED" DESTDIR=
}

# works_from PREFIX: a cluster of the programs there trains, with none of ours on PATH.
works_from() {
	gen-clicks 2000 1 >train.svm
	PATH=/usr/bin:/bin "$1/bin/ps-run" -s 2 -w 2 "$1/bin/ps-worker" -o m.psm train.svm
	"$1/bin/ps-eval" m.psm train.svm >score
	[ "$(figure rows score)" = 2000 ]
}

installed_config() {
	PKG_CONFIG_PATH=$INSTALLED/lib/pkgconfig pkg-config "$@" ps
}

# compile FLAGS ARG...: FLAGS is split into words.
compile() {
	local compiler flags
	read -ra compiler <<<"${CC:-cc}"
	read -ra flags <<<"${SANITIZER_FLAGS:-} $1"
	"${compiler[@]}" -Wall -Wextra -Werror "${@:2}" "${flags[@]}"
}

learner_runs() {
	gen-clicks 200 1 >train.svm
	"$INSTALLED/bin/ps-run" ./learner <train.svm >learned
	[ -s learned ]
}

@test "install puts everything under DESTDIR, and uninstall takes only that away" {
	local stage="$PWD/a stage"
	local top=$stage/opt/ps
	make -s -C "$ROOT" install PREFIX=/opt/ps DESTDIR="$stage"
	for program in $(basename -s .c "$ROOT"/cmd/*.c); do
		[ -x "$top/bin/$program" ]
		same "$ROOT/man/$program.1" "$top/share/man/man1/$program.1"
	done
	diff -r "$ROOT/include/ps" "$top/include/ps"
	diff -r "$ROOT/examples" "$top/share/doc/ps/examples"
	[ -x "$top/share/doc/ps/examples/workloads.sh" ]
	[ -f "$top/lib/libps.a" ]
	[ -f "$top/lib/libps.so" ]
	grep -qx libdir=/opt/ps/lib "$top/lib/pkgconfig/ps.pc"

	touch "$top/bin/bystander"
	make -s -C "$ROOT" uninstall PREFIX=/opt/ps DESTDIR="$stage"
	[ "$(find "$stage" ! -type d)" = "$top/bin/bystander" ]
	[ ! -e "$top/share/doc/ps" ]
}

@test "installed programs find each other, wherever they are moved" {
	cp -a "$INSTALLED" "moved prefix"
	works_from "$PWD/moved prefix"
}

@test "each installed header compiles alone" {
	for header in "$INSTALLED"/include/ps/*.h; do
		echo "#include <ps/${header##*/}>" >alone.c
		compile "$(installed_config --cflags)" -std=c11 -pedantic -fsyntax-only alone.c
	done
}

@test "the example learner has under 100 lines" {
	[ "$(wc -l <"$ROOT/examples/learner.c")" -lt 100 ]
}

@test "the example learner builds and runs with the installed shared library" {
	compile "$(installed_config --cflags --libs) -lm" -o learner "$ROOT/examples/learner.c"
	readelf -d learner | grep -F '[libps.so.0]'
	LD_LIBRARY_PATH=$INSTALLED/lib learner_runs
}

@test "the example learner builds and runs with the installed static library" {
	static=$(installed_config --static --cflags --libs)
	compile "${static/ -lps / -l:libps.a }" -o learner "$ROOT/examples/learner.c"
	readelf -d learner >dynamic
	grep -q NEEDED dynamic
	run -1 grep libps dynamic
	learner_runs
}

@test "the tarball builds, installs, and makes the same tarball, without git" {
	make -s -C "$ROOT" dist TARBALL="$PWD/first.tar.gz"
	tar -xzf first.tar.gz
	local tree=(ps-[0-9]*)
	[ ! -e "${tree[0]}/build" ]
	[ ! -e "${tree[0]}/.git" ]
	# Our objects spare compiling it all again.  Make still needs each source and each header.
	mkdir "${tree[0]}/build"
	cp "$BUILT/flags" "${tree[0]}/build"
	cp -r "$BUILT/obj" "${tree[0]}/build"
	env -u BUILD -u SANITIZE -u SANITIZER_FLAGS make -s -C "${tree[0]}" install dist \
		NVCC= PREFIX="$PWD/prefix" DESTDIR=
	works_from "$PWD/prefix"
	same first.tar.gz "${tree[0]}/${tree[0]}.tar.gz"
}
