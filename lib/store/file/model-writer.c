#include <stdlib.h>

#include "io/output.h"
#include "io/source.h"
#include "store/file/model-format.h"

struct ps_model_writer {
	struct ps_output *output;
	uint64_t chain;
	bool failed; /* something was left out, so there can be no commit */
	struct ps_table_spec spec;
	struct last_key last_key;
	struct ps_buffer section; /* room for a head, then its body */
	size_t rows;              /* in it; their states follow a whole chunk's keys */
};

static struct ps_buffer *
begin_section(struct ps_model_writer *w)
{
	ps_buffer_clear(&w->section);
	ps_put_space(&w->section, sizeof(struct section_head));
	return &w->section;
}

static int
end_section(struct ps_model_writer *w, enum section_kind kind, struct ps_error *err)
{
	struct section_head *head = (void *)w->section.data;
	size_t size = w->section.size - sizeof *head;

	if (w->section.failed)
		return ps_fail_memory(err);
	*head = (struct section_head){ kind, (uint32_t)size, ps_hash(head + 1, size, 0), 0 };
	w->chain = head->head_sum = head_sum(head, w->chain);
	return ps_output_write(w->output, head, w->section.size, err);
}

static uint64_t *
chunk_keys(const struct ps_model_writer *w)
{
	return (uint64_t *)(w->section.data + sizeof(struct section_head));
}

static float *
chunk_states(const struct ps_model_writer *w)
{
	return (float *)(chunk_keys(w) + chunk_rows(&w->spec));
}

static int
write_chunk(struct ps_model_writer *w, struct ps_error *err)
{
	if (w->rows == 0)
		return 0;
	if (w->rows < chunk_rows(&w->spec))
		memmove(chunk_keys(w) + w->rows, chunk_states(w),
		        w->rows * ps_state_width(&w->spec) * sizeof(float));
	w->section.size = sizeof(struct section_head) + w->rows * row_size(&w->spec);
	w->rows = 0;
	return end_section(w, SECTION_ROWS, err);
}

static int
begin(struct ps_model_writer *w, const char *path, struct ps_bytes config, struct ps_error *err)
{
	const uint32_t version = MODEL_VERSION;

	if (config.size > MAX_CONFIG_SIZE)
		return ps_fail(err, "%s: a config of %zu bytes: a model holds at most %d",
		               ps_path_name(path), config.size, MAX_CONFIG_SIZE);
	if (ps_output_open(&w->output, path, err) < 0 ||
	    ps_output_write(w->output, MODEL_MAGIC, MAGIC_SIZE, err) < 0 ||
	    ps_output_write(w->output, &version, sizeof version, err) < 0)
		return -1;
	ps_put(begin_section(w), config.data, config.size);
	return end_section(w, SECTION_CONFIG, err);
}

int
ps_model_create(struct ps_model_writer **out, const char *path, struct ps_bytes config,
                struct ps_error *err)
{
	struct ps_model_writer *w = calloc(1, sizeof *w);

	*out = NULL;
	if (!w)
		return ps_fail_memory(err);
	if (begin(w, path, config, err) < 0) {
		ps_model_writer_free(w);
		return -1;
	}
	*out = w;
	return 0;
}

/* Each call counts as failed until it has got to its end. */
static int
begin_call(struct ps_model_writer *w, struct ps_error *err)
{
	if (w->failed)
		return ps_fail(err, "the model is incomplete after an earlier failure");
	w->failed = true;
	return 0;
}

int
ps_model_add_table(struct ps_model_writer *w, const struct ps_table_spec *spec,
                   struct ps_error *err)
{
	if (begin_call(w, err) < 0 || write_chunk(w, err) < 0)
		return -1;
	w->spec = *spec;
	w->last_key.started = false;
	ps_spec_encode(spec, begin_section(w));
	w->failed = end_section(w, SECTION_TABLE, err) < 0;
	return w->failed ? -1 : 0;
}

int
ps_model_add_rows(struct ps_model_writer *w, const uint64_t *keys, size_t count,
                  const float *states, struct ps_error *err)
{
	if (begin_call(w, err) < 0)
		return -1;
	if (!w->spec.rule)
		return ps_fail(err, "a model's rows must follow a table");
	if (!keys_ascend(&w->last_key, keys, count))
		return ps_fail(err, "table %s: a model's keys must ascend", w->spec.name);
	for (size_t at = 0, floats = ps_state_width(&w->spec), taken; at < count; at += taken) {
		size_t capacity = chunk_rows(&w->spec);

		if (w->rows == 0 && !ps_put_space(begin_section(w), capacity * row_size(&w->spec)))
			return ps_fail_memory(err);
		taken = PS_MIN(count - at, capacity - w->rows);
		memcpy(chunk_keys(w) + w->rows, keys + at, taken * sizeof *keys);
		memcpy(chunk_states(w) + w->rows * floats, states + at * floats,
		       taken * floats * sizeof *states);
		w->rows += taken;
		if (w->rows == capacity && write_chunk(w, err) < 0)
			return -1;
	}
	w->failed = false;
	return 0;
}

int
ps_model_commit(struct ps_model_writer *w, struct ps_error *err)
{
	if (begin_call(w, err) < 0 || write_chunk(w, err) < 0)
		return -1;
	begin_section(w);
	w->failed = end_section(w, SECTION_END, err) < 0 || ps_output_commit(w->output, err) < 0;
	return w->failed ? -1 : 0;
}

void
ps_model_writer_free(struct ps_model_writer *w)
{
	if (!w)
		return;
	ps_output_free(w->output);
	ps_buffer_free(&w->section);
	free(w);
}
