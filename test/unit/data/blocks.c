#include "../files.h"

#include <math.h>

#include <ps/record.h>

#include "base/hash.h"
#include "data/record/localize.h"

static struct ps_sparse rows;
static struct ps_block_buffer packed;
static struct ps_buffer scratch;

static int
free_all(void **state)
{
	(void)state;
	ps_sparse_free(&rows);
	ps_buffer_free(&packed.bytes);
	ps_buffer_free(&scratch);
	return 0;
}

static void
add_row(const uint64_t *keys, size_t count, float value)
{
	assert_ok(ps_sparse_reserve(&rows, 1, count, &error));
	for (size_t i = 0; i < count; i++) {
		rows.keys[rows.entries + i] = keys[i];
		rows.values[rows.entries + i] = value;
	}
	ps_sparse_end_row(&rows, (double)rows.rows, count);
	assert_ok(ps_sparse_sort_row(&rows, &error));
}

static void
assert_round_trip(uint32_t keys, bool has_values)
{
	const struct ps_block *b = &packed.block;

	assert_ok(ps_localize_block(&packed, &rows, &scratch, &error));
	assert_ok(ps_decode_block(&packed, &scratch, &error));
	assert_int_equal(b->keys, keys);
	assert_int_equal(b->wide != NULL, keys > 65536);
	assert_int_equal(b->values != NULL, has_values);
	assert_memory_equal(b->starts, rows.starts, (rows.rows + 1) * sizeof *b->starts);
	for (uint32_t i = 0; i < rows.entries; i++) {
		assert_int_equal(b->positions[ps_block_index(b, i)], ps_position(rows.keys[i]));
		assert_true(ps_block_value(b, i) == rows.values[i]);
	}
	ps_sparse_clear(&rows);
}

static void
blocks_hold_their_rows_at_any_width(void **state)
{
	static const uint32_t counts[] = { 0, 1, 2, 1000, 65536, 65537 };
	static uint64_t keys[65537];

	(void)state;
	for (size_t c = 0; c < 2 * sizeof counts / sizeof *counts; c++) {
		uint32_t count = counts[c / 2];
		bool crowded = c % 2; /* positions that are anything but uniform */

		for (uint32_t i = 0; i < count; i++)
			keys[i] = crowded ? ps_key(i) : i;
		add_row(keys, count, 1);
		add_row(keys, 0, 1);
		add_row(keys, count / 2, crowded ? 0.5F : 1);
		assert_round_trip(count, crowded && count > 1);
	}
}

static void
a_block_may_have_far_more_keys_than_the_last(void **state)
{
	static uint64_t keys[20000];

	(void)state;
	for (uint32_t i = 0; i < 20000; i++)
		keys[i] = 3 * i;
	/* From a table that is nearly full to one that overflows. */
	for (uint32_t repeats = 1; repeats <= 6; repeats++) {
		for (uint32_t row = 0; row < repeats; row++)
			add_row(keys, 100, 1);
		assert_round_trip(100, false);
		add_row(keys, 20000, 1);
		assert_round_trip(20000, false);
	}
}

struct arrays {
	uint64_t *positions;
	double *labels;
	uint32_t *starts;
	uint16_t *narrow;
	float *values;
};

/* A block of two rows, keys (1, 2) and (2, 3), whose arrays may then be spoiled. */
static struct arrays
small_block(void)
{
	const struct ps_block *b = &packed.block;

	ps_sparse_clear(&rows);
	add_row((uint64_t[]){ 1, 2 }, 2, 2);
	add_row((uint64_t[]){ 2, 3 }, 2, 2);
	assert_ok(ps_localize_block(&packed, &rows, &scratch, &error));
	return (struct arrays){ .positions = (uint64_t *)b->positions,
		                .labels = (double *)b->labels,
		                .starts = (uint32_t *)b->starts,
		                .narrow = (uint16_t *)b->narrow,
		                .values = (float *)b->values };
}

#define assert_refused(words) assert_fails(ps_decode_block(&packed, &scratch, &error), words)

static void
blocks_that_break_a_rule_are_refused(void **state)
{
	struct arrays a;

	(void)state;
	small_block().positions[0] = UINT64_MAX;
	assert_refused("positions");
	small_block().labels[1] = INFINITY;
	assert_refused("label");
	small_block().starts[1] = 5;
	assert_refused("start");
	small_block().values[3] = INFINITY;
	assert_refused("values");
	small_block().narrow[3] = 3;
	assert_refused("indices");
	small_block().starts[1] = 1; /* key 2 twice in a row */
	assert_refused("indices");
	a = small_block();
	memcpy(a.narrow + 2, a.narrow, 2 * sizeof *a.narrow); /* key 3 unused */
	assert_refused("indices");
	small_block();
	for (size_t whole = packed.bytes.size - 24; whole > 0;) { /* less the optional values */
		packed.bytes.size = --whole;
		assert_refused("damaged");
	}
}

static const struct ps_block *
marked_block(void)
{
	ps_sparse_clear(&rows);
	add_row((uint64_t[]){ 1 }, 1, 2);
	rows.labels[0] = NAN;
	rows.row_meta[0] =
	    (struct ps_row_meta){ .weight = 2, .word = ps_sparse_add_string(&rows, "yes", 3) };
	assert_ok(ps_localize_block(&packed, &rows, &scratch, &error));
	return &packed.block;
}

static float *
dense_block(void)
{
	ps_sparse_clear(&rows);
	rows.wants = PS_WANT_MATRIX;
	assert_ok(ps_sparse_add_cells(&rows, 1, (struct ps_dense_shape){ 2, 4 }, (float[]){ 0, 3 },
	                              &error));
	assert_ok(ps_localize_block(&packed, &rows, &scratch, &error));
	return (float *)packed.block.cells;
}

static void
optional_sections_are_checked_too(void **state)
{
	(void)state;
	marked_block();
	assert_ok(ps_decode_block(&packed, &scratch, &error));
	assert_string_equal(ps_block_label(&packed.block, 0).word, "yes");
	*(float *)marked_block()->weights = -1;
	assert_refused("weight");
	*(double *)marked_block()->labels = 1; /* both a number and a word */
	assert_refused("label");
	*(uint32_t *)marked_block()->words.offsets = 5;
	assert_refused("size");
	((char *)marked_block()->words.text)[4] = 's';
	assert_refused("size");
	dense_block()[1] = NAN;
	assert_refused("matrix is not finite");
	((struct ps_dense_shape *)dense_block())[-1].width = 3;
	assert_refused("size");
	((struct ps_dense_shape *)dense_block())[-1].cell_size = 2;
	assert_refused("shape");
}

static void
only_marked_sections_may_be_unknown(void **state)
{
	(void)state;
	small_block();
	ps_put_u64(&packed.bytes, 0x80000009U);
	assert_ok(ps_decode_block(&packed, &scratch, &error));
	small_block();
	ps_put_u64(&packed.bytes, 9);
	assert_refused("section 9 needs a newer program");
}

static void
the_public_reader_reads_version_1(void **state)
{
	static const double labels[] = { 1, -1, 2.5, 0, 16777217 };
	struct ps_reader *reader;
	struct ps_record row;

	(void)state;
	assert_fails(ps_reader_open(&reader, "test/fixtures/absent", &error),
	             "absent: No such file");
	assert_ok(ps_reader_open(&reader, "test/fixtures/records-v1.psr", &error));
	for (int i = 0; i < 5; i++) {
		assert_int_equal(ps_reader_next(reader, &row, &error), 1);
		assert_true(row.label == labels[i]);
		if (i > 0)
			continue;
		assert_int_equal(row.count, 3);
		assert_memory_equal(row.keys, ((uint64_t[]){ 0, 7, UINT64_MAX }), 24);
		assert_memory_equal(row.values, ((float[]){ 1, 0.5F, -2.5e-7F }), 12);
	}
	assert_int_equal(ps_reader_next(reader, &row, &error), 0);
	assert_int_equal(ps_reader_next(reader, &row, &error), 0);
	ps_reader_free(reader);
	assert_ok(ps_reader_open(&reader, "test/fixtures/table-v1.psr", &error));
	assert_int_equal(ps_reader_next(reader, &row, &error), 1);
	assert_true(isnan(row.label) && row.weight == 2);
	assert_string_equal(row.word, "yes");
	ps_reader_free(reader);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_hold_their_rows_at_any_width),
		cmocka_unit_test(a_block_may_have_far_more_keys_than_the_last),
		cmocka_unit_test(blocks_that_break_a_rule_are_refused),
		cmocka_unit_test(optional_sections_are_checked_too),
		cmocka_unit_test(only_marked_sections_may_be_unknown),
		cmocka_unit_test(the_public_reader_reads_version_1),
	};

	return cmocka_run_group_tests(tests, NULL, free_all);
}
