/* How a process reaches its cluster: where the manager is, and with which key. */
#ifndef PS_WIRE_TRANSPORT_CONTACT_H
#define PS_WIRE_TRANSPORT_CONTACT_H

#include "wire/transport/net.h"
#include "wire/transport/secret.h"

/* Zero it to start.  It must outlive the nets that use it, and not move. */
struct ps_contact {
	char manager[PS_ADDRESS_SIZE]; /* what links to it are addressed to */
	struct ps_leader *leader;      /* if that is in etcd: where it is now */
	struct ps_secret secret;
	bool has_key;
	bool insecure; /* with no key, listen on TCP all the same */
};

/* Fill it from a cluster's address or state directory, waiting up to timeout_us for what
 * a manager writes.  Close it even if this fails. */
int ps_contact_open(struct ps_contact *contact, const char *cluster, int64_t timeout_us,
                    struct ps_error *err);
void ps_contact_close(struct ps_contact *contact);

/* Where a link with this address leads just now. */
void ps_contact_locate(const struct ps_contact *contact, const char *address,
                       char place[PS_ADDRESS_SIZE]);

/* Read a key file, waiting up to timeout_us for it to appear. */
int ps_contact_use_key(struct ps_contact *contact, const char *path, int64_t timeout_us,
                       struct ps_error *err);

/* Refuse to listen at an address that would let others in without a key. */
int ps_contact_may_listen(const struct ps_contact *contact, const char *address,
                          struct ps_error *err);

#endif
