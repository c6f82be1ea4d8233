/* For programs that make no sense without a running cluster. */
#ifndef PS_CMD_CLUSTER_H
#define PS_CMD_CLUSTER_H

#include <ps/client.h>

/* The row of -c; the argument is its PS_OPTION, of the type text. */
#define CLUSTER_OPTION(field)                                                                      \
	{                                                                                          \
		"--cluster", "ADDR", "the manager's address ($PS_CLUSTER)", field, .letter = 'c'   \
	}

/* The address given, or $PS_CLUSTER for NULL; to have neither is bad usage. */
const char *cluster_address(const char *given);

/* Connect to the cluster at address, or at $PS_CLUSTER for NULL.  Exits if that fails. */
struct ps_client *connect_to_cluster(const char *address);

#endif
