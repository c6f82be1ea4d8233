/* A manager, three shards and a client, on a net that is a queue and a clock that is a count. */
#include "fake-cluster.h"

#include <stdlib.h>

#define LONGEST_US (4 * PS_SECOND)

enum {
	SHARDS = 3,
	MANAGER_PORT = SHARDS,
	CLIENT_PORT,
	PORTS,
	MAX_POLLS = 3000
};

/* A request, and then its reply.  It is both the link's connection and the server's ticket. */
struct call {
	struct call *next;
	struct ps_link *link; /* NULL once the caller has hung up */
	struct port *caller, *receiver;
	bool is_reply;
	struct ps_buffer message;
};

static const char *const addresses[PORTS] = { "a", "b", "c", "manager", "client" };

static struct cluster {
	struct port {
		struct ps_net net;
		int64_t due_us;
	} ports[PORTS];
	struct call *queue;
	struct ps_shard *shards[SHARDS];
	struct ps_manager *manager;
	struct ps_client *client;
	int64_t now_us;
	unsigned polls;
} cluster;

static void
discard(struct call *call)
{
	if (call->link)
		call->link->connection = NULL;
	ps_buffer_free(&call->message);
	free(call);
}

static void
enqueue(struct call *call)
{
	struct call **end = &cluster.queue;

	while (*end)
		end = &(*end)->next;
	call->next = NULL;
	*end = call;
}

/* The answer to a repeat goes to nobody. */
static void
repeat(const struct call *call)
{
	struct call *copy = allocate(1, sizeof *copy);

	*copy = (struct call){ .caller = call->caller, .receiver = call->receiver };
	ps_buffer_set(&copy->message, call->message.data, call->message.size);
	enqueue(copy);
}

static void
transmit(struct call *call, struct ps_buffer *message)
{
	ptrdiff_t port = call->receiver - cluster.ports;
	unsigned deliveries = corrupt_message(port < SHARDS          ? TO_SHARD
	                                      : port == MANAGER_PORT ? TO_MANAGER
	                                                             : TO_CLIENT,
	                                      message);

	call->message = *message;
	*message = (struct ps_buffer){ 0 };
	if (deliveries > 1 && !call->is_reply)
		repeat(call);
	if (deliveries > 0)
		enqueue(call);
	else
		discard(call);
}

static void
send_request(struct ps_net *net, struct ps_link *link, struct ps_buffer *message)
{
	for (size_t i = 0; i < CLIENT_PORT; i++) {
		if (strcmp(link->address, addresses[i]) == 0) {
			struct call *call = link->connection = allocate(1, sizeof *call);

			*call = (struct call){ .link = link,
				               .caller = (struct port *)net,
				               .receiver = &cluster.ports[i] };
			transmit(call, message);
		}
	}
	ps_buffer_free(message);
}

static void
send_reply(struct ps_net *net, void *ticket, struct ps_buffer *message)
{
	struct call *call = ticket;

	(void)net;
	call->is_reply = true;
	call->receiver = call->caller;
	if (message)
		transmit(call, message);
	else
		discard(call);
}

static void
hang_up(struct ps_net *net, struct ps_link *link)
{
	(void)net;
	((struct call *)link->connection)->link = NULL;
}

static void
tick(struct port *port)
{
	port->due_us = port->net.node->on_tick(port->net.node);
}

static void
deliver(struct call *call)
{
	struct port *port = call->receiver;
	struct ps_buffer message = call->message;
	struct ps_link *link = call->link;

	call->message = (struct ps_buffer){ 0 };
	if (call->is_reply) {
		discard(call);
		if (link)
			ps_net_deliver_reply(&port->net, link, ps_buffer_bytes(&message));
		ps_buffer_free(&message);
	} else {
		ps_net_deliver_request(&port->net, call, &message);
	}
	tick(port);
}

static void
pass_time(int64_t until_us)
{
	for (size_t i = 0; i < PORTS; i++)
		until_us = PS_MIN(until_us, cluster.ports[i].due_us);
	cluster.now_us = PS_MAX(cluster.now_us + 1, until_us);
	for (size_t i = 0; i < PORTS; i++)
		cluster.ports[i].net.now_us = cluster.now_us;
	for (size_t i = 0; i < PORTS; i++)
		if (cluster.ports[i].due_us <= cluster.now_us)
			tick(&cluster.ports[i]);
}

/* A cluster whose messages lie may rightly never finish, so the net gives up on it. */
static int
poll_once(struct ps_net *net, int64_t timeout_us, struct ps_error *err)
{
	struct call *call;

	if (!cluster.manager || ++cluster.polls > MAX_POLLS || cluster.now_us > LONGEST_US)
		return ps_fail(err, "the net has given up");
	tick((struct port *)net);
	if ((call = cluster.queue)) {
		cluster.queue = call->next;
		deliver(call);
	} else {
		pass_time(cluster.now_us + PS_MIN(timeout_us, LONGEST_US));
	}
	return 0;
}

static void
do_nothing(struct ps_net *net)
{
	(void)net;
}

static int64_t
cluster_clock(void)
{
	return cluster.now_us;
}

int
cluster_restart_manager(struct ps_error *err)
{
	struct port *port = &cluster.ports[MANAGER_PORT];
	struct ps_manager_config config = {
		.shape = { .shards = SHARDS, .workers = 1, .replicas = 1, .ranges = 2 },
		.cluster = 1,
		.state = STATE_FOLDER,
		.state_file = STATE_FOLDER "/manager",
		.disk = &disk
	};

	ps_manager_free(cluster.manager);
	cluster.manager = NULL;
	port->due_us = 0;
	corrupt_files(MANAGER_STATE, STATE_FOLDER);
	return ps_manager_new(&cluster.manager, &port->net, &config, err);
}

static void
start_shards(void)
{
	for (uint32_t i = 0; i < SHARDS; i++) {
		struct ps_shard_config config = { .manager = addresses[MANAGER_PORT],
			                          .address = addresses[i],
			                          .token = 1 + i,
			                          .host = i,
			                          .id = i,
			                          .memory_limit = 64 << 20,
			                          .disk = &disk };

		cluster.shards[i] = must(ps_shard_new(&cluster.ports[i].net, &config));
	}
}

struct ps_client *
cluster_open(uint32_t filters)
{
	struct ps_client_config config = { .manager = addresses[MANAGER_PORT],
		                           .token = 1 + CLIENT_PORT,
		                           .start_us = LONGEST_US,
		                           .filters = filters,
		                           .clock = cluster_clock };
	struct ps_error error;

	cluster = (struct cluster){ 0 };
	for (size_t i = 0; i < PORTS; i++)
		cluster.ports[i].net = (struct ps_net){ .send = send_request,
			                                .reply = send_reply,
			                                .hang_up = hang_up,
			                                .poll = poll_once,
			                                .wake = do_nothing,
			                                .free = do_nothing };
	if (cluster_restart_manager(&error) < 0)
		violation("the manager does not start: %s", error.text);
	start_shards();
	return cluster.client = must(ps_client_new(&cluster.ports[CLIENT_PORT].net, &config));
}

void
cluster_drain_shard(void)
{
	ps_shard_drain(
	    cluster.shards[ps_manager_view(cluster.manager)->ranges[0].copies[0] % SHARDS]);
}

int
cluster_idle(struct ps_error *err)
{
	int64_t until_us = cluster.now_us + 120 * PS_MILLISECOND;

	while (cluster.now_us < until_us)
		if (poll_once(&cluster.ports[CLIENT_PORT].net, until_us - cluster.now_us, err) < 0)
			return -1;
	return 0;
}

void
cluster_close(void)
{
	ps_disconnect(cluster.client);
	for (size_t i = 0; i < SHARDS; i++)
		ps_shard_free(cluster.shards[i]);
	ps_manager_free(cluster.manager);
	for (struct call *call; (call = cluster.queue);) {
		cluster.queue = call->next;
		discard(call);
	}
	disk_clear();
}
