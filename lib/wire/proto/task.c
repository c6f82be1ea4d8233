#include "wire/proto/task.h"

#include <sys/wait.h>

#include "wire/proto/message.h"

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
ps_task_reply_put(struct ps_buffer *out, const struct ps_task_reply *reply)
{
	ps_put_u8(out, reply->stage);
	ps_failure_put(out, &reply->failure);
	ps_put_u32(out, reply->coordinator);
	ps_put_u32(out, reply->absent);
	ps_put_u32(out, reply->first_absent);
	ps_put_u32(out, reply->routes);
	ps_put_u32(out, reply->first_shard);
	ps_put_u32(out, reply->shard_stride);
	ps_put_u32(out, reply->core_sharers);
	ps_put_u32(out, reply->silent);
	ps_put_u32(out, reply->newest_silent);
	ps_put_u8(out, reply->terminated);
	ps_put_u32(out, reply->copies_running);
	ps_put_u32(out, reply->unnotified);
	ps_put_u8(out, reply->failed_copy.found);
	ps_put_u8(out, reply->failed_copy.lost);
	ps_put_u32(out, reply->failed_copy.rank);
	ps_put_u32(out, reply->failed_copy.wait_status);
	ps_put_u8(out, reply->job_active);
	ps_put_u32(out, reply->worker_pid);
}

void
ps_task_reply_get(struct ps_bytes *in, struct ps_task_reply *reply)
{
	reply->stage = ps_get_u8(in);
	ps_failure_get(in, &reply->failure);
	reply->coordinator = ps_get_u32(in);
	reply->absent = ps_get_u32(in);
	reply->first_absent = ps_get_u32(in);
	reply->routes = ps_get_u32(in);
	reply->first_shard = ps_get_u32(in);
	reply->shard_stride = ps_get_u32(in);
	reply->core_sharers = ps_get_u32(in);
	reply->silent = ps_get_u32(in);
	reply->newest_silent = ps_get_u32(in);
	reply->terminated = ps_get_u8(in);
	reply->copies_running = ps_get_u32(in);
	reply->unnotified = ps_get_u32(in);
	reply->failed_copy.found = ps_get_u8(in);
	reply->failed_copy.lost = ps_get_u8(in);
	reply->failed_copy.rank = ps_get_u32(in);
	reply->failed_copy.wait_status = ps_get_u32(in);
	reply->job_active = ps_get_u8(in);
	reply->worker_pid = ps_get_u32(in);
	in->failed |= reply->stage > PS_STAGE_OVER ||
	              (!reply->absent && (!reply->shard_stride || !reply->core_sharers));
}

/* Bad usage decides the exit status, and a copy that exits 1 has given a reason. */
static int
severity(const struct ps_failed_copy *failed_copy)
{
	if (!failed_copy->found)
		return 0;
	if (failed_copy->wait_status == W_EXITCODE(PS_ERROR_USAGE, 0))
		return 3;
	return failed_copy->wait_status == W_EXITCODE(PS_ERROR_FAILURE, 0) ? 2 : 1;
}

void
ps_failed_copy_keep_worst(struct ps_failed_copy *worst, struct ps_failed_copy other)
{
	if (severity(&other) > severity(worst))
		*worst = other;
}
