/* Sending every worker's rows to the leader.  They go through a table, since the manager stores all
 * that passes through it. */
#include <stdlib.h>

#include "client/kv/tables.h"
#include "data/record/localize.h"
#include "learn/tune/tune.h"

enum {
	WIDTH = 1024,
	BYTES_PER_FLOAT = 3, /* as a whole number, which it holds exactly */
	ROW_BYTES = WIDTH * BYTES_PER_FLOAT,
	WORKER_SHIFT = 32
};

static const char name[] = "solver/rows";

/* A blob, and then zeros to the end of a table's row. */
static int
encode(const struct ps_sparse *rows, struct ps_buffer *out, struct ps_error *err)
{
	struct ps_block_buffer packed = { 0 };
	struct ps_buffer scratch = { 0 };
	int status = ps_localize_block(&packed, rows, &scratch, err);

	ps_put_blob(out, packed.bytes.data, packed.bytes.size);
	while (out->size % ROW_BYTES && !out->failed)
		ps_put_u8(out, 0);
	ps_buffer_free(&packed.bytes);
	ps_buffer_free(&scratch);
	return status == 0 && out->failed ? ps_fail_memory(err) : status;
}

static int
put_bytes(struct ps_trainer *t, int table, const struct ps_buffer *bytes, struct ps_error *err)
{
	size_t count = bytes->size / ROW_BYTES;
	uint64_t *keys = malloc(count * (sizeof *keys + WIDTH * sizeof(float)) + 1);
	float *values = (float *)(keys + count);
	int64_t ticket;

	if (!keys)
		return ps_fail_memory(err);
	for (size_t i = 0; i < count; i++)
		keys[i] = ((uint64_t)ps_job_info(t->client)->place << WORKER_SHIFT) + i;
	for (size_t i = 0; i < count * WIDTH; i++) {
		uint32_t number = 0;

		memcpy(&number, bytes->data + i * BYTES_PER_FLOAT, BYTES_PER_FLOAT);
		values[i] = (float)number;
	}
	ticket = ps_put_states(t->client, table, keys, count, values, err);
	free(keys);
	return ps_wait(t->client, ticket, err);
}

static int
send_rows(struct ps_trainer *t, const struct ps_sparse *rows, struct ps_error *err)
{
	int table = ps_table_open(t->client, name, NULL, err);
	struct ps_buffer bytes = { 0 };
	int status =
	    table < 0 || encode(rows, &bytes, err) < 0 ? -1 : put_bytes(t, table, &bytes, err);

	ps_buffer_free(&bytes);
	return status;
}

static int
take_bytes(void *bytes, const uint64_t *keys, size_t count, const float *values)
{
	(void)keys;
	for (size_t i = 0; i < count * WIDTH; i++)
		ps_put(bytes, &(uint32_t){ (uint32_t)values[i] }, BYTES_PER_FLOAT);
	return 0;
}

static int
decode(struct ps_bytes in, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_block_buffer packed = { 0 };
	struct ps_buffer keys = { 0 };
	int status = 0;

	while (status == 0 && in.at < in.size) {
		struct ps_bytes block = ps_get_blob(&in);

		ps_get_array(&in, (ROW_BYTES - in.at % ROW_BYTES) % ROW_BYTES, 1);
		ps_buffer_set(&packed.bytes, block.data, block.size);
		status = ps_decode_block(&packed, &keys, err);
		if (status == 0)
			status =
			    ps_sparse_expand_block(rows, &packed.block, (void *)keys.data, err);
	}
	ps_buffer_free(&packed.bytes);
	ps_buffer_free(&keys);
	return status;
}

static int
receive_rows(struct ps_trainer *t, int table, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_buffer bytes = { 0 };
	int status = ps_scan_states(t->client, table, 0, UINT64_MAX, take_bytes, &bytes, err);

	if (status == 0)
		status =
		    bytes.failed ? ps_fail_memory(err) : decode(ps_buffer_bytes(&bytes), rows, err);
	ps_buffer_free(&bytes);
	return status < 0 ? -1 : ps_table_drop(t->client, table, err);
}

int
ps_trainer_gather_rows(struct ps_trainer *t, struct ps_sparse *rows, struct ps_error *err)
{
	bool leads = ps_job_info(t->client)->leader;
	int table = leads ? ps_stage_work_table(t->client, name, WIDTH, "add", err) : 0;

	if (table < 0 || ps_trainer_barrier(t, err) < 0 ||
	    (!leads && rows->rows > 0 && send_rows(t, rows, err) < 0) ||
	    ps_trainer_barrier(t, err) < 0)
		return -1;
	return leads ? receive_rows(t, table, rows, err) : 0;
}
