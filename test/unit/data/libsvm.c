#include "../files.h"

#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/util.h"
#include "compute/simd.h"
#include "data/lex/byte-mask.h"
#include "data/text/formats.h"

enum {
	MOST = 70, /* features in a line */
	ROOM = 64 * MOST
};

static const struct ps_text_options options;
static struct ps_parser parser = { .options = &options };
static struct ps_sparse rows;
static uint64_t seed;

static int
free_all(void **state)
{
	(void)state;
	ps_parser_free(&parser);
	ps_sparse_free(&rows);
	return 0;
}

static unsigned
below(unsigned bound)
{
	return (unsigned)ps_scale(ps_random(&seed), bound);
}

/* What follows the line is more features, so that reading past its end would show. */
static int
parse(const char *text)
{
	static char line[ROOM + PS_LINE_PADDING];
	char *end = stpcpy(line, text);

	for (int i = 0; i < PS_LINE_PADDING; i++)
		end[i] = "\n1 1:1 2"[i % 8];
	ps_sparse_clear(&rows);
	return ps_libsvm_format.parse(&parser, (struct ps_str){ line, end }, &rows, &error);
}

static void
spell_value(char *to, unsigned style)
{
	double value = ldexp((double)ps_random(&seed) - 0x1p63, -(int)below(50) - 40);
	float low = (float)value;

	if (style == 0)
		sprintf(to, "%u", below(10));
	else if (style == 1)
		sprintf(to, "%u", below(100) ? 1 : below(1U << 26));
	else if (style == 2)
		sprintf(to, "%#.*f", (int)below(12), value);
	else if (style == 3)
		sprintf(to, "%.*e", (int)below(18), ldexp(value, (int)below(220) - 130));
	else if (style == 4)
		sprintf(to, "%.*g", 1 + (int)below(20), value);
	else /* close to where rounding turns */
		sprintf(to, "%.*g", 12 + (int)below(12), (low + (double)nextafterf(low, 0)) / 2);
}

static void
lines_read_as_the_c_library_reads_their_numbers(void **state)
{
	(void)state;
	for (unsigned n = 0; n < 6000; n++) {
		uint64_t keys[MOST], key = 0;
		float values[MOST];
		char line[ROOM], *at = stpcpy(line, "-1"), value[48];
		unsigned count = below(MOST), bits = 1 + below(57), gaps = below(4);
		bool reversed = below(4) == 0;

		for (unsigned i = 0; i < count; i++)
			keys[i] = key += (i > 0) + (ps_random(&seed) >> (64 - bits));
		for (unsigned k = 0; k < count; k++) {
			unsigned i = reversed ? count - 1 - k : k;

			spell_value(value, n % 6);
			values[i] = strtof(value, NULL);
			at += sprintf(at, "%s%" PRIu64 ":%s",
			              gaps || below(9) ? (gaps == 1 ? "\t" : " ") : " \t ", keys[i],
			              value);
		}
		stpcpy(at, (const char *[]){ "", "", " ", " # 1:1", "#1:1 x" }[below(5)]);
		for (enum ps_vector_unit unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit);
		     unit++) {
			assert_ok(parse(line));
			assert_int_equal(rows.entries, count);
			assert_memory_equal(rows.keys, keys, count * sizeof *keys);
			assert_memory_equal(rows.values, values, count * sizeof *values);
		}
	}
}

static void
a_fault_is_found_at_any_place_in_a_line(void **state)
{
	static const char *const faults[] = {
		"7",       "7:",      ":1",    "7::",     "7:x",     "7:/",
		"x7:1",    "7:1:1",   "7.0:1", "-7:1",    "7:-",     "7:.",
		"7:1..",   "7:1e",    "7:1e+", "7:1e+0x", "7:1e,01", "7:1x+01",
		"7:1e+39", "7:\xb1",  "7;1",   "7:1-",    "7:--1",   "7:e-01",
		"7:.e-01", "7:1.2.3", "e-01",  "e:1",     "7:1e-:1", "1234567890123456x:1"
	};
	char line[ROOM], shown[ROOM];

	(void)state;
	for (size_t i = 0; i < PS_COUNT(faults) * 6 * PS_VECTOR_UNITS; i++) {
		const char *fault = faults[i / 6 % PS_COUNT(faults)];
		char *at = stpcpy(line, "1");

		ps_vector_use(i / 6 / PS_COUNT(faults));
		for (size_t place = 0; place < 6; place++)
			at += place == i % 6 ? sprintf(at, " %s", fault)
			                     : sprintf(at, " %zu:1", place);
		sprintf(shown, "feature \"%s\"", ps_show(ps_str_of(fault)).text);
		assert_fails(parse(line), shown);
	}
}

static void
a_repeated_index_is_summed_at_any_place(void **state)
{
	(void)state;
	for (unsigned i = 0; i < 9 * 2 * PS_VECTOR_UNITS; i++) {
		char line[ROOM], *at = stpcpy(line, "1");

		ps_vector_use(i / 18);
		for (unsigned place = 0; place < 10; place++)
			at += sprintf(at, " %u:%s", place - (place > i % 9), i % 2 ? "1" : "1.0");
		assert_ok(parse(line));
		assert_int_equal(rows.entries, 9);
		assert_true(rows.values[i % 9] == 2);
	}
}

static void
both_forms_of_a_mask_have_the_top_bits(void **state)
{
	(void)state;
	for (unsigned bits = 0; bits < 1 << 16; bits++) {
		ps_chars chars = { 0 };

		for (int i = 0; i < 16; i++)
			chars[i] = (signed char)((bits >> i & 1) << 7 | below(128));
		assert_int_equal(ps_top_bits(chars), bits);
		assert_int_equal(ps_top_bits_portable(chars), bits);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_read_as_the_c_library_reads_their_numbers),
		cmocka_unit_test(a_fault_is_found_at_any_place_in_a_line),
		cmocka_unit_test(a_repeated_index_is_summed_at_any_place),
		cmocka_unit_test(both_forms_of_a_mask_have_the_top_bits),
	};

	return cmocka_run_group_tests(tests, NULL, free_all);
}
