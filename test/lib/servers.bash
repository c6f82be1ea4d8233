# Servers on loopback for the tests of URLs; "contrib/install-deps services" installs them.
# shellcheck disable=SC2034,SC2154 # the tests use these variables; run sets $stderr

PATH=$PATH:$("$ROOT/contrib/install-deps" path):/usr/sbin
SHARED=$BATS_FILE_TMPDIR

# Nothing of the user's may lead a test to a real service: not a proxy, not keys, not a default.
isolate() {
	PYTHON=${PYTHON:-$(python3 -c 'import sys; print(sys.executable)' 2>/dev/null || echo python3)}
	unset "${!AWS_@}" "${!PS_REMOTE_@}" PS_HDFS_TOKEN HADOOP_USER_NAME CURL_CA_BUNDLE SSL_CERT_FILE
	unset {http,https,all}_proxy {HTTPS,ALL}_PROXY
	export PYTHON HOME=$SHARED AWS_ENDPOINT_URL=no-endpoint KRB5_CONFIG=$SHARED/krb5.conf
	export KRB5CCNAME=$SHARED/no-tickets
	printf '[libdefaults]\ndns_lookup_kdc = false\ndns_canonicalize_hostname = false\n' \
		>"$KRB5_CONFIG"
}

# prepare_file: isolate, and make the data that a file's tests share, with its records and model.
prepare_file() {
	cd "$SHARED" || return
	isolate
	gen-clicks 4000 1 >train.svm
	ps-partition train.svm >train.psr 2>/dev/null
	ps-worker --passes 2 -o local.psm train.svm 2>/dev/null
}

free_port() {
	"$PYTHON" -Sc 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# start_for_file COMMAND...: a server that runs until teardown_file calls stop_for_file.
start_for_file() {
	"$@" >>"$SHARED/servers.log" 2>&1 3>&- &
	echo $! >>"$SHARED/servers.pids"
}

stop_for_file() {
	local pid
	[ -e "$SHARED/servers.pids" ] || return 0
	while read -r pid; do
		kill -KILL "$pid"
		wait_until gone "$pid"
	done <"$SHARED/servers.pids" 2>/dev/null
}

# make_certificate: cert.pem and key.pem, for 127.0.0.1 alone.
make_certificate() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 \
		-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>/dev/null
}

# start_proxy PORT OPTION...: set PROXY to the address of a proxy that cuts connections.
start_proxy() {
	rm -f proxy.port proxy.cuts
	spawn "$PYTHON" -S "$ROOT/test/servers/proxy.py" "$@"
	wait_until test -s proxy.port
	PROXY=127.0.0.1:$(<proxy.port)
}

# start_hdfs [CERTIFICATE KEY]: set HDFS to the URL of the mock's root, which is ./hdfs.
start_hdfs() {
	mkdir -p hdfs mock
	spawn "$PYTHON" -S "$ROOT/test/servers/webhdfs.py" "$@"
	wait_until test -s hdfs.ports
	read -r FIRST_PORT SECOND_PORT _ <hdfs.ports
	HDFS=${1:+s}webhdfs://127.0.0.1:$FIRST_PORT
}

# gives_the_records URL, gives_the_model URL: as the local train.svm does.
gives_the_records() {
	ps-partition "$@" >got.psr
	same got.psr "$SHARED/train.psr"
}

gives_the_model() {
	ps-worker --passes 2 -o got.psm "$1"
	same got.psm "$SHARED/local.psm"
}

# shares_agree URL FILE: each third of the one is that of the other.
shares_agree() {
	local i
	for i in 0 1 2; do
		ps-partition --part $i/3 "$1" >remote.psr
		ps-partition --part $i/3 "$2" | same - remote.psr
	done
}

# labels_of INPUT...: on one line.
labels_of() {
	ps-partition "$@" 2>/dev/null | ps-cat | cut -d' ' -f1 | xargs
}

# is_refused PATTERN ARG...: ps-partition exits 1 with such a message, and writes no parts.
is_refused() {
	run -1 --separate-stderr ps-partition -o refused "${@:2}"
	# shellcheck disable=SC2053 # a pattern
	[[ $stderr == "ps-partition: "$1 && ! -e refused ]]
}

# fails_on_change NAME: the spawned ps-partition, with its messages in ./errors, stops for it.
fails_on_change() {
	local status=0
	wait "$spawned" || status=$?
	grep -E "$1: byte [0-9]+: it changed while it was being read" errors
	[[ $status == 1 && ! -e parts ]]
}

# make_tree FOLDER: rows labelled 1 to 7 in reading order, under awkward names, among hidden files.
make_tree() {
	mkdir -p "$1"/{dt=2024-01,dt=2024-02/hr=00,dt=2024-02.b,_logs}
	echo '1 1:1' >"$1/a b+c%20&é.svm"
	echo '2 1:1' | gzip >"$1/dt=2024-01/part-0.gz"
	echo '3 1:1' >"$1/dt=2024-01/part-1"
	echo '4 1:1' >"$1/dt=2024-02/hr=00/part-0"
	echo '5 1:1' >"$1/dt=2024-02/part-0"
	echo '6 1:1' >"$1/dt=2024-02.b/x[1]"
	echo '7 1:1' >"$1/z"
	touch "$1/empty"
	echo junk | tee "$1/_SUCCESS" "$1/dt=2024-01/.part-1.crc" >"$1/_logs/part-0"
}

# tree_is_read URL: of such a folder.
tree_is_read() {
	[ "$(labels_of "$1")" = "1 2 3 4 5 6 7" ]
	[ "$(labels_of "$1/dt=2024-01/" "$1/a b+c%20&é.svm" "$1/empty")" = "2 3 1" ]
	[ "$(labels_of "$1/*/part-0*")" = "2 5" ]
	[ "$(labels_of "$1/dt=2024-0?")" = "2 3 4 5" ]
	[ "$(labels_of "$1/{z,dt=*.b}")" = "6 7" ]
	[ "$(labels_of "$1/dt=2024-02.b/x[1]")" = 6 ]
	is_refused "$1/*.csv: nothing matches" "$1/*.csv"
	is_refused "$1/dt=2024: No such file or directory" "$1/dt=2024"
}

# models_round_trip URL: of a model file, which is written, read, and replaced.
models_round_trip() {
	local data=$SHARED/train.psr
	ps-worker --passes 2 -o "$1" "$data"
	ps-cat "$1" | same - <(ps-cat "$SHARED/local.psm")
	ps-eval "$1" "$data" | same - <(ps-eval "$SHARED/local.psm" "$data")
	ps-worker --init "$SHARED/local.psm" -o further.psm "$data"
	ps-worker --init "$1" -o "$1" "$data"
	run -1 ps-worker -o "$1" "$data" <(echo bad)
	ps-cat "$1" | same - <(ps-cat further.psm)
}

# make_formats FOLDER: a file of each kind of text.  The table is longer than a first request, and
# most of its line ends lie within quotes.
make_formats() {
	mkdir -p "$1"
	awk 'BEGIN {
		print "id,note,size,y"
		for (i = 0; i < 2400; i++)
			printf "%d,\"%d,a,1,yes\n\"\"b\"\",\r\n%0200d\",%d,%s\n", i, i % 7, i % 5, i % 90, i % 3 ? "no" : "yes"
	}' >"$1/table.csv"
	seq 300 | awk '{ print $1 % 2 * 2 - 1, "2 t" $1 "|a w" $1 % 7, "|b x:" $1 % 5 }' >"$1/rows.vw"
	seq 300 | awk '{ print ($1 % 3 ? "ham" : "spam") "\tWord " $1 % 3 ", é" $1 }' | gzip >"$1/mail.gz"
	{ printf '\0\0\x08\x03\0\0\x01\0\0\0\0\x14\0\0\0\x14' && head -c 102400 "$1/table.csv"; } >"$1/images"
	{ printf '\0\0\x08\x01\0\0\x01\0' && printf '\1\2\3\1%.0s' {1..64}; } | gzip >"$1/labels.gz"
}

# orders_are_read URL: it has a copy of the fixture of that name.
orders_are_read() {
	ps-worker --quiet --label returned -o remote.psm "$1"
	ps-worker --quiet --label returned -o local.psm "$FIXTURES/parquet/orders.csv"
	same remote.psm local.psm
}

# formats_are_read URL FOLDER: of such files, which the folder holds too.
formats_are_read() {
	local base i
	for base in "$2" "$1"; do
		for i in 0 1 2; do
			ps-partition --label y --id id --part $i/3 "$base/table.csv"
		done | ps-cat --names >shares
		ps-cat --names --label y --id id "$2/table.csv" | same - shares
		ps-worker --label y -o table.psm "$base/table.csv"
		{
			ps-eval --predict table.psm "$base/table.csv"
			ps-cat --label-file "$base/labels.gz" "$base/images"
			ps-cat --names "$base/rows.vw"
			ps-cat --names --format text --label 1 "$base/mail.gz"
		} >got
		[ "$(wc -l <got)" -eq $((2400 + 256 + 300 + 300)) ]
		[ -e wanted ] || cp got wanted
	done
	same got wanted
}

# make_large: large.psr, over two of the smallest pieces.
make_large() {
	local copies=$((11 * 1024 * 1024 / $(stat -c %s "$SHARED/train.psr") + 1))
	while ((copies--)); do cat "$SHARED/train.psr"; done >large.psr
}
