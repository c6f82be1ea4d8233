/* Shuffling in bounded memory: fill a buffer with rows, give them out in random order, repeat.
 * To mix more rows than it holds, shuffled runs go to a temporary file in small chunks, which come
 * back in an order that draws on all the runs alike. */
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "data/input/batcher.h"
#include "data/record/localize.h"
#include "io/local/descriptor.h"

enum {
	MAX_ROWS = 1 << 16,
	MAX_ENTRIES = 1 << 22,
	CHUNKS = 256, /* of a spilled run */
	OFFSET_BITS = 40,
	LOOK_AHEAD = 4,
	FETCHED_ENTRIES = 64,
	CACHE_LINE = 64
};

static const struct ps_read_limit capacity = { MAX_ROWS, MAX_ENTRIES, 0 };

/* In the file, a block and then its rows' origins. */
struct chunk {
	uint64_t offset;
	uint32_t size, rows;
	float from, to; /* how far through its run it lies, from 0 to 1 */
};

struct ps_spill {
	int file;
	uint64_t size;
	struct chunk *chunks;
	struct ps_sort_item *order;
	size_t count, room, order_room, taken;
	struct ps_block_buffer packed;
	struct ps_buffer scratch;
};

static int
fail_file(struct ps_error *err)
{
	return ps_fail_errno(err,
	                     "the rows are grouped by label, and cannot be shuffled in %s (set "
	                     "TMPDIR, or give --no-shuffle)",
	                     ps_temporary_folder());
}

static int
write_chunk(struct ps_spill *s, const struct ps_sparse *rows, double from, double to,
            struct ps_error *err)
{
	struct ps_buffer *bytes = &s->packed.bytes;

	if (ps_localize_block(&s->packed, rows, &s->scratch, err) < 0)
		return -1;
	ps_put(bytes, rows->origins, rows->rows * sizeof *rows->origins);
	if (bytes->failed || PS_RESERVE(s->chunks, s->room, s->count + 1) < 0)
		return ps_fail_memory(err);
	if (ps_write_all(s->file, bytes->data, bytes->size) < 0)
		return fail_file(err);
	s->chunks[s->count++] = (struct chunk){ s->size, (uint32_t)bytes->size,
		                                (uint32_t)rows->rows, (float)from, (float)to };
	s->size += bytes->size;
	return 0;
}

/* The runs are read side by side, from a place that the seed picks and round to it again. */
static int
rewind_spill(struct ps_spill *s, uint64_t seed, struct ps_error *err)
{
	uint32_t start = (uint32_t)ps_random(&seed);

	if (PS_RESERVE(s->order, s->order_room, 2 * s->count + 1) < 0)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < s->count; i++) {
		const struct chunk *c = &s->chunks[i];
		double place = c->from + (c->to - c->from) * 0x1p-64 * (double)ps_random(&seed);

		s->order[i] = (struct ps_sort_item){ (uint32_t)(place * UINT32_MAX) + start, i };
	}
	ps_sort(s->order, s->order + s->count, s->count);
	s->taken = 0;
	return 0;
}

/* Append the next chunk's rows and return 1, or 0 at the end. */
static int
read_chunk(struct ps_spill *s, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_buffer *bytes = &s->packed.bytes;
	const struct chunk *c;

	if (s->taken == s->count)
		return 0;
	c = &s->chunks[s->order[s->taken++].index];
	ps_buffer_clear(bytes);
	if (!ps_put_space(bytes, c->size))
		return ps_fail_memory(err);
	if (pread(s->file, bytes->data, c->size, (off_t)c->offset) != (ssize_t)c->size)
		return fail_file(err);
	bytes->size -= c->rows * sizeof *rows->origins;
	if (ps_decode_block(&s->packed, &s->scratch, err) < 0 ||
	    ps_sparse_expand_block(rows, &s->packed.block, (const uint64_t *)s->scratch.data, err) <
	        0)
		return -1;
	memcpy(rows->origins + rows->rows - c->rows, bytes->data + bytes->size,
	       c->rows * sizeof *rows->origins);
	return 1;
}

int
ps_shuffle_start(struct ps_shuffle_buffer *b, uint64_t seed, struct ps_error *err)
{
	b->random = seed;
	b->left = 0;
	b->from = b->to = 0;
	return b->spill ? rewind_spill(b->spill, seed, err) : 0;
}

static void
shuffle(struct ps_shuffle_buffer *b, uint64_t *random)
{
	for (size_t left = b->left; left > 1; left--) {
		struct ps_sort_item *drawn = &b->order[ps_scale(ps_random(random), left)];
		uint32_t row = drawn->index;

		drawn->index = b->order[left - 1].index;
		b->order[left - 1].index = row;
	}
}

/* The buffer is far larger than the cache. */
static inline __attribute__((always_inline)) void
prefetch(const struct ps_shuffle_buffer *b)
{
	const struct ps_sparse *rows = &b->rows;
	uint32_t later, soon, first, end;

	if (b->left <= 2 * (size_t)LOOK_AHEAD)
		return;
	later = b->order[b->left - 2 * (size_t)LOOK_AHEAD].index;
	soon = b->order[b->left - LOOK_AHEAD].index;
	__builtin_prefetch(&rows->starts[later]);
	__builtin_prefetch(&rows->labels[later]);
	__builtin_prefetch(&rows->row_meta[later]);
	__builtin_prefetch(&rows->origins[later]);
	first = rows->starts[soon];
	end = PS_MIN(rows->starts[soon + 1], first + FETCHED_ENTRIES);
	for (uint32_t i = first; i < end; i += CACHE_LINE / sizeof *rows->keys) {
		__builtin_prefetch(&rows->keys[i]);
		__builtin_prefetch(&rows->values[i]);
	}
}

/* The splits' rows are first put back in the inputs' order.  Inputs that fit in the buffer are then
 * shuffled alike as text, records or gzip, though their splits differ. */
static int
draw_order(struct ps_shuffle_buffer *b, uint64_t *random, struct ps_error *err)
{
	if (PS_RESERVE(b->order, b->order_room, 2 * b->rows.rows + 1) < 0)
		return ps_fail_memory(err);
	b->left = b->rows.rows;
	for (uint32_t row = 0; row < b->left; row++) {
		const struct ps_origin *origin = &b->rows.origins[row];

		b->order[row].key = ((uint64_t)origin->input << OFFSET_BITS) + origin->byte;
		b->order[row].index = row;
	}
	if (!b->spills)
		ps_sort(b->order, b->order + b->left, b->left);
	shuffle(b, random);
	return 0;
}

static int
give_row(struct ps_shuffle_buffer *b, struct ps_sparse *rows, struct ps_error *err)
{
	prefetch(b);
	return ps_sparse_copy_row(rows, &b->rows, b->order[--b->left].index, err);
}

static int
spill_run(struct ps_shuffle_buffer *b, uint64_t *random, struct ps_sparse *chunk,
          struct ps_error *err)
{
	double rows = (double)b->rows.rows;
	size_t size = PS_MAX(b->rows.rows / CHUNKS, 1);

	if (draw_order(b, random, err) < 0)
		return -1;
	while (b->left > 0) {
		double to = (double)b->left / rows;

		for (ps_sparse_clear(chunk); b->left > 0 && chunk->rows < size;)
			if (give_row(b, chunk, err) < 0)
				return -1;
		if (write_chunk(b->spill, chunk, (double)b->left / rows, to, err) < 0)
			return -1;
	}
	ps_sparse_clear(&b->rows);
	return 0;
}

/* The buffer holds the reader's first rows. */
static int
spill_all(struct ps_shuffle_buffer *b, struct ps_split_reader *reader, struct ps_error *err)
{
	struct ps_sparse chunk = { .wants = b->rows.wants };
	uint64_t random = b->spill_seed;
	int status = 0;

	if (!(b->spill = calloc(1, sizeof *b->spill)))
		return ps_fail_memory(err);
	if ((b->spill->file = ps_temporary_file()) < 0)
		return fail_file(err);
	while (status >= 0 && b->rows.rows > 0)
		if ((status = spill_run(b, &random, &chunk, err)) == 0)
			status = ps_split_reader_read(reader, &b->rows, capacity, err);
	ps_sparse_free(&chunk);
	return status < 0 ? -1 : rewind_spill(b->spill, b->random, err);
}

/* Names take room only in some passes, and the order must not depend on that. */
static bool
is_full(const struct ps_sparse *rows)
{
	return rows->rows >= MAX_ROWS || rows->entries + rows->cells.size >= MAX_ENTRIES;
}

static int
fill(struct ps_shuffle_buffer *b, struct ps_split_reader *reader, struct ps_error *err)
{
	int status = 1;

	ps_sparse_clear(&b->rows);
	if (!b->spill && (status = ps_split_reader_read(reader, &b->rows, capacity, err)) > 0 &&
	    b->spills)
		status = spill_all(b, reader, err) < 0 ? -1 : 1;
	while (b->spill && status > 0 && !is_full(&b->rows))
		status = read_chunk(b->spill, &b->rows, err);
	if (status < 0)
		return -1;
	b->from = b->to;
	b->to = b->spill ? (double)b->spill->taken / (double)b->spill->count
	                 : ps_split_reader_fraction(reader);
	return draw_order(b, &b->random, err);
}

int
ps_shuffle_read(struct ps_shuffle_buffer *b, struct ps_split_reader *reader, struct ps_sparse *rows,
                struct ps_read_limit limit, struct ps_error *err)
{
	while (!ps_limit_reached(rows, limit)) {
		if (b->left == 0 && fill(b, reader, err) < 0)
			return -1;
		if (b->left == 0)
			return 0;
		if (give_row(b, rows, err) < 0)
			return -1;
	}
	return 1;
}

double
ps_shuffle_fraction(const struct ps_shuffle_buffer *b)
{
	double waiting = b->left ? (double)b->left / (double)b->rows.rows : 0;

	return b->to - (b->to - b->from) * waiting;
}

void
ps_shuffle_free(struct ps_shuffle_buffer *b)
{
	ps_sparse_free(&b->rows);
	free(b->order);
	if (!b->spill)
		return;
	if (b->spill->file >= 0)
		close(b->spill->file);
	free(b->spill->chunks);
	free(b->spill->order);
	ps_buffer_free(&b->spill->packed.bytes);
	ps_buffer_free(&b->spill->scratch);
	free(b->spill);
}
