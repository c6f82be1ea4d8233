/* A range keeps a topic model's counts equal to what its pages assign. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/hash.h"
#include "base/util.h"
#include "shard/range/range.h"
#include "store/rule/topic-pages.h"

enum {
	TOPICS = 100,
	COUNTS = 1, /* the tables */
	MARKS,
	PAGES,
	WORD = 7, /* positions */
	OTHER_WORD = 9
};

#define ENTRY(topic, count) ((uint32_t)(count) << PS_ENTRY_SHIFT | (topic))
#define LIST(type, ...)                                                                            \
	(const type[]){ __VA_ARGS__ }, sizeof(const type[])                                        \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}

struct bench {
	struct ps_table_entry entries[PAGES];
	struct ps_table_spec specs[PAGES];
	struct ps_view view;
	struct ps_range_env env;
	struct ps_range range;
};

static int
set_up(void **state)
{
	static struct bench b;
	struct ps_error err;

	b = (struct bench){ .entries = { { .id = COUNTS }, { .id = MARKS }, { .id = PAGES } } };
	b.view = (struct ps_view){ .range_bits = 1,
		                   .tables = b.entries,
		                   .table_count = PAGES,
		                   .job = { .number = 1, .lane_count = 1 } };
	b.env = (struct ps_range_env){ .arena = ps_arena_new(), .view = &b.view, .specs = b.specs };
	*state = &b;
	return ps_spec_parse(&b.specs[0], PS_TOPICS_TABLE, TOPICS, "topics", &err) |
	       ps_spec_parse(&b.specs[1], PS_MARKS_TABLE, PS_MARK_FLOATS(TOPICS), "set", &err) |
	       ps_spec_parse(&b.specs[2], "pages", PS_PAGE_FLOATS, "pages", &err) |
	       ps_range_follow_view(&b.range, &b.env);
}

static int
tear_down(void **state)
{
	struct bench *b = *state;

	ps_range_clear(&b->range);
	ps_arena_free(b->env.arena);
	return 0;
}

/* Take a step that replaces the one page. */
static void
push(struct ps_range *range, const uint16_t *cells, size_t size)
{
	union ps_topic_page page = { 0 };
	struct ps_lane_advance advance = { .after.clock = range->min_clock + 1 };
	struct ps_slices slices = { 1,
		                    { { .table = PAGES,
		                        .count = 1,
		                        .width = PS_PAGE_FLOATS,
		                        .positions = &(uint64_t){ 1 },
		                        .values = page.row } } };
	struct ps_update update = { .kind = PS_UPDATE_STEP,
		                    .job = 1,
		                    .advance_count = 1,
		                    .advances = &advance,
		                    .slices = &slices };

	memcpy(page.cells, cells, size);
	assert_int_equal(ps_range_apply(range, &update), 0);
}

/* The number of words, and then the two words' sparse rows. */
static void
expect(const struct ps_range *range, bool undone, const uint32_t *expected, size_t size)
{
	struct ps_slice pull = { .count = 2, .positions = (uint64_t[]){ WORD, OTHER_WORD } };
	struct ps_buffer reply = { 0 };
	struct ps_bytes in, blob;

	ps_topics_read(range, &pull, undone, &reply);
	in = ps_buffer_bytes(&reply);
	blob = ps_get_blob(&in);
	assert_true(ps_bytes_done(&in));
	assert_int_equal(blob.size, size);
	assert_memory_equal(blob.data, expected, size);
	ps_buffer_free(&reply);
}

static void
counts_follow_a_page_and_an_heir_reads_them_as_they_were(void **state)
{
	struct ps_range *range = &((struct bench *)*state)->range;

	push(range, LIST(uint16_t, 3, WORD, 0, 0, 0, 99, 5, 99, 1, OTHER_WORD, 0, 0, 0, 32));
	push(range, LIST(uint16_t, 3, WORD, 0, 0, 0, 99, 6, 6, 1, OTHER_WORD, 0, 0, 0, 31));
	for (int again = 0; again < 2; again++) {
		expect(range, false,
		       LIST(uint32_t, 2, ENTRY(6, 2), ENTRY(99, 1), 0, ENTRY(31, 1), 0));
		expect(range, true,
		       LIST(uint32_t, 2, ENTRY(5, 1), ENTRY(99, 2), 0, ENTRY(32, 1), 0));
	}
}

static void
earlier_counts_stay_exact_and_travel_whole(void **state)
{
	struct ps_range *range = &((struct bench *)*state)->range;
	struct ps_rows *rows = ps_range_table(range, COUNTS)->rows;
	float earlier[TOPICS] = { [40] = 65540 }, large[TOPICS] = { [2] = 1 << 25 };
	uint32_t count;

	assert_int_equal(ps_rows_push(rows, &(uint64_t){ WORD }, 1, earlier, NULL, NULL), 0);
	assert_int_equal(ps_rows_push(rows, &(uint64_t){ 20 }, 1, large, NULL, NULL), 0);
	push(range, LIST(uint16_t, 1, WORD, 0, 0, 0, 3, 1, 20, 0, 0, 0, 2));
	expect(range, false, LIST(uint32_t, 2, ENTRY(3, 1), ENTRY(40, 65535), ENTRY(40, 5), 0, 0));
	memcpy(&count, ps_rows_peek(rows, 20) + 2, sizeof count);
	assert_int_equal(count, (1 << 25) + 1);
}

/* A topic that there is not; then a word out of order, of another range, or with too long a run. */
static void
what_is_out_of_place_is_not_counted(void **state)
{
	struct ps_range *range = &((struct bench *)*state)->range;
	const uint16_t strays[][6] = { { 1, WORD }, { 1, 11, 0, 0, 0x8000 }, { 501, 11 } };

	for (size_t i = 0; i < PS_COUNT(strays); i++) {
		uint16_t cells[13] = { 2, OTHER_WORD, 0, 0, 0, TOPICS, 4 };

		memcpy(cells + 7, strays[i], sizeof strays[i]);
		push(range, cells, sizeof cells);
		expect(range, false, LIST(uint32_t, 1, 0, ENTRY(4, 1), 0));
	}
}

/* More words than are read together.  Every third page has other runs than the last. */
static void
random_pages_are_counted_as_a_tally_has_them(void **state)
{
	enum {
		WORDS = 40
	};
	struct ps_range *range = &((struct bench *)*state)->range;
	uint64_t positions[WORDS], random = 1;

	for (uint32_t step = 0; step < 30; step++) {
		uint32_t expected[1 + PS_PAGE_CELLS] = { WORDS }, size = 1, at = 0;
		uint16_t cells[PS_PAGE_CELLS] = { 0 };
		struct ps_buffer reply = { 0 };

		for (uint32_t w = 0; w < WORDS; w++, size++) {
			uint32_t tally[TOPICS] = { 0 },
			         tokens = cells[at] = (uint16_t)(1 + (w + step / 3) % 9);

			positions[w] = cells[at + 1] = (uint16_t)(10 + w);
			for (at += PS_RUN_HEAD; tokens-- > 0; at++)
				tally[cells[at] = (uint16_t)(ps_random(&random) % 4 * 33)]++;
			for (uint32_t k = 0; k < TOPICS; k++)
				if (tally[k])
					expected[size++] = ENTRY(k, tally[k]);
		}
		push(range, cells, sizeof cells);
		ps_topics_read(range, &(struct ps_slice){ .count = WORDS, .positions = positions },
		               false, &reply);
		assert_int_equal(reply.size, (1 + size) * sizeof *expected);
		assert_memory_equal(reply.data + sizeof *expected, expected,
		                    size * sizeof *expected);
		ps_buffer_free(&reply);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(random_pages_are_counted_as_a_tally_has_them,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(
		    counts_follow_a_page_and_an_heir_reads_them_as_they_were, set_up, tear_down),
		cmocka_unit_test_setup_teardown(earlier_counts_stay_exact_and_travel_whole, set_up,
		                                tear_down),
		cmocka_unit_test_setup_teardown(what_is_out_of_place_is_not_counted, set_up,
		                                tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
