/* What is settled about URLs before any server is asked.  Nothing here opens a socket. */
#include "../files.h"

#include <arpa/inet.h>

#include "base/util.h"
#include "io/remote/directory.h"
#include "io/remote/http/client.h"
#include "io/remote/s3/s3.h"
#include "io/remote/url.h"
#include "io/source.h"
#include "run/run.h"

static void
names_hold_no_secret(void **state)
{
	static const char *const names[][2] = {
		{ "http://h:80/a@b/c", "http://h:80/a@b/c" },
		{ "http://[::1]/a@b", "http://[::1]/a@b" },
		{ "HTTPS://ann:p@ss@h/a?sig=1#end", "https://***@h/a?***" },
		{ "https://token@h", "https://***@h" },
		{ "https://ann:pa/ss@h/a", "https://***@h/a" },
		{ "https://h?sig=a/b@c", "https://h?***" },
		{ "s3://KEY:12/34@bucket/a", "s3://***@bucket/a" },
		{ "s3://bucket/a@b/dt=0?/x=1#2", "s3://bucket/a@b/dt=0?/x=1#2" },
		{ "webhdfs://ann@a:1,b:2/p?.gz?delegation=t", "webhdfs://ann@a:1,b:2/p?.gz?***" },
		{ "jdbc:mysql://ann:pass@h/db?password=p", "jdbc:mysql://***@h/db?***" },
		{ "./http://a:b@c", "./http://a:b@c" },
	};

	(void)state;
	for (size_t i = 0; i < PS_COUNT(names); i++)
		assert_string_equal(ps_path_name(names[i][0]), names[i][1]);
}

static void
secrets_are_hidden_within_messages_and_scripts(void **state)
{
	static const char *const texts[][2] = {
		{ "a: \"http://u:p@h/?s=1\": b", "a: \"http://***@h/?***\": b" },
		{ "x --init=https://h/m?s=1\\&t=2; y", "x --init=https://h/m?***; y" },
		{ "'webhdfs://h/a b?delegation=t' | y", "'webhdfs://h/a b?***' | y" },
		{ "webhdfs://h/a\\ b?delegation='t' z", "webhdfs://h/a\\ b?***' z" },
		{ "$(x s3://k:s@b/a) http://t@h", "$(x s3://***@b/a) http://***@h" },
		{ "http://h/a?***:7: bad", "http://h/a?***:7: bad" },
		{ "S3://b/dt=0? tcp://h:1 ://", "S3://b/dt=0? tcp://h:1 ://" },
		{ "", "" },
	};

	(void)state;
	for (size_t i = 0; i < PS_COUNT(texts); i++) {
		char *safe = ps_hide_secrets(texts[i][0]);

		assert_string_equal(safe, texts[i][1]);
		free(safe);
	}
}

static void
the_command_that_resumes_holds_no_secret(void **state)
{
	char *plain[] = { "ps-run", "ps-worker", "http://u:p q@h/a", NULL };
	char *script[] = { "ps-run", "sh", "-c", "ps-worker \"http://h/a?s=1\"", NULL };
	char *advice = ps_resume_hint(plain, plain + 1, NULL, 5);

	(void)state;
	assert_string_equal(advice, "to go on from step 5, run: ps-run ps-worker --resume "
	                            "'http://***@h/a' # with the secrets in place of ***");
	free(advice);
	advice = ps_resume_hint(script, script + 1, NULL, 5);
	assert_non_null(strstr(advice, " -c 'ps-worker \"http://h/a?***\"' # with"));
	free(advice);
}

static void
a_script_that_resumes_needs_nothing_added(void **state)
{
	static char *const scripts[][2] = {
		{ "exec ps-worker --resume a", "run:" },
		{ "(ps-worker a '--resume')", "run:" },
		{ "ps-worker a--resume --resume.svm", "add --resume to" },
	};

	(void)state;
	for (size_t i = 0; i < PS_COUNT(scripts); i++) {
		char *argv[] = { "ps-run", "sh", "-c", scripts[i][0], NULL };
		char *advice = ps_resume_hint(argv, argv + 1, NULL, 5);

		assert_non_null(strstr(advice, scripts[i][1]));
		free(advice);
	}
}

static void
wrong_forms_are_refused_with_the_right_one(void **state)
{
	static const char *const refusals[][2] = {
		{ "hdfs://nn:8020/logs/a", "try webhdfs://nn:9870/logs/a" },
		{ "hdfs:///logs", "try webhdfs://NAMENODE:9870/logs" },
		{ "file:///data/a", "give the path alone: /data/a" },
		{ "gs://bucket/a", "gs://bucket/a: not a known kind of URL" },
		{ "http:///a", "expected http://HOST/PATH" },
		{ "https://:443/a", "expected https://HOST/PATH" },
		{ "webhdfs://a,/x", "expected webhdfs://HOST" },
		{ "webhdfs://nn/webhdfs/v1/a?op=OPEN", "without /webhdfs/v1" },
		{ "s3://KEY:SECRET@bucket/a", "s3://***@bucket/a: keys go in AWS_ACCESS_KEY_ID" },
		{ "s3://server:9000/bucket/a", "AWS_ENDPOINT_URL" },
	};
	struct ps_object object;

	(void)state;
	for (size_t i = 0; i < PS_COUNT(refusals); i++)
		assert_fails(ps_service_find(&object, refusals[i][0], &error), refusals[i][1]);
}

static void
assert_address(struct ps_aws aws, const char *text, const char *address)
{
	struct ps_url *url = ps_url_parse(text);
	struct ps_buffer built = { 0 };

	ps_aws_put_address(&built, &aws, url);
	assert_string_equal(ps_buffer_text(&built), address);
	ps_buffer_free(&built);
	free(url);
}

static void
s3_addresses_are_built_as_amazon_documents(void **state)
{
	struct ps_aws aws = { .region = "eu-west-1", .endpoint = "" };

	(void)state;
	assert_address(aws, "s3://b/dt=1/a b+~",
	               "https://b.s3.eu-west-1.amazonaws.com/dt%3D1/a%20b%2B~");
	assert_address(aws, "s3://a.b", "https://s3.eu-west-1.amazonaws.com/a.b/");
	aws.region = "cn-north-1";
	assert_address(aws, "s3://b/k", "https://b.s3.cn-north-1.amazonaws.com.cn/k");
	aws.endpoint = "http://127.0.0.1:9000/";
	assert_address(aws, "s3://b/k", "http://127.0.0.1:9000/b/k");
}

static void
braces_nest_and_may_be_empty(void **state)
{
	(void)state;
	assert_true(ps_name_matches("{a,b{1,2}}-*{,.gz}", "b2-x"));
	assert_true(ps_name_matches("part{,.gz}", "part.gz"));
	assert_false(ps_name_matches("{a,b{1,2}}", "b"));
	assert_true(ps_name_matches("a{b", "a{b"));
}

static void
xml_is_read_after_a_slow_servers_spaces(void **state)
{
	static const char document[] = " \n<?xml version=\"1.0\"?><Error><Code>a&amp;b</Code>"
	                               "<Empty/></Error>";
	struct ps_buffer xml = { 0 };

	(void)state;
	assert_ok(ps_xml_parse(&xml, ps_bytes_of(document, strlen(document)), &error));
	assert_string_equal(ps_xml_find(&xml, "/Error/Code"), "a&b");
	assert_string_equal(ps_xml_find(&xml, "/Error/Empty"), "");
	assert_null(ps_xml_find(&xml, "/Code"));
	for (size_t size = 0; size < strlen(document); size++)
		assert_fails(ps_xml_parse(&xml, ps_bytes_of(document, size), &error), "not XML");
	ps_buffer_free(&xml);
}

static bool
is_metadata(const char *text)
{
	struct sockaddr_in four = { .sin_family = AF_INET };
	struct sockaddr_in6 six = { .sin6_family = AF_INET6 };

	if (inet_pton(AF_INET, text, &four.sin_addr) == 1)
		return ps_is_metadata_address((struct sockaddr *)&four);
	assert_int_equal(inet_pton(AF_INET6, text, &six.sin6_addr), 1);
	return ps_is_metadata_address((struct sockaddr *)&six);
}

static void
metadata_addresses_are_told_from_their_neighbours(void **state)
{
	(void)state;
	assert_true(is_metadata("169.254.169.254"));
	assert_true(is_metadata("::ffff:169.254.169.254"));
	assert_true(is_metadata("fd00:ec2::254"));
	assert_false(is_metadata("169.254.1.2"));
	assert_false(is_metadata("::1"));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_hold_no_secret),
		cmocka_unit_test(secrets_are_hidden_within_messages_and_scripts),
		cmocka_unit_test(the_command_that_resumes_holds_no_secret),
		cmocka_unit_test(a_script_that_resumes_needs_nothing_added),
		cmocka_unit_test(wrong_forms_are_refused_with_the_right_one),
		cmocka_unit_test(s3_addresses_are_built_as_amazon_documents),
		cmocka_unit_test(braces_nest_and_may_be_empty),
		cmocka_unit_test(xml_is_read_after_a_slow_servers_spaces),
		cmocka_unit_test(metadata_addresses_are_told_from_their_neighbours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
