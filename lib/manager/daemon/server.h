/* What the two ways of serving share: alone on a state directory, or with standbys in etcd. */
#ifndef PS_MANAGER_DAEMON_SERVER_H
#define PS_MANAGER_DAEMON_SERVER_H

#include "manager/daemon/serve.h"
#include "manager/daemon/term.h"
#include "manager/manager.h"
#include "wire/transport/address.h"
#include "wire/transport/contact.h"

struct ps_server {
	const struct ps_manager_options *options;
	char state[PATH_MAX];                             /* or "" */
	struct ps_full_address cluster, listen, previous; /* each may be empty */
	char address[PS_ADDRESS_SIZE];
	int lock;               /* on the state directory, or -1 */
	char socket_folder[64]; /* if that directory's path will not do for a socket's */
	struct ps_contact contact;
	bool had_key, has_loopback_key, is_listening;
	struct ps_net *net;
	struct ps_manager *manager;
};

/* What the options say of a new manager's core. */
struct ps_manager_config ps_server_config(const struct ps_server *s);

/* Use the key in this file, which is made unless the cluster has it already. */
int ps_server_use_key(struct ps_server *s, const char *key, struct ps_error *err);

/* Listen at s->address, and replace it with the one to tell others.  On loopback TCP, a manager
 * that was given no key takes one of its own. */
int ps_server_listen(struct ps_server *s, struct ps_error *err);

/* Tell the state directory and the caller that the cluster is at this place. */
int ps_server_announce(struct ps_server *s, const char *place, struct ps_error *err);

/* Serve until the cluster closes, the caller says so, or the term ends, if there is one. */
int ps_server_run(struct ps_server *s, const struct ps_term *term, struct ps_error *err);

/* Free the core and the net. */
void ps_server_stop(struct ps_server *s);

/* standby.c */
int ps_server_run_with_etcd(struct ps_server *s, struct ps_error *err);

#endif
