#include "learn/fullbatch/allreduce.h"

#include <stdlib.h>

#include "base/hash.h"
#include "client/kv/tables.h"

#define FLOATS(type) (sizeof(type) / sizeof(float))

static const char *const work_names[PS_COMMAND_TABLES] = { "solver/w", "solver/bias" };
static const char *const model_names[PS_COMMAND_TABLES] = { "w", "bias" };
static const char commands_name[] = "solver/orders";
static const char stats_name[] = "solver/tallies", states_name[] = "solver/verdicts";

/* The convergence state at the job's end has a row of its own, since a resume draws it again. */
static const uint64_t state_positions[] = { 0, 1 };

static int
define_work(struct ps_client *client, const struct ps_model_config *config,
            uint32_t floats_per_weight, size_t table, struct ps_error *err)
{
	struct ps_table_spec spec;

	if (ps_spec_parse(&spec, work_names[table], ps_config_outputs(config) * floats_per_weight,
	                  config->solver->name, err) < 0)
		return -1;
	spec.rate = config->tuning.rate;
	spec.l1 = table == PS_WEIGHTS ? config->tuning.l1 : 0;
	spec.l2 = table == PS_WEIGHTS ? config->tuning.l2 : 0;
	return ps_table_stage(client, &spec, true, err);
}

/* The commands come last, since a step changes the tables in the order in which they were made. */
int
ps_allreduce_define(struct ps_client *client, const struct ps_model_config *config,
                    uint32_t floats_per_weight, size_t state_size, struct ps_error *err)
{
	size_t size = offsetof(struct ps_convergence, own) + state_size;

	if (define_work(client, config, floats_per_weight, PS_WEIGHTS, err) < 0 ||
	    (config->has_bias &&
	     define_work(client, config, floats_per_weight, PS_BIAS, err) < 0) ||
	    ps_stage_work_table(client, stats_name, FLOATS(struct ps_pass_stats), "set", err) < 0 ||
	    ps_stage_work_table(client, states_name, size / sizeof(float), "set", err) < 0)
		return -1;
	return ps_stage_work_table(client, commands_name, FLOATS(union ps_solver_command), "orders",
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
	if ((b->commands = ps_table_open(client, commands_name, NULL, err)) < 0 ||
	    (b->stats = ps_table_open(client, stats_name, NULL, err)) < 0)
		return -1;
	return (b->states = ps_table_open(client, states_name, NULL, err)) < 0 ? -1 : 0;
}

static size_t
range_count(const struct ps_allreduce *b)
{
	return (size_t)1 << b->range_bits;
}

int
ps_allreduce_open(struct ps_allreduce *b, struct ps_client *client,
                  const struct ps_model_config *config, uint32_t lane, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(client);

	*b = (struct ps_allreduce){ .lane = lane,
		                    .lanes = job->lanes,
		                    .range_bits = job->range_bits };
	b->command_positions = calloc(range_count(b), sizeof *b->command_positions);
	b->measure_positions = calloc(range_count(b), sizeof *b->measure_positions);
	b->lane_positions = calloc(b->lanes, sizeof *b->lane_positions);
	b->sent = calloc(lane == 0 ? range_count(b) : 1, sizeof *b->sent);
	b->sums = calloc(range_count(b), sizeof *b->sums);
	b->all = calloc(b->lanes, sizeof *b->all);
	if (!b->command_positions || !b->measure_positions || !b->lane_positions || !b->sent ||
	    !b->sums || !b->all)
		return ps_fail_memory(err);
	for (uint64_t range = 0; range < range_count(b); range++) {
		b->command_positions[range] = range << (64 - b->range_bits);
		b->measure_positions[range] = b->command_positions[range] + 1;
	}
	for (uint32_t i = 0; i < b->lanes; i++)
		b->lane_positions[i] = UINT64_MAX / b->lanes * i;
	return open_tables(b, client, config->has_bias, err);
}

void
ps_allreduce_free(struct ps_allreduce *b)
{
	free(b->command_positions);
	free(b->measure_positions);
	free(b->lane_positions);
	free(b->sent);
	free(b->sums);
	free(b->all);
}

static struct ps_access
rows_of(int table, const uint64_t *positions, size_t count, void *doubles)
{
	return (struct ps_access){ table, positions, count, doubles, false };
}

static void
push_command(struct ps_allreduce *b, union ps_solver_command command, struct ps_step_builder *next)
{
	bool measuring = command.kind == PS_COMMAND_MEASURE;

	for (size_t i = 0; i < PS_COMMAND_TABLES; i++) {
		command.work[i] = b->work[i];
		command.model[i] = b->model[i];
	}
	for (size_t range = 0; range < range_count(b); range++)
		b->sent[range] = command;
	ps_step_add_push(next, rows_of(b->commands,
	                               measuring ? b->measure_positions : b->command_positions,
	                               range_count(b), b->sent));
}

void
ps_allreduce_command(struct ps_allreduce *b, union ps_solver_command command,
                     struct ps_step_builder *next)
{
	const uint64_t *position = &state_positions[command.kind == PS_COMMAND_EXPORT];

	if (b->lane != 0)
		return;
	push_command(b, command, next);
	ps_step_add_push(next, rows_of(b->states, position, 1, &b->convergence));
}

void
ps_allreduce_close_pass(struct ps_allreduce *b, struct ps_pass_stats stats,
                        struct ps_step_builder *next)
{
	b->own = stats;
	ps_step_add_push(next, rows_of(b->stats, &b->lane_positions[b->lane], 1, &b->own));
	if (b->lane == 0)
		push_command(b, (union ps_solver_command){ .kind = PS_COMMAND_MEASURE }, next);
	ps_allreduce_read(b, true, next);
}

void
ps_allreduce_read(struct ps_allreduce *b, bool results, struct ps_step_builder *next)
{
	ps_step_add_pull(next, rows_of(b->states, state_positions, 1, &b->convergence));
	if (!results)
		return;
	ps_step_add_pull(next, rows_of(b->stats, b->lane_positions, b->lanes, b->all));
	ps_step_add_pull(next, rows_of(b->commands, b->measure_positions, range_count(b), b->sums));
}

void
ps_allreduce_sum(struct ps_allreduce *b, struct ps_pass_stats *stats, union ps_solver_sums *sums)
{
	*stats = (struct ps_pass_stats){ 0 };
	for (const struct ps_pass_stats *lane = b->all; lane < b->all + b->lanes; lane++) {
		stats->loss += lane->loss;
		stats->weight += lane->weight;
		stats->keys += lane->keys;
		stats->active_keys += lane->active_keys;
	}
	ps_solver_sums_reduce(b->sums, range_count(b));
	*sums = b->sums[0];
}

int
ps_allreduce_last_state(struct ps_client *client, struct ps_convergence *convergence,
                        struct ps_error *err)
{
	uint64_t key = ps_key(state_positions[1]);
	uint32_t width;
	int table = ps_table_open(client, states_name, &width, err);

	if (table < 0)
		return -1;
	if (width > FLOATS(struct ps_convergence))
		return ps_fail(err, "table %s is not a solver's", states_name);
	return ps_wait(client, ps_pull(client, table, &key, 1, (void *)convergence, err), err);
}
