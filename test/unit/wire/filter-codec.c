/* Filtered requests and replies, from one end's cache to the other's. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/util.h"
#include "wire/filter/codec.h"

enum {
	RANGE_BITS = 6,
	RANGES = 1 << RANGE_BITS,
	MAX_KEYS = 4000,
	WIDTH = 2,
	ROWS = 3 /* two pushed tables and a pulled one */
};

static struct {
	struct ps_cache client_cache, shard_cache;
	struct ps_filter_context client, shard;
	struct ps_grid grid;
	uint64_t positions[ROWS][MAX_KEYS], random, stamps;
	float values[ROWS][MAX_KEYS * WIDTH];
	struct ps_buffer wire, plain, expected;
	double figures[PS_FIGURES];
	struct ps_error error;
} t;

static int
set_up(void **state)
{
	(void)state;
	memset(&t, 0, sizeof t);
	t.client_cache.limit = t.shard_cache.limit = PS_CACHE_BYTES;
	return 0;
}

static int
tear_down(void **state)
{
	(void)state;
	ps_cache_free(&t.client_cache);
	ps_cache_free(&t.shard_cache);
	ps_grid_free(&t.grid);
	ps_buffer_free(&t.client.base);
	ps_buffer_free(&t.wire);
	ps_buffer_free(&t.plain);
	ps_buffer_free(&t.expected);
	return 0;
}

static uint64_t
draw(uint64_t bound)
{
	return ps_scale(ps_random(&t.random), bound);
}

static int
compare(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* A step to every stride-th range. */
static void
begin_step(uint32_t stride, size_t pushes, size_t pulls)
{
	t.grid.args = (struct ps_request_args){ .type = PS_REQUEST_STEP,
		                                .job = 1,
		                                .token = ps_position(1),
		                                .has_push = true,
		                                .has_pull = true,
		                                .push_clock = 1000,
		                                .pull_clock = 1001,
		                                .after = { .clock = 1001,
		                                           .cursor = { .row = 5, .loss = 0.1 } } };
	t.grid.range_bits = RANGE_BITS;
	t.grid.part_count = (RANGES + stride - 1) / stride;
	t.grid.pushes = pushes;
	t.grid.pulls = pulls;
	assert_int_equal(ps_grid_reserve(&t.grid), 0);
	for (uint32_t i = 0; i < t.grid.part_count; i++)
		t.grid.parts[i] = (struct ps_part_head){ .range = i * stride };
}

/* Those of the first count multiples of spacing that fall in the step's ranges. */
static void
lay_keys(size_t row, size_t count, uint64_t spacing)
{
	uint64_t *positions = t.positions[row], *end = positions + count;
	float *values = t.values[row];
	bool push = row < t.grid.pushes;

	for (size_t i = 0; i < count; i++)
		positions[i] = ps_position(i * spacing);
	qsort(positions, count, sizeof *positions, compare);
	for (size_t i = 0; i < t.grid.part_count; i++) {
		struct ps_slice *s = &ps_grid_row(&t.grid, row)[i];

		while (positions < end &&
		       ps_range_of(*positions, RANGE_BITS) < t.grid.parts[i].range)
			positions++;
		*s = (struct ps_slice){ .table = push ? 7 + 200 * (uint32_t)row : 7,
			                .width = push ? WIDTH : 0,
			                .values = values + (positions - t.positions[row]) * WIDTH };
		while (positions + s->count < end &&
		       ps_range_of(positions[s->count], RANGE_BITS) == t.grid.parts[i].range)
			s->count++;
		s->positions = s->count ? positions : NULL;
	}
}

/* Give so many in a hundred any bits at all, or those of minus zero. */
static void
change_values(size_t row, uint64_t percent)
{
	for (size_t i = 0; i < PS_COUNT(t.values[row]); i++) {
		uint32_t bits = draw(10) ? (uint32_t)draw(UINT32_MAX) : UINT32_C(1) << 31;

		if (draw(100) < percent)
			memcpy(&t.values[row][i], &bits, sizeof bits);
	}
}

static double
saved(void)
{
	double sum = 0;

	for (size_t i = 0; i < PS_FILTER_COUNT; i++)
		sum += t.figures[ps_filter_table[i].figure];
	return sum;
}

static int
take_request(struct ps_bytes in)
{
	ps_buffer_clear(&t.plain);
	return ps_filtered_request_get(in, &t.shard, &t.shard_cache, &t.plain, &t.error);
}

static int
send_request(uint32_t filters)
{
	t.client.filters = filters;
	ps_buffer_clear(&t.wire);
	ps_filtered_request_put(&t.wire, &t.grid, &t.client, &t.client_cache, t.figures);
	return take_request(ps_buffer_bytes(&t.wire));
}

static void
assert_restored(double saved_before)
{
	assert_int_equal(t.plain.size, t.expected.size);
	assert_memory_equal(t.plain.data, t.expected.data, t.plain.size);
	assert_true(saved() - saved_before == (double)t.plain.size - (double)t.wire.size);
}

/* Return its size. */
static size_t
request_arrives(uint32_t filters)
{
	double before = saved();

	assert_int_equal(send_request(filters), PS_REQUEST_STEP);
	ps_buffer_clear(&t.expected);
	ps_grid_put(&t.expected, &t.grid);
	assert_restored(before);
	return t.wire.size;
}

/* The shard's replies, of which one in open_odds is not done; with 0, all are. */
static void
send_reply(struct ps_part_reply *items, uint64_t open_odds)
{
	struct ps_part_replies replies = { 3, items, t.grid.part_count };

	ps_buffer_clear(&t.expected);
	ps_put_u64(&t.expected, replies.staleness);
	for (size_t i = 0; i < replies.count; i++) {
		const struct ps_slice *s = &ps_grid_row(&t.grid, t.grid.pushes)[i];
		size_t at = ps_part_reply_begin(&t.expected, t.grid.parts[i].range);
		bool done = !open_odds || draw(open_odds);

		items[i] = (struct ps_part_reply){
			t.grid.parts[i].range, done ? PS_PART_DONE : PS_PART_NOT_YET,
			ps_bytes_of(s->values, sizeof(float) * WIDTH * s->count)
		};
		ps_put(&t.expected, s->values, done ? items[i].payload.size : 0);
		ps_part_reply_end(&t.expected, at);
		ps_part_reply_set(&t.expected, at, items[i].outcome);
	}
	ps_buffer_clear(&t.wire);
	ps_filtered_reply_put(&t.wire, &replies, &t.shard, &t.shard_cache, ++t.stamps);
}

static int
take_reply(struct ps_bytes in, struct ps_part_reply *items)
{
	ps_buffer_clear(&t.plain);
	return ps_filtered_reply_get(in, &(struct ps_part_replies){ 0, items, t.grid.part_count },
	                             &t.client, &t.client_cache, &t.plain, t.figures, &t.error);
}

static size_t
reply_arrives(uint64_t open_odds)
{
	struct ps_part_reply items[RANGES];
	double before = saved();

	send_reply(items, open_odds);
	assert_int_equal(take_reply(ps_buffer_bytes(&t.wire), items), 0);
	assert_restored(before);
	return t.wire.size;
}

static void
draw_step(size_t most_keys)
{
	uint64_t spacing = UINT64_C(1) << draw(64) | 1;
	size_t count = draw(4) ? draw(most_keys) : draw(4);

	begin_step(1 + (uint32_t)draw(draw(2) ? 2 : RANGES), 2, 1);
	for (size_t row = 0; row < ROWS; row++) {
		lay_keys(row, row == 1 || draw(3) == 0 ? draw(most_keys) : count, spacing);
		memset(t.values[row], 0, sizeof t.values[row]);
		change_values(row, draw(2) ? draw(101) : 1);
	}
	for (size_t i = 0; i < t.grid.part_count; i++) {
		t.grid.parts[i].omits_push = draw(9) == 0;
		if (draw(2))
			ps_grid_row(&t.grid, 1)[i].positions = NULL; /* as pulled */
	}
	t.client.repeats = draw(2);
}

static void
any_lossless_filters_restore_every_bit_and_count_their_savings(void **state)
{
	(void)state;
	for (int round = 0; round < 300; round++) {
		uint32_t filters = (uint32_t)draw(UINT32_MAX) & PS_FILTERS_LOSSLESS;

		draw_step(1000);
		for (int sight = 0; sight < 4; sight++) {
			request_arrives(filters);
			reply_arrives(draw(4) ? 0 : 5);
			change_values(2, 2);
		}
	}
	for (size_t i = 0; i < PS_FILTER_COUNT; i++)
		assert_int_equal(t.figures[ps_filter_table[i].figure] > 0,
		                 (ps_filter_table[i].bits & PS_FILTERS_LOSSLESS) != 0);
}

/* About 300 keys, pushed and then pulled. */
static void
lay_block(void)
{
	begin_step(2, 1, 1);
	lay_keys(0, 600, 50);
	lay_keys(1, 600, 50);
}

static void
a_cached_step_with_little_news_takes_tens_of_bytes(void **state)
{
	(void)state;
	lay_block();
	t.client.repeats = true;
	change_values(1, 100);
	assert_in_range(request_arrives(PS_FILTERS_LOSSLESS), 300, 500);
	assert_in_range(reply_arrives(0), 2000, 3000);
	ps_grid_row(&t.grid, 1)->values = t.values[2];
	assert_in_range(request_arrives(PS_FILTERS_LOSSLESS), 16, 99);
	assert_in_range(reply_arrives(0), 8, 150);
	request_arrives(PS_FILTERS_LOSSLESS);
	assert_in_range(reply_arrives(0), 8, 16);
}

static void
a_list_is_cached_on_second_use_and_resent_after_a_miss(void **state)
{
	const uint32_t filters = PS_FILTER_KEYS | PS_FILTER_ZEROS;
	size_t inline_size;

	(void)state;
	lay_block();
	inline_size = request_arrives(filters);
	assert_int_equal(t.shard_cache.entries.count, 0);
	assert_int_equal(request_arrives(filters), inline_size);
	assert_true(request_arrives(filters) < inline_size / 10);
	ps_cache_free(&t.shard_cache);
	assert_int_equal(send_request(filters), 0);
	t.client.resend_keys = true;
	assert_int_equal(request_arrives(filters), inline_size);
	t.client.resend_keys = false;
	assert_true(request_arrives(filters) < inline_size / 10);
}

static void
a_cache_keeps_the_newest_that_fit(void **state)
{
	(void)state;
	t.shard_cache.limit = 20000;
	t.client.repeats = true;
	begin_step(1, 0, 1);
	for (uint64_t spacing = 1; spacing <= 20; spacing++) {
		lay_keys(0, 500, spacing);
		request_arrives(PS_FILTER_KEYS);
		assert_in_range(t.shard_cache.cost, 500 * sizeof(uint64_t), t.shard_cache.limit);
	}
	assert_true(request_arrives(PS_FILTER_KEYS) < 99);
	lay_keys(0, 500, 1);
	assert_int_equal(send_request(PS_FILTER_KEYS), 0);
}

static void
a_client_forgets_lists_that_never_come_again(void **state)
{
	enum {
		LISTS = 40000
	};

	(void)state;
	begin_step(RANGES, 0, 1);
	t.grid.slices[0] = (struct ps_slice){ .count = 1, .positions = t.positions[0] };
	for (t.positions[0][0] = 0; t.positions[0][0] < LISTS; t.positions[0][0]++)
		assert_int_equal(send_request(PS_FILTER_KEYS), PS_REQUEST_STEP);
	assert_in_range(t.client_cache.entries.count, 1, LISTS - 1);
}

/* The first table's values in a part of the plain request. */
static const float *
arrived_values(size_t part)
{
	struct ps_bytes in = ps_buffer_bytes(&t.plain);
	struct ps_part_head head;
	struct ps_slices push, pull;
	struct ps_request_args args;

	ps_request_args_get(&in, PS_REQUEST_STEP, &args);
	do {
		ps_part_head_get(&in, PS_REQUEST_STEP, &head);
		ps_slices_get(&in, &push);
		ps_slices_get(&in, &pull);
	} while (part-- > 0);
	assert_int_equal(push.count, 1);
	return push.items[0].values;
}

static void
assert_unbiased(uint32_t filter, double levels)
{
	enum {
		DRAWS = 1600
	};
	static const float exact[] = { -2, 0, 1e-5F, -0.003F, 0.7F, 1.234567F };
	double unit = 2 / levels, sums[PS_COUNT(exact)] = { 0 };

	begin_step(RANGES, 1, 0);
	lay_keys(0, 1000, 1);
	memcpy(t.values[0], exact, sizeof exact);
	for (t.grid.args.push_clock = 0; t.grid.args.push_clock < DRAWS; t.grid.args.push_clock++) {
		t.grid.args.after.clock = t.grid.args.push_clock + 1;
		assert_int_equal(send_request(filter | PS_FILTER_ZEROS), PS_REQUEST_STEP);
		for (size_t i = 0; i < PS_COUNT(exact); i++) {
			assert_true(fabsf(arrived_values(0)[i] - exact[i]) <= (i < 2 ? 0 : unit));
			sums[i] += arrived_values(0)[i];
		}
	}
	/* A draw's deviation is at most half a unit; allow four times that of their mean. */
	for (size_t i = 0; i < PS_COUNT(exact); i++)
		assert_true(fabs(sums[i] / DRAWS - exact[i]) < 2 * unit / sqrt(DRAWS));
}

static void
quantising_is_right_on_average(void **state)
{
	(void)state;
	assert_unbiased(PS_FILTER_Q8, INT8_MAX);
	assert_unbiased(PS_FILTER_Q16, INT16_MAX);
}

static void
a_range_is_rounded_alike_in_any_company_and_keeps_what_is_not_finite(void **state)
{
	float first[MAX_KEYS];
	size_t size;

	(void)state;
	for (size_t i = 0; i < PS_COUNT(t.values[0]); i++)
		t.values[0][i] = (float)draw(1000) / 999;
	t.values[0][1] = NAN;
	t.values[0][2] = -INFINITY;
	begin_step(1, 1, 0);
	lay_keys(0, MAX_KEYS, 1);
	send_request(PS_FILTER_Q8);
	assert_memory_equal(arrived_values(0), t.values[0], 4 * sizeof(float));
	size = ps_slice_values(&t.grid.slices[10]) * sizeof(float);
	memcpy(first, arrived_values(10), size);
	assert_memory_not_equal(first, t.grid.slices[10].values, size);
	begin_step(5, 1, 0);
	lay_keys(0, MAX_KEYS, 1);
	send_request(PS_FILTER_Q8 | PS_FILTERS_LOSSLESS);
	assert_memory_equal(arrived_values(2), first, size);
}

/* Written by hand from formats/wire.md. */
static void
the_format_is_as_specified(void **state)
{
	static const unsigned char request[] = {
		0, /* not compressed */
		0,    1,    7,    2,    0,    1,
		2,       /* a list: table 7 has the keys 1 and 3, as gaps */
		0,    0, /* an empty one */
		0x08,    /* zeros */
		48,   24,   2,    0,    7,    9,
		4,                                 /* a push with token 9 and sequence 4 */
		1,    1,    0x01, 0,               /* range 0 of 2; nothing left out */
		1,    7,    1,    0,               /* table 7 has width 1, and keys in all parts */
		1,    0x02, 0x00, 0x00, 0xc0, 0x3f /* the second value is 1.5 */
	};
	const uint64_t positions[] = { ps_position(3), ps_position(1) };
	struct ps_slices push = { 1, { { 7, 2, 1, positions, (float[]){ 0, 1.5F }, NULL, NULL } } };

	(void)state;
	assert_int_equal(take_request(ps_bytes_of(request, sizeof request)), PS_REQUEST_PUSH);
	ps_request_args_put(&t.expected, &(struct ps_request_args){
	                                     .type = PS_REQUEST_PUSH, .token = 9, .sequence = 4 });
	ps_part_head_put(&t.expected, PS_REQUEST_PUSH, &(struct ps_part_head){ 0 });
	ps_slices_put(&t.expected, &push);
	push.count = 0;
	ps_slices_put(&t.expected, &push);
	assert_int_equal(t.plain.size, t.expected.size);
	assert_memory_equal(t.plain.data, t.expected.data, t.plain.size);
}

static void
a_small_request_cannot_become_one_over_the_limit(void **state)
{
	(void)state;
	begin_step(RANGES, 1, 0);
	t.grid.slices[0] =
	    (struct ps_slice){ .table = 1, .count = 1, .width = 1, .values = t.values[0] };
	request_arrives(PS_FILTER_ZEROS);
	/* It ends with its count of rows, and the count of values that are not zero. */
	t.wire.size -= 2;
	ps_put(&t.wire, "\x80\x80\x80\x10\0", 5);
	assert_int_equal(take_request(ps_buffer_bytes(&t.wire)), -1);
	assert_string_equal(t.error.text, "malformed filtered request");
	assert_int_equal(t.plain.size, 0);
}

/* A copy of its own size, so that a sanitizer sees any read beyond it. */
static int
take_damaged(bool cut, struct ps_part_reply *reply)
{
	size_t size = cut ? draw(t.wire.size) : t.wire.size;
	unsigned char *bytes = malloc(size + !size);
	int result;

	assert_non_null(bytes);
	memcpy(bytes, t.wire.data, size);
	for (uint64_t hits = cut ? 0 : 1 + draw(3); hits > 0; hits--)
		bytes[draw(size)] = (unsigned char)draw(draw(2) ? 256 : 4);
	result = reply ? take_reply(ps_bytes_of(bytes, size), reply)
	               : take_request(ps_bytes_of(bytes, size));
	free(bytes);
	assert_true(t.plain.size <= PS_MAX_MESSAGE);
	return result;
}

static void
damaged_messages_are_refused_or_read_within_bounds(void **state)
{
	struct ps_part_reply items[RANGES];

	(void)state;
	for (int round = 0; round < 300; round++) {
		uint32_t filters =
		    (uint32_t)draw(UINT32_MAX) & (PS_FILTERS_LOSSLESS | PS_FILTERS_QUANTISING);
		struct ps_filter_context told;

		draw_step(30);
		t.client.resend_keys = true;
		assert_int_equal(send_request(filters), PS_REQUEST_STEP);
		told = t.shard;
		for (int i = 0; i < 40; i++) {
			assert_int_equal(take_damaged(true, NULL), -1);
			take_damaged(false, NULL);
		}
		t.shard = told;
		send_reply(items, 9 * draw(2));
		for (int i = 0; i < 20; i++) {
			assert_int_equal(take_damaged(true, items), -1);
			take_damaged(false, items);
		}
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(any_lossless_filters_restore_every_bit_and_count_their_savings),
		TEST(a_cached_step_with_little_news_takes_tens_of_bytes),
		TEST(a_list_is_cached_on_second_use_and_resent_after_a_miss),
		TEST(a_cache_keeps_the_newest_that_fit),
		TEST(a_client_forgets_lists_that_never_come_again),
		TEST(quantising_is_right_on_average),
		TEST(a_range_is_rounded_alike_in_any_company_and_keeps_what_is_not_finite),
		TEST(the_format_is_as_specified),
		TEST(a_small_request_cannot_become_one_over_the_limit),
		TEST(damaged_messages_are_refused_or_read_within_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
