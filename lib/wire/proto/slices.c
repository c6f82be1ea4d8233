#include "wire/proto/slices.h"

#include "base/util.h"

void
ps_slices_put(struct ps_buffer *out, const struct ps_slices *slices)
{
	ps_put_u32(out, slices->count);
	ps_put_padding(out);
	for (uint32_t i = 0; i < slices->count; i++) {
		const struct ps_slice *slice = &slices->items[i];
		size_t size = (size_t)slice->count * slice->width * sizeof(float);
		void *values;

		ps_put_u32(out, slice->table);
		ps_put_u32(out, slice->count);
		ps_put_u32(out, slice->width);
		ps_put_u32(out, slice->positions != NULL);
		if (slice->positions)
			ps_put(out, slice->positions, slice->count * sizeof(uint64_t));
		values = ps_put_space(out, size);
		if (values && slice->values)
			ps_copy(values, slice->values, size);
		ps_put_padding(out);
	}
}

void
ps_slices_get(struct ps_bytes *in, struct ps_slices *slices)
{
	slices->count = ps_get_u32(in);
	ps_get_padding(in);
	if (slices->count > PS_MAX_SLICES)
		in->failed = true;
	for (uint32_t i = 0; i < slices->count && !in->failed; i++) {
		struct ps_slice *slice = &slices->items[i];

		*slice = (struct ps_slice){ .table = ps_get_u32(in) };
		slice->count = ps_get_u32(in);
		slice->width = ps_get_u32(in);
		if (ps_get_u32(in))
			slice->positions = ps_get_array(in, slice->count, sizeof(uint64_t));
		slice->values =
		    ps_get_array(in, (size_t)slice->count * slice->width, sizeof(float));
		ps_get_padding(in);
		if (slice->count == 0 || (i > 0 && slice->table <= slice[-1].table))
			in->failed = true;
	}
	if (in->failed)
		slices->count = 0;
}

bool
ps_slices_in_range(const struct ps_slices *slices, uint32_t range, unsigned range_bits)
{
	for (uint32_t i = 0; i < slices->count; i++) {
		const uint64_t *positions = slices->items[i].positions;
		size_t count = slices->items[i].count;

		if (!positions)
			continue;
		for (size_t k = 1; k < count; k++)
			if (positions[k] <= positions[k - 1])
				return false;
		if (ps_range_of(positions[0], range_bits) != range ||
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
