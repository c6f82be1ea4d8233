#include "learn/core/solver.h"

#include "base/util.h"
#include "data/record/block.h"

enum {
	MIN_BATCH = 4,
	MAX_BATCH = PS_LATE_BLOCK_ROWS,
	GROWTH = 128 /* beyond that, a batch is at most the rows before it divided by this */
};

#define SMOOTH_LOSSES "logistic, squared, poisson or softmax"

static const struct ps_solver solvers[] = {
	{ "ftrl", false, true, { 0.1F, 0, 1 }, { 0.5F, 0, 1 }, .losses = NULL },
	{ "adagrad", false, true, { 0.1F, 0, 0 }, { 0.5F, 0, 0 }, .losses = NULL },
	{ "sgd", true, false, { 0.2F, 0, 0 }, { 0.05F, 0, 0 }, .losses = NULL },
	{ "adam", true, true, { 0.01F, 0, 0 }, { 0.1F, 0, 0 }, .losses = NULL },
	/* Here the rate is the most that a weight moves in a step; a quantity needs no bound. */
	{ "block",
	  false,
	  false,
	  { 5, 1, 0 },
	  { 1e30F, 1, 0 },
	  "logistic, squared or poisson",
	  true,
	  true },
	{ "lbfgs", false, false, { 1, 0, 1 }, { 1, 0, 1 }, .losses = SMOOTH_LOSSES },
};

const char *
ps_solver_name(size_t index)
{
	return index < PS_COUNT(solvers) ? solvers[index].name : NULL;
}

const struct ps_solver *
ps_solver_named(const char *name)
{
	for (size_t i = 0; i < PS_COUNT(solvers); i++)
		if (strcmp(solvers[i].name, name) == 0)
			return &solvers[i];
	return NULL;
}

int
ps_solver_check_loss(const struct ps_solver *solver, const struct ps_loss *loss,
                     struct ps_error *err)
{
	if (!solver->losses || strstr(solver->losses, loss->name))
		return 0;
	return ps_fail_usage(err, "--solver %s minimises %s loss, not %s", solver->name,
	                     solver->losses, loss->name);
}

/* Small steps learn most from few rows, and large ones are fastest.  A batch never straddles a
 * multiple of its size, so once grown it is one stored block. */
uint32_t
ps_growing_batch(uint64_t row, uint64_t rows)
{
	uint32_t size = MIN_BATCH;

	while (size < MAX_BATCH && (uint64_t)size * 2 * GROWTH <= rows && (row & size) == 0)
		size *= 2;
	return size;
}
