/*
 * Training a network on a batch: its gradient, or a round of local steps.  `compute` may send the
 * upper layers' gradients ahead, and may ask for the shards' weights again; `before_push` then
 * works out what to push.
 */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/util.h"
#include "client/kv/tables.h"
#include "compute/cpu/blas.h"
#include "compute/simd.h"
#include "learn/core/clip.h"
#include "learn/core/scales.h"
#include "learn/model/mlp/mlp.h"
#include "learn/step/minibatch.h"

enum {
	MIN_AHEAD = 8192,   /* floats; fewer are not worth a message of their own */
	REFRESH_PERIOD = 16 /* for the report; a refresh of every gradient would halve the speed */
};

#define SGD_MOMENTUM 0.9 /* as the rule sgdm has it */

/* One for a worker. */
struct network_trainer {
	struct ps_trainer *trainer;
	const struct ps_model_config *config;
	const struct ps_update_rule *update;
	struct ps_device *device;
	struct ps_network *network;
	uint32_t lanes;
	bool is_local; /* the lanes take steps of their own */
	float *by_row, *scales;
	size_t row_capacity, scale_capacity, scale_count;
	double refreshes, distance; /* for the report */
};

/* What the device made of one batch: gradients, or the weights after local steps. */
struct result {
	bool refreshes;
	float *own[PS_TENSORS];
	float *memory;
	size_t capacity;
};

/* A lane's own copy of the rows of a table that it has worked on, where that outlasts a round. */
struct local_table {
	struct ps_map index; /* from a position to its row's number plus 1 */
	float *rows;
	size_t capacity;
};

struct network_lane {
	struct ps_minibatch_lane minibatch;
	struct local_table local[PS_TENSORS];
	struct result results[PS_PIPELINE_DEPTH];
};

static int
start(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_architecture architecture = ps_mlp_architecture(&t->model.config);
	struct network_trainer *n = t->own = calloc(1, sizeof *n);

	if (!n)
		return ps_fail_memory(err);
	n->trainer = t;
	n->config = &t->model.config;
	n->update = ps_mlp_of(n->config)->update;
	n->is_local = n->update->find_push != NULL;
	n->lanes = ps_job_info(t->client)->lanes;
	if (ps_device_open(&n->device, ps_mlp_device(t->options), t->options->threads, err) < 0)
		return -1;
	if (t->hooks->chose_device)
		t->hooks->chose_device(t->hooks->context, n->device->name,
		                       n->device->is_host && ps_blas_is_generic(),
		                       ps_job_info(t->client)->leader);
	if (n->update->keeps_model)
		ps_job_hold_state(t->client);
	n->network = ps_network_new(n->device, &architecture);
	return n->network ? 0 : ps_fail_memory(err);
}

static void
stop(struct ps_trainer *t)
{
	struct network_trainer *n = t->own;

	if (!n)
		return;
	ps_network_free(n->network);
	if (n->device)
		n->device->close(n->device);
	free(n->by_row);
	free(n->scales);
	free(n);
}

/* Local steps start from a copy that has the last push.  Embeddings take no matrix. */
static void
plan(const struct ps_trainer *t, struct ps_minibatch_plan *plan)
{
	const struct ps_update_rule *update = ps_mlp_of(&t->model.config)->update;

	plan->rows = ps_mlp_batch(t->options) * ps_mlp_local_steps(t->options, update);
	plan->overlaps &= !update->find_push;
	plan->wants = ps_factors_of(&t->model.config)->count ? 0 : PS_WANT_MATRIX;
}

static void
close_lane(struct ps_minibatch_lane *lane)
{
	struct network_lane *l = (void *)lane;

	for (size_t i = 0; i < PS_PIPELINE_DEPTH; i++)
		free(l->results[i].memory);
	for (size_t t = 0; t < PS_TENSORS; t++) {
		ps_map_free(&l->local[t].index);
		free(l->local[t].rows);
	}
}

/* Copy the workspace's rows of a table, and return them.  One that was never kept is as pulled. */
static float *
read_local(const struct local_table *local, const struct ps_workspace *work, size_t t, float *rows)
{
	size_t width = work->model->shapes[t].width;

	for (size_t i = 0; i < work->counts[t]; i++) {
		size_t number = ps_map_get(&local->index, work->positions[t][i]);
		const float *row = number ? local->rows + (number - 1) * width
		                          : work->operands.weights[t] + i * width;

		memcpy(rows + i * width, row, width * sizeof *row);
	}
	return rows;
}

/* Return -1 when memory runs out. */
static int
write_local(struct local_table *local, const struct ps_workspace *work, size_t t, const float *rows)
{
	size_t width = work->model->shapes[t].width;

	if (ps_map_reserve(&local->index, work->counts[t]) < 0)
		return -1;
	for (size_t i = 0; i < work->counts[t]; i++) {
		struct ps_map_slot *slot = ps_map_slot(&local->index, work->positions[t][i]);
		size_t number = slot->value ? slot->value : local->index.count + 1;

		if (PS_RESERVE(local->rows, local->capacity, number * width) < 0)
			return -1;
		ps_map_store(&local->index, slot, work->positions[t][i], number);
		memcpy(local->rows + (number - 1) * width, rows + i * width, width * sizeof *rows);
	}
	return 0;
}

/* In step, nothing moves between a pull and its push. */
static bool
wants_refresh(const struct network_trainer *n, uint64_t step)
{
	const struct ps_train_options *o = n->trainer->options;

	return o->staleness > 0 &&
	       (n->update->refreshes || (o->report && (n->is_local || step % REFRESH_PERIOD == 1)));
}

static int
lay_out(const struct network_trainer *n, struct ps_minibatch *b, struct result *result)
{
	const struct ps_workspace *work = &b->work;
	size_t total = 0, at = 0;

	for (size_t t = 0; t < PS_TENSORS; t++)
		total += (n->is_local + result->refreshes) * ps_workspace_floats(work, t);
	if (PS_RESERVE(result->memory, result->capacity, total) < 0)
		return -1;
	for (size_t t = 0; t < PS_TENSORS; t++) {
		result->own[t] = n->is_local ? result->memory + at : work->operands.gradients[t];
		at += n->is_local * ps_workspace_floats(work, t);
		b->fresh[t] = result->refreshes ? result->memory + at : work->operands.weights[t];
		at += result->refreshes * ps_workspace_floats(work, t);
	}
	return 0;
}

/* A matrix has no columns by name, so its scales are mere factors. */
static int
find_scales(struct network_trainer *n, const struct ps_dense_keys *columns)
{
	if (n->scale_count == columns->count)
		return 0;
	if (PS_RESERVE(n->scales, n->scale_capacity, columns->count) < 0)
		return -1;
	for (uint32_t i = 0; i < columns->count; i++) {
		struct ps_scale scale = { .spread = 1 };

		ps_scales_find(n->config->scales, columns->positions[i], &scale);
		n->scales[i] = 1 / scale.spread;
	}
	n->scale_count = columns->count;
	return 0;
}

/* A step follows the mean of its rows' gradients; in step, the shards' follows the lanes' mean. */
static void
find_loss_weights(const struct network_trainer *n, const struct ps_block *block, float *weights)
{
	const struct ps_train_options *o = n->trainer->options;
	uint32_t batch = ps_mlp_batch(o);
	double divisor = n->is_local || o->staleness ? 1 : n->lanes;

	for (uint32_t first = 0; first < block->rows; first += batch) {
		uint32_t end = PS_MIN(first + batch, block->rows);
		double total = 0;

		for (uint32_t r = first; r < end; r++)
			total += ps_block_weight(block, r);
		for (uint32_t r = first; r < end; r++)
			weights[r] =
			    total > 0 ? (float)(ps_block_weight(block, r) / total / divisor) : 0;
	}
}

/* To a size near 1.  Under a log link it is the device that scales the scores. */
static void
scale_targets(const struct ps_model_config *config, float *targets, uint32_t rows)
{
	bool has_log_link = config->loss->has_log_link;
	float centre = has_log_link ? 0 : ps_network_centre(config);
	float unit = has_log_link ? ps_loss_unit(config) : ps_mlp_of(config)->score_scale;

	for (uint32_t r = 0; r < rows; r++)
		targets[r] = (targets[r] - centre) / unit;
}

static int
set_examples(struct network_trainer *n, struct ps_workspace *work,
             struct ps_network_request *request)
{
	const struct ps_block *block = work->block;

	if (PS_RESERVE(n->by_row, n->row_capacity, 2 * (size_t)block->rows) < 0 ||
	    (block->shape.width && find_scales(n, &work->columns) < 0))
		return -1;
	find_loss_weights(n, block, n->by_row);
	scale_targets(n->config, work->targets, block->rows);
	request->losses = n->by_row + block->rows;
	request->examples = (struct ps_examples){ .rows = block->rows,
		                                  .inputs = (uint32_t)work->counts[PS_FIRST],
		                                  .sparse = work->operands.x,
		                                  .cells = block->shape.width ? block->cells : NULL,
		                                  .cell_size = block->shape.cell_size,
		                                  .order = work->columns.order,
		                                  .scales = n->scales,
		                                  .targets = work->targets,
		                                  .loss_weights = n->by_row,
		                                  .fields = block->fields };
	return 0;
}

static void
set_solver(const struct network_trainer *n, struct ps_network_request *request)
{
	const char *name = n->config->solver->name;

	request->batch = n->is_local ? ps_mlp_batch(n->trainer->options) : 0;
	if (strcmp(name, "sgd") == 0)
		request->solver = PS_MOMENTUM;
	else
		request->solver = strcmp(name, "adam") == 0 ? PS_ADAM : PS_ADAGRAD;
	request->rate = n->config->tuning.rate;
	request->l2 = n->config->tuning.l2 / ps_loss_unit(n->config);
	request->schedule = n->trainer->options->schedule;
}

/* Where the upper layers' results come from, and where they go. */
struct upper_push {
	const struct ps_train_lane *lane;
	uint64_t clock;
	const struct ps_workspace *work;
	const struct result *result;
	const float *by_key;
};

static void
order_upper(const struct upper_push *p)
{
	ps_dense_keys_to_positions(p->work->operands.dense, PS_UPPER_WIDTH, p->by_key,
	                           p->result->own[PS_UPPER]);
}

static int
send_upper(void *context, struct ps_error *err)
{
	const struct upper_push *p = context;
	struct ps_access access = { .table = p->work->model->tables[PS_UPPER],
		                    .positions = p->work->positions[PS_UPPER],
		                    .count = p->work->counts[PS_UPPER],
		                    .values = p->result->own[PS_UPPER],
		                    .as_pulled = true };

	order_upper(p);
	return ps_job_push_early(p->lane->trainer->client, p->lane->number, p->clock, &access, err);
}

/* An embedded shard works in this thread, so nothing would overlap.  Clipping needs them all. */
static bool
sends_ahead(const struct network_trainer *n, const struct ps_workspace *work,
            const struct result *result)
{
	return !n->is_local && !result->refreshes && !ps_needs_clipping(n->config) &&
	       ps_workspace_floats(work, PS_UPPER) >= MIN_AHEAD &&
	       !ps_client_embedded(n->trainer->client);
}

/* The upper layers go through the workspace's spare memory, in the order of their keys.  What is
 * left of their last row has no gradient, and does not move. */
static int
train(struct network_trainer *n, const struct network_lane *l, const struct ps_minibatch *b,
      struct result *result, struct ps_network_request *request, struct ps_error *err)
{
	const struct ps_workspace *work = &b->work;
	const struct ps_operands *o = &work->operands;
	size_t upper = ps_workspace_floats(work, PS_UPPER), last_row = upper - PS_UPPER_WIDTH;
	struct upper_push push = { &l->minibatch.lane, b->clock, work, result, o->spare + upper };
	int status;

	for (size_t t = 0; t < PS_TENSORS; t++) {
		request->weights[t] = o->weights[t];
		if (n->update->keeps_model) /* the gradients' memory is free until the push */
			request->weights[t] = read_local(&l->local[t], work, t, o->gradients[t]);
		request->results[t] = result->own[t];
	}
	ps_dense_keys_to_keys(o->dense, PS_UPPER_WIDTH, request->weights[PS_UPPER], o->spare);
	request->weights[PS_UPPER] = o->spare;
	request->results[PS_UPPER] = o->spare + upper;
	for (size_t i = last_row; i < upper; i++)
		o->spare[upper + i] = n->is_local ? o->spare[i] : 0;
	request->on_upper = sends_ahead(n, work, result) ? send_upper : NULL;
	request->context = &push;
	status = ps_network_train(n->network, request, err);
	request->context = NULL;
	if (status == 0 && !request->on_upper)
		order_upper(&push);
	return status;
}

static int
sum_loss(const struct network_trainer *n, struct ps_workspace *work, const struct result *result,
         const float *losses, double *loss, struct ps_error *err)
{
	double scale = ps_mlp_of(n->config)->score_scale;
	double unit = scale * scale * ps_loss_unit(n->config);

	*loss = 0;
	for (work->bad_row = 0; work->bad_row < work->block->rows; work->bad_row++) {
		*loss += unit * ps_block_weight(work->block, work->bad_row) * losses[work->bad_row];
		if (!isfinite(*loss))
			return ps_fail(err, "the loss on this row is not finite");
	}
	work->bad_row = 0;
	for (size_t t = 0; t < PS_TENSORS; t++)
		if (!ps_all_finite(result->own[t], ps_workspace_floats(work, t)))
			return ps_fail(err,
			               "the update from the batch that starts here is not finite");
	return 0;
}

static int
compute(struct ps_minibatch_lane *lane, struct ps_minibatch *b, struct ps_error *err)
{
	struct network_lane *l = (void *)lane;
	struct ps_trainer *t = lane->lane.trainer;
	struct network_trainer *n = t->own;
	struct result *result = &l->results[b - lane->pipeline];
	const uint64_t draw[] = { t->options->seed, lane->lane.number, b->batch->pass,
		                  b->batch->row };
	struct ps_network_request request = {
		.seed = ps_hash(draw, sizeof draw, 2),
		.steps_taken = lane->lane.cursor.rows / ps_mlp_batch(t->options),
	};

	result->refreshes = wants_refresh(n, request.steps_taken);
	if (lay_out(n, b, result) < 0 || set_examples(n, &b->work, &request) < 0)
		return ps_fail_memory(err);
	set_solver(n, &request);
	if (train(n, l, b, result, &request, err) < 0)
		return -1;
	if (sum_loss(n, &b->work, result, request.losses, &b->loss, err) < 0)
		return ps_trainer_fail_at_row(t, b->batch, b->work.bad_row, PS_DIVERGED_ADVICE,
		                              err);
	if (!n->is_local)
		ps_clip_gradients(&b->work, SGD_MOMENTUM);
	if (result->refreshes)
		b->stage = PS_TO_REFRESH;
	return 0;
}

/* How far the shards' weights moved between the pull and the refresh. */
static double
distance(const struct ps_minibatch *b)
{
	double sum = 0;

	for (size_t t = 0; t < PS_TENSORS; t++)
		for (size_t i = 0, count = ps_workspace_floats(&b->work, t); i < count; i++) {
			double drift = b->fresh[t][i] - b->work.operands.weights[t][i];

			sum += drift * drift;
		}
	return sqrt(sum);
}

static int
before_push(struct ps_minibatch_lane *lane, struct ps_minibatch *b, struct ps_step_builder *next,
            struct ps_error *err)
{
	struct network_lane *l = (void *)lane;
	const struct ps_trainer *trainer = lane->lane.trainer;
	struct network_trainer *n = trainer->own;
	const struct result *result = &l->results[b - lane->pipeline];
	uint32_t batch = ps_mlp_batch(trainer->options);
	struct ps_round round = { .steps = (b->work.block->rows + batch - 1) / batch,
		                  .lanes = n->lanes };

	if (result->refreshes) {
		b->delta.pushes =
		    n->update->counts ? ps_global_step_increment(&b->pulled, lane->lane.number) : 0;
		round.pushes = ps_global_step_difference(&b->pulled, &b->refreshed);
	}
	if (result->refreshes && trainer->options->report) {
		ps_job_figure(trainer->client, PS_FIGURE_PROBES, ++n->refreshes);
		ps_job_figure(trainer->client, PS_FIGURE_PROBE_DISTANCE,
		              n->distance += distance(b));
	}
	for (size_t t = 0; n->is_local && t < PS_TENSORS; t++) {
		round.count = ps_workspace_floats(&b->work, t);
		round.pulled = b->work.operands.weights[t];
		round.current = b->fresh[t];
		round.own = result->own[t];
		n->update->find_push(round, next->push[t].values);
		if (n->update->keeps_model && write_local(&l->local[t], &b->work, t, round.own) < 0)
			return ps_fail_memory(err);
	}
	return 0;
}

const struct ps_minibatch_ops ps_network_ops = {
	.counts_pushes = true,
	.start = start,
	.stop = stop,
	.plan = plan,
	.lane_size = sizeof(struct network_lane),
	.close = close_lane,
	.compute = compute,
	.before_push = before_push,
};

void
ps_network_report(const struct ps_trainer *t, const struct ps_job_summary *summary, FILE *out)
{
	const double *sums = ps_job_info(t->client)->totals;

	(void)summary;
	fprintf(out, "mean_distance\t%.6g\n",
	        ps_ratio(sums[PS_FIGURE_PROBE_DISTANCE], sums[PS_FIGURE_PROBES]));
}
