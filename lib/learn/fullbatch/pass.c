/* Closing a pass, and recording what it came to. */
#include "base/util.h"
#include "learn/fullbatch/fullbatch.h"

void
ps_fullbatch_close_pass(struct ps_fullbatch *c, double loss, size_t active_keys,
                        struct ps_step_builder *next)
{
	struct ps_pass_stats stats = { loss, 0, c->columns.keys, (double)active_keys };

	for (uint32_t r = 0; r < c->columns.rows; r++)
		stats.weight += c->columns.importance[r];
	ps_allreduce_close_pass(&c->allreduce, stats, next);
	c->lane.cursor.pass++;
	c->lane.cursor.row = 0;
	c->lane.cursor.rows += c->columns.rows;
	c->lane.cursor.loss = loss;
	c->lane.cursor.weight = stats.weight;
	c->lane.trainer->rows += c->columns.rows;
	c->lane.trainer->loss += loss;
	c->lane.trainer->weight += stats.weight;
}

bool
ps_fullbatch_record(struct ps_fullbatch *c, const struct ps_pass_stats *stats,
                    const union ps_solver_sums *sums)
{
	struct ps_convergence *v = &c->allreduce.convergence;
	double least, most;

	memmove(v->recent + 1, v->recent, (PS_RECENT - 1) * sizeof *v->recent);
	v->recent[0] = v->passes > 1 ? v->objective : INFINITY;
	least = most = v->objective = stats->loss + sums->penalty;
	v->loss = stats->weight > 0 ? stats->loss / stats->weight : 0;
	v->nonzeros = sums->nonzeros;
	v->set_aside = stats->keys > 0 ? 1 - stats->active_keys / stats->keys : 0;
	for (size_t i = 0; i < PS_RECENT; i++) {
		least = PS_MIN(least, v->recent[i]);
		most = PS_MAX(most, v->recent[i]);
	}
	return most - least <= c->tolerance * least;
}
