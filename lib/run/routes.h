/* The addresses at which tasks may try to reach their manager, and the file that lists them. */
#ifndef PS_RUN_ROUTES_H
#define PS_RUN_ROUTES_H

#include "run/interface.h"
#include "run/run-dir.h"

struct ps_routes {
	char all[PS_MAX_ROUTES][PATH_MAX];
	unsigned count;
};

void ps_routes_only(struct ps_routes *routes, const char *address);

/* The manager's address with each of the hosts in turn; as it is, unless there are several. */
void ps_routes_list(struct ps_routes *routes, const char *address, const struct ps_hosts *hosts);

/* The address that a manager would print for that cluster in etcd; key may be NULL. */
int ps_routes_of_etcd(struct ps_routes *routes, const char *cluster, const char *key,
                      struct ps_error *err);

int ps_routes_publish(const struct ps_routes *routes, const struct ps_run_dir *dir, uint64_t launch,
                      struct ps_error *err);

/* There are none until that launch has published its own.  The rest of *routes is zeroed. */
int ps_routes_read(struct ps_routes *routes, const struct ps_run_dir *dir, uint64_t launch,
                   struct ps_error *err);

#endif
