/* The search for a user's best items, against scoring and sorting them all. */
#include "learn/model/mf/item-index.h"

#include <math.h>

#include "../files.h"
#include "base/util.h"
#include "learn/model/mf/mf.h"

enum {
	WIDTH = 1 + 13,
	ITEMS = 203,
	USERS = 9,
	SEEN = 40
};

static float items[ITEMS][WIDTH], users[USERS][WIDTH];
static uint64_t positions[ITEMS], seen[SEEN];

static int
by_score(const void *first, const void *second)
{
	const struct ps_scored_item *a = first, *b = second;

	return a->score != b->score ? (a->score < b->score) - (a->score > b->score)
	                            : (a->item > b->item) - (a->item < b->item);
}

static void
check_answer(const struct ps_item_index *index, const struct ps_item_query *query)
{
	struct ps_scored_item all[ITEMS];
	size_t count = 0;

	for (uint32_t i = 0; i < ITEMS; i++)
		if (!ps_find_u64(seen, query->seen.count, positions[i]))
			all[count++] =
			    (struct ps_scored_item){ i, ps_mf_score(index->factors, index->bias,
				                                    query->user, items[i]) };
	qsort(all, count, sizeof *all, by_score);
	assert_int_equal(query->top.count, count < query->top.room ? count : query->top.room);
	assert_memory_equal(query->top.best, all, query->top.count * sizeof *all);
}

static void
check_searches(const struct ps_item_index *index)
{
	static struct ps_scored_item best[USERS][ITEMS];
	struct ps_item_query queries[USERS];

	for (size_t u = 0; u < USERS; u++)
		queries[u] = (struct ps_item_query){ users[u],
			                             { seen, u * SEEN / USERS },
			                             { best[u], .room = u + 1 < USERS ? 1 + 4 * u
			                                                              : ITEMS } };
	assert_ok(ps_item_index_search(index, queries, USERS, &error));
	for (size_t u = 0; u < USERS; u++)
		check_answer(index, &queries[u]);
}

/* The items differ by `spread`.  User 1 is unknown. */
static void
draw(struct ps_item_index *index, float spread, uint64_t seed)
{
	for (size_t i = 0; i < ITEMS; i++) {
		positions[i] = 10 * i;
		for (size_t k = 0; k < WIDTH; k++)
			items[i][k] = 0.7F + spread * (float)(int16_t)ps_random(&seed) / INT16_MAX;
		assert_ok(ps_item_index_set(index, i, items[i], &error));
	}
	for (size_t u = 0; u < USERS; u++)
		for (size_t k = 0; k < WIDTH; k++)
			users[u][k] = u == 1 ? 0 : (float)(int16_t)ps_random(&seed) / INT16_MAX;
	for (size_t i = 0; i < SEEN; i++)
		seen[i] = 35 * i;
}

static void
the_best_are_exact_even_where_rounding_decides(void **state)
{
	static const float spreads[] = { 1, 1e-3F, 1e-6F, 2e-7F, 0 }, centres[] = { 0, 5000 };
	struct ps_factors factors = { WIDTH - 1, .scale = 1.7F, .pair_scale = 2.3F };

	(void)state;
	for (size_t c = 0; c < PS_COUNT(centres); c++)
		for (size_t s = 0; s < PS_COUNT(spreads); s++) {
			struct ps_item_index index = { &factors,
				                       { positions, ITEMS },
				                       .bias = -0.3F };

			factors.centre = centres[c];
			assert_ok(ps_item_index_allocate(&index, &error));
			draw(&index, spreads[s], s);
			for (enum ps_vector_unit u = 0; u < PS_VECTOR_UNITS && ps_vector_use(u);
			     u++)
				check_searches(&index);
			ps_item_index_free(&index);
		}
}

static void
scores_that_are_not_finite_fail(void **state)
{
	const struct ps_factors factors = { 1, .scale = 1, .pair_scale = 1 };
	struct ps_item_index index = { &factors, .items = { positions, 1 } };
	const float huge[] = { 0, 1e30F }, broken[] = { 0, NAN };
	struct ps_scored_item best;
	struct ps_item_query query = { huge, .top = { &best, .room = 1 } };

	(void)state;
	assert_ok(ps_item_index_allocate(&index, &error));
	assert_fails(ps_item_index_set(&index, 0, broken, &error), "not finite");
	assert_ok(ps_item_index_set(&index, 0, huge, &error));
	assert_fails(ps_item_index_search(&index, &query, 1, &error), "not finite");
	ps_item_index_free(&index);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_best_are_exact_even_where_rounding_decides),
		cmocka_unit_test(scores_that_are_not_finite_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
