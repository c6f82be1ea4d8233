#include "learn/fullbatch/fullbatch.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "learn/step/lane.h"

enum {
	BATCHES_A_TURN = 64
};

static void *
open_course(struct ps_trainer *trainer, uint32_t lane)
{
	const struct ps_model_config *notes = &trainer->blueprint.notes;
	const struct ps_fullbatch_solver *method = notes->solver->method;
	double tolerance = trainer->options->tolerance;
	struct ps_fullbatch *c = calloc(1, method->size);

	if (!c)
		return NULL;
	c->trainer = trainer;
	c->notes = notes;
	c->method = method;
	c->lane = lane;
	c->tolerance = isnan(tolerance) ? method->tolerance : tolerance;
	return c;
}

static void
close_course(void *lane)
{
	struct ps_fullbatch *c = lane;

	ps_prefetch_close(c->feed);
	c->method->finish(c);
	ps_workspace_free(&c->work);
	ps_csc_free(&c->columns);
	ps_allreduce_free(&c->board);
	free(c);
}

static void
wake(void *client)
{
	ps_job_wake(client);
}

static int
seek(void *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct ps_fullbatch *c = lane;
	struct ps_trainer *t = c->trainer;
	struct ps_prefetch_options options = { .part = grant->part,
		                               .parts = grant->parts,
		                               .passes = 1,
		                               .cores = ps_trainer_cores(t),
		                               .wake = wake,
		                               .context = t->client };

	c->cursor = grant->cursor;
	c->clock = grant->clock;
	c->stage = PS_FULLBATCH_LOST;
	c->has_weights = false;
	if (c->feed || c->loaded)
		return 0;
	if (ps_allreduce_open(&c->board, t->client, c->notes, c->lane, err) < 0)
		return -1;
	return ps_prefetch_open(&c->feed, t->inputs, &options, err);
}

static int
take_batch(struct ps_fullbatch *c, const struct ps_batch *batch, struct ps_error *err)
{
	c->hash = batch->hash;
	if (ps_workspace_prepare(&c->work, &c->trainer->blueprint, &batch->block, err) < 0)
		return -1;
	if (ps_workspace_set_targets(&c->work, err) < 0)
		return ps_trainer_fail_at_label(c->trainer, batch, c->work.bad_row, err);
	return ps_csc_add(&c->columns, &c->work, err);
}

static int
finish_loading(struct ps_fullbatch *c, struct ps_error *err)
{
	ps_prefetch_close(c->feed);
	c->feed = NULL;
	ps_workspace_free(&c->work);
	if (c->clock > 0 && c->cursor.hash != c->hash)
		return ps_fail(err,
		               PS_RESUME_REFUSED
		               ": %s: these are not the rows that the checkpoint learned from",
		               ps_inputs_name(c->trainer->inputs));
	c->cursor.hash = c->hash;
	c->loaded = true;
	return ps_csc_finish(&c->columns, err) < 0 ? -1 : c->method->start(c, err);
}

static int
load_some(struct ps_fullbatch *c, struct ps_error *err)
{
	for (int i = 0; i < BATCHES_A_TURN; i++) {
		const struct ps_batch *batch;
		enum ps_prefetch_status status = ps_prefetch_take(c->feed, &batch, err);
		int result;

		if (status == PS_PREFETCH_PASS_END)
			return finish_loading(c, err);
		if (status != PS_PREFETCH_BATCH)
			return status == PS_PREFETCH_ERROR ? -1 : 0;
		result = take_batch(c, batch, err);
		ps_prefetch_release(c->feed, batch);
		if (result < 0)
			return -1;
	}
	ps_job_wake(c->trainer->client);
	return 0;
}

static int
send(struct ps_fullbatch *c, struct ps_step_builder *draft, bool has_push, struct ps_error *err)
{
	struct ps_step *step = &draft->step;

	step->push = draft->push;
	step->pull = draft->pull;
	step->has_push = has_push;
	step->has_pull = step->pull_count > 0;
	step->push_clock = c->clock;
	c->clock += has_push;
	step->next_clock = step->pull_clock = c->clock;
	step->cursor = c->cursor;
	step->repeats = true;
	return ps_job_step(c->trainer->client, c->lane, step, err);
}

bool
ps_fullbatch_record(struct ps_fullbatch *c, const struct ps_tally *tally,
                    const union ps_solver_sums *measures)
{
	struct ps_verdict *v = &c->board.verdict;
	double least, most;

	memmove(v->recent + 1, v->recent, (PS_RECENT - 1) * sizeof *v->recent);
	v->recent[0] = v->passes > 1 ? v->objective : INFINITY;
	least = most = v->objective = tally->loss + measures->penalty;
	v->loss = tally->weight > 0 ? tally->loss / tally->weight : 0;
	v->nonzeros = measures->nonzeros;
	v->set_aside = tally->keys > 0 ? 1 - tally->active_keys / tally->keys : 0;
	for (size_t i = 0; i < PS_RECENT; i++) {
		least = PS_MIN(least, v->recent[i]);
		most = PS_MAX(most, v->recent[i]);
	}
	return most - least <= c->tolerance * least;
}

static int
judge(struct ps_fullbatch *c, union ps_solver_command *order, struct ps_error *err)
{
	struct ps_verdict *verdict = &c->board.verdict;
	union ps_solver_sums measures;
	struct ps_tally tally;

	ps_allreduce_sum(&c->board, &tally, &measures);
	verdict->passes = (double)c->cursor.pass;
	c->method->judge(c, &tally, &measures, order);
	if (!isfinite(verdict->objective))
		return ps_fail(err,
		               "after pass %.0f the objective is not finite; try scaling the "
		               "input's values down",
		               verdict->passes);
	verdict->converged += tally.weight == 0;
	if (c->lane == 0 && tally.weight > 0)
		ps_trainer_tell_verdict(c->trainer, verdict);
	return 0;
}

/* Ending changes nothing that a resume with more passes would see. */
static int
open_pass(struct ps_fullbatch *c, struct ps_error *err)
{
	union ps_solver_command order = { .kind = c->cursor.pass ? PS_COMMAND_ADVANCE
		                                                 : PS_COMMAND_IMPORT };
	struct ps_step_builder draft = { 0 };

	if (c->cursor.pass > 0 && judge(c, &order, err) < 0)
		return -1;
	draft.step.last =
	    c->board.verdict.converged || c->cursor.pass >= c->trainer->options->passes;
	if (draft.step.last) {
		order.kind = PS_COMMAND_EXPORT;
	} else {
		c->method->pull_weights(c, !c->has_weights, &draft);
		c->cursor.row = 1;
	}
	c->stage = draft.step.last ? PS_FULLBATCH_ENDED : PS_FULLBATCH_OPENING;
	ps_allreduce_order(&c->board, order, &draft);
	return send(c, &draft, true, err);
}

void
ps_fullbatch_close_pass(struct ps_fullbatch *c, double loss, size_t active_keys,
                        struct ps_step_builder *draft)
{
	struct ps_tally tally = { loss, 0, c->columns.keys, (double)active_keys };

	for (uint32_t r = 0; r < c->columns.rows; r++)
		tally.weight += c->columns.importance[r];
	ps_allreduce_close_pass(&c->board, tally, draft);
	c->cursor.pass++;
	c->cursor.row = 0;
	c->cursor.rows += c->columns.rows;
	c->cursor.loss = loss;
	c->cursor.weight = tally.weight;
	c->trainer->rows += c->columns.rows;
	c->trainer->loss += loss;
	c->trainer->weight += tally.weight;
}

static int
advance(void *lane, struct ps_error *err)
{
	struct ps_fullbatch *c = lane;
	struct ps_step_builder draft = { 0 };

	if (c->feed && load_some(c, err) < 0)
		return -1;
	if (c->stage == PS_FULLBATCH_LOST && c->loaded) {
		ps_allreduce_read(&c->board, c->cursor.row == 0, &draft);
		if (c->cursor.row > 0)
			c->method->pull_weights(c, true, &draft);
		c->stage = PS_FULLBATCH_FINDING;
		return send(c, &draft, false, err);
	}
	if (c->stage != PS_FULLBATCH_IDLE)
		return 0;
	if (c->cursor.row == 0)
		return open_pass(c, err);
	if (!c->method->draft(c, &draft))
		return 0;
	c->stage = PS_FULLBATCH_SENT;
	return send(c, &draft, true, err);
}

static void
answered(void *lane)
{
	struct ps_fullbatch *c = lane;
	bool pulled_weights = c->stage != PS_FULLBATCH_SENT && c->cursor.row > 0;

	if (c->stage == PS_FULLBATCH_ENDED)
		return;
	c->stage = PS_FULLBATCH_IDLE;
	c->has_weights |= pulled_weights;
	if (pulled_weights)
		c->method->take_weights(c);
}

static bool
ready(const void *lane, uint64_t *clock)
{
	const struct ps_fullbatch *c = lane;

	*clock = c->clock;
	return (c->stage == PS_FULLBATCH_IDLE || c->stage == PS_FULLBATCH_SENT) &&
	       c->cursor.row > 0 && c->method->has_work(c);
}

static int
compute(void *lane, struct ps_error *err)
{
	struct ps_fullbatch *c = lane;

	(void)err; /* a value that is not finite shows in the objective */
	c->method->work(c);
	return 0;
}

static double
fraction(const void *lane)
{
	const struct ps_fullbatch *c = lane;

	return c->stage == PS_FULLBATCH_ENDED
	           ? 1
	           : (double)c->cursor.pass / c->trainer->options->passes;
}

const struct ps_driver ps_fullbatch_driver = { open_course, close_course, seek,    advance,
	                                       answered,    ready,        compute, fraction };
