/* A cooked REQ socket would resend by itself, and a raw REP socket drops a reply while an earlier
 * one to that peer is being written: hence raw sockets, and one request in flight on each. */
#include "wire/transport/nanomsg.h"

#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <nanomsg/tcp.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "wire/transport/address.h"
#include "wire/transport/secure-channel.h"

#define DROP_CHECK_US (250 * PS_MILLISECOND)

enum {
	PORT_TRIES = 20,
	KERNEL_BUFFER = 4 << 20,
	ROUTE = 8,
	RECENT_CONNECTIONS = 1 << 16,
	FILES_PER_CONNECTION = 3, /* itself, and one each to say that it can be read or written */
	OTHER_FILES = 64,
	EARLY_FILES = 256 /* a server's socket is among these */
};

struct ps_nn_server {
	int socket, readable;
	char file[PS_ADDRESS_SIZE];

	/* nanomsg cuts a connection and tells nobody.  What shows is that it was accepted and never
	 * heard from. */
	uint64_t heard, silent, dropped;
	int64_t due_us;
	uint32_t recent[RECENT_CONNECTIONS]; /* those that were heard from, by their number */
};

void
ps_nn_free(struct ps_nn_message *message)
{
	if (message->memory)
		nn_freemsg(message->memory);
	*message = (struct ps_nn_message){ 0 };
}

unsigned char *
ps_nn_allocate(struct ps_nn_message *message, size_t size, bool is_request)
{
	/* The top bit ends a route.  With two words in it, the body is aligned at both ends. */
	static const unsigned char route[ROUTE] = { 0, 0, 0, 1, 0x80, 0, 0, 1 };
	size_t head = is_request ? sizeof route : 0;
	void *memory;

	ps_nn_free(message);
	if ((memory = nn_allocmsg(head + size, 0)))
		*message = (struct ps_nn_message){ memory, mempcpy(memory, route, head), size };
	return message->body;
}

struct ps_buffer
ps_nn_lend(struct ps_nn_message *message, size_t size, bool is_request)
{
	if (!ps_nn_allocate(message, size, is_request))
		return (struct ps_buffer){ 0 };
	return ps_buffer_borrow(message->body, 0, size);
}

void
ps_nn_make(struct ps_nn_message *message, const struct ps_buffer *body, struct ps_nn_message *lent,
           bool is_request)
{
	size_t head = is_request ? ROUTE : 0;
	unsigned char *memory;

	ps_nn_free(message);
	if (body->failed)
		return;
	if (lent->body && body->data == lent->body &&
	    (memory = nn_reallocmsg(lent->memory, head + body->size))) {
		*message = (struct ps_nn_message){ memory, memory + head, body->size };
		*lent = (struct ps_nn_message){ 0 };
	} else if (ps_nn_allocate(message, body->size, is_request)) {
		ps_copy(message->body, body->data, body->size);
	}
}

struct ps_buffer
ps_nn_body(const struct ps_nn_message *message)
{
	struct ps_buffer copy = { 0 };

	if ((uintptr_t)message->body % sizeof(uint64_t) == 0)
		return ps_buffer_borrow(message->body, message->size, message->size);
	ps_put(&copy, message->body, message->size);
	return copy;
}

/* If more files are wanted than the process allows itself, allow all that it may.  Return how
 * many it can then have open. */
static rlim_t
raise_file_limit(rlim_t wanted)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return RLIM_INFINITY;
	if (files.rlim_cur < wanted &&
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) == 0)
		return files.rlim_max;
	return files.rlim_cur;
}

/* Without a descriptor for a new connection, nanomsg would try for ever and say nothing. */
static int
check_file_limit(size_t open_count, struct ps_error *err)
{
	rlim_t wanted = OTHER_FILES + FILES_PER_CONNECTION * open_count,
	       allowed = raise_file_limit(2 * wanted);

	if (allowed < wanted)
		return ps_fail(err,
		               "this cluster needs more than %llu open files in a process; "
		               "raise ulimit -n, or use fewer shards",
		               (unsigned long long)allowed);
	return 0;
}

/* nanomsg lets only 10 connections wait on a Unix socket and 100 on TCP, and hides the descriptor.
 * When hundreds come at once, the retries of those turned away would starve the server. */
static void
lengthen_backlog(void)
{
	for (int fd = 0; fd < EARLY_FILES; fd++) {
		int listens = 0;
		socklen_t size = sizeof listens;

		if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens)
			listen(fd, SOMAXCONN);
	}
}

static int
open_socket(int protocol, const char *address)
{
	const struct {
		int level, option, value;
	} settings[] = {
		{ NN_TCP, NN_TCP_NODELAY, 1 },
		{ NN_SOL_SOCKET, NN_RCVMAXSIZE, PS_MAX_MESSAGE + ROUTE + PS_SEALED_REQUEST_EXTRA },
		{ NN_SOL_SOCKET, NN_SNDBUF, KERNEL_BUFFER },
		{ NN_SOL_SOCKET, NN_RCVBUF, KERNEL_BUFFER },
		{ NN_SOL_SOCKET, NN_IPV4ONLY, !strchr(address, '[') },
		{ NN_SOL_SOCKET, NN_RECONNECT_IVL, 5 },
		{ NN_SOL_SOCKET, NN_RECONNECT_IVL_MAX, 100 },
	};
	int socket = nn_socket(AF_SP_RAW, protocol);

	for (size_t i = 0; socket >= 0 && i < PS_COUNT(settings); i++)
		nn_setsockopt(socket, settings[i].level, settings[i].option, &settings[i].value,
		              sizeof settings[i].value);
	return socket;
}

static int
descriptor(int socket, int option)
{
	int fd = -1;
	size_t size = sizeof fd;

	nn_getsockopt(socket, NN_SOL_SOCKET, option, &fd, &size);
	return fd;
}

int
ps_nn_connect(struct ps_nn_caller *caller, const char *address, size_t others, struct ps_error *err)
{
	if (check_file_limit(others, err) < 0)
		return -1;
	caller->socket = open_socket(NN_REQ, address);
	if (caller->socket < 0 || nn_connect(caller->socket, address) < 0) {
		(void)ps_fail(err, "cannot connect to %s: %s", address,
		              nn_errno() == EMFILE
		                  ? "nanomsg allows a process 512 sockets; use fewer shards"
		                  : nn_strerror(nn_errno()));
		ps_nn_hang_up(caller);
		return -1;
	}
	caller->readable = descriptor(caller->socket, NN_RCVFD);
	caller->writable = descriptor(caller->socket, NN_SNDFD);
	return 0;
}

void
ps_nn_hang_up(struct ps_nn_caller *caller)
{
	if (caller->socket >= 0)
		nn_close(caller->socket);
}

bool
ps_nn_send_request(struct ps_nn_caller *caller, struct ps_nn_message *request)
{
	if (!request->memory || nn_send(caller->socket, &request->memory, NN_MSG, NN_DONTWAIT) < 0)
		return false;
	*request = (struct ps_nn_message){ 0 };
	return true;
}

bool
ps_nn_receive_reply(struct ps_nn_caller *caller, struct ps_nn_message *reply)
{
	unsigned char *memory;
	int size = nn_recv(caller->socket, &memory, NN_MSG, NN_DONTWAIT);
	size_t rest; /* of the route: nanomsg takes off only one word */

	if (size < 0)
		return false;
	rest = PS_MIN((size_t)size, ROUTE - sizeof(uint32_t));
	*reply = (struct ps_nn_message){ memory, memory + rest, (size_t)size - rest };
	return true;
}

static int
bind_server(int socket, char address[PS_ADDRESS_SIZE], struct ps_error *err)
{
	bool any_port = ps_address_any_port(address);

	/* nanomsg cannot bind port 0, and another process may take a port that we found free. */
	for (int tries = 1;; tries++) {
		if (any_port && ps_address_pick_port(address, err) < 0)
			return -1;
		if (nn_bind(socket, address) >= 0)
			return 0;
		if (!any_port || nn_errno() != EADDRINUSE || tries == PORT_TRIES)
			return ps_fail(err, "cannot listen on %s: %s", address,
			               nn_strerror(nn_errno()));
	}
}

int
ps_nn_listen(struct ps_nn_server **out, char address[PS_ADDRESS_SIZE], struct ps_error *err)
{
	const char *path = ps_address_path(address);
	struct ps_nn_server *server;
	struct stat there;
	mode_t mask;
	int result;

	/* nanomsg would remove whatever is in its way. */
	if (path && lstat(path, &there) == 0 && !S_ISSOCK(there.st_mode))
		return ps_fail(err, "cannot listen on %s: a file is in the way", address);
	if (!(server = calloc(1, sizeof *server)))
		return ps_fail_memory(err);
	server->socket = open_socket(NN_REP, address);
	/* A socket file is its owner's alone from the first moment. */
	mask = umask(0177);
	result = server->socket < 0
	             ? ps_fail(err, "cannot listen on %s: %s", address, nn_strerror(nn_errno()))
	             : bind_server(server->socket, address, err);
	umask(mask);
	if (result < 0) {
		ps_nn_server_free(server);
		return -1;
	}
	raise_file_limit(RLIM_INFINITY);
	lengthen_backlog();
	server->readable = descriptor(server->socket, NN_RCVFD);
	PS_SET_TEXT(server->file, path ? path : "");
	*out = server;
	return 0;
}

void
ps_nn_server_free(struct ps_nn_server *server)
{
	if (server && server->file[0])
		unlink(server->file);
	if (server && server->socket >= 0)
		nn_close(server->socket);
	free(server);
}

int
ps_nn_readable(const struct ps_nn_server *server)
{
	return server ? server->readable : -1;
}

/* A route is its size, and then the number of its connection, with the high byte first. */
static void
note_connection(struct ps_nn_server *server, struct nn_msghdr *message)
{
	uint32_t number;

	memcpy(&number, NN_CMSG_DATA(NN_CMSG_FIRSTHDR(message)) + sizeof(size_t), sizeof number);
	number = __builtin_bswap32(number) + 1;
	server->heard += server->recent[number % RECENT_CONNECTIONS] != number;
	server->recent[number % RECENT_CONNECTIONS] = number;
}

bool
ps_nn_receive_request(struct ps_nn_server *server, struct ps_nn_message *request,
                      struct ps_nn_message *route)
{
	void *body, *control;
	struct nn_iovec body_vector = { &body, NN_MSG };
	struct nn_msghdr message = { &body_vector, 1, &control, NN_MSG };
	int size = nn_recvmsg(server->socket, &message, NN_DONTWAIT);

	if (size < 0)
		return false;
	note_connection(server, &message);
	*request = (struct ps_nn_message){ body, body, (size_t)size };
	*route = (struct ps_nn_message){ .memory = control };
	return true;
}

void
ps_nn_send_reply(struct ps_nn_server *server, struct ps_nn_message *reply,
                 struct ps_nn_message *route)
{
	struct nn_iovec body_vector = { &reply->memory, NN_MSG };
	struct nn_msghdr message = { &body_vector, 1, &route->memory, NN_MSG };

	if (nn_sendmsg(server->socket, &message, NN_DONTWAIT) < 0)
		ps_nn_free(reply);
	*reply = *route = (struct ps_nn_message){ 0 };
}

/* Counting only what two checks in a row show leaves out those that are about to speak. */
uint64_t
ps_nn_count_drops(struct ps_nn_server *server, int64_t now_us)
{
	uint64_t accepted, silent, before = server->dropped;

	if (now_us < server->due_us)
		return 0;
	accepted = nn_get_statistic(server->socket, NN_STAT_ACCEPTED_CONNECTIONS);
	silent = accepted - PS_MIN(accepted, server->heard);
	server->dropped = PS_MAX(before, PS_MIN(silent, server->silent));
	server->silent = silent;
	server->due_us = now_us + DROP_CHECK_US;
	return server->dropped - before;
}
