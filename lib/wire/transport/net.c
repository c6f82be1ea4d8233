#include "wire/transport/net.h"

#include <assert.h>

#include "base/util.h"

#define REPLY_US (600 * PS_MILLISECOND)

enum {
	SLOW_BYTES_PER_US = 4,
	MAX_DOUBLINGS = 4,
	BUSY_DOUBLINGS = 2,
	SPARE_BYTES = 2048
};

/* A message that outgrew its room would be copied, so an estimate gets a margin. */
static size_t
room_for(const struct ps_buffer *message, size_t more)
{
	return PS_MIN(message->size + more + more / 16 + SPARE_BYTES, (size_t)PS_MAX_MESSAGE);
}

static void
move_into(struct ps_buffer space, size_t room, struct ps_buffer *message)
{
	if (ps_put_space(&space, room))
		ps_buffer_set(&space, message->data, message->size);
	space.failed |= message->failed;
	ps_buffer_free(message);
	*message = space;
}

void
ps_link_reserve(struct ps_net *net, struct ps_link *link, struct ps_buffer *request, size_t size)
{
	size_t room = room_for(request, size);

	assert(!link->busy && !request->borrowed);
	move_into(net->request_space ? net->request_space(net, link, room)
	                             : (struct ps_buffer){ 0 },
	          room, request);
}

void
ps_net_reserve_reply(struct ps_net *net, void *ticket, struct ps_buffer *reply, size_t size)
{
	size_t room = room_for(reply, size);

	assert(!reply->borrowed);
	move_into(net->reply_space ? net->reply_space(net, ticket, room) : (struct ps_buffer){ 0 },
	          room, reply);
}

void
ps_link_send(struct ps_net *net, struct ps_link *link, struct ps_buffer *message)
{
	ps_link_send_as(net, link, message, message->size);
}

void
ps_link_send_as(struct ps_net *net, struct ps_link *link, struct ps_buffer *message, size_t size)
{
	int64_t wait_us = REPLY_US + (int64_t)size / SLOW_BYTES_PER_US;
	/* On a congested path, giving up too soon and connecting again would keep it congested. */
	int64_t min_us = PS_MIN(2 * link->round_trip_us, REPLY_US << BUSY_DOUBLINGS);

	assert(!link->busy);
	/* Waiting longer each time lets a large reply through a slow link in the end. */
	link->busy = true;
	link->sent_us = net->now_us;
	link->due_us = net->now_us + PS_MAX(wait_us << PS_MIN(link->misses, MAX_DOUBLINGS), min_us);
	net->bytes_sent += message->size;
	if (message->failed)
		ps_buffer_free(message); /* as good as lost on the way */
	else
		net->send(net, link, message);
}

void
ps_link_close(struct ps_net *net, struct ps_link *link)
{
	if (link->connection)
		net->hang_up(net, link);
	link->connection = NULL;
	link->busy = false;
}

/* A restarted manager should hear from us soon, however long it was down.  But one that has, or may
 * have, a large cluster gets longer: new connections would only add to its load. */
void
ps_link_limit_backoff(struct ps_link *link, bool may_be_down, bool is_large)
{
	unsigned limit = may_be_down && !is_large ? 0 : BUSY_DOUBLINGS;

	link->misses = PS_MIN(PS_MAX(link->misses, (unsigned)is_large), limit);
}

bool
ps_link_expire(struct ps_net *net, struct ps_link *link, int64_t *next_us)
{
	if (!link->busy)
		return false;
	if (net->now_us < link->due_us) {
		*next_us = PS_MIN(*next_us, link->due_us);
		return false;
	}
	link->misses++;
	ps_link_close(net, link);
	return true;
}

void
ps_net_reply(struct ps_net *net, void *ticket, struct ps_buffer *message)
{
	net->bytes_sent += message->size;
	net->reply(net, ticket, message->failed ? NULL : message);
	ps_buffer_free(message);
}

void
ps_net_deliver_reply(struct ps_net *net, struct ps_link *link, struct ps_bytes reply)
{
	assert(link->busy);
	link->busy = false;
	link->misses = 0;
	link->round_trip_us = net->now_us - link->sent_us;
	net->bytes_received += reply.size;
	link->on_reply(link, reply);
}

void
ps_net_deliver_request(struct ps_net *net, void *ticket, struct ps_buffer *request)
{
	net->bytes_received += request->size;
	net->node->on_request(net->node, ticket, request);
}
