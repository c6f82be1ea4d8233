/* Networks on the CPU, the update rules for local work, and the shards' side of their solvers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../../gpu/problem.h"
#include "../spec.h"
#include "base/util.h"
#include "learn/model/mlp/update.h"
#include "learn/step/global-step.h"
#include "store/rule/rule.h"

#define assert_near(a, b, tolerance) assert_true(fabs((double)(a) - (b)) <= (tolerance))

static struct ps_device *cpu;
static struct ps_error err;

static int
open_cpu(void **unused)
{
	(void)unused;
	return ps_device_open(&cpu, PS_DEVICE_CPU, 1, &err);
}

static int
close_cpu(void **unused)
{
	(void)unused;
	cpu->close(cpu);
	return 0;
}

/* Return the losses, weighted by their shares. */
static double
learn(struct problem *p)
{
	struct ps_network *network = ps_network_new(cpu, &p->a);
	double sum = 0;

	assert_int_equal(ps_network_train(network, &p->request, &err), 0);
	ps_network_free(network);
	for (uint32_t r = 0; r < p->request.examples.rows; r++)
		sum += (double)p->request.examples.loss_weights[r] * p->request.losses[r];
	return sum;
}

static double
loss_with(struct problem *p, float *weight, float change)
{
	float former = *weight;
	double loss;

	*weight += change;
	loss = learn(p);
	*weight = former;
	return loss;
}

/* At a kink the gradient need only lie between the differences on either side. */
static void
check_gradient(struct problem *p, size_t t)
{
	const float step = 1.0F / 256;
	float gradients[256];
	double loss = learn(p), largest = 0;

	memcpy(gradients, p->request.results[t], p->sizes[t] * sizeof(float));
	for (size_t i = 0; i < p->sizes[t]; i++) {
		double above = (loss_with(p, &p->weights[t][i], step) - loss) / step;
		double below = (loss - loss_with(p, &p->weights[t][i], -step)) / step;

		assert_near(gradients[i], (above + below) / 2, 3e-4 + fabs(above - below) / 2);
		largest = fmax(largest, fabsf(gradients[i]));
	}
	assert_true(largest > 0.01);
}

static void
gradients_agree_with_finite_differences(void **unused)
{
	(void)unused;
	for (enum ps_operation loss = PS_LOGISTIC; loss <= PS_SOFTMAX; loss++)
		for (unsigned variant = 0; variant < 4 * INPUT_KINDS; variant++) {
			struct ps_architecture a = { 3,
				                     { 6, 5, 4, loss == PS_SOFTMAX ? 3 : 1 },
				                     variant % 2 ? PS_TANH : PS_RELU,
				                     loss,
				                     .dropout = variant & 2 ? 0.25F : 0 };
			struct problem p;

			draw_problem(&p, a, variant / 4, 9, 7);
			for (size_t i = 0; i < p.sizes[PS_BIASES]; i++)
				p.weights[PS_BIASES][i] = fabsf(p.weights[PS_BIASES][i]) / 2;
			for (size_t t = 0; t < PS_TENSORS; t++)
				check_gradient(&p, t);
			free_problem(&p);
		}
}

static void
a_deepfm_has_such_gradients_too(void **unused)
{
	(void)unused;
	for (enum ps_operation loss = PS_LOGISTIC; loss <= PS_SOFTMAX; loss++)
		for (uint32_t factors = 1; factors <= 3; factors += 2) {
			uint32_t scores = loss == PS_SOFTMAX ? 3 : 1;
			struct ps_architecture a = { 2,
				                     { 4, 3, scores },
				                     factors > 1 ? PS_TANH : PS_RELU,
				                     loss,
				                     .embedding =
				                         embedding_of(factors, scores, 0) };
			struct problem p;

			draw_problem(&p, a, SPARSE, 9, 11);
			for (size_t t = 0; t < PS_TENSORS; t++)
				check_gradient(&p, t);
			free_problem(&p);
		}
}

/* One row, with one entry of value 2, so the last bias's gradient is the row's delta. */
static void
decay_pulls_on_a_deepfms_factors_alone(void **unused)
{
	struct ps_architecture a = {
		1, { 4, 1 }, PS_TANH, PS_SQUARED, .embedding = embedding_of(2, 1, 0)
	};
	float plain[3], pull;
	struct problem p;

	(void)unused;
	draw_problem(&p, a, SPARSE, 1, 1);
	p.request.examples.sparse =
	    (struct ps_sparse_matrix){ 1,     (uint32_t[]){ 0, 1 }, &(uint16_t){ 0 },
		                       false, &(float){ 2 },        NULL };
	learn(&p); /* NOLINT(clang-analyzer-unix.Malloc): the problem still owns the old rows */
	memcpy(plain, p.request.results[PS_FIRST], sizeof plain);
	p.a.embedding.decay = 0.3F;
	learn(&p);
	pull = 0.7F * 0.3F * fabsf(p.request.results[PS_BIASES][4]) * 2 * 2;
	assert_true(pull > 0.01);
	for (size_t k = 0; k < 3; k++)
		assert_near(p.request.results[PS_FIRST][k],
		            plain[k] + (k ? pull * p.weights[PS_FIRST][k] : 0), 1e-5);
	free_problem(&p);
}

static void
dropout_keeps_its_share_and_the_mean(void **unused)
{
	static float cells[2][10000];
	size_t kept = 0, shared = 0;

	(void)unused;
	for (uint32_t i = 0; i < 2; i++) {
		struct ps_op_args args = { 100,       100,
			                   cells[i],  .scale = 4.0F / 3,
			                   .seed = i, .threshold = 1U << 30 };

		cpu->run(cpu, PS_FILL, &(struct ps_op_args){ 100, 100, cells[i], .scale = 3 });
		cpu->run(cpu, PS_DROPOUT, &args);
	}
	for (size_t i = 0; i < PS_COUNT(cells[0]); i++) {
		assert_true(cells[0][i] == 0 || cells[0][i] == 4);
		kept += cells[0][i] > 0;
		shared += cells[0][i] > 0 && cells[1][i] > 0;
	}
	assert_in_range(kept, 7500 - 200, 7500 + 200);
	assert_in_range(shared, 5625 - 200, 5625 + 200);
}

static void
subnormals_are_flushed_only_on_the_device(void **unused)
{
	volatile float small = 1e-30F;
	float cell = small;

	(void)unused;
	cpu->run(cpu, PS_DROPOUT, &(struct ps_op_args){ 1, 1, &cell, .scale = 1e-10F });
	assert_true(cell == 0);
	assert_true(small * 1e-10F > 0);
}

/* The shards hold (1, 2) when the lane pulls, and (1.01, 2) after three other pushes.  The lane,
 * one of two, reaches (1.4, 1.2) in four steps. */
static void
each_update_rule_agrees_with_a_worked_example(void **unused)
{
	static const struct {
		const char *name;
		float push[2], own[2];
	} examples[] = {
		{ "average", { 0.2F, -0.4F }, { 1.4F, 1.2F } },
		{ "downpour", { 0.4F, -0.8F }, { 1.4F, 1.2F } },
		{ "agn", { 0.1F, -0.2F }, { 1.4F, 1.2F } },
		{ "adag", { 0.05F, -0.2F }, { 1.4F, 1.2F } },
		{ "dynsgd", { 0.1F, -0.2F }, { 1.4F, 1.2F } },
		{ "easgd", { 0.1755F, -0.36F }, { 1.2245F, 1.56F } },
	};
	const float pulled[] = { 1, 2 }, current[] = { 1.01F, 2 };

	(void)unused;
	for (size_t i = 0; i < PS_COUNT(examples); i++) {
		float own[] = { 1.4F, 1.2F }, push[2];
		struct ps_round round = { 2, pulled, current, own, .steps = 4, 2, .pushes = 3 };

		ps_update_rule_named(examples[i].name)->find_push(round, push);
		for (size_t k = 0; k < 2; k++) {
			assert_near(push[k], examples[i].push[k], 1e-6);
			assert_near(own[k], examples[i].own[k], 1e-6);
		}
	}
}

static void
the_count_of_pushes_survives_its_wrapping(void **unused)
{
	struct ps_global_step before = { .pushes = (4 << 20) + 5 }, after = before;

	(void)unused;
	after.pushes += ps_global_step_increment(&before, 0);
	after.pushes += ps_global_step_increment(&before, 1);
	assert_true(after.pushes < before.pushes);
	assert_int_equal(ps_global_step_difference(&before, &after), 2);
}

/* Push a gradient of 1 three times, through the rule's encoding. */
static float
weight_after_three_steps(const char *rule)
{
	float state[8] = { 0 }, *states[] = { state }, gradient = 1;
	struct ps_table_spec spec, decoded;
	struct ps_buffer bytes = { 0 };
	struct ps_bytes in;

	assert_int_equal(ps_spec_parse(&spec, "t", 1, rule, &err), 0);
	ps_spec_encode(&spec, &bytes);
	in = ps_buffer_bytes(&bytes);
	assert_int_equal(ps_spec_decode(&decoded, &in, &err), 0);
	assert_true(ps_bytes_done(&in) && specs_equal(&spec, &decoded));
	ps_buffer_free(&bytes);
	for (int step = 0; step < 3; step++)
		ps_rule_update(&decoded, states, 1, &gradient);
	return state[0];
}

static void
momentum_and_schedules_follow_their_formulas(void **unused)
{
	struct ps_table_spec spec;

	(void)unused;
	assert_near(weight_after_three_steps("sgdm rate=1"), -(1 + 1.9 + 2.71), 1e-6);
	assert_near(weight_after_three_steps("sgd rate=1 linear=2"), -(1 + 0.5 + 0.01), 1e-6);
	assert_near(weight_after_three_steps("adam rate=1 inverse=2"), -(1 + 2.0 / 3 + 0.5), 1e-5);
	assert_int_equal(ps_spec_parse(&spec, "t", 1, "ftrl linear=2", &err), -1);
	assert_int_equal(ps_spec_parse(&spec, "t", 1, "sgd linear=0", &err), -1);
	assert_int_equal(ps_spec_parse(&spec, "t", 1, "sgd linear=2 inverse=2", &err), -1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gradients_agree_with_finite_differences),
		cmocka_unit_test(a_deepfm_has_such_gradients_too),
		cmocka_unit_test(decay_pulls_on_a_deepfms_factors_alone),
		cmocka_unit_test(dropout_keeps_its_share_and_the_mean),
		cmocka_unit_test(subnormals_are_flushed_only_on_the_device),
		cmocka_unit_test(each_update_rule_agrees_with_a_worked_example),
		cmocka_unit_test(the_count_of_pushes_survives_its_wrapping),
		cmocka_unit_test(momentum_and_schedules_follow_their_formulas),
	};

	return cmocka_run_group_tests(tests, open_cpu, close_cpu);
}
