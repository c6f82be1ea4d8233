#include "learn/step/minibatch.h"

#include <assert.h>
#include <inttypes.h>

#include "base/util.h"
#include "learn/core/clip.h"
#include "learn/step/best-pass.h"
#include "learn/step/validation.h"

static const char global_step_name[] = "solver/ledger"; /* as checkpoints have it */
static const uint32_t global_step_width = sizeof(struct ps_global_step) / sizeof(float);

static const struct ps_minibatch_ops *
ops_of(const struct ps_trainer *t)
{
	static const struct ps_minibatch_ops none;

	return t->model.config.type->minibatch ? t->model.config.type->minibatch : &none;
}

static struct ps_minibatch_plan
plan_of(const struct ps_trainer *t)
{
	struct ps_minibatch_plan plan = { t->options->batch,
		                          .overlaps = t->options->staleness > 0 };

	if (ops_of(t)->plan)
		ops_of(t)->plan(t, &plan);
	return plan;
}

static bool
has_global_step(const struct ps_trainer *t)
{
	return ops_of(t)->counts_pushes || t->options->validation;
}

static int
before_tables(struct ps_trainer *t, struct ps_error *err)
{
	if (!has_global_step(t))
		return 0;
	return ps_stage_work_table(t->client, global_step_name, global_step_width, "add", err);
}

static int
start(struct ps_trainer *t, struct ps_error *err)
{
	uint32_t width = global_step_width;

	t->lane_size = PS_MAX(t->lane_size, ops_of(t)->lane_size);
	t->batch_grows = !plan_of(t).rows && !t->model.config.job.is_fitted;
	if (has_global_step(t) &&
	    (t->global_step = ps_table_open(t->client, global_step_name, &width, err)) < 0)
		return -1;
	if (width != global_step_width)
		return ps_fail(err, "table %s is not a solver's", global_step_name);
	if (ps_validation_start(t, err) < 0)
		return -1;
	return ops_of(t)->start ? ops_of(t)->start(t, err) : 0;
}

static void
stop(struct ps_trainer *t)
{
	if (ops_of(t)->stop)
		ops_of(t)->stop(t);
}

static void
close_lane(struct ps_train_lane *lane)
{
	struct ps_minibatch_lane *l = (void *)lane;

	for (size_t i = 0; i < PS_PIPELINE_DEPTH; i++)
		ps_workspace_free(&l->pipeline[i].work);
	if (ops_of(lane->trainer)->close)
		ops_of(lane->trainer)->close(l);
}

static bool
only_scores(const struct ps_minibatch_lane *l, uint64_t pass)
{
	return pass == 0 && l->lane.trainer->model.config.job.is_fitted;
}

static uint32_t
batch_rows(void *lane, uint64_t pass, uint64_t row, uint64_t rows)
{
	const struct ps_minibatch_lane *l = lane;

	if (only_scores(l, pass))
		return PS_LATE_BLOCK_ROWS;
	return l->plan.rows ? l->plan.rows : ps_growing_batch(row, rows);
}

static struct ps_minibatch *
at(struct ps_minibatch_lane *l, size_t i)
{
	return &l->pipeline[(l->first + i) % PS_PIPELINE_DEPTH];
}

/* The place in the pipeline of the first at this stage, or its count. */
static size_t
find_stage(const struct ps_minibatch_lane *l, enum ps_minibatch_stage stage)
{
	size_t i = 0;

	while (i < l->count && l->pipeline[(l->first + i) % PS_PIPELINE_DEPTH].stage != stage)
		i++;
	return i;
}

static bool
first_is(struct ps_minibatch_lane *l, enum ps_minibatch_stage stage)
{
	return l->count && at(l, 0)->stage == stage;
}

static bool
is_last(const struct ps_minibatch_lane *l, const struct ps_minibatch *b)
{
	return !b->batch && b->pass + 1 >= l->lane.trainer->passes;
}

/* Give it the next clock.  In step, every pass starts at a clock of its own, so that the lanes meet
 * there whether or not the job was stopped and resumed. */
static void
schedule(struct ps_minibatch_lane *l, struct ps_minibatch *b)
{
	const struct ps_trainer *t = l->lane.trainer;
	bool ends_pass = !b->batch && t->options->staleness == 0 && b->pass < t->passes;

	b->stage = b->batch ? PS_TAKEN : PS_COMPUTED;
	b->clock = l->lane.clock;
	l->lane.clock = b->next_clock = ends_pass ? PS_PASS_CLOCK(b->pass + 1) : b->clock + 1;
}

static void
append(struct ps_minibatch_lane *l, const struct ps_batch *batch)
{
	struct ps_minibatch *b = at(l, l->count++);

	assert(l->count <= PS_PIPELINE_DEPTH);
	b->batch = batch;
	b->pass = l->pass;
	b->row = l->row;
	schedule(l, b);
	l->row = batch ? l->row + batch->block.rows : 0;
	l->pass += !batch;
	l->exhausted = is_last(l, b);
}

/* Its workspace goes to the next batch that needs one, so that in step two are enough. */
static void
drop_first(struct ps_minibatch_lane *l)
{
	struct ps_minibatch *dropped = at(l, 0), *next;
	const struct ps_workspace work = dropped->work;

	if (dropped->batch)
		ps_prefetch_release(l->lane.prefetcher, dropped->batch);
	l->first = (l->first + 1) % PS_PIPELINE_DEPTH;
	l->count--;
	next = at(l, find_stage(l, PS_TAKEN));
	dropped->work = next->work;
	next->work = work;
}

static int
read_from_cursor(struct ps_minibatch_lane *l, const struct ps_event *grant, struct ps_error *err)
{
	const struct ps_trainer *t = l->lane.trainer;
	const struct ps_model_config *config = &t->model.config;
	bool shuffles = config->type->traits & PS_SHUFFLES || config->job.is_grouped;
	/* A pipe that has been learned to the end is read once more, to check it. */
	uint64_t passes =
	    t->passes + (grant->cursor.pass == t->passes && ps_inputs_is_pipe(t->inputs));

	ps_lane_stop_reading(&l->lane);
	l->plan = plan_of(t);
	l->pass = grant->cursor.pass;
	l->row = grant->cursor.row;
	l->exhausted = false;
	if (l->pass >= passes) {
		append(l, NULL);
		return 0;
	}
	return ps_lane_stream(
	    &l->lane, grant,
	    (struct ps_prefetch_options){
	        .passes = passes,
	        .shuffle = shuffles ? !t->options->no_shuffle : t->options->shuffle,
	        .is_grouped = config->job.is_grouped,
	        .wants = l->plan.wants,
	        .wants_once = l->plan.wants_once,
	        .batch_is_step = true,
	        .batch_rows = batch_rows,
	        .batch_entries = l->plan.rows ? SIZE_MAX : 0,
	    },
	    err);
}

/* A rewind seldom leaves the pipeline, and a pipe could not be read again. */
static int
seek(struct ps_train_lane *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct ps_minibatch_lane *l = (void *)lane;
	const struct ps_cursor *to = &grant->cursor;

	l->busy = l->stopped = false;
	while (l->count && (at(l, 0)->pass != to->pass || at(l, 0)->row != to->row))
		drop_first(l);
	for (size_t i = 0; i < l->count; i++)
		schedule(l, at(l, i));
	if (l->count ||
	    (lane->prefetcher && !l->exhausted && l->pass == to->pass && l->row == to->row))
		return 0;
	return read_from_cursor(l, grant, err);
}

static int
fill_pipeline(struct ps_minibatch_lane *l, struct ps_error *err)
{
	while (l->count < PS_PIPELINE_DEPTH && !l->exhausted) {
		const struct ps_batch *batch;
		enum ps_prefetch_status status = ps_lane_take(&l->lane, &batch, err);

		if (status == PS_PREFETCH_ERROR)
			return -1;
		if (status == PS_PREFETCH_NOT_YET)
			break;
		if (l->pass >= l->lane.trainer->passes) {
			ps_prefetch_release(l->lane.prefetcher, batch);
			batch = NULL;
		}
		append(l, batch);
	}
	return 0;
}

static size_t
list_accesses(const struct ps_trainer *t, const struct ps_workspace *work, float *const *values,
              struct ps_global_step *global_step, struct ps_access *accesses)
{
	size_t count = t->model.table_count;

	for (size_t i = 0; i < count; i++)
		accesses[i] = (struct ps_access){
			.table = t->model.tables[i],
			.positions = work->positions[i],
			.count = work->counts[i],
			.values = values[i],
			.as_pulled = values == work->operands.gradients,
		};
	if (t->global_step)
		accesses[count++] =
		    (struct ps_access){ t->global_step, &ps_key_0, 1, (void *)global_step, false };
	return count;
}

static void
move_cursor(struct ps_minibatch_lane *l, const struct ps_minibatch *b)
{
	struct ps_cursor *cursor = &l->lane.cursor;
	struct ps_trainer *t = l->lane.trainer;

	assert(b->pass == cursor->pass && b->row == cursor->row);
	if (!b->batch) {
		cursor->pass += b->pass < t->passes;
		cursor->row = 0;
		l->pass_fraction = 0;
		return;
	}
	cursor->row += b->batch->block.rows;
	cursor->rows += b->batch->block.rows;
	cursor->weight += b->work.weight;
	cursor->loss += b->loss;
	cursor->hash = b->batch->hash;
	l->pass_fraction = PS_MAX(b->batch->fraction, 0);
	t->rows += b->batch->block.rows;
	t->weight += b->work.weight;
	t->loss += b->loss;
	/* The log counts the rows as their push leaves, and must have their loss by then. */
	ps_job_figure(t->client, PS_FIGURE_WEIGHT, t->weight);
	ps_job_figure(t->client, PS_FIGURE_LOSS, t->loss);
}

/* Whether validation has ended the job before this batch. */
static bool
is_after_stop(const struct ps_minibatch *b)
{
	return b->batch && b->pulled.last_pass > 0;
}

static int
add_push(struct ps_minibatch_lane *l, struct ps_minibatch *b, struct ps_step_builder *next,
         struct ps_error *err)
{
	const struct ps_trainer *t = l->lane.trainer;
	struct ps_step *step = &next->step;

	l->stopped = is_after_stop(b);
	if (!l->stopped)
		move_cursor(l, b);
	b->stage = PS_PUSHING;
	step->has_push = step->lossy_push = true;
	step->last = l->stopped || is_last(l, b);
	step->push_clock = b->clock;
	step->next_clock = b->next_clock;
	step->cursor = l->lane.cursor;
	if (!b->batch || l->stopped || only_scores(l, b->pass))
		return 0;
	step->push_count =
	    list_accesses(t, &b->work, b->work.operands.gradients, &b->delta, next->push);
	if (ops_of(t)->before_push && ops_of(t)->before_push(l, b, next, err) < 0)
		return -1;
	/* A change of the global step must not be rounded. */
	step->lossy_push &= !b->delta.pushes && !b->delta.best_pass && !b->delta.last_pass;
	return 0;
}

static int
add_pull(const struct ps_trainer *t, struct ps_minibatch *b, struct ps_step_builder *next,
         struct ps_error *err)
{
	bool refreshes = b->stage == PS_TO_REFRESH;

	if (!refreshes && ps_workspace_prepare(&b->work, &t->model, &b->batch->block, err) < 0)
		return -1;
	b->stage = refreshes ? PS_REFRESHING : PS_PULLING;
	next->step.has_pull = true;
	next->step.pull_clock = b->clock;
	next->step.pull_count =
	    list_accesses(t, &b->work, refreshes ? b->fresh : b->work.operands.weights,
	                  refreshes ? &b->refreshed : &b->pulled, next->pull);
	return 0;
}

static int
send_step(struct ps_minibatch_lane *l, struct ps_error *err)
{
	size_t wanted = first_is(l, PS_TO_REFRESH) ? 0 : find_stage(l, PS_TAKEN);
	struct ps_step_builder next;

	next.step = (struct ps_step){ .push = next.push, .pull = next.pull };
	if (first_is(l, PS_COMPUTED) && add_push(l, at(l, 0), &next, err) < 0)
		return -1;
	if (!l->stopped && wanted < l->count &&
	    wanted <= (size_t)next.step.has_push + l->plan.overlaps &&
	    add_pull(l->lane.trainer, at(l, wanted), &next, err) < 0)
		return -1;
	l->busy = next.step.has_push || next.step.has_pull;
	return l->busy ? ps_job_step(l->lane.trainer->client, l->lane.number, &next.step, err) : 0;
}

static int
advance(struct ps_train_lane *lane, struct ps_error *err)
{
	struct ps_minibatch_lane *l = (void *)lane;

	if (fill_pipeline(l, err) < 0)
		return -1;
	return l->busy || l->stopped ? 0 : send_step(l, err);
}

static void
answered(struct ps_train_lane *lane)
{
	struct ps_minibatch_lane *l = (void *)lane;
	size_t pulling = find_stage(l, PS_PULLING);

	l->busy = false;
	if (pulling < l->count)
		at(l, pulling)->stage = PS_PULLED;
	if (first_is(l, PS_REFRESHING))
		at(l, 0)->stage = PS_COMPUTED;
	if (first_is(l, PS_PUSHING))
		drop_first(l);
}

static bool
ready(const struct ps_train_lane *lane, uint64_t *clock)
{
	const struct ps_minibatch_lane *l = (const void *)lane;
	size_t i = find_stage(l, PS_PULLED);

	*clock = l->pipeline[(l->first + i) % PS_PIPELINE_DEPTH].clock;
	return i < l->count;
}

int
ps_minibatch_derive(struct ps_minibatch_lane *l, struct ps_minibatch *b, struct ps_error *err)
{
	if (ps_workspace_derive(&b->work, ps_process_pool(), &b->loss, err) < 0)
		return ps_trainer_fail_at_row(l->lane.trainer, b->batch, b->work.bad_row,
		                              PS_DIVERGED_ADVICE, err);
	ps_clip_gradients(&b->work, 0);
	return 0;
}

static int
compute(struct ps_train_lane *lane, struct ps_error *err)
{
	struct ps_minibatch_lane *l = (void *)lane;
	struct ps_minibatch *b = at(l, find_stage(l, PS_PULLED));
	struct ps_trainer *t = lane->trainer;

	if (ps_trainer_set_targets(t, b->batch, &b->work, err) < 0)
		return -1;
	b->stage = PS_COMPUTED;
	b->delta = (struct ps_global_step){ 0 };
	if (is_after_stop(b))
		return 0;
	if (t->options->validation && lane->number == 0 && b->pass > 0 && b->row == 0 &&
	    ps_validate(t, b->pass, &b->pulled, &b->delta, err) < 0)
		return -1;
	return (ops_of(t)->compute ? ops_of(t)->compute : ps_minibatch_derive)(l, b, err);
}

static double
fraction(const struct ps_train_lane *lane)
{
	const struct ps_minibatch_lane *l = (const void *)lane;

	return ((double)lane->cursor.pass + l->pass_fraction) / lane->trainer->passes;
}

static int
conclude(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err)
{
	struct ps_global_step last = { 0 };

	if (t->global_step && ps_trainer_pull_row(t, t->global_step, 0, &last, err) < 0)
		return -1;
	if (last.last_pass > 0)
		summary->passes = (uint32_t)last.last_pass;
	return t->options->validation ? ps_validation_conclude(t, &last, summary, err) : 0;
}

static void
print_line(const struct ps_progress *now, const struct ps_progress *last, FILE *out)
{
	if (!last->config)
		fprintf(out, "%14s %12s %12s %12s\n", "rows", "loss", "since last", "rows/s");
	fprintf(out, "%14" PRIu64 " %12.6g %12.6g %12.0f\n", now->rows, now->loss / now->weight,
	        (now->loss - last->loss) / (now->weight - last->weight), now->rows_per_second);
}

static void
summarise(const struct ps_progress *end, ps_notice *notice)
{
	notice("learned from %" PRIu64 " rows, loss %.6g; %.2f s, %.0f rows/s", end->rows,
	       end->loss / end->weight, end->seconds, end->rows_per_second);
	if (end->best_pass)
		notice("the model is that of pass %u, which validated best", end->best_pass);
}

const struct ps_algorithm ps_minibatch_algorithm = {
	.before_tables = before_tables,
	.after_tables = ps_best_pass_prepare,
	.start = start,
	.stop = stop,
	.lane_size = sizeof(struct ps_minibatch_lane),
	.close = close_lane,
	.seek = seek,
	.advance = advance,
	.answered = answered,
	.ready = ready,
	.compute = compute,
	.fraction = fraction,
	.conclude = conclude,
	.format = { false, ps_introduce_solver, print_line, summarise },
};
