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

static int
start(struct ps_trainer *t, struct ps_error *err)
{
	(void)err;
	t->lane_size = solver_of(t)->size;
	return 0;
}

static void
close_lane(struct ps_train_lane *lane)
{
	struct ps_fullbatch *f = (void *)lane;

	f->solver->finish(f);
	ps_workspace_free(&f->work);
	ps_csc_free(&f->columns);
	ps_allreduce_free(&f->allreduce);
}

static int
seek(struct ps_train_lane *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct ps_fullbatch *f = (void *)lane;
	struct ps_trainer *t = lane->trainer;

	f->stage = PS_FULLBATCH_UNSYNCED;
	f->has_weights = false;
	if (f->solver)
		return 0;
	f->config = &t->model.config;
	f->solver = solver_of(t);
	f->tolerance = isnan(t->options->tolerance) ? f->solver->tolerance : t->options->tolerance;
	if (ps_allreduce_open(&f->allreduce, t->client, f->config, lane->number, err) < 0)
		return -1;
	return ps_lane_read(lane, grant, (struct ps_prefetch_options){ .passes = 1 }, err);
}

static int
add_batch(struct ps_train_lane *lane, const struct ps_batch *batch, struct ps_error *err)
{
	struct ps_fullbatch *f = (void *)lane;

	if (ps_workspace_prepare(&f->work, &lane->trainer->model, &batch->block, err) < 0 ||
	    ps_trainer_set_targets(lane->trainer, batch, &f->work, err) < 0)
		return -1;
	return ps_csc_add(&f->columns, &f->work, err);
}

static int
load(struct ps_fullbatch *f, struct ps_error *err)
{
	int status = ps_lane_load(&f->lane, add_batch, err);

	if (status <= 0)
		return status;
	ps_workspace_free(&f->work);
	return ps_csc_finish(&f->columns, err) < 0 ? -1 : f->solver->start(f, err);
}

static int
send(struct ps_fullbatch *f, struct ps_step_builder *next, bool has_push, struct ps_error *err)
{
	next->step.has_push = has_push;
	next->step.push_clock = f->lane.clock;
	next->step.repeats = true;
	f->lane.clock += has_push;
	return ps_lane_send(&f->lane, next, err);
}

static int
update(struct ps_fullbatch *f, union ps_solver_command *command, struct ps_error *err)
{
	struct ps_convergence *convergence = &f->allreduce.convergence;
	union ps_solver_sums sums;
	struct ps_pass_stats stats;

	ps_allreduce_sum(&f->allreduce, &stats, &sums);
	convergence->passes = (double)f->lane.cursor.pass;
	f->solver->update(f, &stats, &sums, command);
	if (!isfinite(convergence->objective))
		return ps_fail(err,
		               "after pass %.0f the objective is not finite; try scaling the "
		               "input's values down",
		               convergence->passes);
	convergence->converged += stats.weight == 0;
	if (f->lane.number == 0 && stats.weight > 0)
		ps_trainer_show(f->lane.trainer, convergence);
	return 0;
}

/* Ending changes nothing that a resume with more passes would see. */
static int
open_pass(struct ps_fullbatch *f, struct ps_error *err)
{
	union ps_solver_command command = { .kind = f->lane.cursor.pass ? PS_COMMAND_ADVANCE
		                                                        : PS_COMMAND_IMPORT };
	struct ps_step_builder next = { 0 };

	if (f->lane.cursor.pass > 0 && update(f, &command, err) < 0)
		return -1;
	next.step.last = f->allreduce.convergence.converged ||
	                 f->lane.cursor.pass >= f->lane.trainer->options->passes;
	if (next.step.last) {
		command.kind = PS_COMMAND_EXPORT;
	} else {
		f->solver->pull_weights(f, !f->has_weights, &next);
		f->lane.cursor.row = 1;
	}
	f->stage = next.step.last ? PS_FULLBATCH_ENDED : PS_FULLBATCH_OPENING;
	ps_allreduce_command(&f->allreduce, command, &next);
	return send(f, &next, true, err);
}

static int
advance(struct ps_train_lane *lane, struct ps_error *err)
{
	struct ps_fullbatch *f = (void *)lane;
	struct ps_step_builder next = { 0 };

	if (lane->prefetcher && load(f, err) < 0)
		return -1;
	if (f->stage == PS_FULLBATCH_UNSYNCED && !lane->prefetcher) {
		ps_allreduce_read(&f->allreduce, f->lane.cursor.row == 0, &next);
		if (f->lane.cursor.row > 0)
			f->solver->pull_weights(f, true, &next);
		f->stage = PS_FULLBATCH_SYNCING;
		return send(f, &next, false, err);
	}
	if (f->stage != PS_FULLBATCH_IDLE)
		return 0;
	if (f->lane.cursor.row == 0)
		return open_pass(f, err);
	if (!f->solver->next_step(f, &next))
		return 0;
	f->stage = PS_FULLBATCH_SENT;
	return send(f, &next, true, err);
}

static void
answered(struct ps_train_lane *lane)
{
	struct ps_fullbatch *f = (void *)lane;
	bool pulled_weights = f->stage != PS_FULLBATCH_SENT && f->lane.cursor.row > 0;

	if (f->stage == PS_FULLBATCH_ENDED)
		return;
	f->stage = PS_FULLBATCH_IDLE;
	f->has_weights |= pulled_weights;
	if (pulled_weights)
		f->solver->take_weights(f);
}

static bool
ready(const struct ps_train_lane *lane, uint64_t *clock)
{
	const struct ps_fullbatch *f = (const void *)lane;

	*clock = f->lane.clock;
	return (f->stage == PS_FULLBATCH_IDLE || f->stage == PS_FULLBATCH_SENT) &&
	       f->lane.cursor.row > 0 && f->solver->has_work(f);
}

static int
compute(struct ps_train_lane *lane, struct ps_error *err)
{
	struct ps_fullbatch *f = (void *)lane;

	(void)err; /* a value that is not finite shows in the objective */
	f->solver->work(f);
	return 0;
}

static double
fraction(const struct ps_train_lane *lane)
{
	const struct ps_fullbatch *f = (const void *)lane;

	return f->stage == PS_FULLBATCH_ENDED
	           ? 1
	           : (double)f->lane.cursor.pass / f->lane.trainer->options->passes;
}

static int
conclude(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err)
{
	if (ps_allreduce_last_state(t, &summary->convergence, err) < 0)
		return -1;
	summary->has_convergence = true;
	summary->passes = (uint32_t)summary->convergence.passes;
	if (!t->options->validation)
		return 0;
	return ps_validation_conclude(t, &(struct ps_global_step){ 0 }, summary, err);
}

static void
print_line(const struct ps_progress *now, const struct ps_progress *last, FILE *out)
{
	const struct ps_convergence *state = now->convergence;

	if (!last->config)
		fprintf(out, "%6s %18s %12s %10s %10s\n", "pass", "objective", "non-zeros",
		        "set aside", "seconds");
	fprintf(out, "%6.0f %18.10g %12.0f %9.1f%% %10.3f\n", state->passes, state->objective,
	        state->nonzeros, 100 * state->set_aside, now->seconds);
}

static void
summarise(const struct ps_progress *end, ps_notice *notice)
{
	const struct ps_convergence *state = end->convergence;

	notice("%s after %.0f passes: objective %.10g, %.0f non-zeros; %.2f s",
	       state->converged ? "converged" : "stopped short of --tol", state->passes,
	       state->objective, state->nonzeros, end->seconds);
}

const struct ps_algorithm ps_fullbatch_algorithm = {
	.before_tables = before_tables,
	.start = start,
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
