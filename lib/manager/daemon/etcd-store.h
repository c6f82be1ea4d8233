/* The manager's state in etcd: encrypted if there is a key, and in pieces if it is large.  Only the
 * leader can replace it. */
#ifndef PS_MANAGER_DAEMON_ETCD_STORE_H
#define PS_MANAGER_DAEMON_ETCD_STORE_H

#include "manager/daemon/term.h"
#include "wire/transport/secret.h"

struct ps_etcd_store {
	struct ps_term *term;
	const struct ps_secret *secret; /* or NULL */
	int64_t revision;               /* of the state that was last read or written */
};

/* Return 1, 0 if there is none, -1 or PS_AGAIN.  With a NULL state, only note its revision. */
int ps_etcd_store_read(struct ps_etcd_store *store, struct ps_buffer *state, struct ps_error *err);

/* Replace what was last read or written.  A failure that another leader may avoid ends the term.
 */
int ps_etcd_store_write(struct ps_etcd_store *store, struct ps_bytes state, struct ps_error *err);

#endif
