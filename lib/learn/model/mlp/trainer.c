#include "learn/tutor.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "client/kv/tables.h"
#include "compute/cpu/blas.h"
#include "compute/simd.h"
#include "learn/core/scales.h"

enum {
	LEAST_AHEAD = 8192, /* floats; fewer are not worth a message of their own */
	LOOK_PERIOD = 16    /* a look costs a pull, which would slow every gradient by half */
};

struct ps_tutor {
	struct ps_trainer *trainer;
	const struct ps_model_config *notes;
	struct ps_device *device;
	struct ps_network *network;
	uint32_t lanes;
	float *by_row, *factors;
	size_t row_capacity, factor_capacity, factor_count;
	double looks, distance; /* for the report */
};

static void
introduce(const struct ps_tutor *tutor)
{
	const struct ps_train_hooks *hooks = tutor->trainer->hooks;

	if (hooks->chose_device)
		hooks->chose_device(hooks->context, tutor->device->name,
		                    tutor->device->is_host && ps_blas_is_generic(),
		                    ps_job_info(tutor->trainer->client)->leader);
}

int
ps_tutor_open(struct ps_tutor **out, struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_plan *plan = &t->options->plan;
	struct ps_architecture architecture = ps_mlp_architecture(&t->blueprint.notes);
	struct ps_tutor *tutor = calloc(1, sizeof *tutor);

	if (!(*out = tutor))
		return ps_fail_memory(err);
	tutor->trainer = t;
	tutor->notes = &t->blueprint.notes;
	tutor->lanes = ps_job_info(t->client)->lanes;
	if (ps_device_open(&tutor->device, plan->device, plan->threads, err) < 0)
		return -1;
	introduce(tutor);
	if (tutor->notes->mlp.update->keeps_own)
		ps_job_hold_state(t->client);
	tutor->network = ps_network_new(tutor->device, &architecture);
	return tutor->network ? 0 : ps_fail_memory(err);
}

void
ps_tutor_free(struct ps_tutor *tutor)
{
	if (!tutor)
		return;
	ps_network_free(tutor->network);
	if (tutor->device)
		tutor->device->close(tutor->device);
	free(tutor->by_row);
	free(tutor->factors);
	free(tutor);
}

static bool
is_local(const struct ps_tutor *tutor)
{
	return tutor->notes->mlp.update->find_push != NULL;
}

/* In step, nothing moves between a pull and its push. */
static bool
wants_look(const struct ps_tutor *tutor, uint64_t step)
{
	const struct ps_train_options *o = tutor->trainer->options;

	return o->staleness > 0 && (tutor->notes->mlp.update->looks ||
	                            (o->report && (is_local(tutor) || step % LOOK_PERIOD == 1)));
}

static int
lay_out(const struct ps_tutor *tutor, const struct ps_workspace *work, struct ps_turn *turn)
{
	size_t total = 0, at = 0;

	for (size_t t = 0; t < PS_TENSORS; t++)
		total += (is_local(tutor) + turn->looks) * ps_workspace_floats(work, t);
	if (PS_RESERVE(turn->memory, turn->capacity, total) < 0)
		return -1;
	for (size_t t = 0; t < PS_TENSORS; t++) {
		turn->own[t] = is_local(tutor) ? turn->memory + at : work->operands.gradients[t];
		at += is_local(tutor) * ps_workspace_floats(work, t);
		turn->current[t] = turn->looks ? turn->memory + at : work->operands.weights[t];
		at += turn->looks * ps_workspace_floats(work, t);
	}
	return 0;
}

/* A matrix has no columns by name, so its scales are mere factors. */
static int
find_factors(struct ps_tutor *tutor, const struct ps_span *columns)
{
	if (tutor->factor_count == columns->count)
		return 0;
	if (PS_RESERVE(tutor->factors, tutor->factor_capacity, columns->count) < 0)
		return -1;
	for (uint32_t i = 0; i < columns->count; i++) {
		struct ps_scale scale = { .spread = 1 };

		ps_scales_find(tutor->notes->scales, columns->positions[i], &scale);
		tutor->factors[i] = 1 / scale.spread;
	}
	tutor->factor_count = columns->count;
	return 0;
}

/* A step follows the mean of its rows' gradients; in step, the shards' follows the lanes' mean. */
static void
find_shares(const struct ps_tutor *tutor, const struct ps_block *block, float *shares)
{
	const struct ps_train_options *o = tutor->trainer->options;
	uint32_t batch = ps_plan_batch(o);
	double sharers = is_local(tutor) || o->staleness ? 1 : tutor->lanes;

	for (uint32_t first = 0; first < block->rows; first += batch) {
		uint32_t end = PS_MIN(first + batch, block->rows);
		double total = 0;

		for (uint32_t r = first; r < end; r++)
			total += ps_block_weight(block, r);
		for (uint32_t r = first; r < end; r++)
			shares[r] =
			    total > 0 ? (float)(ps_block_weight(block, r) / total / sharers) : 0;
	}
}

static int
set_examples(struct ps_tutor *tutor, struct ps_workspace *work, struct ps_network_request *lesson)
{
	const struct ps_block *block = work->block;
	const struct ps_model_config *notes = tutor->notes;
	float centre = notes->factors.count ? notes->factors.centre : notes->mlp.centre;

	if (PS_RESERVE(tutor->by_row, tutor->row_capacity, 2 * (size_t)block->rows) < 0 ||
	    (block->shape.width && find_factors(tutor, &work->columns) < 0))
		return -1;
	find_shares(tutor, block, tutor->by_row);
	for (uint32_t r = 0; r < block->rows; r++)
		work->targets[r] = (work->targets[r] - centre) / notes->mlp.score_scale;
	lesson->losses = tutor->by_row + block->rows;
	lesson->examples = (struct ps_examples){ .rows = block->rows,
		                                 .inputs = (uint32_t)work->counts[PS_FIRST],
		                                 .sparse = work->operands.x,
		                                 .cells = block->shape.width ? block->cells : NULL,
		                                 .cell_size = block->shape.cell_size,
		                                 .order = work->columns.order,
		                                 .scales = tutor->factors,
		                                 .targets = work->targets,
		                                 .loss_weights = tutor->by_row,
		                                 .fields = block->fields };
	return 0;
}

static void
set_solver(const struct ps_tutor *tutor, struct ps_network_request *lesson)
{
	const char *name = tutor->notes->solver->name;

	lesson->batch = is_local(tutor) ? ps_plan_batch(tutor->trainer->options) : 0;
	if (strcmp(name, "sgd") == 0)
		lesson->solver = PS_MOMENTUM;
	else
		lesson->solver = strcmp(name, "adam") == 0 ? PS_ADAM : PS_ADAGRAD;
	lesson->rate = tutor->notes->tuning.rate;
	lesson->l2 = tutor->notes->tuning.l2;
	lesson->schedule = tutor->trainer->options->plan.schedule;
}

/* Where the upper layers' results come from, and where they go. */
struct handover {
	struct ps_client *client;
	uint32_t lane;
	const struct ps_workspace *work;
	const struct ps_turn *turn;
	const float *by_key;
};

static void
order_upper(const struct handover *h)
{
	ps_dense_keys_to_positions(h->work->operands.span, PS_UPPER_WIDTH, h->by_key,
	                           h->turn->own[PS_UPPER]);
}

static int
send_upper(void *context, struct ps_error *err)
{
	const struct handover *h = context;
	struct ps_access access = { .table = h->work->blueprint->tables[PS_UPPER],
		                    .positions = h->work->positions[PS_UPPER],
		                    .count = h->work->counts[PS_UPPER],
		                    .values = h->turn->own[PS_UPPER],
		                    .as_pulled = true };

	order_upper(h);
	return ps_job_push_early(h->client, h->lane, h->turn->clock, &access, err);
}

/* An embedded shard works in this thread, so nothing would overlap. */
static bool
sends_ahead(const struct ps_tutor *tutor, const struct ps_workspace *work,
            const struct ps_turn *turn)
{
	return !is_local(tutor) && !turn->looks &&
	       ps_workspace_floats(work, PS_UPPER) >= LEAST_AHEAD &&
	       !ps_client_embedded(tutor->trainer->client);
}

/* The upper layers go through the work's spare memory, in the order of their keys.  What is left
 * of their last row has no gradient, and does not move. */
static int
learn(struct ps_tutor *tutor, const struct ps_pupil *pupil, struct ps_workspace *work,
      struct ps_turn *turn, struct ps_network_request *lesson, struct ps_error *err)
{
	const struct ps_operands *o = &work->operands;
	size_t upper = ps_workspace_floats(work, PS_UPPER), last_row = upper - PS_UPPER_WIDTH;
	struct handover handover = { tutor->trainer->client, pupil->lane, work, turn,
		                     o->spare + upper };
	int result;

	for (size_t t = 0; t < PS_TENSORS; t++) {
		if (pupil->keep) /* the gradients' memory is free until the push */
			ps_local_model_read(pupil->keep, work, t, o->gradients[t]);
		lesson->weights[t] = pupil->keep ? o->gradients[t] : o->weights[t];
		lesson->results[t] = turn->own[t];
	}
	ps_dense_keys_to_keys(o->span, PS_UPPER_WIDTH, lesson->weights[PS_UPPER], o->spare);
	lesson->weights[PS_UPPER] = o->spare;
	lesson->results[PS_UPPER] = o->spare + upper;
	for (size_t i = last_row; i < upper; i++)
		o->spare[upper + i] = is_local(tutor) ? o->spare[i] : 0;
	lesson->on_upper = sends_ahead(tutor, work, turn) ? send_upper : NULL;
	lesson->context = &handover;
	result = ps_network_train(tutor->network, lesson, err);
	lesson->context = NULL;
	if (result == 0 && !lesson->on_upper)
		order_upper(&handover);
	return result;
}

static int
sum_loss(const struct ps_tutor *tutor, struct ps_workspace *work, const struct ps_turn *turn,
         const float *losses, double *loss, struct ps_error *err)
{
	double scale = tutor->notes->mlp.score_scale;

	*loss = 0;
	for (work->bad_row = 0; work->bad_row < work->block->rows; work->bad_row++) {
		*loss += scale * scale * ps_block_weight(work->block, work->bad_row) *
		         losses[work->bad_row];
		if (!isfinite(*loss))
			return ps_fail(err, "the loss on this row is not finite");
	}
	work->bad_row = 0;
	for (size_t t = 0; t < PS_TENSORS; t++)
		if (!ps_all_finite(turn->own[t], ps_workspace_floats(work, t)))
			return ps_fail(err,
			               "the update from the batch that starts here is not finite");
	return 0;
}

int
ps_tutor_teach(struct ps_tutor *tutor, struct ps_pupil *pupil, const struct ps_batch *batch,
               uint64_t rows_before, struct ps_workspace *work, struct ps_turn *turn, double *loss,
               struct ps_error *err)
{
	struct ps_trainer *t = tutor->trainer;
	const uint64_t draw[] = { t->options->seed, pupil->lane, batch->pass, batch->row };
	struct ps_network_request lesson = { .seed = ps_hash(draw, sizeof draw, 2),
		                             .steps_taken =
		                                 rows_before / ps_plan_batch(t->options) };

	turn->looks = wants_look(tutor, lesson.steps_taken);
	if ((tutor->notes->mlp.update->keeps_own && !pupil->keep &&
	     !(pupil->keep = ps_local_model_new(&t->blueprint))) ||
	    lay_out(tutor, work, turn) < 0 || set_examples(tutor, work, &lesson) < 0)
		return ps_fail_memory(err);
	set_solver(tutor, &lesson);
	if (learn(tutor, pupil, work, turn, &lesson, err) < 0)
		return -1;
	if (sum_loss(tutor, work, turn, lesson.losses, loss, err) < 0)
		return ps_trainer_fail_at_row(t, batch, work->bad_row, PS_DIVERGED_ADVICE, err);
	return 0;
}

static double
distance(const struct ps_workspace *work, const struct ps_turn *turn)
{
	double sum = 0;

	for (size_t t = 0; t < PS_TENSORS; t++)
		for (size_t i = 0, count = ps_workspace_floats(work, t); i < count; i++) {
			double drift = turn->current[t][i] - work->operands.weights[t][i];

			sum += drift * drift;
		}
	return sqrt(sum);
}

int
ps_tutor_settle(struct ps_tutor *tutor, struct ps_pupil *pupil, struct ps_workspace *work,
                struct ps_turn *turn, struct ps_error *err)
{
	uint32_t batch = ps_plan_batch(tutor->trainer->options);
	struct ps_round round = { .steps = (work->block->rows + batch - 1) / batch,
		                  .lanes = tutor->lanes };

	if (turn->looks) {
		turn->entry.pushes = tutor->notes->mlp.update->counts
		                         ? ps_global_step_increment(&turn->pulled, pupil->lane)
		                         : 0;
		round.pushes = ps_global_step_difference(&turn->pulled, &turn->later);
	}
	if (turn->looks && tutor->trainer->options->report) {
		ps_job_figure(tutor->trainer->client, PS_FIGURE_PROBES, ++tutor->looks);
		ps_job_figure(tutor->trainer->client, PS_FIGURE_PROBE_DISTANCE,
		              tutor->distance += distance(work, turn));
	}
	for (size_t t = 0; is_local(tutor) && t < PS_TENSORS; t++) {
		round.count = ps_workspace_floats(work, t);
		round.pulled = work->operands.weights[t];
		round.current = turn->current[t];
		round.own = turn->own[t];
		tutor->notes->mlp.update->find_push(round, work->operands.gradients[t]);
		if (pupil->keep && ps_local_model_write(pupil->keep, work, t, round.own) < 0)
			return ps_fail_memory(err);
	}
	return 0;
}
