/* Reading a channel ahead of its reader, on a thread of its own. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/thread.h"
#include "io/channel/channel.h"

enum {
	CHUNK = 64 << 10,
	QUEUE_SIZE = 1 << 20
};

/* The thread hands its bytes over through a socket pair, a bounded queue that poll can wait on. */
struct read_ahead {
	struct ps_channel channel;
	struct ps_channel *inner;
	int read_end, write_end;
	struct ps_cancel stop;
	pthread_t thread;
	_Atomic ssize_t status; /* of the thread's last read */
	struct ps_error error;  /* set before a status of -1 */
	unsigned char chunk[CHUNK];
};

static ssize_t
move_chunk(struct read_ahead *r)
{
	ssize_t got = r->inner->read(r->inner, r->chunk, CHUNK, &r->stop, &r->error);

	for (ssize_t done = 0; done < got;) {
		ssize_t sent =
		    send(r->write_end, r->chunk + done, (size_t)(got - done), MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return ps_fail_errno(&r->error, "cannot pass bytes on");
		done += sent > 0 ? sent : 0;
	}
	return got;
}

static void *
move_chunks(void *argument)
{
	struct read_ahead *r = argument;

	do
		r->status = move_chunk(r);
	while (r->status > 0);
	shutdown(r->write_end, SHUT_WR);
	return NULL;
}

static ssize_t
read_queued(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
            struct ps_error *err)
{
	struct read_ahead *r = (struct read_ahead *)c;
	ssize_t got = ps_cancel_read(cancel, r->read_end, data, size, err);

	if (got != 0)
		return got;
	if (r->status < 0)
		*err = r->error;
	return r->status;
}

static bool
wait_for_queue(struct ps_channel *c, int64_t until_us, const struct ps_cancel *cancel)
{
	return ps_cancel_wait(cancel, ((struct read_ahead *)c)->read_end, until_us);
}

static void
close_read_ahead(struct ps_channel *c)
{
	struct read_ahead *r = (struct read_ahead *)c;

	ps_cancel_raise(&r->stop);
	shutdown(r->read_end, SHUT_RDWR);
	close(r->read_end);
	pthread_join(r->thread, NULL);
	close(r->write_end);
	r->inner->close(r->inner);
	ps_cancel_destroy(&r->stop);
	free(r);
}

static int
start(struct read_ahead *r, struct ps_error *err)
{
	int ends[2];

	if (ps_cancel_init(&r->stop, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return ps_fail_errno(err, "cannot make a socket pair");
	r->read_end = ends[0];
	r->write_end = ends[1];
	(void)setsockopt(r->write_end, SOL_SOCKET, SO_SNDBUF, &(int){ QUEUE_SIZE }, sizeof(int));
	if (ps_thread_start(&r->thread, move_chunks, r, err) == 0)
		return 0;
	close(r->read_end);
	close(r->write_end);
	return -1;
}

int
ps_read_ahead_wrap(struct ps_channel **channel, struct ps_error *err)
{
	struct read_ahead *r = calloc(1, sizeof *r);

	if (!r)
		return ps_fail_memory(err);
	r->channel = (struct ps_channel){ .read = read_queued, .close = close_read_ahead };
	r->channel.wait = wait_for_queue;
	r->inner = *channel;
	if (start(r, err) < 0) {
		ps_cancel_destroy(&r->stop);
		free(r);
		return -1;
	}
	*channel = &r->channel;
	return 0;
}
