/* Rows that are admitted and forgotten, against a plain array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "../spec.h"
#include "base/hash.h"
#include "base/util.h"
#include "store/rule/rule.h"
#include "store/table/rows.h"

enum {
	BITS = 8,
	KEYS = 200,
	WIDEST = 20
};

static void
step(struct ps_rows *rows, uint64_t input_rows, const uint64_t *positions, size_t count,
     const float *values, float *before)
{
	assert_int_equal(ps_rows_begin_step(rows, input_rows), 0);
	assert_int_equal(ps_rows_push(rows, positions, count, values, NULL, before), 0);
	ps_rows_end_step(rows);
}

/* Each key has a block of the sketch to itself, so its count is exact. */
struct plain {
	struct ps_table_spec spec;
	uint64_t positions[KEYS], stamps[KEYS], now;
	uint32_t pushes[KEYS];
	bool stored[KEYS];
	float weights[KEYS][WIDEST];
};

static bool
is_there(const struct plain *p, size_t k)
{
	return p->stored[k] &&
	       (!p->spec.bounds.forget || p->now - p->stamps[k] < p->spec.bounds.forget);
}

static void
pull_plainly(const struct plain *p, float *weights)
{
	for (size_t k = 0; k < KEYS; k++, weights += p->spec.width) {
		memset(weights, 0, p->spec.width * sizeof *weights);
		if (is_there(p, k))
			memcpy(weights, p->weights[k], p->spec.width * sizeof *weights);
		else if (!p->spec.bounds.admit)
			ps_initial_weights(&p->spec, p->positions[k], weights);
	}
}

static void
push_plainly(struct plain *p, size_t k, float value, uint64_t stamp)
{
	if (!is_there(p, k) && ++p->pushes[k] < p->spec.bounds.admit)
		return;
	if (!is_there(p, k))
		ps_initial_weights(&p->spec, p->positions[k], p->weights[k]);
	for (size_t i = 0; i < p->spec.width; i++)
		p->weights[k][i] += value;
	p->stored[k] = true;
	p->stamps[k] = stamp;
}

static void
check_scan(const struct plain *p, struct ps_rows *rows)
{
	static float states[KEYS * (WIDEST + PS_IDLE_FLOATS)];
	size_t floats = ps_state_width(&p->spec), there = 0;
	uint64_t keys[KEYS];
	int64_t count =
	    ps_rows_scan(rows, &(struct ps_scan_page){ 0, UINT64_MAX, KEYS, 0 }, keys, states);

	for (size_t k = 0; k < KEYS; k++)
		there += is_there(p, k);
	assert_int_equal(count, there);
	for (size_t i = 0; i < there; i++) {
		size_t k = ps_position(keys[i]) / p->positions[1];
		const float *idle = states + (i + 1) * floats - PS_IDLE_FLOATS;

		assert_true(is_there(p, k));
		if (p->spec.bounds.forget)
			assert_int_equal((uint64_t)idle[0] + ((uint64_t)idle[1] << 24),
			                 p->now - p->stamps[k]);
	}
}

static struct ps_rows *
replace_with_copy(struct ps_rows *rows, struct ps_arena *arena)
{
	struct ps_rows *copy = ps_rows_new(ps_rows_spec(rows), 0, BITS, arena);
	struct ps_buffer bytes = { 0 };
	struct ps_bytes in;

	ps_rows_encode(rows, &bytes);
	in = ps_buffer_bytes(&bytes);
	assert_int_equal(ps_rows_decode(copy, &in), 0);
	assert_true(ps_bytes_done(&in));
	ps_buffer_free(&bytes);
	ps_rows_free(rows);
	return copy;
}

/* After each step, a repeated pull with the undo states must give what the last one gave. */
static void
compare_with_plain(uint32_t width, const char *rule, uint64_t most_input_rows)
{
	static float values[KEYS * WIDEST], before[KEYS * (WIDEST + PS_IDLE_FLOATS)];
	static float wanted[KEYS * WIDEST], got[KEYS * WIDEST];
	static struct plain p;
	struct ps_arena *arena = ps_arena_new();
	struct ps_rows *rows;
	uint64_t random = width, positions[KEYS];

	p = (struct plain){ .spec = spec_of("w", width, rule) };
	rows = ps_rows_new(&p.spec, 0, BITS, arena);
	for (size_t k = 0; k < KEYS; k++)
		p.positions[k] = k * (((uint64_t)1 << (56 - BITS)) + 0x1111);
	for (int turn = 1; turn <= 300; turn++) {
		uint64_t input_rows = ps_scale(ps_random(&random), most_input_rows + 1);
		size_t count = 0, pushed[KEYS];

		pull_plainly(&p, wanted);
		ps_rows_pull(rows, p.positions, KEYS, got, NULL);
		assert_memory_equal(got, wanted, KEYS * width * sizeof *got);
		for (size_t k = 0; k < KEYS; k++) {
			if (ps_scale(ps_random(&random), k / 4 + 2) > 0)
				continue;
			for (size_t i = 0; i < width; i++)
				values[count * width + i] = (float)turn;
			push_plainly(&p, k, (float)turn, p.now + input_rows);
			positions[count] = p.positions[k];
			pushed[count++] = k;
		}
		p.now += input_rows;
		step(rows, input_rows, positions, count, values, before);
		if (turn % 7 == 0)
			rows = replace_with_copy(rows, arena);
		ps_rows_pull_previous(rows, p.positions, KEYS, got, NULL);
		for (size_t i = 0; i < count; i++)
			ps_state_weights(&p.spec, before + i * ps_state_width(&p.spec), 1,
			                 got + pushed[i] * width);
		assert_memory_equal(got, wanted, KEYS * width * sizeof *got);
		check_scan(&p, rows);
	}
	ps_rows_free(rows);
	assert_int_equal(ps_arena_bytes(arena), 0);
	ps_arena_free(arena);
}

static void
agrees_with_a_plain_array(void **state)
{
	(void)state;
	for (uint32_t width = 1; width <= WIDEST; width += WIDEST - 1) {
		compare_with_plain(width, "add forget=100", 10);
		compare_with_plain(width, "add init=1 forget=1", 2);
		compare_with_plain(width, "add init=1 admit=4", 10);
		compare_with_plain(width, "add init=1 admit=2 forget=90", 10);
		compare_with_plain(width, "add forget=1000000000000", 100000000000);
	}
}

/* Ascending positions of range 0 that have not come before. */
static void
draw_strangers(uint64_t *random, uint64_t *positions)
{
	const uint64_t stretch = (UINT64_MAX >> BITS) / KEYS;

	for (size_t k = 0; k < KEYS; k++)
		positions[k] = k * stretch + ps_scale(ps_random(random), stretch);
}

static void
memory_levels_off_and_falls(void **state)
{
	static const float values[KEYS * WIDEST];
	struct ps_table_spec spec = spec_of("w", WIDEST, "adagrad forget=40");
	struct ps_arena *arena = ps_arena_new();
	struct ps_rows *rows = ps_rows_new(&spec, 0, BITS, arena);
	uint64_t random = 1, positions[KEYS];
	size_t early = 0, late = 0;

	(void)state;
	for (int turn = 0; turn < 600; turn++) {
		size_t *most = turn < 100 ? &early : &late;

		draw_strangers(&random, positions);
		step(rows, 1, positions, KEYS, values, NULL);
		*most = PS_MAX(*most, ps_arena_bytes(arena));
		assert_in_range(ps_rows_count(rows), 1, (40 + 40 / 4 + 2) * KEYS);
	}
	assert_in_range(late, 1, early);
	for (int turn = 0; turn < 50; turn++)
		step(rows, 1, positions, 0, values, NULL);
	assert_int_equal(ps_arena_bytes(arena), 0);
	ps_rows_free(rows);
	ps_arena_free(arena);
}

/* The stream has ten times as many keys as the range has counters. */
static void
an_endless_stream_does_not_fill_the_sketch(void **state)
{
	static const float values[KEYS];
	struct ps_table_spec spec = spec_of("w", 1, "add admit=2 mib=4");
	struct ps_arena *arena = ps_arena_new();
	struct ps_rows *rows = ps_rows_new(&spec, 0, BITS, arena);
	uint64_t random = 1, positions[KEYS];
	size_t turns = 10 * (4 << 20 >> BITS) / KEYS, admitted;

	(void)state;
	for (size_t turn = 0; turn < turns; turn++) {
		draw_strangers(&random, positions);
		step(rows, 1, positions, KEYS, values, NULL);
	}
	admitted = ps_rows_count(rows);
	assert_in_range(admitted, 0, turns * KEYS / 50);
	step(rows, 1, positions, KEYS, values, NULL);
	assert_in_range(ps_rows_count(rows) - admitted, KEYS * 9 / 10, KEYS);
	ps_rows_free(rows);
	ps_arena_free(arena);
}

static void
a_scan_goes_on_while_rows_come_and_go(void **state)
{
	static const float values[KEYS];
	struct ps_table_spec spec = spec_of("w", 1, "add forget=2");
	struct ps_arena *arena = ps_arena_new();
	struct ps_rows *rows = ps_rows_new(&spec, 0, BITS, arena);
	struct ps_scan_page page = { 0, UINT64_MAX, 1, 7 };
	uint64_t random = 1, old[KEYS], young[KEYS], keys[2 * KEYS];
	float states[2 * KEYS * (1 + PS_IDLE_FLOATS)];

	(void)state;
	draw_strangers(&random, old);
	draw_strangers(&random, young);
	step(rows, 1, old, KEYS, values, NULL);
	assert_int_equal(ps_rows_scan(rows, &page, keys, states), 1);
	for (int turn = 0; turn < 3; turn++)
		step(rows, 1, old, KEYS / 2, values, NULL);
	step(rows, 1, young, KEYS / 2, values, NULL);
	assert_int_equal(ps_rows_count(rows), KEYS);
	page.limit = KEYS / 2;
	assert_int_equal(ps_rows_scan(rows, &page, keys, states), KEYS / 2);
	for (size_t i = 0; i < KEYS / 2; i++)
		assert_non_null(
		    memmem(old, sizeof old / 2, &(uint64_t){ ps_position(keys[i]) }, 8));
	page = (struct ps_scan_page){ 0, UINT64_MAX, 2 * KEYS, 8 };
	assert_int_equal(ps_rows_scan(rows, &page, keys, states), KEYS);
	ps_rows_free(rows);
	ps_arena_free(arena);
}

static void
settings_are_checked_and_read_back(void **state)
{
	static const char *const bad[] = { "add admit=0",       "add admit=256",
		                           "add admit=2 mib=5", "add mib=4",
		                           "add forget=1.5",    "add forget=1 forget=2",
		                           "add forget=-1",     "set forget=1" };
	struct ps_table_spec spec = spec_of("w", 3, "adam forget=7 linear=9 admit=3"), other;
	struct ps_buffer bytes = { 0 };
	struct ps_error err;
	struct ps_bytes in;
	char text[200];

	(void)state;
	for (size_t i = 0; i < PS_COUNT(bad); i++)
		assert_int_equal(ps_spec_parse(&other, "w", 1, bad[i], &err), -1);
	ps_spec_rule_text(&spec, text, sizeof text);
	assert_string_equal(text, "adam rate=0.001 linear=9 admit=3 mib=16 forget=7");
	assert_int_equal(ps_state_width(&spec), 3 * 3 + 2 + 1 + 2);
	ps_spec_encode(&spec, &bytes);
	in = ps_buffer_bytes(&bytes);
	assert_int_equal(ps_spec_decode(&other, &in, &err), 0);
	assert_true(ps_bytes_done(&in) && specs_equal(&spec, &other));
	other = spec_of("w", 3, "adam linear=9 admit=1");
	assert_false(ps_is_bounded(other.bounds) || specs_equal(&spec, &other));
	ps_buffer_free(&bytes);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_a_plain_array),
		cmocka_unit_test(memory_levels_off_and_falls),
		cmocka_unit_test(an_endless_stream_does_not_fill_the_sketch),
		cmocka_unit_test(a_scan_goes_on_while_rows_come_and_go),
		cmocka_unit_test(settings_are_checked_and_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
