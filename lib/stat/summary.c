/* The lines above the grids, and the events below. */
#include <inttypes.h>
#include <math.h>

#include "base/util.h"
#include "stat/stat.h"
#include "wire/filter/filter.h"

enum {
	SPARKS = 24,
	SHOWN_EVENTS = 8
};

static void
print_job(const struct ps_stat_snapshot *s, struct ps_console *console)
{
	const struct ps_cluster_status *status = s->status;
	const double *totals = status->totals;
	struct ps_strbuf line = { 0 };

	ps_strbuf_add(&line,
	              "job %s: %s, clock %" PRIu64 ", lanes %" PRIu32 ", workers %" PRIu32 "/%zu",
	              status->job, status->phase, status->clock, status->lanes, s->workers_up,
	              status->worker_count);
	ps_strbuf_add(&line, ", rows %.0f", s->rows);
	if (totals[PS_FIGURE_WEIGHT] > 0 && totals[PS_FIGURE_LOSS] != 0)
		ps_strbuf_add(&line, ", loss %.4g",
		              totals[PS_FIGURE_LOSS] / totals[PS_FIGURE_WEIGHT]);
	ps_console_print_line(console, PS_STRONG, line.text);
}

static void
print_traffic(const double *totals, struct ps_console *console)
{
	const char *before = "; saved by";
	struct ps_strbuf line = { 0 };

	ps_strbuf_add(&line, "pushed ");
	ps_strbuf_bytes(&line, totals[PS_FIGURE_BYTES_PUSHED]);
	ps_strbuf_add(&line, ", pulled ");
	ps_strbuf_bytes(&line, totals[PS_FIGURE_BYTES_PULLED]);
	for (size_t i = 0; i < PS_FILTER_COUNT; i++) {
		if (totals[ps_filter_table[i].figure] == 0)
			continue;
		ps_strbuf_add(&line, "%s %s ", before, ps_filter_table[i].name);
		ps_strbuf_bytes(&line, totals[ps_filter_table[i].figure]);
		before = ",";
	}
	ps_console_print_line(console, PS_PLAIN, line.text);
}

/* The mean loss in each of a few stretches of the job; return how many had any. */
static size_t
list_losses(const struct ps_history *h, double losses[SPARKS])
{
	size_t stretches = PS_MIN(h->point_count - 1, SPARKS), count = 0;

	for (size_t i = 0; i < stretches; i++) {
		const struct ps_history_point *from =
		    &h->points[i * (h->point_count - 1) / stretches];
		const struct ps_history_point *to =
		    &h->points[(i + 1) * (h->point_count - 1) / stretches];

		losses[count] = ps_ratio(to->loss - from->loss, to->weight - from->weight);
		count += isfinite(losses[count]) && losses[count] != 0;
	}
	return count;
}

static void
print_progress(const struct ps_stat_snapshot *s, struct ps_console *console)
{
	const struct ps_history *h = &s->status->history;
	double losses[SPARKS];
	size_t count = h->point_count ? list_losses(h, losses) : 0;
	struct ps_strbuf line = { 0 };

	if (count > 1) {
		ps_strbuf_add(&line, "loss %.4g ", losses[0]);
		ps_strbuf_sparkline(&line, losses, count);
		ps_strbuf_add(&line, " %.4g; ", losses[count - 1]);
	}
	ps_strbuf_count(&line, s->rows_per_second);
	ps_strbuf_add(&line, " rows/s");
	if (!isnan(s->progress))
		ps_strbuf_add(&line, "; %.0f%% done", floor(100 * s->progress));
	if (!isnan(s->seconds_left)) {
		ps_strbuf_add(&line, ", ");
		ps_strbuf_duration(&line, s->seconds_left);
		ps_strbuf_add(&line, " left");
	}
	ps_console_print_line(console, PS_PLAIN, line.text);
}

static void
print_staleness(const struct ps_stat_snapshot *s, struct ps_console *console)
{
	static const char *const names[PS_PERCENTILES] = { "p50", "p90", "p99" };
	uint32_t bound = s->status->view.job.staleness;
	struct ps_strbuf line = { 0 };

	ps_strbuf_add(&line, "staleness");
	for (int i = 0; i < PS_PERCENTILES; i++) {
		ps_strbuf_add(&line, " %s ", names[i]);
		ps_strbuf_integer(&line, s->staleness[i]);
		ps_strbuf_add(&line, ",");
	}
	ps_strbuf_add(&line, " most %.0f, bound ", s->status->totals[PS_FIGURE_MAX_STALENESS]);
	ps_strbuf_add(&line, bound == PS_ASYNCHRONOUS ? "inf" : "%" PRIu32, bound);
	if (s->status->checkpoint_clock)
		ps_strbuf_add(&line, "; checkpoint at %" PRIu64, s->status->checkpoint_clock);
	ps_console_print_line(console, PS_PLAIN, line.text);
}

static void
print_cluster(const struct ps_stat_snapshot *s, struct ps_console *console)
{
	const struct ps_cluster_status *status = s->status;
	struct ps_strbuf line = { 0 };

	ps_strbuf_add(&line,
	              "shards %" PRIu32 "/%zu, ranges %" PRIu32 ", replicas %" PRIu32
	              ", moving %" PRIu32 ", lost %" PRIu32 ", pushes ",
	              s->shards_up, status->shard_count, status->ranges, status->replicas,
	              status->moving_ranges, status->lost_ranges);
	ps_strbuf_integer(&line, s->pushes);
	ps_console_print_line(console, status->lost_ranges ? PS_ALARM : PS_PLAIN, line.text);
}

static void
print_underreplicated(const struct ps_stat_snapshot *s, struct ps_console *console)
{
	struct ps_strbuf line = { 0 };

	if (s->underreplicated_ranges)
		ps_strbuf_add(&line,
		              "%" PRIu32 " of %" PRIu32
		              " ranges have fewer replicas than the %" PRIu32 " asked for",
		              s->underreplicated_ranges, s->status->ranges, s->status->replicas);
	ps_console_print_line(console, PS_ALARM, line.text);
}

/* The shards' own lines may be off the screen. */
static void
print_down_shards(const struct ps_cluster_status *status, struct ps_console *console)
{
	struct ps_strbuf line = { 0 };

	for (size_t id = 0; id < status->shard_count; id++)
		if (!status->shards[id].counters && strcmp(status->shards[id].state, "left") != 0)
			ps_strbuf_add(&line, "%sshard %zu is %s", line.size ? ", " : "", id,
			              status->shards[id].state);
	ps_console_print_line(console, PS_ALARM, line.text);
}

static void
print_refusals(const struct ps_cluster_status *status, struct ps_console *console)
{
	struct ps_strbuf list = { 0 }, line = { 0 };

	if (status->history.refused)
		ps_strbuf_add(&list, ", %" PRIu64 " by the manager", status->history.refused);
	for (size_t id = 0; id < status->shard_count; id++) {
		const struct ps_counters *c = status->shards[id].counters;

		if (c && c->refused)
			ps_strbuf_add(&list, ", %" PRIu64 " by shard %zu", c->refused, id);
	}
	if (list.size > 0)
		ps_strbuf_add(&line, "messages refused:%s", list.text + 1);
	ps_console_print_line(console, PS_PLAIN, line.text);
}

static void
print_events(const struct ps_history *h, struct ps_console *console)
{
	if (h->event_count > 0)
		ps_console_end_line(console);
	for (size_t i = 0; i < PS_MIN(h->event_count, SHOWN_EVENTS); i++) {
		const struct ps_history_event *event = &h->events[h->event_count - 1 - i];
		struct ps_strbuf line = { 0 };

		ps_strbuf_date(&line, event->date_us);
		ps_strbuf_add(&line, " %s", event->text);
		ps_console_print_line(console, event->is_failure ? PS_ALARM : PS_PLAIN, line.text);
	}
}

void
ps_stat_summary(const struct ps_stat_snapshot *s, struct ps_console *console)
{
	const struct ps_cluster_status *status = s->status;
	struct ps_strbuf failure = { 0 };

	if (status->view.job.phase == PS_PHASE_NONE) {
		ps_console_print_line(console, PS_STRONG, "no job");
	} else {
		print_job(s, console);
		print_traffic(status->totals, console);
	}
	if (s->has_history) {
		print_progress(s, console);
		print_staleness(s, console);
	}
	print_cluster(s, console);
	print_underreplicated(s, console);
	print_down_shards(status, console);
	ps_console_print_line(console, PS_STRONG, s->diagnosis.text);
	if (status->failure[0])
		ps_strbuf_add(&failure, "failure: %s", status->failure);
	ps_console_print_line(console, PS_ALARM, failure.text);
	print_refusals(status, console);
	ps_stat_grids(s, console);
	print_events(&status->history, console);
}
