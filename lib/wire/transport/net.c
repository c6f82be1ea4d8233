#include "wire/transport/net.h"

#include "base/time.h"
#include "base/util.h"

#define REPLY_US (600 * PS_MILLISECOND)

enum {
	SLOW_BYTES_PER_US = 4,
	MOST_DOUBLINGS = 4,
	CROWDED_DOUBLINGS = 2
};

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
	int64_t least_us = PS_MIN(2 * link->round_trip_us, REPLY_US << CROWDED_DOUBLINGS);

	/* Waiting longer each time lets a large reply through a slow link in the end. */
	link->busy = true;
	link->sent_us = net->now_us;
	link->due_us =
	    net->now_us + PS_MAX(wait_us << PS_MIN(link->misses, MOST_DOUBLINGS), least_us);
	net->bytes_sent += message->size;
	if (message->failed)
		ps_buffer_free(message); /* as good as lost on the way */
	else
		net->send(net, link, message);
}

void
ps_link_close(struct ps_net *net, struct ps_link *link)
{
	if (link->line)
		net->hang_up(net, link);
	link->line = NULL;
	link->busy = false;
}

/* A restarted manager should hear from us soon, however long it was away.  But one that has, or may
 * have, a crowd gets longer: new connections would only add to its load. */
void
ps_link_limit_backoff(struct ps_link *link, bool may_be_away, bool is_crowded)
{
	unsigned most = may_be_away && !is_crowded ? 0 : CROWDED_DOUBLINGS;

	link->misses = PS_MIN(PS_MAX(link->misses, (unsigned)is_crowded), most);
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
