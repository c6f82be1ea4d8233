#include "io/etcd/etcd.h"

#include <inttypes.h>
#include <jansson.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/local/environment.h"
#include "io/remote/http/client.h"

#define BASE64 sodium_base64_VARIANT_ORIGINAL
#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]"

enum {
	MAX_MEMBERS = 16,
	NAME_SIZE = 272,
	LOGGED_OUT = PS_AGAIN - 1
};

/* gRPC's, as the gateway passes them on. */
enum code {
	CANCELLED = 1,
	UNKNOWN = 2,
	DEADLINE_EXCEEDED = 4,
	NOT_FOUND = 5,
	UNAVAILABLE = 14,
	UNAUTHENTICATED = 16
};

struct ps_etcd {
	char members[MAX_MEMBERS][NAME_SIZE], prefix[NAME_SIZE];
	size_t count, first;
	bool tls;
	unsigned timeout_s;
	const struct ps_cancel *cancel;
	char *login; /* the header, once we have logged in */
};

bool
ps_is_etcd(const char *address)
{
	return ps_skip_prefix(address, "etcd://") || ps_skip_prefix(address, "etcds://");
}

static bool
add_member(struct ps_etcd *e, const char *host, size_t length)
{
	const char *colon = memrchr(host, ':', length);
	bool has_port = colon && host[length - 1] != ']';

	if (length == 0 || length + sizeof ":2379" > NAME_SIZE || e->count == MAX_MEMBERS)
		return false;
	snprintf(e->members[e->count++], NAME_SIZE, "%.*s%s", (int)length, host,
	         has_port ? "" : ":2379");
	return !has_port || (colon > host && colon + 1 < host + length &&
	                     colon + 1 + strspn(colon + 1, "0123456789") == host + length);
}

static bool
parse(struct ps_etcd *e, const char *address)
{
	const char *at = strchr(address, '/') + 1;
	size_t length;

	e->tls = address[4] == 's';
	do {
		length = strspn(++at, HOST_LETTERS);
		if (!add_member(e, at, length))
			return false;
		at += length;
	} while (*at == ',');
	for (length = strlen(at); length > 0 && at[length - 1] == '/';)
		length--;
	snprintf(e->prefix, NAME_SIZE, "%.*s", length ? (int)length : 3, length ? at : "/ps");
	return (!*at || *at == '/') && length < NAME_SIZE && !strchr(at, '?');
}

int
ps_etcd_open(struct ps_etcd **out, const char *address, unsigned timeout_s,
             const struct ps_cancel *cancel, struct ps_error *err)
{
	struct ps_etcd *e = calloc(1, sizeof *e);

	*out = NULL;
	if (!e)
		return ps_fail_memory(err);
	if (!ps_is_etcd(address) || !parse(e, address)) {
		free(e);
		if (strchr(address, '@'))
			return ps_fail_usage(err, "a login for etcd goes in PS_ETCD_USER");
		return ps_fail_usage(
		    err, "address \"%s\": expected etcd://HOST:PORT[,HOST:PORT...]/NAME", address);
	}
	e->timeout_s = timeout_s;
	e->cancel = cancel;
	*out = e;
	return 0;
}

void
ps_etcd_free(struct ps_etcd *etcd)
{
	if (etcd)
		free(etcd->login);
	free(etcd);
}

const char *
ps_etcd_member(const struct ps_etcd *etcd)
{
	return etcd->members[etcd->first];
}

static json_t *
encode(struct ps_bytes bytes)
{
	size_t capacity = sodium_base64_encoded_len(bytes.size, BASE64);
	char *text = malloc(capacity);
	json_t *value =
	    text ? json_string(sodium_bin2base64(text, capacity, bytes.data, bytes.size, BASE64))
	         : NULL;

	free(text);
	return value;
}

/* The gateway leaves out whatever is empty, zero or false. */
static int
decode(const json_t *value, struct ps_buffer *out, struct ps_error *err)
{
	size_t length = json_string_length(value);

	ps_buffer_clear(out);
	if (!ps_put_space(out, length))
		return ps_fail_memory(err);
	if (length && sodium_base642bin(out->data, length, json_string_value(value), length, NULL,
	                                &out->size, NULL, BASE64) != 0)
		return ps_fail(err, "etcd gave a value that is not base64");
	return 1;
}

static json_t *
key_of(const struct ps_etcd *e, const char *name)
{
	char key[2 * NAME_SIZE];

	snprintf(key, sizeof key, "%s/%s", e->prefix, name);
	return encode(ps_bytes_of(key, strlen(key)));
}

/* Numbers of 64 bits travel as strings. */
static json_t *
from_number(int64_t number)
{
	return json_sprintf("%" PRId64, number);
}

static int64_t
number_in(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? strtoll(text, NULL, 10) : 0;
}

/* A response that does not come from the gateway. */
static int
explain_http_error(const struct ps_http *http, struct ps_bytes body, struct ps_error *err)
{
	static const char name[] = "CommonName";

	if (ps_http_status(http) == 404)
		return ps_fail(err, "it has no JSON gateway (HTTP 404); run etcd 3.4 or later with "
		                    "--enable-grpc-gateway");
	if (body.size > 0 && memmem(body.data, body.size, name, sizeof name - 1))
		return ps_fail(err, "with logins on, its gateway refuses a certificate that has a "
		                    "common name; use one without, and PS_ETCD_USER");
	return ps_http_fail_status(http, err);
}

/* libcurl passes on the name of the server's TLS alert, such as "bad certificate". */
static int
explain_tls_error(int status, struct ps_error *err)
{
	const char *alert = strstr(err->text, " alert ");

	if (!alert || !(strstr(alert, "certificate") || strstr(alert, "unknown ca")))
		return status;
	return ps_fail(err,
	               "it wants a client certificate that it trusts, in PS_ETCD_CERT and "
	               "PS_ETCD_KEY (%.200s)",
	               err->text);
}

/* Return 0 for a good response.  A stream, as for a renewal, wraps its answers and its errors. */
static int
check_response(const struct ps_http *http, struct ps_bytes body, json_t *response,
               struct ps_error *err)
{
	json_t *wrapped = json_object_get(response, "error");
	json_t *error = json_is_object(wrapped) ? wrapped : response;
	const char *message = json_string_value(json_object_get(error, "message"));
	json_int_t code = json_integer_value(json_object_get(error, "code")) |
	                  json_integer_value(json_object_get(error, "grpc_code"));

	if (ps_http_status(http) != 200 && !message)
		return explain_http_error(http, body, err);
	if (!message)
		return json_object_get(response, "header") || json_object_get(response, "result")
		           ? 0
		           : ps_fail(err, "its answer is not that of etcd 3.4 or later");
	if (strstr(message, "user name is empty"))
		return ps_fail(err, "it wants a login; set PS_ETCD_USER to NAME:PASSWORD");
	ps_http_fail_message(err, "it answers", message, NULL);
	if (code == UNAUTHENTICATED || strstr(message, "auth store is old"))
		return LOGGED_OUT;
	return code == CANCELLED || code == UNKNOWN || code == DEADLINE_EXCEEDED ||
	               code == NOT_FOUND || code == UNAVAILABLE ||
	               strstr(message, "too many requests")
	           ? PS_AGAIN
	           : -1;
}

/* On success the caller owns *response. */
static int
post(struct ps_etcd *e, const char *path, const json_t *query, json_t **response,
     struct ps_error *err)
{
	char url[2 * NAME_SIZE], *text = json_dumps(query, JSON_COMPACT);
	struct ps_http_request request = { .method = "POST",
		                           .url = url,
		                           .headers = { "Expect:", e->login },
		                           .body = { .data = text,
		                                     .size = text ? strlen(text) : 0 },
		                           .ca_file = ps_env("PS_ETCD_CACERT", NULL),
		                           .certificate = ps_env("PS_ETCD_CERT", NULL),
		                           .private_key = ps_env("PS_ETCD_KEY", NULL),
		                           .no_proxy = true, /* it would see the password */
		                           .timeout_seconds = e->timeout_s,
		                           .cancel = e->cancel };
	struct ps_http *http = NULL;
	struct ps_bytes body = { 0 };
	int status;

	snprintf(url, sizeof url, "http%s://%s/v3/%s", e->tls ? "s" : "", ps_etcd_member(e), path);
	status = text ? ps_http_start(&http, &request, err) : ps_fail_memory(err);
	if (status < 0)
		status = explain_tls_error(status, err);
	else
		status = ps_http_body(http, &body, e->cancel, err);
	if (status == 0) {
		*response =
		    json_loadb((const char *)body.data, body.size, JSON_DISABLE_EOF_CHECK, NULL);
		if ((status = check_response(http, body, *response, err)) < 0)
			json_decref(*response);
	}
	ps_http_end(&http);
	free(text);
	return status;
}

static int
log_in(struct ps_etcd *e, struct ps_error *err)
{
	const char *user = ps_env("PS_ETCD_USER", NULL), *colon, *token;
	json_t *query, *response;
	int status;

	if (!user || e->login)
		return 0;
	if (!(colon = strchr(user, ':')))
		return ps_fail_usage(err, "PS_ETCD_USER: expected NAME:PASSWORD");
	query =
	    json_pack("{s:s%, s:s}", "name", user, (size_t)(colon - user), "password", colon + 1);
	status = post(e, "auth/authenticate", query, &response, err);
	json_decref(query);
	if (status < 0)
		return status;
	token = json_string_value(json_object_get(response, "token"));
	if (!token || strpbrk(token, "\r\n") ||
	    asprintf(&e->login, "Authorization: %s", token) < 0) {
		e->login = NULL;
		status = ps_fail(err, "it gave no token for the login");
	}
	json_decref(response);
	return status;
}

static int
call_member(struct ps_etcd *e, const char *path, const json_t *query, json_t **response,
            struct ps_error *err)
{
	/* A token lapses after some minutes unused. */
	for (int tries = 0; tries < 2; tries++) {
		int status = log_in(e, err);

		if (status == 0)
			status = post(e, path, query, response, err);
		if (status != LOGGED_OUT)
			return status;
		free(e->login);
		e->login = NULL;
	}
	return PS_AGAIN;
}

/* It takes over the query, which is NULL if memory ran out. */
static int
call(struct ps_etcd *e, const char *path, json_t *query, json_t **response, struct ps_error *err)
{
	struct ps_error last; /* one member's failure must not show if the next answers */
	int status = PS_AGAIN;

	for (size_t tried = 0; status == PS_AGAIN && tried < e->count; tried++) {
		status = call_member(e, path, query, response, &last);
		if (status < 0)
			ps_error_place(&last, "etcd at %s", ps_etcd_member(e));
		if (status == PS_AGAIN)
			e->first = (e->first + 1) % e->count;
	}
	json_decref(query);
	if (status < 0)
		*err = last;
	return status;
}

int
ps_etcd_get(struct ps_etcd *etcd, const char *name, struct ps_buffer *value, int64_t *revision,
            struct ps_error *err)
{
	json_t *response = NULL, *entry;
	int status =
	    call(etcd, "kv/range", json_pack("{s:o}", "key", key_of(etcd, name)), &response, err);

	if (status < 0)
		return status;
	entry = json_array_get(json_object_get(response, "kvs"), 0);
	*revision = number_in(entry, "mod_revision");
	status = entry ? decode(json_object_get(entry, "value"), value, err) : 0;
	json_decref(response);
	return status;
}

static json_t *
transaction(const struct ps_etcd *e, const struct ps_etcd_put *put)
{
	json_t *guards = json_array(), *operations = json_array();
	int failed = json_array_append_new(
	    operations, json_pack("{s:{s:o, s:o, s:o}}", "request_put", "key", key_of(e, put->name),
	                          "value", encode(put->value), "lease", from_number(put->lease)));

	if (put->drop_from)
		failed |= json_array_append_new(operations,
		                                json_pack("{s:{s:o, s:o}}", "request_delete_range",
		                                          "key", key_of(e, put->drop_from),
		                                          "range_end", key_of(e, put->drop_to)));
	for (size_t i = 0; i < PS_COUNT(put->guards) && put->guards[i].name; i++)
		failed |= json_array_append_new(
		    guards, json_pack("{s:o, s:s, s:s, s:o}", "key", key_of(e, put->guards[i].name),
		                      "target", "MOD", "result", "EQUAL", "mod_revision",
		                      from_number(put->guards[i].revision)));
	if (!failed)
		return json_pack("{s:o, s:o}", "compare", guards, "success", operations);
	json_decref(guards);
	json_decref(operations);
	return NULL;
}

int
ps_etcd_put(struct ps_etcd *etcd, const struct ps_etcd_put *put, int64_t *revision,
            struct ps_error *err)
{
	json_t *response = NULL;
	int status = call(etcd, "kv/txn", transaction(etcd, put), &response, err);

	if (status < 0)
		return status;
	status = json_is_true(json_object_get(response, "succeeded"));
	if (status)
		*revision = number_in(json_object_get(response, "header"), "revision");
	json_decref(response);
	return status;
}

/* Ask about a lease by one number, and take one number from the response. */
static int
call_lease(struct ps_etcd *e, const char *path, const char *name, int64_t given, const char *wanted,
           int64_t *found, struct ps_error *err)
{
	json_t *response = NULL, *wrapped;
	int status = call(e, path, json_pack("{s:o}", name, from_number(given)), &response, err);

	if (status < 0)
		return status;
	wrapped = json_object_get(response, "result");
	*found = number_in(wrapped ? wrapped : response, wanted);
	json_decref(response);
	return 0;
}

int
ps_etcd_grant(struct ps_etcd *etcd, unsigned seconds, int64_t *lease, struct ps_error *err)
{
	int status = call_lease(etcd, "lease/grant", "TTL", seconds, "ID", lease, err);

	return status == 0 && !*lease ? ps_fail(err, "etcd granted no lease") : status;
}

int
ps_etcd_renew(struct ps_etcd *etcd, int64_t lease, struct ps_error *err)
{
	int64_t seconds;
	int status = call_lease(etcd, "lease/keepalive", "ID", lease, "TTL", &seconds, err);

	return status < 0 ? status : seconds > 0;
}

int
ps_etcd_revoke(struct ps_etcd *etcd, int64_t lease, struct ps_error *err)
{
	return call_lease(etcd, "lease/revoke", "ID", lease, "ID", &lease, err);
}
