/* Table descriptions, and each rule against its textbook formula in doubles. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "../spec.h"
#include "base/hash.h"
#include "base/util.h"
#include "store/rule/rule.h"

enum {
	MAX_WEIGHTS = 700,
	MAX_FLOATS = 5 * MAX_WEIGHTS,
	STEPS = 30
};

static const char *const rules[] = {
	"add init=1",
	"sgd",
	"sgd rate=0.1 l1=0.05 l2=0.5 init=1",
	"adagrad",
	"adagrad rate=0.3 l1=0.1 l2=0.5 init=1",
	"ftrl",
	"ftrl rate=0.3 l1=1 l2=2 init=1",
	"adam",
	"rowwise",
	"rowwise rate=0.3 l1=0.1 l2=0.5 init=1",
	"adam rate=0.05 l1=0.1 l2=0.5 init=1",
};

/* The rows of keys 0 to count - 1. */
struct table {
	struct ps_table_spec spec;
	size_t count;
	float states[MAX_FLOATS], weights[MAX_WEIGHTS], gradients[MAX_WEIGHTS];
};

static void
start(struct table *t, const char *rule, uint32_t width, size_t count)
{
	*t = (struct table){ .spec = spec_of("w", width, rule), .count = count };
	for (size_t i = 0; i < count; i++)
		ps_initial_state(&t->spec, ps_position(i),
		                 t->states + i * ps_state_width(&t->spec));
	ps_state_weights(&t->spec, t->states, count, t->weights);
}

static void
push(struct table *t)
{
	float *states[MAX_WEIGHTS];

	for (size_t i = 0; i < t->count; i++)
		states[i] = t->states + i * ps_state_width(&t->spec);
	ps_rule_update(&t->spec, states, t->count, t->gradients);
	ps_state_weights(&t->spec, t->states, t->count, t->weights);
}

/* A weight's gradients do not depend on the table's shape.  One in four is 0. */
static void
push_step(struct table *t, uint64_t step)
{
	for (size_t i = 0; i < t->count * t->spec.width; i++) {
		uint64_t bits = ps_position(step << 32 | (i + 1));

		t->gradients[i] = bits % 4 ? (float)(bits >> 40) * 0x1p-22F - 2 : 0;
	}
	push(t);
}

struct reference {
	double w, z, n, m, v;
};

static double
soft(double a, double b)
{
	return copysign(fmax(fabs(a) - b, 0), a);
}

static void
proximal_step(struct reference *r, const struct ps_table_spec *s, double g, double rate)
{
	r->w = soft(r->w - rate * g, rate * s->l1) / (1 + rate * s->l2);
}

static void
reference_step(struct reference *r, const struct ps_table_spec *s, double g, double largest, int t)
{
	double n = r->n + (s->rule == &ps_rule_rowwise ? largest * largest : g * g);

	r->m = 0.9 * r->m + 0.1 * g;
	r->v = 0.999 * r->v + 0.001 * g * g;
	if (s->rule == &ps_rule_add) {
		r->w += g;
	} else if (s->rule == &ps_rule_sgd) {
		proximal_step(r, s, g, s->rate);
	} else if (s->rule == &ps_rule_ftrl) {
		r->z += g - (sqrt(n) - sqrt(r->n)) / s->rate * r->w;
		r->w = -soft(r->z, s->l1) / ((1 + sqrt(n)) / s->rate + s->l2);
	} else if (s->rule == &ps_rule_rowwise) {
		proximal_step(r, s, g, s->rate / sqrt(1 + n));
	} else if (n > 0 && s->rule == &ps_rule_adagrad) {
		proximal_step(r, s, g, s->rate / (sqrt(n) + 1e-8));
	} else if (n > 0) {
		proximal_step(r, s, r->m / (1 - pow(0.9, t)),
		              s->rate / (sqrt(r->v / (1 - pow(0.999, t))) + 1e-8));
	}
	r->n = n;
}

static void
compare_with_formula(const char *rule, uint32_t width)
{
	static struct table t;
	static struct reference r[MAX_WEIGHTS];
	const struct ps_table_spec *s = &t.spec;

	start(&t, rule, width, MAX_WEIGHTS / width);
	for (size_t i = 0; i < t.count * width; i++) {
		double w = t.weights[i], pull = w * (1 / s->rate + s->l2) + copysign(s->l1, w);

		r[i] = (struct reference){ .w = w, .z = w != 0 ? -pull : 0 };
	}
	for (int step = 1; step <= STEPS; step++) {
		push_step(&t, step);
		for (size_t i = 0; i < t.count * width; i++) {
			double scale = s->init != 0 ? 1 : s->rate, largest = 0;

			for (size_t k = 0; k < width; k++)
				largest = fmax(largest, fabsf(t.gradients[i - i % width + k]));
			reference_step(&r[i], s, t.gradients[i], largest, step);
			if (!(fabs(t.weights[i] - r[i].w) <= 2e-5 * scale))
				fail_msg("%s, width %u, step %d: %.9g, not %.9g", rule, width, step,
				         t.weights[i], r[i].w);
		}
	}
}

static void
rules_follow_their_formulas(void **state)
{
	static const uint32_t widths[] = { 1, 2, 5, 15, 16, 67 };

	(void)state;
	for (size_t r = 0; r < PS_COUNT(rules); r++)
		for (size_t w = 0; w < PS_COUNT(widths); w++)
			compare_with_formula(rules[r], widths[w]);
}

static void
run(struct table *t, const char *rule, uint32_t width, size_t count)
{
	start(t, rule, width, count);
	for (int step = 1; step <= 4; step++)
		push_step(t, step);
}

/* As the count rises, each weight moves from a loop's tail to its vector body. */
static void
compare_with_portable(enum ps_vector_unit unit, const char *rule, uint32_t width)
{
	static struct table expected, t;
	size_t most = PS_MIN(70, MAX_WEIGHTS / width);

	assert_true(ps_vector_use(PS_VECTOR_PORTABLE));
	run(&expected, rule, width, most);
	assert_true(ps_vector_use(unit));
	for (size_t count = 1; count <= most; count++) {
		run(&t, rule, width, count);
		assert_memory_equal(t.states, expected.states,
		                    count * ps_state_width(&t.spec) * sizeof(float));
		assert_memory_equal(t.weights, expected.weights, count * width * sizeof(float));
	}
}

static void
every_unit_gives_the_same_bits(void **state)
{
	static const uint32_t widths[] = { 1, 3, 13, 16, 31, 93 };

	(void)state;
	for (enum ps_vector_unit unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++) {
		print_message("unit %s\n", ps_vector_name());
		for (size_t r = 0; r < PS_COUNT(rules); r++)
			for (size_t w = 0; w < PS_COUNT(widths); w++)
				compare_with_portable(unit, rules[r], widths[w]);
	}
}

/* main sets the variable before anything has chosen a unit. */
static void
the_environment_caps_the_unit(void **state)
{
	(void)state;
	assert_string_equal(ps_vector_name(), "portable");
}

static void
push_all(struct table *t, float gradient)
{
	for (size_t i = 0; i < t->count; i++)
		t->gradients[i] = gradient;
	push(t);
}

static void
zero_gradients_are_harmless_and_overflow_shows(void **state)
{
	static const float bad[] = { 3e19F, -3e38F, INFINITY, NAN };
	static struct table t;

	(void)state;
	for (size_t n = 0; n < PS_COUNT(rules) * PS_COUNT(bad); n++) {
		float gradient = bad[n % PS_COUNT(bad)];
		bool overflows;

		start(&t, rules[n / PS_COUNT(bad)], 1, 19);
		overflows = !isfinite(gradient) || ps_state_width(&t.spec) > 1;
		push_all(&t, 0);
		push_all(&t, 1e-30F);
		push_all(&t, 0);
		for (size_t i = 0; i < t.count; i++)
			assert_true(fabsf(t.weights[i]) <= t.spec.init + 1e-20F);
		for (int later = 0; later < 3; later++) {
			push_all(&t, later ? 1 : gradient);
			for (size_t i = 0; i < t.count; i++)
				assert_int_equal(!isfinite(t.weights[i]), overflows);
		}
	}
}

static void
idle_adam_stays_clear_of_subnormals(void **state)
{
	static struct table t;

	(void)state;
	start(&t, "adam", 1, 1);
	push_all(&t, 1);
	for (int step = 0; step < 100000; step++)
		push_all(&t, 0);
	assert_true(t.states[1] == 0 && t.states[2] == 0 && isnormal(t.weights[0]));
}

static void
initial_weights_are_fixed_for_good(void **state)
{
	/* Computed in Python from formats/rules.md. */
	static const float expected[] = { -0.465510041F, -0.203431219F, -0.411726445F };
	struct ps_table_spec spec = spec_of("v", 3, "sgd init=0.5 seed=7");
	float weights[3];

	(void)state;
	ps_initial_weights(&spec, ps_position(42), weights);
	assert_memory_equal(weights, expected, sizeof expected);
}

static void
storing_a_key_keeps_its_initial_weights(void **state)
{
	static struct table t;
	float weights[35], again[35];

	(void)state;
	for (size_t r = 0; r < PS_COUNT(rules); r++) {
		start(&t, rules[r], PS_COUNT(weights), 1);
		ps_initial_weights(&t.spec, ps_position(0), weights);
		assert_memory_equal(weights, t.weights, sizeof weights);
		push_step(&t, 1);
		ps_state_from_weights(&t.spec, t.weights, 1, t.states);
		ps_state_weights(&t.spec, t.states, 1, again);
		for (size_t i = 0; i < PS_COUNT(weights); i++)
			assert_true(fabsf(again[i] - t.weights[i]) <= 1e-6F);
	}
}

static void
specs_survive_text_and_bytes(void **state)
{
	static const char *const cases[][2] = {
		{ "add", "add" },
		{ "ftrl", "ftrl rate=0.1" },
		{ " adam\tl2=-0 rate=1e-4 ", "adam rate=0.0001" },
		{ "sgd seed=18446744073709551615 init=3 l2=0.123456791 l1=1e30",
		  "sgd rate=0.01 l1=1e+30 l2=0.12345679 init=3 seed=18446744073709551615" },
	};
	struct ps_table_spec other = spec_of("t", 9, "add seed=1");

	(void)state;
	for (size_t i = 0; i < PS_COUNT(cases); i++) {
		struct ps_table_spec spec = spec_of("t", 9, cases[i][0]), back;
		struct ps_buffer bytes = { 0 };
		struct ps_error err;
		char text[200];

		ps_spec_rule_text(&spec, text, sizeof text);
		assert_string_equal(text, cases[i][1]);
		back = spec_of("t", 9, text);
		assert_true(specs_equal(&spec, &back));
		assert_false(specs_equal(&spec, &other));
		ps_spec_encode(&spec, &bytes);
		back = other;
		for (size_t size = 0; size <= bytes.size; size++) {
			struct ps_bytes in = ps_bytes_of(bytes.data, size);

			assert_int_equal(ps_spec_decode(&back, &in, &err),
			                 size < bytes.size ? -1 : 0);
		}
		assert_true(specs_equal(&spec, &back));
		ps_buffer_free(&bytes);
	}
}

static void
assert_error(const struct ps_error *err, int kind, const char *cause)
{
	if (err->kind != kind || !strstr(err->text, cause))
		fail_msg("expected \"%s\" in \"%s\", of kind %d", cause, err->text, kind);
}

static void
bad_specs_are_refused(void **state)
{
	static const struct {
		const char *name;
		uint32_t width;
		const char *rule, *cause;
	} cases[] = {
		{ "", 1, "add", "1 to 63 bytes" },
		{ "0123456789012345678901234567890123456789012345678901234567890123", 1, "add",
		  "1 to 63 bytes" },
		{ "a\tb", 1, "add", "control character" },
		{ "t", 0, "add", "width 0" },
		{ "t", PS_MAX_WIDTH + 1, "add", "width 4194305" },
		{ "t", 1, "", "unknown rule" },
		{ "t", 1, "ada", "\"ada\": expected one of add, sgd, adagrad, ftrl, adam" },
		{ "t", 1, "add rate=1", "table t: \"rate=1\": rule add takes no rate" },
		{ "t", 1, "add l1=0", "takes no l1" },
		{ "t", 1, "sgd rate=0", "above 0" },
		{ "t", 1, "sgd l1=-1", "0 or more" },
		{ "t", 1, "sgd l2=nan", "finite" },
		{ "t", 1, "sgd init=1e39", "finite" },
		{ "t", 1, "sgd l1=", "finite" },
		{ "t", 1, "sgd l1=1,5", "finite" },
		{ "t", 1, "sgd l1", "NAME=VALUE" },
		{ "t", 1, "sgd beta=1", "unknown setting" },
		{ "t", 1, "sgd l1=1 l1=2", "twice" },
		{ "t", 1, "sgd seed=-1", "whole number" },
		{ "t", 1, "sgd seed=18446744073709551616", "whole number" },
		{ "t", 1, "sgd seed=1x", "seed must be a whole number below 2^64" },
		{ "t", 1, "sgd admit=256", "admit must be a whole number from 1 to 255" },
		{ "t", 1, "sgd forget=1 forget=2", "forget is given twice" },
		{ "t", 1, "own@01:1:0", "expected NAME@REVISION" },
		{ "t", 1, "own@4294967296:1:0", "expected NAME@REVISION" },
		{ "t", 1, "own@1:1:0x", "expected NAME@REVISION" },
		{ "t", 1, "own@1:1", "expected NAME@REVISION" },
	};
	struct ps_table_spec spec;
	struct ps_error err;

	(void)state;
	for (size_t i = 0; i < PS_COUNT(cases); i++) {
		assert_int_equal(
		    ps_spec_parse(&spec, cases[i].name, cases[i].width, cases[i].rule, &err), -1);
		assert_error(&err, PS_ERROR_USAGE, cases[i].cause);
	}
}

static void
bad_encodings_are_refused(void **state)
{
	static const struct {
		size_t offset;
		unsigned char byte;
		const char *cause;
	} cases[] = {
		{ 4, ' ', "space" },           { 5, 0, "width 0" },
		{ 9, 3, "value type 3" },      { 14, 'x', "unknown rule" },
		{ 20, 0x40, "takes no rate" }, { 32, 0xbf, "0 or more" },
	};
	struct ps_table_spec spec = spec_of("t", 1, "add");
	struct ps_buffer bytes = { 0 };
	struct ps_error err;

	(void)state;
	for (size_t i = 0; i < PS_COUNT(cases); i++) {
		struct ps_bytes in;

		ps_buffer_clear(&bytes);
		ps_spec_encode(&spec, &bytes);
		bytes.data[cases[i].offset] = cases[i].byte;
		in = ps_buffer_bytes(&bytes);
		assert_int_equal(ps_spec_decode(&spec, &in, &err), -1);
		assert_error(&err, PS_ERROR_FAILURE, cases[i].cause);
	}
	ps_buffer_free(&bytes);
}

static void
a_schedule_goes_on_past_two_to_the_24_steps(void **unused)
{
	struct ps_table_spec spec = spec_of("t", 1, "sgd rate=1 inverse=1");
	float row[] = { 0, 0x1p24F - 1 }, *state = row, gradient = -1;

	(void)unused;
	for (int step = 0; step < 1002; step++) {
		row[0] = 0;
		ps_rule_update(&spec, &state, 1, &gradient);
	}
	assert_true(fabs(1 / (double)row[0] - (1 + 0x1p24 + 1000)) < 4);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_environment_caps_the_unit),
		cmocka_unit_test(every_unit_gives_the_same_bits),
		cmocka_unit_test(rules_follow_their_formulas),
		cmocka_unit_test(zero_gradients_are_harmless_and_overflow_shows),
		cmocka_unit_test(idle_adam_stays_clear_of_subnormals),
		cmocka_unit_test(a_schedule_goes_on_past_two_to_the_24_steps),
		cmocka_unit_test(initial_weights_are_fixed_for_good),
		cmocka_unit_test(storing_a_key_keeps_its_initial_weights),
		cmocka_unit_test(specs_survive_text_and_bytes),
		cmocka_unit_test(bad_specs_are_refused),
		cmocka_unit_test(bad_encodings_are_refused),
	};

	setenv("PS_VECTOR", "portable", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
