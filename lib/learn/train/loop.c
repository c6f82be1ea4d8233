/* The event loop, which runs whatever lanes the job gives this worker. */
#include "learn/step/options.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/thread.h"
#include "learn/step/lane.h"
#include "learn/tutor.h"

enum {
	IDLE_MS = 100 /* how often the hooks are called when nothing happens */
};

struct held_lane {
	uint32_t lane;
	void *runner;
};

struct loop {
	struct ps_trainer trainer;
	const struct ps_driver *driver;
	struct held_lane *held;
	size_t held_count, held_capacity;
	bool stopping, saved_for_stop, written;
	bool withdraws; /* the job can go on without this worker */
};

unsigned
ps_trainer_cores(const struct ps_trainer *t)
{
	return t->options->plan.threads ? t->options->plan.threads : ps_default_threads();
}

static struct held_lane *
find_lane(const struct loop *l, uint32_t lane)
{
	for (size_t i = 0; i < l->held_count; i++)
		if (l->held[i].lane == lane)
			return &l->held[i];
	return NULL;
}

static int
take_lane(struct loop *l, const struct ps_event *grant, struct ps_error *err)
{
	struct held_lane *held = find_lane(l, grant->lane);

	if (!held) {
		if (PS_RESERVE(l->held, l->held_capacity, l->held_count + 1) < 0)
			return ps_fail_memory(err);
		held = &l->held[l->held_count];
		*held =
		    (struct held_lane){ grant->lane, l->driver->open(&l->trainer, grant->lane) };
		if (!held->runner)
			return ps_fail_memory(err);
		l->held_count++;
	}
	return l->driver->seek(held->runner, grant, err);
}

static void
drop_lane(struct loop *l, struct held_lane *held)
{
	l->driver->close(held->runner);
	*held = l->held[--l->held_count];
}

static int
write_results(struct loop *l, const struct ps_cursor *total, struct ps_error *err)
{
	if (ps_trainer_write(&l->trainer, total, err) < 0)
		return -1;
	l->written = true;
	return ps_job_written(l->trainer.client, err);
}

static int
act_on(struct loop *l, const struct ps_event *event, struct ps_error *err)
{
	struct held_lane *held;

	switch (event->kind) {
	case PS_EVENT_LANE:
		return take_lane(l, event, err);
	case PS_EVENT_WRITE:
		return write_results(l, &event->cursor, err);
	case PS_EVENT_LOST:
	case PS_EVENT_STEP_DONE:
		held = find_lane(l, event->lane);
		if (held && event->kind == PS_EVENT_LOST)
			drop_lane(l, held);
		else if (held)
			l->driver->answered(held->runner);
		return 0;
	default:
		return 0;
	}
}

/* The lane with the lowest clock of those that can compute, or NULL. */
static void *
most_urgent(const struct loop *l)
{
	void *best = NULL;
	uint64_t lowest = 0, clock;

	for (size_t i = 0; i < l->held_count; i++)
		if (l->driver->ready(l->held[i].runner, &clock) && (!best || clock < lowest)) {
			best = l->held[i].runner;
			lowest = clock;
		}
	return best;
}

/* Send all that can go, so that it travels while one batch is computed. */
static int
run_lanes(struct loop *l, struct ps_error *err)
{
	void *runner;

	for (size_t i = 0; i < l->held_count; i++)
		if (l->driver->advance(l->held[i].runner, err) < 0)
			return -1;
	runner = most_urgent(l);
	if (!runner)
		return 0;
	return l->driver->compute(runner, err) < 0 ? -1 : l->driver->advance(runner, err);
}

static void
tell_progress(const struct loop *l)
{
	const struct ps_trainer *t = &l->trainer;
	double done = 0;

	for (size_t i = 0; i < l->held_count; i++)
		done += l->driver->fraction(l->held[i].runner);
	ps_job_figure(t->client, PS_FIGURE_ROWS, (double)t->rows);
	ps_job_figure(t->client, PS_FIGURE_WEIGHT, t->weight);
	ps_job_figure(t->client, PS_FIGURE_LOSS, t->loss);
	ps_job_figure(t->client, PS_FIGURE_LANES_DONE, done);
	ps_job_figure(t->client, PS_FIGURE_SAVED_BY_KKT, t->saved_by_kkt);
	ps_job_figure(t->client, PS_FIGURE_MAX_STALENESS, t->max_staleness);
	if (l->trainer.hooks->progress && !l->written && ps_job_info(t->client)->leader) {
		struct ps_progress progress = ps_trainer_progress(t);

		l->trainer.hooks->progress(l->trainer.hooks->context, &progress);
	}
}

/* A signal stops the job only if it could not go on without this worker. */
static int
heed_signal(struct loop *l, struct ps_error *err)
{
	struct ps_trainer *t = &l->trainer;

	if (l->stopping || l->written || !t->hooks->stop_wanted ||
	    !t->hooks->stop_wanted(t->hooks->context))
		return 0;
	l->stopping = true;
	if (ps_job_info(t->client)->workers == 1 || ps_inputs_is_pipe(t->inputs))
		return ps_job_stop(t->client, err);
	if (ps_trainer_save_interim(t, true, err) < 0)
		return -1;
	l->withdraws = true;
	return ps_fail(err, "stopped by a signal");
}

static int
save_for_stop(struct loop *l, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(l->trainer.client);

	if (l->saved_for_stop || !job->stopping || !job->leader)
		return 0;
	l->saved_for_stop = true;
	if (ps_trainer_save_interim(&l->trainer, true, err) < 0)
		return -1;
	return ps_job_written(l->trainer.client, err);
}

static const struct ps_driver *
driver_for(const struct ps_model_config *notes)
{
	if (ps_notes_are_sketch(notes))
		return &ps_sketch_driver;
	if (notes->lda.topics)
		return &ps_lda_driver;
	return ps_notes_method(notes) ? &ps_fullbatch_driver : &ps_batch_driver;
}

static int
drive(struct loop *l, struct ps_error *err)
{
	struct ps_event event;

	if (ps_trainer_join(&l->trainer, err) < 0 || ps_trainer_set_up(&l->trainer, err) < 0)
		return -1;
	if (l->trainer.blueprint.notes.mlp.depth &&
	    ps_tutor_open(&l->trainer.tutor, &l->trainer, err) < 0)
		return -1;
	l->driver = driver_for(&l->trainer.blueprint.notes);
	l->trainer.batch_grows = l->driver == &ps_batch_driver && !l->trainer.tutor &&
	                         !l->trainer.options->batch &&
	                         !l->trainer.blueprint.notes.job.is_fitted;
	if (l->trainer.hooks->started)
		l->trainer.hooks->started(l->trainer.hooks->context);
	do {
		if (heed_signal(l, err) < 0 || save_for_stop(l, err) < 0 || run_lanes(l, err) < 0)
			return -1;
		if (!l->written && ps_trainer_save_interim(&l->trainer, false, err) < 0)
			return -1;
		tell_progress(l);
		if (ps_job_wait(l->trainer.client, most_urgent(l) ? 0 : IDLE_MS, &event, err) < 0 ||
		    act_on(l, &event, err) < 0)
			return -1;
	} while (event.kind != PS_EVENT_DONE);
	return 0;
}

int
ps_train(struct ps_client *client, const struct ps_train_options *options,
         const struct ps_train_hooks *hooks, struct ps_error *err)
{
	struct loop l = { .trainer = { .client = client, .options = options, .hooks = hooks } };
	int status = drive(&l, err);

	/* Once the results are in place, nothing that befalls the cluster is a failure. */
	if ((l.written && options->output) || ps_job_is_done(client))
		status = 0;
	if (hooks->lost_checkpoint && ps_job_checkpoint_failure(client) &&
	    ps_job_info(client)->leader)
		hooks->lost_checkpoint(hooks->context, ps_job_checkpoint_failure(client));
	/* First, for a step under way borrows from its lane. */
	ps_job_leave(client, status < 0 && !l.withdraws ? err : NULL);
	while (l.held_count)
		drop_lane(&l, l.held);
	free(l.held);
	ps_tutor_free(l.trainer.tutor);
	if (options->skipped && l.trainer.inputs)
		ps_inputs_skipped(l.trainer.inputs, options->skipped);
	ps_inputs_free(l.trainer.inputs);
	ps_buffer_free(&l.trainer.notes);
	return status;
}
