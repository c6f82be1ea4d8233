/* The ranking loss against the formulas of formats/embeddings.md, and its gradient numerically. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../../gpu/problem.h"
#include "learn/model/mf/mf.h"
#include "learn/model/mf/sampled-softmax.h"
#include "learn/model/registry.h"

enum {
	MAX_ROWS = 300, /* several stripes */
	USERS = 3,
	KEYS = USERS + 5,
	MAX_FACTORS = 19,
	INVERSE_TEMPERATURE = 5
};

#define TOLERANCE 3e-3 /* for each row, whose slope is about 10 and has 12 bits */

struct fixture {
	struct ps_model_spec model;
	struct ps_block block;
	struct ps_workspace work;
	uint64_t positions[KEYS];
	double labels[MAX_ROWS];
	uint32_t starts[MAX_ROWS + 1], factors, negatives;
	uint16_t keys[MAX_ROWS][2], fields[MAX_ROWS][2];
	float weights[MAX_ROWS];
	double counts[KEYS], vectors[KEYS][MAX_FACTORS];
};

static struct ps_error err;

static double
confidence(const struct fixture *f, size_t row)
{
	return cbrt((double)f->weights[row]) *
	       (isnan(f->labels[row]) ? 1 : log2(1 + f->labels[row]));
}

static void
draw_rows(struct fixture *f, uint32_t rows, uint64_t *random)
{
	for (uint32_t r = 0; r < rows; r++) {
		f->starts[r + 1] = 2 * (r + 1);
		f->keys[r][0] = (uint16_t)(ps_random(random) % USERS);
		f->keys[r][1] = (uint16_t)(USERS + ps_random(random) % (KEYS - USERS));
		f->fields[r][1] = PS_ITEM_FIELD;
		f->labels[r] = r % 2 ? (double)(1 + r % 7) : NAN;
		f->weights[r] = uniform(random, 0.5F, 2);
		for (size_t field = 0; field < 2; field++)
			f->counts[f->keys[r][field]] += confidence(f, r);
	}
	f->block = (struct ps_block){ rows,
		                      KEYS,
		                      2 * rows,
		                      f->positions,
		                      f->labels,
		                      f->starts,
		                      f->keys[0],
		                      .weights = f->weights,
		                      .fields = f->fields[0] };
}

static void
set_up(struct fixture *f, uint32_t rows, uint32_t factors, uint32_t negatives)
{
	struct ps_model_config *config = &f->model.config;
	const struct ps_operands *o = &f->work.operands;
	uint64_t random = rows;

	*f = (struct fixture){ .factors = factors, .negatives = negatives };
	*config = (struct ps_model_config){ ps_model_type_named("mf"), ps_loss_named("ranking"),
		                            .solver = ps_solver_named("sgd") };
	*ps_factors_of(config) =
	    (struct ps_factors){ factors, 0, 1, .pair_scale = INVERSE_TEMPERATURE };
	f->model.table_count = config->type->tables(config, f->model.shapes);
	draw_rows(f, rows, &random);
	assert_int_equal(ps_workspace_prepare(&f->work, &f->model, &f->block, &err), 0);
	assert_int_equal(ps_workspace_set_targets(&f->work, &err), 0);
	for (size_t key = 0; key < KEYS; key++) {
		f->counts[key] += o->weights[PS_RANKING_COUNTS][key] = (float)(key * key);
		for (size_t k = 0; k < factors; k++)
			f->vectors[key][k] = o->weights[PS_RANKING_W][key * (1 + factors) + 1 + k] =
			    uniform(&random, -2, 2);
	}
}

static double
dot(const struct fixture *f, size_t a, size_t b)
{
	double sum = 0;

	for (size_t k = 0; k < f->factors; k++)
		sum += f->vectors[a][k] * f->vectors[b][k];
	return sum;
}

static double
plain_loss(const struct fixture *f)
{
	size_t rows = f->block.rows, groups = (rows + f->negatives) / (f->negatives + 1);
	double powers[USERS][KEYS], a[MAX_ROWS], loss = 0;

	for (size_t u = 0; u < USERS; u++)
		for (size_t i = 0; i < KEYS; i++)
			powers[u][i] = exp(INVERSE_TEMPERATURE * dot(f, u, i) /
			                   sqrt(dot(f, u, u) * dot(f, i, i)));
	for (size_t r = 0; r < rows; r++)
		a[r] = confidence(f, r) * sqrt(1 + f->counts[f->keys[r][1]]) /
		       f->counts[f->keys[r][1]];
	for (size_t group = 0; group < groups; group++) {
		size_t first = rows * group / groups, end = rows * (group + 1) / groups;
		double sums[USERS] = { 0 };

		for (size_t j = first; j < end; j++)
			for (size_t u = 0; u < USERS; u++)
				sums[u] += a[j] * powers[u][f->keys[j][1]];
		for (size_t r = first; r < end; r++) {
			double own = a[r] * powers[f->keys[r][0]][f->keys[r][1]];

			loss += confidence(f, r) * log((a[r] + (sums[f->keys[r][0]] - own)) / own);
		}
	}
	return loss;
}

static double
derive(struct fixture *f, bool is_first_pass, struct ps_thread_pool *pool)
{
	const struct ps_softmax_options options = { f->negatives, is_first_pass, pool };
	double loss = NAN;

	assert_int_equal(ps_sampled_softmax_derive(&f->work, options, &loss, &err), 0);
	return loss;
}

static double
slope_by(struct fixture *f, double *weight)
{
	const double step = 1e-6, was = *weight;
	double rise;

	*weight = was + step;
	rise = plain_loss(f);
	*weight = was - step;
	rise -= plain_loss(f);
	*weight = was;
	return rise / (2 * step);
}

static void
check(uint32_t rows, uint32_t factors, uint32_t negatives)
{
	static struct fixture f;

	set_up(&f, rows, factors, negatives);
	assert_true(fabs(derive(&f, true, NULL) - plain_loss(&f)) < TOLERANCE * rows);
	for (size_t key = 0; key < KEYS; key++) {
		const float *pushed = f.work.operands.gradients[PS_RANKING_W] + key * (1 + factors);

		assert_true(pushed[0] == 0);
		for (size_t k = 0; k < factors; k++)
			assert_true(fabs(pushed[1 + k] - sqrt(dot(&f, key, key)) *
			                                     slope_by(&f, &f.vectors[key][k])) <
			            TOLERANCE * rows);
	}
	ps_workspace_free(&f.work);
}

static void
the_push_is_the_gradient_times_the_length(void **state)
{
	(void)state;
	check(1, 4, 255);
	check(7, 3, 1);
	check(50, 16, 15);
	check(MAX_ROWS, MAX_FACTORS, 1000);
}

static void
later_passes_count_only_keys_without_a_count(void **state)
{
	static struct fixture f;
	const struct ps_operands *o = &f.work.operands;

	(void)state;
	set_up(&f, 40, 2, 255);
	derive(&f, true, NULL);
	for (size_t key = 0; key < KEYS; key++)
		assert_true(fabs(o->weights[0][key] + o->gradients[0][key] - f.counts[key]) < 1e-4);
	derive(&f, false, NULL);
	for (size_t key = 0; key < KEYS; key++)
		assert_true(fabs(o->gradients[0][key] - (key ? 0 : f.counts[key])) < 1e-4);
	ps_workspace_free(&f.work);
}

static void
the_bits_are_the_same_on_any_vector_unit_and_threads(void **state)
{
	static struct fixture f;
	struct ps_thread_pool *pool = ps_thread_pool_new(3);
	float wanted[KEYS * (1 + MAX_FACTORS)];
	double loss;

	(void)state;
	set_up(&f, MAX_ROWS, MAX_FACTORS, 40);
	loss = derive(&f, true, NULL);
	memcpy(wanted, f.work.operands.gradients[PS_RANKING_W], sizeof wanted);
	for (enum ps_vector_unit unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++) {
		assert_true(derive(&f, true, pool) == loss);
		assert_memory_equal(f.work.operands.gradients[PS_RANKING_W], wanted, sizeof wanted);
	}
	ps_thread_pool_free(pool);
	ps_workspace_free(&f.work);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_push_is_the_gradient_times_the_length),
		cmocka_unit_test(later_passes_count_only_keys_without_a_count),
		cmocka_unit_test(the_bits_are_the_same_on_any_vector_unit_and_threads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
