/* All of a range's rows: in key order for scans, and in position order for copies. */
#include "base/sort.h"
#include "compute/simd.h"
#include "store/table/rows-private.h"

enum {
	LOOKUP = 2048 /* keys of a page that are looked up at once */
};

PS_KERNEL(find_positions,
          (const uint64_t *restrict keys, size_t count, uint64_t *restrict positions),
          (keys, count, positions))
{
	for (size_t i = 0; i < count; i++)
		positions[i] = ps_position(keys[i]);
}

PS_KERNEL(find_keys, (const uint64_t *restrict positions, size_t count, uint64_t *restrict keys),
          (positions, count, keys))
{
	for (size_t i = 0; i < count; i++)
		keys[i] = ps_key(positions[i]);
}

/* There is room for one more than the table holds.  No branch depends on a slot. */
static void
list_positions(const struct ps_ordered_hash *table, uint64_t *positions)
{
	const struct ps_ordered_hash s = *table; /* kept in registers */
	size_t count = 0;

#pragma GCC unroll 4
	for (size_t slot = 0; slot < s.end; slot++) {
		bool is_used = *ps_ordered_slot(&s, slot) != 0;

		positions[count] = ps_ordered_position(&s, slot);
		count += is_used;
	}
	assert(count == s.count);
}

/* Return how many are kept. */
static size_t
keep_interval(uint64_t *keys, size_t count, uint64_t first, uint64_t last)
{
	size_t kept = 0;

	if (last - first == UINT64_MAX)
		return count;
	for (size_t i = 0; i < count; i++) {
		uint64_t key = keys[i];

		keys[kept] = key;
		kept += key - first <= last - first;
	}
	return kept;
}

static int
sort_keys(struct ps_rows *rows, const struct ps_scan_page *page)
{
	size_t stored = rows->slots.count, count;
	uint64_t *keys = malloc(stored * sizeof *keys), *fitted;
	uint64_t *scratch = malloc((stored + 1) * sizeof *scratch);

	drop_order(rows);
	if (!keys || !scratch) {
		free(keys);
		free(scratch);
		return -1;
	}
	list_positions(&rows->slots, scratch);
	find_keys(scratch, stored, keys);
	count = keep_interval(keys, stored, page->first, page->last);
	ps_sort_keys(keys, scratch, count);
	free(scratch);
	fitted = realloc(keys, PS_MAX(count, 1) * sizeof *keys);
	rows->order = (struct key_order){
		fitted ? fitted : keys, count, page->first, page->last, page->scan, stored
	};
	return 0;
}

/* Sorting again for each page of a table that is learning would take quadratic time. */
static bool
order_is_usable(const struct ps_rows *rows, const struct ps_scan_page *page)
{
	const struct key_order *order = &rows->order;
	bool is_its_own = page->scan && order->scan == page->scan;

	return order->keys && (is_its_own || order->rows == rows->slots.count) &&
	       order->first <= page->first && page->last <= order->last;
}

/* Copy the rows of those keys of a lookup's group that are still there, and return how many. */
static size_t
copy_group(const struct ps_rows *from, const struct ps_ordered_lookup *l, const uint64_t *wanted,
           uint64_t *restrict keys, float *restrict states)
{
	const struct ps_rows rows = *from; /* kept in registers */
	const float *stored[PS_ORDERED_GROUP];
	size_t count = l->count, copied = 0;

	for (size_t i = 0; i < count; i++)
		stored[i] = state_in(ps_ordered_slot(&rows.slots, l->slots[i]), rows.wide);
	for (size_t i = 0; i < l->absent_count; i++)
		stored[l->absent[i]] = NULL;
	for (size_t i = 0; i < count; i++) {
		if (!stored[i] || is_forgotten(&rows, stored[i], rows.now))
			continue;
		copy_state(&rows, states + copied * rows.floats, stored[i]);
		convert_time(&rows, states + copied * rows.floats);
		keys[copied++] = wanted[i];
	}
	return copied;
}

/* The same for up to LOOKUP keys. */
static size_t
copy_rows(const struct ps_rows *rows, const uint64_t *wanted, size_t count, uint64_t *keys,
          float *states)
{
	uint64_t positions[LOOKUP];
	struct ps_ordered_lookup l;
	size_t copied = 0;

	find_positions(wanted, count, positions);
	ps_ordered_lookup_start(&rows->slots, &l, positions, count, NULL);
	for (; ps_ordered_lookup_next(&rows->slots, &l); wanted += l.count)
		copied +=
		    copy_group(rows, &l, wanted, keys + copied, states + copied * rows->floats);
	return copied;
}

int64_t
ps_rows_scan(struct ps_rows *rows, const struct ps_scan_page *page, uint64_t *keys, float *states)
{
	const struct key_order *order = &rows->order;
	size_t count = 0, at, end;

	if (page->first > page->last || rows->slots.count == 0)
		return 0;
	if (!order_is_usable(rows, page) && sort_keys(rows, page) < 0)
		return -1;
	at = ps_lower_bound(order->keys, order->count, page->first);
	end = page->last < order->last ? ps_lower_bound(order->keys, order->count, page->last + 1)
	                               : order->count;
	for (size_t size; at < end && count < page->limit; at += size) {
		size = PS_MIN(PS_MIN(end - at, page->limit - count), LOOKUP);
		count += copy_rows(rows, order->keys + at, size, keys + count,
		                   states + count * rows->floats);
	}
	if (count < page->limit)
		drop_order(rows);
	return (int64_t)count;
}

const struct ps_table_spec *
ps_rows_spec(const struct ps_rows *rows)
{
	return &rows->spec;
}

int
ps_rows_visit(struct ps_rows *rows, ps_state_visitor *visit, void *context)
{
	const struct ps_ordered_hash *s = &rows->slots;
	int result = 0;

	for (size_t slot = 0; slot < s->end && result == 0; slot++) {
		float *state = state_in(ps_ordered_slot(s, slot), rows->wide);

		/* Finding a wide state prefetches it. */
		state_in(ps_ordered_slot(s, PS_MIN(slot + AHEAD, s->end)), rows->wide);
		if (*ps_ordered_slot(s, slot) && !is_forgotten(rows, state, rows->now))
			result = visit(context, ps_ordered_position(s, slot), state);
	}
	return result;
}

static void
encode_bounds(const struct ps_rows *rows, struct ps_buffer *out)
{
	size_t size = rows->counters ? rows->counter_count : 0;

	ps_put_u64(out, rows->previous);
	ps_put_u64(out, rows->now);
	ps_put_u64(out, size);
	ps_put(out, rows->counters, size);
}

void
ps_rows_encode(const struct ps_rows *rows, struct ps_buffer *out)
{
	const struct ps_ordered_hash *s = &rows->slots;
	uint64_t *positions;
	float *states;

	ps_put_padding(out);
	ps_put_u64(out, s->count);
	positions =
	    ps_put_space(out, s->count * (sizeof *positions + rows->floats * sizeof *states));
	if (out->failed)
		return;
	states = (float *)(positions + s->count);
	for (size_t slot = 0; slot < s->end; slot++) {
		if (!*ps_ordered_slot(s, slot))
			continue;
		*positions++ = ps_ordered_position(s, slot);
		copy_state(rows, states, state_in(ps_ordered_slot(s, slot), rows->wide));
		states += rows->floats;
	}
	assert((unsigned char *)states == out->data + out->size); /* s->count was right */
	ps_put_padding(out);
	if (ps_is_bounded(rows->spec.bounds))
		encode_bounds(rows, out);
}

static bool
ascend_in_range(const struct ps_ordered_hash *s, const uint64_t *positions, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (positions[i] >> (64 - s->range_bits) != s->range ||
		    (i > 0 && positions[i] <= positions[i - 1]))
			return false;
	return true;
}

static int
decode_bounds(struct ps_rows *rows, struct ps_bytes *in)
{
	const void *counters;
	uint64_t size;

	rows->previous = ps_get_u64(in);
	rows->next = rows->now = ps_get_u64(in);
	size = ps_get_u64(in);
	counters = ps_get_array(in, size, 1);
	in->failed |= size != 0 && size != rows->counter_count;
	if (in->failed || size == 0)
		return in->failed ? -1 : 0;
	if (reserve_counters(rows) < 0)
		return -1;
	memcpy(rows->counters, counters, size);
	return 0;
}

int
ps_rows_decode(struct ps_rows *rows, struct ps_bytes *in)
{
	const uint64_t *positions;
	const float *states;
	uint64_t count;

	ps_get_padding(in);
	count = ps_get_u64(in);
	positions = ps_get_array(in, count, sizeof *positions);
	states = ps_get_array(in, count, rows->floats * sizeof *states);
	ps_get_padding(in);
	if (in->failed || !ascend_in_range(&rows->slots, positions, count)) {
		in->failed = true;
		return -1;
	}
	if (ps_is_bounded(rows->spec.bounds) && decode_bounds(rows, in) < 0)
		return -1;
	return ps_rows_set(rows, positions, count, states, false); /* into empty rows, one merge */
}
