/* The workers' half of each solver; the other half is the update rule of the same name. */
#ifndef PS_LEARN_CORE_SOLVER_H
#define PS_LEARN_CORE_SOLVER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "learn/core/loss.h"

#define PS_DEFAULT_SOLVER "ftrl"

struct ps_tuning {
	float rate, l1, l2;
};

struct ps_solver {
	const char *name;
	bool takes_mean;    /* of a batch's gradients, where others take their sum */
	bool steps_by_rate; /* whatever the gradient's size, so large labels need a large rate */
	struct ps_tuning for_classes, for_numbers; /* the defaults, by the loss's target */
	/* Of a full-batch solver, which takes all the data in each step; else NULL. */
	const char *losses; /* those that it can minimise */
	bool takes_kkt, takes_staleness;
};

static inline bool
ps_solver_is_fullbatch(const struct ps_solver *solver)
{
	return solver && solver->losses;
}

/* A loss that the solver cannot minimise is a usage error. */
int ps_solver_check_loss(const struct ps_solver *solver, const struct ps_loss *loss,
                         struct ps_error *err);

/* NULL for an unknown name, or past the last. */
const char *ps_solver_name(size_t index);
const struct ps_solver *ps_solver_named(const char *name);

/* The default size of the batch at this row of a pass, after `rows` over all passes. */
uint32_t ps_growing_batch(uint64_t row, uint64_t rows);

#endif
