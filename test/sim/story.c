/* One seed's story: run the job through its faults, resume it if need be, and judge the end. */
#include <stdlib.h>

#include "shard/core.h"
#include "world.h"

#define LONGEST_US (1800 * PS_SECOND)
#define MENDING_US (90 * PS_SECOND)  /* more than a job waits for its workers */
#define UNMANNED_US (14 * PS_SECOND) /* ps-faults(7): 6 to give a worker up, 8 for an heir */
#define MOST_VIEWS (world.plan.faults ? 3000U : UINT32_MAX)
#define LOOK_US (20 * PS_MILLISECOND)

bool stop_ordered, power_cut, job_over;

static struct {
	struct ps_placement *ranges; /* as last seen */
	uint32_t generation;
	uint64_t version;
	bool adders_started, phase_struck, had_loss;
	int64_t fault_us;
	uint32_t faults;
} story;

static const struct ps_view *
view(void)
{
	return ps_manager_view(world.manager->manager);
}

static struct process *
shard_process(uint32_t id)
{
	return world.processes[strtoul(strchr(view()->shards[id].address, '-') + 1, NULL, 10)];
}

static int64_t
struck_until_us(const struct process *p)
{
	return PS_MAX(PS_MAX(p->frozen_until_us, p->outcast_until_us),
	              PS_MAX(p->deaf_until_us, p->mute_until_us));
}

static bool
is_struck(const struct process *p)
{
	return struck_until_us(p) > world.now_us;
}

static bool
net_is_kind(void)
{
	return world.plan.loss == 0 && world.plan.lateness == 0;
}

/* Faults in a row can keep every worker from the manager for longer than any one does. */
static bool
is_due_abandonment(const struct ps_error *error)
{
	return (strstr(error->text, "no other came") || strstr(error->text, "no other has")) &&
	       (world.was_long_struck ||
	        PS_MAX(world.unmanned_us, world.now_us - world.worker_heard_us) >= UNMANNED_US);
}

static bool
says(const struct ps_error *error, const char *words)
{
	return strstr(error->text, words);
}

/* Whether the story gave cause for this failure of the job. */
static bool
is_due_failure(const struct ps_error *error)
{
	bool start_was_hard = world.was_struck_early || !net_is_kind();

	return is_due_abandonment(error) || (stop_ordered && says(error, "was stopped")) ||
	       (world.was_long_struck && says(error, "no manager answers")) ||
	       (start_was_hard &&
	        (says(error, "before the job has started") || says(error, "never came") ||
	         says(error, "before the cluster had started") || says(error, "without joining")));
}

/* A client may give up only for a cause that the story gave it. */
void
client_failed(const struct process *p, const struct ps_error *error)
{
	bool cut_off = p->disturbed || p->outcast_until_us || world.plan.reckless || !net_is_kind();

	if (!p->alive)
		return;
	trace("process %u fails: %s", p->index, error->text);
	if (says(error, "no copy left") || is_due_failure(error) ||
	    ((cut_off || world.was_long_struck) && says(error, "has stopped answering")))
		return;
	if (world.was_long_struck && (says(error, "cannot be reached") || says(error, "dropped") ||
	                              says(error, "may have been replaced")))
		return;
	violation("process %u fails: %s", p->index, error->text);
}

/* A range may fall short of copies only by losing one that failed or, on a bad net, seemed to. */
static void
compare_placement(uint32_t range, const struct ps_placement *old, const struct ps_placement *now)
{
	world.happenings[PRIMARY_CHANGED] +=
	    old->count && now->count && old->copies[0] != now->copies[0];
	for (uint32_t i = 0; now->count <= view()->replicas && i < old->count; i++) {
		struct process *p = shard_process(old->copies[i]);

		if (ps_placement_find(now, old->copies[i]) >= 0)
			continue;
		trace("range %u loses process %u, and has %u copies", range, p->index, now->count);
		if (now->count == 0 && !p->was_killed)
			violation("range %u loses its last copy, whose shard was not killed",
			          range);
		if (p->disturbed)
			continue;
		/* A replica that has yet to get its first view cannot answer its primary. */
		if (net_is_kind() && !world.plan.reckless &&
		    !(world.was_struck_early && world.manager->disturbed))
			violation("range %u is short of copies for dropping a sound one", range);
		p->disturbed = true;
	}
}

static void
watch_view(void)
{
	const struct ps_view *v = view();
	size_t size = sizeof *v->ranges << v->range_bits;

	if (v->version == story.version)
		return;
	for (uint32_t i = 0; story.generation == v->generation && i < ps_view_ranges(v); i++)
		compare_placement(i, &story.ranges[i], &v->ranges[i]);
	world.happenings[RANGE_RETURNED] +=
	    story.had_loss && !v->loss[0] && story.generation == v->generation;
	story.had_loss = v->loss[0];
	if (v->version > MOST_VIEWS)
		violation("the view changes without end");
	story.version = v->version;
	story.generation = v->generation;
	story.ranges = memcpy(must(realloc(story.ranges, size)), v->ranges, size);
	trace("view %lu: job %u %s", (unsigned long)v->version, v->job.number,
	      ps_phase_name(v->job.phase));
}

static bool
ranges_are_whole(size_t shards)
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
	for (uint32_t i = 0; i < shard->held_count; i++)
		if (shard->held[i]->range.steps > 0 || shard->held[i]->range.pusher_count > 0)
			return true;
	return false;
}

/* End those that would exit by themselves.  One that is told to drain may give up. */
void
retire_shards(void)
{
	for (size_t i = 0; i < world.process_count; i++) {
		struct process *p = world.processes[i];
		struct ps_shard_health health =
		    p->shard ? ps_shard_health(p->shard) : (struct ps_shard_health){ 0 };

		if (health.failure)
			violation("shard %u fails: %s", health.id, health.failure->text);
		if (health.is_abandoned && !p->draining && has_taken_updates(p->shard))
			violation("shard %u gives up its tables for want of a manager", health.id);
		p->was_killed |= health.is_abandoned;
		p->disturbed |= health.is_abandoned;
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
survey(void)
{
	bool calm = true;
	size_t shards = 0;

	retire_shards();
	for (size_t i = 0; i < world.process_count; i++) {
		const struct process *p = world.processes[i];

		calm &= !p->shard || !is_taken_for_dead(p);
		calm &= !p->alive ||
		        (!is_struck(p) && (!p->draining || ps_shard_health(p->shard).drain_stuck));
		shards += p->shard && !p->draining;
	}
	return calm && !view()->loss[0] && ranges_are_whole(PS_MAX(shards, 1));
}

static bool
enters_struck_phase(void)
{
	return world.plan.struck_phase && !story.phase_struck &&
	       view()->job.phase == world.plan.struck_phase;
}

static void
run_for(int64_t duration_us)
{
	int64_t until_us = world.now_us + duration_us;
	struct ps_error error;

	for (const struct process *p; (p = net_step(until_us));) {
		if (p != world.manager)
			continue;
		if (ps_manager_health(p->manager, &error) < 0)
			violation("the manager fails: %s", error.text);
		watch_view();
		/* A newcomer that is too late would start the job again. */
		for (size_t i = 0;
		     view()->job.phase >= PS_PHASE_DONE && !job_over && i < world.process_count;
		     i++)
			if (world.processes[i]->role == WORKER && !world.processes[i]->seated &&
			    world.processes[i]->rank == PS_NOBODY)
				kill_process(world.processes[i]);
		job_over |= view()->job.phase >= PS_PHASE_DONE;
		if (enters_struck_phase())
			break;
	}
	if (world.now_us > LONGEST_US)
		violation("it hangs, with the job %s", ps_phase_name(view()->job.phase));
}

/* Most phases are over in a moment, and a fault at a random time would seldom meet them. */
static void
strike_phase(void)
{
	enum ps_phase phase = world.plan.struck_phase;

	story.phase_struck = true;
	run_for((int64_t)draw(phase == PS_PHASE_WRITING ? 12 * PS_MILLISECOND : PS_MILLISECOND));
	world.plan.reckless |= phase > PS_PHASE_RUNNING && !survey();
	world.was_struck_early = phase < PS_PHASE_RUNNING;
	world.happenings[phase < PS_PHASE_RUNNING ? STRUCK_STARTING
	                 : phase < PS_PHASE_DONE  ? STRUCK_SAVING
	                                          : STRUCK_ENDING]++;
	inject_fault();
}

static void
start_users(void)
{
	for (uint32_t i = 0; i < world.plan.adders; i++)
		start_client(ADDER, PS_NOBODY, adder_run);
	if (world.plan.has_loader)
		start_client(LOADER, PS_NOBODY, loader_run);
}

static void
disturb(void)
{
	bool mended = survey();

	if (enters_struck_phase()) {
		strike_phase();
		return;
	}
	if (view()->job.phase < PS_PHASE_RUNNING || job_over)
		return;
	if (!story.adders_started && world.era == 0)
		start_users();
	story.adders_started = true;
	if (count_alive(WORKER) == 0)
		start_client(WORKER, PS_NOBODY, learner_run);
	if (story.faults == world.plan.faults || world.now_us < story.fault_us ||
	    !(mended || world.plan.reckless))
		return;
	story.faults++;
	inject_fault();
	story.fault_us = world.now_us + (int64_t)draw(PS_SECOND);
}

/* The shards that held a lost range must all have failed, or seemed to. */
static bool
loss_was_due(const struct ps_error *failure)
{
	size_t disturbed = 0, shards = 0;

	for (size_t i = 0; i < world.process_count; i++) {
		disturbed += world.processes[i]->role == SHARD && world.processes[i]->disturbed;
		shards += world.processes[i]->role == SHARD;
	}
	/* While a checkpoint loads, each range has one copy. */
	return says(failure, "no copy left") &&
	       disturbed >= (world.was_struck_early ? 1 : PS_MIN(view()->replicas + 1, shards));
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
		learner_verify(client);
	if (world.era == 0) {
		adders_verify(client);
		loader_verify(client);
	}
	ps_disconnect(client);
}

static bool
is_at_rest(void)
{
	const struct ps_view *v = view();
	/* Where a round trip takes over a second, some shard may always be silent. */
	bool is_calm = survey() || 2 * world.plan.delay_us > PS_SECOND;

	for (uint32_t i = 0; i < v->table_count; i++)
		if (v->tables[i].is_staged)
			return false;
	return count_alive(WORKER) + count_alive(ADDER) + count_alive(LOADER) == 0 &&
	       (is_calm || is_lost_for_good());
}

static void
await_rest(void)
{
	for (int64_t struck_us = world.now_us; !is_at_rest(); run_for(LOOK_US)) {
		for (size_t i = 0; i < world.process_count; i++)
			if (is_struck(world.processes[i]))
				struck_us = world.now_us;
		if (world.now_us > struck_us + MENDING_US)
			violation("the job is over, and the cluster does not come to rest");
	}
}

/* The job has finished if and only if its model is in place, unless nobody could be told. */
static void
judge_job(void)
{
	const struct ps_error *failure = job_failure();

	if (!failure->kind && !world.writer)
		violation("the job has finished, and there is no model");
	if (failure->kind && world.writer && !world.writer_was_lost &&
	    struck_until_us(world.writer) <= world.written_us && !is_due_abandonment(failure))
		violation("the model is in place, and the job fails: %s", failure->text);
	if (failure->kind && !loss_was_due(failure) && !is_due_failure(failure))
		violation("the job fails: %s", failure->text);
}

/* Return whether the job finished. */
static bool
run_era(void)
{
	job_over = stop_ordered = power_cut = false;
	story.adders_started = story.had_loss = false;
	story.generation = 0;
	story.version = 0;
	world.was_long_struck = world.was_struck_early = false;
	world.writer = NULL;
	world.writer_was_lost = false;
	world.unmanned_us = 0;
	world.worker_heard_us = world.now_us;
	cluster_start(&world.plan.shape);
	while (!job_over && !power_cut) {
		run_for(LOOK_US);
		disturb();
		/* A manager that hears nobody decides nothing, and nobody is left to wait for it.
		 */
		power_cut |= count_alive(SHARD) + count_alive(WORKER) == 0;
	}
	if (power_cut)
		return false;
	await_rest();
	judge_job();
	if (is_lost_for_good()) {
		world.happenings[RANGE_LOST]++;
	} else {
		start_client(ADDER, PS_NOBODY, verify);
		while (count_alive(ADDER))
			run_for(LOOK_US);
	}
	return !job_failure()->kind;
}

void
play_story(void)
{
	struct ps_cluster_shape *shape = &world.plan.shape;

	learner_prepare();
	adders_prepare();
	loader_prepare();
	while (!run_era() || (world.plan.checkpoint_steps && chance(0.1))) {
		trace("everything starts again");
		cluster_end();
		disk_lose_unsynced();
		shape->shards = shape->replicas + 1 + (uint32_t)draw(3);
		shape->workers = 1 + (uint32_t)draw(3);
		world.plan.passes += chance(0.3);
		world.happenings[RESUMED]++;
	}
	cluster_end();
	disk_clear();
	learner_clear();
	free(story.ranges);
	memset(&story, 0, sizeof story);
}
