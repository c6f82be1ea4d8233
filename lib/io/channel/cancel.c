#include "io/channel/cancel.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/time.h"
#include "base/util.h"

int
ps_cancel_init(struct ps_cancel *cancel, struct ps_error *err)
{
	atomic_init(&cancel->raised, false);
	cancel->fd = eventfd(0, EFD_CLOEXEC);
	return cancel->fd < 0 ? ps_fail_errno(err, "cannot make an event descriptor") : 0;
}

void
ps_cancel_destroy(struct ps_cancel *cancel)
{
	if (cancel->fd >= 0)
		close(cancel->fd);
}

void
ps_cancel_raise(struct ps_cancel *cancel)
{
	atomic_store(&cancel->raised, true);
	eventfd_write(cancel->fd, 1);
}

int
ps_cancel_check(const struct ps_cancel *cancel, struct ps_error *err)
{
	return cancel && atomic_load(&cancel->raised) ? ps_fail(err, "reading was cancelled") : 0;
}

ssize_t
ps_cancel_read(const struct ps_cancel *cancel, int fd, void *data, size_t size,
               struct ps_error *err)
{
	struct pollfd waits[] = { { .fd = fd, .events = POLLIN },
		                  { .fd = cancel ? cancel->fd : -1, .events = POLLIN } };

	while (ps_cancel_check(cancel, err) == 0) {
		ssize_t got;

		if (poll(waits, 2, -1) < 0)
			got = -1;
		else if (waits[0].revents)
			got = read(fd, data, size);
		else
			continue;
		if (got >= 0)
			return got;
		if (errno != EINTR && errno != EAGAIN)
			return ps_fail_errno(err, "cannot read");
	}
	return -1;
}

bool
ps_cancel_wait(const struct ps_cancel *cancel, int fd, int64_t until_us)
{
	struct pollfd waits[] = { { .fd = fd, .events = POLLIN },
		                  { .fd = cancel ? cancel->fd : -1, .events = POLLIN } };
	int ready;

	do {
		int64_t left_us = until_us - ps_now_us();

		ready = poll(waits, 2, (int)((PS_MAX(left_us, 0) + 999) / PS_MILLISECOND));
	} while (ready < 0 && errno == EINTR);
	return ready != 0;
}
