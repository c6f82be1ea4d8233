/* Model files: the committed one of each version, round trips, and damage. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include "../spec.h"
#include "io/local/descriptor.h"
#include "io/output.h"
#include "store/file/model-format.h"

#define FIXTURE "test/fixtures/tables-v1.psm"

/* What the fixture holds.  It was written from formats/model.md, not by the library. */
static const struct table {
	const char *name, *rule;
	uint32_t width, count;
	uint64_t keys[2];
	float states[8], weights[4];
} tables[] = {
	{ "counts", "add", 2, 2, { 0, UINT64_MAX }, { 1, 2, 3, -4 }, { 1, 2, 3, -4 } },
	{ "empty", "sgd rate=0.5 init=0.25 seed=7", 1, 0, { 0 }, { 0 }, { 0 } },
	{ "v", "adagrad", 2, 1, { 5 }, { 0.5F, -0.25F, 4, 9 }, { 0.5F, -0.25F } },
	{ "w", "ftrl rate=0.5 l1=1 l2=2", 1, 2, { 3, 9 }, { -5, 2, 0.5F, 1 }, { 0.5F, 0 } },
	{ "layer", "adam", 2, 1, { 1 }, { 1, 2, 0.5F, 0.25F, 4, 8, 0.1F, 0.001F }, { 1, 2 } },
};

static char path[4096];
static struct ps_error err;

#define ok(call)                                                                                   \
	do {                                                                                       \
		if ((call) < 0)                                                                    \
			fail_msg("%s", err.text);                                                  \
	} while (0)

static int
make_file(void **state)
{
	const char *folder = getenv("TMPDIR");

	(void)state;
	snprintf(path, sizeof path, "%s/model-XXXXXX", folder ? folder : "/tmp");
	return close(mkstemp(path));
}

static int
remove_file(void **state)
{
	(void)state;
	return unlink(path);
}

static struct ps_buffer
load(const char *name)
{
	struct ps_buffer bytes = { 0 };

	assert_int_equal(ps_file_load(name, &bytes, &err), 1);
	return bytes;
}

/* Also frees expected. */
static void
assert_file_holds(struct ps_buffer expected)
{
	struct ps_buffer bytes = load(path);

	assert_int_equal(bytes.size, expected.size);
	assert_int_equal(memcmp(bytes.data, expected.data, bytes.size), 0);
	ps_buffer_free(&bytes);
	ps_buffer_free(&expected);
}

static void
read_table(struct ps_model_reader *r, const struct table *t)
{
	struct ps_table_spec spec, expected;
	const uint64_t *keys;
	const float *states;
	float weights[4];

	assert_int_equal(ps_model_next_table(r, &spec, &err), 1);
	ok(ps_spec_parse(&expected, t->name, t->width, t->rule, &err));
	assert_true(specs_equal(&spec, &expected));
	assert_int_equal(ps_model_next_rows(r, &keys, &states, &err), t->count);
	if (t->count) {
		assert_memory_equal(keys, t->keys, t->count * sizeof *keys);
		assert_memory_equal(states, t->states, t->count * ps_state_width(&spec) * 4);
		ps_state_weights(&spec, states, t->count, weights);
		assert_memory_equal(weights, t->weights, sizeof *weights * t->count * t->width);
	}
	assert_int_equal(ps_model_next_rows(r, &keys, &states, &err), 0);
}

static void
version_1_is_read(void **state)
{
	struct ps_model_reader *r;
	struct ps_table_spec spec;

	(void)state;
	ok(ps_model_open(&r, FIXTURE, &err));
	for (size_t i = 0; i < PS_COUNT(tables); i++)
		read_table(r, &tables[i]);
	assert_int_equal(ps_model_next_table(r, &spec, &err), 0);
	assert_int_equal(ps_model_next_table(r, &spec, &err), 0);
	assert_int_equal(ps_model_reader_config(r).size, 5);
	assert_memory_equal(ps_model_reader_config(r).data, "notes", 5);
	ps_model_reader_free(r);
}

static struct ps_model_writer *
write_tables(void)
{
	struct ps_model_writer *w;
	struct ps_table_spec spec;

	ok(ps_model_create(&w, path, ps_bytes_of("notes", 5), &err));
	for (const struct table *t = tables; t < tables + PS_COUNT(tables); t++) {
		ok(ps_spec_parse(&spec, t->name, t->width, t->rule, &err));
		ok(ps_model_add_table(w, &spec, &err));
		ok(ps_model_add_rows(w, t->keys, t->count, t->states, &err));
	}
	return w;
}

static void
the_writer_gives_the_same_bytes_and_only_whole(void **state)
{
	struct ps_model_writer *w = write_tables();

	(void)state;
	ok(ps_model_commit(w, &err));
	ps_model_writer_free(w);
	assert_file_holds(load(FIXTURE));

	w = write_tables();
	assert_int_equal(ps_model_add_rows(w, tables[4].keys, 1, tables[4].states, &err), -1);
	assert_string_equal(err.text, "table layer: a model's keys must ascend");
	assert_int_equal(ps_model_commit(w, &err), -1);
	ps_model_writer_free(w);
	assert_file_holds(load(FIXTURE));
}

static void
write_in_cuts(uint32_t width, const uint64_t *keys, size_t count, const float *states, size_t cut)
{
	struct ps_model_writer *w;
	struct ps_table_spec spec;

	ok(ps_model_create(&w, path, ps_bytes_of(NULL, 0), &err));
	ok(ps_spec_parse(&spec, "t", width, "add", &err));
	ok(ps_model_add_table(w, &spec, &err));
	for (size_t at = 0; at < count; at += cut)
		ok(ps_model_add_rows(w, keys + at, PS_MIN(cut, count - at), states + at * width,
		                     &err));
	ok(ps_model_commit(w, &err));
	ps_model_writer_free(w);
}

static void
read_back(uint32_t width, const uint64_t *keys, size_t count, const float *states)
{
	struct ps_model_reader *r;
	struct ps_table_spec spec;
	const uint64_t *read_keys;
	const float *read_states;
	size_t at = 0, chunks = 0;

	ok(ps_model_open(&r, path, &err));
	assert_int_equal(ps_model_next_table(r, &spec, &err), 1);
	for (int64_t n; (n = ps_model_next_rows(r, &read_keys, &read_states, &err)); at += n) {
		assert_in_range(n, 1, count - at);
		assert_memory_equal(read_keys, keys + at, n * sizeof *keys);
		assert_memory_equal(read_states, states + at * width, n * width * sizeof *states);
		chunks++;
	}
	assert_int_equal(at, count);
	assert_true(chunks > 1);
	assert_int_equal(ps_model_next_table(r, &spec, &err), 0);
	ps_model_reader_free(r);
}

static void
chunks_do_not_depend_on_the_calls(void **state)
{
	static const uint32_t widths[] = { 3, 100000 };
	static uint64_t keys[100000];
	static float states[300000];

	(void)state;
	for (size_t i = 0; i < PS_COUNT(states); i++) {
		keys[i / 3] = i * i;
		states[i] = (float)i;
	}
	for (size_t i = 0; i < PS_COUNT(widths); i++) {
		size_t count = PS_COUNT(states) / widths[i];
		struct ps_buffer whole;

		write_in_cuts(widths[i], keys, count, states, count);
		whole = load(path);
		write_in_cuts(widths[i], keys, count, states, 1 + count / 77);
		assert_file_holds(whole);
		read_back(widths[i], keys, count, states);
	}
}

/* The reader only skips from table to table, so skipped rows must be checked too. */
static void
assert_refused(const void *data, size_t size, const char *cause)
{
	struct ps_model_reader *r;
	struct ps_table_spec spec;
	int status;

	ok(ps_file_replace(path, data, size, false, &err));
	status = ps_model_open(&r, path, &err) < 0 ? -1 : 1;
	while (status > 0)
		status = ps_model_next_table(r, &spec, &err);
	ps_model_reader_free(r);
	assert_int_equal(status, -1);
	if (!strstr(err.text, path) || !strstr(err.text, ": byte ") || !strstr(err.text, cause))
		fail_msg("expected the file, a byte and \"%s\" in \"%s\"", cause, err.text);
}

static void
every_cut_and_every_flipped_byte_is_refused(void **state)
{
	struct ps_buffer bytes = load(FIXTURE);
	char cause[64];

	(void)state;
	for (size_t at = 0; at < bytes.size; at++) {
		snprintf(cause, sizeof cause, "byte %zu: %s", at, at ? "truncated" : "not a model");
		assert_refused(bytes.data, at, cause);
		assert_int_equal(ps_model_recognise(bytes.data, at), at >= 8);
		bytes.data[at] ^= 1 << at % 8;
		assert_refused(bytes.data, bytes.size,
		               at < 8    ? "not a model"
		               : at < 12 ? "version"
		                         : "damaged");
		bytes.data[at] ^= 1 << at % 8;
	}
	ps_put_u8(&bytes, 0);
	assert_refused(bytes.data, bytes.size, "after the model's end marker");
	bytes.data[8] = 2;
	assert_refused(bytes.data, bytes.size, "version 2 is too new");
	assert_refused("1 2:0.5\n0 3:1\n", 14, "not a model");
	ps_buffer_free(&bytes);
}

/* A letter for each section: the config (N), Table, Rows, End, Unknown, a table with a byte too
 * many (t), rows with one too few (r).  A minus drops the section before it.  All checksums are
 * right. */
static struct ps_buffer
forge(const char *letters)
{
	struct ps_buffer file = { 0 }, body = { 0 };
	struct ps_table_spec spec;
	uint64_t chain = 0;

	ok(ps_spec_parse(&spec, "t", 2, "add", &err));
	ps_put(&file, MODEL_MAGIC "\1\0\0\0", MAGIC_SIZE + 4);
	for (const char *c = letters; *c; c += c[1] == '-' ? 2 : 1) {
		static const char kinds[] = "UNTREUUtr";
		struct section_head head = { .kind = (strchr(kinds, *c) - kinds) % 5 };

		ps_buffer_clear(&body);
		if (head.kind == SECTION_TABLE)
			ps_spec_encode(&spec, &body);
		ps_put(&body, "key.....state...", *c == 'R' ? 16 : *c == 'r' ? 15 : *c == 't');
		head.size = body.size;
		head.body_sum = ps_hash(body.data, body.size, 0);
		chain = head.head_sum = head_sum(&head, chain);
		if (c[1] != '-') {
			ps_put(&file, &head, sizeof head);
			ps_put(&file, body.data, body.size);
		}
	}
	ps_buffer_free(&body);
	return file;
}

static void
sections_out_of_place_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "TRE", "byte 12: malformed: no section of kind 2" },
		{ "E", "no section of kind 4" },
		{ "NNE", "no section of kind 1" },
		{ "NRE", "no section of kind 3" },
		{ "NTUE", "no section of kind 0" },
		{ "NTrE", "kind 3 and 15 bytes" },
		{ "NtE", "malformed table description" },
		{ "NTRRE", "the keys of table t do not ascend" },
		{ "NTR-E", "damaged" },
	};

	(void)state;
	for (size_t i = 0; i < PS_COUNT(cases); i++) {
		struct ps_buffer file = forge(cases[i][0]);

		assert_refused(file.data, file.size, cases[i][1]);
		ps_buffer_free(&file);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_is_read),
		cmocka_unit_test(the_writer_gives_the_same_bytes_and_only_whole),
		cmocka_unit_test(chunks_do_not_depend_on_the_calls),
		cmocka_unit_test(every_cut_and_every_flipped_byte_is_refused),
		cmocka_unit_test(sections_out_of_place_are_refused),
	};

	return cmocka_run_group_tests(tests, make_file, remove_file);
}
