/* A large batch's gradient: on any number of threads, and on every vector unit. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash.h"

#include "learn/core/workspace.h"
#include "learn/model/fm/factors.h"
#include "learn/model/registry.h"

enum {
	ROWS = 3001,
	KEYS = 777,
	MAX_LENGTH = 100,
	THREADS = 9
};

static uint64_t positions[KEYS];
static double labels[ROWS];
static uint32_t starts[ROWS + 1], wide[ROWS * MAX_LENGTH];
static uint16_t narrow[ROWS * MAX_LENGTH];
static float values[ROWS * MAX_LENGTH], weights[ROWS];
static struct ps_model_spec model;
static struct ps_error err;

static float
draw(uint64_t *random)
{
	return (float)(ps_random(random) % 2001) / 1000 - 1;
}

static struct ps_block
draw_block(bool is_plain)
{
	uint64_t random = 1;
	uint32_t at = 0;

	for (uint32_t r = 0; r < ROWS; starts[++r] = at) {
		labels[r] = (double)(ps_random(&random) % 2);
		weights[r] = 1 + draw(&random);
		for (uint32_t i = 0; i < r % MAX_LENGTH; i++, at++) {
			wide[at] = narrow[at] = (uint16_t)((r * r + i * 5) % KEYS);
			values[at] = draw(&random);
		}
	}
	return (struct ps_block){ ROWS,
		                  KEYS,
		                  at,
		                  positions,
		                  labels,
		                  starts,
		                  narrow,
		                  is_plain ? NULL : wide,
		                  .values = is_plain ? NULL : values,
		                  .weights = is_plain ? NULL : weights };
}

static void
prepare(struct ps_workspace *work, const struct ps_block *block, const char *type, const char *loss,
        uint32_t factors)
{
	uint64_t random = 2;

	model.config = (struct ps_model_config){ ps_model_type_named(type), ps_loss_named(loss),
		                                 ps_solver_named("sgd"), .has_bias = true };
	*ps_factors_of(&model.config) = (struct ps_factors){ factors, 0, 1, 0.5F, .decay = 0.1F };
	for (int k = 0; k < 2; k++)
		ps_classes_add(&model.config.classes, (struct ps_label){ k, "" });
	model.table_count = model.config.type->tables(&model.config, model.shapes);
	assert_int_equal(ps_workspace_prepare(work, &model, block, &err), 0);
	assert_int_equal(ps_workspace_set_targets(work, &err), 0);
	for (size_t t = 0; t < model.table_count; t++)
		for (size_t i = 0; i < ps_workspace_floats(work, t); i++)
			work->operands.weights[t][i] = draw(&random) / 10;
}

/* It spoils the gradients, so that the next call must set them all. */
static uint64_t
hash_results(struct ps_workspace *work, struct ps_thread_pool *pool)
{
	uint64_t hash;
	double loss;

	assert_int_equal(ps_workspace_derive(work, pool, &loss, &err), 0);
	hash = ps_hash(&loss, sizeof loss, 0);
	for (size_t t = 0; t < model.table_count; t++) {
		size_t size = ps_workspace_floats(work, t) * sizeof(float);

		hash = ps_hash(work->operands.gradients[t], size, hash);
		memset(work->operands.gradients[t], 1, size);
	}
	return hash;
}

static void
threads_and_vector_units_change_no_bit(void **unused)
{
	struct ps_thread_pool *two = ps_thread_pool_new(2), *many = ps_thread_pool_new(THREADS);

	(void)unused;
	for (unsigned variant = 0; variant < 8; variant++) {
		struct ps_block block = draw_block(variant & 1);
		struct ps_workspace work = { 0 };
		uint64_t alone;

		prepare(&work, &block, variant & 2 ? "fm" : "linear",
		        variant & 4 ? "softmax" : "logistic", variant & 4 ? 3 : 22);
		alone = hash_results(&work, NULL);
		assert_int_equal(hash_results(&work, two), alone);
		for (int unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++)
			assert_int_equal(hash_results(&work, many), alone);
		ps_workspace_free(&work);
	}
	ps_thread_pool_free(two);
	ps_thread_pool_free(many);
}

static void
what_is_not_finite_fails_in_any_task(void **unused)
{
	struct ps_thread_pool *pool = ps_thread_pool_new(THREADS);
	struct ps_block block = draw_block(false);
	struct ps_workspace work = { 0 };
	const uint32_t row = ROWS - 10, entry = starts[row];
	double loss;

	(void)unused;
	prepare(&work, &block, "linear", "squared", 0);
	work.targets[row] = INFINITY;
	assert_int_equal(ps_workspace_derive(&work, pool, &loss, &err), -1);
	assert_string_equal(err.text, "the loss on this row is not finite");
	assert_int_equal(work.bad_row, row);
	work.targets[row] = 0;
	values[entry] = 1e30F;
	assert_int_equal(ps_workspace_derive(&work, pool, &loss, &err), -1);
	assert_string_equal(err.text, "the gradient of the batch that starts here is not finite");
	values[entry] = INFINITY;
	assert_int_equal(ps_workspace_derive(&work, pool, &loss, &err), -1);
	assert_string_equal(err.text, "the model's score for this row is not finite");
	assert_int_equal(work.bad_row, row);
	ps_workspace_free(&work);
	ps_thread_pool_free(pool);
}

static void
the_logistic_loss_of_many_rows_follows_the_formula(void **unused)
{
	static float scores[ROWS], targets[ROWS], slopes[ROWS];
	static double losses[ROWS];
	uint64_t random = 3;

	(void)unused;
	for (size_t r = 0; r < ROWS; r++) {
		scores[r] = ldexpf(draw(&random), (int)(r % 23) - 10);
		targets[r] = (float)(r % 2);
	}
	ps_loss_named("logistic")->derive_rows(scores, targets, ROWS, slopes, losses);
	for (size_t r = 0; r < ROWS; r++) {
		double sign = r % 2 ? 1 : -1, margin = sign * scores[r];

		assert_true(slopes[r] == (float)(-sign / (1 + exp(margin))));
		assert_true(fabs(losses[r] - (log1p(exp(-fabs(margin))) + fmax(-margin, 0))) <
		            1e-12);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_and_vector_units_change_no_bit),
		cmocka_unit_test(what_is_not_finite_fails_in_any_task),
		cmocka_unit_test(the_logistic_loss_of_many_rows_follows_the_formula),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
