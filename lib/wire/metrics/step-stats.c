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
ps_interval_code(struct ps_coder c, struct ps_interval *interval)
{
	ps_code_u64(c, &interval->date_us);
	ps_code_u32(c, &interval->length_us);
	ps_code_u32(c, &interval->worker);
	ps_code_u32(c, &interval->lane);
	ps_code_u8(c, &interval->activity);
	ps_code_require(c, interval->activity < PS_ACTIVITIES);
}

void
ps_step_stats_code(struct ps_coder c, struct ps_step_stats *stats)
{
	ps_code_u64(c, &stats->running_us);
	ps_code_blob(c, &stats->lanes);
	ps_code_blob(c, &stats->awaited);
	ps_code_u64(c, &stats->first_interval);
	ps_code_blob(c, &stats->intervals);
	ps_code_require(c, stats->lanes.size % (4 + sizeof(struct ps_lane_time)) == 0);
	ps_code_require(c, stats->awaited.size % 8 == 0 &&
	                       stats->intervals.size % PS_INTERVAL_SIZE == 0);
}
