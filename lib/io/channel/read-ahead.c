#include "io/channel/read-ahead.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/thread.h"

enum {
	CHUNK = 64 << 10,
	AHEAD = 1 << 20
};

/* The thread hands its bytes over through a socket pair, a bounded queue that poll can wait on. */
struct pump {
	struct ps_channel channel;
	struct ps_channel *inner;
	int near, far;
	struct ps_cancel stop;
	pthread_t thread;
	bool running;

	/* The thread's own, until it is joined. */
	ssize_t status;
	struct ps_error error;
	unsigned char chunk[CHUNK];
};

static ssize_t
move_chunk(struct pump *p)
{
	ssize_t got = p->inner->read(p->inner, p->chunk, CHUNK, &p->stop, &p->error);

	for (ssize_t done = 0; done < got;) {
		ssize_t sent = send(p->far, p->chunk + done, (size_t)(got - done), MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return ps_fail_errno(&p->error, "cannot pass bytes on");
		done += sent > 0 ? sent : 0;
	}
	return got;
}

static void *
move_chunks(void *argument)
{
	struct pump *p = argument;

	do
		p->status = move_chunk(p);
	while (p->status > 0);
	shutdown(p->far, SHUT_WR);
	return NULL;
}

static void
join(struct pump *p)
{
	if (p->running)
		pthread_join(p->thread, NULL);
	p->running = false;
}

static ssize_t
read_pump(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
          struct ps_error *err)
{
	struct pump *p = (struct pump *)c;
	ssize_t got = ps_cancel_read(cancel, p->near, data, size, err);

	if (got != 0)
		return got;
	join(p);
	if (p->status < 0)
		*err = p->error;
	return p->status;
}

static bool
wait_for_pump(struct ps_channel *c, int64_t until_us, const struct ps_cancel *cancel)
{
	return ps_cancel_wait(cancel, ((struct pump *)c)->near, until_us);
}

static void
close_pump(struct ps_channel *c)
{
	struct pump *p = (struct pump *)c;

	if (p->running) {
		ps_cancel_raise(&p->stop);
		shutdown(p->near, SHUT_RDWR);
	}
	if (p->near >= 0)
		close(p->near);
	join(p);
	if (p->far >= 0)
		close(p->far);
	if (p->inner)
		p->inner->close(p->inner);
	ps_cancel_destroy(&p->stop);
	free(p);
}

static int
start(struct pump *p, struct ps_error *err)
{
	int ends[2];

	if (ps_cancel_init(&p->stop, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return ps_fail_errno(err, "cannot make a socket pair");
	p->near = ends[0];
	p->far = ends[1];
	(void)setsockopt(p->far, SOL_SOCKET, SO_SNDBUF, &(int){ AHEAD }, sizeof(int));
	return ps_thread_start(&p->thread, move_chunks, p, err);
}

int
ps_read_ahead_wrap(struct ps_channel **channel, struct ps_error *err)
{
	struct pump *p = calloc(1, sizeof *p);

	if (!p)
		return ps_fail_memory(err);
	p->channel = (struct ps_channel){ .read = read_pump, .close = close_pump };
	p->channel.wait = wait_for_pump;
	p->inner = *channel;
	p->near = p->far = -1;
	if (start(p, err) < 0) {
		p->inner = NULL;
		close_pump(&p->channel);
		return -1;
	}
	p->running = true;
	*channel = &p->channel;
	return 0;
}
