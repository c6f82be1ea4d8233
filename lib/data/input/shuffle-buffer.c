/* Shuffling in bounded memory: gather the rows of some chunks, give them out in random order,
 * repeat. To mix more rows than it holds, shuffled runs go to a temporary file in small blocks,
 * which come back in an order that draws on all the runs alike. */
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
	BLOCKS = 256, /* of a spilled run */
	OFFSET_BITS = 40,
	LOOK_AHEAD = 16
};

static const struct ps_read_limit capacity = { MAX_ROWS, MAX_ENTRIES, 0 };

/* In the file, a block and then its rows' origins. */
struct spilled {
	uint64_t offset;
	uint32_t size, rows;
	float from, to; /* how far through its run it lies, from 0 to 1 */
};

struct ps_spill {
	int file;
	uint64_t size;
	struct spilled *blocks;
	struct ps_sort_item *order;
	size_t count, room, order_room, taken;
	uint64_t random;
	struct ps_block_buffer packed;
	struct ps_buffer scratch;
};

static int
fail_file(struct ps_error *err)
{
	return ps_fail_errno(err,
	                     "the rows need shuffling, and cannot be held in %s (set "
	                     "TMPDIR, or give --no-shuffle)",
	                     ps_temporary_folder());
}

static int
write_spilled(struct ps_spill *s, const struct ps_sparse *rows, double from, double to,
              struct ps_error *err)
{
	struct ps_buffer *bytes = &s->packed.bytes;

	if (ps_localize_block(&s->packed, rows, &s->scratch, err) < 0)
		return -1;
	ps_put(bytes, rows->origins, rows->rows * sizeof *rows->origins);
	if (bytes->failed || PS_RESERVE(s->blocks, s->room, s->count + 1) < 0)
		return ps_fail_memory(err);
	if (ps_write_all(s->file, bytes->data, bytes->size) < 0)
		return fail_file(err);
	s->blocks[s->count++] = (struct spilled){ s->size, (uint32_t)bytes->size,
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
		const struct spilled *c = &s->blocks[i];
		double place = c->from + (c->to - c->from) * 0x1p-64 * (double)ps_random(&seed);

		s->order[i] = (struct ps_sort_item){ (uint32_t)(place * UINT32_MAX) + start, i };
	}
	ps_sort(s->order, s->order + s->count, s->count);
	s->taken = 0;
	return 0;
}

static int
read_spilled(struct ps_spill *s, struct ps_chunk *chunk, struct ps_error *err)
{
	const struct spilled *next = &s->blocks[s->order[s->taken++].index];
	struct ps_buffer *bytes = &s->packed.bytes;
	struct ps_sparse *rows = &chunk->rows;
	const uint64_t *keys;

	ps_buffer_clear(bytes);
	if (!ps_put_space(bytes, next->size))
		return ps_fail_memory(err);
	if (pread(s->file, bytes->data, next->size, (off_t)next->offset) != (ssize_t)next->size)
		return fail_file(err);
	bytes->size -= next->rows * sizeof *rows->origins;
	if (ps_decode_block(&s->packed, &s->scratch, err) < 0)
		return -1;
	if (!(keys = ps_block_keys(&s->packed.block, &s->scratch)))
		return ps_fail_memory(err);
	if (ps_sparse_expand_block(rows, &s->packed.block, keys, err) < 0)
		return -1;
	memcpy(rows->origins, bytes->data + bytes->size, next->rows * sizeof *rows->origins);
	return ps_chunk_count_rows(chunk, err);
}

/* Names take room only in some passes, and the order must not depend on that. */
static int
fill_from_spill(struct ps_shuffle_buffer *b, struct ps_error *err)
{
	const struct ps_chunk_options options = { .wants = b->wants, .is_scattered = true };
	const struct ps_row_totals *totals = &b->filling.totals;
	struct ps_spill *s = b->spill;

	while (s->taken < s->count && totals->rows < MAX_ROWS && totals->entries < MAX_ENTRIES) {
		struct ps_chunk *c = ps_chunk_new(b->inputs, options);

		if (!c)
			return ps_fail_memory(err);
		if (read_spilled(s, c, err) < 0 ||
		    ps_spans_add(&b->filling, (struct ps_span){ c, 0, (uint32_t)c->count }, err) <
		        0) {
			ps_chunk_free(c);
			return -1;
		}
	}
	return 0;
}

int
ps_shuffle_start(struct ps_shuffle_buffer *b, uint64_t seed, unsigned wants, struct ps_error *err)
{
	b->random = seed;
	b->wants = wants;
	b->from = b->to = 0;
	return b->spill ? rewind_spill(b->spill, seed, err) : 0;
}

/* The splits' rows are first put back in the inputs' order.  Inputs that fit in the buffer are then
 * shuffled alike as text, records or gzip, though their splits differ. */
static int
list_rows(struct ps_shuffle_buffer *b, struct ps_error *err)
{
	struct ps_spans *from = &b->filling, *to = &b->order;
	struct ps_sort_item *sorted;

	ps_buffer_clear(&b->sorting);
	if (!(sorted = ps_put_space(&b->sorting, 2 * from->count * sizeof *sorted)) ||
	    PS_RESERVE(to->items, to->room, from->totals.rows) < 0)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < from->count; i++) {
		struct ps_origin origin =
		    ps_chunk_origin(from->items[i].chunk, from->items[i].first);

		sorted[i].key = ((uint64_t)origin.input << OFFSET_BITS) + origin.byte;
		sorted[i].index = i;
	}
	if (!b->spills)
		ps_sort(sorted, sorted + from->count, from->count);
	for (size_t i = 0; i < from->count; i++) {
		struct ps_span span = from->items[sorted[i].index];

		for (uint32_t row = span.first; row < span.first + span.count; row++)
			to->items[to->count++] = (struct ps_span){ span.chunk, row, 1 };
	}
	from->count = 0;
	from->totals = (struct ps_row_totals){ 0 };
	return 0;
}

static int
draw_order(struct ps_shuffle_buffer *b, uint64_t *random, struct ps_error *err)
{
	if (list_rows(b, err) < 0)
		return -1;
	for (size_t left = b->filled = b->order.count; left > 1; left--) {
		struct ps_span *drawn = &b->order.items[ps_scale(ps_random(random), left)];
		struct ps_span row = *drawn;

		*drawn = b->order.items[left - 1];
		b->order.items[left - 1] = row;
	}
	return 0;
}

static int
give_rows(struct ps_shuffle_buffer *b, struct ps_spans *to, struct ps_read_limit limit,
          struct ps_error *err)
{
	for (; b->order.count > 0 && !ps_limit_reached(to->totals, limit); b->order.count--) {
		struct ps_span later =
		    b->order.items[b->order.count - PS_MIN(b->order.count, LOOK_AHEAD)];

		__builtin_prefetch(&later.chunk->rows.starts[later.first]);
		if (ps_spans_add(to, b->order.items[b->order.count - 1], err) < 0)
			return -1;
	}
	return 0;
}

static int
spill_rows(struct ps_shuffle_buffer *b, struct ps_scratch *scratch, struct ps_error *err)
{
	const struct ps_read_limit limit = { PS_MAX(b->filled / BLOCKS, 1), SIZE_MAX, 0 };
	double rows = (double)b->filled;

	while (b->order.count > 0) {
		double to = (double)b->order.count / rows;

		ps_sparse_clear(&scratch->rows);
		if (give_rows(b, &b->filling, limit, err) < 0 ||
		    ps_spans_copy(&b->filling, &scratch->rows, &scratch->bytes, err) < 0 ||
		    write_spilled(b->spill, &scratch->rows, (double)b->order.count / rows, to,
		                  err) < 0)
			return -1;
		ps_spans_release(&b->filling);
	}
	return 0;
}

static int
spill_run(struct ps_shuffle_buffer *b, struct ps_error *err)
{
	struct ps_scratch *scratch;
	int status;

	if (!b->spill) {
		if (!(b->spill = calloc(1, sizeof *b->spill)))
			return ps_fail_memory(err);
		b->spill->random = b->spill_seed;
		if ((b->spill->file = ps_temporary_file()) < 0)
			return fail_file(err);
	}
	if (draw_order(b, &b->spill->random, err) < 0)
		return -1;
	if (!(scratch = ps_scratch_take(b->inputs, b->wants)))
		return ps_fail_memory(err);
	status = spill_rows(b, scratch, err);
	ps_free_list_give(&b->inputs->scratches, &scratch->item);
	return status;
}

/* Return PS_READ_FULL once there is an order, even of no rows. */
static enum ps_read_status
fill(struct ps_shuffle_buffer *b, struct ps_chunk_reader *reader, struct ps_error *err)
{
	while (!b->has_spilled) {
		enum ps_read_status status =
		    ps_chunk_reader_read(reader, &b->filling, capacity, err);

		if (status <= PS_READ_NEEDS_CHUNK)
			return status;
		if (!b->spill && !(b->spills && status == PS_READ_FULL))
			break;
		b->has_spilled = status == PS_READ_ENDED;
		if (spill_run(b, err) < 0 ||
		    (b->has_spilled && rewind_spill(b->spill, b->random, err) < 0))
			return PS_READ_FAILED;
	}
	if (b->spill && fill_from_spill(b, err) < 0)
		return PS_READ_FAILED;
	b->from = b->to;
	b->to = b->spill ? (double)b->spill->taken / (double)b->spill->count
	                 : ps_chunk_reader_fraction(reader);
	return draw_order(b, &b->random, err) < 0 ? PS_READ_FAILED : PS_READ_FULL;
}

enum ps_read_status
ps_shuffle_read(struct ps_shuffle_buffer *b, struct ps_chunk_reader *reader, struct ps_spans *to,
                struct ps_read_limit limit, struct ps_error *err)
{
	enum ps_read_status status;

	for (;;) {
		if (give_rows(b, to, limit, err) < 0)
			return PS_READ_FAILED;
		if (ps_limit_reached(to->totals, limit))
			return PS_READ_FULL;
		if (ps_spans_compact(to, err) < 0)
			return PS_READ_FAILED;
		if ((status = fill(b, reader, err)) != PS_READ_FULL)
			return status;
		if (b->order.count == 0)
			return PS_READ_ENDED;
	}
}

double
ps_shuffle_fraction(const struct ps_shuffle_buffer *b)
{
	double waiting = b->order.count ? (double)b->order.count / (double)b->filled : 0;

	return b->to - (b->to - b->from) * waiting;
}

void
ps_shuffle_free(struct ps_shuffle_buffer *b)
{
	ps_spans_release(&b->filling);
	ps_spans_release(&b->order);
	free(b->filling.items);
	free(b->order.items);
	ps_buffer_free(&b->sorting);
	if (!b->spill)
		return;
	if (b->spill->file >= 0)
		close(b->spill->file);
	free(b->spill->blocks);
	free(b->spill->order);
	ps_buffer_free(&b->spill->packed.bytes);
	ps_buffer_free(&b->spill->scratch);
	free(b->spill);
}
