#include "io/remote/s3/config.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "io/local/environment.h"
#include "io/remote/s3/config-file.h"

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

/* Its section in each file.  That of the credentials comes first. */
struct profile {
	struct ps_aws_section credentials, config;
};

static const char *
from_profile(const struct profile *p, const char *parent, const char *key, const char *otherwise)
{
	const char *value = ps_aws_file_find(p->credentials, parent, key);

	value = value ? value : ps_aws_file_find(p->config, parent, key);
	return value ? value : otherwise;
}

static void
fill_keys(struct ps_aws *aws, struct ps_aws_section section)
{
	const struct profile alone = { section, section };

	if (aws->key[0] || aws->secret[0])
		return;
	aws->key = from_profile(&alone, NULL, "aws_access_key_id", "");
	aws->secret = from_profile(&alone, NULL, "aws_secret_access_key", "");
	aws->token = aws->key[0] ? from_profile(&alone, NULL, "aws_session_token", "") : "";
}

/* The three belong together, so they all come from one place. */
static int
load_keys(struct ps_aws *aws, const struct profile *p, struct ps_error *err)
{
	aws->key = ps_env("AWS_ACCESS_KEY_ID", "");
	aws->secret = ps_env("AWS_SECRET_ACCESS_KEY", "");
	aws->token = ps_env("AWS_SESSION_TOKEN", "");
	fill_keys(aws, p->credentials);
	fill_keys(aws, p->config);
	if (!aws->key[0] != !aws->secret[0])
		return ps_fail(err, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY go together");
	if (strpbrk(aws->key, "\r\n") || strpbrk(aws->token, "\r\n"))
		return ps_fail(err, "the AWS key or session token holds a line break");
	return 0;
}

/* Without a host, libcurl would take the bucket for one and send it the session token. */
static int
check_endpoint(const char *text, struct ps_error *err)
{
	struct ps_url *url;
	bool has_host;

	if (strncmp(text, "http://", 7) != 0 && strncmp(text, "https://", 8) != 0)
		return ps_fail(err, "the S3 endpoint must start with http:// or https://");
	if (!(url = ps_url_parse(text)))
		return ps_fail_memory(err);
	has_host = url->host[0] && url->host[0] != ':';
	free(url);
	return has_host ? 0 : ps_fail(err, "the S3 endpoint names no host");
}

/* An endpoint_url under the profile's own s3 is the form of the AWS CLI's endpoint plug-in. */
static int
load_endpoint(struct ps_aws *aws, const struct profile *p, struct ps_error *err)
{
	struct ps_aws_section services = { &aws->config, "services",
		                           from_profile(p, NULL, "services", NULL) };
	const char *ignore = from_profile(p, NULL, "ignore_configured_endpoint_urls", "");
	const char *url = ps_env("AWS_ENDPOINT_URL_S3", ps_env("AWS_ENDPOINT_URL", NULL));

	if (!url && services.name) {
		if (!ps_aws_file_find(services, NULL, NULL))
			return ps_fail(err, "the AWS profile names [services %s], which is missing",
			               services.name);
		url = ps_aws_file_find(services, "s3", "endpoint_url");
	}
	if (!url)
		url = from_profile(p, NULL, "endpoint_url",
		                   from_profile(p, "s3", "endpoint_url", ""));
	if (strcasecmp(ps_env("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", ignore), "true") == 0)
		url = "";
	aws->endpoint = url;
	return url[0] ? check_endpoint(url, err) : 0;
}

int
ps_aws_load(struct ps_aws *aws, struct ps_error *err)
{
	const char *name = ps_env("AWS_PROFILE", "default");
	const struct profile p = { { &aws->credentials, NULL, name },
		                   { &aws->config, "profile", name } };

	*aws = (struct ps_aws){ 0 };
	if (ps_aws_file_load(&aws->credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials", err) <
	        0 ||
	    ps_aws_file_load(&aws->config, "AWS_CONFIG_FILE", "config", err) < 0)
		return -1;
	if (ps_env("AWS_PROFILE", NULL) && !from_profile(&p, NULL, NULL, NULL))
		return ps_fail(err, "AWS_PROFILE=%s: no such profile", name);
	aws->region = from_profile(&p, NULL, "region", "us-east-1");
	aws->region = ps_env("AWS_REGION", ps_env("AWS_DEFAULT_REGION", aws->region));
	aws->authorities = ps_env("AWS_CA_BUNDLE", from_profile(&p, NULL, "ca_bundle", ""));
	aws->is_virtual_hosted =
	    strcmp(from_profile(&p, "s3", "addressing_style", ""), "virtual") == 0;
	if (aws->region[strspn(aws->region, HOST_LETTERS "_ABCDEFGHIJKLMNOPQRSTUVWXYZ")])
		return ps_fail(err, "\"%s\" is not the name of a region", aws->region);
	return load_endpoint(aws, &p, err) < 0 ? -1 : load_keys(aws, &p, err);
}

void
ps_aws_free(struct ps_aws *aws)
{
	ps_buffer_free(&aws->credentials);
	ps_buffer_free(&aws->config);
}

/* Whether the endpoint's host is an IP address, which has no names below it. */
static bool
is_numeric(const char *authority)
{
	char host[INET_ADDRSTRLEN + 1];
	struct in_addr ignored;

	snprintf(host, sizeof host, "%.*s", (int)strcspn(authority, ":/"), authority);
	return host[0] == '[' || inet_pton(AF_INET, host, &ignored) == 1;
}

/* Certificates cover a bucket as a host name only if it has no dots. */
void
ps_aws_put_address(struct ps_buffer *text, const struct ps_aws *aws, const struct ps_url *url)
{
	const char *country = strncmp(aws->region, "cn-", 3) == 0 ? ".cn" : "";
	bool may_be_host = !url->host[strspn(url->host, HOST_LETTERS)];
	int size = (int)strlen(aws->endpoint), scheme = (int)(strcspn(aws->endpoint, "/") + 2);

	while (size > 0 && aws->endpoint[size - 1] == '/')
		size--;
	if (size > scheme && may_be_host && aws->is_virtual_hosted &&
	    !is_numeric(aws->endpoint + scheme))
		ps_put_printf(text, "%.*s%s.%.*s", scheme, aws->endpoint, url->host, size - scheme,
		              aws->endpoint + scheme);
	else if (size > 0)
		ps_put_printf(text, "%.*s/%s", size, aws->endpoint, url->host);
	else if (!may_be_host)
		ps_put_printf(text, "https://s3.%s.amazonaws.com%s/%s", aws->region, country,
		              url->host);
	else
		ps_put_printf(text, "https://%s.s3.%s.amazonaws.com%s", url->host, aws->region,
		              country);
	ps_url_put_escaped(text, url->path[0] ? url->path : "/", "/");
}
