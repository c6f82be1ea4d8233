#include "wire/metrics/step-stats.h"

#include "base/util.h"

const char *
ps_activity_name(enum ps_activity activity)
{
	static const char *const names[] = { "reading", "computing", "network", "waiting" };

	return names[activity];
}

void
ps_lane_time_put(struct ps_buffer *out, const struct ps_lane_time *time)
{
	ps_put(out, time, sizeof *time);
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
ps_step_stats_put(struct ps_buffer *out, const struct ps_step_stats *sheet)
{
	ps_put_u64(out, sheet->running_us);
	ps_put_blob(out, sheet->lanes.data, sheet->lanes.size);
	ps_put_blob(out, sheet->awaited.data, sheet->awaited.size);
	ps_put_u64(out, sheet->first_interval);
	ps_put_blob(out, sheet->intervals.data, sheet->intervals.size);
}

void
ps_step_stats_get(struct ps_bytes *in, struct ps_step_stats *sheet)
{
	sheet->running_us = ps_get_u64(in);
	sheet->lanes = ps_get_blob(in);
	sheet->awaited = ps_get_blob(in);
	sheet->first_interval = ps_get_u64(in);
	sheet->intervals = ps_get_blob(in);
	in->failed |= sheet->lanes.size % (4 + sizeof(struct ps_lane_time)) ||
	              sheet->awaited.size % 8 || sheet->intervals.size % PS_INTERVAL_SIZE;
}
