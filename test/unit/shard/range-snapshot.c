/* A range's snapshot, as a joiner gets it from a peer. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "shard/range/range.h"

static bool
loads(uint64_t updates)
{
	const struct ps_view view = { .range_bits = 1 };
	struct ps_range range = { .updates = updates };
	struct ps_buffer snapshot = { 0 };
	struct ps_bytes in;
	bool is_loaded;

	ps_range_save(&range, false, &snapshot);
	in = ps_buffer_bytes(&snapshot);
	is_loaded = ps_range_load(&range, &(struct ps_range_env){ .view = &view }, &in) == 0;
	assert_int_equal(in.failed, !is_loaded);
	ps_range_clear(&range);
	ps_buffer_free(&snapshot);
	return is_loaded;
}

static void
a_count_of_updates_that_could_wrap_is_refused(void **state)
{
	(void)state;
	assert_true(loads(INT64_MAX));
	assert_false(loads(UINT64_MAX));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_count_of_updates_that_could_wrap_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
