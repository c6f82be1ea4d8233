#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/number.h"
#include "base/sort.h"
#include "base/util.h"

/* The C library is the peer. */
static void
assert_reads_as_libc(const char *text)
{
	const char *end = text + strlen(text);
	double wide = 0, peer_wide = strtod(text, NULL);
	float narrow = 0, peer_narrow = strtof(text, NULL);

	assert_ptr_equal(ps_parse_double(text, end, &wide), isfinite(peer_wide) ? end : NULL);
	assert_ptr_equal(ps_parse_float(text, end, &narrow), isfinite(peer_narrow) ? end : NULL);
	assert_memory_equal(&wide, &peer_wide, sizeof wide);
	assert_memory_equal(&narrow, &peer_narrow, sizeof narrow);
}

static void
decimals_round_as_libc_does(void **state)
{
	static const char *const hard[] = { "0",
		                            "-0.0",
		                            "+.5",
		                            "5.",
		                            "1e-46",
		                            "1.4e-45",
		                            "3.4028235e38",
		                            "3.5e38",
		                            "16777217",
		                            "1e999",
		                            "4.9e-324",
		                            "0e99999999999",
		                            "9007199254740993" };
	char text[2048];
	uint64_t seed = 1;

	(void)state;
	for (size_t i = 0; i < PS_COUNT(hard); i++)
		assert_reads_as_libc(hard[i]);
	snprintf(text, sizeof text, "9007199254740993.%01500d", 1);
	assert_reads_as_libc(text);
	for (int i = 0; i < 50000; i++) {
		float low =
		    ldexpf((float)(ps_random(&seed) >> 40), (int)(ps_random(&seed) % 120) - 80);
		double halfway = ((double)low + nextafterf(low, INFINITY)) / 2;

		snprintf(text, sizeof text, i % 2 ? "%.*e" : "%.*f", i % 29, halfway);
		assert_reads_as_libc(text);
	}
}

static void
what_is_no_number_is_refused(void **state)
{
	static const char *const bad[] = { "", "-", ".", "e5", "nan", "inf", " 1", "+-1" };
	const char *most = "18446744073709551615", *more = "18446744073709551616", *cut = "12e+";
	uint64_t whole;
	double value;

	(void)state;
	for (size_t i = 0; i < PS_COUNT(bad); i++)
		assert_null(ps_parse_double(bad[i], bad[i] + strlen(bad[i]), &value));
	assert_ptr_equal(ps_parse_double(cut, cut + 4, &value), cut + 2);
	assert_ptr_equal(ps_parse_double(cut, cut + 1, &value), cut + 1);
	assert_null(ps_parse_u64(more, more + 20, &whole));
	assert_non_null(ps_parse_u64(most, most + 20, &whole));
	assert_int_equal(whole, UINT64_MAX);
}

static void
printed_numbers_read_back(void **state)
{
	char text[PS_NUMBER_SIZE];
	uint64_t seed = 2;

	(void)state;
	ps_format_float(text, 0.1F);
	assert_string_equal(text, "0.1");
	ps_format_double(text, -1234567890123.0);
	assert_string_equal(text, "-1234567890123");
	for (int i = 0; i < 20000; i++) {
		uint64_t bits = ps_random(&seed);
		double wide;
		float narrow;

		memcpy(&wide, &bits, sizeof wide);
		memcpy(&narrow, &bits, sizeof narrow);
		ps_format_double(text, wide);
		assert_true(isnan(wide) || strtod(text, NULL) == wide);
		ps_format_float(text, narrow);
		assert_true(isnan(narrow) || strtof(text, NULL) == narrow);
	}
}

static void
positions_are_splitmix_and_invert(void **state)
{
	uint64_t seed = 0;

	(void)state;
	assert_int_equal(ps_random(&seed), 0xe220a8397b1dcdafU);  /* SplitMix64's first output */
	assert_int_equal(ps_hash("", 0, 0), 0x2d06800538d394c2U); /* XXH3 of nothing */
	for (int i = 0; i < 1000; i++) {
		uint64_t key = ps_random(&seed) >> i % 64;

		assert_int_equal(ps_key(ps_position(key)), key);
	}
}

static void
floats_get_the_fewest_digits_of_printf_that_read_back(void **state)
{
	uint64_t seed = 5;

	(void)state;
	for (int i = 0; i < 40000; i++) {
		float digits = (float)((int64_t)ps_random(&seed) >> (38 + i % 23));
		float value = i % 2 ? ldexpf(digits, -(i % 37)) : (float)(digits / pow(10, i % 13));
		char text[PS_NUMBER_SIZE], wanted[PS_NUMBER_SIZE];

		for (int count = 6; snprintf(wanted, sizeof wanted, "%.*g", count, value) > 0 &&
		                    strtof(wanted, NULL) != value;)
			count++;
		assert_int_equal(ps_format_general(text, value), strlen(wanted));
		assert_string_equal(text, wanted);
	}
}

static void
check_sorting(struct ps_thread_pool *pool, struct ps_sort_item *items, struct ps_sort_item *scratch,
              size_t count)
{
	uint64_t sum = 0, *keys = (uint64_t *)scratch + count;

	for (size_t i = 0; i < count; i++)
		sum += (items[i].key | 1) * (items[i].index + 1);
	ps_sort(items, scratch, count);
	for (const struct ps_sort_item *it = items; it < items + count; it++) {
		assert_true(it == items || it[-1].key < it->key ||
		            (it[-1].key == it->key && it[-1].index < it->index));
		sum -= (it->key | 1) * (it->index + 1);
		keys[it->index] = it->key;
	}
	assert_int_equal(sum, 0);
	ps_sort_keys_in_parallel(pool, keys, (uint64_t *)scratch, count);
	for (size_t i = 0; i < count; i++)
		assert_true(keys[i] == items[i].key);
}

static void
sorting_is_stable(void **state)
{
	static const uint32_t counts[] = { 0, 1, 24, 25, 26, 100, 5000, 300000 };
	static const uint64_t masks[] = { UINT64_MAX, 0, 1, 0xff, 0xc0000000000fffff };
	static struct ps_sort_item items[300000], scratch[300000];
	struct ps_thread_pool *pool = ps_thread_pool_new(3);
	uint64_t seed = 3;

	(void)state;
	for (const uint32_t *count = counts; count < counts + PS_COUNT(counts); count++) {
		for (size_t kind = 0; kind <= PS_COUNT(masks); kind++) {
			for (uint32_t i = 0; i < *count; i++) {
				uint64_t mask = kind ? masks[kind - 1] : UINT64_MAX >> i % 64;

				items[i] = (struct ps_sort_item){ ps_random(&seed) & mask, i };
			}
			check_sorting(pool, items, scratch, *count);
		}
	}
	ps_thread_pool_free(pool);
}

static void
bytes_stop_at_the_end(void **state)
{
	struct ps_buffer out = { 0 };
	struct ps_bytes in;
	char text[8];

	(void)state;
	ps_put_u16(&out, 0x0102);
	ps_put_text(&out, "hi");
	assert_memory_equal(out.data, "\2\1\2\0\0\0hi", 8);
	in = ps_buffer_bytes(&out);
	assert_int_equal(ps_get_u16(&in), 0x0102);
	ps_get_text(&in, text, sizeof text);
	assert_string_equal(text, "hi");
	assert_true(ps_bytes_done(&in));
	assert_int_equal(ps_get_u8(&in), 0);
	assert_false(ps_bytes_done(&in));
	ps_buffer_free(&out);
}

static void
arrays_grow_with_zeros_or_not_at_all(void **state)
{
	int *items = NULL;
	size_t capacity = 0;

	(void)state;
	assert_int_equal(ps_array_grow(&items, &capacity, 100, sizeof *items), 0);
	assert_int_equal(ps_array_grow(&items, &capacity, SIZE_MAX / 2, sizeof *items), -1);
	assert_int_equal(capacity, 100);
	assert_int_equal(items[99], 0);
	free(items);
}

static void
a_message_is_one_line_whatever_it_quotes(void **state)
{
	struct ps_error error;

	(void)state;
	(void)ps_fail(&error, "note %s", "a\nb\033[2J\té");
	(void)ps_fail_at(&error, "%s", "file\r");
	assert_string_equal(error.text, "file?: note a?b?[2J\té");
}

/* Few distinct homes make long clusters, some of which wrap round the end. */
static void
a_map_agrees_with_an_array(void **state)
{
	uint64_t values[500] = { 0 }, random = 1;
	struct ps_map map = { 0 };
	size_t count = 0;

	(void)state;
	assert_int_equal(ps_map_get(&map, 0), 0);
	for (uint64_t step = 1; step <= 20000; step++) {
		uint64_t i = ps_random(&random) % PS_COUNT(values);
		uint64_t key = i << 32 | (uint32_t)(i % 8 * 0x24924924);
		struct ps_map_slot *slot;

		assert_int_equal(ps_map_reserve(&map, 1), 0);
		assert_int_equal(ps_map_get(&map, key), values[i]);
		slot = ps_map_slot(&map, key);
		count -= values[i] != 0;
		values[i] = step % 3 ? step : 0;
		count += values[i] != 0;
		if (slot->value && !values[i])
			ps_map_remove(&map, slot);
		else
			ps_map_store(&map, slot, key, values[i]);
		assert_int_equal(map.count, count);
	}
	assert_int_equal(ps_map_reserve(&map, SIZE_MAX), -1);
	ps_map_clear(&map);
	assert_int_equal(map.count, 0);
	for (size_t i = 0; i < map.capacity; i++)
		assert_int_equal(map.slots[i].value, 0);
	ps_map_free(&map);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_message_is_one_line_whatever_it_quotes),
		cmocka_unit_test(decimals_round_as_libc_does),
		cmocka_unit_test(what_is_no_number_is_refused),
		cmocka_unit_test(printed_numbers_read_back),
		cmocka_unit_test(positions_are_splitmix_and_invert),
		cmocka_unit_test(floats_get_the_fewest_digits_of_printf_that_read_back),
		cmocka_unit_test(sorting_is_stable),
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(bytes_stop_at_the_end),
		cmocka_unit_test(arrays_grow_with_zeros_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
