/* Recall and NDCG of each user's best items. */
#include <math.h>

#include "learn/model/mf/mf.h"
#include "learn/model/mf/recommender.h"
#include "learn/score/truth.h"

struct measurement {
	struct ps_recommender recommender;
	const struct ps_truth *truth;
	size_t top;
	struct ps_top_figures sums;
};

static bool
has(struct ps_sorted_keys set, uint64_t position)
{
	return ps_find_u64(set.positions, set.count, position);
}

static double
gain_at(size_t rank)
{
	return 1 / log2((double)rank + 2);
}

static void
count_pairs(struct measurement *m, struct ps_sorted_keys wanted, struct ps_sorted_keys seen)
{
	m->sums.has_seen |= seen.count > 0;
	m->sums.pairs += wanted.count;
	for (size_t i = 0; i < wanted.count; i++)
		if (has(seen, wanted.positions[i]))
			m->sums.seen_pairs++;
		else if (!has(m->recommender.index.items, wanted.positions[i]))
			m->sums.unknown_pairs++;
}

static int
add_user(void *measurement, size_t user, const struct ps_item_query *answer, struct ps_error *err)
{
	struct measurement *m = measurement;
	const struct ps_item_index *index = &m->recommender.index;
	const struct ps_sorted_keys wanted = ps_truth_of(m->truth, user);
	double hits = 0, gain = 0, ideal = 0;

	(void)err;
	for (size_t rank = 0; rank < answer->top.count; rank++)
		if (has(wanted, index->items.positions[answer->top.best[rank].item])) {
			hits++;
			gain += gain_at(rank);
		}
	for (size_t rank = 0; rank < m->top && rank < wanted.count; rank++)
		ideal += gain_at(rank);
	m->sums.users++;
	m->sums.recall += hits / (double)wanted.count;
	m->sums.ndcg += gain / ideal;
	m->sums.unknown_users += ps_row_is_zero(answer->user, 1 + index->factors->count);
	count_pairs(m, wanted, answer->seen);
	return 0;
}

int
ps_mf_measure_top(const struct ps_scorer *scorer, const struct ps_truth *truth, size_t top,
                  struct ps_top_figures *figures, struct ps_error *err)
{
	struct measurement m = { .truth = truth, .top = top };
	bool failed = ps_recommender_open(&m.recommender, scorer, err) < 0 ||
	              ps_recommend(&m.recommender, &truth->seen, top, add_user, &m, err) < 0;

	ps_recommender_close(&m.recommender);
	if (failed)
		return -1;
	*figures = m.sums;
	figures->recall /= (double)m.sums.users;
	figures->ndcg /= (double)m.sums.users;
	figures->incomplete_rows = truth->held_out.incomplete_rows;
	figures->negative_rows = truth->held_out.negative_rows;
	return 0;
}
