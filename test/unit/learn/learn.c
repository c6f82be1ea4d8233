/* Losses, gradients, sparse products, metrics, classes and configs. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/util.h"
#include "compute/simd.h"
#include "io/local/descriptor.h"
#include "learn/core/workspace.h"
#include "learn/model/registry.h"
#include "learn/score/metrics.h"

#define assert_near(value, wanted, by) assert_true(fabs((double)(value) - (wanted)) <= (by))

enum {
	ROWS = 12,
	KEYS = 23,
	MAX_WIDTH = 21
};

/* Row r has r entries, so every length of loop tail occurs. */
struct sample {
	uint32_t starts[ROWS + 1], wide[ROWS * ROWS];
	uint16_t narrow[ROWS * ROWS];
	float values[ROWS * ROWS];
	double labels[ROWS];
	uint64_t positions[KEYS];
};

static struct ps_error err;

static float
draw(uint64_t *seed)
{
	return (float)ps_scale(ps_random(seed), 2000001) / 1e6F - 1;
}

static struct ps_label
number(double value)
{
	return (struct ps_label){ value, "" };
}

static struct ps_block
make_block(struct sample *s, uint32_t classes)
{
	uint64_t seed = 1;
	uint32_t at = 0;

	*s = (struct sample){ 0 };
	for (uint32_t r = 0; r < ROWS; r++) {
		for (uint32_t i = 0; i < r; i++, at++) {
			s->wide[at] = s->narrow[at] = (uint16_t)((r + 5 * i) % KEYS);
			s->values[at] = draw(&seed);
		}
		s->starts[r + 1] = at;
		s->labels[r] = classes ? (float)(r % classes) : draw(&seed);
	}
	return (struct ps_block){ .rows = ROWS,
		                  .keys = KEYS,
		                  .entries = at,
		                  .positions = s->positions,
		                  .labels = s->labels,
		                  .starts = s->starts,
		                  .narrow = s->narrow,
		                  .values = s->values };
}

static void
check_products(const struct sample *s, const struct ps_sparse_matrix *x, uint32_t width)
{
	float in[KEYS * MAX_WIDTH], first[2][KEYS * MAX_WIDTH];
	double wanted[2][KEYS * MAX_WIDTH] = { 0 };
	uint64_t seed = width;

	for (size_t i = 0; i < PS_COUNT(in); i++)
		in[i] = draw(&seed);
	for (uint32_t r = 0; r < ROWS; r++)
		for (uint32_t at = s->starts[r]; at < s->starts[r + 1]; at++)
			for (uint32_t k = 0; k < width; k++) {
				double value = x->values ? x->values[at] : 1;

				wanted[0][r * width + k] += value * in[s->wide[at] * width + k];
				wanted[1][s->wide[at] * width + k] += value * in[r * width + k];
			}
	for (int unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++) {
		float got[2][KEYS * MAX_WIDTH] = { 0 };

		ps_sparse_multiply(x, in, width, got[0]);
		ps_sparse_multiply_transposed(x, in, width, got[1]);
		for (size_t i = 0; i < PS_COUNT(in); i++) {
			assert_near(got[0][i], wanted[0][i], 1e-5);
			assert_near(got[1][i], wanted[1][i], 1e-5);
		}
		if (unit == 0)
			memcpy(first, got, sizeof got);
		assert_memory_equal(got, first, sizeof got);
	}
}

static void
products_are_right_and_alike_on_every_unit(void **state)
{
	static const uint32_t widths[] = { 1, 3, 16, MAX_WIDTH };
	struct sample s;

	(void)state;
	make_block(&s, 2);
	for (int form = 0; form < 4; form++) {
		struct ps_sparse_matrix x = { ROWS,
			                      s.starts,
			                      form & 1 ? (void *)s.wide : s.narrow,
			                      form & 1,
			                      form & 2 ? s.values : NULL,
			                      NULL };

		for (size_t i = 0; i < PS_COUNT(widths); i++)
			check_products(&s, &x, widths[i]);
	}
}

static void
one_bad_float_is_found_anywhere(void **state)
{
	static const float bad[] = { NAN, INFINITY, -INFINITY };

	(void)state;
	for (int unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++)
		for (size_t i = 0; i < 37; i++) {
			float values[37] = { 3e38F, -3e38F };

			assert_true(ps_all_finite(values, 37));
			values[i] = bad[i % 3];
			assert_false(ps_all_finite(values, 37));
		}
}

static double
loss_of(struct ps_workspace *work)
{
	double loss;

	assert_int_equal(ps_workspace_derive(work, NULL, &loss, &err), 0);
	return loss;
}

static void
check_slope(struct ps_workspace *work, size_t table, size_t i, double scale)
{
	const float step = 1.0F / 1024;
	float *weight = &work->operands.weights[table][i], kept = *weight;
	double above, below;

	*weight = kept + step;
	above = loss_of(work);
	*weight = kept - step;
	below = loss_of(work);
	*weight = kept;
	loss_of(work);
	assert_near(work->operands.gradients[table][i] * scale, (above - below) / (2 * step), 2e-3);
}

static void
check_gradients(const char *loss, uint32_t classes, const char *solver, bool has_bias)
{
	struct ps_model_spec b = { .config = { .type = ps_model_type_named("linear"),
		                               .loss = ps_loss_named(loss),
		                               .solver = ps_solver_named(solver),
		                               .has_bias = has_bias } };
	struct sample s;
	struct ps_block block = make_block(&s, classes);
	struct ps_workspace work = { 0 };
	uint64_t seed = 7;

	for (uint32_t k = 0; k < classes; k++)
		ps_classes_add(&b.config.classes, number(k));
	b.table_count = b.config.type->tables(&b.config, b.shapes);
	assert_int_equal(b.table_count, 1 + has_bias);
	assert_int_equal(ps_workspace_prepare(&work, &b, &block, &err), 0);
	assert_int_equal(ps_workspace_set_targets(&work, &err), 0);
	for (size_t t = 0; t < b.table_count; t++)
		for (size_t i = 0; i < work.counts[t] * b.shapes[t].width; i++)
			work.operands.weights[t][i] = draw(&seed);
	for (size_t t = 0; t < b.table_count; t++)
		for (size_t i = 0; i < work.counts[t] * b.shapes[t].width; i++)
			check_slope(&work, t, i, b.config.solver->takes_mean ? ROWS : 1);
	ps_workspace_free(&work);
}

static void
gradients_agree_with_finite_differences(void **state)
{
	(void)state;
	for (int variant = 0; variant < 4; variant++) {
		const char *solver = variant & 1 ? "sgd" : "ftrl";

		check_gradients("logistic", 2, solver, variant & 2);
		check_gradients("hinge", 2, solver, variant & 2);
		check_gradients("squared", 0, solver, variant & 2);
		check_gradients("softmax", 2, solver, variant & 2);
		check_gradients("softmax", 5, solver, variant & 2);
	}
}

static void
losses_follow_their_formulas_even_at_extremes(void **state)
{
	const struct ps_loss *logistic = ps_loss_named("logistic");
	const struct ps_loss *softmax = ps_loss_named("softmax");
	const struct ps_loss *poisson = ps_loss_named("poisson");
	float slopes[3];

	(void)state;
	assert_near(logistic->derive((float[]){ 2 }, 1, 0, slopes), log(1 + exp(2)), 1e-12);
	assert_near(logistic->derive((float[]){ -1e4F }, 1, 1, slopes), 1e4, 0);
	assert_near(slopes[0], -1, 0);
	assert_near(logistic->derive((float[]){ 1e4F }, 1, 1, slopes), 0, 0);
	assert_near(ps_loss_named("hinge")->derive((float[]){ 0.5F }, 1, 0, slopes), 1.5, 0);
	assert_near(ps_loss_named("squared")->derive((float[]){ 1 }, 1, 4, slopes), 4.5, 0);
	assert_near(softmax->derive((float[]){ 0, 1, 2 }, 3, 1, slopes),
	            log(1 + exp(1) + exp(2)) - 1, 1e-6);
	assert_near(softmax->derive((float[]){ 1e30F, 1e30F, 0 }, 3, 1, slopes), log(2), 1e-6);
	assert_near(poisson->derive((float[]){ 1 }, 1, 4, slopes), exp(1) - 4 + 4 * (log(4) - 1),
	            1e-12);
	assert_near(slopes[0], exp(1) - 4, 1e-6);
	assert_near(poisson->derive((float[]){ 1 }, 1, 0, slopes), exp(1), 1e-12);
	assert_true(isfinite(poisson->derive((float[]){ 1e30F }, 1, 4, slopes) + slopes[0]));
	assert_true(isfinite(poisson->derive((float[]){ -1e30F }, 1, 4, slopes) + slopes[0]));
}

static void
auc_is_the_share_of_ordered_pairs(void **state)
{
	struct ps_metrics m = { .loss = ps_loss_named("logistic"), .width = 1 };
	float scores[200], importance[200];
	double ordered = 0, pairs = 0;
	uint64_t seed = 3;

	(void)state;
	for (int i = 0; i < 200; i++) {
		scores[i] = roundf(4 * draw(&seed) + (float)(i % 2)); /* many ties */
		importance[i] = (float)(1 + i % 3);
		assert_int_equal(
		    ps_metrics_add(&m, &scores[i], (float)(i % 2), importance[i], &err), 0);
		if (i == 0)
			assert_true(ps_metrics_figures(&m, NULL).one_class);
	}
	for (int p = 1; p < 200; p += 2)
		for (int n = 0; n < 200; n += 2) {
			double weight = importance[p] * importance[n];

			pairs += weight;
			ordered += scores[p] > scores[n]    ? weight
			           : scores[p] == scores[n] ? weight / 2
			                                    : 0;
		}
	assert_near(ps_metrics_figures(&m, NULL).auc, ordered / pairs, 1e-12);
	ps_metrics_free(&m);
}

static void
classes_stay_sorted_and_bounded(void **state)
{
	struct ps_classes c = { 0 };
	char text[PS_CLASS_LIST_SIZE];

	(void)state;
	assert_int_equal(ps_classes_find(&c, number(0)), -1);
	for (int i = 0; i < PS_MAX_CLASSES; i++) {
		int label = i * 77 % PS_MAX_CLASSES;

		assert_int_equal(ps_classes_find(&c, number(label)), -1);
		assert_true(ps_classes_add(&c, number(label)));
		assert_true(ps_classes_find(&c, number(label)) >= 0);
	}
	for (int i = 0; i < PS_MAX_CLASSES; i++)
		assert_int_equal(ps_classes_find(&c, number(i)), i);
	assert_true(ps_classes_add(&c, number(5)));
	assert_false(ps_classes_add(&c, number(5.5)));
	assert_non_null(strstr(ps_classes_text(&c, text), ",..."));
	assert_int_equal(ps_classes_parse(&c, "+1,-0,-2.5", &err), 0);
	assert_string_equal(ps_classes_text(&c, text), "-2.5,0,1");
}

static void
growing_batches_come_to_match_stored_blocks(void **state)
{
	uint64_t rows = 0;

	(void)state;
	for (int pass = 0; pass < 7; pass++)
		for (uint64_t row = 0, end = 100003, size; row < end; row += size, rows += size) {
			size = ps_growing_batch(row, rows);
			assert_int_equal(row % size, 0);
			assert_true(size <= PS_MAX(4, rows / 128));
			assert_true(pass < 6 || size == 4 * PS_BLOCK_ROWS);
			size = PS_MIN(size, end - row);
		}
}

static struct ps_buffer
version_1_config(void)
{
	struct ps_buffer stored = { 0 };

	assert_int_equal(ps_file_load("test/fixtures/model-config-v1.bin", &stored, &err), 1);
	return stored;
}

static void
config_of_version_1_is_read_and_written(void **state)
{
	struct ps_buffer stored = version_1_config(), written = { 0 };
	char text[PS_CLASS_LIST_SIZE];
	struct ps_model_config config;

	(void)state;
	assert_int_equal(ps_config_decode(&config, ps_buffer_bytes(&stored), &err), 0);
	assert_string_equal(config.type->name, "linear");
	assert_string_equal(config.loss->name, "logistic");
	assert_string_equal(config.solver->name, "ftrl");
	assert_string_equal(ps_classes_text(&config.classes, text), "-1,1");
	assert_true(config.tuning.rate == 0.5F && config.tuning.l1 == 0 && config.tuning.l2 == 1);
	assert_true(config.has_bias);
	assert_int_equal(ps_config_encode(&config, &written, &err), 0);
	assert_int_equal(written.size, stored.size);
	assert_memory_equal(written.data, stored.data, stored.size);
	ps_buffer_free(&stored);
	ps_buffer_free(&written);
}

static void
table_named_after_the_model_is_a_users(void **state)
{
	struct ps_buffer stored = version_1_config();

	(void)state;
	assert_true(ps_model_has_table(ps_buffer_bytes(&stored), "w"));
	assert_true(ps_model_has_table(ps_buffer_bytes(&stored), "solver/w"));
	assert_false(ps_model_has_table(ps_buffer_bytes(&stored), "linear/mine"));
	ps_buffer_free(&stored);
}

static void
config_that_is_cut_or_newer_is_refused(void **state)
{
	struct ps_buffer b = version_1_config();
	size_t whole = b.size;
	struct ps_model_config config;

	(void)state;
	for (size_t size = 0; size < whole; size++)
		assert_int_equal(ps_config_decode(&config, ps_bytes_of(b.data, size), &err), -1);
	ps_put_u32(&b, 0x8000);
	ps_put_text(&b, "may be skipped");
	assert_int_equal(ps_config_decode(&config, ps_buffer_bytes(&b), &err), 0);
	ps_patch_u32(&b, whole, 0x7fff);
	assert_int_equal(ps_config_decode(&config, ps_buffer_bytes(&b), &err), -1);
	assert_non_null(strstr(err.text, "later version"));
	ps_patch_u32(&b, 0, 2);
	assert_int_equal(ps_config_decode(&config, ps_buffer_bytes(&b), &err), -1);
	assert_non_null(strstr(err.text, "version 2"));
	ps_buffer_free(&b);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(products_are_right_and_alike_on_every_unit),
		cmocka_unit_test(one_bad_float_is_found_anywhere),
		cmocka_unit_test(gradients_agree_with_finite_differences),
		cmocka_unit_test(losses_follow_their_formulas_even_at_extremes),
		cmocka_unit_test(auc_is_the_share_of_ordered_pairs),
		cmocka_unit_test(classes_stay_sorted_and_bounded),
		cmocka_unit_test(growing_batches_come_to_match_stored_blocks),
		cmocka_unit_test(config_of_version_1_is_read_and_written),
		cmocka_unit_test(table_named_after_the_model_is_a_users),
		cmocka_unit_test(config_that_is_cut_or_newer_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
