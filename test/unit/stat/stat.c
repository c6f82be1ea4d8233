#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/util.h"
#include "shard/hot-keys.h"
#include "stat/stat.h"

static int
ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void
a_percentile_is_at_most_an_eighth_above_the_sorted_value(void **state)
{
	static uint64_t values[1000];
	struct ps_histogram histogram = { 0 };
	uint64_t seed = 1;

	(void)state;
	assert_true(isnan(ps_histogram_quantile(&histogram, 0.5)));
	for (size_t i = 0; i < PS_COUNT(values); i++) {
		values[i] = ps_random(&seed) >> (32 + i % 32);
		ps_histogram_count(&histogram, values[i]);
	}
	qsort(values, PS_COUNT(values), sizeof *values, ascending);
	for (size_t i = 0; i < PS_COUNT(values); i++) {
		double found = ps_histogram_quantile(&histogram, ((double)i + 0.5) / 1000);

		assert_in_range(found, values[i], values[i] + (values[i] < 16 ? 0 : values[i] / 8));
	}
	assert_int_equal(ps_bucket_of(UINT64_MAX), PS_BUCKETS - 1);
}

static bool
any_position(const void *context, uint64_t position)
{
	(void)context;
	(void)position;
	return true;
}

/* Key k, from 1 to 4, is in every kth request, among 20,000 keys that never come again. */
static void
hot_keys_stand_out_of_a_flood_that_is_mostly_not_sampled(void **state)
{
	static uint64_t positions[20004];
	struct ps_table_count table = { .id = 3 };
	struct ps_hot_key_sketch sketch = { 0 };
	uint64_t seed = 1, sampled = 0;

	(void)state;
	for (int64_t now_us = 0; now_us < 240 * PS_SECOND; now_us += 10 * PS_MILLISECOND) {
		struct ps_slice slice = { .table = 3, .positions = positions };

		if (!ps_hot_key_sketch_begin(&sketch, now_us, PS_COUNT(positions)))
			continue;
		for (uint64_t key = 1; key <= 4; key++)
			if (sampled % key == 0)
				positions[slice.count++] = ps_position(key);
		while (slice.count < PS_COUNT(positions))
			positions[slice.count++] = ps_random(&seed);
		ps_hot_key_sketch_count(&sketch, &slice);
		sampled++;
	}
	assert_in_range(sampled, 300, 400);
	ps_hot_key_sketch_rank(&sketch, &table, 1, any_position, NULL);
	for (uint64_t key = 1; key <= 4; key++) {
		assert_int_equal(table.hot[key - 1].key, key);
		assert_in_range(table.hot[key - 1].share * (double)key * 100, 90, 110);
	}
	assert_true(table.hot[4].share == 0);
	ps_hot_key_sketch_free(&sketch);
}

/* A second of a job with two workers, each with a lane, on two shards. */
struct second {
	uint32_t staleness;
	struct {
		uint64_t steps, percent[PS_ACTIVITIES];
	} lanes[2];
	uint64_t busy[2], awaited[2]; /* percentages */
};

static struct ps_diagnosis
diagnose(struct second second)
{
	static struct ps_counters counters[2];
	struct ps_shard_status shards[2];
	struct ps_worker_status workers[2] = { { .state = "up" }, { .state = "up" } };
	struct ps_lane_entry entries[2] = { { .worker = 0 }, { .worker = 1 } };
	struct ps_lane_time times[2] = { 0 };
	uint64_t awaited_us[2];
	struct ps_cluster_status status = {
		.shards = shards,
		.workers = workers,
		.shard_count = 2,
		.worker_count = 2,
		.lanes = 2,
		.view.job = { .number = 1,
		              .phase = PS_PHASE_RUNNING,
		              .staleness = second.staleness,
		              .lanes = entries },
		.history = { .job = 1,
		             .lane_count = 2,
		             .lanes = times,
		             .shard_count = 2,
		             .awaited_us = awaited_us,
		             .running_us = 2 * PS_SECOND },
	};
	struct ps_diagnosis diagnosis;
	struct ps_stat_snapshot snapshot;
	struct ps_error error;

	for (int i = 0; i < 2; i++) {
		shards[i] =
		    (struct ps_shard_status){ .primary_ranges = 1, .counters = &counters[i] };
		counters[i].job =
		    (struct ps_workload){ .elapsed_us = 100, .busy_us = second.busy[i] };
		awaited_us[i] = second.awaited[i] * 2 * PS_SECOND / 100;
		times[i].steps = second.lanes[i].steps;
		for (int a = 0; a < PS_ACTIVITIES; a++)
			times[i].spent_us[a] = second.lanes[i].percent[a] * PS_SECOND / 100;
	}
	assert_int_equal(ps_stat_snapshot_make(&snapshot, &status, NULL, &error), 0);
	diagnosis = snapshot.diagnosis;
	ps_stat_snapshot_free(&snapshot);
	assert_in_range(strlen(diagnosis.text), 1, 80);
	return diagnosis;
}

static void
the_diagnosis_follows_the_manual(void **state)
{
	/* clang-format off */
	static const struct {
		struct second second;
		enum ps_bottleneck bound;
		uint32_t at_fault;
	} cases[] = {
		{ { 0, { { 9, { 0, 70, 20, 10 } }, { 9, { 0, 80, 20, 0 } } }, { 15, 15 }, { 0 } }, PS_BOTTLENECK_COMPUTING, PS_NOBODY },
		{ { 0, { { 9, { 0, 20, 10, 70 } }, { 9, { 0, 90, 10, 0 } } }, { 5, 5 }, { 0 } }, PS_BOTTLENECK_STRAGGLER, 1 },
		{ { 0, { { 9, { 100, 0, 0, 0 } }, { 9, { 0, 5, 5, 90 } } }, { 5, 5 }, { 0 } }, PS_BOTTLENECK_INPUT, 0 },
		{ { 0, { { 9, { 0, 0, 100, 0 } }, { 9, { 0, 9, 71, 20 } } }, { 5, 5 }, { 9, 30 } }, PS_BOTTLENECK_NETWORK, PS_NOBODY },
		{ { 0, { { 9, { 0, 10, 90, 0 } }, { 9, { 0, 10, 90, 0 } } }, { 5, 5 }, { 0, 80 } }, PS_BOTTLENECK_SHARD, 1 },
		{ { 0, { { 9, { 0, 30, 70, 0 } }, { 9, { 0, 30, 70, 0 } } }, { 60, 20 }, { 40, 0 } }, PS_BOTTLENECK_SHARD, 0 },
		{ { 0, { { 9, { 0, 30, 70, 0 } }, { 9, { 0, 30, 70, 0 } } }, { 60, 55 }, { 0 } }, PS_BOTTLENECK_SHARD, PS_NOBODY },
		/* A lane that was over at once is no yardstick. */
		{ { 0, { { 9, { 0, 90, 10, 0 } }, { 1, { 0, 0, 1, 9 } } }, { 5, 5 }, { 0 } }, PS_BOTTLENECK_COMPUTING, PS_NOBODY },
		/* Without a bound nobody waits, and only the pace tells. */
		{ { PS_ASYNCHRONOUS, { { 10, { 0, 90, 10, 0 } }, { 40, { 0, 90, 10, 0 } } }, { 5, 5 }, { 0 } }, PS_BOTTLENECK_STRAGGLER, 0 },
		{ { PS_ASYNCHRONOUS, { { 1, { 0, 90, 10, 0 } }, { 2, { 0, 90, 10, 0 } } }, { 5, 5 }, { 0 } }, PS_BOTTLENECK_COMPUTING, PS_NOBODY },
	};
	/* clang-format on */

	(void)state;
	for (size_t i = 0; i < PS_COUNT(cases); i++) {
		struct ps_diagnosis d = diagnose(cases[i].second);

		assert_string_equal(ps_bottleneck_name(d.bound),
		                    ps_bottleneck_name(cases[i].bound));
		assert_int_equal(d.bound == PS_BOTTLENECK_SHARD ? d.shard : d.worker,
		                 cases[i].at_fault);
	}
}

static void
assert_printed(void (*add)(struct ps_strbuf *, double), double value, const char *expected)
{
	struct ps_strbuf out = { 0 };

	add(&out, value);
	assert_string_equal(out.text, expected);
}

static void
figures_keep_their_width_where_they_round_up(void **state)
{
	(void)state;
	assert_printed(ps_strbuf_count, 99999, "99999");
	assert_printed(ps_strbuf_count, 999600, "1.0M");
	assert_printed(ps_strbuf_count, 9960000, "10M");
	assert_printed(ps_strbuf_count, 0.25, "0.2");
	assert_printed(ps_strbuf_count, NAN, "-");
	assert_printed(ps_strbuf_bytes, 1023, "1.0K");
	assert_printed(ps_strbuf_bytes, -3 * 0x1p20, "-3.0M");
	assert_printed(ps_strbuf_latency, 0.0009996, "1.0ms");
	assert_printed(ps_strbuf_duration, 59.2, "1:00");
	assert_printed(ps_strbuf_duration, 3723, "1:02:03");
}

static void
lines_wrap_by_their_width_on_screen_and_carry_no_control_characters(void **state)
{
	struct ps_console console = { .columns = 10 };

	(void)state;
	assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
	ps_console_print_line(&console, PS_ALARM, "ééé 日本語 x\033[2J\xff 0123456789abc");
	ps_put_u8(&console.text, 0);
	assert_string_equal(console.text.data, "ééé 日本語\n  x?[2J?\n  01234567\n  89abc\n");
	ps_buffer_free(&console.text);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_percentile_is_at_most_an_eighth_above_the_sorted_value),
		cmocka_unit_test(hot_keys_stand_out_of_a_flood_that_is_mostly_not_sampled),
		cmocka_unit_test(the_diagnosis_follows_the_manual),
		cmocka_unit_test(figures_keep_their_width_where_they_round_up),
		cmocka_unit_test(
		    lines_wrap_by_their_width_on_screen_and_carry_no_control_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
