/*
 * The lanes' half of delayed block proximal gradient, with the KKT filter (Li et al., 2014).
 *
 * The shards sum every step over the lanes, so steps travel one at a time.  The delay is in the
 * computing: a lane works out up to --staleness blocks without the answers to those before.
 *
 * A key that is set aside has a weight of 0, and no lane computes or sends anything for it.  On a
 * checking pass each lane brings back those whose gradient, over its own rows, exceeds its share of
 * l1.  Where no lane's does, the sum is within l1, and the weight is rightly 0.
 */
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "learn/fullbatch/fullbatch.h"
#include "learn/fullbatch/margins.h"

/* A step converges up to twice the length that the bound allows, so some overlap is harmless. */
#define HARMLESS_OVERLAP 1.5F

enum {
	PAIR = 2,
	AHEAD = 32,                 /* entries between a prefetch and its use */
	BLOCKS = PS_KEY_BLOCKS + 1, /* the bias has the last to itself */

	/* The steps of a pass, after its opening. */
	CHECK = 1,
	FIRST_BLOCK,
	CLOSE = FIRST_BLOCK + BLOCKS,

	CHECK_EVERY = 8, /* passes, once the first few are over */
	BYTES_PER_KEY = 2 * (sizeof(uint64_t) + PAIR * sizeof(float))
};

/* In the convergence state. */
enum {
	BACK_OFFS,
	DESCENTS, /* passes since the objective last rose */
	SKIPS_CHECK,
	OWN_DOUBLES
};

struct list {
	size_t count;
	uint32_t *columns;
	uint64_t *positions;
};

struct block {
	struct ps_fullbatch fullbatch;
	struct ps_margins margins;
	bool filtering;
	float *slopes; /* for each row, during a check */
	float *radii;  /* of each column's trust region; 0 while it is set aside */

	struct list active, by_block; /* the same keys; the first has no bias */
	size_t block_starts[BLOCKS + 1];
	uint8_t order[BLOCKS];
	float *pushed, *pulled; /* pairs: for the last pull of weights, or for by_block */
	bool pulled_all;
	size_t reactivated; /* the check's keys, which borrow by_block */

	uint32_t delay;             /* the most blocks that may be computed ahead in this pass */
	float damping;              /* what its steps are divided by */
	uint64_t computed, applied; /* the first steps of the pass that are not */
	double loss;
};

static void
update(struct ps_fullbatch *f, const struct ps_pass_stats *stats, const union ps_solver_sums *sums,
       union ps_solver_command *command)
{
	const struct block *b = (struct block *)f;
	struct ps_convergence *state = &f->allreduce.convergence;
	uint64_t pass = f->lane.cursor.pass;
	bool settled = ps_fullbatch_record(f, stats, sums);

	/* Nesterov's momentum, restarted on a rise.  A rise without it is the delay's doing. */
	state->own[BACK_OFFS] +=
	    state->own[DESCENTS] <= 1 && state->objective > state->recent[0] * (1 + 1e-7);
	state->own[DESCENTS] = state->objective > state->recent[0] ? 0 : state->own[DESCENTS] + 1;
	command->momentum = PS_MAX(state->own[DESCENTS] - 1, 0) / (state->own[DESCENTS] + 2);
	state->converged = settled && !(b->filtering && state->own[SKIPS_CHECK]);
	state->own[SKIPS_CHECK] = !settled && pass % CHECK_EVERY && (pass & (pass - 1));
	command->slack =
	    b->filtering ? PS_MIN(sums->violation, f->config->tuning.l1 / 10) : INFINITY;
}

static int
start(struct ps_fullbatch *f, struct ps_error *err)
{
	struct block *b = (struct block *)f;
	size_t columns = (size_t)f->columns.keys + 1;

	b->filtering = (ps_job_info(f->lane.trainer->client)->filters & PS_FILTER_KKT) &&
	               f->config->tuning.l1 > 0;
	b->radii = calloc(columns, (1 + 2 * PAIR) * sizeof(float));
	b->active.columns = calloc(2 * columns, sizeof(uint32_t));
	b->active.positions = calloc(2 * columns, sizeof(uint64_t));
	b->slopes = ps_allocate_large(((size_t)f->columns.rows + 1) * sizeof *b->slopes);
	if (!b->slopes || !b->radii || !b->active.columns || !b->active.positions)
		return ps_fail_memory(err);
	b->pushed = b->radii + columns;
	b->pulled = b->pushed + PAIR * columns;
	b->by_block.columns = b->active.columns + columns;
	b->by_block.positions = b->active.positions + columns;
	return ps_margins_open(&b->margins, &f->columns, f->config->loss, err);
}

static void
finish(struct ps_fullbatch *f)
{
	struct block *b = (struct block *)f;

	ps_margins_free(&b->margins);
	free(b->slopes);
	free(b->radii);
	free(b->active.columns);
	free(b->active.positions);
}

static void
pull_weights(struct ps_fullbatch *f, bool all, struct ps_step_builder *next)
{
	struct block *b = (struct block *)f;
	const struct ps_csc *x = &f->columns;
	size_t count = all ? x->keys : b->active.count;

	b->pulled_all = all;
	ps_step_add_pull(next, f->allreduce.work[PS_WEIGHTS],
	                 all ? x->positions : b->active.positions, count, b->pulled);
	if (f->allreduce.work[PS_BIAS])
		ps_step_add_pull(next, f->allreduce.work[PS_BIAS], x->positions + x->keys, 1,
		                 b->pulled + PAIR * count);
}

static void
take_pairs(struct block *b, const uint32_t *columns, size_t count, const float *pairs)
{
	ps_margins_set(&b->margins, columns, count, pairs);
	for (size_t i = 0; i < count; i++)
		b->radii[columns ? columns[i] : i] = pairs[PAIR * i + 1];
}

static void
add_column(struct list *list, size_t at, const struct ps_csc *x, uint32_t column)
{
	list->columns[at] = column;
	list->positions[at] = x->positions[column];
}

static void
take_pulled_list(struct block *b)
{
	const struct ps_csc *x = &b->fullbatch.columns;
	size_t count = b->pulled_all ? x->keys : b->active.count;

	take_pairs(b, b->pulled_all ? NULL : b->active.columns, count, b->pulled);
	b->active.count = 0;
	for (size_t i = 0; i < count; i++) {
		uint32_t column = b->pulled_all ? (uint32_t)i : b->active.columns[i];

		if (b->radii[column] > 0 || !b->filtering)
			add_column(&b->active, b->active.count++, x, column);
	}
	if (b->fullbatch.allreduce.work[PS_BIAS])
		take_pairs(b, &x->keys, 1, b->pulled + PAIR * count);
}

static void
group_by_block(struct block *b)
{
	const struct ps_csc *x = &b->fullbatch.columns;
	size_t *starts = b->block_starts, next[PS_KEY_BLOCKS] = { 0 };

	for (size_t i = 0; i < b->active.count; i++)
		next[b->active.positions[i] % PS_KEY_BLOCKS]++;
	for (size_t block = 0; block < PS_KEY_BLOCKS; block++) {
		starts[block + 1] = starts[block] + next[block];
		next[block] = starts[block];
	}
	for (size_t i = 0; i < b->active.count; i++)
		add_column(&b->by_block, next[b->active.positions[i] % PS_KEY_BLOCKS]++, x,
		           b->active.columns[i]);
	add_column(&b->by_block, b->active.count, x, x->keys);
	starts[BLOCKS] = b->active.count + (b->fullbatch.allreduce.work[PS_BIAS] != 0);
}

/* The bias comes first.  A new order for the rest on each pass converges much sooner. */
static void
shuffle_blocks(struct block *b)
{
	uint64_t random =
	    ps_position(b->fullbatch.lane.trainer->options->seed) + b->fullbatch.lane.cursor.pass;

	random = ps_position(random);
	b->order[0] = PS_KEY_BLOCKS;
	for (size_t i = 1; i < BLOCKS; i++) {
		size_t other = 1 + ps_scale(ps_random(&random), i);

		b->order[i] = b->order[other];
		b->order[other] = (uint8_t)(i - 1);
	}
}

/* The delay goes first: shorter steps would stay short for good, and do not help a weight that
 * already moves as far as it may. */
static void
apply_back_offs(struct block *b)
{
	int back_offs = (int)fmin(b->fullbatch.allreduce.convergence.own[BACK_OFFS], INT_MAX);

	b->delay = PS_MIN(b->fullbatch.lane.trainer->options->staleness, PS_KEY_BLOCKS);
	for (; b->delay > 0 && back_offs > 0; back_offs--)
		b->delay /= 4;
	b->damping = exp2f((float)back_offs);
}

static void
take_weights(struct ps_fullbatch *f)
{
	struct block *b = (struct block *)f;

	take_pulled_list(b);
	if (f->lane.cursor.row == CHECK &&
	    (!b->filtering || f->allreduce.convergence.own[SKIPS_CHECK]))
		f->lane.cursor.row = FIRST_BLOCK;
	b->computed = b->applied = f->lane.cursor.row;
	apply_back_offs(b);
	group_by_block(b);
	shuffle_blocks(b);
}

static uint64_t
answered_steps(const struct ps_fullbatch *f)
{
	return f->lane.cursor.row - (f->stage == PS_FULLBATCH_SENT);
}

static bool
has_work(const struct ps_fullbatch *f)
{
	const struct block *b = (const struct block *)f;
	bool may_run_ahead = b->applied >= FIRST_BLOCK && b->computed < CLOSE;

	return b->applied < answered_steps(f) ||
	       (b->computed <= CLOSE && b->computed - b->applied <= (may_run_ahead ? b->delay : 0));
}

static float
gradient_of(const struct block *b, uint32_t column)
{
	const struct ps_csc *x = &b->fullbatch.columns;
	double gradient = 0;

	for (size_t entry = x->starts[column]; entry < x->starts[column + 1]; entry++) {
		__builtin_prefetch(
		    &b->slopes[x->row_of[PS_MIN(entry + AHEAD, x->starts[x->keys])]]);
		gradient += b->slopes[x->row_of[entry]] * ps_csc_value(x, entry);
	}
	return (float)gradient;
}

static void
check_keys_set_aside(struct block *b)
{
	const struct ps_csc *x = &b->fullbatch.columns;
	double share = b->fullbatch.config->tuning.l1 / (double)b->fullbatch.allreduce.lanes;

	b->reactivated = 0;
	ps_margins_slopes(&b->margins, b->slopes);
	for (uint32_t column = 0; column < x->keys; column++) {
		if (b->radii[column] > 0 || fabsf(gradient_of(b, column)) <= share)
			continue;
		b->pushed[PAIR * b->reactivated] = 0;
		b->pushed[PAIR * b->reactivated + 1] = -1;
		add_column(&b->by_block, b->reactivated++, x, column);
	}
}

static void
derive_block(struct block *b, size_t block)
{
	const struct ps_fullbatch *f = &b->fullbatch;
	size_t first = b->block_starts[block], count = b->block_starts[block + 1] - first;
	const uint32_t *columns = b->by_block.columns + first;
	float *pairs = b->pushed + PAIR * first;

	for (size_t i = 0; i < count; i++)
		pairs[PAIR * i] =
		    b->radii[columns[i]] > 0 ? b->radii[columns[i]] : f->config->tuning.rate / 5;
	ps_margins_derive(&b->margins, columns, count, pairs);
	for (size_t i = 0; i < count; i++)
		pairs[PAIR * i + 1] *=
		    b->damping * PS_MAX(1, f->columns.overlap[columns[i]] / HARMLESS_OVERLAP);
	f->lane.trainer->max_staleness =
	    PS_MAX(f->lane.trainer->max_staleness, (double)(b->computed - b->applied));
}

static void
apply_block(struct block *b, size_t block)
{
	size_t first = b->block_starts[block];

	take_pairs(b, b->by_block.columns + first, b->block_starts[block + 1] - first,
	           b->pulled + PAIR * first);
}

static void
work(struct ps_fullbatch *f)
{
	struct block *b = (struct block *)f;

	if (b->applied < answered_steps(f)) {
		if (b->applied == CHECK)
			take_weights(f);
		else
			apply_block(b, b->order[b->applied++ - FIRST_BLOCK]);
		return;
	}
	if (b->computed == CHECK)
		check_keys_set_aside(b);
	else if (b->computed == CLOSE)
		b->loss = ps_margins_loss(&b->margins);
	else
		derive_block(b, b->order[b->computed - FIRST_BLOCK]);
	b->computed++;
}

static void
add_block(struct block *b, size_t block, struct ps_step_builder *next)
{
	int table = b->fullbatch.allreduce.work[block == PS_KEY_BLOCKS ? PS_BIAS : PS_WEIGHTS];
	size_t first = b->block_starts[block], count = b->block_starts[block + 1] - first;

	if (count == 0)
		return;
	ps_step_add_push(next, table, b->by_block.positions + first, count,
	                 b->pushed + PAIR * first);
	ps_step_add_pull(next, table, b->by_block.positions + first, count,
	                 b->pulled + PAIR * first);
	next->step.pull_grain = ldexpf(1, -10 - ilogb((double)b->fullbatch.lane.cursor.pass + 1));
}

static bool
next_step(struct ps_fullbatch *f, struct ps_step_builder *next)
{
	struct block *b = (struct block *)f;
	uint64_t step = f->lane.cursor.row;

	if (step >= b->computed)
		return false;
	f->lane.cursor.row++;
	if (step == CHECK) {
		ps_step_add_push(next, f->allreduce.work[PS_WEIGHTS], b->by_block.positions,
		                 b->reactivated, b->pushed);
		pull_weights(f, true, next);
	} else if (step == CLOSE) {
		f->lane.trainer->saved_by_kkt +=
		    (double)(f->columns.keys - b->active.count) * BYTES_PER_KEY;
		ps_fullbatch_close_pass(f, b->loss, b->active.count, next);
	} else {
		add_block(b, b->order[step - FIRST_BLOCK], next);
	}
	return true;
}

const struct ps_fullbatch_solver ps_block_solver = {
	.name = "block",
	.size = sizeof(struct block),
	.state_size = OWN_DOUBLES * sizeof(double),
	.floats_per_weight = PAIR,
	.tolerance = 1e-6,
	.start = start,
	.finish = finish,
	.update = update,
	.pull_weights = pull_weights,
	.take_weights = take_weights,
	.has_work = has_work,
	.work = work,
	.next_step = next_step,
};
