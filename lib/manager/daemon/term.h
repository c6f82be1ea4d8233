/* One manager's time as the leader of a cluster in etcd: a lease, and a thread that renews it. */
#ifndef PS_MANAGER_DAEMON_TERM_H
#define PS_MANAGER_DAEMON_TERM_H

#include "base/thread.h"
#include "io/etcd/etcd.h"
#include "wire/transport/secret.h"

/* Zero it, and set the first three. */
struct ps_term {
	struct ps_etcd *etcd; /* borrowed */
	const char *cluster;
	unsigned seconds;

	int64_t lease;
	int64_t revision; /* at which it began, so a later term's is greater */
	_Atomic int64_t valid_until_us;
	struct ps_etcd *renewer;
	struct ps_cancel cancel;
	pthread_t thread;
	bool renewing;
};

/* Lead, at this address, unless another does.  Return 1, 0 if another does, -1 or PS_AGAIN.
 * Whichever it is, call ps_term_end before the next. */
int ps_term_begin(struct ps_term *term, const char *address, struct ps_error *err);

/* False as soon as another might lead.  Safety does not rest on this, nor on any clock: every
 * write checks the term's revision. */
bool ps_term_is_valid(const struct ps_term *term);

/* Make ps_term_is_valid false. */
void ps_term_invalidate(struct ps_term *term);

/* Give the lease back, if there is one, so that another can lead at once. */
void ps_term_end(struct ps_term *term);

/* etcd-store.c: the manager's state, which only the leader can replace. */
struct ps_etcd_store {
	struct ps_term *term;
	const struct ps_secret *secret; /* or NULL */
	int64_t revision;               /* of the state that was last read or written */
};

/* Return 1, 0 if there is none, -1 or PS_AGAIN.  With a NULL state, only note its revision. */
int ps_etcd_store_read(struct ps_etcd_store *store, struct ps_buffer *state, struct ps_error *err);

/* Replace what was last read or written.  A failure that a new leader may avoid ends the term. */
int ps_etcd_store_write(struct ps_etcd_store *store, struct ps_bytes state, struct ps_error *err);

#endif
