/* A line for each poll, in plain numbers, as vmstat prints them. */
#include <math.h>

#include "base/util.h"
#include "stat/stat.h"

#define KIBIBYTE 1024.0

struct figure {
	const char *heading;
	int width;
	double value;
};

static void
put_comments(const struct ps_history *h, uint64_t seen_us, struct ps_console *console)
{
	for (size_t i = 0; i < h->event_count; i++) {
		struct ps_strbuf line = { 0 };

		if (h->events[i].date_us <= seen_us)
			continue;
		ps_strbuf_add(&line, "# ");
		ps_strbuf_date(&line, h->events[i].date_us);
		ps_strbuf_add(&line, " %s", h->events[i].text);
		ps_console_print_line(console, PS_PLAIN, line.text);
	}
}

static struct ps_stat_shard
sum_shards(const struct ps_stat_snapshot *s)
{
	struct ps_stat_shard sum = { 0 };

	for (const struct ps_stat_shard *shard = s->shards;
	     shard < s->shards + s->status->shard_count; shard++) {
		if (isnan(shard->pushes))
			continue;
		sum.pushes += shard->pushes;
		sum.pulls += shard->pulls;
		sum.bytes_in += shard->bytes_in;
		sum.bytes_out += shard->bytes_out;
	}
	return sum;
}

void
ps_stat_oneline(const struct ps_stat_snapshot *s, uint64_t *seen_us, struct ps_console *console)
{
	const struct ps_history *h = &s->status->history;
	struct ps_stat_shard sum = sum_shards(s);
	/* Once a job has ended, its figures are no longer rates of the interval. */
	double live = s->status->view.job.phase == PS_PHASE_RUNNING ? 1 : NAN;
	const struct figure figures[] = {
		{ "clock", 7, (double)s->status->clock },
		{ "rows/s", 8, live * s->rows_per_second },
		{ "push/s", 6, sum.pushes },
		{ "pull/s", 6, sum.pulls },
		{ "inK/s", 7, sum.bytes_in / KIBIBYTE },
		{ "outK/s", 7, sum.bytes_out / KIBIBYTE },
		{ "up", 2, s->shards_up },
		{ "rd", 2, live * 100 * s->shares[PS_READING] },
		{ "cp", 2, live * 100 * s->shares[PS_COMPUTING] },
		{ "nt", 2, live * 100 * s->shares[PS_NETWORK] },
		{ "wt", 2, live * 100 * s->shares[PS_WAITING] },
	};
	struct ps_strbuf headings = { 0 }, line = { 0 }, loss = { 0 };

	for (size_t i = 0; i < PS_COUNT(figures); i++) {
		struct ps_strbuf value = { 0 };

		ps_strbuf_integer(&value, figures[i].value);
		ps_strbuf_add(&headings, "%*s ", figures[i].width, figures[i].heading);
		ps_strbuf_add(&line, "%*s ", figures[i].width, value.text);
	}
	ps_strbuf_add(&loss, isnan(live * s->recent_loss) ? "-" : "%.4g", s->recent_loss);
	ps_strbuf_add(&headings, "%6s bound", "loss");
	ps_strbuf_add(&line, "%6s %s", loss.text,
	              live == 1 && s->diagnosis.bound ? ps_bottleneck_name(s->diagnosis.bound)
	                                              : "-");
	if (*seen_us)
		put_comments(h, *seen_us, console);
	else
		ps_console_print_line(console, PS_PLAIN, headings.text);
	ps_console_print_line(console, PS_PLAIN, line.text);
	*seen_us = PS_MAX(*seen_us, h->event_count ? h->events[h->event_count - 1].date_us : 1);
}
