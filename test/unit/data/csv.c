/* Seeded properties of tables: records keep every value, and any split gives the whole. */
#include "../files.h"

#include <math.h>

#include "base/hash.h"
#include "base/number.h"
#include "data/input/prefetch.h"
#include "data/lex/unicode.h"
#include "data/partition.h"

enum {
	MAX_ROWS = 20000,
	TEXT_SIZE = 64
};

/* A row's label is its number. */
static struct row {
	char text[TEXT_SIZE], id[TEXT_SIZE];
	float number, weight;
	bool has_number;
	unsigned seen;
} rows[MAX_ROWS];

static size_t row_count;
static uint64_t seed;
static const struct ps_text_options options = { .columns = { [PS_CATEGORY] = "text",
	                                                     [PS_NUMBER] = "number",
	                                                     [PS_ID] = "id",
	                                                     [PS_WEIGHT] = "w" } };

static size_t
below(size_t bound)
{
	return ps_scale(ps_random(&seed), bound);
}

/* Rich in all that could be taken for the end of a cell or of a row. */
static void
draw_text(char *text, bool is_plain)
{
	static const char *const pieces[] = { "a",    "x7", "é",  "\"",   "\n",
		                              ",",    ";",  "\t", "\"\"", "\n1,2,3,4,5\n",
		                              "\",\"" };

	text[0] = '\0';
	for (size_t left = below(5), used = 0; left > 0; left--) {
		const char *piece = pieces[below(is_plain ? 3 : sizeof pieces / sizeof *pieces)];

		/* Blanks at the ends do not count. */
		if (*piece != '\t' || (used > 0 && left > 1 && text[used - 1] != '\t'))
			used +=
			    (size_t)sprintf(text + used, "%s%s", piece, *piece == '\t' ? "t" : "");
	}
}

static float
draw_float(void)
{
	uint32_t bits = (uint32_t)ps_random(&seed);
	float value;

	memcpy(&value, &bits, sizeof value);
	/* Numbers that are all large and close would have an offset. */
	return isfinite(value) && fabsf(value) < 1e7F && below(2) ? value : (float)below(10000000);
}

static void
write_text(FILE *file, const char *text, const char *line_end)
{
	bool quoted = strpbrk(text, "\"\n,;\t") || below(8) == 0;

	fputs(quoted ? "\"" : "", file);
	for (; *text; text++) {
		if (*text == '\n')
			fputs(line_end, file);
		else
			fprintf(file, *text == '"' ? "\"%c" : "%c", *text);
	}
	fputs(quoted ? "\"" : "", file);
}

/* The first rows are plain, and so give no warning of the others. */
static void
write_table(size_t count, size_t plain)
{
	const char *line_end = (const char *[]){ "\n", "\r\n", "\r" }[below(3)];
	char delimiter = ",;\t"[below(3)], number[PS_NUMBER_SIZE];
	FILE *file = fopen("table", "w");

	assert_non_null(file);
	fprintf(file, "text%cy%cnumber%cw%cid%s", delimiter, delimiter, delimiter, delimiter,
	        line_end);
	for (size_t i = 0; i < count; i++) {
		struct row *row = &rows[i];

		*row = (struct row){ .number = draw_float(),
			             .weight = (float)below(3),
			             .has_number = below(4) };
		draw_text(row->text, i < plain);
		draw_text(row->id, i < plain);
		ps_format_float(number, row->number);
		write_text(file, row->text, line_end);
		fprintf(file, "%c%zu%c%s%c%g%c", delimiter, i, delimiter,
		        row->has_number ? number : "", delimiter, row->weight, delimiter);
		write_text(file, row->id, line_end);
		fputs(line_end, file);
	}
	row_count = count;
	assert_int_equal(fclose(file), 0);
}

static void
check_row(const struct ps_block *b, uint32_t r)
{
	struct row *row;

	assert_in_range(b->labels[r], 0, row_count - 1);
	row = &rows[(size_t)b->labels[r]];
	row->seen++;
	assert_string_equal(ps_string_at(b->ids, r), row->id);
	assert_true(ps_block_weight(b, r) == row->weight);
	assert_int_equal(b->starts[r + 1] - b->starts[r], row->has_number + (row->text[0] != '\0'));
	for (uint32_t i = b->starts[r]; i < b->starts[r + 1]; i++) {
		uint64_t key = ps_key(b->positions[ps_block_index(b, i)]);

		if (b->fields && b->fields[i] == 1) {
			assert_int_equal(key, ps_hash("number", 6, 0));
			assert_true(ps_block_value(b, i) == row->number);
		} else {
			assert_int_equal(
			    key, ps_hash(row->text, strlen(row->text), ps_hash("text", 4, 0)));
			assert_string_equal(ps_string_at(b->names, ps_block_index(b, i)),
			                    row->text);
		}
	}
}

static struct ps_inputs *
open_inputs(const char *path)
{
	struct ps_inputs *inputs;

	assert_ok(ps_inputs_open(&inputs, (char *[]){ (char *)path }, 1, &options, &error));
	return inputs;
}

static void
check_parts(const char *path, uint32_t parts, bool shuffle)
{
	struct ps_prefetch_options reading = {
		.parts = parts, .passes = 1, .shuffle = shuffle, .wants = PS_WANT_NAMES
	};
	struct ps_inputs *inputs = open_inputs(path);

	for (; reading.part < parts; reading.part++) {
		const struct ps_batch *batch;
		enum ps_prefetch_status status;
		struct ps_prefetcher *prefetcher;

		assert_ok(ps_prefetch_open(&prefetcher, inputs, &reading, &error));
		while ((status = ps_prefetch_wait(prefetcher, &batch, &error)) ==
		       PS_PREFETCH_BATCH) {
			for (uint32_t r = 0; r < batch->block.rows; r++)
				check_row(&batch->block, r);
			ps_prefetch_release(prefetcher, batch);
		}
		assert_ok(status);
		ps_prefetch_close(prefetcher);
	}
	ps_inputs_free(inputs);
	for (size_t i = 0; i < row_count; rows[i++].seen = 0)
		assert_int_equal(rows[i].seen, 1);
}

static void
records_keep_every_value(void **state)
{
	(void)state;
	for (unsigned trial = 0; trial < 12; trial++) {
		char folder[PS_NUMBER_SIZE];
		struct ps_partition_options to = { .parts = 1,
			                           .folder = folder,
			                           .files = 1 + trial % 3 };
		struct ps_partition_summary summary;
		struct ps_inputs *inputs;

		seed = trial;
		ps_format_u64(folder, trial);
		write_table(1 + below(2500), 0);
		inputs = open_inputs("table");
		assert_ok(ps_partition(inputs, &to, &summary, &error));
		ps_inputs_free(inputs);
		check_parts(folder, 1 + trial % 4, trial % 2);
	}
}

/* With more parts than bytes, a cut falls on every byte. */
static void
any_split_gives_the_whole(void **state)
{
	(void)state;
	for (unsigned trial = 0; trial < 60; trial++) {
		seed = 100 + trial;
		write_table(1 + below(trial < 15 ? 8 : 200), 0);
		check_parts("table", trial < 15 ? 400 : 2 + (uint32_t)below(20), false);
	}
}

static void
line_breaks_may_first_come_late(void **state)
{
	(void)state;
	for (unsigned trial = 0; trial < 3; trial++) {
		seed = 200 + trial;
		write_table(MAX_ROWS, 5000);
		check_parts("table", 23, false);
		check_parts("table", 1, true);
	}
}

static void
write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

/* The schema of some text, alone or as it extends another, whose bytes it replaces. */
static struct ps_schema
schema_of(const char *text, struct ps_text_options given, struct ps_buffer *bytes)
{
	struct ps_schema schema = { 0 };
	struct ps_inputs *inputs;
	struct ps_bytes encoded;

	write_file("table", text);
	assert_ok(ps_inputs_open(&inputs, (char *[]){ "table" }, 1, &given, &error));
	assert_ok(bytes->size ? ps_inputs_extend_schema(inputs, ps_buffer_bytes(bytes), &error)
	                      : ps_inputs_infer_schema(inputs, &error));
	encoded = ps_inputs_encoded_schema(inputs);
	ps_buffer_set(bytes, encoded.data, encoded.size);
	ps_inputs_free(inputs);
	assert_ok(ps_schema_decode(&schema, ps_buffer_bytes(bytes), &error));
	return schema;
}

static const struct ps_column *
column_of(const struct ps_schema *schema, const char *name)
{
	return ps_schema_find(schema, ps_hash(name, strlen(name), 0));
}

static void
a_models_schema_is_extended(void **state)
{
	const char *day1 = "y,a,b,late\n1,p,u,\n0,q,v,\n";
	const char *day2 = "new;y;late;b;a;skip\n20240131;1;2,5;u;p;1\n20240133;0;1;v;q;2\n";
	struct ps_buffer bytes = { 0 }, first = { 0 };
	struct ps_schema old = schema_of(
	                     day1, (struct ps_text_options){ .columns[PS_CROSS] = "a:b" }, &bytes),
	                 now;

	(void)state;
	ps_buffer_set(&first, bytes.data, bytes.size);
	now = schema_of(day1, (struct ps_text_options){ 0 }, &bytes);
	assert_int_equal(bytes.size, first.size);
	assert_memory_equal(bytes.data, first.data, first.size);
	ps_schema_free(&now);

	now = schema_of(day2, (struct ps_text_options){ .columns[PS_IGNORED] = "skip" }, &bytes);
	assert_int_equal(now.fields, old.fields + 1);
	for (size_t field = 0; field < old.fields; field++)
		assert_int_equal(now.columns[field].key, old.columns[field].key);
	assert_int_equal(column_of(&old, "late")->kind, PS_OPEN);
	assert_int_equal(column_of(&now, "late")->kind, PS_NUMBER);
	assert_ptr_equal(column_of(&now, "new"), &now.columns[old.fields]);
	assert_true(column_of(&now, "new")->offset == 20240130);
	assert_int_equal(column_of(&now, "new")->number, 1);
	assert_int_equal(column_of(&now, "y")->number, 2);
	assert_int_equal(column_of(&now, "skip")->kind, PS_IGNORED);
	ps_schema_free(&now);

	now = schema_of(day2, (struct ps_text_options){ .only_categorical = true }, &first);
	assert_int_equal(now.count, old.count);
	ps_schema_free(&now);
	ps_schema_free(&old);
	ps_buffer_free(&bytes);
	ps_buffer_free(&first);
}

static void
records_and_version_1_are_extended_too(void **state)
{
	struct ps_partition_options to = { .parts = 1, .folder = "records", .files = 1 };
	struct ps_buffer bytes = { 0 };
	struct ps_schema schema =
	    schema_of("y,a\n1,p\n0,q\n", (struct ps_text_options){ 0 }, &bytes);
	struct ps_partition_summary summary;
	struct ps_inputs *inputs;

	(void)state;
	write_file("wider", "y,b,a\n1,2.5,p\n0,3,q\n");
	assert_ok(ps_inputs_open(&inputs, (char *[]){ "wider" }, 1, NULL, &error));
	assert_ok(ps_partition(inputs, &to, &summary, &error));
	ps_inputs_free(inputs);
	assert_ok(ps_inputs_open(&inputs, (char *[]){ "records" }, 1, NULL, &error));
	assert_ok(ps_inputs_extend_schema(inputs, ps_buffer_bytes(&bytes), &error));
	assert_string_equal(ps_inputs_schema(inputs)->columns[1].name, "b");
	assert_int_equal(ps_inputs_schema(inputs)->columns[1].kind, PS_NUMBER);
	ps_inputs_free(inputs);

	schema.is_v1 = true;
	ps_buffer_clear(&bytes);
	ps_schema_encode(&schema, &bytes);
	ps_schema_free(&schema);
	schema = schema_of("y,b,a\n1,2.5,p\n0,3,q\n", (struct ps_text_options){ 0 }, &bytes);
	assert_true(schema.is_v1);
	assert_int_equal(schema.fields, 2);
	ps_schema_free(&schema);
	ps_buffer_free(&bytes);
}

/* The pipe is silent, and stays open. */
static void
a_schema_without_columns_waits_for_nothing(void **state)
{
	struct test_pipe silent = open_pipe("");
	struct ps_inputs *inputs;

	(void)state;
	assert_ok(ps_inputs_open(&inputs, (char *[]){ silent.path }, 1, NULL, &error));
	assert_ok(ps_inputs_extend_schema(inputs, ps_bytes_of(NULL, 0), &error));
	assert_int_equal(ps_inputs_encoded_schema(inputs).size, 0);
	ps_inputs_free(inputs);
	close(silent.ends[0]);
	close(silent.ends[1]);
}

static void
words_are_the_same_in_any_case_and_composition(void **state)
{
	(void)state;
	assert_true(ps_same_word("STRASSE", "stra\u00dfe"));
	assert_true(ps_same_word("E\u0301t\u00c9", "\u00e9te\u0301"));
	assert_false(ps_same_word("ete", "\u00e9t\u00e9"));
	assert_false(ps_same_word("\xff", "\xfe"));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(records_keep_every_value),
		scratch_test(any_split_gives_the_whole),
		scratch_test(line_breaks_may_first_come_late),
		scratch_test(a_models_schema_is_extended),
		scratch_test(records_and_version_1_are_extended_too),
		scratch_test(a_schema_without_columns_waits_for_nothing),
		scratch_test(words_are_the_same_in_any_case_and_composition),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
