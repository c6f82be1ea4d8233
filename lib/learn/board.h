/*
 * The tables through which the lanes of a whole-data solver agree.  Every lane reads the same
 * numbers and draws the same conclusion, so there is no coordinator to fail; lane 0 writes it down.
 */
#ifndef PS_LEARN_BOARD_H
#define PS_LEARN_BOARD_H

#include "client/job.h"
#include "learn/blueprint.h"
#include "learn/verdict.h"
#include "store/sweep.h"

/* What a lane tells of a pass. */
struct ps_tally {
	double loss, weight, keys, active_keys;
};

/* A step in the making. */
struct ps_draft {
	struct ps_step step;
	struct ps_access push[PS_MOST_TABLES], pull[PS_MOST_TABLES];
};

void ps_draft_push(struct ps_draft *draft, struct ps_access access);
void ps_draft_pull(struct ps_draft *draft, struct ps_access access);

struct ps_board {
	int work[PS_ORDER_TABLES], model[PS_ORDER_TABLES]; /* by enum below; 0 for no bias */
	int orders, tallies, verdicts;
	uint32_t lane, lanes, range_bits;
	struct ps_verdict verdict;
	struct ps_tally own;

	uint64_t *order_positions, *measure_positions, *lane_positions;
	union ps_order *sent;
	union ps_measures *measures;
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
int ps_board_define(struct ps_client *client, const struct ps_notes *notes, struct ps_error *err);

/* Free it after a failure too. */
int ps_board_open(struct ps_board *board, struct ps_client *client, const struct ps_notes *notes,
                  uint32_t lane, struct ps_error *err);
void ps_board_free(struct ps_board *board);

/* Open a pass, or end the job: have the order carried out, and record the verdict. */
void ps_board_order(struct ps_board *board, union ps_order order, struct ps_draft *draft);

/* Close a pass: tell of it, and have the weights measured. */
void ps_board_close_pass(struct ps_board *board, struct ps_tally tally, struct ps_draft *draft);

/* Pull the verdict and, with results, what the last pass came to. */
void ps_board_read(struct ps_board *board, bool results, struct ps_draft *draft);

/* Once for each such pull of results. */
void ps_board_sum(struct ps_board *board, struct ps_tally *tally, union ps_measures *measures);

/* The verdict of a job whose lanes have ended. */
int ps_board_last_verdict(struct ps_client *client, struct ps_verdict *verdict,
                          struct ps_error *err);

#endif
