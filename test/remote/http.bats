# shellcheck disable=SC2154 # run sets $stderr

load ../lib/helpers
load ../lib/servers

write_nginx_conf() {
	cat <<-END
		daemon off; master_process off; pid nginx.pid; events {}
		http {
			log_format sent '\$uri \$body_bytes_sent'; access_log access.log sent;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
			uwsgi_temp_path .; scgi_temp_path .;
			types { text/html html; }
			server {
				listen 127.0.0.1:$PORT; listen 127.0.0.1:$TLS_PORT ssl;
				ssl_certificate cert.pem; ssl_certificate_key key.pem;
				root .; autoindex on;
				location /whole/ { alias ./; max_ranges 0; }
				location /chunked/ { alias ./; ssi on; ssi_types *; }
				location /private/ { alias ./; auth_basic x; auth_basic_user_file users; }
				location /signed { if (\$arg_sig != sesame) { return 403; } try_files /\$arg_f =404; }
				location /moved { return 302 http://127.0.0.1:$PORT/train.svm; }
				location /loop { return 302 /loop; }
				location /to-file { return 302 file://$SHARED/train.svm; }
				location /unframed/ { alias ./; ssi on; ssi_types *; chunked_transfer_encoding off; }
				location /unsized/ {
					alias ./; ssi on; ssi_types *;
					if (\$http_range) { add_header Content-Range "bytes 0-0/*"; return 206 1; }
				}
				location /brotli/ { alias ./; add_header Content-Encoding br; }
				location /google/ { index listing; gzip_static always; gunzip on; }
				location /inflating/ {
					proxy_pass http://127.0.0.1:$PORT/google/; proxy_set_header Accept-Encoding "";
				}
				location /busy { return 503; }
			}
		}
	END
}

setup_file() {
	prepare_file
	type nginx openssl python3 >/dev/null 2>&1 || return 0
	PORT=$(free_port) TLS_PORT=$(free_port)
	export PORT TLS_PORT WEB=http://127.0.0.1:$PORT TLS=https://127.0.0.1:$TLS_PORT
	make_certificate
	echo 'ann:{PLAIN}sesame' >users
	write_nginx_conf >nginx.conf
	start_for_file nginx -p "$SHARED" -c nginx.conf -e stderr
	wait_until test -s nginx.pid
}

teardown_file() {
	stop_for_file
}

setup() {
	common_setup
	need nginx
	need openssl
	need python3
}

@test "nginx gives the local file's model, plain or compressed, whole or in shares" {
	gzip -1 <"$SHARED/train.svm" >"$SHARED/train.gz"
	gives_the_model "$WEB/train.svm"
	gives_the_model "$WEB/train.gz"
	gives_the_records "$WEB/moved"
	shares_agree "$WEB/train.svm" "$SHARED/train.svm"
	shares_agree "$WEB/train.psr" "$SHARED/train.psr"
	ps-worker --shuffle -o remote.psm "$WEB/train.svm"
	ps-worker --shuffle -o local.psm "$SHARED/train.svm"
	same remote.psm local.psm
	ps-cat "$WEB/local.psm" | same - <(ps-cat "$SHARED/local.psm")
}

@test "tables, images, VW and documents come from nginx as from files" {
	make_formats "$SHARED/formats"
	formats_are_read "$WEB/formats" "$SHARED/formats"
}

@test "Parquet comes from nginx, with or without ranges" {
	need_arrow
	cp "$FIXTURES/parquet/types.parquet" "$SHARED"
	for url in "$WEB" "$WEB/whole"; do
		same <(ps-cat "$url/types.parquet") <(ps-cat "$FIXTURES/parquet/types.csv")
	done
}

@test "a share of a large file costs little more than its own bytes and the profile's" {
	for _ in {1..64}; do cat "$SHARED/train.svm"; done >"$SHARED/large.svm"
	ps-partition --part 40/256 "$WEB/large.svm" >share.psr
	ps-partition --part 40/256 "$SHARED/large.svm" | same - share.psr
	sent=$(awk '$1 == "/large.svm" { n += $2 } END { print n }' "$SHARED/access.log")
	holds "$sent < $(stat -c %s "$SHARED/large.svm") / 10"
}

@test "a shuffle of records fetches few bytes twice" {
	make_large
	ps-partition large.psr >"$SHARED/large.psr" # as one stream, which has a profile
	ps-worker --shuffle -o remote.psm "$WEB/large.psr"
	ps-worker --shuffle -o local.psm "$SHARED/large.psr"
	same remote.psm local.psm
	sent=$(awk '$1 == "/large.psr" { n += $2 } END { print n }' "$SHARED/access.log")
	holds "$sent < $(stat -c %s "$SHARED/large.psr") * 3.5"
}

@test "a server without ranges, or without sizes, is read from the start and still shared out" {
	for way in whole chunked unsized; do
		gives_the_model "$WEB/$way/train.svm"
		ps-run -w 2 ps-worker --passes 1 --report report "$WEB/$way/train.svm"
		[ "$(figure rows report)" = 4000 ]
	done
}

@test "text whose end is marked only by the connection's is refused, and so is Brotli" {
	gzip -1 <"$SHARED/train.svm" >"$SHARED/train.gz"
	is_refused "*/train.svm: the server does not mark the end*" "$WEB/unframed/train.svm"
	gives_the_records "$WEB/unframed/train.gz"
	ps-cat "$WEB/unframed/train.psr" | same - <(ps-cat "$SHARED/train.psr")
	is_refused "*: this is Brotli data*" "$WEB/brotli/train.svm"
}

# Like Google's storage, nginx inflates the object unless gzip is accepted, and then has no ranges.
@test "an object stored with Content-Encoding: gzip is read whole or refused, never cut" {
	mkdir "$SHARED/google"
	stored=$SHARED/google/rows.gz
	gzip -1 <"$SHARED/train.svm" >"$stored"
	read -r time size < <(stat -c '%Y %s' "$stored")
	printf '<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>rows</Key>
		<Size>%d</Size><ETag>"%x-%x"</ETag></Contents></ListBucketResult>' \
		"$size" "$time" "$size" >"$SHARED/google/listing"
	export AWS_ENDPOINT_URL=$WEB
	gives_the_records s3://google/
	gives_the_records s3://google/rows
	gives_the_records "$WEB/google/rows"
	is_refused "*: the server sends more than the $size bytes that it gave as the size" s3://inflating/
}

@test "a cut connection resumes at its offset, over TLS too" {
	start_proxy "$PORT" --down 200000
	gives_the_model "http://$PROXY/train.svm"
	holds "$(wc -l <proxy.cuts) >= 12"
	start_proxy "$TLS_PORT" --down 200000
	SSL_CERT_FILE=$SHARED/cert.pem gives_the_records "https://$PROXY/train.svm"
	holds "$(wc -l <proxy.cuts) >= 6"
}

@test "without ranges a cut resumes by skipping, but not where a change would go unseen" {
	start_proxy "$PORT" --down 300000 --times 2
	ps-cat "http://$PROXY/whole/train.psr" | same - <(ps-cat "$SHARED/train.psr")
	[ -s proxy.cuts ]
	start_proxy "$PORT" --down 300000
	is_refused "*: byte *: the transfer broke, and this server gives no way to resume" \
		"http://$PROXY/chunked/train.svm"
}

@test "a file that changes while the connection is down is an error" {
	cp "$SHARED/train.svm" "$SHARED/changing.svm"
	start_proxy "$PORT" --down 600000 --times 1 --hold
	spawn ps-partition -o parts "http://$PROXY/changing.svm" 2>errors
	wait_until test -e held
	tr 01 10 <"$SHARED/train.svm" >"$SHARED/changing.svm"
	touch -d '1 hour' "$SHARED/changing.svm"
	rm held
	fails_on_change changing.svm
}

@test "--resume takes the same bytes under a new ETag, and refuses others under the old" {
	set -- ps-worker --quiet --batch 500 --checkpoint 100 --state state --resume "$WEB/resumed.svm"
	head -n 1000 "$SHARED/train.svm" >"$SHARED/resumed.svm"
	"$@" --passes 1
	touch -r "$SHARED/resumed.svm" first
	touch -d '1 hour' "$SHARED/resumed.svm"
	"$@" --passes 2
	sed -i '$s/:1/:2/' "$SHARED/resumed.svm"
	touch -r first "$SHARED/resumed.svm"
	run -1 "$@" --passes 3
	[[ $output == "ps-worker: cannot resume: $WEB/resumed.svm differs"* ]]
}

@test "retries and waits are bounded" {
	PS_REMOTE_RETRIES=2 is_refused "$WEB/busy: *HTTP 503 (unavailable) (tried 3 times)" "$WEB/busy"
	[ "$(grep -c ^/busy "$SHARED/access.log")" = 3 ]
	is_refused "$WEB/absent: *HTTP 404 (not found)" "$WEB/absent"
	[ "$(grep -c ^/absent "$SHARED/access.log")" = 1 ]
	is_refused "*: more than 10 redirects" "$WEB/loop"
	start_proxy "$PORT" --down 100000 --hold
	PS_REMOTE_RETRIES=0 PS_REMOTE_TIMEOUT=1 is_refused "*: the server was silent for 1 s" \
		"http://$PROXY/train.svm"
	PS_REMOTE_TIMEOUT=soon run -2 ps-cat "$WEB/train.psr"
	[[ $output == *"PS_REMOTE_TIMEOUT=soon: expected a whole number"* ]]
}

@test "certificates are verified, and a redirect can leave neither TLS nor the web" {
	is_refused "$TLS/train.svm: SSL certificate problem*SSL_CERT_FILE" "$TLS/train.svm"
	export SSL_CERT_FILE=$SHARED/cert.pem
	gives_the_records "$TLS/train.svm"
	is_refused "*subject name*localhost*" "https://localhost:$TLS_PORT/train.svm"
	is_refused "*: the server redirects from TLS to an address without it" "$TLS/moved"
	is_refused "*neither http nor https" "$WEB/to-file"
}

@test "passwords and signatures are used, and appear in no message" {
	gives_the_records "http://ann:sesame@127.0.0.1:$PORT/private/train.svm"
	echo 'machine 127.0.0.1 login ann password sesame' >.netrc
	HOME=$PWD gives_the_records "$WEB/private/train.svm"
	is_refused "http://\*\*\*@127.0.0.1:$PORT/private/x: *401 (not logged in)" \
		"http://ann:wrong@127.0.0.1:$PORT/private/x"
	echo '1 1:1' >"$SHARED/one"
	echo '2 1:1' >"$SHARED/two"
	[ "$(labels_of "$WEB/signed?sig=sesame&f="{one,two})" = "1 2" ]
	{ cat "$SHARED/train.svm"; echo '1 oops'; } >"$SHARED/bad.svm"
	run -1 sh -c "ps-partition --part 1/2 '$WEB/signed?sig=sesame&f=bad.svm' >out.psr"
	[[ $output == "ps-partition: $WEB/signed?***:4001: "* ]]
	touch "$SHARED/empty"
	is_refused "$WEB/signed?\*\*\*: no rows" "$WEB/signed?sig=sesame&f=empty"
	for program in ps-cat ps-eval 'ps-worker --init' 'ps-worker -o' "ps-eval $SHARED/local.psm"; do
		read -ra words <<<"$program"
		run -1 "${words[@]}" "$WEB/signed?sig=sesame&f=bad.svm" <"$SHARED/train.psr"
		[[ $output == *"/signed?***"* && $output != *sesame* ]]
	done
}

@test "what a web server cannot do is said" {
	is_refused "$WEB/: this is a web page, not data*" "$WEB/"
	is_refused "*has no wildcards*" "$WEB/*.svm"
	is_refused "*404 (not found); is this a NameNode's HTTP port?" "webhdfs://127.0.0.1:$PORT/x"
	run -1 ps-partition -o "$WEB/parts" "$SHARED/train.svm"
	[[ $output == *"a web server can only be read"* ]]
}
