#include "wire/metrics/step-stats.h"

#include "base/util.h"

const char *
ps_activity_name(enum ps_activity activity)
{
	static const char *const names[] = { "reading", "computing", "network", "waiting" };

	return names[activity];
}

void
ps_lane_time_add(struct ps_bytes *in, struct ps_lane_time *sum)
{
	uint64_t rows = ps_get_u64(in), steps = ps_get_u64(in);

	sum->rows = PS_MAX(sum->rows, rows);
	sum->steps = PS_MAX(sum->steps, steps);
	for (int i = 0; i < PS_ACTIVITIES; i++)
		sum->spent_us[i] += ps_get_u64(in);
}

void
ps_interval_put(struct ps_buffer *out, const struct ps_interval *interval)
{
	ps_put_u64(out, interval->date_us);
	ps_put_u32(out, interval->length_us);
	ps_put_u32(out, interval->worker);
	ps_put_u32(out, interval->lane);
	ps_put_u8(out, interval->activity);
}

void
ps_interval_get(struct ps_bytes *in, struct ps_interval *interval)
{
	interval->date_us = ps_get_u64(in);
	interval->length_us = ps_get_u32(in);
	interval->worker = ps_get_u32(in);
	interval->lane = ps_get_u32(in);
	interval->activity = ps_get_u8(in);
	in->failed |= interval->activity >= PS_ACTIVITIES;
}

void
ps_step_stats_put(struct ps_buffer *out, const struct ps_step_stats *stats)
{
	ps_put_u64(out, stats->running_us);
	ps_put_blob(out, stats->lanes.data, stats->lanes.size);
	ps_put_blob(out, stats->awaited.data, stats->awaited.size);
	ps_put_u64(out, stats->first_interval);
	ps_put_blob(out, stats->intervals.data, stats->intervals.size);
}

void
ps_step_stats_get(struct ps_bytes *in, struct ps_step_stats *stats)
{
	stats->running_us = ps_get_u64(in);
	stats->lanes = ps_get_blob(in);
	stats->awaited = ps_get_blob(in);
	stats->first_interval = ps_get_u64(in);
	stats->intervals = ps_get_blob(in);
	in->failed |= stats->lanes.size % (4 + sizeof(struct ps_lane_time)) ||
	              stats->awaited.size % 8 || stats->intervals.size % PS_INTERVAL_SIZE;
}
