/* The faults that are injected into a cluster and its job. */
#include "client/admin/control.h"
#include "sim.h"

#define LONGEST_US (100 * PS_SECOND) /* beyond every time-out that there is */

enum {
	MAX_SHARDS = 7
};

static struct process *
pick(enum role role)
{
	struct process *chosen = NULL;
	uint64_t seen = 0;

	for (size_t i = 0; i < sim.process_count; i++) {
		struct process *p = sim.processes[i];

		if (p->alive && p->role == role && !p->draining && draw(++seen) == 0)
			chosen = p;
	}
	return chosen;
}

static size_t
shards_staying(void)
{
	size_t count = 0;

	for (size_t i = 0; i < sim.process_count; i++)
		count += sim.processes[i]->shard && !sim.processes[i]->draining;
	return count;
}

static void
report_death(void *process)
{
	struct process *p = process;
	const struct process *dead = sim.processes[p->rank];
	struct ps_client *client = connect_client(p);
	struct ps_error ignored; /* silence tells the manager the same */

	ps_cluster_report_exit(client, dead->role == SHARD ? PS_ROLE_SHARD : PS_ROLE_WORKER,
	                       dead->rank, "was killed", dead->index, NULL, &ignored);
	ps_disconnect(client);
}

/* Watch for the end, as ps-run does: it takes a job that ends without a failure for finished. */
static void
order_stop(void *process)
{
	struct ps_client *client = connect_client(process);
	struct ps_cluster_status status;
	struct ps_error ignored;
	bool active = ps_job_stop(client, &ignored) == 0;

	while (active && ps_cluster_status(client, false, &status, &ignored) == 0) {
		active = status.job_active;
		if (!active && strcmp(status.phase, "done") != 0 && !status.failure[0])
			violation("the job is %s, and its status has no failure", status.phase);
		ps_cluster_status_free(&status);
	}
	ps_disconnect(client);
}

static bool
kill_and_report(struct process *p)
{
	if (!p)
		return false;
	trace("process %u is killed", p->index);
	p->was_killed = true;
	kill_process(p);
	if (p->rank != PS_NOBODY && chance(0.5))
		start_client(REPORTER, p->index, report_death);
	return true;
}

static bool
kill_shard(void)
{
	/* With no replicas it ends the job, so it is rare. */
	if (shards_staying() < 2 || (sim.params.shape.replicas == 0 && chance(0.8)))
		return false;
	return kill_and_report(pick(SHARD));
}

static bool
kill_worker(void)
{
	return kill_and_report(pick(chance(0.2) ? LOADER : WORKER));
}

static int64_t
draw_duration(int64_t usual_us, enum counter rarely)
{
	if (!chance(0.06))
		return (int64_t)draw((uint64_t)usual_us);
	sim.had_long_fault = true;
	sim.counts[rarely]++;
	return (int64_t)draw(chance(0.6) ? LONGEST_US / 5 : LONGEST_US);
}

static bool
kill_manager(void)
{
	int64_t until_us = sim.now_us + draw_duration(2 * PS_SECOND, LONG_ABSENCE);

	kill_process(sim.manager);
	while (net_step(until_us))
		continue;
	reap_shards();
	start_manager(&sim.params.shape, false);
	return true;
}

static bool
add_shard(void)
{
	return shards_staying() < PS_MAX(MAX_SHARDS, sim.params.shape.shards + 1) &&
	       start_shard(PS_NOBODY);
}

static bool
drain_shard(void)
{
	struct process *p = pick(SHARD);

	if (shards_staying() < sim.params.shape.replicas + 2)
		return false;
	trace("process %u drains", p->index);
	p->draining = true;
	ps_shard_drain(p->shard);
	return true;
}

static bool
add_worker(void)
{
	return !job_over && start_client(WORKER, PS_NOBODY, worker_run);
}

/* Around the time after which a member counts as silent, now and then as dead, or any time. */
static struct process *
pick_victim(int64_t *until_us)
{
	static const enum role roles[] = { SHARD,  SHARD, SHARD,  WORKER,
		                           WORKER, ADDER, LOADER, MANAGER };
	struct process *p = pick(roles[draw(PS_COUNT(roles))]);
	bool may_die = p && (p->joined || p->role == SHARD);

	if (p) {
		*until_us = sim.now_us +
		            draw_duration((may_die && chance(0.2) ? 9 : 3) * PS_SECOND, LONG_PAUSE);
		p->faulted = true;
		trace("process %u has a fault until %.3f", p->index, (double)*until_us / PS_SECOND);
	}
	return p;
}

static bool
freeze(void)
{
	int64_t until_us;
	struct process *p = pick_victim(&until_us);

	if (p)
		p->frozen_until_us = PS_MAX(p->frozen_until_us, until_us);
	return p != NULL;
}

/* Cut a process off, in one direction or both.  Or cut a shard and a client off from the manager
 * alone, so that they go on with a view that the others have left behind. */
static bool
partition(void)
{
	int64_t until_us;
	struct process *p = pick_victim(&until_us), *companion;
	uint64_t kind = draw(6);

	if (!p)
		return false;
	if (kind >= 3 && p->role == SHARD) {
		p->isolated_until_us = until_us;
		if ((companion = pick(chance(0.6) ? ADDER : WORKER)))
			companion->isolated_until_us = until_us;
		return true;
	}
	if (kind != 1)
		p->no_receive_until_us = until_us;
	if (kind != 2)
		p->no_send_until_us = until_us;
	return true;
}

static bool
stop_job(void)
{
	stop_ordered = !job_over && sim.params.checkpoint_steps && chance(0.3);
	return stop_ordered && start_client(REPORTER, 0, order_stop);
}

static bool
cut_power(void)
{
	return power_lost = sim.params.checkpoint_steps && chance(0.3);
}

void
inject_fault(void)
{
	static bool (*const faults[FAULT_KINDS])(void) = {
		[SHARD_KILLED] = kill_shard,
		[WORKER_KILLED] = kill_worker,
		[MANAGER_KILLED] = kill_manager,
		[SHARD_ADDED] = add_shard,
		[SHARD_DRAINED] = drain_shard,
		[WORKER_ADDED] = add_worker,
		[FROZEN] = freeze,
		[PARTITIONED] = partition,
		[JOB_STOPPED] = stop_job,
		[ALL_KILLED] = cut_power,
	};
	enum counter kind;

	do
		kind = chance(0.2) ? PARTITIONED : draw(stop_ordered ? JOB_STOPPED : FAULT_KINDS);
	while (!faults[kind]());
	trace("fault: %s", counter_names[kind]);
	sim.counts[kind]++;
}
