#include "wire/metrics/history.h"

#include <stdlib.h>

void
ps_history_code(struct ps_coder c, struct ps_history *h)
{
	struct ps_bytes intervals = ps_buffer_bytes(&h->intervals);

	ps_code_u64(c, &h->date_us);
	ps_code_u64(c, &h->refused);
	PS_CODE_LIST(c, h->events, h->event_count, 13);
	for (uint32_t i = 0; i < h->event_count; i++) {
		ps_code_u64(c, &h->events[i].date_us);
		ps_code_flag(c, &h->events[i].is_failure);
		ps_code_text(c, h->events[i].text, sizeof h->events[i].text);
	}
	ps_code_u32(c, &h->job);
	ps_code_text(c, h->name, sizeof h->name);
	PS_CODE_LIST(c, h->points, h->point_count, sizeof *h->points);
	ps_code_raw(c, h->points, h->point_count * sizeof *h->points);
	PS_CODE_LIST(c, h->lanes, h->lane_count, sizeof *h->lanes);
	ps_code_raw(c, h->lanes, h->lane_count * sizeof *h->lanes);
	ps_code_u64(c, &h->running_us);
	PS_CODE_LIST(c, h->awaited_us, h->shard_count, sizeof *h->awaited_us);
	ps_code_raw(c, h->awaited_us, h->shard_count * sizeof *h->awaited_us);
	ps_code_flag(c, &h->timeline_truncated);
	ps_code_blob(c, &intervals);
	if (c.in)
		ps_buffer_set(&h->intervals, intervals.data, intervals.size);
	ps_code_require(c, !h->intervals.failed && intervals.size % PS_INTERVAL_SIZE == 0);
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
