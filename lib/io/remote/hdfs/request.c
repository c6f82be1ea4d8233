/* Reaching the active NameNode, logging in, and decoding its errors. */
#include <arpa/inet.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/local/environment.h"
#include "io/remote/hdfs/hdfs.h"

enum {
	TOKEN_SIZE = 8192,
	MAX_EXCLUDED = 32
};

/* What worked last is tried first. */
static atomic_uint active_node;
static _Atomic uint64_t kerberos_cluster; /* a hash of its hosts */

/* The DataNodes that have failed this process; the newest replaces the oldest.  A NameNode takes
 * ten minutes to find that one is dead, and sends clients to it meanwhile unless they exclude it.
 */
static struct {
	pthread_mutex_t lock;
	size_t count;
	struct in_addr addresses[MAX_EXCLUDED];
} excluded = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* A NameNode redirects to a host name and an HTTP port, but knows neither when it is given them
 * back: only the bare IPv4 address has an effect. */
static int
resolve(const struct ps_url *location, struct in_addr *address)
{
	struct addrinfo wanted = { .ai_family = AF_INET }, *found;
	char host[NI_MAXHOST];

	snprintf(host, sizeof host, "%.*s", (int)strcspn(location->host, ":"), location->host);
	if (getaddrinfo(host, NULL, &wanted, &found) != 0)
		return -1;
	*address = ((const struct sockaddr_in *)found->ai_addr)->sin_addr;
	freeaddrinfo(found);
	return 0;
}

static void
exclude_datanode(const struct ps_url *location)
{
	struct in_addr address;
	bool is_new = true;

	if (resolve(location, &address) < 0)
		return;
	pthread_mutex_lock(&excluded.lock);
	for (size_t i = 0; i < PS_MIN(excluded.count, MAX_EXCLUDED); i++)
		is_new &= excluded.addresses[i].s_addr != address.s_addr;
	if (is_new)
		excluded.addresses[excluded.count++ % MAX_EXCLUDED] = address;
	pthread_mutex_unlock(&excluded.lock);
}

/* Append the parameter that names them, and return whether there are any. */
static bool
put_excluded(struct ps_buffer *query)
{
	char text[INET_ADDRSTRLEN];
	size_t count;

	pthread_mutex_lock(&excluded.lock);
	count = PS_MIN(excluded.count, MAX_EXCLUDED);
	for (size_t i = 0; i < count; i++)
		ps_put_printf(query, "%s%s", i == 0 ? "&excludedatanodes=" : ",",
		              inet_ntop(AF_INET, &excluded.addresses[i], text, sizeof text));
	pthread_mutex_unlock(&excluded.lock);
	return count > 0;
}

static void
clear_excluded(void)
{
	pthread_mutex_lock(&excluded.lock);
	excluded.count = 0;
	pthread_mutex_unlock(&excluded.lock);
}

/* The value of one parameter in a query, and its size; or NULL. */
static const char *
find_parameter(const char *query, const char *name, size_t *size)
{
	for (size_t lead = strlen(name); *query; query += *size + (query[*size] == '&')) {
		*size = strcspn(query, "&");
		if (strncasecmp(query, name, lead) == 0 && query[lead] == '=') {
			*size -= lead + 1;
			return query + lead + 1;
		}
	}
	return NULL;
}

int
ps_hdfs_check(const struct ps_url *url, struct ps_error *err)
{
	size_t size = strlen(url->host);

	if (size == 0 || url->host[0] == ',' || url->host[size - 1] == ',' ||
	    strstr(url->host, ",,") || strpbrk(url->host, "?#"))
		return ps_fail(err, "expected %s://HOST[:PORT][,HOST[:PORT]...]/PATH", url->scheme);
	if (ps_skip_prefix(url->path, "/webhdfs/v1/") || find_parameter(url->query, "op", &size))
		return ps_fail(err, "give the file's own path, without /webhdfs/v1 or op=");
	if (strchr(url->login, ':'))
		return ps_fail(err, "WebHDFS takes no password; use kinit, or set PS_HDFS_TOKEN");
	return 0;
}

static void
put_user(struct ps_buffer *text, const struct ps_url *url)
{
	const char *user = url->login[0] ? url->login : ps_env("HADOOP_USER_NAME", NULL);
	struct passwd entry, *found = NULL;
	char buffer[4096];

	if (!user && getpwuid_r(geteuid(), &entry, buffer, sizeof buffer, &found) == 0 && found)
		user = found->pw_name;
	if (user) {
		ps_put_printf(text, "&user.name=");
		ps_url_put_escaped(text, user, "");
	}
}

/* A secure NameNode refuses a user.name that is not the Kerberos one. */
static void
put_login(struct ps_buffer *text, const struct ps_url *url, bool negotiate)
{
	const char *token = ps_env("PS_HDFS_TOKEN", NULL);
	size_t size;

	if (url->query[0])
		ps_put_printf(text, "&%s", url->query);
	if (find_parameter(url->query, "delegation", &size))
		return;
	if (token) {
		ps_put_printf(text, "&delegation=");
		ps_url_put_escaped(text, token, "");
	} else if (!negotiate && !find_parameter(url->query, "user.name", &size)) {
		put_user(text, url);
	}
}

static void
put_origin(struct ps_buffer *text, const struct ps_url *url, unsigned node)
{
	bool is_secure = url->scheme[0] == 's';
	const char *host = url->host;
	size_t size;

	for (; node > 0; node--)
		host = strchr(host, ',') + 1;
	size = strcspn(host, ",");
	ps_put_printf(text, "http%s://%.*s", is_secure ? "s" : "", (int)size, host);
	if (!memchr(host, ':', size) || host[size - 1] == ']')
		ps_put_printf(text, ":%d", is_secure ? 9871 : 9870);
}

static void
put_address(struct ps_buffer *text, struct ps_hdfs_call *call, unsigned node, bool negotiate)
{
	ps_buffer_clear(text);
	put_origin(text, call->url, node);
	ps_put_printf(text, "/webhdfs/v1");
	ps_url_put_escaped(text, call->url->path[0] ? call->url->path : "/", "/");
	ps_put_printf(text, "?op=%s", call->operation);
	if (call->name) {
		ps_put_printf(text, "&%s=", call->name);
		ps_url_put_escaped(text, call->value, "");
	}
	call->has_excluded = call->needs_datanode && put_excluded(text);
	put_login(text, call->url, negotiate);
}

/* Return whether there is one. */
static bool
copy_token(const struct ps_url *url, char token[TOKEN_SIZE])
{
	size_t size;
	const char *value = find_parameter(url->query, "delegation", &size);

	if (value) {
		ps_copy_text(token, PS_MIN(size + 1, TOKEN_SIZE), value);
		ps_url_unescape(token);
	} else {
		ps_copy_text(token, TOKEN_SIZE, ps_env("PS_HDFS_TOKEN", ""));
	}
	return token[0] != '\0';
}

/* PS_AGAIN for a transient exception, -1 for a permanent one, and 0 if its name does not
 * tell.  The status is no guide: HttpFS answers 500 for nearly all of these, and a NameNode 403. */
static int
classify_exception(const char *exception)
{
	static const struct {
		const char *name;
		int status;
	} known[] = {
		{ "AlreadyBeingCreatedException", PS_AGAIN },
		{ "ObserverRetryOnActiveException", PS_AGAIN },
		{ "RecoveryInProgressException", PS_AGAIN },
		{ "RetriableException", PS_AGAIN },
		{ "SafeModeException", PS_AGAIN },
		{ "StandbyException", PS_AGAIN },
		{ "AccessControlException", -1 },
		{ "AuthorizationException", -1 },
		{ "DSQuotaExceededException", -1 },
		{ "FileAlreadyExistsException", -1 },
		{ "FileNotFoundException", -1 },
		{ "IllegalArgumentException", -1 },
		{ "InvalidPathException", -1 },
		{ "InvalidToken", -1 },
		{ "MaxDirectoryItemsExceededException", -1 },
		{ "NSQuotaExceededException", -1 },
		{ "ParentNotDirectoryException", -1 },
		{ "PathComponentTooLongException", -1 },
		{ "PathIsNotEmptyDirectoryException", -1 },
		{ "QuotaByStorageTypeExceededException", -1 },
		{ "SecurityException", -1 },
		{ "SnapshotAccessControlException", -1 },
	};

	for (size_t i = 0; i < PS_COUNT(known); i++)
		if (strcmp(exception, known[i].name) == 0)
			return known[i].status;
	return 0;
}

/* Such as a plain IOException. */
static bool
has_unknown_exception(const struct ps_hdfs_call *call)
{
	return call->exception[0] && classify_exception(call->exception) == 0;
}

/* A standby that is shown a token wraps its exception in another. */
static void
quote_exception(struct ps_hdfs_call *call, const char *name, const char *message,
                struct ps_error *err)
{
	char token[TOKEN_SIZE];

	PS_SET_TEXT(call->exception,
	            strstr(message, "StandbyException") ? "StandbyException" : name);
	copy_token(call->url, token);
	ps_http_fail_message(err, call->exception, message, token);
}

static int
read_error(struct ps_http *h, struct ps_hdfs_call *call, struct ps_error *err)
{
	const char *name, *message = "";
	struct ps_bytes body;
	int status = ps_http_body(h, &body, call->retry.cancel, err);
	json_t *reply;

	if (status < 0)
		return status;
	status = ps_http_fail_status(h, err);
	reply = json_loadb((const char *)body.data, body.size, 0, NULL);
	if (json_unpack(reply, "{s:{s:s}}", "RemoteException", "exception", &name) == 0) {
		json_unpack(reply, "{s:{s:s}}", "RemoteException", "message", &message);
		quote_exception(call, name, message, err);
	} else if (ps_http_status(h) == 401) {
		(void)ps_fail(err, "%s; run kinit, or set PS_HDFS_TOKEN", err->text);
	} else if (ps_http_status(h) == 404) {
		(void)ps_fail(err, "%s; is this a NameNode's HTTP port?", err->text);
	}
	json_decref(reply);
	return classify_exception(call->exception) < 0 ? classify_exception(call->exception)
	                                               : status;
}

static bool
asks_for_kerberos(const struct ps_http *h)
{
	return ps_http_status(h) == 401 &&
	       strcasestr(ps_http_header(h, "WWW-Authenticate"), "Negotiate");
}

/* The request is left as it was sent, with its URL in text. */
static int
try_node(struct ps_http **out, struct ps_hdfs_call *call, unsigned node,
         struct ps_http_request *request, struct ps_buffer *text, struct ps_error *err)
{
	char token[TOKEN_SIZE];
	uint64_t cluster = ps_hash(call->url->host, strlen(call->url->host), 0);
	bool may_negotiate = !copy_token(call->url, token);
	int status;

	call->exception[0] = '\0';
	request->negotiate = may_negotiate && atomic_load(&kerberos_cluster) == cluster;
	for (;; request->negotiate = true) {
		ps_http_end(out);
		put_address(text, call, node, request->negotiate);
		request->url = ps_buffer_text(text);
		status = text->failed ? ps_fail_memory(err) : ps_http_start(out, request, err);
		if (status < 0)
			return status;
		if (request->negotiate || !may_negotiate || !asks_for_kerberos(*out))
			break;
	}
	if (request->negotiate)
		atomic_store(&kerberos_cluster, cluster);
	return ps_http_status(*out) >= 400 ? read_error(*out, call, err) : 0;
}

/* A standby's refusal says least about what is wrong, so any other failure is reported first. */
static int
try_nodes(struct ps_http **out, struct ps_hdfs_call *call, struct ps_http_request *request,
          struct ps_buffer *text, struct ps_error *err)
{
	unsigned count = 1, first = atomic_load(&active_node);
	struct ps_error error;

	for (const char *comma = call->url->host; (comma = strchr(comma, ',')); comma++)
		count++;
	for (unsigned i = 0; i < count; i++) {
		unsigned node = (first + i) % count;
		int status = try_node(out, call, node, request, text, &error);

		if (call->has_excluded && has_unknown_exception(call)) {
			clear_excluded(); /* they may be all that there are */
			status = try_node(out, call, node, request, text, &error);
		}
		if (status < 0 && (i == 0 || strcmp(call->exception, "StandbyException") != 0))
			*err = error;
		if (status != PS_AGAIN) {
			atomic_store(&active_node, node);
			return status;
		}
	}
	return PS_AGAIN;
}

static bool
sends_data(const struct ps_hdfs_call *call)
{
	return call->needs_datanode && strcmp(call->method, "PUT") == 0;
}

/* Follow the NameNode's redirect.  Where this DataNode fails, another may not. */
static int
try_datanode(struct ps_http **h, struct ps_hdfs_call *call, struct ps_http_request *request,
             struct ps_error *err)
{
	const char *text = ps_http_header(*h, "Location");
	struct ps_url *location = ps_is_url(text) ? ps_url_parse(text) : NULL;
	int status;

	if (sends_data(call)) {
		request->body = call->body;
		request->headers[0] = "Content-Type: application/octet-stream";
	}
	status = ps_http_follow(h, request, err);
	if (status == 0 && ps_http_status(*h) / 100 != 2)
		status = read_error(*h, call, err);
	if (call->needs_datanode && has_unknown_exception(call))
		status = PS_AGAIN;
	if (call->needs_datanode && location && status == PS_AGAIN)
		exclude_datanode(location);
	free(location);
	return status;
}

int
ps_hdfs_send_once(struct ps_http **out, struct ps_hdfs_call *call, struct ps_error *err)
{
	struct ps_http_request request = { .method = call->method, .cancel = call->retry.cancel };
	struct ps_buffer text = { 0 };
	int status;

	*out = NULL;
	status = try_nodes(out, call, &request, &text, err);
	if (status == 0 && ps_http_status(*out) / 100 != 2)
		status = try_datanode(out, call, &request, err);
	else if (status == 0 && sends_data(call))
		status = ps_fail(err, "the NameNode names no DataNode to write to");
	ps_buffer_free(&text);
	return status;
}

static int
read_reply(json_t **reply, struct ps_http *h, const struct ps_cancel *cancel, struct ps_error *err)
{
	struct ps_bytes body;
	int status = ps_http_body(h, &body, cancel, err);

	if (status < 0 || !reply || body.size == 0)
		return status;
	*reply = json_loadb((const char *)body.data, body.size, 0, NULL);
	return *reply ? 0 : ps_fail(err, "the answer is not JSON; is this a NameNode's HTTP port?");
}

int
ps_hdfs_send(json_t **reply, struct ps_hdfs_call *call, struct ps_error *err)
{
	struct ps_http *h;
	int status;

	if (reply)
		*reply = NULL;
	do {
		status = ps_hdfs_send_once(&h, call, err);
		if (status == 0)
			status = read_reply(reply, h, call->retry.cancel, err);
		ps_http_end(&h);
	} while (ps_retry(&call->retry, &status, err));
	return status;
}
