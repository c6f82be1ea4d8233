#include "cluster.h"

#include <stdlib.h>

#include "client/admin/control.h"
#include "client/client.h"
#include "program.h"

enum {
	START_MS = 5000
};

const char *
cluster_address(const char *given)
{
	const char *address = given ? given : getenv("PS_CLUSTER");

	if (!address || !*address)
		bad_usage("no cluster: give -c ADDR, set PS_CLUSTER, or run under ps-run");
	return address;
}

struct ps_client *
connect_to_cluster(const char *address)
{
	struct ps_client *client;
	struct ps_error error;

	if (ps_client_open(&client, cluster_address(address), START_MS, &error) < 0)
		die(&error);
	if (ps_client_await_manager(client, &error) < 0) {
		ps_disconnect(client);
		die(&error);
	}
	return client;
}
