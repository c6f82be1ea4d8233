#include "learn/score/scorer.h"

#include <stdlib.h>

#include "client/kv/fetch.h"
#include "client/kv/tables.h"
#include "io/source.h"

static int
keep_notes(struct ps_scorer *s, struct ps_bytes notes, struct ps_error *err)
{
	ps_buffer_set(&s->notes, notes.data, notes.size);
	if (s->notes.failed)
		return ps_fail_memory(err);
	return ps_model_spec_read(&s->blueprint, ps_buffer_bytes(&s->notes), err);
}

static size_t
table_named(const struct ps_model_spec *blueprint, const char *name)
{
	size_t t = 0;

	while (t < blueprint->table_count && strcmp(blueprint->shapes[t].name, name) != 0)
		t++;
	return t;
}

int
ps_scorer_read(struct ps_scorer *s, struct ps_model_reader *model, const char *name,
               ps_table_visitor *visit, void *context, struct ps_error *err)
{
	const struct ps_model_spec *blueprint = &s->blueprint;
	bool found[PS_MOST_TABLES] = { false };
	struct ps_table_spec spec;
	int more;

	if (keep_notes(s, ps_model_reader_config(model), err) < 0)
		return ps_fail_at(err, "%s", name);
	while ((more = ps_model_next_table(model, &spec, err)) > 0) {
		size_t t = table_named(blueprint, spec.name);

		if (t == blueprint->table_count)
			continue;
		if (found[t])
			return ps_fail(err, "%s: table %s is there twice", name, spec.name);
		if (ps_table_shape_check(&blueprint->shapes[t], spec.width, err) < 0)
			return ps_fail_at(err, "%s", name);
		if (visit(context, t, model, &spec, err) < 0)
			return -1;
		found[t] = true;
	}
	for (size_t t = 0; more == 0 && t < blueprint->table_count; t++)
		if (!found[t])
			return ps_fail(err, "%s: table %s is missing", name,
			               blueprint->shapes[t].name);
	return more;
}

static int
load_table(void *context, size_t table, struct ps_model_reader *model,
           const struct ps_table_spec *spec, struct ps_error *err)
{
	return ps_weights_load(&((struct ps_scorer *)context)->weights[table], model, spec, err);
}

int
ps_scorer_load(struct ps_scorer *s, const char *path, struct ps_error *err)
{
	struct ps_model_reader *model;
	int status;

	if (ps_model_open(&model, path, err) < 0)
		return -1;
	status = ps_scorer_read(s, model, ps_path_name(path), load_table, s, err);
	ps_model_reader_free(model);
	return status;
}

static int
fail_as_replaced(struct ps_error *err)
{
	return ps_fail(err,
	               "the cluster's model has been replaced; start again to use the new one");
}

int
ps_scorer_attach(struct ps_scorer *s, struct ps_client *client, struct ps_error *err)
{
	struct ps_bytes notes;

	if (ps_client_await_model_config(client, &notes, err) < 0)
		return -1;
	if (notes.size == 0)
		return ps_fail(err, "the cluster holds no model; train one there with ps-worker, "
		                    "or load one with ps-kv load");
	if (keep_notes(s, notes, err) < 0)
		return -1;
	s->client = client;
	if (ps_model_spec_open_tables(&s->blueprint, client, err) < 0)
		return -1;
	return ps_client_model_config_changed(client) ? fail_as_replaced(err) : 0;
}

void
ps_scorer_free(struct ps_scorer *s)
{
	for (size_t t = 0; t < PS_MOST_TABLES; t++)
		ps_weights_free(&s->weights[t]);
	ps_workspace_free(&s->work);
	ps_buffer_free(&s->notes);
}

/* The manager is asked, since a shard may have heard of it before this client. */
static bool
is_replaced(const struct ps_scorer *s)
{
	struct ps_error ignored;

	for (size_t t = 0; t < s->blueprint.table_count; t++) {
		int table = ps_table_open(s->client, s->blueprint.shapes[t].name, NULL, &ignored);

		if (table != s->blueprint.tables[t])
			return table >= 0;
	}
	return false;
}

static int
fetch_live(const struct ps_scorer *s, const struct ps_workspace *work, struct ps_error *err)
{
	struct ps_access accesses[PS_MOST_TABLES];

	for (size_t t = 0; t < s->blueprint.table_count; t++)
		accesses[t] =
		    (struct ps_access){ s->blueprint.tables[t], work->positions[t], work->counts[t],
			                work->operands.weights[t], false };
	if (ps_fetch(s->client, accesses, s->blueprint.table_count, err) == 0)
		return 0;
	return is_replaced(s) ? fail_as_replaced(err) : -1;
}

int
ps_scorer_fill(const struct ps_scorer *s, struct ps_workspace *work, const struct ps_block *block,
               struct ps_error *err)
{
	if (ps_workspace_prepare(work, &s->blueprint, block, err) < 0)
		return -1;
	if (s->client)
		return fetch_live(s, work, err);
	for (size_t t = 0; t < s->blueprint.table_count; t++)
		ps_weights_get(&s->weights[t], work->positions[t], work->counts[t],
		               work->operands.weights[t]);
	return 0;
}

int
ps_scorer_fetch(struct ps_scorer *s, const struct ps_block *block, struct ps_error *err)
{
	return ps_scorer_fill(s, &s->work, block, err);
}

/* Scoring has zeroed the rows that were never learned.  A value of 0 counts for nothing anyway. */
int64_t
ps_scorer_count_unseen(const struct ps_scorer *s)
{
	const struct ps_block *block = s->work.block;
	const float *values = s->work.operands.x.values;
	bool *is_unseen = malloc(block->keys + 1);
	size_t table = 0, width;
	int64_t count = 0;

	if (!is_unseen)
		return -1;
	while (!s->blueprint.shapes[table].by_feature)
		table++;
	width = s->blueprint.shapes[table].width;
	for (size_t k = 0; k < block->keys; k++)
		is_unseen[k] = ps_row_is_zero(s->work.operands.weights[table] + k * width, width) &&
		               !ps_weights_list_as_zero(&s->weights[table], block->positions[k]);
	for (uint32_t i = 0; i < block->entries; i++)
		count += is_unseen[ps_block_index(block, i)] && (!values || values[i] != 0);
	free(is_unseen);
	return count;
}
