/*
 * A small etcd client, through its JSON gateway.  An address is
 * etcd://HOST[:PORT][,HOST[:PORT]...][/PREFIX], or etcds:// for TLS, and names lie under the
 * prefix. A call tries each member once, and returns PS_AGAIN for a transient failure; it may
 * have taken effect all the same.  A handle serves one thread.
 */
#ifndef PS_IO_ETCD_ETCD_H
#define PS_IO_ETCD_ETCD_H

#include "base/bytes.h"
#include "io/remote/http/retry.h"

struct ps_etcd;

/* A put that happens only if each guard's name was last changed at that revision, or, for
 * revision 0, does not exist. */
struct ps_etcd_put {
	struct {
		const char *name; /* or NULL */
		int64_t revision;
	} guards[2];
	const char *name;
	struct ps_bytes value;
	int64_t lease;                   /* or 0 */
	const char *drop_from, *drop_to; /* names to delete with it, or NULL */
};

bool ps_is_etcd(const char *address);

/* This asks nothing of etcd yet.  A member that is silent for timeout_s is skipped.
 * cancel is borrowed, and may be NULL. */
int ps_etcd_open(struct ps_etcd **out, const char *address, unsigned timeout_s,
                 const struct ps_cancel *cancel, struct ps_error *err);
void ps_etcd_free(struct ps_etcd *etcd);

/* HOST:PORT of the member that is asked first. */
const char *ps_etcd_member(const struct ps_etcd *etcd);

/* These return 1; or 0 if there is no such name, a guard does not hold, or the lease has ended. */
int ps_etcd_get(struct ps_etcd *etcd, const char *name, struct ps_buffer *value, int64_t *revision,
                struct ps_error *err);
int ps_etcd_put(struct ps_etcd *etcd, const struct ps_etcd_put *put, int64_t *revision,
                struct ps_error *err);
int ps_etcd_renew(struct ps_etcd *etcd, int64_t lease, struct ps_error *err);

int ps_etcd_grant(struct ps_etcd *etcd, unsigned seconds, int64_t *lease, struct ps_error *err);
int ps_etcd_revoke(struct ps_etcd *etcd, int64_t lease, struct ps_error *err);

#endif
