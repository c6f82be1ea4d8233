#include "wire/metrics/history.h"

#include <stdlib.h>

#include "base/util.h"

void
ps_history_put(struct ps_buffer *out, const struct ps_history *h)
{
	ps_put_u64(out, h->date_us);
	ps_put_u64(out, h->refused);
	ps_put_u32(out, h->event_count);
	for (uint32_t i = 0; i < h->event_count; i++) {
		ps_put_u64(out, h->events[i].date_us);
		ps_put_u8(out, h->events[i].is_failure);
		ps_put_text(out, h->events[i].text);
	}
	ps_put_u32(out, h->job);
	ps_put_text(out, h->name);
	ps_put_u32(out, h->point_count);
	ps_put(out, h->points, h->point_count * sizeof *h->points);
	ps_put_u32(out, h->lane_count);
	ps_put(out, h->lanes, h->lane_count * sizeof *h->lanes);
	ps_put_u64(out, h->running_us);
	ps_put_u32(out, h->shard_count);
	ps_put(out, h->awaited_us, h->shard_count * sizeof *h->awaited_us);
	ps_put_u8(out, h->timeline_truncated);
	ps_put_blob(out, h->intervals.data, h->intervals.size);
}

static void *
get_items(struct ps_bytes *in, size_t item_size, uint32_t *count)
{
	void *items = ps_get_list(in, item_size, item_size, count);
	const void *bytes = ps_get_array(in, *count, item_size);

	if (bytes)
		ps_copy(items, bytes, *count * item_size);
	return items;
}

void
ps_history_get(struct ps_bytes *in, struct ps_history *h)
{
	struct ps_bytes intervals;

	*h = (struct ps_history){ .date_us = ps_get_u64(in) };
	h->refused = ps_get_u64(in);
	h->events = ps_get_list(in, 13, sizeof *h->events, &h->event_count);
	for (uint32_t i = 0; i < h->event_count; i++) {
		h->events[i].date_us = ps_get_u64(in);
		h->events[i].is_failure = ps_get_u8(in);
		ps_get_text(in, h->events[i].text, sizeof h->events[i].text);
	}
	h->job = ps_get_u32(in);
	ps_get_text(in, h->name, sizeof h->name);
	h->points = get_items(in, sizeof *h->points, &h->point_count);
	h->lanes = get_items(in, sizeof *h->lanes, &h->lane_count);
	h->running_us = ps_get_u64(in);
	h->awaited_us = get_items(in, sizeof *h->awaited_us, &h->shard_count);
	h->timeline_truncated = ps_get_u8(in);
	intervals = ps_get_blob(in);
	ps_buffer_set(&h->intervals, intervals.data, intervals.size);
	in->failed |= h->intervals.failed || intervals.size % PS_INTERVAL_SIZE;
}

void
ps_history_free(struct ps_history *history)
{
	free(history->events);
	free(history->points);
	free(history->lanes);
	free(history->awaited_us);
	ps_buffer_free(&history->intervals);
	*history = (struct ps_history){ 0 };
}
