#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "plan/nnls.h"

enum {
	MAX_ROWS = 12
};

static double
draw(uint64_t *seed)
{
	return (double)(ps_random(seed) >> 11) * 0x1p-52 - 1;
}

/* At the optimum the error's slope is 0 along each term in use, and rises along the others. */
static void
check_optimum(double rows[][PS_MAX_TERMS], const double *values, int count, const double *scales)
{
	struct ps_equations equations = { 0 };
	double x[PS_MAX_TERMS], slopes[PS_MAX_TERMS] = { 0 }, least;

	for (int i = 0; i < count; i++)
		ps_equations_add(&equations, rows[i], values[i], 1);
	least = ps_equations_solve(&equations, x);
	for (int i = 0; i < count; i++) {
		double error = ps_terms_sum(rows[i], x) - values[i];

		least -= error * error;
		for (int j = 0; j < PS_MAX_TERMS; j++)
			slopes[j] += error * rows[i][j] / scales[j];
	}
	assert_true(fabs(least) < 1e-8);
	for (int j = 0; j < PS_MAX_TERMS; j++)
		assert_true(x[j] >= 0 && slopes[j] > -1e-5 && (x[j] == 0 || slopes[j] < 1e-5));
}

static void
random_problems_meet_the_conditions_of_an_optimum(void **state)
{
	static const double scales[PS_MAX_TERMS] = { 1, 1e9, 1e-6, 1, 1e3, 1, 1e-3 };
	uint64_t seed = 1;

	(void)state;
	for (int trial = 0; trial < 600; trial++) {
		double rows[MAX_ROWS][PS_MAX_TERMS], values[MAX_ROWS];
		int count = 1 + trial % MAX_ROWS;

		for (int i = 0; i < count; i++) {
			for (int j = 0; j < PS_MAX_TERMS; j++)
				rows[i][j] = draw(&seed) * scales[j];
			if (trial % 5 == 0)
				rows[i][3] = rows[i][0] + 2 * rows[i][5];
			values[i] = draw(&seed);
		}
		check_optimum(rows, values, count, scales);
	}
}

static void
of_terms_that_fit_alike_the_first_is_taken(void **state)
{
	struct ps_equations equations = { 0 };
	double x[PS_MAX_TERMS];

	(void)state;
	for (int i = 1; i < 4; i++)
		ps_equations_add(&equations, (double[PS_MAX_TERMS]){ 0, i, 3 * i }, 6 * i, i);
	assert_true(ps_equations_solve(&equations, x) < 1e-20);
	assert_true(fabs(x[1] - 6) < 1e-12 && x[0] == 0 && x[2] == 0);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_problems_meet_the_conditions_of_an_optimum),
		cmocka_unit_test(of_terms_that_fit_alike_the_first_is_taken),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
