/* The table of options: values, refusals, help and settings. */
#include "../files.h"

#include <math.h>

#include "base/option.h"
#include "base/util.h"

struct values {
	const char *output, *cluster;
	uint32_t passes, staleness;
	uint64_t seed, memory;
	float rate;
	double tolerance;
	unsigned colour, shade;
	bool shuffle, quiet;
};

static const char *
colour(size_t i)
{
	return (const char *[]){ "red", "green", "blue", NULL }[i];
}

#define FIELD(field, kind) PS_OPTION(struct values, field, kind)

static const struct ps_option numbers[] = {
	{ "--passes", "N", "over the input", FIELD(passes, u32), .least = 1, .most = 100,
	  .initial = "3", .agreement = PS_AGREE_IF_GIVEN },
	{ "--staleness", "N|inf", "steps", FIELD(staleness, u32_or_inf), .most = 10,
	  .agreement = PS_AGREE_IF_NONZERO },
	{ "--seed", "N", "any", FIELD(seed, u64), .agreement = PS_AGREE_ALWAYS },
	{ "--rate", "X", "a step", FIELD(rate, float), .most = 1, .agreement = PS_AGREE_ALWAYS },
	{ "--tol", "X", "when to stop", FIELD(tolerance, double), .most = 1, .digits = 3,
	  .agreement = PS_AGREE_IF_GIVEN },
	{ "--memory", "SIZE", "a limit", FIELD(memory, size) },
	{ 0 },
};

static const struct ps_option words[] = {
	{ "-o", "FILE", "a text that is so long that it does not fit on one line of the help",
	  FIELD(output, text), .agreement = PS_AGREE_ON_PRESENCE },
	{ "--cluster", "ADDRESS", "where", FIELD(cluster, text), .letter = 'c',
	  .agreement = PS_AGREE_IF_GIVEN },
	{ "--colour", "NAME", "", FIELD(colour, choice), .choice = colour, .initial = "green",
	  .agreement = PS_AGREE_ALWAYS },
	{ "--shade", "NAME", "of the rim (as the rest)", FIELD(shade, choice), .choice = colour },
	{ "--shuffle", NULL, "mix", FIELD(shuffle, switch), .agreement = PS_AGREE_ALWAYS },
	{ "--quiet", NULL, "hush", FIELD(quiet, switch), .agreement = PS_AGREE_IF_GIVEN },
	{ 0 },
};

static struct values v;
static struct ps_option_group groups[3];

static int
start(void **state)
{
	(void)state;
	v = (struct values){ .rate = NAN };
	groups[0] = (struct ps_option_group){ .rows = numbers, .values = &v };
	groups[1] = (struct ps_option_group){ .title = "Words:", .rows = words, .values = &v };
	return ps_options_init(groups, &error);
}

static int
set(const char *name, const char *text)
{
	for (struct ps_option_group *g = groups; g->rows; g++)
		for (const struct ps_option *o = g->rows; o->name; o++)
			if (strcmp(o->name, name) == 0)
				return ps_option_set(g, o, text, &error);
	return ps_fail(&error, "no row is named %s", name);
}

static void
print_settings(const struct ps_option_group *all, FILE *out)
{
	assert_int_equal(ps_options_print_settings(all, out), 0);
}

static void
assert_prints(void (*print)(const struct ps_option_group *, FILE *), const char *expected)
{
	char text[2048] = "";
	FILE *out = fmemopen(text, sizeof text, "w");

	print(groups, out);
	assert_int_equal(fclose(out), 0);
	assert_string_equal(text, expected);
}

static void
values_reach_their_fields(void **state)
{
	(void)state;
	assert_true(v.passes == 3 && v.colour == 1 && !ps_option_given(groups, "--passes"));
	assert_ok(set("--passes", "100"));
	assert_ok(set("--staleness", "inf"));
	assert_ok(set("--seed", "18446744073709551615"));
	assert_ok(set("--rate", ".25"));
	assert_ok(set("--tol", "1e-9"));
	assert_ok(set("--memory", "3g"));
	assert_ok(set("--colour", "blue"));
	assert_ok(set("--shuffle", NULL));
	assert_true(v.passes == 100 && v.staleness == UINT32_MAX && v.seed == UINT64_MAX);
	assert_true(v.rate == 0.25f && v.tolerance == 1e-9 && v.memory == UINT64_C(3) << 30);
	assert_true(v.colour == 2 && v.shuffle && !v.quiet);
	assert_true(ps_option_given(groups, "--shuffle") && !ps_option_given(groups, "--quiet"));
}

static void
a_refusal_says_what_was_wanted(void **state)
{
	static const char *const cases[][3] = {
		{ "--passes", "0", "a whole number from 1 to 100" },
		{ "--passes", "101", "a whole number from 1 to 100" },
		{ "--passes", "+1", "a whole number from 1 to 100" },
		{ "--passes", "1x", "a whole number from 1 to 100" },
		{ "--passes", "inf", "a whole number from 1 to 100" },
		{ "--staleness", "4294967295", "a whole number from 0 to 10, or inf" },
		{ "--seed", "18446744073709551616",
		  "a whole number from 0 to 18446744073709551615" },
		{ "--rate", "nan", "a number from 0 to 1" },
		{ "--tol", "0,5", "a number from 0 to 1" },
		{ "--memory", "0", "a size, such as 512M or 16G" },
		{ "--memory", "1GB", "a size, such as 512M or 16G" },
		{ "--memory", "16777216T", "a size, such as 512M or 16G" },
		{ "--colour", "gree", "red, green or blue" },
	};
	char expected[128];

	(void)state;
	for (size_t i = 0; i < PS_COUNT(cases); i++) {
		snprintf(expected, sizeof expected, "%s \"%s\": expected %s", cases[i][0],
		         cases[i][1], cases[i][2]);
		assert_int_equal(set(cases[i][0], cases[i][1]), -1);
		assert_int_equal(error.kind, PS_ERROR_USAGE);
		assert_string_equal(error.text, expected);
	}
}

static void
help_is_laid_out_from_the_rows(void **state)
{
	(void)state;
	assert_prints(
	    ps_options_print_help,
	    "  --passes N           over the input (3)\n"
	    "  --staleness N|inf    steps\n"
	    "  --seed N             any\n"
	    "  --rate X             a step\n"
	    "  --tol X              when to stop\n"
	    "  --memory SIZE        a limit\n"
	    "\n"
	    "Words:\n"
	    "  -o FILE              a text that is so long that it does not fit on one line\n"
	    "                       of the help\n"
	    "  -c, --cluster ADDRESS\n"
	    "                       where\n"
	    "  --colour NAME        red, green or blue (green)\n"
	    "  --shade NAME         of the rim: red, green or blue (as the rest)\n"
	    "  --shuffle            mix\n"
	    "  --quiet              hush\n");
}

static void
settings_have_what_must_agree(void **state)
{
	(void)state;
	assert_ok(set("--staleness", "0"));
	assert_ok(set("--memory", "1G"));
	assert_ok(set("--cluster", "")); /* which prints nothing */
	assert_prints(print_settings, "--seed 0\n--rate default\n--colour green\n--shuffle off\n");
	assert_ok(set("--passes", "3"));
	assert_ok(set("--staleness", "inf"));
	assert_ok(set("--seed", "18446744073709551615"));
	assert_ok(set("--rate", "0.10"));
	assert_ok(set("--tol", "0.123456789012"));
	assert_ok(set("-o", "model"));
	assert_ok(set("--shuffle", NULL));
	assert_ok(set("--quiet", NULL));
	assert_prints(print_settings,
	              "--passes 3\n--staleness inf\n--seed 18446744073709551615\n--rate 0.1\n"
	              "--tol 0.123\n-o on\n--colour green\n--shuffle on\n--quiet on\n");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(values_reach_their_fields, start),
		cmocka_unit_test_setup(a_refusal_says_what_was_wanted, start),
		cmocka_unit_test_setup(help_is_laid_out_from_the_rows, start),
		cmocka_unit_test_setup(settings_have_what_must_agree, start),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
