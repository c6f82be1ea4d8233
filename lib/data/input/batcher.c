#include "data/input/batcher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "data/record/localize.h"
#include "data/record/slice.h"

enum {
	MAX_PARTS = 5 /* of stored blocks in a batch; with more, building it anew is faster */
};

static unsigned
wants(const struct ps_batcher *b)
{
	return b->options.wants | (b->pass == 0 ? b->options.wants_once : 0);
}

static int
open_pass(struct ps_batcher *b, struct ps_error *err)
{
	const struct ps_prefetch_options *o = &b->options;
	uint64_t draw[] = { o->seed, o->lane, b->pass };
	struct ps_split_reader_options options = { .part = o->part,
		                                   .parts = o->parts,
		                                   .keep = b->pass + 1 < o->passes,
		                                   .count_skipped = b->pass == o->start_pass,
		                                   .interleave = o->is_grouped,
		                                   .shuffle = o->shuffle && !o->is_grouped,
		                                   .seed = ps_hash(draw, sizeof draw, 0),
		                                   .cancel = b->cancel };

	b->row = 0;
	b->shuffle.rows.wants = wants(b);
	b->shuffle.spills = o->is_grouped;
	b->shuffle.spill_seed = ps_hash(draw, 2 * sizeof *draw, 2);
	if (ps_shuffle_start(&b->shuffle, ps_hash(draw, sizeof draw, 1), err) < 0)
		return -1;
	return ps_split_reader_open(&b->reader, b->inputs, &options, err);
}

static void
close_pass(struct ps_batcher *b)
{
	ps_split_reader_close(b->reader);
	b->reader = NULL;
	b->pass++;
}

/* 0 for a plain sparse row. */
static uint64_t
hash_extras(const struct ps_block *block, uint32_t row)
{
	const char *word = ps_string_at(block->words, row), *cells = block->cells;
	size_t size = ps_shape_bytes(block->shape);
	float weight = ps_block_weight(block, row);
	uint64_t hash = weight == 1 ? 0 : ps_hash(&weight, sizeof weight, 0);

	if (word[0])
		hash = ps_hash(word, strlen(word), hash);
	return cells ? ps_hash(cells + row * size, size, hash) : hash;
}

/* Row by row, so that it does not depend on how the rows were cut into batches. */
static uint64_t
hash_rows(const struct ps_block *block, uint64_t hash)
{
	for (uint32_t row = 0; row < block->rows; row++) {
		uint64_t sum;

		memcpy(&sum, &block->labels[row], sizeof sum);
		sum += hash_extras(block, row);
		for (uint32_t i = block->starts[row]; i < block->starts[row + 1]; i++) {
			float value = ps_block_value(block, i);
			uint32_t bits;

			memcpy(&bits, &value, sizeof bits);
			sum += (block->positions[ps_block_index(block, i)] | 1) *
			       (2 * (uint64_t)bits + 1);
		}
		hash = ps_random(&hash) + sum;
	}
	return hash;
}

/* A batch's wait starts with its first row. */
static int
read_in_order(struct ps_batcher *b, struct ps_sparse *rows, struct ps_read_limit limit,
              struct ps_error *err)
{
	int status;

	if (!b->inputs->is_followed || b->step_end)
		return ps_split_reader_read(b->reader, rows, limit, err);
	status = ps_split_reader_read(b->reader, rows, PS_ROW_LIMIT, err);
	limit.until_us = ps_now_us() + b->inputs->batch_us;
	return status > 0 ? ps_split_reader_read(b->reader, rows, limit, err) : status;
}

/* Add stored rows to the batch, which had so many.  Return how many it has then. */
static int64_t
add_stored(struct ps_batcher *b, struct ps_batch_builder *builder, struct ps_read_limit limit,
           bool as_part, size_t had, struct ps_batch_buffer *buffer, struct ps_error *err)
{
	struct ps_block_buffer *part = had ? &builder->part : &buffer->packed,
	                       spare = buffer->packed;
	struct ps_origin origin;
	int status =
	    ps_split_reader_take_block(b->reader, limit, as_part, wants(b), part, &origin, err);

	if (status <= 0)
		return status < 0 ? -1 : (int64_t)had;
	if (PS_RESERVE(buffer->origins, buffer->origin_room, had + part->block.rows) < 0)
		return ps_fail_memory(err);
	for (size_t row = 0; row < part->block.rows; row++, origin.row++)
		buffer->origins[had + row] = origin;
	if (had) {
		if (ps_concat_blocks(&builder->concatenated, &spare.block, &part->block,
		                     &builder->scratch, err) < 0)
			return -1;
		buffer->packed = builder->concatenated;
		builder->concatenated = spare;
	}
	return buffer->packed.block.rows;
}

static bool
is_full(const struct ps_batch_buffer *buffer, struct ps_read_limit limit)
{
	return buffer->packed.block.rows >= limit.rows ||
	       buffer->packed.block.entries >= limit.entries;
}

/* These return the number of rows that they took, up to the limit. */

/* After the first of several files, every batch straddles blocks. */
static int64_t
take_stored(struct ps_batcher *b, struct ps_read_limit limit, struct ps_batch_builder *builder,
            struct ps_batch_buffer *buffer, struct ps_error *err)
{
	int64_t rows = add_stored(b, builder, limit, false, 0, buffer, err), had = -1;

	if (b->inputs->is_followed || limit.rows > PS_LATE_BLOCK_ROWS)
		return rows;
	for (int i = 0; i < MAX_PARTS && rows > had && !(rows > 0 && is_full(buffer, limit)); i++) {
		struct ps_read_limit rest = { limit.rows - (size_t)rows,
			                      limit.entries -
			                          (rows ? buffer->packed.block.entries : 0),
			                      0 };

		had = rows;
		rows = add_stored(b, builder, rest, true, (size_t)had, buffer, err);
	}
	return rows;
}

/* Turn the batch's block back into rows, so that more can follow. */
static int
expand_block(struct ps_batch_builder *builder, const struct ps_batch_buffer *buffer,
             struct ps_error *err)
{
	const struct ps_block *block = &buffer->packed.block;
	uint64_t *keys;

	ps_buffer_clear(&builder->scratch);
	if (!(keys = ps_put_space(&builder->scratch, block->keys * sizeof *keys)))
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < block->keys; i++)
		keys[i] = ps_key(block->positions[i]);
	if (ps_sparse_expand_block(&builder->rows, block, keys, err) < 0)
		return -1;
	memcpy(builder->rows.origins, buffer->origins, block->rows * sizeof *buffer->origins);
	return 0;
}

/* The first rows are those of begun, unless that is NULL. */
static int64_t
take_rows(struct ps_batcher *b, struct ps_read_limit limit, struct ps_batch_builder *builder,
          const struct ps_batch_buffer *begun, struct ps_error *err)
{
	struct ps_sparse *rows = &builder->rows;
	int status;

	ps_sparse_clear(rows);
	rows->wants = wants(b);
	if (begun && expand_block(builder, begun, err) < 0)
		return -1;
	status = b->options.shuffle ? ps_shuffle_read(&b->shuffle, b->reader, rows, limit, err)
	                            : read_in_order(b, rows, limit, err);
	builder->is_pending = status >= 0 && rows->rows > 0;
	return status < 0 ? -1 : (int64_t)rows->rows;
}

int
ps_batch_finish(struct ps_batch_builder *builder, struct ps_batch_buffer *buffer,
                struct ps_error *err)
{
	const struct ps_sparse *rows = &builder->rows;

	if (builder->is_pending) {
		if (PS_RESERVE(buffer->origins, buffer->origin_room, rows->rows) < 0)
			return ps_fail_memory(err);
		if (ps_localize_block(&buffer->packed, rows, &builder->scratch, err) < 0)
			return -1;
		memcpy(buffer->origins, rows->origins, rows->rows * sizeof *rows->origins);
	}
	builder->is_pending = false;
	buffer->batch.block = buffer->packed.block;
	buffer->batch.origins = buffer->origins;
	return 0;
}

static int64_t
take(struct ps_batcher *b, struct ps_batch_builder *builder, struct ps_read_limit limit,
     struct ps_batch_buffer *buffer, struct ps_error *err)
{
	int64_t taken = b->options.shuffle ? 0 : take_stored(b, limit, builder, buffer, err);

	builder->is_pending = false;
	if (taken == 0 || (taken > 0 && !is_full(buffer, limit)))
		taken = take_rows(b, limit, builder, taken ? buffer : NULL, err);
	if (taken <= 0)
		return taken;
	if (b->inputs->is_pipe && b->pass == 0) {
		if (ps_batch_finish(builder, buffer, err) < 0)
			return -1;
		b->hash = hash_rows(&buffer->packed.block, b->hash);
	}
	b->row += (uint64_t)taken;
	return taken;
}

/* Open the present pass and move to a row of it, or to its end. */
static int
skip_to(struct ps_batcher *b, struct ps_batch_builder *builder, uint64_t row,
        struct ps_batch_buffer *buffer, struct ps_error *err)
{
	int64_t taken = open_pass(b, err) < 0 ? -1 : 1;
	struct ps_read_limit limit = PS_BLOCK_LIMIT;

	while (taken > 0 && b->row < row) {
		limit.rows = PS_MIN(row - b->row, PS_BLOCK_ROWS);
		taken = take(b, builder, limit, buffer, err);
	}
	return taken < 0 ? -1 : 0;
}

static int
check_replayed(const struct ps_batcher *b, uint64_t row, uint64_t hash, struct ps_error *err)
{
	if (b->row < row)
		return ps_fail(err, "%s: %" PRIu64 " rows, but the job had already read %" PRIu64,
		               b->inputs->name, b->row, row);
	if (b->inputs->is_pipe && b->hash != hash)
		return ps_fail(err,
		               PS_RESUME_REFUSED
		               ": %s: these are not the rows that the job had already read",
		               b->inputs->name);
	return 0;
}

static int
start(struct ps_batcher *b, struct ps_batch_builder *builder, struct ps_batch_buffer *buffer,
      struct ps_error *err)
{
	const struct ps_prefetch_options *o = &b->options;

	if (b->inputs->is_pipe && o->start_pass > 0) {
		if (skip_to(b, builder, UINT64_MAX, buffer, err) < 0)
			return -1;
		close_pass(b);
	}
	b->has_started = true;
	b->pass = o->start_pass;
	b->rows = o->start_rows;
	if (skip_to(b, builder, o->start_row, buffer, err) < 0)
		return -1;
	b->clock = o->start_clock;
	if (b->inputs->is_pipe && o->step_end_count > 0)
		b->step_end = o->step_ends;
	return check_replayed(b, o->start_row, o->start_hash, err);
}

/* Leave a row for each step that is to come before the end; the last takes all that are left. */
static struct ps_read_limit
limit_to_step_end(const struct ps_batcher *b, struct ps_read_limit limit)
{
	uint64_t rows = b->step_end->row - b->row;
	uint64_t later = b->options.batch_is_step ? b->step_end->clock - b->clock - 1 : 0;

	if (b->options.batch_is_step && later == 0)
		return (struct ps_read_limit){ rows, SIZE_MAX, 0 };
	limit.rows = PS_MIN(limit.rows, rows - PS_MIN(rows, later));
	return limit;
}

static int
pass_step_end(struct ps_batcher *b, bool has_ended, struct ps_error *err)
{
	const struct ps_step_end *end = b->step_end;

	b->clock++;
	if (b->row < end->row && !has_ended)
		return 0;
	b->step_end = end + 1 < b->options.step_ends + b->options.step_end_count ? end + 1 : NULL;
	return check_replayed(b, end->row, end->hash, err);
}

static double
fraction(const struct ps_batcher *b)
{
	if (b->inputs->is_pipe)
		return -1;
	return b->options.shuffle ? ps_shuffle_fraction(&b->shuffle)
	                          : ps_split_reader_fraction(b->reader);
}

int
ps_batcher_next(struct ps_batcher *b, struct ps_batch_builder *builder,
                struct ps_batch_buffer *buffer, struct ps_error *err)
{
	const struct ps_prefetch_options *o = &b->options;
	struct ps_read_limit limit = { PS_BLOCK_ROWS,
		                       o->batch_entries ? o->batch_entries : PS_BATCH_ENTRIES, 0 };
	const struct ps_step_end *step_end;
	int64_t taken;
	int more = 1;

	if ((!b->has_started && start(b, builder, buffer, err) < 0) ||
	    (!b->reader && open_pass(b, err) < 0))
		return -1;
	if (o->batch_rows)
		limit.rows = o->batch_rows(o->context, b->pass, b->row, b->rows);
	if ((step_end = b->step_end))
		limit = limit_to_step_end(b, limit);
	limit.rows = PS_MAX(limit.rows, 1);
	taken = take(b, builder, limit, buffer, err);
	if (taken >= 0 && step_end && pass_step_end(b, taken == 0, err) < 0)
		return -1;
	if (taken == 0)
		close_pass(b);
	if (taken <= 0)
		return (int)taken;
	if (b->inputs->is_followed && (more = ps_split_reader_wait(b->reader, 0, err)) < 0)
		return -1;
	b->rows += (uint64_t)taken;
	buffer->batch = (struct ps_batch){ .pass = b->pass,
		                           .row = b->row - (uint64_t)taken,
		                           .hash = b->hash,
		                           .fraction = fraction(b),
		                           .caught_up = !more && !step_end,
		                           .step_end = step_end };
	return 1;
}

void
ps_batcher_free(struct ps_batcher *b)
{
	ps_split_reader_close(b->reader);
	ps_shuffle_free(&b->shuffle);
}

void
ps_batch_builder_free(struct ps_batch_builder *builder)
{
	ps_sparse_free(&builder->rows);
	ps_buffer_free(&builder->scratch);
	ps_buffer_free(&builder->part.bytes);
	ps_buffer_free(&builder->concatenated.bytes);
}

void
ps_batch_buffer_free(struct ps_batch_buffer *buffer)
{
	ps_buffer_free(&buffer->packed.bytes);
	free(buffer->origins);
}
