/* The scores and gradients of ffm. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../../gpu/problem.h"
#include "learn/core/workspace.h"
#include "learn/model/ffm/ffm.h"
#include "learn/model/registry.h"

enum {
	MAX_ROWS = 500,
	KEYS = 24,
	FIELDS = 10,
	UNADMITTED = 5, /* a key */
	CLASSES = 3,
	MAX_FACTORS = 11
};

#define PAIR_SCALE 0.7
#define SCALE 2

/* The rows also have fields 1 and 65535, which share the last slot. */
static const uint16_t listed[FIELDS] = { 0, 2, 3, 4, 5, 6, 7, 8, 9, 300 };

static struct {
	struct ps_model_spec model;
	struct ps_block block;
	struct ps_workspace work;
	uint64_t positions[KEYS];
	double labels[MAX_ROWS];
	uint32_t starts[MAX_ROWS + 1], wide[MAX_ROWS * KEYS];
	uint16_t narrow[MAX_ROWS * KEYS], fields[MAX_ROWS * KEYS];
	float values[MAX_ROWS * KEYS], weights[MAX_ROWS];
	size_t v, outputs, factors;
} f;

static struct ps_error err;

/* Row 0 is empty.  A field has no entry, one or several, and a key is not always in the same. */
static void
draw_rows(uint64_t *random, uint32_t rows, uint32_t classes)
{
	uint32_t count = 0;

	for (uint32_t r = 0; r < rows; f.starts[++r] = count) {
		f.labels[r] = classes ? r % classes : (double)uniform(random, 0, 5);
		f.weights[r] = uniform(random, 0.5F, 2);
		for (uint16_t k = 0; r > 0 && k < KEYS; k++) {
			size_t slot = ps_random(random) % (FIELDS + 2);

			if (ps_random(random) % 2)
				continue;
			f.wide[count] = f.narrow[count] = k;
			f.fields[count] = slot < FIELDS    ? listed[slot]
			                  : slot == FIELDS ? 1
			                                   : UINT16_MAX;
			f.values[count++] = k % 3 ? uniform(random, -1.5F, 1.5F) : 1;
		}
	}
	f.block = (struct ps_block){ rows,     KEYS,     count,    f.positions,
		                     f.labels, f.starts, f.narrow, .weights = f.weights };
}

static float *
embedding(float *table, size_t key, size_t output, size_t slot)
{
	return table + ((key * f.outputs + output) * (FIELDS + 1) + slot) * f.factors;
}

/* The form's bits give values and long indices, and take the bias and the fields away. */
static void
set_up(uint32_t rows, const char *loss, uint32_t factors, unsigned form)
{
	struct ps_model_config *config = &f.model.config;
	uint64_t random = factors + 100 * form;
	uint32_t classes;

	*config = (struct ps_model_config){ ps_model_type_named("ffm"), ps_loss_named(loss),
		                            ps_solver_named("ftrl"), .has_bias = !(form & 4) };
	*ps_factors_of(config) =
	    (struct ps_factors){ factors, 0.5F, SCALE, PAIR_SCALE, .field_count = FIELDS };
	memcpy(ps_factors_of(config)->fields, listed, sizeof listed);
	classes = config->loss->target == PS_TARGET_ANY_CLASSES ? CLASSES : 2;
	classes = config->loss->target == PS_TARGET_NUMBER ? 0 : classes;
	for (uint32_t k = 0; k < classes; k++)
		ps_classes_add(&config->classes, (struct ps_label){ k, "" });
	f.model.table_count = config->type->tables(config, f.model.shapes);
	f.v = ps_model_spec_find(&f.model, "v");
	f.outputs = ps_config_outputs(config);
	f.factors = factors;
	draw_rows(&random, rows, classes);
	f.block.values = form & 1 ? f.values : NULL;
	f.block.wide = form & 2 ? f.wide : NULL;
	f.block.fields = form & 8 ? NULL : f.fields;
	assert_int_equal(ps_workspace_prepare(&f.work, &f.model, &f.block, &err), 0);
	assert_int_equal(ps_workspace_set_targets(&f.work, &err), 0);
	for (size_t t = 0; t < f.model.table_count; t++)
		for (size_t i = 0; i < ps_workspace_floats(&f.work, t); i++)
			f.work.operands.weights[t][i] = uniform(&random, -0.2F, 0.2F);
	memset(embedding(f.work.operands.weights[f.v], UNADMITTED, 0, 0), 0,
	       f.model.shapes[f.v].width * sizeof(float));
}

/* It spoils the gradients first, so that all must be set. */
static double
derive(struct ps_thread_pool *pool)
{
	double loss = NAN;

	for (size_t t = 0; t < f.model.table_count; t++)
		memset(f.work.operands.gradients[t], 0x7f,
		       ps_workspace_floats(&f.work, t) * sizeof(float));
	assert_int_equal(ps_workspace_derive(&f.work, pool, &loss, &err), 0);
	return loss;
}

static size_t
slot_of(uint32_t entry)
{
	size_t slot = 0;

	while (slot < FIELDS && listed[slot] != (f.block.fields ? f.fields[entry] : 0))
		slot++;
	return slot;
}

/* Pair by pair, as formats/embeddings.md has it. */
static double
plain_score(uint32_t row, size_t c)
{
	float *const *weights = f.work.operands.weights;
	double sum = f.model.config.has_bias ? weights[0][c] : 0;

	for (uint32_t i = f.starts[row]; i < f.starts[row + 1]; i++) {
		double x = ps_block_value(&f.block, i);

		sum += x * weights[f.v + 1][f.narrow[i] * f.outputs + c];
		for (uint32_t j = f.starts[row]; j < i; j++)
			for (size_t k = 0; k < f.factors; k++)
				sum += PAIR_SCALE * x * ps_block_value(&f.block, j) *
				       embedding(weights[f.v], f.narrow[i], c, slot_of(j))[k] *
				       embedding(weights[f.v], f.narrow[j], c, slot_of(i))[k];
	}
	return 0.5 + SCALE * sum;
}

static void
check_scores(void)
{
	for (int is_training = 0; is_training < 2; is_training++) {
		if (is_training)
			derive(NULL);
		else
			assert_int_equal(ps_workspace_forward(&f.work, &err), 0);
		for (uint32_t r = 0; r < f.block.rows; r++)
			for (size_t c = 0; c < f.outputs; c++)
				assert_true(fabs(f.work.operands.scores[r * f.outputs + c] -
				                 plain_score(r, c)) <= 1e-5);
	}
}

/* The gradients are of the loss over the square of the scale. */
static double
finite_difference(float *weight)
{
	const float step = 1.0F / 128, former = *weight;
	double difference;

	*weight = former + step;
	difference = derive(NULL);
	*weight = former - step;
	difference -= derive(NULL);
	*weight = former;
	return difference / (2 * step) / (SCALE * SCALE);
}

/* Of table v, every 13th: no width is a multiple of that. */
static void
check_gradients(void)
{
	static float found[KEYS * CLASSES * (FIELDS + 1) * MAX_FACTORS];

	for (size_t t = 0; t < f.model.table_count; t++) {
		size_t count = ps_workspace_floats(&f.work, t);
		double largest = 0;

		derive(NULL);
		memcpy(found, f.work.operands.gradients[t], count * sizeof *found);
		for (size_t i = 0; i < count; i += t == f.v ? 13 : 1) {
			bool learns = t != f.v || i / f.model.shapes[t].width != UNADMITTED;
			double wanted =
			    learns ? finite_difference(&f.work.operands.weights[t][i]) : 0;

			assert_true(fabs(found[i] - wanted) <= 5e-4);
			largest = fmax(largest, fabs(wanted));
		}
		assert_true(largest > 0.01);
	}
}

static void
add_entry_terms(double *sums, uint32_t row, uint32_t i, size_t c)
{
	float *v = f.work.operands.weights[f.v];
	double e = f.work.operands.slopes[row * f.outputs + c] / SCALE,
	       x = ps_block_value(&f.block, i);
	const float *own = embedding(v, f.narrow[i], c, 0);

	sums += own - v;
	for (size_t k = 0; k < (FIELDS + 1) * f.factors; k++)
		sums[k] += PAIR_SCALE * ps_factors_of(&f.model.config)->decay * fabs(e) * x * x *
		           (own[k] - 0x1p-20);
	for (uint32_t j = f.starts[row]; j < f.starts[row + 1]; j++)
		for (size_t k = 0; j != i && k < f.factors; k++)
			sums[slot_of(j) * f.factors + k] +=
			    PAIR_SCALE * e * x * ps_block_value(&f.block, j) *
			    embedding(v, f.narrow[j], c, slot_of(i))[k];
}

static void
check_formula_with_decay(void)
{
	static double wanted[KEYS * CLASSES * (FIELDS + 1) * MAX_FACTORS];

	ps_factors_of(&f.model.config)->decay = 0.3F;
	derive(NULL);
	memset(wanted, 0, sizeof wanted);
	for (uint32_t r = 0; r < f.block.rows; r++)
		for (uint32_t i = f.starts[r]; i < f.starts[r + 1]; i++)
			for (size_t c = 0; f.narrow[i] != UNADMITTED && c < f.outputs; c++)
				add_entry_terms(wanted, r, i, c);
	for (size_t i = 0; i < ps_workspace_floats(&f.work, f.v); i++)
		assert_true(fabs(f.work.operands.gradients[f.v][i] - wanted[i]) <=
		            1e-6 * f.block.rows);
}

static void
check_each(uint32_t rows, void (*check)(void))
{
	static const char *const losses[] = { "squared", "logistic", "softmax" };
	static const uint32_t counts[] = { 1, 2, 3, 4, 6, MAX_FACTORS };
	static const unsigned forms[] = { 0, 1, 7, 9 };

	for (size_t i = 0; i < PS_COUNT(counts); i++)
		for (size_t j = 0; j < PS_COUNT(forms); j++) {
			set_up(rows, losses[(i + j) % PS_COUNT(losses)], counts[i], forms[j]);
			check();
		}
	ps_workspace_free(&f.work);
}

static void
scores_follow_the_formula(void **unused)
{
	(void)unused;
	check_each(20, check_scores);
}

static void
gradients_agree_with_finite_differences(void **unused)
{
	(void)unused;
	check_each(6, check_gradients);
}

/* So many rows are summed in several stretches. */
static void
gradients_and_decay_follow_the_formula(void **unused)
{
	(void)unused;
	check_each(MAX_ROWS, check_formula_with_decay);
}

static uint64_t
hash_gradients(struct ps_thread_pool *pool)
{
	double loss = derive(pool);
	uint64_t hash = ps_hash(&loss, sizeof loss, 0);

	for (size_t t = 0; t < f.model.table_count; t++)
		hash = ps_hash(f.work.operands.gradients[t],
		               ps_workspace_floats(&f.work, t) * sizeof(float), hash);
	return hash;
}

static void
check_bits(void)
{
	struct ps_thread_pool *pool = ps_thread_pool_new(3);
	uint64_t alone = hash_gradients(NULL);

	for (int unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++)
		assert_int_equal(hash_gradients(pool), alone);
	ps_thread_pool_free(pool);
}

static void
threads_and_vector_units_change_no_bit(void **unused)
{
	(void)unused;
	check_each(MAX_ROWS, check_bits);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scores_follow_the_formula),
		cmocka_unit_test(gradients_agree_with_finite_differences),
		cmocka_unit_test(gradients_and_decay_follow_the_formula),
		cmocka_unit_test(threads_and_vector_units_change_no_bit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
