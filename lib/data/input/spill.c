#include "data/input/spill.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/sort.h"
#include "data/record/localize.h"
#include "io/local/descriptor.h"

/* In the file, a block and then its rows' origins. */
struct chunk {
	uint64_t offset;
	uint32_t size, rows;
	float from, to;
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

int
ps_spill_open(struct ps_spill **out, struct ps_error *err)
{
	if (!(*out = calloc(1, sizeof **out)))
		return ps_fail_memory(err);
	(*out)->file = ps_temporary_file();
	return (*out)->file < 0 ? fail_file(err) : 0;
}

void
ps_spill_free(struct ps_spill *s)
{
	if (!s)
		return;
	if (s->file >= 0)
		close(s->file);
	free(s->chunks);
	free(s->order);
	ps_buffer_free(&s->packed.bytes);
	ps_buffer_free(&s->scratch);
	free(s);
}

int
ps_spill_write(struct ps_spill *s, const struct ps_sparse *rows, double from, double to,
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
int
ps_spill_rewind(struct ps_spill *s, uint64_t seed, struct ps_error *err)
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

int
ps_spill_read(struct ps_spill *s, struct ps_sparse *rows, struct ps_error *err)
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

double
ps_spill_fraction(const struct ps_spill *s)
{
	return (double)s->taken / (double)s->count;
}
