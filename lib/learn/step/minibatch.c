/*
 * A lane that takes a step for each batch.  Its next few clocks form a window, and each goes from
 * taken to pulled, computed and pushed.  Nothing here waits.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/util.h"
#include "data/input/prefetch.h"
#include "learn/model/mf/items.h"
#include "learn/model/mf/mf.h"
#include "learn/step/lane.h"
#include "learn/step/validation.h"
#include "learn/train/replay.h"
#include "learn/tutor.h"

enum {
	WINDOW = PS_PREFETCH_HELD /* one being pushed, one computed, and one pulled */
};

enum stage {
	TAKEN,
	PULLING,
	PULLED,
	TO_LOOK, /* a network may need the shards' copy again before it pushes */
	LOOKING,
	COMPUTED,
	PUSHING
};

/* One clock's work: a batch, or the empty push that ends a pass. */
struct slot {
	const struct ps_batch *batch;
	uint64_t pass, row; /* where it starts */
	uint64_t clock, next_clock;
	enum stage stage;
	double loss;
	struct ps_workspace work;
	struct ps_turn turn;
	struct ps_item_rows items;
};

struct ps_runner {
	struct ps_trainer *trainer;
	uint32_t lane;
	struct ps_pupil pupil;
	struct ps_prefetcher *feed;
	struct ps_buffer step_ends;
	atomic_bool hungry; /* the feed had nothing, so it must wake this worker */
	struct slot slots[WINDOW];
	size_t first, count;
	uint64_t pass, row, clock; /* of the next slot to be taken */
	bool exhausted;            /* the lane's last slot has been taken */
	bool stopped;              /* early, and the last push has gone */
	bool busy;                 /* a step is under way */
	struct ps_cursor cursor;   /* after the last push that was sent */
	double pass_fraction;
};

static bool
only_scores(const struct ps_runner *r, uint64_t pass)
{
	return pass == 0 && r->trainer->blueprint.notes.job.is_fitted;
}

static uint32_t
batch_rows(void *context, uint64_t pass, uint64_t row, uint64_t rows)
{
	const struct ps_runner *r = context;
	const struct ps_train_options *o = r->trainer->options;

	if (only_scores(r, pass))
		return PS_LATE_BLOCK_ROWS;
	if (r->trainer->tutor)
		return ps_plan_batch(o) * ps_plan_steps(o, &r->trainer->blueprint.notes);
	return o->batch ? o->batch : ps_growing_batch(row, rows);
}

static void
wake(void *context)
{
	struct ps_runner *r = context;

	if (atomic_exchange(&r->hungry, false))
		ps_job_wake(r->trainer->client);
}

static void *
open_runner(struct ps_trainer *trainer, uint32_t lane)
{
	struct ps_runner *r = calloc(1, sizeof *r);

	if (r) {
		r->trainer = trainer;
		r->lane = r->pupil.lane = lane;
	}
	return r;
}

static void
close_runner(void *lane)
{
	struct ps_runner *r = lane;

	ps_prefetch_close(r->feed);
	ps_buffer_free(&r->step_ends);
	for (size_t i = 0; i < WINDOW; i++) {
		ps_item_rows_free(&r->slots[i].items);
		ps_workspace_free(&r->slots[i].work);
		free(r->slots[i].turn.memory);
	}
	ps_local_model_free(r->pupil.keep);
	free(r);
}

static struct slot *
slot_at(struct ps_runner *r, size_t i)
{
	return &r->slots[(r->first + i) % WINDOW];
}

/* The place in the window of the first slot at this stage, or the window's size. */
static size_t
find_stage(const struct ps_runner *r, enum stage stage)
{
	size_t i = 0;

	while (i < r->count && r->slots[(r->first + i) % WINDOW].stage != stage)
		i++;
	return i;
}

static bool
is_last(const struct ps_runner *r, const struct slot *slot)
{
	return !slot->batch && slot->pass + 1 >= r->trainer->passes;
}

/* Give a slot the next clock.  In step, every pass starts at a clock of its own, so that the
 * lanes meet there whether or not the job was stopped and resumed. */
static void
schedule(struct ps_runner *r, struct slot *slot)
{
	const struct ps_train_options *o = r->trainer->options;
	bool leaps = !slot->batch && o->staleness == 0 && slot->pass < r->trainer->passes;

	slot->stage = slot->batch ? TAKEN : COMPUTED;
	slot->clock = r->clock;
	slot->next_clock = leaps ? PS_PASS_CLOCK(slot->pass + 1) : r->clock + 1;
	r->clock = slot->next_clock;
}

static void
append(struct ps_runner *r, const struct ps_batch *batch)
{
	struct slot *slot = slot_at(r, r->count++);

	slot->batch = batch;
	slot->pass = r->pass;
	slot->row = r->row;
	schedule(r, slot);
	r->row = batch ? r->row + batch->block.rows : 0;
	r->pass += !batch;
	r->exhausted = is_last(r, slot);
}

static void
drop_first(struct ps_runner *r)
{
	if (slot_at(r, 0)->batch)
		ps_prefetch_release(r->feed, slot_at(r, 0)->batch);
	r->first = (r->first + 1) % WINDOW;
	r->count--;
}

static bool
is_mf(const struct ps_runner *r)
{
	return r->trainer->blueprint.notes.learner == &ps_mf_model;
}

static bool
shuffles(const struct ps_runner *r)
{
	const struct ps_trainer *t = r->trainer;

	if (t->tutor || is_mf(r) || t->blueprint.notes.job.is_grouped)
		return !t->options->plan.no_shuffle;
	return t->options->shuffle;
}

/* Once is enough, but under bounds an item's name must come and go with its row. */
static bool
names_items(const struct ps_runner *r, uint64_t pass)
{
	return is_mf(r) && (pass == 0 || ps_is_bounded(r->trainer->blueprint.notes.bounds));
}

static unsigned
wants(const struct ps_runner *r)
{
	if (r->trainer->blueprint.notes.learner == &ps_mlp_model)
		return PS_WANT_MATRIX;
	return names_items(r, 1) ? PS_WANT_NAMES : 0;
}

static int
open_feed(struct ps_runner *r, const struct ps_event *grant, struct ps_error *err)
{
	const struct ps_train_options *o = r->trainer->options;
	struct ps_prefetch_options options = {
		.part = grant->part,
		.parts = grant->parts,
		.passes = r->trainer->passes,
		.shuffle = shuffles(r),
		.is_grouped = r->trainer->blueprint.notes.job.is_grouped,
		.wants = wants(r),
		.wants_once = names_items(r, 0) ? PS_WANT_NAMES : 0,
		.seed = o->seed,
		.lane = r->lane,
		.cores = ps_trainer_cores(r->trainer),
		.start_pass = grant->cursor.pass,
		.start_row = grant->cursor.row,
		.start_hash = grant->cursor.hash,
		.start_rows = grant->cursor.rows,
		.batch_is_step = true,
		.batch_rows = batch_rows,
		.batch_entries =
		    o->batch || r->trainer->tutor ? SIZE_MAX : 0, /* their sizes are fixed */
		.wake = wake,
		.context = r,
	};

	ps_prefetch_close(r->feed);
	r->feed = NULL;
	r->pass = grant->cursor.pass;
	r->row = grant->cursor.row;
	r->exhausted = false;
	if (ps_replay_plan(&options, grant, &r->step_ends, err) < 0)
		return -1;
	/* A pipe that has been learned to the end is read once more, to check it. */
	options.passes += r->pass == r->trainer->passes && ps_inputs_is_pipe(r->trainer->inputs);
	if (r->pass < options.passes)
		return ps_prefetch_open(&r->feed, r->trainer->inputs, &options, err);
	append(r, NULL);
	return 0;
}

static int
seek(void *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct ps_runner *r = lane;
	const struct ps_cursor *to = &grant->cursor;

	r->busy = r->stopped = false;
	r->clock = grant->clock;
	r->cursor = *to;
	/* A rewind seldom leaves the window, and a pipe could not be read again. */
	while (r->count && (slot_at(r, 0)->pass != to->pass || slot_at(r, 0)->row != to->row))
		drop_first(r);
	for (size_t i = 0; i < r->count; i++)
		schedule(r, slot_at(r, i));
	if (r->count || (r->feed && !r->exhausted && r->pass == to->pass && r->row == to->row))
		return 0;
	return open_feed(r, grant, err);
}

static int
fill_window(struct ps_runner *r, struct ps_error *err)
{
	while (r->count < WINDOW && !r->exhausted) {
		const struct ps_batch *batch = NULL;
		enum ps_prefetch_status status;

		atomic_store(&r->hungry, true);
		status = ps_prefetch_take(r->feed, &batch, err);
		if (status == PS_PREFETCH_ERROR)
			return -1;
		if (status == PS_PREFETCH_NOT_YET)
			break;
		atomic_store(&r->hungry, false);
		if (r->pass >= r->trainer->passes) {
			ps_prefetch_release(r->feed, batch);
			batch = NULL;
		}
		append(r, batch);
	}
	return 0;
}

static size_t
list_accesses(const struct ps_runner *r, const struct ps_workspace *work, float *const *values,
              struct ps_global_step *ledger, struct ps_access *accesses)
{
	size_t count = work->blueprint->table_count;

	for (size_t t = 0; t < count; t++)
		accesses[t] = (struct ps_access){
			.table = work->blueprint->tables[t],
			.positions = work->positions[t],
			.count = work->counts[t],
			.values = values[t],
			.as_pulled = values == work->operands.gradients,
		};
	if (r->trainer->ledger)
		accesses[count++] = ps_global_step_access(r->trainer->ledger, ledger);
	return count;
}

static void
move_cursor(struct ps_runner *r, const struct slot *slot)
{
	struct ps_cursor *cursor = &r->cursor;
	uint32_t rows = slot->batch ? slot->batch->block.rows : 0;

	if (!slot->batch) {
		cursor->pass += slot->pass < r->trainer->passes;
		cursor->row = 0;
		r->pass_fraction = 0;
		return;
	}
	cursor->row += rows;
	cursor->rows += rows;
	cursor->weight += slot->work.weight;
	cursor->loss += slot->loss;
	cursor->hash = slot->batch->hash;
	r->pass_fraction = PS_MAX(slot->batch->fraction, 0);
	r->trainer->rows += rows;
	r->trainer->weight += slot->work.weight;
	r->trainer->loss += slot->loss;
	/* The log counts the rows as their push leaves, and must have their loss by then. */
	ps_job_figure(r->trainer->client, PS_FIGURE_WEIGHT, r->trainer->weight);
	ps_job_figure(r->trainer->client, PS_FIGURE_LOSS, r->trainer->loss);
}

/* Whether validation has ended the job before this batch. */
static bool
comes_too_late(const struct slot *slot)
{
	return slot->batch && slot->turn.pulled.last_pass > 0;
}

static int
add_push(struct ps_runner *r, struct slot *slot, struct ps_step *step, struct ps_access *accesses,
         struct ps_error *err)
{
	struct ps_tutor *tutor = r->trainer->tutor;
	struct ps_workspace *work = &slot->work;

	r->stopped = comes_too_late(slot);
	if (!r->stopped)
		move_cursor(r, slot);
	slot->stage = PUSHING;
	step->has_push = step->lossy_push = true;
	step->last = r->stopped || is_last(r, slot);
	step->push_clock = slot->clock;
	step->next_clock = slot->next_clock;
	step->cursor = r->cursor;
	step->push = accesses;
	if (!slot->batch || r->stopped || only_scores(r, slot->pass))
		return 0;
	step->push_count =
	    list_accesses(r, work, work->operands.gradients, &slot->turn.entry, accesses);
	if (tutor && ps_tutor_settle(tutor, &r->pupil, work, &slot->turn, err) < 0)
		return -1;
	step->lossy_push = ps_global_step_may_round(&slot->turn.entry);
	if (names_items(r, slot->pass))
		return ps_item_rows_push(&slot->items, &slot->batch->block, step,
		                         &accesses[ps_mf_table_items(work->operands.notes)], err);
	return 0;
}

static int
add_pull(struct ps_runner *r, struct slot *slot, struct ps_step *step, struct ps_access *accesses,
         struct ps_error *err)
{
	struct ps_workspace *work = &slot->work;
	struct ps_turn *turn = &slot->turn;
	bool looks = slot->stage == TO_LOOK;

	if (!looks &&
	    ps_workspace_prepare(work, &r->trainer->blueprint, &slot->batch->block, err) < 0)
		return -1;
	slot->stage = looks ? LOOKING : PULLING;
	step->has_pull = true;
	step->pull_clock = slot->clock;
	step->pull = accesses;
	step->pull_count = list_accesses(r, work, looks ? turn->current : work->operands.weights,
	                                 looks ? &turn->later : &turn->pulled, accesses);
	return 0;
}

/* The slots that a pull may overtake.  Local steps start from a copy that has the last push. */
static size_t
overlap(const struct ps_runner *r)
{
	const struct ps_update_rule *update = r->trainer->blueprint.notes.mlp.update;

	return r->trainer->options->staleness > 0 && !(update && update->find_push);
}

static int
send_step(struct ps_runner *r, struct ps_error *err)
{
	struct ps_access push[PS_MOST_TABLES], pull[PS_MOST_TABLES];
	struct ps_step step = { 0 };
	size_t wanted = r->count && slot_at(r, 0)->stage == TO_LOOK ? 0 : find_stage(r, TAKEN);

	if (r->count && slot_at(r, 0)->stage == COMPUTED &&
	    add_push(r, slot_at(r, 0), &step, push, err) < 0)
		return -1;
	if (!r->stopped && wanted < r->count && wanted <= step.has_push + overlap(r) &&
	    add_pull(r, slot_at(r, wanted), &step, pull, err) < 0)
		return -1;
	r->busy = step.has_push || step.has_pull;
	return r->busy ? ps_job_step(r->trainer->client, r->lane, &step, err) : 0;
}

static int
advance(void *lane, struct ps_error *err)
{
	struct ps_runner *r = lane;

	if (fill_window(r, err) < 0)
		return -1;
	return r->busy || r->stopped ? 0 : send_step(r, err);
}

static void
answered(void *lane)
{
	struct ps_runner *r = lane;
	size_t pulling = find_stage(r, PULLING);

	r->busy = false;
	if (pulling < r->count)
		slot_at(r, pulling)->stage = PULLED;
	if (r->count && slot_at(r, 0)->stage == LOOKING)
		slot_at(r, 0)->stage = COMPUTED;
	if (r->count && slot_at(r, 0)->stage == PUSHING)
		drop_first(r);
}

static bool
ready(const void *lane, uint64_t *clock)
{
	const struct ps_runner *r = lane;
	size_t i = find_stage(r, PULLED);

	*clock = r->slots[(r->first + i) % WINDOW].clock;
	return i < r->count;
}

static int
teach(struct ps_runner *r, struct slot *slot, struct ps_error *err)
{
	uint64_t rows = r->cursor.rows;

	slot->turn.clock = slot->clock;
	if (ps_tutor_teach(r->trainer->tutor, &r->pupil, slot->batch, rows, &slot->work,
	                   &slot->turn, &slot->loss, err) < 0)
		return -1;
	if (slot->turn.looks)
		slot->stage = TO_LOOK;
	return 0;
}

static int
compute(void *lane, struct ps_error *err)
{
	struct ps_runner *r = lane;
	struct slot *slot = slot_at(r, find_stage(r, PULLED));

	if (ps_workspace_set_targets(&slot->work, err) < 0)
		return ps_trainer_fail_at_label(r->trainer, slot->batch, slot->work.bad_row, err);
	slot->stage = COMPUTED;
	slot->turn.entry = (struct ps_global_step){ 0 };
	if (comes_too_late(slot))
		return 0;
	if (r->trainer->options->validation && r->lane == 0 && slot->pass > 0 && slot->row == 0 &&
	    ps_validate(r->trainer, slot->pass, &slot->turn.pulled, &slot->turn.entry, err) < 0)
		return -1;
	if (r->trainer->tutor)
		return teach(r, slot, err);
	slot->work.operands.learns = true;
	if (ps_workspace_forward(&slot->work, err) < 0 ||
	    ps_workspace_backward(&slot->work, &slot->loss, err) < 0)
		return ps_trainer_fail_at_row(r->trainer, slot->batch, slot->work.bad_row,
		                              PS_DIVERGED_ADVICE, err);
	return 0;
}

static double
fraction(const void *lane)
{
	const struct ps_runner *r = lane;

	return ((double)r->cursor.pass + r->pass_fraction) / r->trainer->passes;
}

const struct ps_driver ps_batch_driver = { open_runner, close_runner, seek,    advance,
	                                   answered,    ready,        compute, fraction };
