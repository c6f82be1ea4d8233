/*
 * Raw REQ and REP sockets.  A cooked REQ socket would resend by itself, and a raw REP socket
 * drops a reply while an earlier one to that peer is being written: hence one request in flight
 * on a link.  A link that gives up closes its socket, so any reply is to the present request.
 * A link that keeps calling a shard on a Unix socket moves to shared memory, if it can.
 */
#include "wire/transport/sockets.h"

#include <nanomsg/nn.h>
#include <nanomsg/reqrep.h>
#include <nanomsg/tcp.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/util.h"
#include "wire/transport/address.h"
#include "wire/transport/leader.h"
#include "wire/transport/secure-channel.h"
#include "wire/transport/shared-memory.h"

/* The most that time may jump beyond a wait that was asked for. */
#define LONGEST_PAUSE_US (50 * PS_MILLISECOND)
#define DROP_CHECK_US (250 * PS_MILLISECOND)
#define SPIN_US 200

enum {
	PORT_TRIES = 20,
	REQUESTS_PER_POLL = 256,
	KERNEL_BUFFER = 4 << 20,
	GREETING = 8,    /* bytes that nanomsg sends each way on a new connection */
	FRAMING = 16,    /* and before each message: its length and its route */
	FIXED_POLLS = 2, /* the waker and the server come before the connections */
	ROUTE = 8,
	RECENT_CONNECTIONS = 1 << 16,
	FILES_PER_CONNECTION = 3, /* itself, and one each to say that it can be read or written */
	OTHER_FILES = 64,
	EARLY_FILES = 256,     /* a server's socket is among these */
	FILES_TO_SHARE = 2048, /* with fewer, channels could take those that sockets need */
	SHARE_AFTER = 3        /* requests; a channel costs about as much to open as these */
};

struct connection {
	struct ps_link *link;
	int socket, readable, writable;
	bool ipc, greeted, to_leader;
	void *unsent; /* a message of nanomsg's, held until the connection is made */
	size_t unsent_size;
	void *space; /* another, in which a request is being built */
	struct ps_secure_channel channel;
	struct ps_buffer request; /* under a key: kept, in case it must be sealed anew */

	uint64_t requests;
	bool awaits_offer;
	struct ps_buffer postponed; /* the link's request, while it does */
	struct ps_shared_channel *shared;
};

struct ticket {
	struct ps_shared_channel *shared; /* or else: */
	void *route;                      /* the request's control block */
	void *request, *space; /* messages of nanomsg's, or NULL: as it came, and for the reply */
	struct ps_message_key key;
};

/* nanomsg cuts a connection for an oversized message, or for another protocol, and tells nobody.
 * What shows is that it was accepted and never heard from. */
struct drop_counter {
	uint32_t *recent; /* connections that were heard from, indexed by their number */
	uint64_t active, silent, counted;
	int64_t due_us;
};

struct sockets {
	struct ps_net net;
	const struct ps_contact *contact;
	bool authenticated; /* the key has proved right, so a refusal is forged */
	unsigned leader_changes;
	struct ps_acceptor acceptor;
	struct drop_counter drops;
	struct ps_shared_set shared;
	int64_t shared_us; /* when a channel was last used */
	int waker, server, server_readable;
	char socket_file[PS_ADDRESS_SIZE];
	struct connection **conns; /* a closed one is NULL until the next wait */
	size_t conn_count, conn_capacity;
	struct pollfd *polls;
	size_t poll_capacity;
	int64_t real_us;
	struct ps_error error; /* kind 0, or why the next poll fails */
};

static _Atomic uint64_t all_sent, all_received;

void
ps_sockets_traffic(uint64_t *sent, uint64_t *received)
{
	*sent = all_sent;
	*received = all_received;
}

/* A net counts for itself the bytes that its node sees.  Over ipc the framing has a byte more. */
static void
count_message(uint64_t *of_net, _Atomic uint64_t *of_process, size_t size, size_t seen, bool ipc)
{
	*of_net += FRAMING + ipc + size - seen;
	*of_process += FRAMING + ipc + size;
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

static void
free_message(void **message)
{
	if (*message)
		nn_freemsg(*message);
	*message = NULL;
}

/* Lend the part of a new message that follows its head. */
static struct ps_buffer
lend_message(void **message, size_t head, size_t size)
{
	free_message(message);
	*message = nn_allocmsg(head + size, 0);
	return *message ? ps_buffer_borrow((char *)*message + head, 0, size)
	                : (struct ps_buffer){ 0 };
}

/* A message with a head that is unset, and this body.  It is *lent, if the body was built there. */
static void *
make_message(void **lent, size_t head, const struct ps_buffer *body)
{
	char *message;

	if (body->failed)
		return NULL;
	if (*lent && body->data == (unsigned char *)*lent + head) {
		if ((message = nn_reallocmsg(*lent, head + body->size)))
			*lent = NULL;
	} else if ((message = nn_allocmsg(head + body->size, 0))) {
		ps_copy(message + head, body->data, body->size);
	}
	return message;
}

static void
close_connection(struct connection *conn)
{
	if (conn->socket >= 0)
		nn_close(conn->socket);
	free_message(&conn->unsent);
	free_message(&conn->space);
	ps_secure_channel_close(&conn->channel);
	ps_buffer_free(&conn->request);
	ps_buffer_free(&conn->postponed);
	ps_shared_close(conn->shared);
	free(conn);
}

static size_t
count_connections(const struct sockets *s)
{
	size_t count = 0;

	for (size_t i = 0; i < s->conn_count; i++)
		count += s->conns[i] != NULL;
	return count;
}

static int
open_connection(struct sockets *s, struct ps_link *link)
{
	char place[PS_ADDRESS_SIZE];
	struct connection *conn;

	if (check_file_limit(count_connections(s), &s->error) < 0)
		return -1;
	if (PS_RESERVE(s->conns, s->conn_capacity, s->conn_count + 1) < 0 ||
	    !(conn = calloc(1, sizeof *conn)))
		return ps_fail_memory(&s->error);
	conn->link = link;
	ps_contact_locate(s->contact, link->address, place);
	conn->to_leader = strcmp(place, link->address) != 0;
	conn->ipc = ps_address_path(place);
	conn->socket = open_socket(NN_REQ, place);
	if (conn->socket < 0 || nn_connect(conn->socket, place) < 0) {
		(void)ps_fail(&s->error, "cannot connect to %s: %s", place,
		              nn_errno() == EMFILE
		                  ? "nanomsg allows a process 512 sockets; use fewer shards"
		                  : nn_strerror(nn_errno()));
		close_connection(conn);
		return -1;
	}
	conn->readable = descriptor(conn->socket, NN_RCVFD);
	conn->writable = descriptor(conn->socket, NN_SNDFD);
	link->connection = s->conns[s->conn_count++] = conn;
	return 0;
}

static void
flush(struct ps_net *net, struct connection *conn)
{
	size_t size = conn->unsent_size;

	if (nn_send(conn->socket, &conn->unsent, NN_MSG, NN_DONTWAIT) < 0)
		return;
	conn->unsent = NULL;
	count_message(&net->bytes_sent, &all_sent, size, size, conn->ipc);
	if (!conn->greeted) {
		all_sent += GREETING;
		all_received += GREETING;
	}
	conn->greeted = true;
}

/* Without memory for the message, the request is as good as lost. */
static void
send_message(struct sockets *s, struct connection *conn, void *message, size_t size)
{
	/* The top bit ends a route.  With two words in it, the body is aligned at both ends. */
	static const unsigned char route[ROUTE] = { 0, 0, 0, 1, 0x80, 0, 0, 1 };

	free_message(&conn->unsent);
	if (!message)
		return;
	conn->unsent = memcpy(message, route, sizeof route);
	conn->unsent_size = size;
	flush(&s->net, conn);
}

static void
send_plain(struct sockets *s, struct connection *conn, struct ps_buffer *message)
{
	send_message(s, conn, make_message(&conn->space, ROUTE, message), message->size);
	ps_buffer_free(message);
}

static void
send_hello(struct sockets *s, struct connection *conn)
{
	struct ps_buffer hello = { 0 };

	ps_secure_channel_hello(&conn->channel, &s->contact->secret, conn->link->address, &hello);
	s->net.bytes_sent += hello.size;
	send_plain(s, conn, &hello);
}

static void
send_sealed(struct sockets *s, struct connection *conn)
{
	size_t size = conn->request.size + PS_SEALED_REQUEST_EXTRA;
	unsigned char *message = nn_allocmsg(ROUTE + size, 0);

	if (message)
		ps_secure_channel_seal(&conn->channel, ps_buffer_bytes(&conn->request),
		                       message + ROUTE);
	s->net.bytes_sent += PS_SEALED_REQUEST_EXTRA;
	send_message(s, conn, message, size);
}

/* Addresses come from other members, and one on another host must not pick a file of ours. */
static bool
may_call(const struct sockets *s, const char *address)
{
	return !ps_address_path(address) || ps_address_path(s->contact->manager);
}

static void
send_on_socket(struct sockets *s, struct connection *conn, struct ps_buffer *message)
{
	if (!s->contact->has_key) {
		send_plain(s, conn, message);
		return;
	}
	conn->request = ps_buffer_take(message);
	if (ps_secure_channel_usable(&conn->channel))
		send_sealed(s, conn);
	else
		send_hello(s, conn);
}

static void
send_shared(struct sockets *s, struct ps_shared_channel *channel, struct ps_buffer *message)
{
	ps_shared_send(channel, ps_buffer_bytes(message));
	s->shared_us = ps_now_us();
	all_sent += message->size;
	ps_buffer_free(message);
}

static bool
has_files_to_share(void)
{
	return raise_file_limit(FILES_TO_SHARE) >= FILES_TO_SHARE;
}

static void
ask_for_offer(struct sockets *s, struct connection *conn, struct ps_buffer *postponed)
{
	struct ps_buffer message = { 0 };

	conn->awaits_offer = true;
	conn->postponed = ps_buffer_take(postponed);
	ps_header_put(&message, (struct ps_message_header){ .type = PS_REQUEST_SHARE });
	send_on_socket(s, conn, &message);
}

/* Requests go on by the socket until the server has taken the channel, which may be never. */
static void
take_offer(struct sockets *s, struct connection *conn, struct ps_bytes in)
{
	struct ps_message_header header;
	struct ps_error ignored;
	const struct ps_shared_offer *offer = ps_reply_get(&in, 0, &header, &ignored) == 0
	                                          ? ps_get_array(&in, 1, sizeof *offer)
	                                          : NULL;

	conn->awaits_offer = false;
	if (offer)
		conn->shared = ps_shared_connect(&s->shared, offer, conn->link);
	send_on_socket(s, conn, &conn->postponed);
}

static struct ps_buffer
request_space(struct ps_net *net, struct ps_link *link, size_t size)
{
	struct connection *conn = link->connection;

	if (conn && ps_shared_is_open(conn->shared))
		return ps_shared_space(conn->shared, size);
	if (conn && !((struct sockets *)net)->contact->has_key)
		return lend_message(&conn->space, ROUTE, size);
	return (struct ps_buffer){ 0 }; /* sealing is the one copy */
}

static void
send_request(struct ps_net *net, struct ps_link *link, struct ps_buffer *message)
{
	struct sockets *s = (struct sockets *)net;
	struct connection *conn;

	if (!link->connection && (!may_call(s, link->address) || open_connection(s, link) < 0)) {
		ps_buffer_free(message);
		return;
	}
	conn = link->connection;
	if (ps_shared_is_open(conn->shared))
		send_shared(s, conn->shared, message);
	else if (conn->requests++ == SHARE_AFTER && conn->ipc &&
	         strcmp(link->address, s->contact->manager) != 0 && has_files_to_share())
		ask_for_offer(s, conn, message);
	else
		send_on_socket(s, conn, message);
}

/* Send the message back along the ticket's route, which that uses up. */
static void
send_back(struct sockets *s, struct ticket *ticket, const struct ps_buffer *message, bool sealed)
{
	size_t size = message->size + (sealed ? PS_SEALED_REPLY_EXTRA : 0);
	void *body = sealed ? nn_allocmsg(size, 0) : make_message(&ticket->space, 0, message);
	struct nn_iovec body_vector = { &body, NN_MSG };
	struct nn_msghdr reply = { &body_vector, 1, &ticket->route, NN_MSG };

	if (!body)
		return;
	if (sealed)
		ps_acceptor_seal(&ticket->key, ps_buffer_bytes(message), body);
	if (nn_sendmsg(s->server, &reply, NN_DONTWAIT) < 0)
		nn_freemsg(body);
	ticket->route = NULL;
	count_message(&s->net.bytes_sent, &all_sent, size, message->size, s->acceptor.local);
}

static void
free_messages(struct ticket *ticket)
{
	free_message(&ticket->route);
	free_message(&ticket->request);
	free_message(&ticket->space);
}

static struct ps_buffer
reply_space(struct ps_net *net, void *given, size_t size)
{
	struct ticket *ticket = given;

	if (ticket->shared)
		return ps_shared_space(ticket->shared, size);
	if (!((struct sockets *)net)->acceptor.secret)
		return lend_message(&ticket->space, 0, size);
	return (struct ps_buffer){ 0 };
}

static void
send_reply(struct ps_net *net, void *given, struct ps_buffer *message)
{
	struct sockets *s = (struct sockets *)net;
	struct ticket *ticket = given;

	if (!message) {
		ps_shared_close(ticket->shared);
	} else if (ticket->shared) {
		send_shared(s, ticket->shared, message);
	} else {
		send_back(s, ticket, message, s->acceptor.secret);
		ps_buffer_free(message);
	}
	free_messages(ticket);
	free(ticket);
}

static void
hang_up(struct ps_net *net, struct ps_link *link)
{
	struct sockets *s = (struct sockets *)net;

	if (((struct connection *)link->connection)->to_leader && link->busy &&
	    net->now_us >= link->due_us)
		ps_leader_recheck(s->contact->leader);
	for (size_t i = 0; i < s->conn_count; i++)
		if (s->conns[i] == link->connection)
			s->conns[i] = NULL;
	close_connection(link->connection);
}

/* The caller passes in->data to nn_freemsg. */
static bool
receive(int socket, struct ps_bytes *in, void **route)
{
	void *body;
	struct nn_iovec body_vector = { &body, NN_MSG };
	struct nn_msghdr message = { &body_vector, 1, route, route ? NN_MSG : 0 };
	int size = nn_recvmsg(socket, &message, NN_DONTWAIT);

	if (size >= 0)
		*in = ps_bytes_of(body, (size_t)size);
	return size >= 0;
}

/* Borrow a plain message if it is aligned, as it is after a route like ours; else copy it. */
static struct ps_buffer
aligned(struct ps_bytes in)
{
	struct ps_buffer copy = { 0 };

	if ((uintptr_t)in.data % sizeof(uint64_t) == 0)
		return ps_buffer_borrow((void *)in.data, in.size, in.size);
	ps_put(&copy, in.data, in.size);
	return copy;
}

/* A route is its size, and then the number of its connection, with the high byte first. */
static void
note_connection(struct drop_counter *drops, void *route)
{
	struct nn_msghdr message = { .msg_control = &route, .msg_controllen = NN_MSG };
	uint32_t number;

	memcpy(&number, NN_CMSG_DATA(NN_CMSG_FIRSTHDR(&message)) + sizeof(size_t), sizeof number);
	number = __builtin_bswap32(number) + 1;
	drops->active += drops->recent[number % RECENT_CONNECTIONS] != number;
	drops->recent[number % RECENT_CONNECTIONS] = number;
}

/* Counting only what two checks in a row show leaves out those that are about to speak. */
static void
count_drops(struct sockets *s)
{
	struct drop_counter *c = &s->drops;
	uint64_t accepted = nn_get_statistic(s->server, NN_STAT_ACCEPTED_CONNECTIONS);
	uint64_t silent = accepted - PS_MIN(accepted, c->active);

	if (PS_MIN(silent, c->silent) > c->counted) {
		s->net.refused += PS_MIN(silent, c->silent) - c->counted;
		c->counted = PS_MIN(silent, c->silent);
	}
	c->silent = silent;
	c->due_us = s->net.now_us + DROP_CHECK_US;
}

static bool
asks_for_offer(struct ps_bytes request)
{
	struct ps_message_header header;
	struct ps_error ignored;

	return ps_header_get(&request, 0, &header, &ignored) == 0 &&
	       header.type == PS_REQUEST_SHARE;
}

static void
send_offer(struct sockets *s, struct ticket *ticket)
{
	const struct ps_shared_offer *offer =
	    s->acceptor.local && has_files_to_share() ? ps_shared_listen(&s->shared) : NULL;
	struct ps_buffer reply = { 0 };

	ps_header_put(&reply, (struct ps_message_header){ .type = PS_REPLY_OK });
	if (offer)
		ps_put(&reply, offer, sizeof *offer);
	ps_net_reply(&s->net, ticket, &reply);
}

static void
serve_request(struct sockets *s, struct ps_bytes in, void *route)
{
	struct ticket arrived = { .route = route, .request = (void *)in.data }, *ticket = NULL;
	struct ps_buffer out = { 0 };
	enum ps_acceptor_result result = ps_acceptor_receive(&s->acceptor, in, &out, &arrived.key);
	bool is_request = result == PS_ACCEPTOR_REQUEST || result == PS_ACCEPTOR_PLAIN;

	if (result == PS_ACCEPTOR_PLAIN)
		out = aligned(in);
	if (!out.borrowed)
		free_message(&arrived.request);
	if (is_request && !out.failed && (ticket = malloc(sizeof *ticket)))
		*ticket = arrived;
	note_connection(&s->drops, route);
	count_message(&s->net.bytes_received, &all_received, in.size, ticket ? out.size : 0,
	              s->acceptor.local);
	s->net.refused += result == PS_ACCEPTOR_REFUSED;
	if (ticket && !asks_for_offer(ps_buffer_bytes(&out))) {
		ps_net_deliver_request(&s->net, ticket, &out);
		return;
	}
	if (!is_request) {
		s->net.bytes_sent += out.size;
		send_back(s, &arrived, &out, false);
	}
	if (ticket)
		send_offer(s, ticket);
	else
		free_messages(&arrived);
	ps_buffer_free(&out);
}

static void
serve_requests(struct sockets *s)
{
	struct ps_bytes in;
	void *route;

	for (int i = 0; i < REQUESTS_PER_POLL && receive(s->server, &in, &route); i++)
		serve_request(s, in, route);
}

/* Return whether *reply now holds the reply. */
static bool
open_reply(struct sockets *s, struct connection *conn, struct ps_bytes in, struct ps_buffer *reply)
{
	enum ps_secure_result result;

	if (!s->contact->has_key) {
		*reply = aligned(in);
		return true;
	}
	result = ps_secure_channel_receive(&conn->channel, &s->contact->secret, in, reply);
	s->authenticated |= result == PS_SECURE_OPENED;
	if (result == PS_SECURE_OPENED)
		send_sealed(s, conn);
	else if (result == PS_SECURE_UNKNOWN)
		send_hello(s, conn);
	return result == PS_SECURE_REPLY || (result == PS_SECURE_REFUSED && !s->authenticated);
}

static void
serve_reply(struct sockets *s, struct connection *conn, struct ps_bytes in)
{
	struct ps_buffer reply = { 0 };
	bool answered = open_reply(s, conn, in, &reply) && !reply.failed;

	count_message(&s->net.bytes_received, &all_received, in.size, answered ? reply.size : 0,
	              conn->ipc);
	if (answered) {
		ps_buffer_free(&conn->request);
		if (conn->awaits_offer)
			take_offer(s, conn, ps_buffer_bytes(&reply));
		else
			ps_net_deliver_reply(&s->net, conn->link, ps_buffer_bytes(&reply));
	}
	ps_buffer_free(&reply);
}

static void
serve_connection(struct sockets *s, struct connection *conn)
{
	struct ps_bytes in;
	size_t rest; /* of the route: nanomsg takes off only one word */

	if (conn->unsent) {
		flush(&s->net, conn);
		return;
	}
	if (!receive(conn->socket, &in, NULL))
		return;
	rest = PS_MIN(in.size, ROUTE - sizeof(uint32_t));
	serve_reply(s, conn, ps_bytes_of(in.data + rest, in.size - rest));
	nn_freemsg((void *)in.data);
}

static void
serve_channel(struct sockets *s, struct ps_shared_channel *channel)
{
	struct ps_bytes in;
	struct ps_buffer request;
	struct ticket *ticket;

	if (!ps_shared_receive(channel, &in))
		return;
	all_received += in.size;
	request = ps_buffer_borrow((void *)in.data, in.size, in.size);
	if (ps_shared_owner(channel)) {
		ps_net_deliver_reply(&s->net, ps_shared_owner(channel), in);
	} else if ((ticket = calloc(1, sizeof *ticket))) {
		ticket->shared = channel;
		ps_net_deliver_request(&s->net, ticket, &request);
	} else {
		ps_shared_close(channel);
	}
}

static void
advance_time(struct sockets *s, int64_t expected_us)
{
	int64_t real_us = ps_now_us();

	s->net.now_us += PS_MIN(real_us - s->real_us, expected_us + LONGEST_PAUSE_US);
	s->real_us = real_us;
}

static int
list_polls(struct sockets *s)
{
	size_t kept = 0;

	if (PS_RESERVE(s->polls, s->poll_capacity,
	               s->conn_count + FIXED_POLLS + PS_MAX_SHARED_POLLS) < 0)
		return -1;
	s->polls[0] = (struct pollfd){ .fd = s->waker, .events = POLLIN };
	s->polls[1] = (struct pollfd){ .fd = s->server_readable, .events = POLLIN };
	for (size_t i = 0; i < s->conn_count; i++) {
		struct connection *conn = s->conns[i];
		int fd;

		if (!conn)
			continue;
		fd = conn->unsent ? conn->writable : conn->readable;
		s->polls[FIXED_POLLS + kept] =
		    (struct pollfd){ .fd = conn->link->busy ? fd : -1, .events = POLLIN };
		s->conns[kept++] = conn;
	}
	s->conn_count = kept;
	return 0;
}

/* An answer in shared memory often comes sooner than a process could sleep and wake. */
static void
await_event(struct sockets *s, size_t polls, int64_t timeout_us)
{
	struct timespec timeout = { timeout_us / PS_SECOND, timeout_us % PS_SECOND * 1000 };
	const struct timespec at_once = { 0 };

	while (timeout_us > 0 && !ps_shared_has_message(&s->shared) &&
	       ps_now_us() < s->shared_us + SPIN_US) {
		if (ppoll(s->polls, polls, &at_once, NULL) != 0)
			return;
		sched_yield();
	}
	ps_shared_set_sleeping(&s->shared, true);
	ppoll(s->polls, polls, ps_shared_has_message(&s->shared) ? &at_once : &timeout, NULL);
	ps_shared_set_sleeping(&s->shared, false);
}

static void
wait_and_deliver(struct sockets *s, int64_t timeout_us)
{
	size_t conns = s->conn_count;
	struct pollfd *shared_polls = s->polls + FIXED_POLLS + conns;
	size_t shared = ps_shared_list_polls(&s->shared, shared_polls);
	eventfd_t wakes;

	await_event(s, FIXED_POLLS + conns + shared, timeout_us);
	advance_time(s, timeout_us);
	ps_shared_serve_polls(&s->shared, shared_polls, shared);
	if (s->polls[0].revents)
		eventfd_read(s->waker, &wakes);
	if (s->polls[1].revents)
		serve_requests(s);
	for (size_t i = 0; i < conns; i++)
		if (s->polls[FIXED_POLLS + i].revents && s->conns[i])
			serve_connection(s, s->conns[i]);
	for (size_t i = 0; i < s->shared.end; i++)
		serve_channel(s, s->shared.channels[i]);
}

/* Give up at once on a manager that no longer leads. */
static void
follow_leader(struct sockets *s)
{
	char place[PS_ADDRESS_SIZE];
	unsigned changes = ps_leader_address(s->contact->leader, place);

	for (size_t i = 0; changes != s->leader_changes && i < s->conn_count; i++) {
		struct ps_link *link =
		    s->conns[i] && s->conns[i]->to_leader ? s->conns[i]->link : NULL;

		if (link && link->busy)
			link->due_us = s->net.now_us;
		else if (link)
			ps_link_close(&s->net, link);
	}
	s->leader_changes = changes;
}

static int
poll_once(struct ps_net *net, int64_t timeout_us, struct ps_error *err)
{
	struct sockets *s = (struct sockets *)net;
	int64_t next_us;

	advance_time(s, 0);
	if (s->contact->leader)
		follow_leader(s);
	next_us = net->node->on_tick(net->node);
	if (list_polls(s) < 0)
		return ps_fail_memory(err);
	/* A short wait also bounds how much of a pause inside it counts as listening. */
	timeout_us = PS_MIN(timeout_us, PS_MANAGER_PARK_US);
	wait_and_deliver(s, PS_MAX(0, PS_MIN(timeout_us, next_us - net->now_us)));
	if (s->server >= 0 && net->now_us >= s->drops.due_us)
		count_drops(s);
	net->node->on_tick(net->node);
	if (!s->error.kind)
		return 0;
	*err = s->error;
	return -1;
}

static void
wake(struct ps_net *net)
{
	int cause = errno;

	eventfd_write(((struct sockets *)net)->waker, 1);
	errno = cause;
}

/* nanomsg's thread runs while any socket is open, and a forked child would wait for it in vain. */
static atomic_int open_nets, their_process;

static void
free_sockets(struct ps_net *net)
{
	struct sockets *s = (struct sockets *)net;

	for (size_t i = 0; i < s->conn_count; i++)
		if (s->conns[i])
			close_connection(s->conns[i]);
	if (s->socket_file[0])
		unlink(s->socket_file);
	if (s->server >= 0)
		nn_close(s->server);
	ps_shared_set_free(&s->shared);
	close(s->waker);
	ps_acceptor_close(&s->acceptor);
	free(s->drops.recent);
	free(s->conns);
	free(s->polls);
	free(s);
	open_nets--;
}

int
ps_sockets_open(struct ps_net **out, const struct ps_contact *contact, struct ps_error *err)
{
	struct sockets *s;

	*out = NULL;
	if (open_nets > 0 && their_process != getpid())
		return ps_fail_usage(err, "this process was forked from one with an open client; "
		                          "it must exec before it connects");
	if (!(s = calloc(1, sizeof *s)))
		return ps_fail_memory(err);
	s->waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (s->waker < 0) {
		free(s);
		return ps_fail_errno(err, "eventfd");
	}
	s->net = (struct ps_net){ .send = send_request,
		                  .reply = send_reply,
		                  .hang_up = hang_up,
		                  .request_space = request_space,
		                  .reply_space = reply_space,
		                  .poll = poll_once,
		                  .wake = wake,
		                  .free = free_sockets };
	s->contact = contact;
	s->server = s->server_readable = -1;
	s->real_us = ps_now_us();
	their_process = getpid();
	open_nets++;
	*out = &s->net;
	return 0;
}

static int
bind_server(struct sockets *s, char address[PS_ADDRESS_SIZE], struct ps_error *err)
{
	bool any_port = ps_address_any_port(address);

	/* nanomsg cannot bind port 0, and another process may take a port that we found free. */
	for (int tries = 1;; tries++) {
		if (any_port && ps_address_pick_port(address, err) < 0)
			return -1;
		if (nn_bind(s->server, address) >= 0)
			return 0;
		if (!any_port || nn_errno() != EADDRINUSE || tries == PORT_TRIES)
			return ps_fail(err, "cannot listen on %s: %s", address,
			               nn_strerror(nn_errno()));
	}
}

int
ps_sockets_listen(struct ps_net *net, char address[PS_ADDRESS_SIZE], struct ps_error *err)
{
	struct sockets *s = (struct sockets *)net;
	const char *path = ps_address_path(address);
	struct stat there;
	mode_t mask;
	int result;

	if (ps_contact_may_listen(s->contact, address, err) < 0)
		return -1;
	/* nanomsg would remove whatever is in its way. */
	if (path && lstat(path, &there) == 0 && !S_ISSOCK(there.st_mode))
		return ps_fail(err, "cannot listen on %s: a file is in the way", address);
	s->acceptor.secret = s->contact->has_key ? &s->contact->secret : NULL;
	s->acceptor.local = path;
	s->drops.recent = calloc(RECENT_CONNECTIONS, sizeof *s->drops.recent);
	if (!s->drops.recent)
		return ps_fail_memory(err);
	if (ps_acceptor_open(&s->acceptor, err) < 0)
		return -1;
	s->server = open_socket(NN_REP, address);
	if (s->server < 0)
		return ps_fail(err, "cannot listen on %s: %s", address, nn_strerror(nn_errno()));
	/* A socket file is its owner's alone from the first moment. */
	mask = umask(0177);
	result = bind_server(s, address, err);
	umask(mask);
	if (result < 0)
		return -1;
	raise_file_limit(RLIM_INFINITY);
	lengthen_backlog();
	s->server_readable = descriptor(s->server, NN_RCVFD);
	if (path)
		PS_SET_TEXT(s->socket_file, path);
	return 0;
}

void
ps_sockets_require_address(struct ps_net *net, const char *address)
{
	PS_SET_TEXT(((struct sockets *)net)->acceptor.name, address);
}
