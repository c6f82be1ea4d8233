/* Starting and killing the simulated processes. */
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "fiber.h"
#include "shard/core.h"
#include "sim.h"

#define START_US (60 * PS_SECOND)

static struct process *
new_process(enum role role, uint32_t rank)
{
	struct process *p = allocate(1, sizeof *p);

	if (PS_RESERVE(sim.processes, sim.process_capacity, sim.process_count + 1) < 0)
		must(NULL);
	*p = (struct process){ .role = role,
		               .index = (uint32_t)sim.process_count,
		               .rank = rank,
		               .token = 1 + draw(UINT64_MAX),
		               .alive = true };
	snprintf(p->address, sizeof p->address, role == MANAGER ? "manager-%u" : "shard-%u",
	         role == MANAGER ? sim.cluster_run : p->index);
	net_attach(p);
	return sim.processes[sim.process_count++] = p;
}

struct process *
start_manager(const struct ps_cluster_shape *shape, bool fresh)
{
	struct process *p = new_process(MANAGER, 0);
	struct ps_manager_config config = { .shape = *shape,
		                            .cluster = p->token,
		                            .state = "state",
		                            .state_file = "state/manager",
		                            .fresh = fresh,
		                            .disk = &disk };
	struct ps_error error;

	if (ps_manager_new(&p->manager, &p->net, &config, &error) < 0)
		violation("the manager does not start: %s", error.text);
	return sim.manager = p;
}

struct process *
start_shard(uint32_t id)
{
	struct process *p = new_process(SHARD, id);
	struct ps_shard_config config = { .manager = sim.manager->address,
		                          .address = p->address,
		                          .token = p->token,
		                          .host = p->index,
		                          .pid = p->index,
		                          .id = id,
		                          .memory_limit = UINT64_MAX,
		                          .disk = &disk };

	p->shard = must(ps_shard_new(&p->net, &config));
	if (sim.params.cache_bytes)
		p->shard->cache.limit = sim.params.cache_bytes;
	return p;
}

struct process *
start_client(enum role role, uint32_t rank, void (*run)(void *process))
{
	struct process *p = new_process(role, rank);

	p->fiber = fiber_new(run, p);
	return p;
}

static int64_t
sim_clock(void)
{
	return sim.now_us;
}

struct ps_client *
connect_client(struct process *p)
{
	struct ps_client_config config = { .manager = sim.manager->address,
		                           .token = p->token,
		                           .rank = p->role == WORKER ? p->rank : PS_NOBODY,
		                           .pid = p->index,
		                           .start_us = START_US,
		                           .filters = sim.params.filters,
		                           .clock = sim_clock };

	return must(ps_client_new(&p->net, &config));
}

/* A client unwinds through its error paths, but nothing that it sends gets out. */
void
kill_process(struct process *p)
{
	p->alive = false;
	p->faulted |= !p->draining;
	if (p->fiber && fiber_resume(p->fiber))
		violation("process %u waits though its net has failed", p->index);
	ps_manager_free(p->manager);
	ps_shard_free(p->shard);
	p->fiber = NULL;
	p->manager = NULL;
	p->shard = NULL;
	net_empty_inbox(p);
}

size_t
count_alive(enum role role)
{
	size_t count = 0;

	for (size_t i = 0; i < sim.process_count; i++)
		count += sim.processes[i]->alive && sim.processes[i]->role == role;
	return count;
}

void
cluster_start(const struct ps_cluster_shape *shape)
{
	start_manager(shape, true);
	for (uint32_t id = 0; id < shape->shards; id++)
		start_shard(id);
	for (uint32_t rank = 0; rank < shape->workers; rank++)
		start_client(WORKER, rank, worker_run);
}

void
cluster_end(void)
{
	for (size_t i = 0; i < sim.process_count; i++)
		kill_process(sim.processes[i]);
	net_clear();
	for (size_t i = 0; i < sim.process_count; i++)
		free(sim.processes[i]);
	free(sim.processes);
	sim.processes = NULL;
	sim.process_count = sim.process_capacity = 0;
	sim.cluster_run++;
}
