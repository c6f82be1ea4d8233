# shellcheck disable=SC2154 # run sets $stderr

load ../lib/helpers
load ../lib/servers

setup_file() {
	prepare_file
}

setup() {
	common_setup
	need python3
	mkdir hdfs
	cp "$SHARED/train.svm" hdfs
}

# holds_only NAME...: nothing else is left in the mock's root, hidden or not.
holds_only() {
	[ "$(find hdfs -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | xargs)" = "$*" ]
}

# start_kdc: a realm with the user ann, and a keytab for the mock.
start_kdc() {
	local port
	port=$(free_port)
	export KRB5_CONFIG=$PWD/krb5.conf KRB5_KDC_PROFILE=$PWD/krb5.conf KRB5CCNAME=$PWD/tickets
	export KRB5_KTNAME=$PWD/keytab KRB5RCACHEDIR=$PWD
	cat "$SHARED/krb5.conf" - >krb5.conf <<-END
		default_realm = TEST
		qualify_shortname = ""
		[realms]
		TEST = {
			kdc = 127.0.0.1:$port
			kdc_listen = 127.0.0.1:$port
			kdc_tcp_listen = 127.0.0.1:$port
			database_name = $PWD/principals
			key_stash_file = $PWD/stash
		}
		[logging]
		kdc = FILE:$PWD/kdc.log
	END
	kdb5_util create -s -P master
	printf '%s\n' 'addprinc -pw sesame ann' 'addprinc -randkey HTTP/127.0.0.1' \
		"ktadd -k $KRB5_KTNAME HTTP/127.0.0.1" | kadmin.local
	spawn krb5kdc -n
	wait_until grep -qs 'commencing operation' kdc.log
}

@test "the mock suits a real client, HdfsCLI, which reads what we write" {
	need hdfscli
	start_hdfs
	ps-partition -o "$HDFS/ours" "$SHARED/train.svm"
	"$(sed -n '1s/^#!//p' "$(command -v hdfscli)")" - \
		"http://127.0.0.1:$SECOND_PORT;http://127.0.0.1:$FIRST_PORT" <<-'END'
			import sys, hdfs
			client = hdfs.InsecureClient(sys.argv[1], user="ann", root="/")
			client.write("d t=1/a", "1 1:1\n")
			client.write("d t=1/a", iter([b"2 1:", b"1\n"]), append=True)
			client.makedirs("theirs")
			client.rename("d t=1", "theirs")
			assert client.list("theirs") == ["d t=1"]
			assert client.status("theirs/d t=1/a")["length"] == 12
			assert client.status("absent", strict=False) is None
			with client.read("theirs/d t=1/a", offset=6, length=3) as reader:
			    assert reader.read() == b"2 1"
			client.download("ours", "fetched")
			assert client.delete("ours", recursive=True) and not client.delete("ours")
		END
	same fetched/part-00000.psr "$SHARED/train.psr"
	[ "$(labels_of "$HDFS/theirs")" = "1 2" ]
}

@test "WebHDFS gives the local file's model, also when answers are cut or end early" {
	start_hdfs
	gives_the_model "$HDFS/train.svm"
	shares_agree "$HDFS/train.svm" hdfs/train.svm
	echo 200000 >mock/cut
	gives_the_model "$HDFS/train.svm"
	grep -q 'sending 200000 of' hdfs.log
	mv mock/cut mock/short
	touch mock/httpfs
	gives_the_records "$HDFS/train.svm"
}

@test "tables, images, VW and documents come from WebHDFS as from files" {
	make_formats hdfs/formats
	start_hdfs
	formats_are_read "$HDFS/formats" hdfs/formats
}

@test "Parquet in partitions comes from WebHDFS, also when answers are cut" {
	need_arrow
	cp -r "$FIXTURES/parquet/orders" hdfs
	start_hdfs
	echo 2000 >mock/cut
	orders_are_read "$HDFS/orders"
}

@test "directories are read in order, page by page or at once, and wildcards match" {
	make_tree hdfs/logs
	start_hdfs
	tree_is_read "$HDFS/logs"
	grep -q 'startAfter=' hdfs.log
	touch mock/old
	[ "$(labels_of "$HDFS/logs")" = "1 2 3 4 5 6 7" ]
	run -1 ps-eval "$HDFS/logs" /dev/null
	[ "$output" = "ps-eval: $HDFS/logs: Is a directory" ]
}

@test "a standby or busy NameNode is passed over, also after a failover in mid-file" {
	start_hdfs
	both=webhdfs://127.0.0.1:$SECOND_PORT,127.0.0.1:$FIRST_PORT
	touch mock/busy
	echo 1 >mock/hold
	spawn ps-partition "$both/train.svm" >got.psr
	wait_until test -e held
	touch mock/swap
	rm mock/hold
	wait "$spawned"
	same got.psr "$SHARED/train.psr"
	grep -q '^second OPEN .*offset=[1-9]' hdfs.log
	PS_REMOTE_RETRIES=1 is_refused "*: StandbyException: * (tried 2 times)" "$HDFS/train.svm"
}

@test "a file that is replaced in mid-read, by one of the same size, is an error" {
	start_hdfs
	echo 1 >mock/hold
	spawn ps-partition -o parts "$HDFS/train.svm" 2>errors
	wait_until test -e held
	tr 01 10 <hdfs/train.svm >other
	mv other hdfs/train.svm
	rm mock/hold
	fails_on_change train.svm
}

@test "a worker killed while the job reads from WebHDFS changes nothing in the model" {
	ps-run -w 2 ps-worker --staleness 0 --passes 2 -o local.psm hdfs/train.svm
	start_hdfs
	# The second lane, which starts in the middle, stops at one of its later requests.
	echo $(($(stat -c %s hdfs/train.svm) * 3 / 4)) >mock/hold
	spawn ps-run --state state -w 2 ps-worker --staleness 0 --passes 2 -o "$HDFS/m.psm" \
		"$HDFS/train.svm"
	wait_until test -e held -a -s state/worker-1.pid
	victim=$(<state/worker-1.pid)
	kill -KILL "$victim"
	wait_until gone "$victim"
	rm mock/hold
	wait "$spawned"
	same hdfs/m.psm local.psm
}

@test "a user's name or a delegation token is sent, and the token is never shown" {
	start_hdfs
	HADOOP_USER_NAME=ann gives_the_records "$HDFS/train.svm"
	HADOOP_USER_NAME=ann gives_the_records "${HDFS/\/\////bo@}/train.svm"
	gives_the_records "$HDFS/train.svm"
	[ "$(grep -o 'user.name=.*' hdfs.log | uniq | cut -d= -f2 | xargs)" = "ann bo $(id -un)" ]
	echo sesame >mock/token
	PS_HDFS_TOKEN=sesame gives_the_records "$HDFS/train.svm"
	gives_the_records "$HDFS/*.svm?delegation=sesame"
	PS_HDFS_TOKEN=barley is_refused "*: InvalidToken: token \*\*\* is expired" "$HDFS/train.svm"
	is_refused "$HDFS/x?\*\*\*: InvalidToken: token \*\*\* is expired" "$HDFS/x?delegation=barley"
}

@test "a token reaches no message, status or state file, wherever its URL is given" {
	local query='?delegation=sesame' words line
	start_hdfs
	echo sesame >mock/token
	ps-run ps-kv save hdfs/bare.psm
	while read -r line; do
		read -ra words <<<"$line"
		run ! "${words[@]/URL/$HDFS/bare.psm$query}" </dev/null
		echo "$line: $output"
		[[ $status == [12] && $output == *'/bare.psm?***'* && $output != *sesame* ]]
	done <<-END
		ps-eval URL hdfs/train.svm
		ps-worker --init URL hdfs/train.svm
		ps-worker --state URL --checkpoint 9 hdfs/train.svm
		ps-worker --input=URL
		ps-worker --passes URL
		ps-manager --state URL
		ps-run --state URL true
		ps-kv URL
	END
	[ ! -e webhdfs: ]
	cp "$SHARED/local.psm" hdfs/first.psm
	echo '1 oops' >hdfs/z.svm
	run -1 ps-run --state state sh -c "ps-worker --checkpoint 3 --batch 1000 --init '$HDFS/first.psm$query' \\
		'$HDFS/*.svm$query' || { ps-stat --json; false; }"
	[[ $output == *'"failure"'*'/z.svm?***'* && $output != *sesame* ]]
	run -1 grep -r sesame state
}

@test "an output that is an input is refused, however it is named" {
	start_hdfs
	mkdir hdfs/in
	cp hdfs/train.svm hdfs/in
	run -2 ps-worker -o "$HDFS/in/train.svm" "$HDFS/in/train.svm"
	[ "$output" = "ps-worker: $HDFS/in/train.svm is an input, and would be overwritten" ]
	run -2 ps-worker --report "$HDFS/in/train.svm" "$HDFS/i*"
	run -2 ps-worker -o "$HDFS,127.0.0.1:$SECOND_PORT/in/train.svm" "$HDFS/in"
	run -2 ps-worker -o hdfs/in/train.svm hdfs/in
	run -2 sh -c 'ps-worker -o hdfs/in/train.svm <hdfs/in/train.svm'
	same hdfs/train.svm hdfs/in/train.svm
}

@test "a damaged model in HDFS costs a cluster none of its tables" {
	start_hdfs
	head -c -9 "$SHARED/local.psm" >hdfs/cut.psm
	run -0 --separate-stderr ps-run sh -c \
		"ps-kv create w && echo 1 5 | ps-kv push w && ! ps-kv load $HDFS/cut.psm && ps-kv scan w"
	[[ $output == $'1\t5' && $stderr == "ps-kv: $HDFS/cut.psm: byte "* ]]
}

@test "SPNEGO logs in with a ticket from a real KDC" {
	need krb5kdc
	need kadmin.local
	need kinit
	start_kdc
	start_hdfs
	touch mock/kerberos
	is_refused "*HTTP 401 (not logged in); run kinit, or set PS_HDFS_TOKEN" "$HDFS/train.svm"
	kinit ann <<<sesame
	ps-partition -o "$HDFS/parts" "$HDFS/train.svm"
	same hdfs/parts/part-00000.psr "$SHARED/train.psr"
}

@test "swebhdfs verifies the certificate" {
	need openssl
	make_certificate
	start_hdfs cert.pem key.pem
	is_refused "*SSL certificate problem*" "$HDFS/train.svm"
	SSL_CERT_FILE=cert.pem ps-partition -o "$HDFS/parts" "$HDFS/train.svm"
	same hdfs/parts/part-00000.psr "$SHARED/train.psr"
}

@test "models are written to HDFS, read and replaced, through HttpFS too" {
	start_hdfs
	models_round_trip "$HDFS/m.psm"
	touch mock/httpfs
	ps-worker --passes 2 -o "$HDFS/m.psm" hdfs/train.svm
	same hdfs/m.psm "$SHARED/local.psm"
	holds_only m.psm train.svm
}

@test "parts appear in HDFS whole or not at all" {
	start_hdfs
	ps-partition -n 3 -o local hdfs/train.svm
	ps-partition -n 3 -o "$HDFS/a b/parts/" hdfs/train.svm
	diff -r local "hdfs/a b/parts"
	run -1 ps-partition -o "$HDFS/a b" hdfs/train.svm
	[ "$output" = "ps-partition: $HDFS/a b: the directory is not empty" ]
	rm -r "hdfs/a b"
	for op in MKDIRS CREATE RENAME; do
		touch "mock/deny-$op"
		run -1 ps-partition -n 3 -o "$HDFS/parts" hdfs/train.svm
		[[ $output == "ps-partition: $HDFS/parts"*": AccessControlException: Permission denied" ]]
		holds_only train.svm
		rm "mock/deny-$op"
	done
	mkdir hdfs/parts
	touch mock/httpfs
	ps-partition -n 3 -o "$HDFS/parts" hdfs/train.svm
	diff -r local hdfs/parts
}

@test "a large part goes in pieces, through cut connections and lost answers" {
	make_large
	start_hdfs
	export PS_REMOTE_PIECE=5
	touch mock/{late,full,cut-CREATE,lose-CREATE,lose-CONCAT,lose-RENAME,deny-APPEND}
	ps-partition -o "$HDFS/parts" large.psr
	[ "$(ls mock)" = deny-APPEND ]
	[ "$(ls -A hdfs/parts)" = part-00000.psr ]
	grep -q " CONCAT [^?]*/part-00000" hdfs.log
	ps-partition large.psr | same - hdfs/parts/part-00000.psr
	run -1 ps-partition -o "$HDFS/failed" large.psr <(echo bad)
	holds_only parts train.svm
}

@test "where pieces cannot be joined, a file goes in one" {
	make_large
	start_hdfs
	touch mock/deny-{CONCAT,APPEND}
	PS_REMOTE_PIECE=5 ps-partition -o "$HDFS/parts" large.psr
	ps-partition large.psr | same - hdfs/parts/part-00000.psr
}

@test "a dead DataNode is left out, and the last one is tried again" {
	start_hdfs
	touch mock/dead
	PS_REMOTE_RETRIES=1 ps-partition -o "$HDFS/parts" "$HDFS/train.svm"
	same hdfs/parts/part-00000.psr "$SHARED/train.psr"
	[ "$(grep -E '^first (OPEN|CREATE)' hdfs.log | grep -cv excludedatanodes)" = 1 ]
	touch mock/sick
	gives_the_records "$HDFS/train.svm"
	[ ! -e mock/sick ]
}

@test "an output that HDFS would refuse is refused before a row is read, and at once by HttpFS too" {
	start_hdfs
	cp "$SHARED/local.psm" hdfs/m.psm
	touch mock/httpfs
	for op in MKDIRS CREATE RENAME; do
		touch "mock/deny-$op"
		PS_REMOTE_RETRIES=1 run -1 ps-worker -o "$HDFS/m.psm" <(cat hdfs/train.svm; echo bad)
		[ "$output" = "ps-worker: $HDFS/m.psm: AccessControlException: Permission denied" ]
		rm "mock/deny-$op"
	done
	holds_only m.psm train.svm
}

@test "what is replaced passes on its permission" {
	start_hdfs
	install -m 600 /dev/null hdfs/m.psm
	mkdir -m 710 hdfs/parts
	ps-worker --passes 1 -o "$HDFS/m.psm" "$SHARED/train.psr"
	ps-partition -o "$HDFS/parts" "$SHARED/train.psr"
	[ "$(stat -c %a hdfs/m.psm hdfs/parts | xargs)" = "600 710" ]
}

@test "an old model outlasts a failed rename, and a rename that is granted means success" {
	start_hdfs
	echo old >hdfs/m.psm
	touch mock/httpfs
	echo '/\.ps-\w+\?' >mock/vacant
	run -1 ps-worker --passes 1 -o "$HDFS/m.psm" "$SHARED/train.psr"
	[ "$(<hdfs/m.psm)" = old ]
	holds_only m.psm train.svm
	echo 'destination=%2Fm' >mock/vacant
	run -1 ps-worker --passes 1 -o "$HDFS/m.psm" "$SHARED/train.psr"
	[ "$(<"hdfs${output##*look for the old file at }")" = old ]
	rm mock/{httpfs,vacant}
	touch mock/last-RENAME
	PS_REMOTE_RETRIES=0 ps-worker --passes 2 -o "$HDFS/new.psm" "$SHARED/train.psr"
	same hdfs/new.psm "$SHARED/local.psm"
}
