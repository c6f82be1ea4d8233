#include "wire/proto/slices.h"

#include <assert.h>

#include "base/sort.h"
#include "base/util.h"

/* As it lies in a message, before its positions and values. */
struct slice_head {
	uint32_t table, count, width, has_positions;
};

static size_t
positions_size(const struct ps_slice *s)
{
	return s->positions ? s->count * sizeof *s->positions : 0;
}

static size_t
values_size(const struct ps_slice *s)
{
	return (size_t)s->count * s->width * sizeof *s->values;
}

size_t
ps_slices_size(const struct ps_slices *slices)
{
	size_t size = sizeof(uint64_t);

	for (const struct ps_slice *s = slices->items; s < slices->items + slices->count; s++)
		size += sizeof(struct slice_head) + positions_size(s) + ps_padded(values_size(s));
	return size;
}

/* Unless NULL, `copies` gets the slices as they lie in `out`; it may be their own array. */
static void
put(struct ps_buffer *out, const struct ps_slices *slices, struct ps_slice *copies)
{
	unsigned char *at = ps_put_space(out, ps_slices_size(slices));

	if (!at)
		return;
	at = mempcpy(at, &(uint64_t){ slices->count }, sizeof(uint64_t));
	for (uint32_t i = 0; i < slices->count; i++) {
		const struct ps_slice s = slices->items[i];
		struct slice_head head = { s.table, s.count, s.width, s.positions != NULL };
		unsigned char *positions = mempcpy(at, &head, sizeof head),
		              *values = positions + positions_size(&s);

		at = values + ps_padded(values_size(&s));
		ps_copy(positions, s.positions, positions_size(&s));
		ps_copy(values, s.values, s.values ? values_size(&s) : 0);
		if (at > values + values_size(&s))
			memset(at - sizeof(float), 0, sizeof(float));
		if (!copies)
			continue;
		copies[i].positions = s.positions ? (const void *)positions : NULL;
		copies[i].values = (const void *)values;
	}
}

void
ps_slices_put(struct ps_buffer *out, const struct ps_slices *slices)
{
	put(out, slices, NULL);
}

int
ps_slices_store(struct ps_buffer *stored, struct ps_slices *slices)
{
	ps_buffer_clear(stored);
	put(stored, slices, slices->items);
	return stored->failed ? -1 : 0;
}

void
ps_slices_get(struct ps_bytes *bytes, struct ps_slices *slices)
{
	struct ps_bytes in = *bytes; /* kept in registers */
	uint32_t count = (uint32_t)ps_get_u64(&in);

	in.failed |= count > PS_MAX_SLICES;
	for (struct ps_slice *s = slices->items; !in.failed && s < slices->items + count; s++) {
		const void *stored = ps_get_array(&in, 1, sizeof(struct slice_head));
		struct slice_head head = { 0 };

		if (stored)
			memcpy(&head, stored, sizeof head);
		*s = (struct ps_slice){ .table = head.table,
			                .count = head.count,
			                .width = head.width };
		if (head.has_positions)
			s->positions = ps_get_array(&in, s->count, sizeof *s->positions);
		s->values =
		    ps_get_array(&in, ((size_t)s->count * s->width + 1) / 2, sizeof(uint64_t));
		in.failed |= s->count == 0 || (s > slices->items && s->table <= s[-1].table);
	}
	slices->count = in.failed ? 0 : count;
	*bytes = in;
}

void
ps_slices_put_references(struct ps_buffer *out, const struct ps_slices *slices)
{
	ps_put_u64(out, slices->count);
	ps_put(out, slices->items, slices->count * sizeof *slices->items);
}

void
ps_slices_get_references(struct ps_bytes *in, struct ps_slices *slices)
{
	slices->count = (uint32_t)ps_get_u64(in);
	assert(slices->count <= PS_MAX_SLICES);
	ps_copy(slices->items, ps_get_array(in, slices->count, sizeof *slices->items),
	        slices->count * sizeof *slices->items);
}

bool
ps_slices_in_range(const struct ps_slice *slices, size_t slice_count, uint32_t range,
                   unsigned range_bits)
{
	for (size_t i = 0; i < slice_count; i++) {
		const uint64_t *positions = slices[i].positions;
		size_t count = slices[i].count;

		if (!positions)
			continue;
		if (!ps_keys_ascend(positions, count) ||
		    ps_range_of(positions[0], range_bits) != range ||
		    ps_range_of(positions[count - 1], range_bits) != range)
			return false;
	}
	return true;
}

void
ps_slices_of(const struct ps_buffer *stored, struct ps_slices *slices)
{
	struct ps_bytes in = ps_buffer_bytes(stored);

	ps_slices_get(&in, slices);
}

const struct ps_slice *
ps_slices_find(const struct ps_slices *slices, uint32_t table)
{
	for (uint32_t i = 0; i < slices->count; i++)
		if (slices->items[i].table == table)
			return &slices->items[i];
	return NULL;
}

bool
ps_slices_merge(struct ps_slices *slices, const struct ps_slices *more)
{
	for (const struct ps_slice *s = more->items; s < more->items + more->count; s++) {
		uint32_t at = slices->count;

		if (at == PS_MAX_SLICES || ps_slices_find(slices, s->table))
			return false;
		for (; at > 0 && slices->items[at - 1].table > s->table; at--)
			slices->items[at] = slices->items[at - 1];
		slices->items[at] = *s;
		slices->count++;
	}
	return true;
}
