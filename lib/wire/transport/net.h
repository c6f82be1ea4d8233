/*
 * The interface between the cores (shard, manager, client) and whatever carries their messages:
 * sockets, in-process calls, or a simulation.  A core is a node: it does no I/O and reads no clock.
 */
#ifndef PS_WIRE_TRANSPORT_NET_H
#define PS_WIRE_TRANSPORT_NET_H

#include "wire/proto/message.h"

/* A connection to one peer, with at most one request in flight.  It must not move once used. */
struct ps_link {
	char address[PS_ADDRESS_SIZE];
	/* The reply is aligned to 8 bytes, and borrowed until this returns or uses the link. */
	void (*on_reply)(struct ps_link *link, struct ps_bytes reply);
	void *owner;

	bool busy;
	int64_t due_us;  /* when the request in flight counts as lost */
	unsigned misses; /* requests lost in a row */
	int64_t sent_us;
	int64_t round_trip_us; /* of the last exchange that was answered */
	void *connection;      /* the net's own */
};

struct ps_node {
	/* Takes *request.  Each ticket is given back once, through reply; the request's bytes last
	 * only until then. */
	void (*on_request)(struct ps_node *node, void *ticket, struct ps_buffer *request);
	/* Do all that can be done, and return when to be called again at the latest.
	 * It is called after every delivery. */
	int64_t (*on_tick)(struct ps_node *node);
};

struct ps_net {
	/* Both take *message and leave it empty.  A NULL reply gives the ticket back unanswered. */
	void (*send)(struct ps_net *net, struct ps_link *link, struct ps_buffer *message);
	void (*reply)(struct ps_net *net, void *ticket, struct ps_buffer *message);
	/* Forget the link's request; no reply to it will be delivered. */
	void (*hang_up)(struct ps_net *net, struct ps_link *link);
	/* Each may be NULL.  An empty buffer that is the cheapest to send, for so many bytes. */
	struct ps_buffer (*request_space)(struct ps_net *net, struct ps_link *link, size_t size);
	struct ps_buffer (*reply_space)(struct ps_net *net, void *ticket, size_t size);

	/* Only a net within one process has this, and there a request may point to its sender's
	 * memory. That lasts until the reply, or until the sender hangs up, which this tells. */
	bool (*has_hung_up)(struct ps_net *net, void *ticket);

	/* For the node's owner.  poll runs the node, waiting up to timeout_us for something to
	 * deliver; wake ends that wait, from any thread or a signal handler. */
	int (*poll)(struct ps_net *net, int64_t timeout_us, struct ps_error *err);
	void (*wake)(struct ps_net *net);
	void (*free)(struct ps_net *net);

	struct ps_node *node;
	/* Time spent listening.  It skips the process's own pauses, so that a process which was
	 * stopped, swapped out or busy does not take its peers for silent. */
	int64_t now_us;
	uint64_t bytes_sent, bytes_received; /* with the framing that carries them */
	uint64_t refused;                    /* messages and connections that were not let in */
};

/* Make room for about size more bytes, in memory that the net can send with no copy.  A request
 * must then be sent before any other call on the net. */
void ps_link_reserve(struct ps_net *net, struct ps_link *link, struct ps_buffer *request,
                     size_t size);
void ps_net_reserve_reply(struct ps_net *net, void *ticket, struct ps_buffer *reply, size_t size);

void ps_link_send(struct ps_net *net, struct ps_link *link, struct ps_buffer *message);

/* The same, with the timeout of a message of size bytes: its size before it was filtered. */
void ps_link_send_as(struct ps_net *net, struct ps_link *link, struct ps_buffer *message,
                     size_t size);
void ps_link_close(struct ps_net *net, struct ps_link *link);

/* For a link to the manager, before a request: set how long it will wait. */
void ps_link_limit_backoff(struct ps_link *link, bool may_be_down, bool is_large);

/* Close the link and return true if its request is overdue; else lower *next_us to when it is. */
bool ps_link_expire(struct ps_net *net, struct ps_link *link, int64_t *next_us);

void ps_net_reply(struct ps_net *net, void *ticket, struct ps_buffer *message);

/* For nets: hand a message to its node. */
void ps_net_deliver_reply(struct ps_net *net, struct ps_link *link, struct ps_bytes reply);
void ps_net_deliver_request(struct ps_net *net, void *ticket, struct ps_buffer *request);

/* in-process.c: the net of nodes that share one thread, where a message is a buffer handed over. */
enum {
	PS_IN_PROCESS_NODES = 3
};

/* Make a net for each address.  Polling any runs all their nodes; freeing the first frees all. */
int ps_in_process_open(struct ps_net *nets[PS_IN_PROCESS_NODES],
                       const char *const addresses[PS_IN_PROCESS_NODES], struct ps_error *err);

#endif
