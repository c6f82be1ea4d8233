/* A timeline in Chrome's trace format: the job is a process, and each lane a thread of it. */
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/util.h"
#include "stat/console.h"
#include "stat/export.h"
#include "stat/json.h"

/* Viewers take thread 0 for the kernel's, and thread 1 for its process's first. */
enum {
	FIRST_THREAD = 2
};

/* A viewer joins the two names. */
static void
put_counter(struct ps_buffer *out, const char *name, const char *series, double at_us, double value)
{
	if (isfinite(value))
		ps_put_printf(
		    out,
		    ",\n{\"ph\":\"C\",\"pid\":1,\"name\":\"%s\",\"ts\":%.0f,\"args\":{\"%s\":%"
		    ".9g}}",
		    name, at_us, series, value);
}

/* A viewer holds a counter's value until the next, so each delta's stands at its start. */
static void
put_counters(struct ps_buffer *out, const struct ps_history *h)
{
	for (size_t i = 1; i < h->point_count; i++) {
		struct ps_history_delta delta = ps_history_delta_at(h, i);
		double at_us = h->points[i - 1].date_us - h->points[0].date_us;

		put_counter(out, "mean", "loss", at_us, delta.loss);
		put_counter(out, "rows", "per second", at_us, delta.rows_per_second);
		put_counter(out, "share", "waiting", at_us, delta.shares[PS_WAITING]);
	}
}

static void
put_events(struct ps_buffer *out, const struct ps_history *h, uint64_t origin_us)
{
	for (size_t i = 0; i < h->event_count; i++) {
		if (h->events[i].date_us < origin_us)
			continue;
		ps_put_printf(out,
		              ",\n{\"ph\":\"i\",\"s\":\"p\",\"pid\":1,\"ts\":%" PRIu64 ",\"name\":",
		              h->events[i].date_us - origin_us);
		ps_json_put(out, ps_json_of_text(h->events[i].text));
		ps_put_printf(out, "}");
	}
}

struct ps_trace
ps_trace_begin(struct ps_buffer *out, const struct ps_history *h)
{
	double first_us = h->point_count ? h->points[0].date_us : 0;
	struct ps_trace trace = { .origin_us = (uint64_t)fmin(fmax(first_us, 0), 0x1p62),
		                  .lane_count = h->lane_count };
	struct ps_strbuf title = { 0 };

	ps_strbuf_add(&title, "job %s", h->name);
	ps_put_printf(out, "{\"traceEvents\":[\n"
	                   "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":");
	ps_json_put(out, ps_json_of_text(title.text));
	ps_put_printf(out, "}}");
	put_counters(out, h);
	put_events(out, h, trace.origin_us);
	return trace;
}

/* A thread's events may not overlap, and a frozen worker's do those of its successor. */
static size_t
find_thread(struct ps_buffer *out, struct ps_trace *trace, const struct ps_interval *interval)
{
	struct ps_trace_thread wanted = { true, interval->lane, interval->worker };
	size_t at = interval->lane;

	for (;; at = PS_MAX(at + 1, trace->lane_count)) {
		if (PS_RESERVE(trace->threads, trace->thread_capacity, at + 1) < 0) {
			out->failed = true;
			return at;
		}
		if (!trace->threads[at].used)
			break;
		if (trace->threads[at].lane == wanted.lane &&
		    trace->threads[at].worker == wanted.worker)
			return at;
	}
	trace->threads[at] = wanted;
	ps_put_printf(out,
	              ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%zu,\"name\":\"thread_name\","
	              "\"args\":{\"name\":\"lane %" PRIu32 " (worker %" PRIu32 ")\"}}",
	              FIRST_THREAD + at, wanted.lane, wanted.worker);
	return at;
}

void
ps_trace_intervals(struct ps_buffer *out, struct ps_trace *trace, const struct ps_history *h)
{
	struct ps_bytes in = ps_buffer_bytes(&h->intervals);
	struct ps_interval interval;

	while (in.at < in.size && (ps_interval_get(&in, &interval), !in.failed)) {
		size_t thread;

		/* A worker's clock may be behind the manager's. */
		if (interval.lane >= trace->lane_count || interval.date_us < trace->origin_us)
			continue;
		thread = find_thread(out, trace, &interval);
		ps_put_printf(
		    out,
		    ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%zu,\"name\":\"%s\",\"ts\":%" PRIu64
		    ",\"dur\":%" PRIu32 "}",
		    FIRST_THREAD + thread, ps_activity_name(interval.activity),
		    interval.date_us - trace->origin_us, interval.length_us);
	}
}

void
ps_trace_end(struct ps_buffer *out, bool is_truncated)
{
	ps_put_printf(out, "\n],\"otherData\":{\"version\":1,\"cut\":%s}}\n",
	              is_truncated ? "true" : "false");
}
