#include "learn/fullbatch/fullbatch.h"

#include <assert.h>

#include "base/util.h"
#include "learn/step/validation.h"

static const struct ps_fullbatch_solver *
solver_of(const struct ps_trainer *t)
{
	static const struct ps_fullbatch_solver *const solvers[] = { &ps_block_solver,
		                                                     &ps_lbfgs_solver };

	for (size_t i = 0;; i++) {
		assert(i < PS_COUNT(solvers));
		if (strcmp(solvers[i]->name, t->model.config.solver->name) == 0)
			return solvers[i];
	}
}

static int
before_tables(struct ps_trainer *t, struct ps_error *err)
{
	return ps_allreduce_define(t->client, &t->model.config, solver_of(t)->floats_per_weight,
	                           solver_of(t)->state_size, err);
}

static size_t
lane_size(const struct ps_trainer *t)
{
	return solver_of(t)->size;
}

static void
close_lane(struct ps_train_lane *lane)
{
	struct ps_fullbatch *c = (void *)lane;

	c->solver->finish(c);
	ps_workspace_free(&c->work);
	ps_csc_free(&c->columns);
	ps_allreduce_free(&c->allreduce);
}

static int
seek(struct ps_train_lane *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct ps_fullbatch *c = (void *)lane;
	struct ps_trainer *t = lane->trainer;

	c->stage = PS_FULLBATCH_UNSYNCED;
	c->has_weights = false;
	if (c->solver)
		return 0;
	c->config = &t->model.config;
	c->solver = solver_of(t);
	c->tolerance = isnan(t->options->tolerance) ? c->solver->tolerance : t->options->tolerance;
	if (ps_allreduce_open(&c->allreduce, t->client, c->config, lane->number, err) < 0)
		return -1;
	return ps_lane_begin_loading(lane, grant, 0, err);
}

static int
add_batch(struct ps_train_lane *lane, const struct ps_batch *batch, struct ps_error *err)
{
	struct ps_fullbatch *c = (void *)lane;

	if (ps_workspace_prepare(&c->work, &lane->trainer->model, &batch->block, err) < 0 ||
	    ps_trainer_set_targets(lane->trainer, batch, &c->work, err) < 0)
		return -1;
	return ps_csc_add(&c->columns, &c->work, err);
}

static int
load(struct ps_fullbatch *c, struct ps_error *err)
{
	int status = ps_lane_load(&c->lane, add_batch, err);

	if (status <= 0)
		return status;
	ps_workspace_free(&c->work);
	c->loaded = true;
	return ps_csc_finish(&c->columns, err) < 0 ? -1 : c->solver->start(c, err);
}

static int
send(struct ps_fullbatch *c, struct ps_step_builder *next, bool has_push, struct ps_error *err)
{
	next->step.has_push = has_push;
	next->step.push_clock = c->lane.clock;
	next->step.repeats = true;
	c->lane.clock += has_push;
	return ps_lane_send(&c->lane, next, err);
}

static int
update(struct ps_fullbatch *c, union ps_solver_command *command, struct ps_error *err)
{
	struct ps_convergence *convergence = &c->allreduce.convergence;
	union ps_solver_sums sums;
	struct ps_pass_stats stats;

	ps_allreduce_sum(&c->allreduce, &stats, &sums);
	convergence->passes = (double)c->lane.cursor.pass;
	c->solver->update(c, &stats, &sums, command);
	if (!isfinite(convergence->objective))
		return ps_fail(err,
		               "after pass %.0f the objective is not finite; try scaling the "
		               "input's values down",
		               convergence->passes);
	convergence->converged += stats.weight == 0;
	if (c->lane.number == 0 && stats.weight > 0)
		ps_trainer_show(c->lane.trainer, convergence);
	return 0;
}

/* Ending changes nothing that a resume with more passes would see. */
static int
open_pass(struct ps_fullbatch *c, struct ps_error *err)
{
	union ps_solver_command command = { .kind = c->lane.cursor.pass ? PS_COMMAND_ADVANCE
		                                                        : PS_COMMAND_IMPORT };
	struct ps_step_builder next = { 0 };

	if (c->lane.cursor.pass > 0 && update(c, &command, err) < 0)
		return -1;
	next.step.last = c->allreduce.convergence.converged ||
	                 c->lane.cursor.pass >= c->lane.trainer->options->passes;
	if (next.step.last) {
		command.kind = PS_COMMAND_EXPORT;
	} else {
		c->solver->pull_weights(c, !c->has_weights, &next);
		c->lane.cursor.row = 1;
	}
	c->stage = next.step.last ? PS_FULLBATCH_ENDED : PS_FULLBATCH_OPENING;
	ps_allreduce_command(&c->allreduce, command, &next);
	return send(c, &next, true, err);
}

static int
advance(struct ps_train_lane *lane, struct ps_error *err)
{
	struct ps_fullbatch *c = (void *)lane;
	struct ps_step_builder next = { 0 };

	if (lane->prefetcher && load(c, err) < 0)
		return -1;
	if (c->stage == PS_FULLBATCH_UNSYNCED && c->loaded) {
		ps_allreduce_read(&c->allreduce, c->lane.cursor.row == 0, &next);
		if (c->lane.cursor.row > 0)
			c->solver->pull_weights(c, true, &next);
		c->stage = PS_FULLBATCH_SYNCING;
		return send(c, &next, false, err);
	}
	if (c->stage != PS_FULLBATCH_IDLE)
		return 0;
	if (c->lane.cursor.row == 0)
		return open_pass(c, err);
	if (!c->solver->next_step(c, &next))
		return 0;
	c->stage = PS_FULLBATCH_SENT;
	return send(c, &next, true, err);
}

static void
answered(struct ps_train_lane *lane)
{
	struct ps_fullbatch *c = (void *)lane;
	bool pulled_weights = c->stage != PS_FULLBATCH_SENT && c->lane.cursor.row > 0;

	if (c->stage == PS_FULLBATCH_ENDED)
		return;
	c->stage = PS_FULLBATCH_IDLE;
	c->has_weights |= pulled_weights;
	if (pulled_weights)
		c->solver->take_weights(c);
}

static bool
ready(const struct ps_train_lane *lane, uint64_t *clock)
{
	const struct ps_fullbatch *c = (const void *)lane;

	*clock = c->lane.clock;
	return (c->stage == PS_FULLBATCH_IDLE || c->stage == PS_FULLBATCH_SENT) &&
	       c->lane.cursor.row > 0 && c->solver->has_work(c);
}

static int
compute(struct ps_train_lane *lane, struct ps_error *err)
{
	struct ps_fullbatch *c = (void *)lane;

	(void)err; /* a value that is not finite shows in the objective */
	c->solver->work(c);
	return 0;
}

static double
fraction(const struct ps_train_lane *lane)
{
	const struct ps_fullbatch *c = (const void *)lane;

	return c->stage == PS_FULLBATCH_ENDED
	           ? 1
	           : (double)c->lane.cursor.pass / c->lane.trainer->options->passes;
}

static int
conclude(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err)
{
	if (ps_allreduce_last_state(t->client, &summary->convergence, err) < 0)
		return -1;
	summary->has_convergence = true;
	summary->passes = (uint32_t)summary->convergence.passes;
	if (!t->options->validation)
		return 0;
	return ps_validation_conclude(t, &(struct ps_global_step){ 0 }, summary, err);
}

static void
print_line(const struct ps_progress *now, const struct ps_progress *last, FILE *out,
           ps_notice *notice)
{
	const struct ps_convergence *v = now->convergence;

	(void)notice;
	if (!last->config)
		fprintf(out, "%6s %18s %12s %10s %10s\n", "pass", "objective", "non-zeros",
		        "set aside", "seconds");
	fprintf(out, "%6.0f %18.10g %12.0f %9.1f%% %10.3f\n", v->passes, v->objective, v->nonzeros,
	        100 * v->set_aside, now->seconds);
}

static void
summarise(const struct ps_progress *end, ps_notice *notice)
{
	const struct ps_convergence *v = end->convergence;

	notice("%s after %.0f passes: objective %.10g, %.0f non-zeros; %.2f s",
	       v->converged ? "converged" : "stopped short of --tol", v->passes, v->objective,
	       v->nonzeros, end->seconds);
}

const struct ps_algorithm ps_fullbatch_algorithm = {
	.before_tables = before_tables,
	.lane_size = lane_size,
	.close = close_lane,
	.seek = seek,
	.advance = advance,
	.answered = answered,
	.ready = ready,
	.compute = compute,
	.fraction = fraction,
	.conclude = conclude,
	.format = { true, ps_introduce_solver, print_line, summarise },
};
