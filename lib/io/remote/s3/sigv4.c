/* AWS Signature Version 4.  libcurl's own differs between its releases. */
#include <sodium.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/remote/s3/s3.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

enum {
	DIGEST_SIZE = crypto_hash_sha256_BYTES,
	HEX_SIZE = 2 * DIGEST_SIZE + 1,
	MAX_HEADERS = 8
};

struct signing {
	char time[sizeof "20130524T000000Z"], day[sizeof "20130524"];
	struct ps_sigv4_header headers[MAX_HEADERS];
	size_t count;
	struct ps_buffer names, scope, text;
};

static void
add_header(struct signing *s, const char *name, const char *value)
{
	if (value && value[0])
		s->headers[s->count++] = (struct ps_sigv4_header){ name, value };
}

static int
compare_headers(const void *left, const void *right)
{
	const struct ps_sigv4_header *a = left, *b = right;

	return strcmp(a->name, b->name);
}

static void
choose_headers(struct signing *s, const struct ps_sigv4_request *r, const char *token)
{
	add_header(s, "host", r->url->host);
	add_header(s, "x-amz-content-sha256", r->payload);
	add_header(s, "x-amz-date", s->time);
	add_header(s, "x-amz-security-token", token);
	for (size_t i = 0; i < PS_COUNT(r->headers); i++)
		add_header(s, r->headers[i].name, r->headers[i].value);
	qsort(s->headers, s->count, sizeof *s->headers, compare_headers);
	for (size_t i = 0; i < s->count; i++)
		ps_put_printf(&s->names, "%s%s", i > 0 ? ";" : "", s->headers[i].name);
}

static void
hash_canonical_request(struct signing *s, const struct ps_sigv4_request *r, char hex[HEX_SIZE])
{
	unsigned char digest[DIGEST_SIZE];

	ps_put_printf(&s->text, "%s\n%s\n%s\n", r->method, r->url->path, r->url->query);
	for (size_t i = 0; i < s->count; i++)
		ps_put_printf(&s->text, "%s:%s\n", s->headers[i].name, s->headers[i].value);
	ps_put_printf(&s->text, "\n%s\n%s", ps_buffer_text(&s->names), r->payload);
	crypto_hash_sha256(digest, s->text.data, s->text.size);
	sodium_bin2hex(hex, HEX_SIZE, digest, sizeof digest);
}

/* digest may be the key. */
static void
hmac(unsigned char digest[DIGEST_SIZE], const void *key, size_t key_size, const char *text)
{
	crypto_auth_hmacsha256_state state;

	crypto_auth_hmacsha256_init(&state, key, key_size);
	crypto_auth_hmacsha256_update(&state, (const unsigned char *)text, strlen(text));
	crypto_auth_hmacsha256_final(&state, digest);
}

/* Replace the hash of the canonical request with its signature. */
static void
sign(struct signing *s, const struct ps_aws *aws, char hex[HEX_SIZE])
{
	struct ps_buffer secret = { 0 }, message = { 0 };
	unsigned char key[DIGEST_SIZE];

	ps_put_printf(&secret, "AWS4%s", aws->secret);
	ps_put_printf(&message, ALGORITHM "\n%s\n%s\n%s", s->time, ps_buffer_text(&s->scope), hex);
	hmac(key, ps_buffer_text(&secret), strlen(ps_buffer_text(&secret)), s->day);
	hmac(key, key, sizeof key, aws->region);
	hmac(key, key, sizeof key, "s3");
	hmac(key, key, sizeof key, "aws4_request");
	hmac(key, key, sizeof key, ps_buffer_text(&message));
	sodium_bin2hex(hex, HEX_SIZE, key, sizeof key);
	s->text.failed |= secret.failed || message.failed;
	ps_buffer_free(&secret);
	ps_buffer_free(&message);
}

void
ps_sigv4_put_headers(struct ps_buffer *lines, const struct ps_sigv4_request *request,
                     const struct ps_aws *aws)
{
	struct signing s = { 0 };
	char hex[HEX_SIZE];
	struct tm utc;

	strftime(s.time, sizeof s.time, "%Y%m%dT%H%M%SZ", gmtime_r(&request->time, &utc));
	PS_SET_TEXT(s.day, s.time);
	ps_put_printf(&s.scope, "%s/%s/s3/aws4_request", s.day, aws->region);
	choose_headers(&s, request, aws->token);
	for (size_t i = 0; i < s.count; i++)
		ps_put_printf(lines, "%s: %s%c", s.headers[i].name, s.headers[i].value, '\0');
	if (aws->key[0]) {
		hash_canonical_request(&s, request, hex);
		sign(&s, aws, hex);
		ps_put_printf(lines,
		              "Authorization: " ALGORITHM
		              " Credential=%s/%s, SignedHeaders=%s, Signature=%s%c",
		              aws->key, ps_buffer_text(&s.scope), ps_buffer_text(&s.names), hex,
		              '\0');
	}
	lines->failed |= s.names.failed || s.scope.failed || s.text.failed;
	ps_buffer_free(&s.names);
	ps_buffer_free(&s.scope);
	ps_buffer_free(&s.text);
}
