/* A manager, three shards and a client, on a net that is a queue and a clock that is a count. */
#include "stage.h"

#include <stdlib.h>

#define LONGEST_US (4 * PS_SECOND)

enum {
	SHARDS = 3,
	MANAGER_PORT = SHARDS,
	CLIENT_PORT,
	PORTS,
	MOST_TURNS = 3000
};

/* A request, and then its reply.  It is both the link's line and the server's ticket. */
struct letter {
	struct letter *next;
	struct ps_link *link; /* NULL once the asker has hung up */
	struct port *asker, *receiver;
	bool is_reply;
	struct ps_buffer message;
};

static const char *const addresses[PORTS] = { "a", "b", "c", "manager", "client" };

static struct stage {
	struct port {
		struct ps_net net;
		int64_t due_us;
	} ports[PORTS];
	struct letter *queue;
	struct ps_shard *shards[SHARDS];
	struct ps_manager *manager;
	struct ps_client *client;
	int64_t now_us;
	unsigned turns;
} stage;

static void
discard(struct letter *letter)
{
	if (letter->link)
		letter->link->line = NULL;
	ps_buffer_free(&letter->message);
	free(letter);
}

static void
enqueue(struct letter *letter)
{
	struct letter **end = &stage.queue;

	while (*end)
		end = &(*end)->next;
	letter->next = NULL;
	*end = letter;
}

/* The answer to a repeat goes to nobody. */
static void
repeat(const struct letter *letter)
{
	struct letter *copy = allocate(1, sizeof *copy);

	*copy = (struct letter){ .asker = letter->asker, .receiver = letter->receiver };
	ps_buffer_set(&copy->message, letter->message.data, letter->message.size);
	enqueue(copy);
}

static void
post(struct letter *letter, struct ps_buffer *message)
{
	ptrdiff_t port = letter->receiver - stage.ports;
	unsigned deliveries = spoil_message(port < SHARDS          ? TO_SHARD
	                                    : port == MANAGER_PORT ? TO_MANAGER
	                                                           : TO_CLIENT,
	                                    message);

	letter->message = *message;
	*message = (struct ps_buffer){ 0 };
	if (deliveries > 1 && !letter->is_reply)
		repeat(letter);
	if (deliveries > 0)
		enqueue(letter);
	else
		discard(letter);
}

static void
send_request(struct ps_net *net, struct ps_link *link, struct ps_buffer *message)
{
	for (size_t i = 0; i < CLIENT_PORT; i++) {
		if (strcmp(link->address, addresses[i]) == 0) {
			struct letter *letter = link->line = allocate(1, sizeof *letter);

			*letter = (struct letter){ .link = link,
				                   .asker = (struct port *)net,
				                   .receiver = &stage.ports[i] };
			post(letter, message);
		}
	}
	ps_buffer_free(message);
}

static void
send_reply(struct ps_net *net, void *ticket, struct ps_buffer *message)
{
	struct letter *letter = ticket;

	(void)net;
	letter->is_reply = true;
	letter->receiver = letter->asker;
	if (message)
		post(letter, message);
	else
		discard(letter);
}

static void
hang_up(struct ps_net *net, struct ps_link *link)
{
	(void)net;
	((struct letter *)link->line)->link = NULL;
}

static void
tick(struct port *port)
{
	port->due_us = port->net.node->on_tick(port->net.node);
}

static void
deliver(struct letter *letter)
{
	struct port *port = letter->receiver;
	struct ps_buffer message = letter->message;
	struct ps_link *link = letter->link;

	letter->message = (struct ps_buffer){ 0 };
	if (letter->is_reply) {
		discard(letter);
		if (link)
			ps_net_deliver_reply(&port->net, link, ps_buffer_bytes(&message));
		ps_buffer_free(&message);
	} else {
		ps_net_deliver_request(&port->net, letter, &message);
	}
	tick(port);
}

static void
pass_time(int64_t until_us)
{
	for (size_t i = 0; i < PORTS; i++)
		until_us = PS_MIN(until_us, stage.ports[i].due_us);
	stage.now_us = PS_MAX(stage.now_us + 1, until_us);
	for (size_t i = 0; i < PORTS; i++)
		stage.ports[i].net.now_us = stage.now_us;
	for (size_t i = 0; i < PORTS; i++)
		if (stage.ports[i].due_us <= stage.now_us)
			tick(&stage.ports[i]);
}

/* A cluster whose messages lie may rightly never finish, so the net gives up on it. */
static int
turn(struct ps_net *net, int64_t timeout_us, struct ps_error *err)
{
	struct letter *letter;

	if (!stage.manager || ++stage.turns > MOST_TURNS || stage.now_us > LONGEST_US)
		return ps_fail(err, "the net has given up");
	tick((struct port *)net);
	if ((letter = stage.queue)) {
		stage.queue = letter->next;
		deliver(letter);
	} else {
		pass_time(stage.now_us + PS_MIN(timeout_us, LONGEST_US));
	}
	return 0;
}

static void
do_nothing(struct ps_net *net)
{
	(void)net;
}

static int64_t
stage_clock(void)
{
	return stage.now_us;
}

int
stage_restart_manager(struct ps_error *err)
{
	struct port *port = &stage.ports[MANAGER_PORT];
	struct ps_manager_config config = {
		.shape = { .shards = SHARDS, .workers = 1, .replicas = 1, .ranges = 2 },
		.cluster = 1,
		.state = STATE_FOLDER,
		.state_file = STATE_FOLDER "/manager",
		.disk = &disk
	};

	ps_manager_free(stage.manager);
	stage.manager = NULL;
	port->due_us = 0;
	spoil_files(MANAGER_STATE, STATE_FOLDER);
	return ps_manager_new(&stage.manager, &port->net, &config, err);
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

		stage.shards[i] = must(ps_shard_new(&stage.ports[i].net, &config));
	}
}

struct ps_client *
stage_open(uint32_t filters)
{
	struct ps_client_config config = { .manager = addresses[MANAGER_PORT],
		                           .token = 1 + CLIENT_PORT,
		                           .start_us = LONGEST_US,
		                           .filters = filters,
		                           .clock = stage_clock };
	struct ps_error error;

	stage = (struct stage){ 0 };
	for (size_t i = 0; i < PORTS; i++)
		stage.ports[i].net = (struct ps_net){ .send = send_request,
			                              .reply = send_reply,
			                              .hang_up = hang_up,
			                              .turn = turn,
			                              .wake = do_nothing,
			                              .free = do_nothing };
	if (stage_restart_manager(&error) < 0)
		violation("the manager does not start: %s", error.text);
	start_shards();
	return stage.client = must(ps_client_new(&stage.ports[CLIENT_PORT].net, &config));
}

void
stage_drain_shard(void)
{
	ps_shard_drain(stage.shards[ps_manager_view(stage.manager)->ranges[0].copies[0] % SHARDS]);
}

int
stage_idle(struct ps_error *err)
{
	int64_t until_us = stage.now_us + 120 * PS_MILLISECOND;

	while (stage.now_us < until_us)
		if (turn(&stage.ports[CLIENT_PORT].net, until_us - stage.now_us, err) < 0)
			return -1;
	return 0;
}

void
stage_close(void)
{
	ps_disconnect(stage.client);
	for (size_t i = 0; i < SHARDS; i++)
		ps_shard_free(stage.shards[i]);
	ps_manager_free(stage.manager);
	for (struct letter *letter; (letter = stage.queue);) {
		stage.queue = letter->next;
		discard(letter);
	}
	disk_clear();
}
