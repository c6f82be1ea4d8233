#include <inttypes.h>
#include <stdlib.h>

#include "io/stream.h"
#include "store/file/model-format.h"

struct ps_model_reader {
	struct ps_stream *stream;
	struct ps_buffer config, body;
	struct section_head head; /* of the section in body */
	uint64_t head_offset;
	bool is_pending; /* the caller has yet to get that section */
	struct ps_table_spec spec;
	struct last_key last_key;
};

#define fail_at_byte(r, offset, err, ...)                                                          \
	((void)ps_fail(err, __VA_ARGS__),                                                          \
	 ps_fail_at(err, "%s: byte %" PRIu64, ps_stream_name((r)->stream), (uint64_t)(offset)))

bool
ps_model_recognise(const void *head, size_t size)
{
	return size >= MAGIC_SIZE && memcmp(head, MODEL_MAGIC, MAGIC_SIZE) == 0;
}

static int
read_exactly(struct ps_model_reader *r, void *data, size_t size, struct ps_error *err)
{
	ssize_t got = ps_stream_read(r->stream, data, size, err);

	if (got < 0)
		return -1;
	if ((size_t)got < size)
		return fail_at_byte(r, ps_stream_offset(r->stream), err,
		                    "truncated: the model ends before its end marker");
	return 0;
}

/* Memory grows as the bytes arrive, since the head's size may be false. */
static int
read_body(struct ps_model_reader *r, struct ps_error *err)
{
	ps_buffer_clear(&r->body);
	while (r->body.size < r->head.size) {
		size_t size = PS_MIN(r->head.size - r->body.size, CHUNK_SIZE);
		void *space = ps_put_space(&r->body, size);

		if (!space)
			return ps_fail_memory(err);
		if (read_exactly(r, space, size, err) < 0)
			return -1;
	}
	if (ps_hash(r->body.data, r->body.size, 0) != r->head.body_sum)
		return fail_at_byte(r, r->head_offset + sizeof r->head, err,
		                    "damaged: wrong checksum for the %zu bytes from here",
		                    r->body.size);
	return 0;
}

/* Whether the head's kind and size may follow a section of kind previous, or 0 for none. */
static bool
head_is_valid(const struct ps_model_reader *r, uint32_t previous)
{
	switch (r->head.kind) {
	case SECTION_CONFIG:
		return !previous && r->head.size <= MAX_CONFIG_SIZE;
	case SECTION_TABLE:
		return previous && r->head.size <= CHUNK_SIZE;
	case SECTION_ROWS:
		return r->spec.rule && r->head.size > 0 && r->head.size % row_size(&r->spec) == 0 &&
		       r->head.size / row_size(&r->spec) <= chunk_rows(&r->spec);
	case SECTION_END:
		return previous && r->head.size == 0;
	default:
		return false;
	}
}

static int
expect_end(struct ps_model_reader *r, struct ps_error *err)
{
	struct ps_bytes more;

	if (ps_stream_peek(r->stream, 1, &more, err) < 0)
		return -1;
	if (more.size)
		return fail_at_byte(r, ps_stream_offset(r->stream), err,
		                    "data after the model's end marker");
	return 0;
}

/* Read a section unless one is pending.  The end marker stays pending. */
static int
fetch_section(struct ps_model_reader *r, struct ps_error *err)
{
	struct section_head previous = r->head;

	if (r->is_pending)
		return 0;
	r->head_offset = ps_stream_offset(r->stream);
	if (read_exactly(r, &r->head, sizeof r->head, err) < 0)
		return -1;
	if (r->head.head_sum != head_sum(&r->head, previous.head_sum))
		return fail_at_byte(r, r->head_offset, err,
		                    "damaged: wrong checksum for a section's head");
	if (!head_is_valid(r, previous.kind))
		return fail_at_byte(r, r->head_offset, err,
		                    "malformed: no section of kind %" PRIu32 " and %" PRIu32
		                    " bytes belongs here",
		                    r->head.kind, r->head.size);
	if (read_body(r, err) < 0 || (r->head.kind == SECTION_END && expect_end(r, err) < 0))
		return -1;
	r->is_pending = true;
	return 0;
}

static int
read_start(struct ps_model_reader *r, struct ps_error *err)
{
	char magic[MAGIC_SIZE];
	ssize_t got = ps_stream_read(r->stream, magic, sizeof magic, err);
	uint32_t version;

	if (got < 0)
		return -1;
	if (got == 0 || memcmp(magic, MODEL_MAGIC, (size_t)got) != 0)
		return fail_at_byte(r, 0, err, "not a model: %s",
		                    got ? "expected a file from ps-worker -o or ps-kv save"
		                        : "the file is empty");
	if (read_exactly(r, &version, sizeof version, err) < 0)
		return -1;
	if (version != MODEL_VERSION)
		return fail_at_byte(r, MAGIC_SIZE, err,
		                    "model format version %" PRIu32
		                    " is %s: this program reads version %d",
		                    version, version ? "too new" : "not valid", MODEL_VERSION);
	if (fetch_section(r, err) < 0)
		return -1;
	r->config = r->body;
	r->body = (struct ps_buffer){ 0 };
	r->is_pending = false;
	return 0;
}

int
ps_model_open_stream(struct ps_model_reader **out, struct ps_stream *stream, struct ps_error *err)
{
	struct ps_model_reader *r = calloc(1, sizeof *r);

	*out = NULL;
	if (!r) {
		ps_stream_close(stream);
		return ps_fail_memory(err);
	}
	r->stream = stream;
	if (read_start(r, err) < 0) {
		ps_model_reader_free(r);
		return -1;
	}
	*out = r;
	return 0;
}

int
ps_model_open(struct ps_model_reader **out, const char *path, struct ps_error *err)
{
	struct ps_stream *stream;

	*out = NULL;
	if (ps_stream_open(&stream, path, err) < 0)
		return -1;
	return ps_model_open_stream(out, stream, err);
}

struct ps_bytes
ps_model_reader_config(const struct ps_model_reader *r)
{
	return ps_buffer_bytes(&r->config);
}

int64_t
ps_model_next_rows(struct ps_model_reader *r, const uint64_t **keys, const float **states,
                   struct ps_error *err)
{
	size_t count;

	if (fetch_section(r, err) < 0)
		return -1;
	if (r->head.kind != SECTION_ROWS)
		return 0;
	count = r->body.size / row_size(&r->spec);
	*keys = (const uint64_t *)r->body.data;
	*states = (const float *)(*keys + count);
	if (!keys_ascend(&r->last_key, *keys, count))
		return fail_at_byte(r, r->head_offset, err,
		                    "malformed: the keys of table %s do not ascend", r->spec.name);
	r->is_pending = false;
	return (int64_t)count;
}

int
ps_model_next_table(struct ps_model_reader *r, struct ps_table_spec *spec, struct ps_error *err)
{
	const uint64_t *keys;
	const float *states;
	struct ps_bytes in;
	int64_t skipped;

	while ((skipped = ps_model_next_rows(r, &keys, &states, err)) > 0)
		continue;
	if (skipped < 0)
		return -1;
	if (r->head.kind == SECTION_END)
		return 0;
	in = ps_buffer_bytes(&r->body);
	if (ps_spec_decode(&r->spec, &in, err) < 0)
		return fail_at_byte(r, r->head_offset, err, "%s", err->text);
	if (!ps_bytes_done(&in))
		return fail_at_byte(r, r->head_offset, err, "malformed table description");
	r->is_pending = r->last_key.started = false;
	*spec = r->spec;
	return 1;
}

void
ps_model_reader_free(struct ps_model_reader *r)
{
	if (!r)
		return;
	ps_stream_close(r->stream);
	ps_buffer_free(&r->config);
	ps_buffer_free(&r->body);
	free(r);
}
