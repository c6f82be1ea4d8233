/* Splitting an op by range, and the order in which its parts are sent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "client/rpc/part-queue.h"

enum {
	MAX_KEYS = 200,
	OPS = 40,
	PARTS = 3
};

static void
check_split(const struct ps_op *op, unsigned bits, bool everywhere)
{
	size_t parts = 0, taken[2] = { 0 };

	for (uint32_t range = 0; range >> bits == 0; range++) {
		const struct ps_op_part *part = ps_op_find_part(op, range);
		size_t in_all = 0;

		for (size_t i = 0; i < 2; i++) {
			const struct ps_operand *operand = &op->operands[i];
			size_t count = 0;

			for (size_t k = 0; k < operand->count; k++)
				count += operand->positions[k] >> (64 - bits) == range;
			assert_int_equal(part ? ps_op_part_slice(part, i).count : 0, count);
			if (count > 0)
				assert_ptr_equal(ps_op_part_slice(part, i).positions,
				                 operand->positions + taken[i]);
			taken[i] += count;
			in_all += count;
		}
		assert_int_equal(part != NULL, everywhere || in_all > 0);
		parts += part != NULL;
	}
	assert_int_equal(op->part_count, parts);
}

static void
each_range_gets_its_own_keys(void **state)
{
	uint64_t random = 1, positions[2][MAX_KEYS];
	struct ps_op op = { 0 };
	struct ps_error error;

	(void)state;
	for (int trial = 0; trial < 400; trial++) {
		unsigned bits = 1 + ps_random(&random) % 8;

		ps_op_begin(&op, &(struct ps_request_args){ .type = PS_REQUEST_PULL });
		for (uint32_t i = 0; i < 2; i++) {
			size_t count = (ps_random(&random) % MAX_KEYS) >> ps_random(&random) % 8;

			for (size_t k = 0; k < count; k++)
				positions[i][k] = UINT64_MAX / count * k +
				                  ps_random(&random) % (UINT64_MAX / count);
			assert_int_equal(
			    ps_op_add_operand(&op,
			                      &(struct ps_operand){ .table = i + 1,
			                                            .width = 1,
			                                            .positions = positions[i],
			                                            .count = count },
			                      false),
			    0);
		}
		assert_int_equal(ps_op_split(&op, bits, trial % 2, &error), 0);
		if (op.part_count > 0 || trial % 2 || op.operands[0].count || op.operands[1].count)
			check_split(&op, bits, trial % 2);
	}
	ps_op_free(&op);
}

static void
parts_leave_by_clock_and_age_however_they_came(void **state)
{
	struct ps_op_part parts[OPS * PARTS];
	struct ps_part_queue queue = { 0 };
	struct ps_op ops[OPS];
	uint64_t random = 1, last = 0;
	size_t left = 0;

	(void)state;
	for (size_t i = 0; i < OPS; i++)
		ops[i] = (struct ps_op){ .serial = i, .args.push_clock = ps_random(&random) % 4 };
	for (size_t i = 0; i < (size_t)OPS * PARTS; i++, left++) {
		parts[i] = (struct ps_op_part){ .op = &ops[ps_random(&random) % OPS] };
		ps_part_queue_add(&queue, &parts[i]);
		if (i % 5 == 4) {
			ps_part_queue_remove(&queue, &parts[i - ps_random(&random) % 5]);
			left--;
		}
	}
	for (struct ps_op_part *part = queue.first; part;
	     part = ps_part_queue_remove(&queue, part), left--) {
		uint64_t rank = part->op->args.push_clock * OPS + part->op->serial;

		assert_true(rank >= last);
		last = rank;
	}
	assert_int_equal(left, 0);
	assert_null(queue.first);
	assert_null(queue.last);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_range_gets_its_own_keys),
		cmocka_unit_test(parts_leave_by_clock_and_age_however_they_came),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
