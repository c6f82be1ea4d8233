/* Choosing filters, and what the lossy ones do to a lane's steps, with the shard embedded. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "client/embedded.h"
#include "client/job.h"
#include "client/kv/tables.h"

enum {
	KEYS = 6400,
	RANGE_BITS = 6
};

static struct {
	struct ps_client *client;
	int table;
	uint64_t clock, positions[KEYS];
	float pushed[KEYS], pulled[KEYS];
	struct ps_error error;
} t;

static uint32_t
parsed(const char *text)
{
	uint32_t filters;

	assert_int_equal(ps_filters_parse(text, &filters, &t.error), 0);
	return filters;
}

static void
await(enum ps_event_kind kind)
{
	struct ps_event event;

	do
		assert_int_equal(ps_job_wait(t.client, 100, &event, &t.error), 0);
	while (event.kind != kind);
}

static void
start(uint32_t filters, bool whole_data)
{
	static struct ps_sort_item items[2 * KEYS];
	struct ps_job_request request = {
		.settings = "", .passes = 1, .filters = filters, .whole_data = whole_data
	};
	struct ps_table_spec spec;

	memset(&t, 0, sizeof t);
	for (size_t key = 0; key < KEYS; key++)
		items[key].key = ps_position(key);
	ps_sort(items, items + KEYS, KEYS);
	for (size_t i = 0; i < KEYS; i++)
		t.positions[i] = items[i].key;
	assert_int_equal(ps_embedded_open(&t.client, &t.error), 0);
	assert_int_equal(ps_job_join(t.client, &request, &t.error), 0);
	assert_int_equal(ps_spec_parse(&spec, "sums", 1, "add", &t.error), 0);
	t.table = ps_table_define(t.client, &spec, &t.error);
	assert_int_equal(ps_job_start(t.client, ps_bytes_of(NULL, 0), &t.error), 0);
	await(PS_EVENT_LANE);
}

/* Push to the first count keys, and pull all. */
static void
take_step(size_t count, struct ps_step step)
{
	struct ps_access push = { t.table, t.positions, count, t.pushed, false };
	struct ps_access pull = { t.table, t.positions, KEYS, t.pulled, false };

	step.has_push = step.has_pull = step.repeats = true;
	step.push_clock = t.clock++;
	step.next_clock = step.pull_clock = t.clock;
	step.push = &push;
	step.pull = &pull;
	step.push_count = count > 0;
	step.pull_count = 1;
	assert_int_equal(ps_job_step(t.client, 0, &step, &t.error), 0);
	await(PS_EVENT_STEP_DONE);
}

static const struct ps_step gradient = { .lossy_push = true, .cursor.row = 1 };

static void
a_list_of_names_is_a_choice(void **state)
{
	static const char *const wrong[] = { "",
		                             "zip",
		                             "keys,",
		                             "none,keys",
		                             "q8,q16",
		                             "topk,threshold",
		                             "topk,topk=0.2",
		                             "topk=0",
		                             "topk=1.5",
		                             "topk=",
		                             "topk=0.1x",
		                             "default=1",
		                             "lz4=1" };
	uint32_t filters;

	(void)state;
	assert_int_equal(parsed("none"), PS_FILTER_NONE);
	assert_int_equal(parsed("default,q8"), PS_FILTER_DEFAULT | PS_FILTER_Q8);
	assert_int_equal(parsed("kkt,keys,compact,zeros,lz4") & PS_FILTERS_LOSSY, 0);
	assert_true(ps_filters_level(parsed("topk")) == 0.1);
	assert_true(ps_filters_level(parsed("threshold=2.5,lz4")) == 2.5);
	for (size_t i = 0; i < PS_COUNT(wrong); i++) {
		assert_int_equal(ps_filters_parse(wrong[i], &filters, &t.error), -1);
		assert_int_equal(t.error.kind, PS_ERROR_USAGE);
	}
}

static uint32_t
in_use(uint32_t filters, bool whole_data)
{
	start(filters, whole_data);
	filters = ps_job_info(t.client)->filters & (PS_FILTER_KKT | PS_FILTERS_LOSSLESS);
	ps_disconnect(t.client);
	return filters;
}

static void
a_job_chooses_before_the_environment_does(void **state)
{
	(void)state;
	assert_int_equal(in_use(0, false), 0);
	assert_int_equal(in_use(0, true), PS_FILTER_KKT);
	assert_int_equal(in_use(parsed("none"), true), 0);
	setenv("PS_FILTERS", "lz4", true);
	assert_int_equal(in_use(0, true), PS_FILTER_LZ4);
	assert_int_equal(in_use(parsed("default,zeros"), true), PS_FILTER_KKT | PS_FILTER_ZEROS);
	unsetenv("PS_FILTERS");
}

/* Whole numbers, whose sums are exact in any order. */
static void
draw_push(uint64_t *random)
{
	for (size_t i = 0; i < KEYS; i++)
		t.pushed[i] = (float)ps_scale(ps_random(random), 200001) - 100000;
}

/* Whether a first push's value goes at once, by counting within its range. */
static bool
is_due(size_t i, uint32_t filters)
{
	double count = 0, larger = 0, squares = 0, level = ps_filters_level(filters);

	for (size_t k = i - PS_MIN(i, 200); k < PS_MIN(i + 200, KEYS); k++) {
		if ((t.positions[k] ^ t.positions[i]) >> (64 - RANGE_BITS))
			continue;
		count++;
		larger += fabsf(t.pushed[k]) > fabsf(t.pushed[i]);
		squares += (double)t.pushed[k] * t.pushed[k];
	}
	if (filters & PS_FILTER_TOPK)
		return larger < level * count;
	return larger == 0 || fabsf(t.pushed[i]) >= level * sqrt(squares / count);
}

static void
assert_nothing_lost(uint32_t filters, size_t last_count)
{
	static float sums[KEYS];
	uint64_t random = 1;

	start(filters, false);
	memset(sums, 0, sizeof sums);
	for (size_t step = 0; step < 20; step++) {
		size_t count = step % 10 == 9 ? last_count : KEYS - 300 * step;

		draw_push(&random);
		take_step(count,
		          step % 10 == 9 ? (struct ps_step){ .lossy_push = true } : gradient);
		for (size_t i = 0; i < count; i++)
			sums[i] += t.pushed[i];
		for (size_t i = 0; step == 0 && i < KEYS; i++)
			assert_true(t.pulled[i] == (is_due(i, filters) ? t.pushed[i] : 0));
		if (step % 10 == 9)
			assert_memory_equal(t.pulled, sums, sizeof sums);
	}
	ps_disconnect(t.client);
}

static void
sparsifying_sends_the_largest_first_and_the_rest_by_the_end_of_the_pass(void **state)
{
	(void)state;
	assert_nothing_lost(parsed("topk"), 0);
	assert_nothing_lost(parsed("topk=0.25,keys,lz4"), 1000);
	assert_nothing_lost(parsed("threshold"), 0);
	assert_nothing_lost(parsed("threshold=20"), KEYS);
}

static void
what_is_held_back_goes_once_it_has_grown(void **state)
{
	(void)state;
	start(parsed("topk=0.001"), false);
	t.pushed[0] = 10;
	t.pushed[1] = 4;
	take_step(2, gradient);
	take_step(2, gradient);
	assert_true(t.pulled[0] == 20 && t.pulled[1] == 0);
	take_step(2, gradient);
	assert_true(t.pulled[0] == 20 && t.pulled[1] == 12);
	t.pushed[0] = INFINITY;
	t.pushed[1] = NAN;
	take_step(2, gradient);
	assert_true(isinf(t.pulled[0]) && isnan(t.pulled[1]));
	ps_disconnect(t.client);
}

static void
only_a_gradient_is_rounded_or_held_back(void **state)
{
	uint64_t random = 1;

	(void)state;
	start(parsed("topk,q8"), false);
	draw_push(&random);
	take_step(KEYS, (struct ps_step){ .cursor.row = 1 });
	assert_memory_equal(t.pulled, t.pushed, sizeof t.pushed);
	ps_disconnect(t.client);
}

static void
pulls_are_rounded_to_the_grain_only_if_changes_was_named(void **state)
{
	static const float exact[] = { 0.3F, -0.1F, -7.9F, 3e38F, INFINITY };
	static const float rounded[] = { 0.25F, 0, -8, 3e38F, INFINITY };
	const struct ps_step coarse = { .pull_grain = 0.25F };

	(void)state;
	for (int named = 0; named < 2; named++) {
		start(named ? parsed("changes") : PS_FILTERS_LOSSLESS, false);
		memcpy(t.pushed, exact, sizeof exact);
		for (int sight = 0; sight < 3; sight++) {
			take_step(sight ? 0 : PS_COUNT(exact), coarse);
			assert_memory_equal(t.pulled, named ? rounded : exact, sizeof exact);
		}
		take_step(0, (struct ps_step){ 0 });
		assert_memory_equal(t.pulled, exact, sizeof exact);
		ps_disconnect(t.client);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_list_of_names_is_a_choice),
		cmocka_unit_test(a_job_chooses_before_the_environment_does),
		cmocka_unit_test(
		    sparsifying_sends_the_largest_first_and_the_rest_by_the_end_of_the_pass),
		cmocka_unit_test(what_is_held_back_goes_once_it_has_grown),
		cmocka_unit_test(only_a_gradient_is_rounded_or_held_back),
		cmocka_unit_test(pulls_are_rounded_to_the_grain_only_if_changes_was_named),
	};

	unsetenv("PS_FILTERS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
