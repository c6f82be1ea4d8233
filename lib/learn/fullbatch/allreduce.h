/*
 * An all-reduce through tables, for the lanes of a full-batch solver.  Every lane reads the same
 * numbers and draws the same conclusion, so there is no coordinator to fail; lane 0 writes it down.
 */
#ifndef PS_LEARN_FULLBATCH_ALLREDUCE_H
#define PS_LEARN_FULLBATCH_ALLREDUCE_H

#include "learn/step/lane.h"
#include "store/rule/solver-command.h"

/* What a lane tells of a pass. */
struct ps_pass_stats {
	double loss, weight, keys, active_keys;
};

struct ps_allreduce {
	int work[PS_COMMAND_TABLES], model[PS_COMMAND_TABLES]; /* by enum below; 0 for no bias */
	int commands, stats, states;
	uint32_t lane, lanes;
	size_t ranges;
	struct ps_convergence convergence;
	struct ps_pass_stats own;

	uint64_t *command_positions, *measure_positions, *lane_positions;
	union ps_solver_command *sent;
	union ps_solver_sums *sums;
	struct ps_pass_stats *all;
};

enum {
	PS_WEIGHTS,
	PS_BIAS
};

/* The leader makes the tables, during set-up. */
int ps_allreduce_define(struct ps_client *client, const struct ps_model_config *config,
                        uint32_t floats_per_weight, size_t state_size, struct ps_error *err);

/* Zero it first, and free it after a failure too. */
int ps_allreduce_open(struct ps_allreduce *allreduce, struct ps_client *client,
                      const struct ps_model_config *config, uint32_t lane, struct ps_error *err);
void ps_allreduce_free(struct ps_allreduce *allreduce);

/* Open a pass, or end the job: have the command carried out, and record the convergence state. */
void ps_allreduce_command(struct ps_allreduce *allreduce, union ps_solver_command command,
                          struct ps_step_builder *next);

/* Close a pass: tell of it, and have the weights measured. */
void ps_allreduce_close_pass(struct ps_allreduce *allreduce, struct ps_pass_stats stats,
                             struct ps_step_builder *next);

/* Pull the convergence state and, with results, what the last pass came to. */
void ps_allreduce_read(struct ps_allreduce *allreduce, bool results, struct ps_step_builder *next);

/* Once for each such pull of results. */
void ps_allreduce_sum(struct ps_allreduce *allreduce, struct ps_pass_stats *stats,
                      union ps_solver_sums *sums);

/* The convergence state of a job whose lanes have ended. */
int ps_allreduce_last_state(const struct ps_trainer *t, struct ps_convergence *convergence,
                            struct ps_error *err);

#endif
