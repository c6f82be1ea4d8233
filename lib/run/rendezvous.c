/*
 * Task 0 starts the manager and lists its addresses in the state directory, under the launch's
 * number.  The others try them all, until a manager admits them as tasks of that launch; so
 * nothing that an earlier launch left can mislead them.  Where there are several addresses, the
 * manager listens on all at first, and then starts again on the first that every task has reached.
 * With etcd the one address is known beforehand, and there is no list.
 */
#include "run/rendezvous.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/time.h"
#include "base/util.h"
#include "client/admin/control.h"
#include "run/routes.h"
#include "wire/transport/address.h"

#define START_US (30 * PS_SECOND)
#define DOOMED_US (3 * PS_SECOND) /* task 0 has most likely failed in the same way */

enum {
	CHIEF_PAUSE_MS = 10,
	GUEST_PAUSE_MS = 30
};

struct muster {
	struct ps_launch_task *task;
	struct ps_children *members;
	struct ps_run_dir *dir;
	struct ps_routes routes;
	int64_t timeout_us;
	int patience_ms;          /* for each route; it grows while none answers */
	struct ps_error refusal;  /* why no route has led to task 0 */
	struct ps_client *client; /* kept while there is one route, and it answers */
};

int
ps_task_exchange(struct ps_launch_task *task, struct ps_client *client, struct ps_error *err)
{
	if (ps_cluster_task(client, &task->report, &task->news, err) < 0)
		return -1;
	if (task->news.stage == PS_STAGE_OVER && task->report.stage < PS_STAGE_OVER)
		task->report.failure = task->news.failure;
	task->report.stage = PS_MAX(task->report.stage, task->news.stage);
	return 0;
}

void
ps_task_fail(struct ps_launch_task *task, const struct ps_error *why)
{
	char host[HOST_NAME_MAX + 1] = "";

	gethostname(host, sizeof host - 1);
	task->report.failure = *why;
	ps_error_place(&task->report.failure, "task %" PRIu32 " on %s", task->report.rank, host);
}

static int
pause_for(struct muster *m, long milliseconds, struct ps_error *err)
{
	sigset_t terminate;

	sigemptyset(&terminate);
	sigaddset(&terminate, SIGTERM);
	if (sigtimedwait(&terminate, NULL, &(struct timespec){ 0, milliseconds * 1000000 }) < 0)
		return 0;
	m->task->report.terminated = true;
	return ps_fail(err, "stopped by SIGTERM");
}

static void
hang_up(struct muster *m)
{
	ps_disconnect(m->client);
	m->client = NULL;
}

static int
try_route(struct muster *m, unsigned route, struct ps_error *err)
{
	struct ps_task_report *report = &m->task->report;
	uint32_t reached = report->routes;
	int result;

	if (!m->client && ps_client_open(&m->client, m->routes.all[route], m->patience_ms, err) < 0)
		return -1;
	ps_client_set_timeout(m->client, m->patience_ms);
	report->routes |= UINT32_C(1) << route;
	result = ps_task_exchange(m->task, m->client, err);
	if (result < 0)
		report->routes = reached;
	if (result < 0 || m->routes.count > 1)
		hang_up(m);
	return result;
}

static int
give_up_gathering(const struct muster *m, struct ps_error *err)
{
	const struct ps_task_reply *news = &m->task->news;
	char others[32] = "";

	if (!news->absent)
		return ps_fail(err, "no address of task 0's host can be reached by every task; "
		                    "choose a network with --interface");
	if (news->absent > 1)
		snprintf(others, sizeof others, " and %" PRIu32 " more", news->absent - 1);
	return ps_fail(err, "task %" PRIu32 "%s of %" PRIu32 " did not come within %g s",
	               news->first_absent, others, m->task->report.tasks,
	               (double)m->timeout_us / PS_SECOND);
}

static int
gather(struct muster *m, struct ps_error *err)
{
	const struct ps_task_reply *news = &m->task->news;
	int64_t deadline_us = ps_now_us() + m->timeout_us;

	if (!ps_run_meets_in_etcd(m->members->options) &&
	    ps_routes_publish(&m->routes, m->dir, m->task->report.launch, err) < 0)
		return -1;
	m->task->report.routes = (UINT32_C(1) << m->routes.count) - 1;
	for (;;) {
		int result = try_route(m, 0, err);

		if (result == 0 && !news->absent && (news->routes || news->failure.kind))
			return 0;
		if (ps_now_us() > deadline_us)
			return result < 0 ? -1 : give_up_gathering(m, err);
		if (pause_for(m, CHIEF_PAUSE_MS, err) < 0)
			return -1;
	}
}

static int
narrow_routes(struct muster *m, struct ps_error *err)
{
	unsigned chosen = (unsigned)__builtin_ctz(m->task->news.routes);

	PS_SET_TEXT(m->dir->address, m->routes.all[PS_MIN(chosen, m->routes.count - 1)]);
	ps_children_stop_manager(m->members);
	if (ps_children_start_manager(m->members, err) < 0)
		return -1;
	ps_routes_only(&m->routes, m->dir->address);
	return gather(m, err);
}

static int
lead(struct muster *m, struct ps_error *err)
{
	const struct ps_task_reply *news = &m->task->news;

	if (ps_children_choose_address(m->members, err) < 0 ||
	    ps_children_start_manager(m->members, err) < 0)
		return -1;
	ps_routes_list(&m->routes, m->dir->address, &m->members->hosts);
	PS_SET_TEXT(m->dir->address, m->routes.all[0]);
	if (gather(m, err) < 0 ||
	    (!news->failure.kind && m->routes.count > 1 && narrow_routes(m, err) < 0))
		return -1;
	if (news->failure.kind) {
		*err = news->failure;
		return -1;
	}
	m->task->report.stage = PS_STAGE_RUN;
	try_route(m, 0, err); /* or else the next report says so */
	return 0;
}

static int
fail_to_follow(const struct muster *m, struct ps_error *err)
{
	struct ps_error why = m->refusal;

	if (!why.kind)
		(void)ps_fail(&why,
		              "task 0 did not announce itself in %s within %g s; all tasks must "
		              "see the same --state%s",
		              m->dir->path, (double)m->timeout_us / PS_SECOND,
		              m->members->options->cluster ? ", or have a copy of one --key" : "");
	if (!m->task->report.failure.kind)
		ps_task_fail(m->task, &why);
	*err = m->task->report.failure;
	return -1;
}

static int
read_routes(struct muster *m, struct ps_error *err)
{
	const struct ps_run_options *options = m->members->options;
	struct ps_routes listed;

	if (ps_run_meets_in_etcd(options))
		return ps_routes_of_etcd(&m->routes, options->cluster, options->key, err);
	if (ps_routes_read(&listed, m->dir, m->task->report.launch, err) < 0)
		return -1;
	if (memcmp(&listed, &m->routes, sizeof listed) != 0) {
		m->task->report.routes = 0;
		hang_up(m);
	}
	m->routes = listed;
	return 0;
}

/* A failure counts only if the routes are still listed, and so was not task 0 giving up. */
static void
note_refusal(struct muster *m, const struct ps_error *last)
{
	if (last->kind && m->routes.count == 1)
		(void)ps_fail(&m->refusal, "cannot join task 0: %s", last->text);
	else if (last->kind && m->routes.count > 1)
		(void)ps_fail(&m->refusal, "cannot join task 0 at any of its %u addresses: %s",
		              m->routes.count, last->text);
}

static int
follow(struct muster *m, struct ps_error *err)
{
	const struct ps_task_reply *news = &m->task->news;
	int64_t patience_us = m->timeout_us, heard_us = ps_now_us();
	struct ps_error last = { 0 }, unfit;

	if (ps_children_choose_address(m->members, &unfit) < 0) {
		ps_task_fail(m->task, &unfit);
		patience_us = PS_MIN(patience_us, DOOMED_US);
	}
	while (read_routes(m, err) == 0) {
		int64_t began_us = ps_now_us();

		note_refusal(m, &last);
		if (began_us - heard_us > patience_us)
			return fail_to_follow(m, err);
		for (unsigned route = 0; route < m->routes.count; route++) {
			if (try_route(m, route, &last) < 0)
				continue;
			heard_us = ps_now_us();
			if (news->stage == PS_STAGE_OVER ||
			    (news->stage > PS_STAGE_RENDEZVOUS && !news->absent)) {
				PS_SET_TEXT(m->dir->address, m->routes.all[route]);
				return 0;
			}
		}
		if (m->routes.count > 0 && heard_us < began_us)
			m->patience_ms = PS_MIN(m->patience_ms * 3 / 2, PS_REMOTE_TIMEOUT_MS);
		if (pause_for(m, GUEST_PAUSE_MS, err) < 0)
			break;
	}
	return -1;
}

static void
take_seat(struct muster *m)
{
	const struct ps_task_report *report = &m->task->report;
	const struct ps_task_reply *news = &m->task->news;
	struct ps_task_assignment *seat = &m->dir->seat;

	*seat = (struct ps_task_assignment){ .first_rank = report->rank,
		                             .copies = 1,
		                             .first_shard = news->first_shard,
		                             .shard_stride = news->shard_stride,
		                             .core_sharers = news->core_sharers };
	if (seat->first_shard < report->shards)
		seat->shards = (report->shards - 1 - seat->first_shard) / seat->shard_stride + 1;
}

int
ps_rendezvous(struct ps_launch_task *task, struct ps_children *members, struct ps_error *err)
{
	const struct ps_run_options *options = members->options;
	struct muster m = { .task = task,
		            .members = members,
		            .dir = members->dir,
		            .patience_ms = PS_LOCAL_TIMEOUT_MS };
	int result;

	task->report = (struct ps_task_report){ .launch = options->launcher.launch,
		                                .token = ps_unique(),
		                                .rank = options->launcher.rank,
		                                .tasks = options->launcher.tasks,
		                                .shards = options->shape.shards,
		                                .replicas = options->shape.replicas,
		                                .host = ps_host_identity(),
		                                .cores = ps_cores_identity() };
	if (ps_start_timeout(START_US, &m.timeout_us, err) < 0)
		return -1;
	result = task->report.rank == 0 ? lead(&m, err) : follow(&m, err);
	hang_up(&m);
	if (result == 0 && task->report.stage < PS_STAGE_OVER)
		take_seat(&m);
	return result;
}
