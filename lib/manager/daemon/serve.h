/* The manager as a process: its core, on sockets and a state directory or etcd. */
#ifndef PS_MANAGER_DAEMON_SERVE_H
#define PS_MANAGER_DAEMON_SERVE_H

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"
#include "manager/manager.h"

struct ps_manager_options {
	const char *cluster; /* an address in etcd, or NULL */
	unsigned lease;      /* there: its seconds, or 0 for the default */
	const char *state;   /* may be NULL with etcd */
	const char *listen;  /* NULL: as before, or else a socket in the state directory */
	const char *key;     /* NULL: the one that cluster or listen names, or else as before */
	struct ps_cluster_shape shape;
	bool insecure; /* go without a key, even beyond loopback */
	bool fresh;    /* do not go on from the state there */
	bool scratch;  /* the directory is temporary */
	const volatile sig_atomic_t *quit;
	void (*ready)(const char *address);
	void (*notice)(const char *format, ...) PS_PRINTF(1);
};

/* Serve until the cluster closes or *quit is set. */
int ps_manager_serve(const struct ps_manager_options *options, struct ps_error *err);

#endif
