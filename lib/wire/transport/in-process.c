#include "wire/transport/in-process.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/time.h"
#include "base/util.h"

/* A request, and then its reply.  It is both the link's line and the server's ticket. */
struct exchange {
	struct exchange *next;
	struct ps_link *link; /* NULL once the asker has hung up */
	struct port *asker, *server;
	bool answered;
	struct ps_buffer message;
};

struct port {
	struct ps_net net;
	struct hub *hub;
	const char *address;
	int64_t next_us;
};

struct hub {
	struct port ports[PS_IN_PROCESS_NODES];
	struct exchange *first, **last;
	int waker;
	bool out_of_memory;
};

static void
enqueue(struct hub *hub, struct exchange *exchange, struct ps_buffer *message)
{
	exchange->message = *message;
	*message = (struct ps_buffer){ 0 };
	exchange->next = NULL;
	*hub->last = exchange;
	hub->last = &exchange->next;
}

static void
send_request(struct ps_net *net, struct ps_link *link, struct ps_buffer *message)
{
	struct port *port = (struct port *)net, *server = port->hub->ports;
	struct exchange *exchange = calloc(1, sizeof *exchange);

	if (!exchange) {
		port->hub->out_of_memory = true;
		ps_buffer_free(message);
		return;
	}
	while (strcmp(server->address, link->address) != 0)
		server++;
	*exchange = (struct exchange){ .link = link, .asker = port, .server = server };
	link->line = exchange;
	enqueue(port->hub, exchange, message);
}

static void
discard(struct exchange *exchange)
{
	if (exchange->link)
		exchange->link->line = NULL;
	ps_buffer_free(&exchange->message);
	free(exchange);
}

static void
send_reply(struct ps_net *net, void *ticket, struct ps_buffer *message)
{
	struct exchange *exchange = ticket;

	exchange->answered = true;
	if (message)
		enqueue(((struct port *)net)->hub, exchange, message);
	else
		discard(exchange);
}

static void
hang_up(struct ps_net *net, struct ps_link *link)
{
	(void)net;
	((struct exchange *)link->line)->link = NULL;
}

static void
tick(struct port *port)
{
	port->next_us = port->net.node->on_tick(port->net.node);
}

static struct exchange *
dequeue(struct hub *hub)
{
	struct exchange *exchange = hub->first;

	if (exchange && !(hub->first = exchange->next))
		hub->last = &hub->first;
	return exchange;
}

static void
deliver(struct exchange *exchange)
{
	struct port *port = exchange->answered ? exchange->asker : exchange->server;
	struct ps_buffer message = exchange->message;
	struct ps_link *link = exchange->link;

	exchange->message = (struct ps_buffer){ 0 };
	if (exchange->answered) {
		discard(exchange);
		if (link)
			ps_net_deliver_reply(&port->net, link, ps_buffer_bytes(&message));
		ps_buffer_free(&message);
	} else {
		ps_net_deliver_request(&port->net, exchange, &message);
	}
	tick(port);
}

static int64_t
run_due(struct hub *hub)
{
	int64_t next_us = PS_NEVER;

	for (struct port *port = hub->ports; port < hub->ports + PS_IN_PROCESS_NODES; port++) {
		if (port->next_us <= port->net.now_us)
			tick(port);
		next_us = PS_MIN(next_us, port->next_us);
	}
	return next_us;
}

/* Only waiting counts as time: nobody here can be silent while another computes. */
static void
wait_idle(struct hub *hub, int64_t timeout_us)
{
	struct timespec timeout = { timeout_us / PS_SECOND, timeout_us % PS_SECOND * 1000 };
	struct pollfd waker = { .fd = hub->waker, .events = POLLIN };
	int64_t start_us = ps_now_us(), passed_us;
	eventfd_t wakes;

	if (ppoll(&waker, 1, &timeout, NULL) > 0)
		eventfd_read(hub->waker, &wakes);
	passed_us = ps_now_us() - start_us;
	for (int i = 0; i < PS_IN_PROCESS_NODES; i++)
		hub->ports[i].net.now_us += PS_MIN(passed_us, timeout_us);
}

static int
turn(struct ps_net *net, int64_t timeout_us, struct ps_error *err)
{
	struct hub *hub = ((struct port *)net)->hub;
	struct exchange *exchange;
	int64_t next_us;

	tick((struct port *)net);
	next_us = run_due(hub);
	timeout_us = PS_MIN(timeout_us, next_us - net->now_us);
	if (!hub->first && timeout_us > 0) {
		wait_idle(hub, timeout_us);
		run_due(hub);
	}
	while ((exchange = dequeue(hub)))
		deliver(exchange);
	return hub->out_of_memory ? ps_fail_memory(err) : 0;
}

static void
wake(struct ps_net *net)
{
	eventfd_write(((struct port *)net)->hub->waker, 1);
}

static void
free_hub(struct ps_net *net)
{
	struct hub *hub = ((struct port *)net)->hub;
	struct exchange *exchange;

	while ((exchange = dequeue(hub)))
		discard(exchange);
	close(hub->waker);
	free(hub);
}

int
ps_in_process_open(struct ps_net *nets[PS_IN_PROCESS_NODES],
                   const char *const addresses[PS_IN_PROCESS_NODES], struct ps_error *err)
{
	struct hub *hub = calloc(1, sizeof *hub);

	if (!hub)
		return ps_fail_memory(err);
	hub->waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (hub->waker < 0) {
		free(hub);
		return ps_fail_errno(err, "eventfd");
	}
	hub->last = &hub->first;
	for (int i = 0; i < PS_IN_PROCESS_NODES; i++) {
		hub->ports[i] = (struct port){ .hub = hub, .address = addresses[i] };
		hub->ports[i].net = (struct ps_net){ .send = send_request,
			                             .reply = send_reply,
			                             .hang_up = hang_up,
			                             .turn = turn,
			                             .wake = wake,
			                             .free = free_hub };
		nets[i] = &hub->ports[i].net;
	}
	return 0;
}
