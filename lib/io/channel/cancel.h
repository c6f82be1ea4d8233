/* How one thread ends another's wait for input. */
#ifndef PS_IO_CHANNEL_CANCEL_H
#define PS_IO_CHANNEL_CANCEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct ps_cancel {
	int fd; /* readable once raised */
	atomic_bool raised;
};

/* Call ps_cancel_destroy even if this fails. */
int ps_cancel_init(struct ps_cancel *cancel, struct ps_error *err);
void ps_cancel_destroy(struct ps_cancel *cancel);
void ps_cancel_raise(struct ps_cancel *cancel);

/* These fail once it is raised.  A NULL cancel never is. */
int ps_cancel_check(const struct ps_cancel *cancel, struct ps_error *err);
ssize_t ps_cancel_read(const struct ps_cancel *cancel, int fd, void *data, size_t size,
                       struct ps_error *err);

/* Return whether ps_cancel_read would return at once, or has come to by this time of ps_now_us. */
bool ps_cancel_wait(const struct ps_cancel *cancel, int fd, int64_t until_us);

#endif
