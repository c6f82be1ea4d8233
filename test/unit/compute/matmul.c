/* The matrix product, against three plain loops. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/util.h"
#include "compute/matmul.h"
#include "compute/simd.h"

enum {
	STRIDE = 115,
	ROWS = 11,
	DEPTH = 9
};

static void
multiply_plainly(const struct ps_matmul *m, float *c)
{
	for (size_t i = 0; i < m->rows; i++)
		for (size_t j = 0; j < m->columns; j++) {
			float sum = 0;

			for (size_t k = 0; k < m->depth; k++)
				sum += m->a[i * m->a_stride + k * m->a_step] *
				       m->b[k * m->b_stride + j];
			c[i * m->c_stride + j] = sum;
		}
}

static void
check_every_unit(struct ps_matmul m)
{
	float wanted[ROWS * STRIDE] = { 0 };

	multiply_plainly(&m, wanted);
	for (enum ps_vector_unit unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++) {
		float c[ROWS * STRIDE] = { 0 };

		m.c = c;
		ps_matmul(&m);
		assert_memory_equal(c, wanted, sizeof c);
	}
}

static void
rounded_operands_give_the_same_bits(void **state)
{
	float a[ROWS * DEPTH], b[DEPTH * STRIDE];
	uint64_t seed = 1;

	(void)state;
	for (size_t i = 0; i < PS_COUNT(a); i++)
		a[i] = ps_round_for_matmul((float)(int16_t)ps_random(&seed) / 999);
	for (size_t i = 0; i < PS_COUNT(b); i++)
		b[i] = ps_round_for_matmul((float)(int16_t)ps_random(&seed) / 999);
	for (size_t rows = 0; rows <= ROWS; rows++)
		for (size_t columns = 0; columns < STRIDE; columns += PS_MATMUL_PADDING) {
			check_every_unit((struct ps_matmul){ rows, columns, DEPTH, a, DEPTH, 1, b,
			                                     STRIDE, NULL, STRIDE });
			check_every_unit((struct ps_matmul){ rows, columns, rows % DEPTH, a, 1,
			                                     ROWS, b, STRIDE, NULL, STRIDE });
		}
}

int
main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(rounded_operands_give_the_same_bits) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
