#include "wire/heartbeat.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/thread.h"
#include "base/util.h"
#include "wire/transport/sockets.h"

struct ps_heartbeat {
	struct ps_node node;
	struct ps_net *net;
	struct ps_link link;
	uint64_t token;
	int64_t next_us;
	bool has_replied;
	bool is_large; /* the manager held the last ping */
	atomic_bool stopping;
	pthread_t thread;
};

static void
on_reply(struct ps_link *link, struct ps_bytes reply)
{
	struct ps_heartbeat *h = link->owner;
	struct ps_message_header header = { 0 };
	struct ps_error ignored;
	uint32_t interval_us;

	h->has_replied = true;
	h->is_large =
	    ps_header_get(&reply, 0, &header, &ignored) == 0 && header.type == PS_REPLY_LATER;
	ps_get_blob(&reply); /* no view comes with it */
	interval_us = ps_get_u32(&reply);
	if (!reply.failed && header.type == PS_REPLY_OK)
		h->next_us = PS_MIN(h->next_us, link->sent_us + interval_us);
}

static int64_t
tick(struct ps_node *node)
{
	struct ps_heartbeat *h = (struct ps_heartbeat *)node;
	struct ps_buffer ping = { 0 };
	int64_t due_us = PS_NEVER;

	ps_link_expire(h->net, &h->link, &due_us);
	ps_link_limit_backoff(&h->link, h->has_replied, h->is_large);
	if (h->link.busy)
		return due_us;
	if (h->net->now_us >= h->next_us) {
		ps_header_put(&ping, (struct ps_message_header){ .type = PS_REQUEST_PING });
		ps_put_u64(&ping, h->token);
		ps_link_send(h->net, &h->link, &ping);
		h->next_us = h->net->now_us + PS_HEARTBEAT_US;
	}
	return h->next_us;
}

static void *
run(void *argument)
{
	struct ps_heartbeat *h = argument;
	struct ps_error ignored; /* the manager reports our silence */

	while (!h->stopping)
		h->net->poll(h->net, PS_HEARTBEAT_US, &ignored);
	return NULL;
}

int
ps_heartbeat_start(struct ps_heartbeat **out, const struct ps_contact *contact, uint64_t token,
                   struct ps_error *err)
{
	struct ps_heartbeat *h = calloc(1, sizeof *h);

	*out = NULL;
	if (!h)
		return ps_fail_memory(err);
	if (ps_sockets_open(&h->net, contact, err) < 0) {
		free(h);
		return -1;
	}
	h->node.on_tick = tick;
	h->net->node = &h->node;
	h->link = (struct ps_link){ .on_reply = on_reply, .owner = h };
	PS_SET_TEXT(h->link.address, contact->manager);
	h->token = token;
	h->next_us = PS_HEARTBEAT_US;
	if (ps_thread_start(&h->thread, run, h, err) < 0) {
		h->net->free(h->net);
		free(h);
		return -1;
	}
	*out = h;
	return 0;
}

void
ps_heartbeat_stop(struct ps_heartbeat *heartbeat)
{
	if (!heartbeat)
		return;
	heartbeat->stopping = true;
	heartbeat->net->wake(heartbeat->net);
	pthread_join(heartbeat->thread, NULL);
	heartbeat->net->free(heartbeat->net);
	free(heartbeat);
}
