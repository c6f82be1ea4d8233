#include "wire/proto/task.h"

#include <sys/wait.h>

#include "wire/proto/message.h"
#include "wire/proto/view.h"

void
ps_task_report_put(struct ps_buffer *out, const struct ps_task_report *report)
{
	ps_put_u64(out, report->launch);
	ps_put_u64(out, report->token);
	ps_put_u32(out, report->rank);
	ps_put_u32(out, report->tasks);
	ps_put_u32(out, report->shards);
	ps_put_u32(out, report->replicas);
	ps_put_u64(out, report->host);
	ps_put_u64(out, report->cores);
	ps_put_u32(out, report->routes);
	ps_put_u8(out, report->stage);
	ps_put_u8(out, report->terminated);
	ps_put_u8(out, report->copy_ended);
	ps_put_u32(out, report->wait_status);
	ps_failure_put(out, &report->failure);
}

void
ps_task_report_get(struct ps_bytes *in, struct ps_task_report *report)
{
	report->launch = ps_get_u64(in);
	report->token = ps_get_u64(in);
	report->rank = ps_get_u32(in);
	report->tasks = ps_get_u32(in);
	report->shards = ps_get_u32(in);
	report->replicas = ps_get_u32(in);
	report->host = ps_get_u64(in);
	report->cores = ps_get_u64(in);
	report->routes = ps_get_u32(in);
	report->stage = ps_get_u8(in);
	report->terminated = ps_get_u8(in);
	report->copy_ended = ps_get_u8(in);
	report->wait_status = ps_get_u32(in);
	ps_failure_get(in, &report->failure);
	in->failed |=
	    !report->token || report->rank >= report->tasks || report->stage > PS_STAGE_OVER;
}

void
ps_task_reply_put(struct ps_buffer *out, const struct ps_task_reply *news)
{
	ps_put_u8(out, news->stage);
	ps_failure_put(out, &news->failure);
	ps_put_u32(out, news->chief);
	ps_put_u32(out, news->absent);
	ps_put_u32(out, news->first_absent);
	ps_put_u32(out, news->routes);
	ps_put_u32(out, news->first_shard);
	ps_put_u32(out, news->shard_stride);
	ps_put_u32(out, news->core_sharers);
	ps_put_u32(out, news->silent);
	ps_put_u32(out, news->newest_silent);
	ps_put_u8(out, news->terminated);
	ps_put_u32(out, news->copies_running);
	ps_put_u32(out, news->untold);
	ps_put_u8(out, news->culprit.found);
	ps_put_u8(out, news->culprit.lost);
	ps_put_u32(out, news->culprit.rank);
	ps_put_u32(out, news->culprit.wait_status);
	ps_put_u8(out, news->job_active);
	ps_put_u32(out, news->worker_pid);
}

void
ps_task_reply_get(struct ps_bytes *in, struct ps_task_reply *news)
{
	news->stage = ps_get_u8(in);
	ps_failure_get(in, &news->failure);
	news->chief = ps_get_u32(in);
	news->absent = ps_get_u32(in);
	news->first_absent = ps_get_u32(in);
	news->routes = ps_get_u32(in);
	news->first_shard = ps_get_u32(in);
	news->shard_stride = ps_get_u32(in);
	news->core_sharers = ps_get_u32(in);
	news->silent = ps_get_u32(in);
	news->newest_silent = ps_get_u32(in);
	news->terminated = ps_get_u8(in);
	news->copies_running = ps_get_u32(in);
	news->untold = ps_get_u32(in);
	news->culprit.found = ps_get_u8(in);
	news->culprit.lost = ps_get_u8(in);
	news->culprit.rank = ps_get_u32(in);
	news->culprit.wait_status = ps_get_u32(in);
	news->job_active = ps_get_u8(in);
	news->worker_pid = ps_get_u32(in);
	in->failed |= news->stage > PS_STAGE_OVER ||
	              (!news->absent && (!news->shard_stride || !news->core_sharers));
}

/* Bad usage decides the exit status, and a copy that exits 1 has given a reason. */
static int
weight(const struct ps_failed_copy *culprit)
{
	if (!culprit->found)
		return 0;
	if (culprit->wait_status == W_EXITCODE(PS_ERROR_USAGE, 0))
		return 3;
	return culprit->wait_status == W_EXITCODE(PS_ERROR_FAILURE, 0) ? 2 : 1;
}

void
ps_failed_copy_keep_worst(struct ps_failed_copy *worst, struct ps_failed_copy other)
{
	if (weight(&other) > weight(worst))
		*worst = other;
}
