/* Rows against a plain sorted array, and the arena under them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "../spec.h"
#include "base/hash.h"
#include "base/util.h"
#include "store/table/rows.h"

enum {
	RANGE = 37,
	BITS = 6
};

#define BASE ((uint64_t)RANGE << (64 - BITS))
#define SPAN (UINT64_MAX >> BITS)

/* Rows, and beside them what they should hold: every position that a test may use, ascending. */
struct trial {
	struct ps_table_spec spec;
	struct ps_arena *arena;
	struct ps_rows *rows;
	size_t count, stored;
	uint64_t *positions, random;
	float *weights;
	bool *present;
	uint32_t *hints;
};

static void *
zeros(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	assert_non_null(memory);
	return memory;
}

static int
compare(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

/* Random positions within span of first, or with span 0, consecutive ones. */
static struct trial
start(uint32_t width, const char *rule, size_t count, uint64_t first, uint64_t span)
{
	struct trial t = { .spec = spec_of("w", width, rule),
		           .arena = ps_arena_new(),
		           .count = count };

	t.rows = ps_rows_new(&t.spec, RANGE, BITS, t.arena);
	t.positions = zeros(count, sizeof *t.positions);
	t.weights = zeros(count * width, sizeof *t.weights);
	t.present = zeros(count, sizeof *t.present);
	t.hints = zeros(count, sizeof *t.hints);
	for (size_t i = 0; i < count; i++)
		t.positions[i] = first + (span ? ps_scale(ps_random(&t.random), span) : i);
	qsort(t.positions, count, sizeof *t.positions, compare);
	ps_rows_pull(t.rows, t.positions, count, t.weights, NULL);
	assert_int_equal(ps_rows_count(t.rows), 0);
	return t;
}

/* Add to every step-th key from `from` to `to`, with hints that are absent, fresh, old or noise. */
static void
push(struct trial *t, size_t from, size_t to, size_t step)
{
	size_t width = t->spec.width, count = (to - from + step - 1) / step;
	uint64_t *positions = zeros(count, sizeof *positions), hinting = ps_random(&t->random) % 4;
	float *values = zeros(3 * count * width, sizeof *values);
	float *before = values + count * width, *expected = before + count * width;

	for (size_t n = 0, i = from; n < count; n++, i += step) {
		positions[n] = t->positions[i];
		t->stored += !t->present[i];
		t->present[i] = true;
		for (size_t j = 0; j < width; j++) {
			expected[n * width + j] = t->weights[i * width + j];
			values[n * width + j] = (float)(ps_random(&t->random) % 100);
			t->weights[i * width + j] += values[n * width + j];
		}
		if (hinting == 3)
			t->hints[n] = (uint32_t)ps_random(&t->random) >> n % 32;
	}
	if (hinting == 1)
		ps_rows_pull(t->rows, positions, count, before, t->hints);
	assert_int_equal(
	    ps_rows_push(t->rows, positions, count, values, hinting ? t->hints : NULL, before), 0);
	assert_int_equal(memcmp(before, expected, count * width * sizeof *before), 0);
	assert_int_equal(ps_rows_count(t->rows), t->stored);
	free(positions);
	free(values);
}

static void
check(const struct trial *t, const struct ps_rows *rows)
{
	float *weights = zeros(t->count * t->spec.width, sizeof *weights);

	ps_rows_pull(rows, t->positions, t->count, weights, NULL);
	assert_int_equal(memcmp(weights, t->weights, t->count * t->spec.width * sizeof *weights),
	                 0);
	for (size_t i = 0; i < t->count; i++)
		assert_int_equal(ps_rows_contain(rows, t->positions + i, 1), t->present[i]);
	assert_int_equal(ps_rows_contain(rows, t->positions, t->count), t->stored == t->count);
	free(weights);
}

/* Check the rows and a copy of them, and release all. */
static void
finish(struct trial *t)
{
	struct ps_rows *copy = ps_rows_new(&t->spec, RANGE, BITS, t->arena);
	struct ps_buffer bytes = { 0 };
	struct ps_bytes in;

	ps_put_u8(&bytes, 7);
	ps_rows_encode(t->rows, &bytes);
	in = ps_buffer_bytes(&bytes);
	ps_get_u8(&in);
	assert_int_equal(ps_rows_decode(copy, &in), 0);
	assert_true(ps_bytes_done(&in));
	check(t, t->rows);
	check(t, copy);
	ps_rows_free(copy);
	ps_rows_free(t->rows);
	assert_int_equal(ps_arena_bytes(t->arena), 0);
	ps_arena_free(t->arena);
	ps_buffer_free(&bytes);
	free(t->positions);
	free(t->weights);
	free(t->present);
	free(t->hints);
}

static void
random_pushes_match_an_array(void **state)
{
	static const uint32_t widths[] = { 1, 2, 3, 14, 15, 16, 70 };

	(void)state;
	for (size_t i = 0; i < 2 * PS_COUNT(widths); i++) {
		struct trial t =
		    start(widths[i / 2], i % 2 ? "add init=1" : "add", 3000, BASE, SPAN);

		for (size_t round = 0; round < 100; round++)
			push(&t, ps_random(&t.random) % 500, t.count, 1 + 2000 / (round * 3 + 1));
		finish(&t);
	}
}

static void
empty_rows_take_no_memory(void **state)
{
	struct trial t = start(1, "add", 10, BASE, SPAN);

	(void)state;
	push(&t, 0, 0, 1);
	assert_int_equal(ps_arena_bytes(t.arena), 0);
	assert_int_equal(
	    ps_rows_scan(t.rows, &(struct ps_scan_page){ 0, UINT64_MAX, 10, 0 }, NULL, NULL), 0);
	finish(&t);
}

/* Consecutive positions share one home: the first of the range, or the last. */
static void
colliding_positions_fit_in_any_order(void **state)
{
	const size_t count = 20000, run = 100;

	(void)state;
	for (int i = 0; i < 6; i++) {
		struct trial t = start(1, "add", count, i % 2 ? BASE : BASE + SPAN - count + 1, 0);

		for (size_t at = 0; at < count; at += run)
			if (i / 2 == 0)
				push(&t, at, at + run, 1);
			else if (i / 2 == 1)
				push(&t, count - at - run, count - at, 1);
			else
				push(&t, at / run, count, count / run);
		finish(&t);
	}
}

/* Done by plain probing and shifting, this would take some 10^10 steps. */
static void
long_runs_in_position_order_fit(void **state)
{
	struct trial t = start(1, "add", 400000, BASE, SPAN);

	(void)state;
	for (size_t pass = 0; pass < 2; pass++)
		for (size_t at = 0; at < t.count; at += 4000)
			push(&t, at + pass, at + 4000, 2);
	finish(&t);
}

static void
large_tables_take_under_24_bytes_a_key(void **state)
{
	struct trial t = start(2, "add", 500000, BASE, SPAN); /* as wide as FTRL's state */

	(void)state;
	for (size_t at = 0; at < 100; at++) {
		push(&t, at, t.count, 100);
		if (t.stored > 200000)
			assert_true(ps_arena_bytes(t.arena) < 24 * t.stored);
	}
	finish(&t);
}

static void
ranges_grow_at_different_sizes(void **state)
{
	struct ps_table_spec spec = spec_of("w", 1, "add");
	struct ps_arena *arena = ps_arena_new();
	struct ps_rows *rows[1 << BITS];
	uint64_t random = 1;
	const float one = 1;

	(void)state;
	for (uint32_t r = 0; r < PS_COUNT(rows); r++)
		rows[r] = ps_rows_new(&spec, r, BITS, arena);
	for (size_t keys = 0; keys < 2000; keys++) {
		size_t grown = 0;

		for (uint64_t r = 0; r < PS_COUNT(rows); r++) {
			uint64_t position = r << (64 - BITS) | ps_random(&random) >> BITS;
			size_t bytes = ps_arena_bytes(arena);

			assert_int_equal(ps_rows_put(rows[r], &position, 1, &one), 0);
			grown += ps_arena_bytes(arena) != bytes;
		}
		assert_true(keys < 200 || grown <= 2);
	}
	for (size_t r = 0; r < PS_COUNT(rows); r++)
		ps_rows_free(rows[r]);
	ps_arena_free(arena);
}

static void
every_position_is_a_key(void **state)
{
	struct ps_table_spec spec = spec_of("w", 1, "add");
	struct ps_arena *arena = ps_arena_new();

	(void)state;
	for (unsigned i = 0; i < 4; i++) {
		unsigned bits = i / 2 ? 16 : 1;
		uint32_t range = i % 2 ? (1U << bits) - 1 : 0;
		uint64_t first = (uint64_t)range << (64 - bits), keys[3];
		uint64_t ends[] = { first, first + (UINT64_MAX >> bits) };
		struct ps_rows *rows = ps_rows_new(&spec, range, bits, arena);
		float states[3] = { 1, 2 };

		assert_false(ps_rows_contain(rows, ends, 1));
		assert_int_equal(ps_rows_put(rows, ends, 2, states), 0);
		assert_int_equal(
		    ps_rows_scan(rows, &(struct ps_scan_page){ 0, UINT64_MAX, 3, 0 }, keys, states),
		    2);
		for (int k = 0; k < 2; k++)
			assert_int_equal(ps_position(keys[k]), ends[(int)states[k] - 1]);
		assert_true(keys[0] < keys[1]);
		ps_rows_free(rows);
	}
	ps_arena_free(arena);
}

/* Read a page, compare it with a search of the whole array, and return the key after it. */
static uint64_t
check_page(struct trial *t, uint64_t first, uint64_t last, size_t limit)
{
	size_t width = t->spec.width, matches = 0;
	uint64_t *keys = zeros(limit + t->count, sizeof *keys), *expected = keys + limit;
	float *states = zeros(limit * width, sizeof *states);

	for (size_t i = 0; i < t->count; i++)
		if (t->present[i] && ps_key(t->positions[i]) >= first &&
		    ps_key(t->positions[i]) <= last)
			expected[matches++] = ps_key(t->positions[i]);
	qsort(expected, matches, sizeof *expected, compare);
	matches = PS_MIN(matches, limit);
	assert_int_equal(
	    ps_rows_scan(t->rows, &(struct ps_scan_page){ first, last, limit, 0 }, keys, states),
	    matches);
	for (size_t i = 0; i < matches; i++) {
		uint64_t position = ps_position(expected[i]);
		uint64_t *at = bsearch(&position, t->positions, t->count, sizeof position, compare);

		assert_int_equal(keys[i], expected[i]);
		assert_memory_equal(states + i * width, t->weights + (at - t->positions) * width,
		                    width * sizeof *states);
	}
	first = matches == limit ? keys[matches - 1] + 1 : 0;
	free(keys);
	free(states);
	return first;
}

static void
scans_see_pushes_between_their_pages(void **state)
{
	(void)state;
	for (uint32_t width = 1; width < 40; width += 20) {
		struct trial t = start(width, "add", 3000, BASE, SPAN);
		uint64_t first = 0, page = 0;

		push(&t, 0, t.count, 2);
		while ((first = check_page(&t, first, UINT64_MAX, 100))) {
			if (++page % 3 == 0)
				push(&t, page, t.count, 50); /* odd pages insert */
			if (page % 5 == 0)
				check_page(&t, first / 2, first, 10);
		}
		assert_true(page >= 15);
		first = ps_key(t.positions[0]);
		check_page(&t, first, first, 5);
		check_page(&t, first + 1, first, 5);
		finish(&t);
	}
}

static void
bad_encodings_are_refused(void **state)
{
	static const struct {
		uint64_t words[4]; /* a count, two positions and two floats */
		size_t size;
		int status;
	} cases[] = {
		{ { 2, BASE, BASE + 1 }, 32, 0 },       { { 2, BASE, BASE + 1 }, 31, -1 },
		{ { 2, BASE, BASE }, 32, -1 },          { { 2, BASE + 1, BASE }, 32, -1 },
		{ { 2, BASE - 1, BASE }, 32, -1 },      { { 2, BASE, BASE + SPAN + 1 }, 32, -1 },
		{ { 1ULL << 62, BASE, BASE }, 32, -1 },
	};

	(void)state;
	for (size_t i = 0; i < PS_COUNT(cases); i++) {
		struct trial t = start(1, "add", 0, BASE, 0);
		struct ps_bytes in = ps_bytes_of(cases[i].words, cases[i].size);

		assert_int_equal(ps_rows_decode(t.rows, &in), cases[i].status);
		assert_int_equal(in.failed, cases[i].status < 0);
		finish(&t);
	}
}

static void
blocks_are_zeroed_and_outlive_their_neighbours(void **state)
{
	struct ps_arena *arena = ps_arena_new();
	unsigned char *blocks[12] = { 0 };
	size_t sizes[12] = { 0 };
	uint64_t random = 5;

	(void)state;
	for (size_t round = 0; round < 200 + PS_COUNT(blocks); round++) {
		size_t i = round < 200 ? ps_random(&random) % PS_COUNT(blocks) : round - 200;

		for (size_t at = 0; at < sizes[i]; at += 4001)
			assert_int_equal(blocks[i][at], i + 1);
		ps_arena_release(arena, blocks[i], sizes[i]);
		if (round >= 200)
			continue;
		sizes[i] = 1 + (ps_random(&random) % (24 << 20) >> round % 16);
		blocks[i] = (i % 3 ? ps_arena_alloc : ps_arena_alloc_lasting)(arena, sizes[i]);
		for (size_t at = 0; at < sizes[i]; at += 4001) {
			assert_int_equal(blocks[i][at], 0);
			blocks[i][at] = (unsigned char)(i + 1);
		}
	}
	assert_null(ps_arena_alloc(arena, SIZE_MAX));
	assert_int_equal(ps_arena_bytes(arena), 0);
	ps_arena_free(arena);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_pushes_match_an_array),
		cmocka_unit_test(empty_rows_take_no_memory),
		cmocka_unit_test(colliding_positions_fit_in_any_order),
		cmocka_unit_test(long_runs_in_position_order_fit),
		cmocka_unit_test(large_tables_take_under_24_bytes_a_key),
		cmocka_unit_test(ranges_grow_at_different_sizes),
		cmocka_unit_test(every_position_is_a_key),
		cmocka_unit_test(scans_see_pushes_between_their_pages),
		cmocka_unit_test(bad_encodings_are_refused),
		cmocka_unit_test(blocks_are_zeroed_and_outlive_their_neighbours),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
