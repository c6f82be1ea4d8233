/* Model files and their config, as ps-cat, ps-eval and ps-kv use them. */
#include "base/hash.h"
#include "client/embedded.h"
#include "client/kv/saver.h"
#include "data/print.h"
#include "fuzz.h"
#include "learn/eval/eval.h"
#include "learn/model/registry.h"

#define SPARSE_ROWS "1 1:1 2:0.5\n0 2:1e9 3:1\n"
#define TABLE_ROWS "y,a,b,c,w\nno,red,x,some words,1000\nyes,blue,z,,2\n"

enum {
	FIRST_SECTION = 12
};

/* The head of a section in formats/model.md. */
struct section {
	uint32_t kind, size;
	uint64_t body_checksum, checksum;
};

static void
mend_sections(struct ps_buffer *file)
{
	uint64_t seed = 0;
	struct section s;

	for (size_t at = FIRST_SECTION; at + sizeof s <= file->size; at += sizeof s + s.size) {
		size_t body = at + sizeof s;

		memcpy(&s, file->data + at, sizeof s);
		s.body_checksum = ps_hash(file->data + body, PS_MIN(s.size, file->size - body), 0);
		seed = s.checksum = ps_hash(&s, offsetof(struct section, checksum), seed);
		memcpy(file->data + at, &s, sizeof s);
	}
}

static int
list(const char *path, bool named)
{
	struct ps_dump_options options = { .named = named };
	struct ps_model_reader *model;
	struct ps_error error = { 0 };
	int status = ps_model_open(&model, path, &error);

	if (status == 0) {
		status = ps_dump_model(model, &options, sink, &error);
		ps_model_reader_free(model);
	}
	return checked(status, &error);
}

static void
score(const char *model, const char *rows)
{
	char *path = put_file(ROWS_FILE, bytes_of_text(rows));
	struct ps_eval_options options = { .model = model, .inputs = &path, .input_count = 1 };
	struct ps_error error = { 0 };
	struct ps_figures figures;

	if (checked(ps_print_predictions(&options, sink, &error), &error) == 0)
		checked(ps_evaluate(&options, &figures, sink, &error), &error);
}

static void
restore(const char *path)
{
	struct ps_error error = { 0 };
	struct ps_client *client;

	if (ps_embedded_open(&client, &error) < 0)
		violation("%s", error.text);
	checked(ps_saver_restore(client, path, ps_model_has_table, &error), &error);
	ps_disconnect(client);
}

void
fuzz_model(const char *name, struct ps_bytes input)
{
	struct ps_buffer file = { 0 };
	const char *path;

	(void)name;
	ps_buffer_set(&file, input.data, input.size);
	mend_sections(&file);
	path = put_file(MODEL_FILE, ps_buffer_bytes(&file));
	ps_buffer_free(&file);
	score(path, SPARSE_ROWS);
	score(path, TABLE_ROWS);
	if (list(path, input.size % 2) == 0 && input.size % 4 == 0)
		restore(path);
}

static void
read_by_schema(struct ps_bytes schema)
{
	char *path = put_file(ROWS_FILE, bytes_of_text(TABLE_ROWS));
	struct ps_text_options options = { .is_new_data = true };
	struct ps_error error = { 0 };
	struct ps_inputs *inputs;

	if (ps_inputs_open(&inputs, &path, 1, &options, &error) < 0)
		violation("%s", error.text);
	if (checked(ps_inputs_set_schema(inputs, schema, true, &error), &error) == 0)
		checked(ps_print_rows(inputs, true, sink, &error), &error);
	ps_inputs_free(inputs);
}

void
fuzz_config(const char *name, struct ps_bytes input)
{
	static struct ps_model_spec first, second;
	struct ps_buffer again = { 0 };
	struct ps_error error = { 0 };

	(void)name;
	if (checked(ps_model_spec_read(&first, input, &error), &error) < 0)
		return;
	if (ps_config_encode(&first.config, &again, &error) < 0 ||
	    ps_model_spec_read(&second, ps_buffer_bytes(&again), &error) < 0)
		violation("a config that was read cannot be written and read again: %s",
		          error.text);
	ps_buffer_free(&again);
	read_by_schema(first.config.schema);
}
