#include "learn/eval/load.h"

#include "client/kv/tables.h"
#include "io/source.h"
#include "learn/model/registry.h"

static int
keep_config(struct ps_scorer *s, struct ps_bytes config, struct ps_error *err)
{
	ps_buffer_set(&s->encoded_config, config.data, config.size);
	if (s->encoded_config.failed)
		return ps_fail_memory(err);
	return ps_model_spec_read(&s->model, ps_buffer_bytes(&s->encoded_config), err);
}

int
ps_scorer_read(struct ps_scorer *s, struct ps_model_reader *reader, const char *name,
               ps_table_visitor *visit, void *context, struct ps_error *err)
{
	const struct ps_model_spec *model = &s->model;
	bool found[PS_MAX_TABLES] = { false };
	struct ps_table_spec spec;
	int more;

	if (keep_config(s, ps_model_reader_config(reader), err) < 0)
		return ps_fail_at(err, "%s", name);
	while ((more = ps_model_next_table(reader, &spec, err)) > 0) {
		size_t t = ps_model_spec_find(model, spec.name);

		if (t == model->table_count)
			continue;
		if (found[t])
			return ps_fail(err, "%s: table %s is there twice", name, spec.name);
		if (ps_table_shape_check(&model->shapes[t], spec.width, err) < 0)
			return ps_fail_at(err, "%s", name);
		if (visit(context, t, reader, &spec, err) < 0)
			return -1;
		found[t] = true;
	}
	for (size_t t = 0; more == 0 && t < model->table_count; t++)
		if (!found[t])
			return ps_fail(err, "%s: table %s is missing", name, model->shapes[t].name);
	return more;
}

static int
load_table(void *context, size_t table, struct ps_model_reader *reader,
           const struct ps_table_spec *spec, struct ps_error *err)
{
	return ps_weights_load(&((struct ps_scorer *)context)->weights[table], reader, spec, err);
}

int
ps_scorer_load(struct ps_scorer *s, const char *path, struct ps_error *err)
{
	struct ps_model_reader *reader;
	int status;

	if (ps_model_open(&reader, path, err) < 0)
		return -1;
	status = ps_scorer_read(s, reader, ps_path_name(path), load_table, s, err);
	ps_model_reader_free(reader);
	return status;
}

int
ps_scorer_attach(struct ps_scorer *s, struct ps_client *client, struct ps_error *err)
{
	struct ps_bytes config;

	if (ps_client_await_model_config(client, &config, err) < 0)
		return -1;
	if (config.size == 0)
		return ps_fail(err, "the cluster holds no model; train one there with ps-worker, "
		                    "or load one with ps-kv load");
	if (keep_config(s, config, err) < 0)
		return -1;
	s->client = client;
	if (ps_model_spec_open_tables(&s->model, client, err) < 0)
		return -1;
	return ps_client_model_config_changed(client) ? ps_scorer_fail_replaced(err) : 0;
}
