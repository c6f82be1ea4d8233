/* Writing a model with only what predictions need. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "client/kv/tables.h"
#include "io/source.h"
#include "learn/eval/eval.h"
#include "learn/eval/load.h"
#include "store/rule/rule.h"

struct exporter {
	struct ps_scorer scorer; /* for its config and tables; it holds no weights */
	struct ps_model_writer *writer;
	struct ps_table_spec spec; /* of the table that is being read */
	bool ignores_initial;      /* in predictions */
	float *weights, *initial;
	size_t capacity, initial_capacity;
	struct ps_error *err;
};

/* A rule that takes no gradients has no state but its row, and says what that means. */
static int
begin_table(struct exporter *e, size_t table)
{
	const struct ps_table_shape *shape = &e->scorer.model.shapes[table];
	struct ps_table_spec plain = e->spec;

	if (PS_RESERVE(e->initial, e->initial_capacity, plain.width) < 0)
		return ps_fail_memory(e->err);
	e->ignores_initial = shape->by_feature && !shape->admit;
	if (plain.rule->custom || plain.rule->default_rate != 0 || plain.rule->derive)
		plain.rule = &ps_rule_add;
	plain.rate = plain.l1 = plain.l2 = plain.init = 0;
	plain.seed = 0;
	plain.schedule = (struct ps_schedule){ 0 };
	plain.bounds = (struct ps_bounds){ 0 };
	return ps_model_add_table(e->writer, &plain, e->err);
}

/* Whether leaving the row out would change neither predictions nor where training starts from.  A
 * feature whose row is still at its initial weights counts for nothing, unless the row's table
 * admits keys by itself. */
static bool
is_needless(const struct exporter *e, uint64_t key, const float *row)
{
	if (e->spec.init == 0)
		return ps_row_is_zero(row, e->spec.width);
	ps_initial_weights(&e->spec, ps_position(key), e->initial);
	return e->ignores_initial && memcmp(row, e->initial, e->spec.width * sizeof *row) == 0;
}

static int
write_rows(void *context, const uint64_t *keys, size_t count, const float *weights)
{
	struct exporter *e = context;
	size_t width = e->spec.width;

	for (size_t first = 0, end = 0; first < count; first = ++end) {
		while (end < count && !is_needless(e, keys[end], weights + end * width))
			end++;
		if (ps_model_add_rows(e->writer, keys + first, end - first, weights + first * width,
		                      e->err) < 0)
			return 1;
	}
	return 0;
}

static int
copy_table(void *context, size_t table, struct ps_model_reader *reader,
           const struct ps_table_spec *spec, struct ps_error *err)
{
	struct exporter *e = context;
	const uint64_t *keys;
	const float *states;
	int64_t count;

	e->spec = *spec;
	if (begin_table(e, table) < 0)
		return -1;
	while ((count = ps_model_next_rows(reader, &keys, &states, err)) > 0) {
		if (PS_RESERVE(e->weights, e->capacity, (size_t)count * spec->width) < 0)
			return ps_fail_memory(err);
		ps_state_weights(spec, states, (size_t)count, e->weights);
		if (write_rows(e, keys, (size_t)count, e->weights) != 0)
			return -1;
	}
	return (int)count;
}

static int
export_file(struct exporter *e, const char *from, const char *path)
{
	struct ps_model_reader *reader;
	int status;

	if (ps_model_open(&reader, from, e->err) < 0)
		return -1;
	status = ps_model_create(&e->writer, path, ps_model_reader_config(reader), e->err);
	if (status == 0)
		status =
		    ps_scorer_read(&e->scorer, reader, ps_path_name(from), copy_table, e, e->err);
	ps_model_reader_free(reader);
	return status;
}

static int
export_live(struct exporter *e, struct ps_client *client, const char *path)
{
	const struct ps_model_spec *model = &e->scorer.model;
	const struct ps_buffer *config = &e->scorer.encoded_config;

	if (ps_scorer_attach(&e->scorer, client, e->err) < 0 ||
	    ps_model_create(&e->writer, path, ps_buffer_bytes(config), e->err) < 0)
		return -1;
	for (size_t t = 0; t < model->table_count; t++)
		if (ps_table_describe(client, model->tables[t], &e->spec, e->err) < 0 ||
		    begin_table(e, t) < 0 ||
		    ps_scan(client, model->tables[t], 0, UINT64_MAX, write_rows, e, e->err) != 0)
			return -1;
	return 0;
}

int
ps_export(const char *model, struct ps_client *client, const char *path, struct ps_error *err)
{
	struct exporter e = { .err = err };
	int status = model ? export_file(&e, model, path) : export_live(&e, client, path);

	if (status == 0)
		status = ps_model_commit(e.writer, err);
	ps_model_writer_free(e.writer);
	ps_scorer_free(&e.scorer);
	free(e.weights);
	free(e.initial);
	return status;
}
