#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/util.h"
#include "base/values.h"
#include "shard/aggregate.h"

enum {
	KEYS = 300,
	MAX_LANES = 37,
	TABLES = 3,
	MAX_WIDTH = 6
};

/* Floats one by one, floats in rows, and doubles. */
static const uint32_t widths[TABLES] = { 1, 5, 3 };

struct lane_push {
	uint64_t positions[KEYS];
	uint32_t hints[KEYS];
	float values[KEYS * MAX_WIDTH];
};

/* Dense sums by key, added lane after lane. */
struct expected {
	bool has[KEYS];
	double sums[KEYS][MAX_WIDTH];
};

static struct lane_push pushes[MAX_LANES][TABLES];
static struct ps_range_table tables[TABLES];
static const struct ps_range range = { .tables = tables, .table_count = TABLES };

static int
set_up(void **state)
{
	*state = ps_arena_new();
	for (uint32_t t = 0; t < TABLES; t++) {
		struct ps_table_spec spec;
		struct ps_error error;

		assert_int_equal(ps_spec_parse(&spec, "t", widths[t], "add", &error), 0);
		if (t == 2)
			ps_spec_use_doubles(&spec);
		tables[t] = (struct ps_range_table){ t + 1, spec.width, spec.width,
			                             ps_rows_new(&spec, 0, 1, *state) };
	}
	return 0;
}

static int
tear_down(void **state)
{
	for (size_t t = 0; t < TABLES; t++)
		ps_rows_free(tables[t].rows);
	ps_arena_free(*state);
	return 0;
}

/* Values of very different sizes, so that another order of addition gives other bits. */
static struct ps_slice
draw_slice(uint64_t *random, size_t t, struct lane_push *push, struct expected *expected)
{
	uint64_t percent = ps_random(random) % 4 ? ps_random(random) % 101 : 0;
	uint32_t count = 0;

	for (uint32_t key = 0; key < KEYS; key++) {
		if (ps_random(random) % 100 >= percent)
			continue;
		for (size_t k = 0; k < widths[t]; k++) {
			double value =
			    ldexp((int16_t)ps_random(random), (int)(ps_random(random) % 60));
			double sum = expected->sums[key][k] + value;

			ps_value_set(push->values, t == 2, (size_t)count * widths[t] + k, value);
			expected->sums[key][k] =
			    t == 2 ? sum : (float)expected->sums[key][k] + (float)value;
		}
		expected->has[key] = true;
		push->hints[count] = 7 * key;
		push->positions[count++] = key;
	}
	return (
	    struct ps_slice){ tables[t].id, count, tables[t].width, push->positions, push->values,
		              push->hints,  NULL };
}

static void
check_table(const struct ps_slice *sum, size_t t, const struct expected *expected)
{
	size_t at = 0;

	for (uint32_t key = 0; key < KEYS; key++) {
		if (!expected->has[key])
			continue;
		assert_true(sum && at < sum->count);
		assert_int_equal(sum->positions[at], key);
		assert_int_equal(sum->hints[at], 7 * key);
		for (size_t k = 0; k < widths[t]; k++)
			assert_true(ps_value_get(sum->values, t == 2, at * widths[t] + k) ==
			            expected->sums[key][k]);
		at++;
	}
	assert_int_equal(sum ? sum->count : 0, at);
}

static void
any_number_of_lanes_is_added_in_lane_order(void **state)
{
	struct ps_aggregator aggregator = { 0 };
	uint64_t random = 1;

	(void)state;
	for (uint32_t lanes = 1; lanes <= MAX_LANES; lanes++) {
		struct expected expected[TABLES] = { 0 };
		struct ps_update update;
		struct ps_slices slices;

		for (uint32_t lane = 0; lane < lanes; lane++) {
			slices.count = 0;
			for (size_t t = 0; t < TABLES; t++) {
				slices.items[slices.count] =
				    draw_slice(&random, t, &pushes[lane][t], &expected[t]);
				slices.count += slices.items[slices.count].count > 0;
			}
			ps_aggregator_add(&aggregator, (struct ps_lane_advance){ .lane = lane },
			                  &slices);
		}
		assert_int_equal(ps_aggregator_sum(&aggregator, &range, &slices, &update), 0);
		assert_int_equal(update.advance_count, lanes);
		assert_int_equal(update.advances[lanes - 1].lane, lanes - 1);
		for (size_t t = 0; t < TABLES; t++)
			check_table(ps_slices_find(update.slices, tables[t].id), t, &expected[t]);
	}
	ps_aggregator_free(&aggregator);
}

static void
a_value_that_one_lane_pushes_keeps_its_bits(void **state)
{
	const uint32_t negative_zero = 0x80000000, signalling_nan = 0x7f800001;
	const uint32_t bits[] = { signalling_nan, negative_zero };
	const uint64_t positions[] = { 9, 4 };
	struct ps_aggregator aggregator = { 0 };
	struct ps_update update;
	struct ps_slices slices;
	float values[2];

	(void)state;
	memcpy(values, bits, sizeof bits);
	for (uint32_t lane = 0; lane < 2; lane++) {
		slices.count = 1;
		slices.items[0] =
		    (struct ps_slice){ 1, 1, 1, &positions[lane], &values[lane], NULL, NULL };
		ps_aggregator_add(&aggregator, (struct ps_lane_advance){ .lane = lane }, &slices);
	}
	assert_int_equal(ps_aggregator_sum(&aggregator, &range, &slices, &update), 0);
	assert_int_equal(slices.items[0].count, 2);
	assert_null(slices.items[0].hints);
	assert_memory_equal(slices.items[0].values, ((uint32_t[]){ negative_zero, signalling_nan }),
	                    sizeof bits);
	ps_aggregator_free(&aggregator);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_number_of_lanes_is_added_in_lane_order),
		cmocka_unit_test(a_value_that_one_lane_pushes_keeps_its_bits),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
