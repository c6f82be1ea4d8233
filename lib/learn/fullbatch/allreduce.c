#include "learn/fullbatch/allreduce.h"

#include <stdlib.h>

#include "base/hash.h"
#include "client/kv/tables.h"
#include "learn/fullbatch/fullbatch.h"

#define FLOATS(type) (sizeof(type) / sizeof(float))

static const char *const work_names[PS_COMMAND_TABLES] = { "solver/w", "solver/bias" };
static const char *const model_names[PS_COMMAND_TABLES] = { "w", "bias" };
static const char orders_name[] = "solver/orders";
static const char tallies_name[] = "solver/tallies", verdicts_name[] = "solver/verdicts";

/* The verdict at the job's end has a row of its own, since a resume draws it again. */
static const uint64_t verdict_positions[] = { 0, 1 };

void
ps_step_add_push(struct ps_step_builder *draft, struct ps_access access)
{
	draft->push[draft->step.push_count++] = access;
}

void
ps_step_add_pull(struct ps_step_builder *draft, struct ps_access access)
{
	draft->pull[draft->step.pull_count++] = access;
}

int
ps_stage_work_table(struct ps_client *client, const char *name, size_t width, const char *rule,
                    struct ps_error *err)
{
	struct ps_table_spec spec;

	if (ps_spec_parse(&spec, name, (uint32_t)width, rule, err) < 0)
		return -1;
	return ps_table_stage(client, &spec, true, err);
}

static int
define_work(struct ps_client *client, const struct ps_model_config *notes, size_t table,
            struct ps_error *err)
{
	const struct ps_fullbatch_solver *method = notes->solver->method;
	struct ps_table_spec spec;

	if (ps_spec_parse(&spec, work_names[table],
	                  ps_config_outputs(notes) * method->floats_a_weight, notes->solver->name,
	                  err) < 0)
		return -1;
	spec.rate = notes->tuning.rate;
	spec.l1 = table == PS_WEIGHTS ? notes->tuning.l1 : 0;
	spec.l2 = table == PS_WEIGHTS ? notes->tuning.l2 : 0;
	return ps_table_stage(client, &spec, true, err);
}

/* The orders come last, since a step changes the tables in the order in which they were made. */
int
ps_allreduce_define(struct ps_client *client, const struct ps_model_config *notes,
                    struct ps_error *err)
{
	size_t verdict = offsetof(struct ps_verdict, own) + notes->solver->method->verdict_size;

	if (define_work(client, notes, PS_WEIGHTS, err) < 0 ||
	    (notes->has_bias && define_work(client, notes, PS_BIAS, err) < 0) ||
	    ps_stage_work_table(client, tallies_name, FLOATS(struct ps_tally), "set", err) < 0 ||
	    ps_stage_work_table(client, verdicts_name, verdict / sizeof(float), "set", err) < 0)
		return -1;
	return ps_stage_work_table(client, orders_name, FLOATS(union ps_solver_command), "orders",
	                           err) < 0
	           ? -1
	           : 0;
}

static int
open_tables(struct ps_allreduce *b, struct ps_client *client, bool has_bias, struct ps_error *err)
{
	for (size_t i = 0; i < (has_bias ? PS_BIAS : PS_WEIGHTS) + 1U; i++)
		if ((b->work[i] = ps_table_open(client, work_names[i], NULL, err)) < 0 ||
		    (b->model[i] = ps_table_open(client, model_names[i], NULL, err)) < 0)
			return -1;
	if ((b->orders = ps_table_open(client, orders_name, NULL, err)) < 0 ||
	    (b->tallies = ps_table_open(client, tallies_name, NULL, err)) < 0)
		return -1;
	return (b->verdicts = ps_table_open(client, verdicts_name, NULL, err)) < 0 ? -1 : 0;
}

static size_t
range_count(const struct ps_allreduce *b)
{
	return (size_t)1 << b->range_bits;
}

int
ps_allreduce_open(struct ps_allreduce *b, struct ps_client *client,
                  const struct ps_model_config *notes, uint32_t lane, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(client);

	*b = (struct ps_allreduce){ .lane = lane,
		                    .lanes = job->lanes,
		                    .range_bits = job->range_bits };
	b->order_positions = calloc(range_count(b), sizeof *b->order_positions);
	b->measure_positions = calloc(range_count(b), sizeof *b->measure_positions);
	b->lane_positions = calloc(b->lanes, sizeof *b->lane_positions);
	b->sent = calloc(lane == 0 ? range_count(b) : 1, sizeof *b->sent);
	b->measures = calloc(range_count(b), sizeof *b->measures);
	b->all = calloc(b->lanes, sizeof *b->all);
	if (!b->order_positions || !b->measure_positions || !b->lane_positions || !b->sent ||
	    !b->measures || !b->all)
		return ps_fail_memory(err);
	for (uint64_t range = 0; range < range_count(b); range++) {
		b->order_positions[range] = range << (64 - b->range_bits);
		b->measure_positions[range] = b->order_positions[range] + 1;
	}
	for (uint32_t i = 0; i < b->lanes; i++)
		b->lane_positions[i] = UINT64_MAX / b->lanes * i;
	return open_tables(b, client, notes->has_bias, err);
}

void
ps_allreduce_free(struct ps_allreduce *b)
{
	free(b->order_positions);
	free(b->measure_positions);
	free(b->lane_positions);
	free(b->sent);
	free(b->measures);
	free(b->all);
}

static struct ps_access
rows_of(int table, const uint64_t *positions, size_t count, void *doubles)
{
	return (struct ps_access){ table, positions, count, doubles, false };
}

static void
push_order(struct ps_allreduce *b, union ps_solver_command order, struct ps_step_builder *draft)
{
	bool measuring = order.kind == PS_COMMAND_MEASURE;

	for (size_t i = 0; i < PS_COMMAND_TABLES; i++) {
		order.work[i] = b->work[i];
		order.model[i] = b->model[i];
	}
	for (size_t range = 0; range < range_count(b); range++)
		b->sent[range] = order;
	ps_step_add_push(draft,
	                 rows_of(b->orders, measuring ? b->measure_positions : b->order_positions,
	                         range_count(b), b->sent));
}

void
ps_allreduce_order(struct ps_allreduce *b, union ps_solver_command order,
                   struct ps_step_builder *draft)
{
	const uint64_t *position = &verdict_positions[order.kind == PS_COMMAND_EXPORT];

	if (b->lane != 0)
		return;
	push_order(b, order, draft);
	ps_step_add_push(draft, rows_of(b->verdicts, position, 1, &b->verdict));
}

void
ps_allreduce_close_pass(struct ps_allreduce *b, struct ps_tally tally,
                        struct ps_step_builder *draft)
{
	b->own = tally;
	ps_step_add_push(draft, rows_of(b->tallies, &b->lane_positions[b->lane], 1, &b->own));
	if (b->lane == 0)
		push_order(b, (union ps_solver_command){ .kind = PS_COMMAND_MEASURE }, draft);
	ps_allreduce_read(b, true, draft);
}

void
ps_allreduce_read(struct ps_allreduce *b, bool results, struct ps_step_builder *draft)
{
	ps_step_add_pull(draft, rows_of(b->verdicts, verdict_positions, 1, &b->verdict));
	if (!results)
		return;
	ps_step_add_pull(draft, rows_of(b->tallies, b->lane_positions, b->lanes, b->all));
	ps_step_add_pull(draft,
	                 rows_of(b->orders, b->measure_positions, range_count(b), b->measures));
}

void
ps_allreduce_sum(struct ps_allreduce *b, struct ps_tally *tally, union ps_solver_sums *measures)
{
	*tally = (struct ps_tally){ 0 };
	for (const struct ps_tally *lane = b->all; lane < b->all + b->lanes; lane++) {
		tally->loss += lane->loss;
		tally->weight += lane->weight;
		tally->keys += lane->keys;
		tally->active_keys += lane->active_keys;
	}
	ps_solver_sums_reduce(b->measures, range_count(b));
	*measures = b->measures[0];
}

int
ps_allreduce_last_verdict(struct ps_client *client, struct ps_verdict *verdict,
                          struct ps_error *err)
{
	uint64_t key = ps_key(verdict_positions[1]);
	uint32_t width;
	int table = ps_table_open(client, verdicts_name, &width, err);

	if (table < 0)
		return -1;
	if (width > FLOATS(struct ps_verdict))
		return ps_fail(err, "table %s is not a solver's", verdicts_name);
	return ps_wait(client, ps_pull(client, table, &key, 1, (void *)verdict, err), err);
}
