/* Signatures, settings and the sizes of pieces.  Nothing here opens a socket. */
#include "../files.h"

#include "base/util.h"
#include "io/local/descriptor.h"
#include "io/output.h"
#include "io/remote/s3/s3.h"
#include "io/remote/upload.h"

#define NO_PAYLOAD "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

static void
assert_signed(struct ps_sigv4_request request, const char *path, const char *names,
              const char *signature)
{
	struct ps_aws aws = { .key = "AKIAIOSFODNN7EXAMPLE",
		              .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
		              .region = "us-east-1" };
	struct ps_buffer lines = { 0 };
	struct ps_url *url;
	char text[400];

	snprintf(text, sizeof text, "https://examplebucket.s3.amazonaws.com%s", path);
	request.url = url = ps_url_parse(text);
	request.time = 1369353600; /* 24 May 2013 */
	ps_sigv4_put_headers(&lines, &request, &aws);
	snprintf(
	    text, sizeof text,
	    "Authorization: AWS4-HMAC-SHA256 Credential=%s/20130524/us-east-1/s3/aws4_request, "
	    "SignedHeaders=%s, Signature=%s",
	    aws.key, names, signature);
	assert_true(lines.size > strlen(text));
	assert_string_equal((char *)lines.data + lines.size - strlen(text) - 1, text);
	ps_buffer_free(&lines);
	free(url);
}

/* From "Signature Calculations for the Authorization Header" in the S3 API Reference. */
static void
signatures_are_those_of_amazons_examples(void **state)
{
	struct ps_sigv4_request list = { "GET", .payload = NO_PAYLOAD }, get = list;
	struct ps_sigv4_request put = {
		"PUT",
		.payload = "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072",
		.headers = { { "x-amz-storage-class", "REDUCED_REDUNDANCY" },
		             { "date", "Fri, 24 May 2013 00:00:00 GMT" } }
	};

	(void)state;
	get.headers[0] = (struct ps_sigv4_header){ "range", "bytes=0-9" };
	assert_signed(get, "/test.txt", "host;range;x-amz-content-sha256;x-amz-date",
	              "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
	assert_signed(put, "/test%24file.text",
	              "date;host;x-amz-content-sha256;x-amz-date;x-amz-storage-class",
	              "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
	assert_signed(list, "/?lifecycle=", "host;x-amz-content-sha256;x-amz-date",
	              "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
	assert_signed(list, "/?max-keys=2&prefix=J", "host;x-amz-content-sha256;x-amz-date",
	              "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

static int
load_profile(struct ps_aws *aws, const char *profile)
{
	static const char *const names[] = { "AWS_ACCESS_KEY_ID",
		                             "AWS_SECRET_ACCESS_KEY",
		                             "AWS_REGION",
		                             "AWS_DEFAULT_REGION",
		                             "AWS_ENDPOINT_URL",
		                             "AWS_ENDPOINT_URL_S3",
		                             "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS" };

	for (size_t i = 0; i < PS_COUNT(names); i++)
		unsetenv(names[i]);
	setenv("AWS_CONFIG_FILE", "config", 1);
	setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials", 1);
	setenv("AWS_PROFILE", profile, 1);
	ps_aws_free(aws);
	return ps_aws_load(aws, &error);
}

/* The expected values are botocore's, but for those of the profile "plug-in". */
static void
profiles_are_read_as_the_aws_tools_read_them(void **state)
{
	static const char config[] = "[default]\n"
	                             "dynamodb =\n"
	                             "  endpoint_url = http://wrong\n"
	                             "  region = wrong\n"
	                             "; region = wrong\n"
	                             "REGION: eu-west-1\n"
	                             "aws_session_token = stale\n"
	                             "[work]\n"
	                             "region = wrong\n"
	                             "[services work]\n"
	                             "sts =\n"
	                             "  endpoint_url = http://wrong\n"
	                             "s3 =\n"
	                             "\n"
	                             "# the store\n"
	                             "  endpoint_url = http://store:9000\n"
	                             "[profile  work] # a remark\r\n"
	                             "  region = eu-west-2\r\n"
	                             "  endpoint_url = http://wrong\n"
	                             "  services = work\n"
	                             "  aws_access_key_id = C\n"
	                             "  aws_secret_access_key = D\n"
	                             "[profile \"my own\"]\n"
	                             "endpoint_url = https://store/\n"
	                             "s3 =\n"
	                             "\taddressing_style = virtual\n"
	                             "[profile v4]\n"
	                             "endpoint_url = http://127.0.0.1:9000\n"
	                             "s3 =\n addressing_style = virtual\n"
	                             "[profile v6]\n"
	                             "endpoint_url = http://[::1]:9000\n"
	                             "s3 =\n addressing_style = virtual\n"
	                             "[profile digits]\n"
	                             "endpoint_url = http://127.0.0.1.example\n"
	                             "s3 =\n addressing_style = virtual\n"
	                             "[profile amazon]\n"
	                             "services = work\n"
	                             "ignore_configured_endpoint_urls = True\n"
	                             "[profile plug-in]\n"
	                             "s3 =\n"
	                             "  endpoint_url = http://store\n"
	                             "[profile lost]\n"
	                             "services = none\n";
	static const char keys[] = "[default]\nAWS_ACCESS_KEY_ID=A\nAWS_Secret_Access_Key = B:=\n"
	                           "[profile work]\naws_access_key_id = wrong\n";
	static const char *const profiles[][2] = {
		{ "", "A,B:=, https://b.s3.eu-west-1.amazonaws.com/k" },
		{ "work", "C,D, http://store:9000/b/k" },
		{ "my own", ",, https://b.store/k" },
		{ "v4", ",, http://127.0.0.1:9000/b/k" },
		{ "v6", ",, http://[::1]:9000/b/k" },
		{ "digits", ",, http://b.127.0.0.1.example/k" },
		{ "amazon", ",, https://b.s3.us-east-1.amazonaws.com/k" },
		{ "plug-in", ",, http://store/b/k" },
	};
	struct ps_url *url = ps_url_parse("s3://b/k");
	struct ps_aws aws = { 0 };

	(void)state;
	assert_ok(ps_file_replace("config", config, strlen(config), false, &error));
	assert_ok(ps_file_replace("credentials", keys, strlen(keys), false, &error));
	for (size_t i = 0; i < PS_COUNT(profiles); i++) {
		struct ps_buffer text = { 0 };

		assert_ok(load_profile(&aws, profiles[i][0]));
		ps_put_printf(&text, "%s,%s,%s ", aws.key, aws.secret, aws.token);
		ps_aws_put_address(&text, &aws, url);
		assert_string_equal(ps_buffer_text(&text), profiles[i][1]);
		ps_buffer_free(&text);
	}
	assert_fails(load_profile(&aws, "lost"), "[services none], which is missing");
	assert_fails(load_profile(&aws, "my"), "no such profile");
	ps_aws_free(&aws);
	free(url);
}

static void
an_endpoint_needs_a_host(void **state)
{
	static const char *const endpoints[] = { "http://",      "https:///", "http:///store",
		                                 "http://:9000", "http://?a", "http://ann@" };
	struct ps_aws aws = { 0 };

	(void)state;
	for (size_t i = 0; i < PS_COUNT(endpoints); i++) {
		char config[64];
		int size =
		    snprintf(config, sizeof config, "[default]\nendpoint_url = %s\n", endpoints[i]);

		assert_ok(ps_file_replace("config", config, (size_t)size, false, &error));
		assert_fails(load_profile(&aws, ""), "names no host");
	}
	ps_aws_free(&aws);
}

static int
send_equal_piece(const struct ps_upload *u, struct ps_upload_file *file,
                 struct ps_request_body piece, struct ps_error *err)
{
	(void)file, (void)err;
	assert_int_equal(piece.size, u->piece_size);
	return 0;
}

static void
pieces_are_equal_until_they_must_grow(void **state)
{
	static const struct ps_uploader uploader = { .send = send_equal_piece };
	static const char data[30000];
	struct ps_upload *u = test_calloc(1, sizeof *u + sizeof *u->files);

	(void)state;
	u->uploader = &uploader;
	u->piece_size = 2;
	u->files[0].fd = ps_temporary_file();
	assert_ok(ps_upload_write(u, 0, data, sizeof data, &error));
	assert_int_equal(u->files[0].pieces, 8000);
	assert_int_equal(u->files[0].waiting, sizeof data - 2 * 8000);
	close(u->files[0].fd);
	test_free(u);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(signatures_are_those_of_amazons_examples),
		cmocka_unit_test(pieces_are_equal_until_they_must_grow),
		scratch_test(profiles_are_read_as_the_aws_tools_read_them),
		scratch_test(an_endpoint_needs_a_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
