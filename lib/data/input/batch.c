/* Building a batch from spans of chunks. */
#include <stdlib.h>

#include "base/hash.h"
#include "data/input/batcher.h"
#include "data/record/localize.h"
#include "data/record/slice.h"

enum {
	MAX_PARTS = 5, /* of blocks in a batch; with more, building it anew is faster */
	FEW_ENTRIES = 4096
};

static void
destroy(void *item)
{
	struct ps_batch_buffer *b = item;

	free(b->spans.items);
	ps_buffer_free(&b->packed.bytes);
	ps_buffer_free(&b->origins);
	ps_buffer_free(&b->row_hashes);
}

struct ps_batch_buffer *
ps_batch_new(struct ps_inputs *inputs)
{
	struct ps_batch_buffer *b = ps_free_list_take(&inputs->batches, sizeof *b, destroy);

	if (!b)
		return NULL;
	memset(&b->batch, 0,
	       offsetof(struct ps_batch_buffer, error) - offsetof(struct ps_batch_buffer, batch));
	b->inputs = inputs;
	ps_buffer_clear(&b->row_hashes);
	return b;
}

void
ps_batch_free(struct ps_batch_buffer *b)
{
	if (!b)
		return;
	ps_spans_release(&b->spans);
	ps_free_list_give(&b->inputs->batches, &b->item);
}

static bool
can_slice_all(const struct ps_batch_buffer *b)
{
	const struct ps_spans *s = &b->spans;
	bool can = s->count == 1 || (s->count <= MAX_PARTS && s->totals.rows <= PS_LATE_BLOCK_ROWS);

	for (size_t i = 0; can && i < s->count; i++)
		can = s->items[i].chunk->has_block &&
		      ps_can_slice(&s->items[i].chunk->packed.block, b->wants);
	return can;
}

static int
slice_all(struct ps_batch_buffer *b, struct ps_scratch *scratch)
{
	for (size_t i = 0; i < b->spans.count; i++) {
		struct ps_span span = b->spans.items[i];
		struct ps_block_buffer *part = i == 0 ? &b->packed : &scratch->part;
		struct ps_block_buffer *from = &span.chunk->packed;

		if (span.count == from->block.rows)
			ps_swap_blocks(part, from);
		else if (ps_slice_block(part, &from->block, span.first, span.count, &scratch->bytes,
		                        &b->error) < 0)
			return -1;
		if (i == 0)
			continue;
		if (ps_concat_blocks(&scratch->concatenated, &b->packed.block, &part->block,
		                     &scratch->bytes, &b->error) < 0)
			return -1;
		ps_swap_blocks(&b->packed, &scratch->concatenated);
	}
	return 0;
}

static int
localize_all(struct ps_batch_buffer *b, struct ps_scratch *scratch)
{
	const struct ps_chunk *whole = ps_spans_whole_chunk(&b->spans);

	if (whole)
		return ps_localize_block(&b->packed, &whole->rows, &scratch->bytes, &b->error);
	if (ps_spans_copy(&b->spans, &scratch->rows, &scratch->bytes, &b->error) < 0)
		return -1;
	return ps_localize_block(&b->packed, &scratch->rows, &scratch->bytes, &b->error);
}

static struct ps_chunk *
whole_block(const struct ps_batch_buffer *b)
{
	struct ps_chunk *whole = ps_spans_whole_chunk(&b->spans);

	return whole && whole->has_block ? whole : NULL;
}

static int
make_block(struct ps_batch_buffer *b)
{
	struct ps_chunk *whole = whole_block(b);
	struct ps_scratch *scratch;
	int status;

	if (whole) {
		ps_swap_blocks(&b->packed, &whole->packed);
		return 0;
	}
	if (!(scratch = ps_scratch_take(b->inputs, b->wants)))
		return ps_fail_memory(&b->error);
	status = can_slice_all(b) ? slice_all(b, scratch) : localize_all(b, scratch);
	ps_free_list_give(&b->inputs->scratches, &scratch->item);
	return status;
}

static int
list_origins(struct ps_batch_buffer *b)
{
	struct ps_origin *to;

	ps_buffer_clear(&b->origins);
	if (!(b->batch.origins = to = ps_put_space(&b->origins, b->spans.totals.rows * sizeof *to)))
		return ps_fail_memory(&b->error);
	for (size_t i = 0; i < b->spans.count; i++) {
		struct ps_span span = b->spans.items[i];

		for (uint32_t row = span.first; row < span.first + span.count; row++)
			*to++ = ps_chunk_origin(span.chunk, row);
	}
	return 0;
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

static uint64_t
factor_of(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof bits);
	return 2 * (uint64_t)bits + 1;
}

static uint64_t
hash_entries(const struct ps_block *block, uint32_t row)
{
	uint32_t i = block->starts[row], end = block->starts[row + 1];
	uint64_t sum = 0;

	if (!block->values && !block->wide) {
		for (; i < end; i++)
			sum += block->positions[block->narrow[i]] | 1;
		return sum * factor_of(1);
	}
	for (; i < end; i++)
		sum += (block->positions[ps_block_index(block, i)] | 1) *
		       factor_of(ps_block_value(block, i));
	return sum;
}

/* Row by row, so that the hash does not depend on how the rows were cut into batches. */
static int
hash_rows(struct ps_batch_buffer *b)
{
	const struct ps_block *block = &b->packed.block;
	uint64_t *hashes = ps_put_space(&b->row_hashes, block->rows * sizeof *hashes);

	if (!hashes)
		return ps_fail_memory(&b->error);
	for (uint32_t row = 0; row < block->rows; row++) {
		memcpy(&hashes[row], &block->labels[row], sizeof *hashes);
		hashes[row] += hash_extras(block, row) + hash_entries(block, row);
	}
	return 0;
}

bool
ps_batch_is_quick(const struct ps_batch_buffer *b)
{
	return b->spans.totals.entries + b->spans.totals.rows < FEW_ENTRIES ||
	       (whole_block(b) && !b->is_hashed);
}

int
ps_batch_build(struct ps_batch_buffer *b)
{
	bool failed = b->spans.count > 0 && (make_block(b) < 0 || list_origins(b) < 0 ||
	                                     (b->is_hashed && hash_rows(b) < 0));

	ps_spans_release(&b->spans);
	b->batch.block = b->packed.block;
	b->batch.packed = &b->packed;
	return failed ? -1 : 0;
}

int
ps_batch_hash(struct ps_batch_buffer *b, uint64_t *hash, struct ps_error *err)
{
	const uint64_t *rows = (const uint64_t *)b->row_hashes.data;
	uint64_t sum = *hash;

	for (size_t i = 0; i < b->row_hashes.size / sizeof *rows; i++)
		sum = ps_random(&sum) + rows[i];
	ps_buffer_clear(&b->row_hashes);
	b->batch.hash = *hash = sum;
	if (!b->expected_hash || sum == *b->expected_hash)
		return 0;
	return ps_fail(
	    err, PS_RESUME_REFUSED ": %s: these are not the rows that the job had already read",
	    b->inputs->name);
}
