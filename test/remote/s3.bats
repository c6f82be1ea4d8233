# shellcheck disable=SC2154 # run sets $stderr

load ../lib/helpers
load ../lib/servers

# s3 PATH ARG...: a request of curl's.
s3() {
	signed s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' "http://127.0.0.1:$PORT/$1" "${@:2}"
}

# signed SERVICE ARG...
signed() {
	LD_PRELOAD='' curl -sSf --aws-sigv4 "aws:amz:eu-west-1:$1" \
		-u "$MINIO_ROOT_USER:$MINIO_ROOT_PASSWORD" "${@:2}"
}

# assume_role ARG...: from now on our programs have temporary keys.
assume_role() {
	signed sts -d 'Action=AssumeRole&Version=2011-06-15' "$@" "$AWS_ENDPOINT_URL/" >role
	AWS_ACCESS_KEY_ID=$(grep -oP '<AccessKeyId>\K[^<]*' role)
	AWS_SECRET_ACCESS_KEY=$(grep -oP '<SecretAccessKey>\K[^<]*' role)
	AWS_SESSION_TOKEN=$(grep -oP '<SessionToken>\K[^<]*' role)
	export AWS_SESSION_TOKEN
}

# put FILE KEY
put() {
	local escape='import sys, urllib.parse as p; print(p.quote(sys.argv[1]))'
	s3 "data/$("$PYTHON" -Sc "$escape" "$2")" -g -T "$1"
}

# keys_under PREFIX: their last names, on one line.
keys_under() {
	s3 "data?list-type=2&prefix=$1" >listing
	grep -q '<ListBucketResult' listing
	{ grep -oP '<Key>([^<]*/)?\K[^<]*' listing || true; } | xargs
}

no_upload_is_open() {
	s3 'data?uploads=' >uploads
	grep -q ListMultipartUploadsResult uploads && ! grep -F '<Upload>' uploads
}

setup_file() {
	prepare_file
	type minio curl python3 >/dev/null 2>&1 || return 0
	PORT=$(free_port)
	export PORT MINIO_ROOT_USER=tester MINIO_ROOT_PASSWORD=open/sesame+1
	export AWS_ACCESS_KEY_ID=$MINIO_ROOT_USER AWS_SECRET_ACCESS_KEY=$MINIO_ROOT_PASSWORD
	export AWS_ENDPOINT_URL=http://127.0.0.1:$PORT AWS_REGION=eu-west-1
	MINIO_UPDATE=off MINIO_BROWSER=off MINIO_SITE_REGION=$AWS_REGION \
		start_for_file minio server --quiet --address "127.0.0.1:$PORT" "$SHARED/minio"
	wait_until s3 data -X PUT 2>/dev/null
	put train.svm train.svm
}

teardown_file() {
	stop_for_file
}

setup() {
	common_setup
	need minio
	need curl
	need python3
	[ -z "${PS_TEST_LIBCURL:-}" ] || need_libcurl
}

need_libcurl() {
	[ -e "$PS_TEST_LIBCURL" ] || skip "$PS_TEST_LIBCURL is not installed"
	export LD_PRELOAD=$PS_TEST_LIBCURL
}

# through_proxy OPTION...: from now on our programs reach MinIO through such a proxy.
through_proxy() {
	start_proxy "$PORT" "$@"
	AWS_ENDPOINT_URL=http://$PROXY
}

@test "MinIO gives the local file's model, also with the connection cut" {
	gives_the_model s3://data/train.svm
	shares_agree s3a://data/train.svm "$SHARED/train.svm"
	through_proxy --down 200000
	gives_the_model s3://data/train.svm
	holds "$(wc -l <proxy.cuts) >= 12"
}

@test "tables, images, VW and documents come from MinIO as from files" {
	make_formats formats
	for file in formats/*; do
		s3 "data/$file" -T "$file"
	done
	formats_are_read s3://data/formats formats
}

@test "Parquet in partitions comes from MinIO" {
	need_arrow
	for file in "$FIXTURES"/parquet/orders/*/*; do
		put "$file" "${file#"$FIXTURES"/}"
	done
	orders_are_read s3://data/parquet/orders
}

@test "a prefix is read as a directory is, and wildcards match" {
	make_tree logs
	while read -r file; do
		put "$file" "$file"
	done < <(find logs -type f)
	s3 data/logs/ -X PUT -d ''
	put "$SHARED/train.svm" logs.old
	tree_is_read s3://data/logs
	is_refused "s3://absent/x: NoSuchBucket: *" s3://absent/x
}

@test "a listing goes on past its first thousand keys" {
	s3 'data/many/m[0001-1000]' -X PUT -d '' --parallel --parallel-max 8 --no-progress-meter
	echo '1 1:1' >first
	echo '2 1:1' >last
	put first many/a
	put last many/z
	[ "$(labels_of s3://data/many)" = "1 2" ]
}

@test "an object that changes while the connection is down is an error" {
	put "$SHARED/train.svm" changing
	through_proxy --down 600000 --times 1 --hold
	spawn ps-partition -o parts s3://data/changing 2>errors
	wait_until test -e held
	tr 01 10 <"$SHARED/train.svm" >other
	put other changing
	rm held
	fails_on_change s3://data/changing
}

@test "keys come from the variables or from a profile, and wrong ones are not shown" {
	url=s3://data/train.svm
	AWS_SECRET_ACCESS_KEY=barley is_refused "$url: SignatureDoesNotMatch: *" $url
	[[ $stderr != *barley* ]]
	AWS_REGION=us-east-2 is_refused "*eu-west-1*" $url
	AWS_SECRET_ACCESS_KEY='' is_refused "*go together" $url
	unset AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_REGION
	is_refused "$url: AccessDenied: *" $url
	mkdir .aws
	printf '[default]\naws_access_key_id=x\n[work]\r\naws_access_key_id = %s\r\n%s = %s \n' \
		"$MINIO_ROOT_USER" aws_secret_access_key "$MINIO_ROOT_PASSWORD" >.aws/credentials
	printf '[profile work]\nregion = eu-west-1\n' >.aws/config
	HOME=$PWD AWS_PROFILE=work gives_the_records $url
	HOME=$PWD AWS_PROFILE=play is_refused "*AWS_PROFILE=play: no such profile" $url
}

@test "temporary keys work with their session token" {
	assume_role
	AWS_SESSION_TOKEN='' is_refused "*oken*" s3://data/train.svm
	gives_the_records s3://data/train.svm
}

@test "an output that would be refused at the end is refused before a row is read" {
	assume_role --data-urlencode 'Policy={"Version": "2012-10-17", "Statement": [{"Effect": "Allow",
		"Action": ["s3:ListBucket", "s3:PutObject", "s3:AbortMultipartUpload"],
		"Resource": ["arn:aws:s3:::data", "arn:aws:s3:::data/*"]}]}'
	run -1 ps-partition -o s3://data/kept <(cat "$SHARED/train.svm"; echo bad)
	[[ $output == *"s3://data/kept: writing a directory takes the right to delete in it: Access"* ]]
	[ -z "$(keys_under kept)" ]
	through_proxy --drop partNumber=
	PS_REMOTE_RETRIES=0 run -1 ps-worker -o s3://data/m.psm <(cat "$SHARED/train.svm"; echo bad)
	[[ $output == "ps-worker: s3://data/m.psm: "* ]]
	no_upload_is_open
}

@test "pieces bear the checksum that Object Lock needs, so one that is corrupted is sent again" {
	s3 locked -X PUT -H 'x-amz-bucket-object-lock-enabled: true'
	through_proxy --corrupt PSR --times 1
	ps-partition -o s3://locked/parts "$SHARED/train.svm"
	[ -s proxy.cuts ]
	s3 locked/parts/part-00000.psr | same - "$SHARED/train.psr"
}

@test "models are written to S3, read and replaced, even if the last answer is lost" {
	models_round_trip 's3://data/models/a b=c.psm'
	through_proxy --lose '<CompleteMultipartUpload>' --times 2
	ps-worker --passes 2 -o s3://data/lost.psm "$SHARED/train.psr"
	[ -s proxy.cuts ]
	s3 data/lost.psm | same - "$SHARED/local.psm"
	through_proxy --lose '<CompleteMultipartUpload>' --drop 'HEAD /data/'
	PS_REMOTE_RETRIES=0 run -1 ps-worker --passes 1 -o s3://data/lost.psm "$SHARED/train.psr"
	[[ $output == *"; the upload may have been completed" ]]
	run -1 ps-worker -o s3://absent/m.psm "$SHARED/train.psr"
	[[ $output == "ps-worker: s3://absent/m.psm: NoSuchBucket"* ]]
	no_upload_is_open
}

@test "parts are written to S3, in pieces that are sent again when cut" {
	ps-partition -n 3 -o local "$SHARED/train.svm"
	ps-partition -n 3 -o s3://data/parts/ "$SHARED/train.svm"
	[ "$(keys_under parts)" = "part-00000.psr part-00001.psr part-00002.psr" ]
	s3 'data/parts/part-0000[0-2].psr' | same - <(cat local/*)
	run -1 ps-partition -o s3://data/parts "$SHARED/train.svm"
	[ "$output" = "ps-partition: s3://data/parts: the directory is not empty" ]
	make_large
	export PS_REMOTE_PIECE=5
	through_proxy --up 7000000 --times 1
	ps-partition -o s3://data/large large.psr
	[ -s proxy.cuts ]
	s3 data/large/part-00000.psr -D head | same - <(ps-partition large.psr)
	grep -i '^etag: .*-3"' head
	run -1 ps-partition -o s3://data/failed large.psr <(echo bad)
	[ -z "$(keys_under failed)" ]
	no_upload_is_open
}

@test "a directory whose last step fails is taken back; one whose writer is killed is refused" {
	through_proxy --drop 'POST /data/broken/part-00001.psr?uploadId'
	PS_REMOTE_RETRIES=1 run -1 ps-partition -n 3 -o s3://data/broken "$SHARED/train.svm"
	[ -z "$(keys_under broken)" ]
	no_upload_is_open
	through_proxy --drop 'DELETE /data/killed/_INCOMPLETE' --hold
	spawn ps-partition -n 3 -o s3://data/killed "$SHARED/train.svm"
	wait_until test -e held
	kill -KILL "$spawned"
	[[ $(keys_under killed) == _INCOMPLETE-*part-00002.psr ]]
	is_refused "s3://data/killed: incomplete: *" s3://data/killed
	is_refused "s3://data/killed/: incomplete: *" 's3://data/killed/part-*'
}

@test "of two writers of one directory, the slower gives way and harms nothing" {
	start_proxy "$PORT" --drop 'PUT /data/race/_INCOMPLETE' --hold --times 1
	AWS_ENDPOINT_URL=http://$PROXY spawn ps-partition -n 2 -o s3://data/race <(echo 1 1:1) 2>errors
	wait_until test -e held
	ps-partition -o s3://data/race "$SHARED/train.svm"
	rm held
	wait_until gone "$spawned"
	[ "$(<errors)" = "ps-partition: s3://data/race: the directory is not empty" ]
	[ "$(keys_under race)" = part-00000.psr ]
	gives_the_records s3://data/race
}
