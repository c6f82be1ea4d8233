/* Where S3 is and who we are, from the AWS_* variables, ~/.aws/config and ~/.aws/credentials. */
#include <arpa/inet.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/util.h"
#include "io/local/descriptor.h"
#include "io/local/environment.h"
#include "io/remote/s3/s3.h"

#define BLANKS " \t"
#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

/* The section [KIND NAME] or, where kind is NULL, [NAME]. */
struct section {
	const struct ps_buffer *file;
	const char *kind, *name;
};

/* A profile's section in each file.  That of the credentials comes first. */
struct profile {
	struct section credentials, config;
};

/* Load the file that the variable names, or else ~/.aws/NAME; one that is absent is empty.
 * Each line then ends in a NUL, with its trailing spaces gone. */
static int
load_file(struct ps_buffer *file, const char *variable, const char *name, struct ps_error *err)
{
	char default_path[PATH_MAX];
	bool is_at_end = true;

	snprintf(default_path, sizeof default_path, "%s/.aws/%s", ps_env("HOME", ""), name);
	if (ps_file_load(ps_env(variable, default_path), file, err) < 0 &&
	    (ps_env(variable, NULL) || (errno != EACCES && errno != ENOTDIR)))
		return -1;
	ps_put_u8(file, '\n');
	for (size_t i = file->size; i-- > 0;) {
		is_at_end = file->data[i] == '\n' || (is_at_end && file->data[i] <= ' ');
		if (is_at_end)
			file->data[i] = '\0';
	}
	return file->failed ? ps_fail_memory(err) : 0;
}

/* After a kind, the name may be quoted.  The default profile needs no kind. */
static bool
starts_section(const char *line, struct section section)
{
	const char *rest;
	char quote[2] = "";

	if (!section.kind)
		return ps_skip_prefix(ps_skip_prefix(line + 1, section.name), "]");
	if (strcmp(section.kind, "profile") == 0 && ps_skip_prefix(line, "[default]"))
		return strcmp(section.name, "default") == 0;
	rest = ps_skip_prefix(line + 1, section.kind);
	if (!rest || strspn(rest, BLANKS) == 0)
		return false;
	rest += strspn(rest, BLANKS);
	if (*rest == '"' || *rest == '\'')
		quote[0] = *rest++;
	rest = ps_skip_prefix(ps_skip_prefix(rest, section.name), quote);
	return rest && rest[strspn(rest, BLANKS)] == ']';
}

/* The line's value if it sets the key, in any case; or NULL. */
static const char *
value_of(const char *line, const char *key)
{
	if (strncasecmp(line, key, strlen(key)) != 0)
		return NULL;
	line += strlen(key);
	line += strspn(line, BLANKS);
	return *line == '=' || *line == ':' ? line + 1 + strspn(line + 1, BLANKS) : NULL;
}

static bool
has_no_value(const char *line)
{
	return strcspn(line, "=:") + 1 == strlen(line);
}

/* Borrow a setting's value, or return NULL.  parent, unless it is NULL, is the setting under which
 * it is indented.  With no key, "" says that the section is there. */
static const char *
find_setting(struct section section, const char *parent, const char *key)
{
	const char *text = (const char *)section.file->data, *outer = "";
	size_t outer_indent = 0;
	bool is_inside = false;

	for (size_t at = 0; at < section.file->size; at += strlen(text + at) + 1) {
		size_t indent = strspn(text + at, BLANKS);
		const char *line = text + at + indent;
		bool is_nested = indent > outer_indent && has_no_value(outer);

		if (!line[0] || line[0] == '#' || line[0] == ';')
			continue;
		if (!is_nested) {
			outer = line;
			outer_indent = indent;
			is_inside = line[0] == '[' ? starts_section(line, section) : is_inside;
		}
		if (is_inside && !key)
			return "";
		if (is_inside && (parent ? is_nested && value_of(outer, parent) : !is_nested) &&
		    value_of(line, key))
			return value_of(line, key);
	}
	return NULL;
}

static const char *
from_profile(const struct profile *p, const char *parent, const char *key, const char *fallback)
{
	const char *value = find_setting(p->credentials, parent, key);

	value = value ? value : find_setting(p->config, parent, key);
	return value ? value : fallback;
}

static void
fill_keys(struct ps_aws *aws, struct section section)
{
	const struct profile only = { section, section };

	if (aws->key[0] || aws->secret[0])
		return;
	aws->key = from_profile(&only, NULL, "aws_access_key_id", "");
	aws->secret = from_profile(&only, NULL, "aws_secret_access_key", "");
	aws->token = aws->key[0] ? from_profile(&only, NULL, "aws_session_token", "") : "";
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

	if (!ps_skip_prefix(text, "http://") && !ps_skip_prefix(text, "https://"))
		return ps_fail(err, "the S3 endpoint must start with http:// or https://");
	if (!(url = ps_url_parse(text)))
		return ps_fail_memory(err);
	has_host = ps_url_has_host(url);
	free(url);
	return has_host ? 0 : ps_fail(err, "the S3 endpoint names no host");
}

/* An endpoint_url under the profile's own s3 is the form of the AWS CLI's endpoint plug-in. */
static int
load_endpoint(struct ps_aws *aws, const struct profile *p, struct ps_error *err)
{
	struct section services = { &aws->config, "services",
		                    from_profile(p, NULL, "services", NULL) };
	const char *ignore = from_profile(p, NULL, "ignore_configured_endpoint_urls", "");
	const char *url = ps_env("AWS_ENDPOINT_URL_S3", ps_env("AWS_ENDPOINT_URL", NULL));

	if (!url && services.name) {
		if (!find_setting(services, NULL, NULL))
			return ps_fail(err, "the AWS profile names [services %s], which is missing",
			               services.name);
		url = find_setting(services, "s3", "endpoint_url");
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
	if (load_file(&aws->credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials", err) < 0 ||
	    load_file(&aws->config, "AWS_CONFIG_FILE", "config", err) < 0)
		return -1;
	if (ps_env("AWS_PROFILE", NULL) && !from_profile(&p, NULL, NULL, NULL))
		return ps_fail(err, "AWS_PROFILE=%s: no such profile", name);
	aws->region = from_profile(&p, NULL, "region", "us-east-1");
	aws->region = ps_env("AWS_REGION", ps_env("AWS_DEFAULT_REGION", aws->region));
	aws->ca_file = ps_env("AWS_CA_BUNDLE", from_profile(&p, NULL, "ca_bundle", ""));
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
