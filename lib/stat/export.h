/* Exporting the manager's history of its last job; formats/stat.md specifies both files. */
#ifndef PS_STAT_EXPORT_H
#define PS_STAT_EXPORT_H

#include <ps/client.h>

#include "wire/metrics/history.h"

enum ps_export_format {
	PS_EXPORT_LOG,
	PS_EXPORT_TRACE
};

/* The file appears whole or not at all.  It is a failure if no job has run. */
int ps_history_export(struct ps_client *client, enum ps_export_format format, const char *path,
                      struct ps_error *err);

/* After training, which returned `status`: if this worker led the job, write the files that are
 * not NULL.  A failed job leaves them too, and its error is the one that is returned. */
int ps_history_export_after_job(struct ps_client *client, const char *log, const char *trace,
                                int status, struct ps_error *err);

/* What happened between one point and the next. */
struct ps_history_delta {
	double seconds; /* at its end, since the first point */
	double loss, rows_per_second, shares[PS_ACTIVITIES];
};

/* log.c.  The delta that ends at point i, which is not 0. */
struct ps_history_delta ps_history_delta_at(const struct ps_history *history, size_t i);
void ps_log_put(struct ps_buffer *out, const struct ps_history *history);

struct ps_trace_thread {
	bool used;
	uint32_t lane, worker;
};

/* trace.c: the start of a timeline, any number of histories' intervals, and its end. */
struct ps_trace {
	uint64_t origin_us;
	uint32_t lane_count;
	struct ps_trace_thread *threads; /* each lane's first, then the rest; the caller frees it */
	size_t thread_capacity;
};

struct ps_trace ps_trace_begin(struct ps_buffer *out, const struct ps_history *history);
void ps_trace_intervals(struct ps_buffer *out, struct ps_trace *trace,
                        const struct ps_history *history);
void ps_trace_end(struct ps_buffer *out, bool is_truncated);

#endif
