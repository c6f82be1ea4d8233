#include "client/embedded.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "manager/daemon/state-dir.h"
#include "manager/manager.h"
#include "shard/serve.h"
#include "shard/shard.h"
#include "wire/filter/filter.h"

#define START_US (30 * PS_SECOND)

enum {
	CLIENT,
	MANAGER,
	SHARD
};

static const char *const addresses[PS_IN_PROCESS_NODES] = { "client", "manager", "this process" };

struct embedded {
	struct ps_client_host host;
	struct ps_net *nets[PS_IN_PROCESS_NODES];
	struct ps_manager *manager;
	struct ps_shard *shard;
	int lock;
};

static int
keep_state(struct ps_client_host *host, const char *path, struct ps_error *err)
{
	struct embedded *e = (struct embedded *)host;
	char full[PATH_MAX];

	if (e->lock >= 0)
		close(e->lock);
	e->lock = ps_state_dir_lock(path, full, err);
	if (e->lock < 0)
		return -1;
	ps_manager_set_state_dir(e->manager, full);
	return 0;
}

/* No other process is there to say why the shard or the manager has stopped. */
static int
check(struct ps_client_host *host, struct ps_error *err)
{
	const struct embedded *e = (struct embedded *)host;
	const struct ps_error *failure = ps_shard_health(e->shard).failure;

	if (failure)
		*err = *failure;
	return failure || ps_manager_health(e->manager, err) < 0 ? -1 : 0;
}

static void
free_embedded(struct ps_client_host *host)
{
	struct embedded *e = (struct embedded *)host;

	ps_shard_free(e->shard);
	ps_manager_free(e->manager);
	if (e->nets[0])
		e->nets[0]->free(e->nets[0]);
	if (e->lock >= 0)
		close(e->lock);
	free(e);
}

static int
assemble(struct ps_client **out, struct embedded *e, struct ps_error *err)
{
	uint32_t pid = (uint32_t)getpid();
	struct ps_manager_config manager = { .shape = { .shards = 1, .workers = 1 },
		                             .cluster = ps_unique(),
		                             .date = ps_date_us,
		                             .disk = ps_local_disk() };
	struct ps_shard_config shard = { .manager = addresses[MANAGER],
		                         .address = addresses[SHARD],
		                         .token = ps_unique(),
		                         .pid = pid,
		                         .embedded = true,
		                         .memory_limit = ps_shard_default_memory_limit(),
		                         .pool = ps_process_pool(),
		                         .disk = ps_local_disk() };
	struct ps_client_config client = { .manager = addresses[MANAGER],
		                           .token = ps_unique(),
		                           .pid = pid,
		                           .start_us = START_US,
		                           .clock = ps_now_us,
		                           .host = &e->host };

	if (ps_filters_of_environment(&client.filters, err) < 0 ||
	    ps_in_process_open(e->nets, addresses, err) < 0 ||
	    ps_manager_new(&e->manager, e->nets[MANAGER], &manager, err) < 0)
		return -1;
	e->shard = ps_shard_new(e->nets[SHARD], &shard);
	*out = e->shard ? ps_client_new(e->nets[CLIENT], &client) : NULL;
	return *out ? 0 : ps_fail_memory(err);
}

int
ps_embedded_open(struct ps_client **out, struct ps_error *err)
{
	struct embedded *e = calloc(1, sizeof *e);

	*out = NULL;
	if (!e)
		return ps_fail_memory(err);
	e->host = (struct ps_client_host){ .keep_state = keep_state,
		                           .check = check,
		                           .free = free_embedded };
	e->lock = -1;
	if (assemble(out, e, err) == 0)
		return 0;
	free_embedded(&e->host);
	return -1;
}
