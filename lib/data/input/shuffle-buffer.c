#include "data/input/shuffle-buffer.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"

enum {
	MOST_ROWS = 1 << 16,
	MOST_ENTRIES = 1 << 22,
	CHUNKS = 256, /* of a spilled run */
	OFFSET_BITS = 40,
	LOOK_AHEAD = 4,
	FETCHED_ENTRIES = 64,
	CACHE_LINE = 64
};

static const struct ps_read_limit capacity = { MOST_ROWS, MOST_ENTRIES, 0 };

int
ps_shuffle_start(struct ps_shuffle_buffer *b, uint64_t seed, struct ps_error *err)
{
	b->random = seed;
	b->left = 0;
	b->from = b->to = 0;
	return b->spill ? ps_spill_rewind(b->spill, seed, err) : 0;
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
		if (ps_spill_write(b->spill, chunk, (double)b->left / rows, to, err) < 0)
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
	int status = ps_spill_open(&b->spill, err);

	while (status >= 0 && b->rows.rows > 0)
		if ((status = spill_run(b, &random, &chunk, err)) == 0)
			status = ps_split_reader_read(reader, &b->rows, capacity, err);
	ps_sparse_free(&chunk);
	return status < 0 ? -1 : ps_spill_rewind(b->spill, b->random, err);
}

/* Names take room only in some passes, and the order must not depend on that. */
static bool
is_full(const struct ps_sparse *rows)
{
	return rows->rows >= MOST_ROWS || rows->entries + rows->cells.size >= MOST_ENTRIES;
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
		status = ps_spill_read(b->spill, &b->rows, err);
	if (status < 0)
		return -1;
	b->from = b->to;
	b->to = b->spill ? ps_spill_fraction(b->spill) : ps_split_reader_fraction(reader);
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
	ps_spill_free(b->spill);
}
