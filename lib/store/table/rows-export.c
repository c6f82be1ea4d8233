/* All of a range's rows: in key order for scans, and in position order for copies. */
#include "base/sort.h"
#include "store/table/rows-private.h"

static uint64_t
key_in(const struct ps_ordered_hash *s, size_t slot)
{
	return ps_key(ps_ordered_position(s, slot));
}

/* items has room for one more than the table holds. */
static size_t
list_keys(const struct ps_ordered_hash *s, uint64_t first, uint64_t last,
          struct ps_sort_item *items)
{
	size_t count = 0;

	for (size_t slot = 0; slot < s->end; slot++) {
		uint64_t key = key_in(s, slot);

		items[count] = (struct ps_sort_item){ .key = key };
		count += (*ps_ordered_slot(s, slot) != 0) & (key - first <= last - first);
	}
	return count;
}

static int
sort_keys(struct ps_rows *rows, const struct ps_scan_page *page)
{
	const struct ps_ordered_hash *s = &rows->slots;
	struct ps_sort_item *items = malloc((2 * s->count + 1) * sizeof *items);
	struct key_order order = {
		.first = page->first, .last = page->last, .scan = page->scan, .rows = s->count
	};

	if (!items)
		return -1;
	order.count = list_keys(s, page->first, page->last, items);
	assert(order.count <= s->count);
	ps_sort(items, items + order.count, order.count);
	order.keys = malloc((order.count + 1) * sizeof *order.keys);
	for (size_t i = 0; order.keys && i < order.count; i++)
		order.keys[i] = items[i].key;
	free(items);
	drop_order(rows);
	rows->order = order;
	return order.keys ? 0 : -1;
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

int64_t
ps_rows_scan(struct ps_rows *rows, const struct ps_scan_page *page, uint64_t *keys, float *states)
{
	const struct ps_ordered_hash *s = &rows->slots;
	const struct key_order *order = &rows->order;
	size_t count = 0;

	if (page->first > page->last || s->count == 0)
		return 0;
	if (!order_is_usable(rows, page) && sort_keys(rows, page) < 0)
		return -1;
	for (size_t i = ps_lower_bound(order->keys, order->count, page->first);
	     i < order->count && order->keys[i] <= page->last && count < page->limit; i++) {
		const float *state = stored_state(rows, ps_position(order->keys[i]));
		uint64_t later = ps_position(order->keys[PS_MIN(i + AHEAD, order->count - 1)]);

		ps_ordered_prefetch(s, ps_ordered_home(s, ps_ordered_tag(s, later)));
		if (!state || is_forgotten(rows, state, rows->now))
			continue;
		copy_state(rows, states + count * rows->floats, state);
		convert_time(rows, states + count * rows->floats);
		keys[count++] = order->keys[i];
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
