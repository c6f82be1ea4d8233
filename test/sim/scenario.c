/* One seed's scenario: run the job through its faults, resume it if need be, and check the end. */
#include <stdlib.h>

#include "shard/core.h"
#include "sim.h"

#define LONGEST_US (1800 * PS_SECOND)
#define RECOVERY_US (90 * PS_SECOND)  /* more than a job waits for its workers */
#define NO_WORKER_US (14 * PS_SECOND) /* ps-faults(7): 6 to give a worker up, 8 for a successor */
#define MAX_VIEWS (sim.params.faults ? 3000U : UINT32_MAX)
#define POLL_US (20 * PS_MILLISECOND)

bool stop_ordered, power_lost, job_over;

static struct {
	struct ps_placement *ranges; /* as last seen */
	uint32_t generation;
	uint64_t version;
	bool adders_started, phase_fault_done, had_loss;
	int64_t fault_us;
	uint32_t faults;
} scenario;

static const struct ps_view *
view(void)
{
	return ps_manager_view(sim.manager->manager);
}

static struct process *
shard_process(uint32_t id)
{
	return sim.processes[strtoul(strchr(view()->shards[id].address, '-') + 1, NULL, 10)];
}

/* A freeze no longer counts once the process has woken from it. */
static int64_t
fault_until_us(const struct process *p)
{
	return PS_MAX(PS_MAX(p->frozen_until_us, p->isolated_until_us),
	              PS_MAX(p->no_receive_until_us, p->no_send_until_us));
}

static bool
has_active_fault(const struct process *p)
{
	return fault_until_us(p) > sim.now_us;
}

static bool
net_is_reliable(void)
{
	return sim.params.loss == 0 && sim.params.delays == 0;
}

/* Faults in a row can keep every worker from the manager for longer than any one does. */
static bool
is_expected_abandonment(const struct ps_error *error)
{
	return (strstr(error->text, "no other came") || strstr(error->text, "no other has")) &&
	       (sim.had_long_fault || PS_MAX(sim.longest_worker_silence_us,
	                                     sim.now_us - sim.worker_heard_us) >= NO_WORKER_US);
}

static bool
mentions(const struct ps_error *error, const char *words)
{
	return strstr(error->text, words);
}

/* Whether the scenario gave cause for this failure of the job. */
static bool
is_expected_failure(const struct ps_error *error)
{
	bool start_was_hard = sim.had_early_fault || !net_is_reliable();

	return is_expected_abandonment(error) || (stop_ordered && mentions(error, "was stopped")) ||
	       (sim.had_long_fault && mentions(error, "no manager answers")) ||
	       (start_was_hard &&
	        (mentions(error, "before the job has started") || mentions(error, "never came") ||
	         mentions(error, "before the cluster had started") ||
	         mentions(error, "without joining")));
}

/* A client may give up only for a cause that the scenario gave it. */
void
client_failed(const struct process *p, const struct ps_error *error)
{
	bool cut_off = p->faulted || p->isolated_until_us || sim.params.overlapping_faults ||
	               !net_is_reliable();

	if (!p->alive)
		return;
	trace("process %u fails: %s", p->index, error->text);
	if (mentions(error, "no copy left") || is_expected_failure(error) ||
	    ((cut_off || sim.had_long_fault) && mentions(error, "has stopped answering")))
		return;
	if (sim.had_long_fault &&
	    (mentions(error, "cannot be reached") || mentions(error, "dropped") ||
	     mentions(error, "may have been replaced")))
		return;
	violation("process %u fails: %s", p->index, error->text);
}

static bool
is_same_chain(const struct ps_placement *a, const struct ps_placement *b)
{
	return a->count == b->count && a->joiner == b->joiner && a->sealed == b->sealed &&
	       memcmp(a->copies, b->copies, a->count * sizeof *a->copies) == 0;
}

/* A range may fall short of copies only by losing one that failed or, on a bad net, seemed to. */
static void
compare_placement(uint32_t range, const struct ps_placement *old, const struct ps_placement *now)
{
	if (now->epoch < old->epoch || (now->epoch == old->epoch && !is_same_chain(old, now)))
		violation("range %u changes, and its epoch goes from %u to %u", range, old->epoch,
		          now->epoch);
	sim.counts[PRIMARY_CHANGED] += old->count && now->count && old->copies[0] != now->copies[0];
	for (uint32_t i = 0; now->count <= view()->replicas && i < old->count; i++) {
		struct process *p = shard_process(old->copies[i]);

		if (ps_placement_find(now, old->copies[i]) >= 0)
			continue;
		trace("range %u loses process %u, and has %u copies", range, p->index, now->count);
		if (now->count == 0 && !p->was_killed)
			violation("range %u loses its last copy, whose shard was not killed",
			          range);
		if (p->faulted)
			continue;
		/* A replica that has yet to get its first view cannot answer its primary. */
		if (net_is_reliable() && !sim.params.overlapping_faults &&
		    !(sim.had_early_fault && sim.manager->faulted))
			violation("range %u is short of copies for dropping a sound one", range);
		p->faulted = true;
	}
}

static void
check_view(void)
{
	const struct ps_view *v = view();
	size_t size = sizeof *v->ranges << v->range_bits;

	if (v->version < scenario.version)
		violation("the view's version goes back");
	if (v->version == scenario.version)
		return;
	for (uint32_t i = 0; scenario.generation == v->generation && i < ps_view_ranges(v); i++)
		compare_placement(i, &scenario.ranges[i], &v->ranges[i]);
	sim.counts[RANGE_RETURNED] +=
	    scenario.had_loss && !v->loss[0] && scenario.generation == v->generation;
	scenario.had_loss = v->loss[0];
	if (v->version > MAX_VIEWS)
		violation("the view changes without end");
	scenario.version = v->version;
	scenario.generation = v->generation;
	scenario.ranges = memcpy(must(realloc(scenario.ranges, size)), v->ranges, size);
	trace("view %lu: job %u %s", (unsigned long)v->version, v->job.number,
	      ps_phase_name(v->job.phase));
}

static bool
ranges_are_replicated(size_t shards)
{
	const struct ps_view *v = view();

	for (const struct ps_placement *r = v->ranges; r < v->ranges + ps_view_ranges(v); r++) {
		if (r->count != PS_MIN(v->replicas + 1, shards) || r->joiner != PS_NOBODY ||
		    r->sealed)
			return false;
		for (uint32_t i = 0; i < r->count; i++)
			if (!shard_process(r->copies[i])->alive)
				return false;
	}
	return true;
}

/* Whether the shards that a range needs are no more. */
static bool
is_lost_for_good(void)
{
	const struct ps_view *v = view();

	for (const struct ps_placement *r = v->ranges; r < v->ranges + ps_view_ranges(v); r++) {
		bool has_copy = false;

		for (uint32_t i = 0; i < r->count; i++)
			has_copy |= shard_process(r->copies[i])->alive;
		if (!has_copy)
			return true;
	}
	return false;
}

static bool
has_taken_updates(const struct ps_shard *shard)
{
	for (uint32_t i = 0; i < shard->replica_count; i++)
		if (shard->replicas[i]->range.steps > 0 ||
		    shard->replicas[i]->range.pusher_count > 0)
			return true;
	return false;
}

/* End those that would exit by themselves.  One that is told to drain may give up. */
void
reap_shards(void)
{
	for (size_t i = 0; i < sim.process_count; i++) {
		struct process *p = sim.processes[i];
		struct ps_shard_health health =
		    p->shard ? ps_shard_health(p->shard) : (struct ps_shard_health){ 0 };

		if (health.failure)
			violation("shard %u fails: %s", health.id, health.failure->text);
		if (health.is_abandoned && !p->draining && has_taken_updates(p->shard))
			violation("shard %u gives up its tables for want of a manager", health.id);
		p->was_killed |= health.is_abandoned;
		p->faulted |= health.is_abandoned;
		if (health.finished || health.is_abandoned)
			kill_process(p);
	}
}

static bool
is_taken_for_dead(const struct process *shard)
{
	uint32_t id = ps_shard_health(shard->shard).id;

	return id < view()->shard_count && view()->shards[id].state == PS_MEMBER_DEAD;
}

/* Return whether every range has all its copies on sound shards. */
static bool
is_recovered(void)
{
	bool healthy = true;
	size_t shards = 0;

	reap_shards();
	for (size_t i = 0; i < sim.process_count; i++) {
		const struct process *p = sim.processes[i];

		healthy &= !p->shard || !is_taken_for_dead(p);
		healthy &= !p->alive || (!has_active_fault(p) &&
		                         (!p->draining || ps_shard_health(p->shard).drain_stuck));
		shards += p->shard && !p->draining;
	}
	return healthy && !view()->loss[0] && ranges_are_replicated(PS_MAX(shards, 1));
}

static bool
enters_fault_phase(void)
{
	return sim.params.fault_phase && !scenario.phase_fault_done &&
	       view()->job.phase == sim.params.fault_phase;
}

static void
run_for(int64_t duration_us)
{
	int64_t until_us = sim.now_us + duration_us;
	struct ps_error error;

	for (const struct process *p; (p = net_step(until_us));) {
		if (p != sim.manager)
			continue;
		if (ps_manager_health(p->manager, &error) < 0)
			violation("the manager fails: %s", error.text);
		check_view();
		/* A new worker that is too late would start the job again. */
		for (size_t i = 0;
		     view()->job.phase >= PS_PHASE_DONE && !job_over && i < sim.process_count; i++)
			if (sim.processes[i]->role == WORKER && !sim.processes[i]->joined &&
			    sim.processes[i]->rank == PS_NOBODY)
				kill_process(sim.processes[i]);
		job_over |= view()->job.phase >= PS_PHASE_DONE;
		if (enters_fault_phase())
			break;
	}
	if (sim.now_us > LONGEST_US)
		violation("it hangs, with the job %s", ps_phase_name(view()->job.phase));
}

/* Most phases are over in a moment, and a fault at a random time would seldom meet them. */
static void
inject_phase_fault(void)
{
	enum ps_phase phase = sim.params.fault_phase;

	scenario.phase_fault_done = true;
	run_for((int64_t)draw(phase == PS_PHASE_WRITING ? 12 * PS_MILLISECOND : PS_MILLISECOND));
	sim.params.overlapping_faults |= phase > PS_PHASE_RUNNING && !is_recovered();
	sim.had_early_fault = phase < PS_PHASE_RUNNING;
	sim.counts[phase < PS_PHASE_RUNNING ? FAULT_STARTING
	           : phase < PS_PHASE_DONE  ? FAULT_SAVING
	                                    : FAULT_ENDING]++;
	inject_fault();
}

static void
start_users(void)
{
	for (uint32_t i = 0; i < sim.params.adders; i++)
		start_client(ADDER, PS_NOBODY, adder_run);
	if (sim.params.has_loader)
		start_client(LOADER, PS_NOBODY, loader_run);
}

static void
drive_scenario(void)
{
	bool recovered = is_recovered();

	if (enters_fault_phase()) {
		inject_phase_fault();
		return;
	}
	if (view()->job.phase < PS_PHASE_RUNNING || job_over)
		return;
	if (!scenario.adders_started && sim.cluster_run == 0)
		start_users();
	scenario.adders_started = true;
	if (count_alive(WORKER) == 0)
		start_client(WORKER, PS_NOBODY, worker_run);
	if (scenario.faults == sim.params.faults || sim.now_us < scenario.fault_us ||
	    !(recovered || sim.params.overlapping_faults))
		return;
	scenario.faults++;
	inject_fault();
	scenario.fault_us = sim.now_us + (int64_t)draw(PS_SECOND);
}

/* The shards that held a lost range must all have failed, or seemed to. */
static bool
is_expected_loss(const struct ps_error *failure)
{
	size_t faulted = 0, shards = 0;

	for (size_t i = 0; i < sim.process_count; i++) {
		faulted += sim.processes[i]->role == SHARD && sim.processes[i]->faulted;
		shards += sim.processes[i]->role == SHARD;
	}
	/* While a checkpoint loads, each range has one copy. */
	return mentions(failure, "no copy left") &&
	       faulted >= (sim.had_early_fault ? 1 : PS_MIN(view()->replicas + 1, shards));
}

static const struct ps_error *
job_failure(void)
{
	return view()->job.number == 1 ? &view()->job.failure : &view()->previous_failure;
}

/* Users' tables outlast the job, however it has ended. */
static void
verify(void *process)
{
	struct ps_client *client = connect_client(process);

	if (!job_failure()->kind)
		workers_verify(client);
	if (sim.cluster_run == 0) {
		adders_verify(client);
		loader_verify(client);
	}
	ps_disconnect(client);
}

static bool
is_quiescent(void)
{
	const struct ps_view *v = view();
	/* Where a round trip takes over a second, some shard may always be silent. */
	bool is_healthy = is_recovered() || 2 * sim.params.delay_us > PS_SECOND;

	for (uint32_t i = 0; i < v->table_count; i++)
		if (v->tables[i].is_staged)
			return false;
	return count_alive(WORKER) + count_alive(ADDER) + count_alive(LOADER) == 0 &&
	       (is_healthy || is_lost_for_good());
}

static void
await_quiescence(void)
{
	for (int64_t last_fault_us = sim.now_us; !is_quiescent(); run_for(POLL_US)) {
		for (size_t i = 0; i < sim.process_count; i++)
			if (has_active_fault(sim.processes[i]))
				last_fault_us = sim.now_us;
		if (sim.now_us > last_fault_us + RECOVERY_US)
			violation("the job is over, and the cluster does not come to rest");
	}
}

/* The job has finished if and only if its model is in place, unless a fault may have kept the
 * writer from telling the manager. */
static void
check_job_outcome(void)
{
	const struct ps_error *failure = job_failure();

	if (!failure->kind && !sim.writer)
		violation("the job has finished, and there is no model");
	if (failure->kind && sim.writer && !sim.writer_was_lost &&
	    fault_until_us(sim.writer) <= sim.written_us && !is_expected_abandonment(failure))
		violation("the model is in place, and the job fails: %s", failure->text);
	if (failure->kind && !is_expected_loss(failure) && !is_expected_failure(failure))
		violation("the job fails: %s", failure->text);
}

/* Return whether the job finished. */
static bool
run_cluster(void)
{
	job_over = stop_ordered = power_lost = false;
	scenario.adders_started = scenario.had_loss = false;
	scenario.generation = 0;
	scenario.version = 0;
	sim.had_long_fault = sim.had_early_fault = false;
	sim.writer = NULL;
	sim.writer_was_lost = false;
	sim.longest_worker_silence_us = 0;
	sim.worker_heard_us = sim.now_us;
	cluster_start(&sim.params.shape);
	while (!job_over && !power_lost) {
		run_for(POLL_US);
		drive_scenario();
		/* With no member left the manager decides nothing, and nobody waits for it. */
		power_lost |= count_alive(SHARD) + count_alive(WORKER) == 0;
	}
	if (power_lost)
		return false;
	await_quiescence();
	check_job_outcome();
	if (is_lost_for_good()) {
		sim.counts[RANGE_LOST]++;
	} else {
		start_client(ADDER, PS_NOBODY, verify);
		while (count_alive(ADDER))
			run_for(POLL_US);
	}
	return !job_failure()->kind;
}

void
run_scenario(void)
{
	struct ps_cluster_shape *shape = &sim.params.shape;

	workers_prepare();
	adders_prepare();
	loader_prepare();
	while (!run_cluster() || (sim.params.checkpoint_steps && chance(0.1))) {
		trace("everything starts again");
		cluster_end();
		disk_lose_unsynced();
		shape->shards = shape->replicas + 1 + (uint32_t)draw(3);
		shape->workers = 1 + (uint32_t)draw(3);
		sim.params.passes += chance(0.3);
		sim.counts[RESUMED]++;
	}
	cluster_end();
	disk_clear();
	workers_clear();
	free(scenario.ranges);
	memset(&scenario, 0, sizeof scenario);
}
