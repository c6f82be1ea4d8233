#include "stat/export.h"

#include <stdlib.h>

#include "client/admin/control.h"
#include "io/output.h"

static int
flush(struct ps_output *output, struct ps_buffer *text, struct ps_error *err)
{
	int result = text->failed ? ps_fail_memory(err)
	                          : ps_output_write(output, text->data, text->size, err);

	ps_buffer_clear(text);
	return result;
}

/* Return 1 if more intervals follow: they come a reply at a time, and the last is not full. */
static int
put_intervals(struct ps_client *client, uint32_t job, uint64_t first, struct ps_trace *trace,
              struct ps_buffer *text, struct ps_error *err)
{
	struct ps_history some;
	int more;

	if (ps_cluster_history(client, 0, first, &some, err) < 0)
		return -1;
	more = some.intervals.size == (size_t)PS_INTERVALS_PER_MESSAGE * PS_INTERVAL_SIZE;
	ps_trace_intervals(text, trace, &some);
	if (!more)
		ps_trace_end(text, some.timeline_truncated);
	if (some.job != job)
		more = ps_fail(err, "another job began while the timeline was being fetched");
	ps_history_free(&some);
	return more;
}

static int
write_trace(struct ps_client *client, const struct ps_history *history, struct ps_output *output,
            struct ps_buffer *text, struct ps_error *err)
{
	struct ps_trace trace = ps_trace_begin(text, history);
	int more = 1;

	for (uint64_t first = 0; more > 0; first += PS_INTERVALS_PER_MESSAGE)
		more = flush(output, text, err) < 0
		           ? -1
		           : put_intervals(client, history->job, first, &trace, text, err);
	free(trace.threads);
	return more;
}

static int
write_file(struct ps_client *client, const struct ps_history *history, enum ps_export_format format,
           const char *path, struct ps_error *err)
{
	struct ps_buffer text = { 0 };
	struct ps_output *output;
	int result = ps_output_open(&output, path, err);

	if (result == 0 && format == PS_EXPORT_LOG)
		ps_log_put(&text, history);
	else if (result == 0)
		result = write_trace(client, history, output, &text, err);
	if (result == 0)
		result = flush(output, &text, err) < 0 ? -1 : ps_output_commit(output, err);
	ps_output_free(output);
	ps_buffer_free(&text);
	return result;
}

/* Of this job; or with 0, of whichever ran last. */
static int
write_job(struct ps_client *client, uint32_t job, enum ps_export_format format, const char *path,
          struct ps_error *err)
{
	struct ps_history history;
	int result;

	if (ps_cluster_history(client, PS_MAX_HISTORY_POINTS, PS_NO_INTERVALS, &history, err) < 0)
		return -1;
	if (history.job && (!job || job == history.job))
		result = write_file(client, &history, format, path, err);
	else if (job)
		result = ps_fail(err, "%s: the manager no longer has the job's history", path);
	else
		result = ps_fail(err, "no job has run since the manager started");
	ps_history_free(&history);
	return result;
}

int
ps_history_export(struct ps_client *client, enum ps_export_format format, const char *path,
                  struct ps_error *err)
{
	return write_job(client, 0, format, path, err);
}

int
ps_history_export_after_job(struct ps_client *client, const char *log, const char *trace,
                            int status, struct ps_error *err)
{
	uint32_t job = ps_cluster_led_job(client);
	struct ps_error ignored;

	if (status < 0)
		err = &ignored;
	if (job && log && write_job(client, job, PS_EXPORT_LOG, log, err) < 0)
		return -1;
	if (job && trace && write_job(client, job, PS_EXPORT_TRACE, trace, err) < 0)
		return -1;
	return status;
}
