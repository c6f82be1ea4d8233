/* Which of this host's addresses a cluster should listen on. */
#ifndef PS_RUN_INTERFACE_H
#define PS_RUN_INTERFACE_H

#include "base/error.h"

enum {
	PS_MAX_ROUTES = 16,
	PS_HOST_SIZE = 64
};

/* Addresses as they stand before ":PORT", the likeliest to reach other hosts first. */
struct ps_hosts {
	char all[PS_MAX_ROUTES][PS_HOST_SIZE];
	unsigned count;
};

/* Find this host's address on an interface that is given by name or as a subnet; for NULL, all
 * of its addresses beyond loopback, which are of one family.  There is at least one. */
int ps_interface_find(const char *interface, struct ps_hosts *found, struct ps_error *err);

/* Fail unless that is how an interface may be given. */
int ps_interface_check(const char *interface, struct ps_error *err);

#endif
