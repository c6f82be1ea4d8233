/*
 * Commands: how a solver computes on the shards.  A push to a table under the rule "orders" runs
 * over the rows of other tables in the same range, and leaves its results in the row pushed to.  So
 * it is replicated, undone and checkpointed like any push.  formats/solvers.md has the details.
 */
#ifndef PS_STORE_RULE_SOLVER_COMMAND_H
#define PS_STORE_RULE_SOLVER_COMMAND_H

#include "base/util.h"
#include "store/rule/spec.h"

enum {
	PS_LBFGS_HISTORY = 10,   /* pairs of vectors that L-BFGS remembers */
	PS_COMMAND_TABLES = 2,   /* the weights and the bias */
	PS_COMMAND_DOUBLES = 49, /* a command, or its results */
	PS_CELL_BITS = 12        /* sums go by cells of positions, and then in pairs */
};

enum ps_solver_command_kind {
	PS_COMMAND_IMPORT, /* start the solver's tables from the model's */
	PS_COMMAND_EXPORT, /* copy them back */
	PS_COMMAND_MEASURE,
	PS_COMMAND_ADVANCE
};

/* All doubles, since they travel as pairs of floats that nothing adds. */
union ps_solver_command {
	struct {
		double kind;
		double work[PS_COMMAND_TABLES], model[PS_COMMAND_TABLES]; /* table ids, or 0 */
		/* block: deactivate zeros with this slack; repeat this share of each move. */
		double slack, momentum;
		/* lbfgs: whether the trial becomes the base; where its pair goes, or -1; and the
		 * next trial, `stride` along this mix of the pseudo-gradient, moves and changes. */
		double accept, slot, stride;
		double of_gradient, of_moves[PS_LBFGS_HISTORY], of_changes[PS_LBFGS_HISTORY];
	};
	double all[PS_COMMAND_DOUBLES];
};

/* For lbfgs, s and y are the trial's pair, and g is its pseudo-gradient. */
union ps_solver_sums {
	struct {
		double violation; /* block: the greatest; all the others are sums */
		double penalty, nonzeros;
		double slope; /* s with the base's pseudo-gradient */
		double sy, yy, sg, yg, gg;
		double moves_y[PS_LBFGS_HISTORY], changes_y[PS_LBFGS_HISTORY];
		double moves_g[PS_LBFGS_HISTORY], changes_g[PS_LBFGS_HISTORY];
	};
	double all[PS_COMMAND_DOUBLES];
};

/* Reduce count sums, a power of two, to the first.  Pairs are added, then pairs of pairs, so
 * the result does not depend on how many ranges the cells lie in. */
static inline void
ps_solver_sums_reduce(union ps_solver_sums *sums, size_t count)
{
	for (size_t gap = 1; gap < count; gap *= 2) {
		for (size_t i = 0; i + gap < count; i += 2 * gap) {
			sums[i].violation = PS_MAX(sums[i].violation, sums[i + gap].violation);
			for (size_t k = 1; k < PS_COMMAND_DOUBLES; k++)
				sums[i].all[k] += sums[i + gap].all[k];
		}
	}
}

/* A solver's part of each command, for one row. */
struct ps_solver_ops {
	uint32_t floats_per_weight; /* of the row's width */
	void (*import_state)(const struct ps_table_spec *spec, const float *weights, float *state);
	void (*export_weights)(const struct ps_table_spec *spec,
	                       const union ps_solver_command *command, const float *state,
	                       float *weights);
	void (*measure)(const struct ps_table_spec *spec, float *state, union ps_solver_sums *sums);
	void (*advance)(const struct ps_table_spec *spec, const union ps_solver_command *command,
	                float *state);
};

#endif
