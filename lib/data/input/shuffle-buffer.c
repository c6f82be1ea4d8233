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
ps_shuffle_start(struct ps_shuffle_buffer *w, uint64_t seed, struct ps_error *err)
{
	w->random = seed;
	w->left = 0;
	w->from = w->to = 0;
	return w->spill ? ps_spill_rewind(w->spill, seed, err) : 0;
}

static void
shuffle(struct ps_shuffle_buffer *w, uint64_t *random)
{
	for (size_t left = w->left; left > 1; left--) {
		struct ps_sort_item *drawn = &w->order[ps_scale(ps_random(random), left)];
		uint32_t row = drawn->index;

		drawn->index = w->order[left - 1].index;
		w->order[left - 1].index = row;
	}
}

/* The window is far larger than the cache. */
static inline __attribute__((always_inline)) void
prefetch(const struct ps_shuffle_buffer *w)
{
	const struct ps_sparse *rows = &w->rows;
	uint32_t later, soon, first, end;

	if (w->left <= 2 * (size_t)LOOK_AHEAD)
		return;
	later = w->order[w->left - 2 * (size_t)LOOK_AHEAD].index;
	soon = w->order[w->left - LOOK_AHEAD].index;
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

/* Rows of stretches are first put back in the inputs' order.  Inputs that fit in one window are
 * then shuffled alike as text, records or gzip, though their stretches differ. */
static int
draw_order(struct ps_shuffle_buffer *w, uint64_t *random, struct ps_error *err)
{
	if (PS_RESERVE(w->order, w->order_room, 2 * w->rows.rows + 1) < 0)
		return ps_fail_memory(err);
	w->left = w->rows.rows;
	for (uint32_t row = 0; row < w->left; row++) {
		const struct ps_origin *origin = &w->rows.origins[row];

		w->order[row].key = ((uint64_t)origin->input << OFFSET_BITS) + origin->byte;
		w->order[row].index = row;
	}
	if (!w->spills)
		ps_sort(w->order, w->order + w->left, w->left);
	shuffle(w, random);
	return 0;
}

static int
give_row(struct ps_shuffle_buffer *w, struct ps_sparse *rows, struct ps_error *err)
{
	prefetch(w);
	return ps_sparse_copy_row(rows, &w->rows, w->order[--w->left].index, err);
}

static int
spill_run(struct ps_shuffle_buffer *w, uint64_t *random, struct ps_sparse *chunk,
          struct ps_error *err)
{
	double rows = (double)w->rows.rows;
	size_t size = PS_MAX(w->rows.rows / CHUNKS, 1);

	if (draw_order(w, random, err) < 0)
		return -1;
	while (w->left > 0) {
		double to = (double)w->left / rows;

		for (ps_sparse_clear(chunk); w->left > 0 && chunk->rows < size;)
			if (give_row(w, chunk, err) < 0)
				return -1;
		if (ps_spill_write(w->spill, chunk, (double)w->left / rows, to, err) < 0)
			return -1;
	}
	ps_sparse_clear(&w->rows);
	return 0;
}

/* The window holds the share's first rows. */
static int
spill_share(struct ps_shuffle_buffer *w, struct ps_split_reader *share, struct ps_error *err)
{
	struct ps_sparse chunk = { .wants = w->rows.wants };
	uint64_t random = w->spill_seed;
	int status = ps_spill_open(&w->spill, err);

	while (status >= 0 && w->rows.rows > 0)
		if ((status = spill_run(w, &random, &chunk, err)) == 0)
			status = ps_split_reader_read(share, &w->rows, capacity, err);
	ps_sparse_free(&chunk);
	return status < 0 ? -1 : ps_spill_rewind(w->spill, w->random, err);
}

/* Names take room only in some passes, and the order must not depend on that. */
static bool
is_full(const struct ps_sparse *rows)
{
	return rows->rows >= MOST_ROWS || rows->entries + rows->cells.size >= MOST_ENTRIES;
}

static int
fill(struct ps_shuffle_buffer *w, struct ps_split_reader *share, struct ps_error *err)
{
	int status = 1;

	ps_sparse_clear(&w->rows);
	if (!w->spill && (status = ps_split_reader_read(share, &w->rows, capacity, err)) > 0 &&
	    w->spills)
		status = spill_share(w, share, err) < 0 ? -1 : 1;
	while (w->spill && status > 0 && !is_full(&w->rows))
		status = ps_spill_read(w->spill, &w->rows, err);
	if (status < 0)
		return -1;
	w->from = w->to;
	w->to = w->spill ? ps_spill_fraction(w->spill) : ps_split_reader_fraction(share);
	return draw_order(w, &w->random, err);
}

int
ps_shuffle_read(struct ps_shuffle_buffer *w, struct ps_split_reader *share, struct ps_sparse *rows,
                struct ps_read_limit limit, struct ps_error *err)
{
	while (!ps_limit_reached(rows, limit)) {
		if (w->left == 0 && fill(w, share, err) < 0)
			return -1;
		if (w->left == 0)
			return 0;
		if (give_row(w, rows, err) < 0)
			return -1;
	}
	return 1;
}

double
ps_shuffle_fraction(const struct ps_shuffle_buffer *w)
{
	double waiting = w->left ? (double)w->left / (double)w->rows.rows : 0;

	return w->to - (w->to - w->from) * waiting;
}

void
ps_shuffle_free(struct ps_shuffle_buffer *w)
{
	ps_sparse_free(&w->rows);
	free(w->order);
	ps_spill_free(w->spill);
}
