/* A call's rows in the order of their positions, against qsort and sums in the order given. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "base/values.h"
#include "client/sort-rows.h"

enum {
	MOST = 50000,
	WIDEST = 17
};

static uint64_t keys[MOST], positions[MOST];
static uint32_t order[MOST], by_position[MOST];
static double given[MOST * WIDEST], sums[MOST * WIDEST];
static struct ps_buffer scratch;

static int
compare(const void *a, const void *b)
{
	uint32_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;

	if (keys[i] != keys[j])
		return ps_position(keys[i]) < ps_position(keys[j]) ? -1 : 1;
	return i < j ? -1 : i > j;
}

static double
as_stored(double value, bool doubles)
{
	return doubles ? value : (float)value;
}

static void
check_push(const struct ps_user_rows *rows, size_t width)
{
	struct ps_sorted_rows sorted = { .positions = positions, .values = (float *)sums };
	size_t distinct = 0, wrong = 0;
	uint64_t seed = width;

	for (size_t i = 0; i < rows->count * width; i++)
		ps_value_set(given, rows->wants_doubles, i, (double)ps_random(&seed) / 3e15);
	assert_int_equal(ps_sort_rows(rows, &sorted, &scratch), 0);
	for (size_t i = 0; i < rows->count; distinct++) {
		uint64_t key = keys[by_position[i]];
		double sum[WIDEST] = { 0 };

		for (; i < rows->count && keys[by_position[i]] == key; i++) {
			for (size_t k = 0; k < width; k++) {
				double term = ps_value_get(given, rows->wants_doubles,
				                           by_position[i] * width + k);

				sum[k] = as_stored(sum[k] + as_stored(term, rows->has_doubles),
				                   rows->has_doubles);
			}
		}
		wrong += positions[distinct] != ps_position(key);
		for (size_t k = 0; k < width; k++)
			wrong +=
			    ps_value_get(sums, rows->has_doubles, distinct * width + k) != sum[k];
	}
	assert_int_equal(wrong, 0);
	assert_int_equal(sorted.count, distinct);
}

static double
stored_value(uint64_t position, size_t k)
{
	return (double)(position % 99991 + k);
}

static void
check_pull(const struct ps_user_rows *rows, size_t width)
{
	struct ps_sorted_rows sorted = { positions, (float *)sums, 0, order };
	size_t wrong = 0;

	assert_int_equal(ps_sort_rows(rows, &sorted, &scratch), 0);
	for (size_t i = 1; i < sorted.count; i++)
		wrong += positions[i] <= positions[i - 1];
	for (size_t i = 0; i < sorted.count * width; i++)
		ps_value_set(sums, rows->has_doubles, i,
		             stored_value(positions[i / width], i % width));
	ps_unsort_rows(rows, &sorted);
	for (size_t i = 0; i < rows->count * width; i++)
		wrong += ps_value_get(given, rows->wants_doubles, i) !=
		         stored_value(ps_position(keys[i / width]), i % width);
	assert_int_equal(wrong, 0);
}

static void
check(size_t count)
{
	for (size_t i = 0; i < count; i++)
		by_position[i] = (uint32_t)i;
	qsort(by_position, count, sizeof *by_position, compare);
	for (size_t width = 1; width <= (count < MOST ? WIDEST : 1); width += WIDEST / 2) {
		for (int types = 0; types < 4; types++) {
			struct ps_user_rows rows = { .floats = (uint32_t)width << (types & 1),
				                     .has_doubles = types & 1,
				                     .wants_doubles = types & 2,
				                     .keys = keys,
				                     .count = count,
				                     .values = given };

			check_push(&rows, width);
			check_pull(&rows, width);
		}
	}
}

/* Keys are drawn from so many, whose positions are uniform or else all close together. */
static void
check_sizes(uint64_t choices, bool close)
{
	static const size_t counts[] = { 0, 1, 2, 100, 1024, 3000, MOST };
	uint64_t seed = 1;

	for (size_t i = 0; i < MOST; i++) {
		keys[i] = ps_random(&seed) % choices;
		keys[i] = close ? ps_key(keys[i]) : keys[i];
	}
	for (size_t i = 0; i < PS_COUNT(counts); i++)
		check(counts[i]);
	ps_buffer_free(&scratch);
}

static void
distinct_keys(void **unused)
{
	(void)unused;
	check_sizes(UINT64_MAX, false);
}

static void
repeated_keys(void **unused)
{
	(void)unused;
	check_sizes(MOST / 4, false);
	check_sizes(50, false);
}

static void
positions_that_are_not_uniform(void **unused)
{
	(void)unused;
	check_sizes(MOST, true);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(distinct_keys),
		cmocka_unit_test(repeated_keys),
		cmocka_unit_test(positions_that_are_not_uniform),
	};

	ps_process_pool_set_size(3);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
