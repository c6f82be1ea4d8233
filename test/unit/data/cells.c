/* The quick ways through a table's row give what the general ones do. */
#include "../files.h"

#include "base/hash.h"
#include "base/util.h"
#include "compute/simd.h"
#include "data/csv/file.h"

enum {
	ROOM = 1024,
	MAX_CELLS = 40
};

static uint64_t seed;

static size_t
below(size_t bound)
{
	return ps_scale(ps_random(&seed), bound);
}

static char *
put_pieces(char *to, const char *const *pieces, size_t kinds, size_t most)
{
	*to = '\0';
	for (size_t left = below(most + 1); left > 0; left--)
		to = stpcpy(to, pieces[below(kinds)]);
	return to;
}

static void
plain_text_is_what_normalising_only_folds(void **state)
{
	static const char *const pieces[] = { "1",    "12",
		                              "2020", "-",
		                              "/",    " ",
		                              "Feb",  "E",
		                              ":",    "0",
		                              ".",    "N",
		                              "A",    "x",
		                              "TH",   "T",
		                              "%",    "é",
		                              "None", "0000",
		                              "[@`{", "Wednesday September " };
	struct ps_buffer buffer = { 0 };
	size_t taken = 0, dates = 0;

	(void)state;
	for (int n = 0; n < 400000; n++) {
		char text[ROOM], room[PS_STRIDE];
		struct ps_str cell = { text, put_pieces(text, pieces,
			                                7 + below(PS_COUNT(pieces) - 6), 7) };
		struct ps_str quick = cell, general = cell;
		int type = ps_normalise_cell(&general, &(struct ps_dialect){ 0 }, &buffer, &error);

		dates += type == PS_VALUE_DATE;
		memset(text + ps_str_size(cell), n % 2 ? '1' : 'a', PS_LINE_PADDING);
		if (!ps_fold_plain_text(&quick, room))
			continue;
		taken++;
		assert_int_equal(type, PS_VALUE_TEXT);
		assert_int_equal(ps_str_size(quick), ps_str_size(general));
		assert_memory_equal(quick.text, general.text, ps_str_size(quick));
	}
	assert_true(taken > 50000 && dates > 500);
	ps_buffer_free(&buffer);
}

static void
plain_ids_are_those_of_the_rule(void **state)
{
	static const char *const pieces[] = { "0", "9", "123456789", "a", "z", "/",
		                              ":", "`", "{",         "A", "é" };

	(void)state;
	for (int n = 0; n < 50000; n++) {
		char text[ROOM];
		size_t size = (size_t)(put_pieces(text, pieces, 3 + below(9), 6) - text);
		bool expected = strspn(text, "0123456789") == size
		                    ? size < 2 || *text != '0'
		                    : size > 4 && strspn(text, "0123456789az") == size;

		memset(text + size, "1a,"[n % 3], PS_LINE_PADDING);
		assert_int_equal(ps_is_plain_id((struct ps_str){ text, text + size }), expected);
	}
}

/* Quotes, delimiters and blanks fall at every place of a stride. */
static void
rows_split_into_the_cells_that_were_written(void **state)
{
	static const char *const pieces[] = { "a", "b c", "defghijklmnopq", "\\x", ",", "x,,y" };
	struct ps_cells cells = { .delimiter = ',', .quoted = true };

	(void)state;
	for (int n = 0; n < 20000; n++) {
		char texts[MAX_CELLS][64], row[MAX_CELLS * 80], *at = row;
		size_t count = 1 + below(MAX_CELLS), padded = below(3 * count);

		ps_vector_use(n % PS_VECTOR_UNITS);
		for (size_t i = 0; i < count; i++) {
			const char *quote = n % 2 && below(2) ? "\"" : "",
			           *pads[4] = { "", "", "", "" };

			pads[below(4)] = i == padded ? " " : "";
			put_pieces(texts[i], pieces, *quote ? 6 : 4, 2);
			at += sprintf(at, "%s%s%s%s%s%s%s,", pads[0], quote, pads[1], texts[i],
			              pads[2], quote, pads[3]);
		}
		for (int i = 0; i < PS_LINE_PADDING; i++)
			at[i - 1] = "\n\" ,"[i % 4];
		assert_ok(ps_cells_split(&cells, (struct ps_str){ row, at - 1 }, &error));
		assert_int_equal(cells.count, count);
		for (size_t i = 0; i < count; i++) {
			assert_int_equal(ps_str_size(cells.items[i]), strlen(texts[i]));
			assert_memory_equal(cells.items[i].text, texts[i], strlen(texts[i]));
		}
	}
	ps_cells_free(&cells);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_text_is_what_normalising_only_folds),
		cmocka_unit_test(plain_ids_are_those_of_the_rule),
		cmocka_unit_test(rows_split_into_the_cells_that_were_written),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
