/* The simulated net: it loses, repeats, delays and so reorders messages, and keeps the time. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "fiber.h"
#include "sim.h"
#include "wire/proto/message.h"

#define LONGEST_PAUSE_US (50 * PS_MILLISECOND)

/* A link's connection.  It outlives the link, since packets refer to it. */
struct line {
	struct line *next;
	struct ps_link *link;
	uint64_t serial; /* of the request that awaits its reply */
};

/* A request, which is also its ticket, and then its reply. */
struct packet {
	struct packet *next;
	struct process *sender, *server;
	struct line *line;
	uint64_t serial;
	bool is_reply;
	struct ps_buffer message;
};

struct event {
	int64_t at_us;
	uint64_t order;
	struct process *process;
	struct packet *packet; /* or NULL, to wake it */
};

static struct {
	struct event *heap;
	size_t count, capacity;
	uint64_t serials;
	struct line *lines;
	const struct packet *filtered; /* a request that a shard is just taking */
} net;

static bool
earlier(const struct event *a, const struct event *b)
{
	return a->at_us != b->at_us ? a->at_us < b->at_us : a->order < b->order;
}

static void
schedule(int64_t at_us, struct process *p, struct packet *packet)
{
	struct event event = { at_us, ++net.serials, p, packet };
	size_t at = net.count++;

	if (PS_RESERVE(net.heap, net.capacity, net.count) < 0)
		must(NULL);
	for (; at > 0 && earlier(&event, &net.heap[(at - 1) / 2]); at = (at - 1) / 2)
		net.heap[at] = net.heap[(at - 1) / 2];
	net.heap[at] = event;
}

static struct event
take_earliest(void)
{
	struct event first = net.heap[0], last = net.heap[--net.count];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < net.count; at = child) {
		child += child + 1 < net.count && earlier(&net.heap[child + 1], &net.heap[child]);
		if (!earlier(&net.heap[child], &last))
			break;
		net.heap[at] = net.heap[child];
	}
	net.heap[at] = last;
	return first;
}

static void
free_packet(struct packet *packet)
{
	if (packet)
		ps_buffer_free(&packet->message);
	free(packet);
}

static int64_t
latency_us(void)
{
	if (chance(sim.params.delays))
		return (int64_t)draw(chance(0.1) ? 3 * PS_SECOND : 100 * PS_MILLISECOND);
	return sim.params.delay_us + 20 + (int64_t)draw(500);
}

static bool
is_cut(const struct process *from, const struct process *to)
{
	const struct process *member = from->role == MANAGER ? to : from;

	return from->no_send_until_us > sim.now_us || to->no_receive_until_us > sim.now_us ||
	       ((from->role == MANAGER || to->role == MANAGER) &&
	        member->isolated_until_us > sim.now_us);
}

static void
transmit(struct packet *packet, struct process *from, struct process *to)
{
	struct traffic *traffic = packet->server->role == SHARD ? &sim.to_shards : &sim.to_manager;

	traffic->messages += !packet->is_reply;
	traffic->bytes += packet->message.size;
	if (!from->alive || is_cut(from, to) || chance(sim.params.loss)) {
		sim.counts[MESSAGE_LOST] += from->alive;
		free_packet(packet);
		return;
	}
	if (chance(sim.params.repeats)) {
		struct packet *duplicate = allocate(1, sizeof *duplicate);

		*duplicate = *packet;
		duplicate->message = (struct ps_buffer){ 0 };
		ps_buffer_set(&duplicate->message, packet->message.data, packet->message.size);
		schedule(sim.now_us + latency_us(), to, duplicate);
		sim.counts[MESSAGE_REPEATED]++;
	}
	schedule(sim.now_us + latency_us(), to, packet);
}

/* An address is "manager-RUN", or "shard-" and the index of its process. */
static struct process *
resolve(const char *address)
{
	return address[0] == 'm' ? sim.manager
	                         : sim.processes[strtoul(strchr(address, '-') + 1, NULL, 10)];
}

static void
send_request(struct ps_net *n, struct ps_link *link, struct ps_buffer *message)
{
	struct packet *packet = allocate(1, sizeof *packet);
	struct line *line = link->connection;

	if (!line) {
		link->connection = line = allocate(1, sizeof *line);
		*line = (struct line){ .next = net.lines, .link = link };
		net.lines = line;
	}
	line->serial = ++net.serials;
	*packet = (struct packet){ .sender = (struct process *)n,
		                   .server = resolve(link->address),
		                   .line = line,
		                   .serial = line->serial,
		                   .message = *message };
	*message = (struct ps_buffer){ 0 };
	transmit(packet, packet->sender, packet->server);
}

static uint8_t
type_of(const struct ps_buffer *message)
{
	struct ps_bytes in = ps_buffer_bytes(message);
	struct ps_message_header header;
	struct ps_error error;

	if (ps_header_get(&in, 0, &header, &error) < 0)
		violation("%s", error.text);
	return header.type;
}

static void
send_reply(struct ps_net *n, void *ticket, struct ps_buffer *message)
{
	struct packet *packet = ticket;

	if (!message) {
		free_packet(packet);
		return;
	}
	sim.counts[LIST_MISSED] += packet == net.filtered && type_of(message) == PS_REPLY_LATER;
	packet->is_reply = true;
	packet->message = *message;
	*message = (struct ps_buffer){ 0 };
	transmit(packet, (struct process *)n, packet->sender);
}

static void
hang_up(struct ps_net *n, struct ps_link *link)
{
	(void)n;
	((struct line *)link->connection)->link = NULL;
}

static void
deliver(struct process *p, struct packet *packet)
{
	struct ps_buffer message = packet->message;
	struct line *line = packet->line;

	sim.digest = ps_position(sim.digest + (uint64_t)sim.now_us + message.size + p->index);
	if (p->role == MANAGER && packet->sender->joined) {
		sim.longest_worker_silence_us =
		    PS_MAX(sim.longest_worker_silence_us, sim.now_us - sim.worker_heard_us);
		sim.worker_heard_us = sim.now_us;
	}
	/* A new worker that was killed for coming too late must not start the job again. */
	if (job_over && !packet->sender->alive && type_of(&message) == PS_REQUEST_JOIN) {
		free_packet(packet);
		return;
	}
	if (!packet->is_reply) {
		packet->message = (struct ps_buffer){ 0 };
		net.filtered = type_of(&message) == PS_REQUEST_FILTERED ? packet : NULL;
		sim.counts[REQUEST_FILTERED] += net.filtered != NULL;
		ps_net_deliver_request(&p->net, packet, &message);
		net.filtered = NULL;
		return;
	}
	if (line->link && line->serial == packet->serial) {
		line->serial = 0;
		ps_net_deliver_reply(&p->net, line->link, ps_buffer_bytes(&message));
	}
	free_packet(packet);
}

static struct packet *
next_in_inbox(struct process *p)
{
	struct packet *packet = p->inbox;

	if (packet && !(p->inbox = packet->next))
		p->inbox_end = &p->inbox;
	return packet;
}

void
net_empty_inbox(struct process *p)
{
	while (p->inbox)
		free_packet(next_in_inbox(p));
}

void
net_wake(struct process *p, int64_t at_us)
{
	at_us = PS_MAX(at_us, sim.now_us + 1);
	if (at_us != p->wake_us && at_us < PS_NEVER)
		schedule(at_us, p, NULL);
	p->wake_us = at_us;
}

/* Deliver, and return when the node wants its next tick, by the simulation's clock. */
static int64_t
serve(struct process *p)
{
	int64_t next_us;

	p->net.now_us = sim.now_us - p->skipped_us;
	while (p->inbox)
		deliver(p, next_in_inbox(p));
	next_us = p->net.node->on_tick(p->net.node);
	return next_us == PS_NEVER ? next_us : next_us + p->skipped_us;
}

static int
turn(struct ps_net *n, int64_t timeout_us, struct ps_error *err)
{
	struct process *p = (struct process *)n;
	bool had_packets = p->inbox != NULL;
	int64_t next_us = p->alive ? serve(p) : 0;

	if (p->alive && timeout_us > 0 && !had_packets) {
		net_wake(p, PS_MIN(next_us, sim.now_us + timeout_us));
		p->listening = true;
		fiber_yield(p->fiber);
		p->listening = false;
		if (p->alive)
			serve(p);
	}
	return p->alive ? 0 : ps_fail(err, "killed");
}

void
net_work(struct process *p, int64_t duration_us)
{
	if (!p->alive)
		return;
	net_wake(p, sim.now_us + duration_us);
	fiber_yield(p->fiber);
}

void
net_attach(struct process *p)
{
	p->net = (struct ps_net){
		.send = send_request, .reply = send_reply, .hang_up = hang_up, .poll = turn
	};
	p->skipped_us = sim.now_us;
	p->inbox_end = &p->inbox;
	net_wake(p, sim.now_us + (int64_t)draw(5 * PS_MILLISECOND));
}

static void
run(struct process *p)
{
	if (!p->fiber) {
		net_wake(p, serve(p));
	} else if (!fiber_resume(p->fiber)) {
		p->fiber = NULL;
		kill_process(p);
	}
}

/* Return whether the event makes its process run. */
static bool
arrive(const struct event *event)
{
	struct process *p = event->process;
	int64_t paused_us = sim.now_us - p->skipped_us - p->net.now_us;

	if (!p->alive) {
		free_packet(event->packet);
		return false;
	}
	if (event->packet) {
		event->packet->next = NULL;
		*p->inbox_end = event->packet;
		p->inbox_end = &event->packet->next;
	}
	if (event->packet ? p->fiber && !p->listening : event->at_us != p->wake_us)
		return false;
	if (p->frozen_until_us > sim.now_us) {
		net_wake(p, p->frozen_until_us);
		return false;
	}
	if (p->frozen_until_us && paused_us > LONGEST_PAUSE_US)
		p->skipped_us += paused_us - LONGEST_PAUSE_US;
	p->frozen_until_us = 0;
	return true;
}

struct process *
net_step(int64_t until_us)
{
	while (net.count > 0 && net.heap[0].at_us <= until_us) {
		struct event event = take_earliest();

		sim.now_us = event.at_us;
		if (arrive(&event)) {
			run(event.process);
			return event.process;
		}
	}
	sim.now_us = until_us;
	return NULL;
}

void
net_clear(void)
{
	for (size_t i = 0; i < net.count; i++)
		free_packet(net.heap[i].packet);
	for (struct line *line; (line = net.lines); free(line))
		net.lines = line->next;
	free(net.heap);
	memset(&net, 0, sizeof net);
}
