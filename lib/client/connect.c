/* A client in a real process: on sockets to a cluster, or with one embedded. */
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "client/embedded.h"
#include "wire/filter/filter.h"
#include "wire/heartbeat.h"
#include "wire/proto/view.h"
#include "wire/transport/address.h"
#include "wire/transport/sockets.h"

enum {
	START_MS = 30000
};

struct remote {
	struct ps_client_host host;
	struct ps_contact contact;
	struct ps_net *net;
	struct ps_heartbeat *heartbeat;
};

static int
set_heartbeat(struct ps_client_host *host, uint64_t token, struct ps_error *err)
{
	struct remote *remote = (struct remote *)host;

	ps_heartbeat_stop(remote->heartbeat);
	remote->heartbeat = NULL;
	return token ? ps_heartbeat_start(&remote->heartbeat, &remote->contact, token, err) : 0;
}

/* An address is this host's if the route to it starts there. */
static bool
is_remote(const char *address)
{
	char ours[PS_ADDRESS_SIZE];
	struct ps_error unreachable;

	if (ps_address_is_local(address))
		return false;
	return ps_address_towards(address, ours, &unreachable) < 0 ||
	       strncmp(address, ours, (size_t)(strrchr(ours, ':') + 1 - ours)) != 0;
}

static void
free_remote(struct ps_client_host *host)
{
	struct remote *remote = (struct remote *)host;

	ps_heartbeat_stop(remote->heartbeat);
	if (remote->net)
		remote->net->free(remote->net);
	ps_contact_close(&remote->contact);
	free(remote);
}

static int
read_rank(uint32_t *rank, struct ps_error *err)
{
	const char *text = getenv("PS_RANK");
	unsigned long number;

	*rank = PS_NOBODY;
	if (!text || !*text)
		return 0;
	number = strtoul(text, NULL, 10);
	if (text[strspn(text, "0123456789")] || number >= PS_MAX_MEMBERS)
		return ps_fail_usage(err, "PS_RANK \"%s\": expected a number from 0", text);
	*rank = (uint32_t)number;
	return 0;
}

static int
open_remote(struct ps_client **out, struct remote *remote, const char *address, int start_ms,
            struct ps_error *err)
{
	struct ps_client_config config = { .manager = remote->contact.manager,
		                           .token = ps_unique(),
		                           .pid = (uint32_t)getpid(),
		                           .clock = ps_now_us,
		                           .host = &remote->host };

	if (read_rank(&config.rank, err) < 0 ||
	    ps_filters_of_environment(&config.filters, err) < 0 ||
	    ps_start_timeout(start_ms * PS_MILLISECOND, &config.start_us, err) < 0 ||
	    ps_start_timeout(0, &config.silence_us, err) < 0 ||
	    ps_contact_open(&remote->contact, address, config.start_us, err) < 0 ||
	    ps_sockets_open(&remote->net, &remote->contact, err) < 0)
		return -1;
	*out = ps_client_new(remote->net, &config);
	return *out ? 0 : ps_fail_memory(err);
}

int
ps_client_open(struct ps_client **out, const char *address, int start_ms, struct ps_error *err)
{
	struct remote *remote = calloc(1, sizeof *remote);

	*out = NULL;
	if (!remote)
		return ps_fail_memory(err);
	remote->host = (struct ps_client_host){ .heartbeat = set_heartbeat,
		                                .is_remote = is_remote,
		                                .traffic = ps_sockets_traffic,
		                                .free = free_remote };
	if (open_remote(out, remote, address, start_ms, err) == 0)
		return 0;
	free_remote(&remote->host);
	return -1;
}

int
ps_connect(struct ps_client **out, const char *address, struct ps_error *err)
{
	address = address ? address : getenv("PS_CLUSTER");
	if ((address && *address ? ps_client_open(out, address, START_MS, err)
	                         : ps_embedded_open(out, err)) < 0)
		return -1;
	if (ps_client_await_manager(*out, err) == 0)
		return 0;
	ps_disconnect(*out);
	*out = NULL;
	return -1;
}
