#include "client/kv/saver.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "client/kv/tables.h"
#include "compute/simd.h"

struct saver {
	struct ps_model_writer *writer;
	struct ps_table_spec spec;
	bool finite_only;
	struct ps_error *err;
	struct ps_error rows_error; /* set on another thread */
};

static int
require_finite(struct saver *saver, const uint64_t *keys, size_t count, const float *states)
{
	size_t width = ps_state_width(&saver->spec), at = 0;

	if (ps_all_finite(states, count * width))
		return 0;
	while (isfinite(states[at]))
		at++;
	return ps_fail(&saver->rows_error,
	               "table %s, key %" PRIu64 ": a value is not finite; "
	               "try a smaller --rate, or scale the input",
	               saver->spec.name, keys[at / width]);
}

static int
save_rows(void *context, const uint64_t *keys, size_t count, const float *states)
{
	struct saver *saver = context;

	if (saver->finite_only && require_finite(saver, keys, count, states) < 0)
		return 1;
	return ps_model_add_rows(saver->writer, keys, count, states, &saver->rows_error) < 0;
}

static int
save_table(struct ps_client *client, int table, int source, struct saver *saver)
{
	int status;

	if (table < 0 || ps_table_describe(client, table, &saver->spec, saver->err) < 0 ||
	    ps_model_add_table(saver->writer, &saver->spec, saver->err) < 0)
		return -1;
	status =
	    ps_scan_in_background(client, source ? source : table, save_rows, saver, saver->err);
	if (status > 0)
		*saver->err = saver->rows_error;
	return status ? -1 : 0;
}

static int
save_every_table(struct ps_client *client, struct saver *saver)
{
	int *tables, result = 0, count = ps_table_list(client, &tables, saver->err);

	if (count < 0)
		return -1;
	for (int i = 0; i < count && result == 0; i++)
		result = save_table(client, tables[i], 0, saver);
	free(tables);
	return result;
}

int
ps_saver_save(struct ps_client *client, const struct ps_save_request *request, struct ps_error *err)
{
	struct saver saver = { .finite_only = request->finite_only, .err = err };
	int result = ps_model_create(&saver.writer, request->path, request->model_config, err);

	if (result == 0 && !request->tables)
		result = save_every_table(client, &saver);
	for (size_t i = 0; result == 0 && request->tables && i < request->table_count; i++)
		result = save_table(client, ps_table_open(client, request->tables[i], NULL, err),
		                    request->sources ? request->sources[i] : 0, &saver);
	if (result == 0 && request->is_outdated && request->is_outdated(client))
		result = 1;
	if (result == 0)
		result = ps_model_commit(saver.writer, err);
	ps_model_writer_free(saver.writer);
	return result;
}

/* A model's states as those of another spec; NULL when memory runs out. */
static const float *
convert(const struct ps_table_spec *from, const float *states, size_t count,
        const struct ps_table_spec *to, struct ps_buffer *scratch)
{
	size_t from_width = ps_state_width(from), to_width = ps_state_width(to);
	float *converted;

	if (from->rule == to->rule && from->rate == to->rate && from_width == to_width &&
	    ps_state_rule_width(from) == ps_state_rule_width(to))
		return states;
	converted = ps_buffer_zeros(scratch, count * to_width * sizeof *converted);
	for (size_t i = 0; converted && i < count; i++)
		ps_state_convert(from, states + i * from_width, to, converted + i * to_width);
	return converted;
}

/* One batch of rows travels while the next is read. */
static int
fill_table(struct ps_client *client, int table, struct ps_model_reader *model,
           const struct ps_table_spec *stored, const struct ps_table_spec *wanted,
           struct ps_error *err)
{
	struct ps_buffer scratch = { 0 };
	const uint64_t *keys;
	const float *states;
	int64_t count, ticket = 0;

	if (table < 0)
		return -1;
	if (ps_spec_values(stored) != ps_spec_values(wanted))
		return ps_fail(err,
		               "table %s has rows of %" PRIu32
		               " weights in the model, and of %" PRIu32 " here",
		               stored->name, ps_spec_values(stored), ps_spec_values(wanted));
	while (ticket >= 0 && (count = ps_model_next_rows(model, &keys, &states, err)) > 0) {
		if (ps_wait(client, ticket, err) < 0)
			ticket = -1;
		else if (!(states = convert(stored, states, (size_t)count, wanted, &scratch)))
			ticket = ps_fail_memory(err);
		else
			ticket = ps_put_states(client, table, keys, (size_t)count, states, err);
	}
	ps_buffer_free(&scratch);
	return count < 0 ? -1 : ps_wait(client, ticket, err);
}

static int
load_tables(struct ps_client *client, struct ps_model_reader *model, ps_table_test *is_trained,
            struct ps_error *err)
{
	struct ps_table_spec stored, spec;
	int found;

	while ((found = ps_model_next_table(model, &stored, err)) > 0) {
		bool of_model = is_trained(ps_model_reader_config(model), stored.name);

		spec = stored;
		if (!of_model)
			ps_spec_use_doubles(&spec);
		if (fill_table(client, ps_table_stage(client, &spec, of_model, err), model, &stored,
		               &spec, err) < 0)
			return -1;
	}
	return found;
}

int
ps_saver_load_into(struct ps_client *client, struct ps_model_reader *model,
                   const struct ps_table_spec *specs, size_t count, struct ps_error *err)
{
	struct ps_table_spec stored;
	int found;

	for (size_t i = 0; i < count; i++)
		if (ps_table_stage(client, &specs[i], true, err) < 0)
			return -1;
	while ((found = ps_model_next_table(model, &stored, err)) > 0)
		for (size_t i = 0; i < count; i++)
			if (strcmp(specs[i].name, stored.name) == 0 &&
			    fill_table(client, ps_table_open(client, stored.name, NULL, err), model,
			               &stored, &specs[i], err) < 0)
				return -1;
	return found;
}

int
ps_saver_backup(struct ps_client *client, const char *path, struct ps_error *err)
{
	struct ps_save_request request = { .path = path,
		                           .is_outdated = ps_client_model_config_changed };
	struct ps_buffer model_config = { 0 };
	int result;

	if (ps_client_get_model_config(client, &request.model_config, err) < 0)
		return -1;
	ps_buffer_set(&model_config, request.model_config.data, request.model_config.size);
	request.model_config = ps_buffer_bytes(&model_config);
	result = model_config.failed ? ps_fail_memory(err) : ps_saver_save(client, &request, err);
	ps_buffer_free(&model_config);
	return result > 0
	           ? ps_fail(err, "%s: not written: the cluster's model was replaced meanwhile",
	                     path)
	           : result;
}

int
ps_saver_restore(struct ps_client *client, const char *path, ps_table_test *is_trained,
                 struct ps_error *err)
{
	struct ps_model_reader *model;
	int result;

	if (ps_model_open(&model, path, err) < 0)
		return -1;
	result = load_tables(client, model, is_trained, err);
	if (result == 0)
		result = ps_tables_publish_staged(client, ps_model_reader_config(model), err);
	if (result < 0)
		ps_tables_drop_staged(client);
	ps_model_reader_free(model);
	return result;
}
