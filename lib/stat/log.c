/* A job's figures over time, as a table. */
#include <math.h>

#include "base/util.h"
#include "stat/export.h"
#include "stat/snapshot.h"

struct ps_history_delta
ps_history_delta_at(const struct ps_history *history, size_t i)
{
	const struct ps_history_point *to = &history->points[i], *from = to - 1;
	struct ps_history_delta delta = {
		.seconds = (to->date_us - history->points[0].date_us) / PS_SECOND,
		.loss = ps_ratio(to->loss - from->loss, to->weight - from->weight),
		.rows_per_second =
		    ps_ratio(to->rows - from->rows, (to->date_us - from->date_us) / PS_SECOND),
	};
	double all_us = 0;

	for (int a = 0; a < PS_ACTIVITIES; a++)
		all_us += to->spent_us[a] - from->spent_us[a];
	for (int a = 0; a < PS_ACTIVITIES; a++)
		delta.shares[a] = ps_ratio(to->spent_us[a] - from->spent_us[a], all_us);
	return delta;
}

static void
put_line(struct ps_buffer *out, const struct ps_history_point *p, struct ps_history_delta delta,
         bool headings)
{
	const struct {
		const char *name;
		int digits;
		double value;
	} fields[] = {
		{ "seconds", 9, delta.seconds },
		{ "rows", 17, p->rows },
		{ "steps", 17, p->steps },
		{ "progress", 6, p->progress },
		{ "loss", 9, delta.loss },
		{ "rows_per_second", 9, delta.rows_per_second },
		{ ps_activity_name(PS_READING), 4, delta.shares[PS_READING] },
		{ ps_activity_name(PS_COMPUTING), 4, delta.shares[PS_COMPUTING] },
		{ ps_activity_name(PS_NETWORK), 4, delta.shares[PS_NETWORK] },
		{ ps_activity_name(PS_WAITING), 4, delta.shares[PS_WAITING] },
		{ "bytes_pushed", 17, p->bytes_pushed },
		{ "bytes_pulled", 17, p->bytes_pulled },
		{ "shards", 17, p->shards_up },
		{ "workers", 17, p->workers_up },
	};

	for (size_t i = 0; i < PS_COUNT(fields); i++) {
		if (headings || isnan(fields[i].value))
			ps_put_printf(out, "%s", headings ? fields[i].name : "NaN");
		else
			ps_put_printf(out, "%.*g", fields[i].digits, fields[i].value);
		ps_put_u8(out, i + 1 < PS_COUNT(fields) ? '\t' : '\n');
	}
}

void
ps_log_put(struct ps_buffer *out, const struct ps_history *history)
{
	ps_put_printf(out, "# ps log 1\n");
	put_line(out, &(struct ps_history_point){ 0 }, (struct ps_history_delta){ 0 }, true);
	for (size_t i = 1; i < history->point_count; i++)
		put_line(out, &history->points[i], ps_history_delta_at(history, i), false);
}
