/*
 * changes: both ends keep the values last pulled with a list, and only those that differ travel.
 * A stamp names one reply's values, so no lost or repeated message can make the ends disagree.
 */
#include <math.h>

#include "wire/filter/private.h"

void
ps_round_to_grain(float *values, size_t count, float grain)
{
	for (size_t i = 0; i < count; i++) {
		/* Adding 0 leaves no negative zero. */
		float rounded = (float)(rint((double)values[i] / grain) * grain) + 0.0F;

		values[i] = isfinite(rounded) ? rounded : values[i];
	}
}

void
ps_changes_take_base(struct ps_filter_context *context, struct ps_cache *cache)
{
	struct ps_cache_entry *entry = ps_cache_find(cache, context->pull_key);

	if (!entry)
		return;
	context->base = entry->bytes;
	context->stamp = entry->stamp;
	entry->bytes = (struct ps_buffer){ 0 };
	entry->stamp = 0;
	ps_cache_update_cost(cache, entry);
}

/* What the values would cost without this filter. */
static size_t
size_without_delta(const struct ps_buffer *values, uint32_t filters)
{
	if (!(filters & PS_FILTER_ZEROS))
		return values->size;
	return ps_sparse_size((const void *)values->data, NULL, values->size / sizeof(float));
}

void
ps_changes_put(struct ps_buffer *out, struct ps_buffer *values,
               const struct ps_filter_context *context, struct ps_cache *cache, uint64_t stamp)
{
	struct ps_cache_entry *last =
	    ps_cache_find(cache, (struct ps_cache_key){ .low = context->stamp });
	size_t count = values->size / sizeof(float);
	const void *now = values->data, *before = last ? last->bytes.data : NULL;
	bool is_delta =
	    last && last->stamp && last->bytes.size == values->size &&
	    ps_sparse_size(now, before, count) < size_without_delta(values, context->filters);

	ps_put_u64(out, stamp);
	ps_put_u8(out, is_delta);
	if (is_delta)
		ps_sparse_put(out, now, before, count, sizeof(float));
	else
		ps_items_put(out, now, count, sizeof(float), context->filters);
	if (last)
		ps_cache_drop(cache, last);
	ps_cache_store(cache, (struct ps_cache_key){ .low = stamp }, values, stamp);
}

void
ps_changes_get(struct ps_bytes *in, size_t count, struct ps_filter_context *context,
               struct ps_savings *savings)
{
	struct ps_buffer *values = &context->base;
	size_t start = in->at, without_delta;
	uint64_t stamp = ps_get_u64(in);

	if (ps_get_varint(in, context->stamp && values->size == count * sizeof(float))) {
		ps_sparse_get(in, values->data, count, sizeof(float));
		without_delta = size_without_delta(values, context->filters);
	} else {
		size_t values_at = in->at;

		ps_buffer_clear(values);
		ps_items_get(in, values, count, sizeof(float), context->filters);
		without_delta = in->at - values_at;
	}
	context->stamp = stamp;
	ps_saved(savings, PS_FIGURE_SAVED_BY_ZEROS, values->size, without_delta);
	ps_saved(savings, PS_FIGURE_SAVED_BY_CHANGES, without_delta, in->at - start);
}
