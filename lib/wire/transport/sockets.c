/* A link that gives up closes its socket, so any reply is to the present request.  One that keeps
 * calling a shard on a Unix socket moves to shared memory, if it can. */
#include "wire/transport/sockets.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/array.h"
#include "base/thread.h"
#include "base/util.h"
#include "wire/transport/address.h"
#include "wire/transport/leader.h"
#include "wire/transport/nanomsg.h"
#include "wire/transport/secure-channel.h"
#include "wire/transport/shared-memory.h"

/* The most that time may jump beyond a wait that was asked for. */
#define LONGEST_PAUSE_US (50 * PS_MILLISECOND)

enum {
	REQUESTS_PER_POLL = 256,
	FIXED_POLLS = 2, /* the waker and the server come before the connections */
	SHARE_AFTER = 3  /* requests; a channel costs about as much to open as these */
};

struct connection {
	struct ps_link *link;
	struct ps_nn_caller socket;
	bool ipc, greeted, to_leader;
	struct ps_nn_message lent, unsent; /* the latter is held until the connection is made */
	struct ps_secure_channel channel;
	struct ps_buffer request; /* under a key: kept, in case it must be sealed anew */

	uint64_t requests;
	bool sent_shared; /* so the reply must not come by the socket */
	bool awaits_offer;
	struct ps_buffer postponed; /* the link's request, while it does */
	struct ps_shared_channel *shared;
};

struct ticket {
	struct ps_shared_channel *shared; /* or else: */
	struct ps_nn_message request, route, lent;
	struct ps_message_key key;
};

struct sockets {
	struct ps_net net;
	const struct ps_contact *contact;
	bool authenticated; /* the key has proved right, so a refusal is forged */
	unsigned leader_changes;
	struct ps_acceptor acceptor;
	struct ps_nn_server *server;
	struct ps_shared_set shared;
	int waker;
	struct connection **conns; /* a closed one is NULL until the next wait */
	size_t conn_count, conn_capacity;
	struct pollfd *polls;
	size_t poll_capacity;
	int64_t real_us;
	struct ps_error error; /* kind 0, or why the next poll fails */
};

static _Atomic uint64_t all_sent, all_received;
static atomic_int open_nets, their_process;

/* A child lacks nanomsg's thread, and through shared memory it would speak as its parent. */
static int
refuse_forked(struct ps_error *err)
{
	if (open_nets == 0 || their_process == ps_process_id())
		return 0;
	return ps_fail_usage(err, "this process was forked from one with an open client; "
	                          "it must exec before it connects");
}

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
	*of_net += PS_NN_FRAMING + ipc + size - seen;
	*of_process += PS_NN_FRAMING + ipc + size;
}

static void
close_connection(struct connection *conn)
{
	ps_nn_hang_up(&conn->socket);
	ps_nn_free(&conn->unsent);
	ps_nn_free(&conn->lent);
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

	if (PS_RESERVE(s->conns, s->conn_capacity, s->conn_count + 1) < 0 ||
	    !(conn = calloc(1, sizeof *conn)))
		return ps_fail_memory(&s->error);
	conn->link = link;
	ps_contact_locate(s->contact, link->address, place);
	conn->to_leader = strcmp(place, link->address) != 0;
	conn->ipc = ps_address_path(place);
	if (ps_nn_connect(&conn->socket, place, count_connections(s), &s->error) < 0) {
		free(conn);
		return -1;
	}
	link->connection = s->conns[s->conn_count++] = conn;
	return 0;
}

/* A request for which there was no memory is as good as lost. */
static void
flush(struct ps_net *net, struct connection *conn)
{
	size_t size = conn->unsent.size;

	if (!ps_nn_send_request(&conn->socket, &conn->unsent))
		return;
	count_message(&net->bytes_sent, &all_sent, size, size, conn->ipc);
	if (!conn->greeted) {
		all_sent += PS_NN_GREETING;
		all_received += PS_NN_GREETING;
	}
	conn->greeted = true;
}

static void
send_plain(struct sockets *s, struct connection *conn, struct ps_buffer *message)
{
	ps_nn_make(&conn->unsent, message, &conn->lent, true);
	ps_buffer_free(message);
	flush(&s->net, conn);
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
	if (!ps_nn_allocate(&conn->unsent, conn->request.size + PS_SEALED_REQUEST_EXTRA, true))
		return;
	ps_secure_channel_seal(&conn->channel, ps_buffer_bytes(&conn->request), conn->unsent.body);
	s->net.bytes_sent += PS_SEALED_REQUEST_EXTRA;
	flush(&s->net, conn);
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
send_shared(struct ps_shared_channel *channel, struct ps_buffer *message)
{
	ps_shared_send(channel, ps_buffer_bytes(message));
	all_sent += message->size;
	ps_buffer_free(message);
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

	if (!conn || refuse_forked(&((struct sockets *)net)->error) < 0)
		return (struct ps_buffer){ 0 };
	if (ps_shared_is_open(conn->shared))
		return ps_shared_space(conn->shared, size);
	if (!((struct sockets *)net)->contact->has_key)
		return ps_nn_lend(&conn->lent, size, true);
	return (struct ps_buffer){ 0 }; /* sealing is the one copy */
}

static void
send_request(struct ps_net *net, struct ps_link *link, struct ps_buffer *message)
{
	struct sockets *s = (struct sockets *)net;
	struct connection *conn;

	if (refuse_forked(&s->error) < 0 ||
	    (!link->connection && (!may_call(s, link->address) || open_connection(s, link) < 0))) {
		ps_buffer_free(message);
		return;
	}
	conn = link->connection;
	if ((conn->sent_shared = ps_shared_is_open(conn->shared)))
		send_shared(conn->shared, message);
	else if (conn->requests++ == SHARE_AFTER && conn->ipc &&
	         strcmp(link->address, s->contact->manager) != 0)
		ask_for_offer(s, conn, message);
	else
		send_on_socket(s, conn, message);
}

static void
send_back(struct sockets *s, struct ticket *ticket, const struct ps_buffer *message, bool sealed)
{
	struct ps_nn_message reply = { 0 };

	if (!sealed)
		ps_nn_make(&reply, message, &ticket->lent, false);
	else if (ps_nn_allocate(&reply, message->size + PS_SEALED_REPLY_EXTRA, false))
		ps_acceptor_seal(&ticket->key, ps_buffer_bytes(message), reply.body);
	if (!reply.body)
		return;
	count_message(&s->net.bytes_sent, &all_sent, reply.size, message->size, s->acceptor.local);
	ps_nn_send_reply(s->server, &reply, &ticket->route);
}

static void
free_messages(struct ticket *ticket)
{
	ps_nn_free(&ticket->request);
	ps_nn_free(&ticket->route);
	ps_nn_free(&ticket->lent);
}

static struct ps_buffer
reply_space(struct ps_net *net, void *given, size_t size)
{
	struct ticket *ticket = given;

	if (ticket->shared)
		return ps_shared_space(ticket->shared, size);
	if (!((struct sockets *)net)->acceptor.secret)
		return ps_nn_lend(&ticket->lent, size, false);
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
		send_shared(ticket->shared, message);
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
	    s->acceptor.local ? ps_shared_listen(&s->shared) : NULL;
	struct ps_buffer reply = { 0 };

	ps_header_put(&reply, (struct ps_message_header){ .type = PS_REPLY_OK });
	if (offer)
		ps_put(&reply, offer, sizeof *offer);
	ps_net_reply(&s->net, ticket, &reply);
}

static void
serve_request(struct sockets *s, struct ticket arrived)
{
	struct ps_bytes in = ps_bytes_of(arrived.request.body, arrived.request.size);
	struct ticket *ticket = NULL;
	struct ps_buffer out = { 0 };
	enum ps_acceptor_result result = ps_acceptor_receive(&s->acceptor, in, &out, &arrived.key);
	bool is_request = result == PS_ACCEPTOR_REQUEST || result == PS_ACCEPTOR_PLAIN;

	if (result == PS_ACCEPTOR_PLAIN)
		out = ps_nn_body(&arrived.request);
	if (!out.borrowed)
		ps_nn_free(&arrived.request);
	if (is_request && !out.failed && (ticket = malloc(sizeof *ticket)))
		*ticket = arrived;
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
	struct ticket arrived = { 0 };

	for (int i = 0; i < REQUESTS_PER_POLL &&
	                ps_nn_receive_request(s->server, &arrived.request, &arrived.route);
	     i++)
		serve_request(s, arrived);
}

/* Return whether *reply now holds the reply. */
static bool
open_reply(struct sockets *s, struct connection *conn, const struct ps_nn_message *in,
           struct ps_buffer *reply)
{
	enum ps_secure_result result;

	if (!s->contact->has_key) {
		*reply = ps_nn_body(in);
		return true;
	}
	result = ps_secure_channel_receive(&conn->channel, &s->contact->secret,
	                                   ps_bytes_of(in->body, in->size), reply);
	s->authenticated |= result == PS_SECURE_OPENED;
	if (result == PS_SECURE_OPENED)
		send_sealed(s, conn);
	else if (result == PS_SECURE_UNKNOWN)
		send_hello(s, conn);
	return result == PS_SECURE_REPLY || (result == PS_SECURE_REFUSED && !s->authenticated);
}

static void
serve_reply(struct sockets *s, struct connection *conn, const struct ps_nn_message *in)
{
	struct ps_buffer reply = { 0 };
	bool answered = open_reply(s, conn, in, &reply) && !reply.failed;

	count_message(&s->net.bytes_received, &all_received, in->size, answered ? reply.size : 0,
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
	struct ps_nn_message in;

	if (conn->unsent.body) {
		flush(&s->net, conn);
	} else if (ps_nn_receive_reply(&conn->socket, &in)) {
		serve_reply(s, conn, &in);
		ps_nn_free(&in);
	}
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
	s->polls[1] = (struct pollfd){ .fd = ps_nn_readable(s->server), .events = POLLIN };
	for (size_t i = 0; i < s->conn_count; i++) {
		struct connection *conn = s->conns[i];
		int fd;

		if (!conn)
			continue;
		fd = conn->unsent.body ? conn->socket.writable : conn->socket.readable;
		s->polls[FIXED_POLLS + kept] =
		    (struct pollfd){ .fd = conn->link->busy && !conn->sent_shared ? fd : -1,
			             .events = POLLIN };
		s->conns[kept++] = conn;
	}
	s->conn_count = kept;
	return 0;
}

static void
wait_and_deliver(struct sockets *s, int64_t timeout_us)
{
	size_t conns = s->conn_count;
	eventfd_t wakes;

	ps_shared_wait(&s->shared, s->polls, FIXED_POLLS + conns, timeout_us);
	advance_time(s, timeout_us);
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

	if (refuse_forked(err) < 0)
		return -1;
	advance_time(s, 0);
	if (s->contact->leader)
		follow_leader(s);
	next_us = net->node->on_tick(net->node);
	if (list_polls(s) < 0)
		return ps_fail_memory(err);
	/* A short wait also bounds how much of a pause inside it counts as listening. */
	timeout_us = PS_MIN(timeout_us, PS_MANAGER_PARK_US);
	wait_and_deliver(s, PS_MAX(0, PS_MIN(timeout_us, next_us - net->now_us)));
	if (s->server)
		net->refused += ps_nn_count_drops(s->server, net->now_us);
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

static void
free_sockets(struct ps_net *net)
{
	struct sockets *s = (struct sockets *)net;

	for (size_t i = 0; i < s->conn_count; i++)
		if (s->conns[i])
			close_connection(s->conns[i]);
	ps_nn_server_free(s->server);
	ps_shared_set_free(&s->shared);
	close(s->waker);
	ps_acceptor_close(&s->acceptor);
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
	if (refuse_forked(err) < 0)
		return -1;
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
	s->real_us = ps_now_us();
	their_process = ps_process_id();
	open_nets++;
	*out = &s->net;
	return 0;
}

int
ps_sockets_listen(struct ps_net *net, char address[PS_ADDRESS_SIZE], struct ps_error *err)
{
	struct sockets *s = (struct sockets *)net;

	s->acceptor.secret = s->contact->has_key ? &s->contact->secret : NULL;
	s->acceptor.local = ps_address_path(address);
	if (ps_contact_may_listen(s->contact, address, err) < 0 ||
	    ps_acceptor_open(&s->acceptor, err) < 0)
		return -1;
	return ps_nn_listen(&s->server, address, err);
}

void
ps_sockets_require_address(struct ps_net *net, const char *address)
{
	PS_SET_TEXT(((struct sockets *)net)->acceptor.name, address);
}
