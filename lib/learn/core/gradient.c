/*
 * A batch's loss and gradient.  Stretches of its rows go forward in parallel.  Going backward, each
 * column's terms must be added in the order of the rows.  So with threads enough to pay for it,
 * each stretch sorts its entries into buckets of columns, and a task takes one bucket of them all.
 * A fused table's terms are summed by stretch instead, so there only the batch sets the stretches.
 */
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/util.h"
#include "compute/log-link.h"
#include "learn/core/workspace.h"

/* Costs are in units of about what one float of one entry takes. */
enum {
	ENTRY_COST = 3,       /* besides its floats */
	BUCKETING_COST = 16,  /* of an entry */
	TASK_COST = 32 << 10, /* the least that is worth handing over */
	MAX_STRETCHES = 32,
	FUSED_STRETCHES = 4, /* each costs a partial sum of the common keys */
	MIN_SHIFT = 4        /* so that buckets share few cache lines */
};

struct pass {
	struct ps_fused fused; /* first, so that it leads to the pass */
	const struct ps_workspace *work;
	const struct ps_model_type *type;
	size_t table;       /* the one by feature */
	size_t fused_table; /* or the count of tables */
	size_t outputs, kept_floats, scratch_floats;
	size_t stretches, buckets; /* no buckets: one thread goes backward */
	unsigned shift;            /* from a column to its bucket */
	size_t entry_words;

	double *losses;                 /* of each row */
	struct ps_sparse_matrix *lists; /* for each stretch, its buckets */
	uint32_t *listed;
	float *scratch; /* for each stretch */
	atomic_bool is_not_finite;
};

static size_t
find_fused(const struct ps_model_spec *model)
{
	size_t t = 0;

	while (t < model->table_count && !model->shapes[t].is_fused)
		t++;
	return t;
}

static bool
is_fused(const struct pass *p)
{
	return p->fused_table < p->work->model->table_count;
}

static void
plan(struct pass *p, size_t threads)
{
	const struct ps_workspace *work = p->work;
	size_t entry_cost = ENTRY_COST + ps_model_spec_feature_width(work->model);
	size_t tasks = work->block->entries * entry_cost / TASK_COST;
	size_t last_column = work->counts[p->table] - 1;

	if (is_fused(p)) {
		p->stretches = tasks < FUSED_STRETCHES ? 1 : FUSED_STRETCHES;
		return;
	}
	tasks = PS_MIN(PS_MIN(tasks, 4 * threads), MAX_STRETCHES);
	p->stretches = threads > 1 && tasks > 1 ? tasks : 1;
	threads = PS_MIN(threads, p->stretches);
	if (!p->type->backward_by_entry || (threads - 1) * entry_cost <= BUCKETING_COST)
		return;
	p->shift = MIN_SHIFT;
	while (last_column >> p->shift >= PS_MIN(2 * threads, PS_MAX_BUCKETS))
		p->shift++;
	p->buckets = last_column >> p->shift ? (last_column >> p->shift) + 1 : 0;
	p->entry_words = p->buckets ? 2 + (work->operands.x.values != NULL) : 0;
}

static size_t
first_row(const struct pass *p, size_t stretch)
{
	return p->work->block->rows * stretch / p->stretches;
}

static struct ps_operands
operands_of(const struct pass *p, size_t stretch)
{
	struct ps_operands o = p->work->operands;
	size_t first = first_row(p, stretch);

	o.x.rows = (uint32_t)(first_row(p, stretch + 1) - first);
	o.x.starts += first;
	o.scores += first * p->outputs;
	o.slopes += first * p->outputs;
	o.kept += first * p->kept_floats;
	o.scratch = p->scratch + stretch * p->scratch_floats;
	o.fused = is_fused(p) ? &p->fused : NULL;
	return o;
}

PS_KERNEL(divide, (float *values, size_t count, float divisor), (values, count, divisor))
{
	for (size_t i = 0; i < count; i++)
		values[i] /= divisor;
}

static void
derive_losses(const struct pass *p, const struct ps_operands *o, size_t first)
{
	const struct ps_model_config *config = o->config;
	const float *targets = p->work->targets + first, *weights = p->work->block->weights;
	double *losses = p->losses + first;
	size_t width = p->outputs;
	float unit = config->solver->takes_mean ? (float)p->work->weight
	                                        : ps_unit_or_one(config->job.weight_unit);
	float divisor = unit * ps_loss_unit(config);

	if (config->loss->derive_rows)
		config->loss->derive_rows(o->scores, targets, o->x.rows, o->slopes, losses);
	else
		for (size_t r = 0; r < o->x.rows; r++)
			losses[r] = config->loss->derive(o->scores + r * width, (uint32_t)width,
			                                 targets[r], o->slopes + r * width);
	for (size_t r = 0; config->loss->has_log_link && r < o->x.rows; r++)
		o->slopes[r] =
		    ps_limit_excess(o->slopes[r], targets[r], ps_unit_or_one(config->curvature));
	for (size_t r = 0; weights && r < o->x.rows; r++) {
		losses[r] *= weights[first + r];
		for (size_t k = 0; k < width; k++)
			o->slopes[r * width + k] *= weights[first + r];
	}
	if (divisor > 0 && divisor != 1)
		divide(o->slopes, o->x.rows * width, divisor);
}

static void
derive_fused_loss(const struct ps_operands *stretch, size_t row)
{
	const struct pass *p = (const void *)stretch->fused;
	struct ps_operands o = *stretch;

	o.x.rows = 1;
	o.scores += row * p->outputs;
	o.slopes += row * p->outputs;
	derive_losses(p, &o, (size_t)(o.x.starts - p->work->operands.x.starts) + row);
}

static void
go_forward(void *context, size_t stretch)
{
	const struct pass *p = context;
	struct ps_operands o = operands_of(p, stretch);
	size_t first_entry = o.x.starts[0] - p->work->operands.x.starts[0];

	p->type->forward(&o);
	if (!o.fused)
		derive_losses(p, &o, first_row(p, stretch));
	if (p->buckets)
		ps_sparse_bucket(&o.x, p->shift, p->buckets,
		                 p->listed + first_entry * p->entry_words,
		                 p->lists + stretch * p->buckets);
}

/* In the order of the rows, whatever the stretches. */
static int
sum_losses(struct ps_workspace *work, const double *losses, double *loss, struct ps_error *err)
{
	double sum = 0;

	for (size_t r = 0; r < work->block->rows; r++)
		sum += losses[r];
	if (isfinite(sum)) {
		*loss = sum;
		return 0;
	}
	for (sum = 0, work->bad_row = 0; isfinite(sum += losses[work->bad_row]);)
		work->bad_row++;
	return ps_fail(err, "the loss on this row is not finite");
}

static void
derive_bucket(struct pass *p, size_t bucket)
{
	const struct ps_workspace *work = p->work;
	size_t size = (size_t)work->model->shapes[p->table].width << p->shift;
	float *gradients = work->operands.gradients[p->table] + bucket * size;

	size = PS_MIN(size, ps_workspace_floats(work, p->table) - bucket * size);
	memset(gradients, 0, size * sizeof *gradients);
	for (size_t stretch = 0; stretch < p->stretches; stretch++) {
		struct ps_operands o = operands_of(p, stretch);

		o.x = p->lists[stretch * p->buckets + bucket];
		p->type->backward_by_entry(&o);
	}
	if (!ps_all_finite(gradients, size))
		p->is_not_finite = true;
}

/* All that is in no bucket, and not fused. */
static void
derive_rest(struct pass *p)
{
	const struct ps_workspace *work = p->work;
	size_t tables = work->model->table_count, skipped = p->buckets ? p->table : p->fused_table;

	for (size_t t = 0; t < tables; t++)
		if (t != skipped)
			memset(work->operands.gradients[t], 0,
			       ps_workspace_floats(work, t) * sizeof(float));
	p->type->backward(&work->operands);
	if (!p->buckets && p->type->backward_by_entry)
		p->type->backward_by_entry(&work->operands);
	for (size_t t = 0; t < tables; t++)
		if (t != skipped &&
		    !ps_all_finite(work->operands.gradients[t], ps_workspace_floats(work, t)))
			p->is_not_finite = true;
}

static void
go_backward(void *pass, size_t task)
{
	struct pass *p = pass;

	if (task == 0)
		derive_rest(p);
	else if (p->buckets)
		derive_bucket(p, task - 1);
	else if (!ps_partial_sums_add(&p->work->sums, task - 1, p->stretches))
		p->is_not_finite = true;
}

int
ps_workspace_fail_gradient(struct ps_workspace *work, struct ps_error *err)
{
	work->bad_row = 0;
	return ps_fail(err, "the gradient of the batch that starts here is not finite");
}

static int
run(struct ps_workspace *work, struct pass *p, struct ps_thread_pool *pool, double *loss,
    struct ps_error *err)
{
	if (is_fused(p) && ps_partial_sums_plan(&work->sums, &work->operands, p->fused_table,
	                                        work->model->shapes[p->fused_table].width,
	                                        p->stretches, &p->fused) < 0)
		return ps_fail_memory(err);
	ps_thread_pool_run(pool, go_forward, p, p->stretches);
	if (ps_workspace_check_scores(work, err) < 0 || sum_losses(work, p->losses, loss, err) < 0)
		return -1;
	ps_thread_pool_run(p->stretches > 1 ? pool : NULL, go_backward, p,
	                   1 + (is_fused(p) ? p->stretches : p->buckets));
	return p->is_not_finite ? ps_workspace_fail_gradient(work, err) : 0;
}

/* The scratch memory is not the workspace's, since each lane has several of those. */
int
ps_workspace_derive(struct ps_workspace *work, struct ps_thread_pool *pool, double *loss,
                    struct ps_error *err)
{
	const struct ps_model_config *config = &work->model->config;
	struct pass p = { { .derive_loss = derive_fused_loss },
		          work,
		          config->type,
		          ps_model_spec_features(work->model),
		          find_fused(work->model),
		          ps_model_outputs(config),
		          .scratch_floats = ps_whole_lines(ps_model_scratch_floats(config)),
		          .kept_floats =
		              config->type->kept_floats ? config->type->kept_floats(config) : 0 };
	size_t rows = work->block->rows, lists, words, floats;
	void *scratch, *memory;
	int status;

	plan(&p, ps_thread_pool_size(pool));
	lists = p.stretches * p.buckets;
	words = work->block->entries * p.entry_words;
	floats = p.stretches * p.scratch_floats;
	scratch = memory = malloc(floats * sizeof *p.scratch +
	                          rows * (sizeof *p.losses + p.kept_floats * sizeof(float)) +
	                          lists * sizeof *p.lists + words * sizeof *p.listed);
	work->bad_row = work->block->rows;
	if (!scratch)
		return ps_fail_memory(err);
	p.scratch = ps_carve(&memory, floats, sizeof *p.scratch);
	p.losses = ps_carve(&memory, rows, sizeof *p.losses);
	p.lists = ps_carve(&memory, lists, sizeof *p.lists);
	p.listed = ps_carve(&memory, words, sizeof *p.listed);
	work->operands.kept = memory;
	work->operands.is_training = true;
	status = run(work, &p, pool, loss, err);
	work->operands.kept = NULL;
	free(scratch);
	return status;
}
