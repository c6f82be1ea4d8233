/*
 * Orders: how a solver computes on the shards.  A push to a table of orders runs over all the rows
 * that other tables have in the same range, and leaves its results in the row that was pushed to.
 * So it is replicated, undone and checkpointed like any push.  formats/solvers.md has the details.
 */
#ifndef PS_STORE_TABLE_SOLVER_COMMAND_H
#define PS_STORE_TABLE_SOLVER_COMMAND_H

#include "store/table/rows.h"

enum {
	PS_LBFGS_HISTORY = 10,   /* pairs of vectors that L-BFGS remembers */
	PS_COMMAND_TABLES = 2,   /* the weights and the bias */
	PS_COMMAND_DOUBLES = 49, /* an order, or its results */
	PS_CELL_BITS = 12        /* sums go by cells of positions, and then in pairs */
};

enum ps_solver_command_kind {
	PS_COMMAND_IMPORT, /* start the solver's tables from the model's */
	PS_COMMAND_EXPORT, /* copy them back */
	PS_COMMAND_MEASURE,
	PS_COMMAND_ADVANCE
};

/* The planes of a row under the rule lbfgs. */
enum ps_lbfgs_plane {
	PS_TRIAL,
	PS_TRIAL_GRADIENT, /* of the loss alone, as pushed */
	PS_BASE,
	PS_BASE_GRADIENT, /* with the l2 term */
	PS_MOVES,
	PS_CHANGES = PS_MOVES + PS_LBFGS_HISTORY, /* of the gradient */
	PS_STIFFNESS =
	    PS_CHANGES + PS_LBFGS_HISTORY, /* it divides the weight's steps; 0 until pushed */
	PS_LBFGS_PLANES
};

/* All doubles, since they travel as pairs of floats that nothing adds. */
union ps_solver_command {
	struct {
		double kind;
		double work[PS_COMMAND_TABLES], model[PS_COMMAND_TABLES]; /* table ids, or 0 */
		/* block: set aside zeros with this slack; repeat this share of each move. */
		double slack, momentum;
		/* lbfgs: whether the trial becomes the base; where its pair goes, or -1; and the
		 * next trial, a stride along this mix of the pseudo-gradient, moves and changes. */
		double accept, slot, stride;
		double of_gradient, of_moves[PS_LBFGS_HISTORY], of_changes[PS_LBFGS_HISTORY];
	};
	double all[PS_COMMAND_DOUBLES];
};

/* For lbfgs, s and y are the trial's pair, and g is its pseudo-gradient. */
union ps_solver_sums {
	struct {
		double violation; /* block: the greatest; every other measure is a sum */
		double penalty, nonzeros;
		double slope; /* s with the base's pseudo-gradient */
		double sy, yy, sg, yg, gg;
		double moves_y[PS_LBFGS_HISTORY], changes_y[PS_LBFGS_HISTORY];
		double moves_g[PS_LBFGS_HISTORY], changes_g[PS_LBFGS_HISTORY];
	};
	double all[PS_COMMAND_DOUBLES];
};

/* Reduce count measures, a power of two, to the first.  Pairs are added, then pairs of pairs, so
 * the result does not depend on how many ranges the cells lie in. */
void ps_solver_sums_reduce(union ps_solver_sums *measures, size_t count);

/* A solver's half of the orders, for one row. */
struct ps_solver_ops {
	uint32_t floats_a_weight; /* of the row's width */
	void (*adopt)(const struct ps_table_spec *spec, const float *weights, float *state);
	void (*publish)(const struct ps_table_spec *spec, const union ps_solver_command *order,
	                const float *state, float *weights);
	void (*measure)(const struct ps_table_spec *spec, float *state, union ps_solver_sums *sums);
	void (*adjust)(const struct ps_table_spec *spec, const union ps_solver_command *order,
	               float *state);
};

/* One range's rows of the table with this id, or NULL. */
typedef struct ps_rows *ps_rows_finder(void *range, uint32_t id);

/* Carry out an order.  One that names unfit tables does nothing to them.  Return -1 when memory
 * runs out. */
int ps_solver_command_run(const union ps_solver_command *order, union ps_solver_sums *results,
                          unsigned range_bits, ps_rows_finder *find, void *range);

#endif
