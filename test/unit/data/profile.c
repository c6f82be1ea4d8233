#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "data/profile/profile.h"

static const struct ps_schema no_schema;

/* Row i has the label i / period, modulo 2, and key 5 has the value 100 + i. */
static struct ps_sparse
make_rows(int first, int end, int period)
{
	struct ps_sparse rows = { 0 };
	struct ps_error error;

	for (int i = first; i < end; i++) {
		assert_int_equal(ps_sparse_reserve(&rows, 1, 1, &error), 0);
		rows.keys[rows.entries] = 5;
		rows.values[rows.entries] = (float)(100 + i);
		ps_sparse_end_row(&rows, i / period % 2 ? 1 : 0, 1);
	}
	return rows;
}

static struct ps_buffer
encoded_profile(int first, int end, int period)
{
	struct ps_sparse rows = make_rows(first, end, period);
	struct ps_input_profile profile = { 0 };
	struct ps_buffer bytes = { 0 };
	struct ps_error error;

	assert_int_equal(ps_profile_rows(&profile, &rows, &no_schema, &error), 0);
	ps_profile_encode(&profile, &bytes);
	ps_input_profile_free(&profile);
	ps_sparse_free(&rows);
	return bytes;
}

static struct ps_input_profile
merged_halves(int period)
{
	struct ps_buffer parts[] = { encoded_profile(0, 300, period),
		                     encoded_profile(300, 1000, period) };
	struct ps_input_profile all = { 0 };
	struct ps_error error;

	for (size_t i = 0; i < 2; i++) {
		assert_int_equal(ps_profile_merge(&all, ps_buffer_bytes(&parts[i]), &error), 0);
		ps_buffer_free(&parts[i]);
	}
	return all;
}

static void
merged_parts_have_the_moments_of_the_whole(void **state)
{
	struct ps_input_profile all = merged_halves(1);

	(void)state;
	assert_true(all.rows == 1000 && all.key_count == 1 && all.distinct_labels == 2);
	assert_true(all.keys[0].position == ps_position(5));
	assert_true(all.keys[0].values.least == 100 && all.keys[0].values.most == 1099);
	assert_true(fabs(all.keys[0].values.mean - 599.5) < 1e-9);
	assert_true(fabs(all.keys[0].values.variance - (1000.0 * 1000 - 1) / 12) < 1e-6);
	assert_true(ps_profile_share(&all, ps_label_hash((struct ps_label){ 1, "" })) == 0.5);
	assert_false(all.flags & PS_PROFILE_GROUPED);
	ps_input_profile_free(&all);
}

static void
parts_with_other_labels_are_grouped(void **state)
{
	struct ps_input_profile all = merged_halves(300);

	(void)state;
	assert_true(all.flags & PS_PROFILE_GROUPED);
	ps_input_profile_free(&all);
}

static void
long_runs_of_a_label_are_groups_and_short_ones_are_not(void **state)
{
	struct ps_sparse sessions = make_rows(0, 20000, 20), groups = make_rows(0, 20000, 2000);

	(void)state;
	assert_false(ps_labels_are_grouped(&sessions));
	assert_true(ps_labels_are_grouped(&groups));
	ps_sparse_free(&sessions);
	ps_sparse_free(&groups);
}

static void
a_profile_that_is_cut_short_is_refused(void **state)
{
	struct ps_buffer bytes = encoded_profile(0, 100, 1);
	struct ps_error error;

	(void)state;
	for (size_t size = 0; size < bytes.size; size++) {
		struct ps_input_profile profile = { 0 };
		bool lacks_just_its_key = size == bytes.size - sizeof *profile.keys;

		assert_int_equal(ps_profile_merge(&profile, ps_bytes_of(bytes.data, size), &error),
		                 lacks_just_its_key ? 0 : -1);
		ps_input_profile_free(&profile);
	}
	ps_buffer_free(&bytes);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merged_parts_have_the_moments_of_the_whole),
		cmocka_unit_test(parts_with_other_labels_are_grouped),
		cmocka_unit_test(long_runs_of_a_label_are_groups_and_short_ones_are_not),
		cmocka_unit_test(a_profile_that_is_cut_short_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
