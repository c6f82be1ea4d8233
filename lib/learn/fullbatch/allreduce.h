/*
 * The tables through which the lanes of a whole-data solver agree.  Every lane reads the same
 * numbers and draws the same conclusion, so there is no coordinator to fail; lane 0 writes it down.
 */
#ifndef PS_LEARN_FULLBATCH_ALLREDUCE_H
#define PS_LEARN_FULLBATCH_ALLREDUCE_H

#include "client/job.h"
#include "learn/core/model-spec.h"
#include "learn/step/progress.h"
#include "store/rule/solver-command.h"

/* What a lane tells of a pass. */
struct ps_tally {
	double loss, weight, keys, active_keys;
};

/* A step in the making. */
struct ps_step_builder {
	struct ps_step step;
	struct ps_access push[PS_MOST_TABLES], pull[PS_MOST_TABLES];
};

void ps_step_add_push(struct ps_step_builder *draft, struct ps_access access);
void ps_step_add_pull(struct ps_step_builder *draft, struct ps_access access);

struct ps_allreduce {
	int work[PS_COMMAND_TABLES], model[PS_COMMAND_TABLES]; /* by enum below; 0 for no bias */
	int orders, tallies, verdicts;
	uint32_t lane, lanes, range_bits;
	struct ps_verdict verdict;
	struct ps_tally own;

	uint64_t *order_positions, *measure_positions, *lane_positions;
	union ps_solver_command *sent;
	union ps_solver_sums *measures;
	struct ps_tally *all;
};

enum {
	PS_WEIGHTS,
	PS_BIAS
};

/* Replace any table of this name with an empty one, and return its number. */
int ps_stage_work_table(struct ps_client *client, const char *name, size_t width, const char *rule,
                        struct ps_error *err);

/* The leader makes the tables, during set-up. */
int ps_allreduce_define(struct ps_client *client, const struct ps_model_config *notes,
                        struct ps_error *err);

/* Free it after a failure too. */
int ps_allreduce_open(struct ps_allreduce *board, struct ps_client *client,
                      const struct ps_model_config *notes, uint32_t lane, struct ps_error *err);
void ps_allreduce_free(struct ps_allreduce *board);

/* Open a pass, or end the job: have the order carried out, and record the verdict. */
void ps_allreduce_order(struct ps_allreduce *board, union ps_solver_command order,
                        struct ps_step_builder *draft);

/* Close a pass: tell of it, and have the weights measured. */
void ps_allreduce_close_pass(struct ps_allreduce *board, struct ps_tally tally,
                             struct ps_step_builder *draft);

/* Pull the verdict and, with results, what the last pass came to. */
void ps_allreduce_read(struct ps_allreduce *board, bool results, struct ps_step_builder *draft);

/* Once for each such pull of results. */
void ps_allreduce_sum(struct ps_allreduce *board, struct ps_tally *tally,
                      union ps_solver_sums *measures);

/* The verdict of a job whose lanes have ended. */
int ps_allreduce_last_verdict(struct ps_client *client, struct ps_verdict *verdict,
                              struct ps_error *err);

#endif
