/* The scores and gradients of fm and mf. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../../gpu/problem.h"
#include "base/util.h"
#include "learn/core/workspace.h"
#include "learn/model/fm/factors.h"
#include "learn/model/registry.h"

enum {
	ROWS = 6,
	KEYS = 9,
	CLASSES = 3,
	MAX_FACTORS = 11
};

struct fixture {
	struct ps_model_spec model;
	struct ps_block block;
	struct ps_workspace work;
	uint64_t positions[KEYS];
	double labels[ROWS];
	uint32_t starts[ROWS + 1], wide[ROWS * KEYS];
	uint16_t narrow[ROWS * KEYS], fields[ROWS * KEYS];
	float values[ROWS * KEYS], weights[ROWS];
	size_t w;
};

static struct ps_error err;

/* Row 0 is empty.  For mf a row has at most one key of each of three fields. */
static void
draw_rows(struct fixture *f, uint64_t *random, uint32_t classes)
{
	bool is_mf = f->model.config.type == ps_model_type_named("mf");
	uint32_t count = 0;

	for (uint32_t r = 0; r < ROWS; f->starts[++r] = count) {
		f->labels[r] = classes ? r % classes : (double)uniform(random, 0, 5);
		f->weights[r] = uniform(random, 0.5F, 2);
		for (uint16_t k = 0; r > 0 && k < KEYS; k++) {
			f->positions[k] = k;
			if (is_mf ? k % 3 != (r + k / 3) % 3 || r == 1U + k / 3
			          : ps_random(random) % 2)
				continue;
			f->wide[count] = f->narrow[count] = k;
			f->fields[count] = k / 3;
			f->values[count++] = uniform(random, -1.5F, 1.5F);
		}
	}
	f->block = (struct ps_block){ ROWS,
		                      KEYS,
		                      count,
		                      f->positions,
		                      f->labels,
		                      f->starts,
		                      f->narrow,
		                      .weights = f->weights,
		                      .fields = f->fields };
}

/* Bit 0 of the form gives values, bit 1 long indices, and bit 2 takes the bias away. */
static void
set_up(struct fixture *f, const struct ps_model_type *type, const char *loss, uint32_t factors,
       unsigned form)
{
	struct ps_model_config *config = &f->model.config;
	uint64_t random = factors + 100 * form;
	uint32_t classes;

	*f = (struct fixture){ 0 };
	*config = (struct ps_model_config){ type, ps_loss_named(loss), ps_solver_named("adagrad"),
		                            .has_bias = !(form & 4) };
	*ps_factors_of(config) = (struct ps_factors){ factors, 0.5F, 2, 0.7F, .init = 1 };
	classes = config->loss->target == PS_TARGET_ANY_CLASSES ? CLASSES : 2;
	classes = config->loss->target == PS_TARGET_NUMBER ? 0 : classes;
	for (uint32_t k = 0; k < classes; k++)
		ps_classes_add(&config->classes, (struct ps_label){ k, "" });
	f->model.table_count = type->tables(config, f->model.shapes);
	f->w = f->model.table_count - 1;
	draw_rows(f, &random, classes);
	f->block.values = form & 1 && type != ps_model_type_named("mf") ? f->values : NULL;
	f->block.wide = form & 2 ? f->wide : NULL;
	assert_int_equal(ps_workspace_prepare(&f->work, &f->model, &f->block, &err), 0);
	assert_int_equal(ps_workspace_set_targets(&f->work, &err), 0);
	for (size_t t = 0; t <= f->w; t++)
		for (size_t i = 0; i < ps_workspace_floats(&f->work, t); i++)
			f->work.operands.weights[t][i] = uniform(&random, -0.4F, 0.4F);
}

static double
derive(struct fixture *f)
{
	double loss = NAN;

	assert_int_equal(ps_workspace_derive(&f->work, NULL, &loss, &err), 0);
	return loss;
}

static double
used_value(const struct fixture *f, uint32_t at)
{
	bool is_used = f->model.config.type != ps_model_type_named("mf") || f->fields[at] < 2;

	return is_used ? ps_block_value(&f->block, at) : 0;
}

/* Pair by pair, as formats/embeddings.md has it. */
static double
plain_score(const struct fixture *f, uint32_t row, size_t k)
{
	const struct ps_model_config *config = &f->model.config;
	size_t count = ps_factors_of(config)->count, stride = f->model.shapes[f->w].width;
	const float *w = f->work.operands.weights[f->w] + k * (1 + count);
	double sum = config->has_bias ? f->work.operands.weights[0][k] : 0;

	for (uint32_t i = f->starts[row]; i < f->starts[row + 1]; i++) {
		sum += used_value(f, i) * w[f->narrow[i] * stride];
		for (uint32_t j = f->starts[row]; j < i; j++)
			for (size_t n = 1; n <= count; n++)
				sum += 0.7 * used_value(f, i) * used_value(f, j) *
				       w[f->narrow[i] * stride + n] * w[f->narrow[j] * stride + n];
	}
	return 0.5 + 2 * sum;
}

static void
check_scores(struct fixture *f)
{
	size_t width = ps_config_outputs(&f->model.config);

	derive(f);
	for (uint32_t r = 0; r < ROWS; r++)
		for (size_t k = 0; k < width; k++)
			assert_true(fabs(f->work.operands.scores[r * width + k] -
			                 plain_score(f, r, k)) <= 1e-5);
}

/* The gradients are of the loss over the square of the scale, which is 2. */
static void
check_gradients(struct fixture *f)
{
	const float step = 1.0F / 256;
	double largest = 0;

	for (size_t t = 0; t <= f->w; t++)
		for (size_t i = 0; i < ps_workspace_floats(&f->work, t); i++) {
			float *weight = &f->work.operands.weights[t][i], former = *weight;
			double difference;

			*weight = former + step;
			difference = derive(f);
			*weight = former - step;
			difference = (difference - derive(f)) / (2 * step) / 4;
			*weight = former;
			derive(f);
			assert_true(fabs(f->work.operands.gradients[t][i] - difference) <= 1e-3);
			largest = fmax(largest, fabs(difference));
		}
	assert_true(largest > 0.1);
}

static void
check_decay(struct fixture *f)
{
	const struct ps_operands *o = &f->work.operands;
	size_t stride = f->model.shapes[f->w].width, part = 1 + ps_factors_of(o->config)->count;
	float wanted[KEYS * CLASSES * (1 + MAX_FACTORS)];

	derive(f);
	memcpy(wanted, o->gradients[f->w], KEYS * stride * sizeof *wanted);
	for (uint32_t r = 0; r < ROWS; r++)
		for (uint32_t at = f->starts[r]; at < f->starts[r + 1]; at++)
			for (size_t c = 0, i = f->narrow[at] * stride; c < stride; c++, i++) {
				double slope = o->slopes[r * (stride / part) + c / part] / 2;

				if (c % part > 0)
					wanted[i] += (float)(0.7 * 0.3 * fabs(slope) *
					                     pow(used_value(f, at), 2) *
					                     o->weights[f->w][i]);
			}
	ps_factors_of(&f->model.config)->decay = 0.3F;
	derive(f);
	for (size_t i = 0; i < KEYS * stride; i++)
		assert_true(fabsf(o->gradients[f->w][i] - wanted[i]) <= 1e-5);
}

static void
check_each(void (*check)(struct fixture *f))
{
	static const char *const losses[] = { "squared", "logistic", "softmax" };
	static const uint32_t counts[] = { 1, 2, 3, 4, 7, MAX_FACTORS };
	static struct fixture f;

	for (size_t model = 0; model < 5; model++)
		for (size_t i = 0; i < PS_COUNT(counts); i++)
			for (unsigned form = 0; form < 5; form++) {
				set_up(&f,
				       model < 3 ? ps_model_type_named("fm")
				                 : ps_model_type_named("mf"),
				       losses[model % 3], counts[i], form);
				check(&f);
				ps_workspace_free(&f.work);
			}
}

static void
scores_follow_the_formula(void **unused)
{
	(void)unused;
	check_each(check_scores);
}

static void
gradients_agree_with_finite_differences(void **unused)
{
	(void)unused;
	check_each(check_gradients);
}

static void
decay_adds_its_own_term_to_the_factors_alone(void **unused)
{
	(void)unused;
	check_each(check_decay);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scores_follow_the_formula),
		cmocka_unit_test(gradients_agree_with_finite_differences),
		cmocka_unit_test(decay_adds_its_own_term_to_the_factors_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
