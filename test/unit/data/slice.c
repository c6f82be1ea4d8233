#include "../files.h"

#include "base/hash.h"
#include "data/record/localize.h"
#include "data/record/slice.h"

/* Few rows have values, weights or fields, so that some slices lack each section. */
static void
add_row(struct ps_sparse *rows, uint64_t *seed, uint32_t most_entries)
{
	size_t count = ps_random(seed) % most_entries, at = rows->entries;
	bool valued = ps_random(seed) % 16 == 0, fielded = ps_random(seed) % 16 == 0;
	uint64_t key = 0;

	assert_ok(ps_sparse_reserve(rows, 1, count, &error));
	for (size_t i = at; i < at + count; i++) {
		rows->keys[i] = key += 1 + ps_random(seed) % 1000;
		rows->values[i] = valued ? (float)(i % 5 + 1) : 1;
		rows->meta[i] = (struct ps_entry_meta){ .field = fielded ? i % 7 : 0 };
	}
	ps_sparse_end_row(rows, (double)rows->rows, count);
	ps_sparse_end_meta(rows);
	rows->row_meta[rows->rows - 1].weight = ps_random(seed) % 16 ? 1 : 0.5F;
}

static void
check_slices(uint32_t most_entries, bool wide)
{
	struct ps_sparse all = { 0 }, some = { 0 };
	struct ps_block_buffer whole = { 0 }, cut = { 0 }, head = { 0 }, tail = { 0 },
	                       built = { 0 };
	struct ps_buffer scratch = { 0 };
	uint64_t seed = most_entries;

	while (all.rows < 500)
		add_row(&all, &seed, most_entries);
	memset(all.origins, 0, all.rows * sizeof *all.origins);
	assert_ok(ps_localize_block(&whole, &all, &scratch, &error));
	assert_true(ps_can_slice(&whole.block, PS_WANT_NAMES) && !whole.block.wide == !wide);
	for (uint32_t count = 1; count <= all.rows; count += count / 4 + 1) {
		uint32_t first = (uint32_t)(ps_random(&seed) % (all.rows - count + 1)), split;

		ps_sparse_clear(&some);
		for (uint32_t row = first; row < first + count; row++)
			assert_ok(ps_sparse_copy_row(&some, &all, row, &error));
		assert_ok(ps_localize_block(&built, &some, &scratch, &error));
		assert_ok(ps_slice_block(&cut, &whole.block, first, count, &scratch, &error));
		assert_int_equal(cut.bytes.size, built.bytes.size);
		assert_memory_equal(cut.bytes.data, built.bytes.data, built.bytes.size);
		if (count == 1)
			continue;
		split = 1 + (uint32_t)(ps_random(&seed) % (count - 1));
		assert_ok(ps_slice_block(&head, &whole.block, first, split, &scratch, &error));
		assert_ok(ps_slice_block(&tail, &whole.block, first + split, count - split,
		                         &scratch, &error));
		assert_ok(ps_concat_blocks(&cut, &head.block, &tail.block, &scratch, &error));
		assert_int_equal(cut.bytes.size, built.bytes.size);
		assert_memory_equal(cut.bytes.data, built.bytes.data, built.bytes.size);
	}
	ps_buffer_free(&head.bytes);
	ps_buffer_free(&tail.bytes);
	ps_sparse_free(&all);
	ps_sparse_free(&some);
	ps_buffer_free(&whole.bytes);
	ps_buffer_free(&cut.bytes);
	ps_buffer_free(&built.bytes);
	ps_buffer_free(&scratch);
}

static void
slices_and_concatenations_have_the_bytes_of_built_blocks(void **state)
{
	(void)state;
	check_slices(1, false);
	check_slices(3, false);
	check_slices(40, false);
	check_slices(800, true);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slices_and_concatenations_have_the_bytes_of_built_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
