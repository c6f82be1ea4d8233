#include "learn/fullbatch/allreduce.h"

#include <stdlib.h>

#include "base/hash.h"
#include "client/kv/tables.h"

#define FLOATS(type) (sizeof(type) / sizeof(float))

/* Checkpoints have these names. */
static const char *const work_names[PS_COMMAND_TABLES] = { "solver/w", "solver/bias" };
static const char *const model_names[PS_COMMAND_TABLES] = { "w", "bias" };
static const char commands_name[] = "solver/orders";
static const char stats_name[] = "solver/tallies", states_name[] = "solver/verdicts";

/* The convergence state at the job's end has a row of its own, since a resume computes it again. */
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
	                           err);
}

static int
open_tables(struct ps_allreduce *a, struct ps_client *client, bool has_bias, struct ps_error *err)
{
	for (size_t i = 0; i < (has_bias ? PS_BIAS : PS_WEIGHTS) + 1U; i++)
		if ((a->work[i] = ps_table_open(client, work_names[i], NULL, err)) < 0 ||
		    (a->model[i] = ps_table_open(client, model_names[i], NULL, err)) < 0)
			return -1;
	if ((a->commands = ps_table_open(client, commands_name, NULL, err)) < 0 ||
	    (a->stats = ps_table_open(client, stats_name, NULL, err)) < 0)
		return -1;
	return (a->states = ps_table_open(client, states_name, NULL, err)) < 0 ? -1 : 0;
}

int
ps_allreduce_open(struct ps_allreduce *a, struct ps_client *client,
                  const struct ps_model_config *config, uint32_t lane, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(client);

	a->lane = lane;
	a->lanes = job->lanes;
	a->ranges = (size_t)1 << job->range_bits;
	a->command_positions = calloc(a->ranges, sizeof *a->command_positions);
	a->measure_positions = calloc(a->ranges, sizeof *a->measure_positions);
	a->lane_positions = calloc(a->lanes, sizeof *a->lane_positions);
	a->sent = calloc(lane == 0 ? a->ranges : 1, sizeof *a->sent);
	a->sums = calloc(a->ranges, sizeof *a->sums);
	a->all = calloc(a->lanes, sizeof *a->all);
	if (!a->command_positions || !a->measure_positions || !a->lane_positions || !a->sent ||
	    !a->sums || !a->all)
		return ps_fail_memory(err);
	for (uint64_t range = 0; range < a->ranges; range++) {
		a->command_positions[range] = range << (64 - job->range_bits);
		a->measure_positions[range] = a->command_positions[range] + 1;
	}
	for (uint32_t i = 0; i < a->lanes; i++)
		a->lane_positions[i] = UINT64_MAX / a->lanes * i;
	return open_tables(a, client, config->has_bias, err);
}

void
ps_allreduce_free(struct ps_allreduce *a)
{
	free(a->command_positions);
	free(a->measure_positions);
	free(a->lane_positions);
	free(a->sent);
	free(a->sums);
	free(a->all);
}

static void
push_command(struct ps_allreduce *a, union ps_solver_command command, struct ps_step_builder *next)
{
	bool measuring = command.kind == PS_COMMAND_MEASURE;

	for (size_t i = 0; i < PS_COMMAND_TABLES; i++) {
		command.work[i] = a->work[i];
		command.model[i] = a->model[i];
	}
	for (size_t range = 0; range < a->ranges; range++)
		a->sent[range] = command;
	ps_step_add_push(next, a->commands, measuring ? a->measure_positions : a->command_positions,
	                 a->ranges, a->sent);
}

void
ps_allreduce_command(struct ps_allreduce *a, union ps_solver_command command,
                     struct ps_step_builder *next)
{
	const uint64_t *position = &state_positions[command.kind == PS_COMMAND_EXPORT];

	if (a->lane != 0)
		return;
	push_command(a, command, next);
	ps_step_add_push(next, a->states, position, 1, &a->convergence);
}

void
ps_allreduce_close_pass(struct ps_allreduce *a, struct ps_pass_stats stats,
                        struct ps_step_builder *next)
{
	a->own = stats;
	ps_step_add_push(next, a->stats, &a->lane_positions[a->lane], 1, &a->own);
	if (a->lane == 0)
		push_command(a, (union ps_solver_command){ .kind = PS_COMMAND_MEASURE }, next);
	ps_allreduce_read(a, true, next);
}

void
ps_allreduce_read(struct ps_allreduce *a, bool results, struct ps_step_builder *next)
{
	ps_step_add_pull(next, a->states, state_positions, 1, &a->convergence);
	if (!results)
		return;
	ps_step_add_pull(next, a->stats, a->lane_positions, a->lanes, a->all);
	ps_step_add_pull(next, a->commands, a->measure_positions, a->ranges, a->sums);
}

void
ps_allreduce_sum(struct ps_allreduce *a, struct ps_pass_stats *stats, union ps_solver_sums *sums)
{
	*stats = (struct ps_pass_stats){ 0 };
	for (const struct ps_pass_stats *lane = a->all; lane < a->all + a->lanes; lane++) {
		stats->loss += lane->loss;
		stats->weight += lane->weight;
		stats->keys += lane->keys;
		stats->active_keys += lane->active_keys;
	}
	ps_solver_sums_reduce(a->sums, a->ranges);
	*sums = a->sums[0];
}

int
ps_allreduce_last_state(const struct ps_trainer *t, struct ps_convergence *convergence,
                        struct ps_error *err)
{
	uint32_t width;
	int table = ps_table_open(t->client, states_name, &width, err);

	if (table < 0)
		return -1;
	if (width > FLOATS(struct ps_convergence))
		return ps_fail(err, "table %s is not a solver's", states_name);
	return ps_trainer_pull_row(t, table, ps_key(state_positions[1]), convergence, err);
}
