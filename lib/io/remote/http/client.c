#include "io/remote/http/client.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/time.h"
#include "base/util.h"
#include "io/local/environment.h"

#define CURL_FUNCTIONS(F)                                                                          \
	F(global_init)                                                                             \
	F(version_info)                                                                            \
	F(easy_init)                                                                               \
	F(easy_reset)                                                                              \
	F(easy_setopt)                                                                             \
	F(easy_getinfo)                                                                            \
	F(easy_strerror)                                                                           \
	F(easy_cleanup)                                                                            \
	F(multi_init)                                                                              \
	F(multi_add_handle)                                                                        \
	F(multi_remove_handle)                                                                     \
	F(multi_perform)                                                                           \
	F(multi_poll)                                                                              \
	F(multi_info_read)                                                                         \
	F(multi_cleanup)                                                                           \
	F(slist_append)                                                                            \
	F(slist_free_all)

#define POINTER(name) __typeof__(curl_##name) *(name);
#define SYMBOL(name) { "curl_" #name, &curl.name },

#define SET(h, option, value)                                                                      \
	((h)->setopt_failed |= curl.easy_setopt((h)->easy, CURLOPT_##option, value) != CURLE_OK)

enum {
	TIMEOUT_SECONDS = 60,
	BUFFER_SIZE = 32 << 10, /* libcurl may fill it a hundred times before it returns */
	MAX_HEAD_SIZE = 256 << 10,
	MAX_BODY_MIB = 256, /* of those that are read whole */
	MAX_REDIRECTS = 10,
	MAX_IDLE = 16
};

struct ps_http {
	CURLM *multi; /* holds the connections */
	CURL *easy;
	struct curl_slist *sent_headers;
	struct ps_request_body upload;
	uint64_t uploaded, timeout_seconds;
	int64_t active_us; /* when a byte last moved */
	bool setopt_failed, is_secure, is_blocked, is_done;
	CURLcode result;
	struct ps_buffer head; /* the response's lines, each ended by a NUL */
	struct ps_buffer body;
	size_t taken;
	char reason[CURL_ERROR_SIZE];
};

static struct {
	pthread_mutex_t lock;
	size_t count;
	struct ps_http *items[MAX_IDLE];
} idle = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* libcurl is loaded at first use: with its thirty libraries it would slow every program's start. */
static struct {
	CURL_FUNCTIONS(POINTER)
} curl;
static struct ps_error load_failure;

static int
find_functions(void *library)
{
	static const struct {
		const char *name;
		void *pointer;
	} symbols[] = { CURL_FUNCTIONS(SYMBOL) };

	for (size_t i = 0; i < PS_COUNT(symbols); i++) {
		void *function = dlsym(library, symbols[i].name);

		if (!function)
			return ps_fail(&load_failure, "libcurl is too old: it lacks %s",
			               symbols[i].name);
		memcpy(symbols[i].pointer, &function, sizeof function);
	}
	return 0;
}

static void
load_curl(void)
{
	void *library = dlopen("libcurl.so.4", RTLD_LAZY);

	if (!library)
		library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY); /* Debian's other build */
	if (!library)
		(void)ps_fail(&load_failure, "URLs need libcurl.so.4; install it (%s)", dlerror());
	else if (find_functions(library) == 0 && curl.global_init(CURL_GLOBAL_DEFAULT) != 0)
		(void)ps_fail(&load_failure, "libcurl cannot start");
}

static void
destroy(struct ps_http *h)
{
	curl.easy_cleanup(h->easy);
	curl.multi_cleanup(h->multi);
	free(h);
}

static struct ps_http *
take_idle(void)
{
	struct ps_http *h;

	pthread_mutex_lock(&idle.lock);
	h = idle.count > 0 ? idle.items[--idle.count] : NULL;
	pthread_mutex_unlock(&idle.lock);
	if (h || !(h = calloc(1, sizeof *h)))
		return h;
	h->multi = curl.multi_init();
	h->easy = curl.easy_init();
	if (h->multi && h->easy)
		return h;
	destroy(h);
	return NULL;
}

void
ps_http_end(struct ps_http **exchange)
{
	struct ps_http *h = *exchange;
	bool is_kept;

	if (!h)
		return;
	*exchange = NULL;
	curl.multi_remove_handle(h->multi, h->easy);
	curl.easy_reset(h->easy);
	curl.slist_free_all(h->sent_headers);
	ps_buffer_free(&h->head);
	ps_buffer_free(&h->body);
	*h = (struct ps_http){ .multi = h->multi, .easy = h->easy };
	pthread_mutex_lock(&idle.lock);
	is_kept = idle.count < MAX_IDLE;
	if (is_kept)
		idle.items[idle.count++] = h;
	pthread_mutex_unlock(&idle.lock);
	if (!is_kept)
		destroy(h);
}

static size_t
on_header(const char *line, size_t one, size_t size, void *context)
{
	struct ps_http *h = context;
	size_t kept = size;

	(void)one;
	h->active_us = ps_now_us();
	if (size > 5 && memcmp(line, "HTTP/", 5) == 0) /* an interim response may have come first */
		ps_buffer_clear(&h->head);
	while (kept > 0 && (unsigned char)line[kept - 1] <= ' ')
		kept--;
	ps_put(&h->head, line, kept);
	ps_put_u8(&h->head, 0);
	return h->head.failed || h->head.size > MAX_HEAD_SIZE ? 0 : size;
}

static size_t
on_body(const char *data, size_t one, size_t size, void *context)
{
	struct ps_http *h = context;

	(void)one;
	h->active_us = ps_now_us();
	ps_put(&h->body, data, size);
	return h->body.failed ? 0 : size;
}

static size_t
on_upload(char *data, size_t one, size_t capacity, void *context)
{
	struct ps_http *h = context;
	size_t size = PS_MIN(capacity, h->upload.size - h->uploaded);
	uint64_t offset = h->upload.offset + h->uploaded;

	(void)one;
	h->active_us = ps_now_us();
	if (h->upload.data)
		memcpy(data, (const char *)h->upload.data + offset, size);
	else if (size > 0 && pread(h->upload.fd, data, size, (off_t)offset) != (ssize_t)size)
		return CURL_READFUNC_ABORT;
	h->uploaded += size;
	return size;
}

static int
rewind_body(void *context, curl_off_t offset, int origin)
{
	(void)origin;
	((struct ps_http *)context)->uploaded = (uint64_t)offset;
	return CURL_SEEKFUNC_OK;
}

bool
ps_is_metadata_address(const struct sockaddr *address)
{
	static const char *const blocked[] = { "169.254.169.254", "169.254.170.2", "169.254.170.23",
		                               "fd00:ec2::254", "fd00:ec2::23" };
	char text[INET6_ADDRSTRLEN] = "";
	const char *plain;

	if (address->sa_family == AF_INET)
		inet_ntop(AF_INET, &((const struct sockaddr_in *)address)->sin_addr, text,
		          sizeof text);
	else if (address->sa_family == AF_INET6)
		inet_ntop(AF_INET6, &((const struct sockaddr_in6 *)address)->sin6_addr, text,
		          sizeof text);
	plain = strncmp(text, "::ffff:", 7) == 0 ? text + 7 : text;
	for (size_t i = 0; i < PS_COUNT(blocked); i++)
		if (strcmp(plain, blocked[i]) == 0)
			return true;
	return false;
}

static curl_socket_t
open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *peer)
{
	struct ps_http *h = context;

	(void)purpose;
	h->is_blocked = ps_is_metadata_address(&peer->addr);
	if (h->is_blocked)
		return CURL_SOCKET_BAD;
	return socket(peer->family, peer->socktype | SOCK_CLOEXEC, peer->protocol);
}

static void
set_transport(struct ps_http *h, const struct ps_http_request *r)
{
	const char *default_ca = ps_env("CURL_CA_BUNDLE", ps_env("SSL_CERT_FILE", NULL));

	SET(h, ERRORBUFFER, h->reason);
	SET(h, NOSIGNAL, 1L);
	/* With HTTP/2, libcurl would take in what a slow reader has not asked for. */
	SET(h, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	SET(h, BUFFERSIZE, (long)BUFFER_SIZE);
	SET(h, OPENSOCKETFUNCTION, open_socket);
	SET(h, OPENSOCKETDATA, h);
	SET(h, HEADERFUNCTION, on_header);
	SET(h, HEADERDATA, h);
	SET(h, WRITEFUNCTION, on_body);
	SET(h, WRITEDATA, h);
	if (r->ca_file || default_ca)
		SET(h, CAINFO, r->ca_file ? r->ca_file : default_ca);
	SET(h, SSLCERT, r->certificate);
	SET(h, SSLKEY, r->private_key);
	if (r->no_proxy)
		SET(h, PROXY, "");
}

static void
set_message(struct ps_http *h, const struct ps_http_request *r)
{
	char range[48];

	SET(h, URL, r->url);
	SET(h, PATH_AS_IS, (long)r->path_as_is);
	SET(h, CUSTOMREQUEST, r->method);
	SET(h, NOBODY, (long)(strcmp(r->method, "HEAD") == 0));
	SET(h, USERAGENT, "ps/" PS_VERSION);
	for (size_t i = 0; i < PS_COUNT(r->headers); i++) {
		struct curl_slist *longer =
		    r->headers[i] ? curl.slist_append(h->sent_headers, r->headers[i]) : NULL;

		h->setopt_failed |= r->headers[i] && !longer;
		h->sent_headers = longer ? longer : h->sent_headers;
	}
	SET(h, HTTPHEADER, h->sent_headers);
	snprintf(range, sizeof range, "%" PRIu64 "-%" PRIu64, r->range.start, r->range.stop - 1);
	SET(h, RANGE, r->range.stop > 0 ? range : NULL);
}

static void
set_body(struct ps_http *h, const struct ps_http_request *r)
{
	if (strcmp(r->method, "PUT") != 0 && strcmp(r->method, "POST") != 0)
		return;
	h->upload = r->body;
	SET(h, UPLOAD, 1L);
	SET(h, INFILESIZE_LARGE, (curl_off_t)r->body.size);
	SET(h, READFUNCTION, on_upload);
	SET(h, READDATA, h);
	SET(h, SEEKFUNCTION, rewind_body);
	SET(h, SEEKDATA, h);
}

static int
set_login(struct ps_http *h, const struct ps_http_request *r, struct ps_error *err)
{
	const curl_version_info_data *library = curl.version_info(CURLVERSION_FIRST);

	if (r->negotiate && !(library->features & CURL_VERSION_SPNEGO))
		return ps_fail(err, "the server wants Kerberos, which this libcurl lacks");
	if (r->negotiate) {
		SET(h, HTTPAUTH, CURLAUTH_NEGOTIATE);
		SET(h, USERPWD, ":");
	} else if (r->netrc) {
		SET(h, NETRC, (long)CURL_NETRC_OPTIONAL);
	}
	return 0;
}

static int
prepare(struct ps_http *h, const struct ps_http_request *r, struct ps_error *err)
{
	h->is_secure = strncasecmp(r->url, "https://", 8) == 0;
	if (!h->is_secure && strncasecmp(r->url, "http://", 7) != 0)
		return ps_fail(err, "it leads to an address that is neither http nor https");
	h->timeout_seconds = TIMEOUT_SECONDS;
	if (ps_env_number("PS_REMOTE_TIMEOUT", 1, 86400, &h->timeout_seconds, err) < 0 ||
	    set_login(h, r, err) < 0)
		return -1;
	if (r->timeout_seconds)
		h->timeout_seconds = r->timeout_seconds;
	set_transport(h, r);
	set_message(h, r);
	set_body(h, r);
	if (h->setopt_failed || curl.multi_add_handle(h->multi, h->easy) != CURLM_OK)
		return ps_fail(err, "libcurl cannot make this request");
	return 0;
}

static int
check_result(const struct ps_http *h, struct ps_error *err)
{
	const char *reason = h->reason[0] ? h->reason : curl.easy_strerror(h->result);

	if (h->is_blocked && h->result != CURLE_OK)
		return ps_fail(err, "it leads to a cloud machine's metadata service");
	switch (h->result) {
	case CURLE_OK:
		return 0;
	case CURLE_COULDNT_RESOLVE_PROXY:
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_CONNECT:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_OPERATION_TIMEDOUT:
	case CURLE_SEND_ERROR:
	case CURLE_RECV_ERROR:
	case CURLE_GOT_NOTHING:
	case CURLE_PARTIAL_FILE:
		return ps_fail_transient(err, "%s", reason);
	case CURLE_PEER_FAILED_VERIFICATION:
		return ps_fail(err, "%s; for an authority of your own, set SSL_CERT_FILE", reason);
	case CURLE_URL_MALFORMAT: /* the reason could quote it */
		return ps_fail(err, "not a well-formed URL; write a space as %%20, and escape a "
		                    "password likewise");
	default:
		return ps_fail(err, "%s", reason);
	}
}

/* Let the transfer run until the body has grown or ended.  Only time spent here can run out. */
static int
advance(struct ps_http *h, const struct ps_cancel *cancel, struct ps_error *err)
{
	struct curl_waitfd wait = { .fd = cancel ? cancel->fd : -1, .events = CURL_WAIT_POLLIN };
	size_t before = h->body.size;

	for (h->active_us = ps_now_us(); !h->is_done;) {
		CURLMsg *message;
		int count;

		if (curl.multi_perform(h->multi, &count) != CURLM_OK)
			return ps_fail_memory(err);
		if ((message = curl.multi_info_read(h->multi, &count))) {
			h->is_done = true;
			h->result = message->data.result;
		}
		if (h->body.size > before)
			return 0;
		if (ps_now_us() - h->active_us > (int64_t)h->timeout_seconds * PS_SECOND)
			return ps_fail_transient(err, "the server was silent for %" PRIu64 " s",
			                         h->timeout_seconds);
		if (!h->is_done)
			curl.multi_poll(h->multi, &wait, cancel != NULL, 250, NULL);
		if (ps_cancel_check(cancel, err) < 0)
			return -1;
	}
	return check_result(h, err);
}

int
ps_http_start(struct ps_http **out, const struct ps_http_request *request, struct ps_error *err)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int status;

	*out = NULL;
	pthread_once(&once, load_curl);
	if (load_failure.kind) {
		*err = load_failure;
		return -1;
	}
	if (!(*out = take_idle()))
		return ps_fail_memory(err);
	status = prepare(*out, request, err) < 0 ? -1 : advance(*out, request->cancel, err);
	if (status < 0)
		ps_http_end(out);
	else
		ps_retry_note_response();
	return status;
}

/* The length of url's scheme, host and port, with the slash that follows. */
static size_t
origin_size(const char *url)
{
	size_t scheme = strcspn(url, ":") + strlen("://");

	return scheme + strcspn(url + scheme, "/") + 1;
}

static int
redirect(struct ps_http **h, const struct ps_http_request *first, const char *url,
         struct ps_error *err)
{
	struct ps_http_request request = *first;
	char *copy;
	int status;

	if ((*h)->is_secure && strncasecmp(url, "https://", 8) != 0)
		return ps_fail(err, "the server redirects from TLS to an address without it");
	if (!(copy = strdup(url)))
		return ps_fail_memory(err);
	ps_http_end(h);
	request.url = copy;
	request.negotiate &= strncmp(copy, first->url, origin_size(first->url)) == 0;
	status = ps_http_start(h, &request, err);
	free(copy);
	return status;
}

int
ps_http_follow(struct ps_http **h, const struct ps_http_request *request, struct ps_error *err)
{
	int status = 0;

	for (int hops = 0; status == 0 && ps_http_status(*h) / 100 == 3; hops++) {
		struct ps_bytes ignored;
		char *url = NULL;

		status = ps_http_body(*h, &ignored, request->cancel, err);
		curl.easy_getinfo((*h)->easy, CURLINFO_REDIRECT_URL, &url);
		if (status < 0 || !url)
			break;
		status = hops < MAX_REDIRECTS ? redirect(h, request, url, err)
		                              : ps_fail(err, "more than %d redirects", hops);
	}
	if (status < 0)
		ps_http_end(h);
	return status;
}

int
ps_http_status(const struct ps_http *h)
{
	long status = 0;

	curl.easy_getinfo(h->easy, CURLINFO_RESPONSE_CODE, &status);
	return (int)status;
}

const char *
ps_http_header(const struct ps_http *h, const char *name)
{
	size_t size = strlen(name);

	for (size_t at = 0; at < h->head.size;) {
		const char *line = (const char *)h->head.data + at;

		if (strncasecmp(line, name, size) == 0 && line[size] == ':')
			return line + size + 1 + strspn(line + size + 1, " \t");
		at += strlen(line) + 1;
	}
	return "";
}

ssize_t
ps_http_read(struct ps_http *h, void *data, size_t size, const struct ps_cancel *cancel,
             struct ps_error *err)
{
	if (h->taken == h->body.size) {
		int status;

		h->taken = h->body.size = 0;
		if ((status = advance(h, cancel, err)) < 0)
			return status;
	}
	size = PS_MIN(size, h->body.size - h->taken);
	if (size > 0)
		memcpy(data, h->body.data + h->taken, size);
	h->taken += size;
	return (ssize_t)size;
}

int
ps_http_body(struct ps_http *h, struct ps_bytes *body, const struct ps_cancel *cancel,
             struct ps_error *err)
{
	while (!h->is_done) {
		int status = advance(h, cancel, err);

		if (status < 0)
			return status;
		if (h->body.size > (size_t)MAX_BODY_MIB << 20)
			return ps_fail(err, "an answer of more than %d MiB", MAX_BODY_MIB);
	}
	*body = ps_buffer_bytes(&h->body);
	return check_result(h, err);
}

int
ps_http_fail_status(const struct ps_http *h, struct ps_error *err)
{
	static const struct {
		int status;
		bool is_transient;
		const char *meaning;
	} known[] = {
		{ 400, false, " (bad request)" },
		{ 401, false, " (not logged in)" },
		{ 403, false, " (forbidden)" },
		{ 404, false, " (not found)" },
		{ 408, true, " (request timed out)" },
		{ 429, true, " (too many requests)" },
		{ 500, true, " (internal error)" },
		{ 502, true, " (bad gateway)" },
		{ 503, true, " (unavailable)" },
		{ 504, true, " (gateway timed out)" },
		{ 0, false, "" },
	};
	int status = ps_http_status(h);
	size_t i = 0;

	while (known[i].status != status && known[i].status != 0)
		i++;
	(void)ps_fail(err, "the server answers HTTP %d%s", status, known[i].meaning);
	return known[i].is_transient ? PS_AGAIN : -1;
}

void
ps_http_fail_message(struct ps_error *err, const char *kind, const char *message,
                     const char *secret)
{
	size_t size = 0, hidden = secret ? strlen(secret) : 0;
	char line[400];

	while ((unsigned char)*message >= ' ' && size + sizeof "***" < sizeof line) {
		if (hidden > 0 && strncmp(message, secret, hidden) == 0) {
			size = (size_t)(stpcpy(line + size, "***") - line);
			message += hidden;
		} else {
			line[size++] = *message++;
		}
	}
	(void)ps_fail(err, "%s%s%.*s", kind, size > 0 ? ": " : "", (int)size, line);
}
