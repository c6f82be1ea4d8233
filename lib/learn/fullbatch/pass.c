/* Closing a pass, and recording what it came to. */
#include <float.h>
#include <math.h>

#include "base/util.h"
#include "learn/fullbatch/fullbatch.h"

void
ps_fullbatch_close_pass(struct ps_fullbatch *f, double loss, size_t active_keys,
                        struct ps_step_builder *next)
{
	struct ps_pass_stats stats = { loss, 0, f->columns.keys, (double)active_keys };

	for (uint32_t r = 0; r < f->columns.rows; r++)
		stats.weight += f->columns.importance[r];
	ps_allreduce_close_pass(&f->allreduce, stats, next);
	f->lane.cursor.pass++;
	f->lane.cursor.row = 0;
	f->lane.cursor.rows += f->columns.rows;
	f->lane.cursor.loss = loss;
	f->lane.cursor.weight = stats.weight;
	f->lane.trainer->rows += f->columns.rows;
	f->lane.trainer->loss += loss;
	f->lane.trainer->weight += stats.weight;
}

bool
ps_fullbatch_record(struct ps_fullbatch *f, const struct ps_pass_stats *stats,
                    const union ps_solver_sums *sums)
{
	struct ps_convergence *state = &f->allreduce.convergence;
	double least, most;

	memmove(state->recent + 1, state->recent, (PS_RECENT_PASSES - 1) * sizeof *state->recent);
	state->recent[0] = state->passes > 1 ? state->objective : INFINITY;
	least = most = state->objective = stats->loss + sums->penalty;
	state->loss = stats->weight > 0 ? stats->loss / stats->weight : 0;
	state->nonzeros = sums->nonzeros;
	state->set_aside = stats->keys > 0 ? 1 - stats->active_keys / stats->keys : 0;
	for (size_t i = 0; i < PS_RECENT_PASSES; i++) {
		least = PS_MIN(least, state->recent[i]);
		most = PS_MAX(most, state->recent[i]);
	}
	/* A log link may only approach a loss of 0, by ever smaller steps. */
	return most - least <=
	       f->tolerance * fmax(least, FLT_EPSILON * f->config->curvature * stats->weight);
}
