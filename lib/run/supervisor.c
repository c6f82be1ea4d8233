#include "run/supervisor.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "run/monitor.h"

#define CLOSE_GRACE PS_SECOND
#define VERDICT_GRACE (3 * PS_SECOND) /* for every task to hear it */

enum {
	STANDBYS = 2
};

/* While a call waits for the manager, its death goes unseen.  But a call to another host that
 * gives up too soon may never get through a busy network. */
static int
patience_ms(const struct ps_monitor *s)
{
	return s->launcher->rank > 0 || ps_run_meets_in_etcd(s->members.options)
	           ? PS_REMOTE_TIMEOUT_MS
	           : PS_LOCAL_TIMEOUT_MS;
}

static bool
manager_has_ended(const struct ps_monitor *s)
{
	siginfo_t ended = { 0 };

	return !s->members.manager.pid ||
	       waitid(P_PID, (id_t)s->members.manager.pid, &ended, WEXITED | WNOHANG) < 0 ||
	       ended.si_pid;
}

/* Shards that were started by hand hear of the end from the manager.  Its exit may overtake its
 * answer, which is then lost, so that is not waited for. */
static void
close_cluster(struct ps_monitor *s)
{
	int64_t deadline = ps_now_us() + CLOSE_GRACE;
	struct ps_error ignored;
	bool answered;

	ps_client_set_timeout(s->client, PS_SHUTDOWN_POLL_US / PS_MILLISECOND);
	answered = ps_cluster_close(s->client, &ignored) == 0;
	while (ps_now_us() < deadline && s->deadline != 0 && !manager_has_ended(s)) {
		answered = answered || ps_cluster_close(s->client, &ignored) == 0;
		ps_monitor_pause(s, PS_SHUTDOWN_POLL_US);
	}
}

/* The manager carries it, and so must stay until every task has it. */
static void
announce(struct ps_monitor *s, const struct ps_run_result *verdict)
{
	int64_t deadline = ps_now_us() + VERDICT_GRACE;
	uint32_t never_came = s->task.report.stage == PS_STAGE_RENDEZVOUS ? s->task.news.absent : 0;
	struct ps_error ignored;

	s->task.report.stage = PS_STAGE_OVER;
	s->task.report.failure = verdict->error;
	while ((ps_task_exchange(&s->task, s->client, &ignored) < 0 ||
	        s->task.news.untold > never_came) &&
	       ps_now_us() < deadline && s->deadline != 0)
		ps_monitor_pause(s, PS_SHUTDOWN_POLL_US);
}

/* Say that we have it, and let our daemons see the cluster close. */
static void
accept_verdict(struct ps_monitor *s, struct ps_run_result *verdict)
{
	int64_t deadline = ps_now_us() + VERDICT_GRACE + CLOSE_GRACE;
	struct ps_error ignored;

	*verdict =
	    (struct ps_run_result){ s->task.report.failure, .known = true, .recorded = true };
	ps_client_set_timeout(s->client, PS_LOCAL_TIMEOUT_MS); /* it may exit before it answers */
	ps_task_exchange(&s->task, s->client, &ignored);
	while ((s->members.manager.pid || ps_children_running(&s->members, PS_CHILD_SHARD)) &&
	       ps_now_us() < deadline) {
		ps_monitor_pause(s, PS_SHUTDOWN_POLL_US);
		while (ps_children_reap(&s->members))
			continue;
	}
}

static int
start_alone(struct ps_monitor *s, struct ps_error *err)
{
	const struct ps_cluster_shape *shape = &s->members.options->shape;

	s->members.dir->seat = (struct ps_task_assignment){ .copies = shape->workers,
		                                            .shard_stride = 1,
		                                            .shards = shape->shards,
		                                            .core_sharers = shape->workers };
	s->task.news.copies_running = shape->workers;
	if (ps_children_choose_address(&s->members, err) < 0 ||
	    ps_children_start_manager(&s->members, err) < 0)
		return -1;
	return ps_children_start(&s->members, err);
}

/* The tasks that come first for shards are on other hosts than task 0, if there are any. */
static bool
stands_by(const struct ps_monitor *s)
{
	return ps_run_meets_in_etcd(s->members.options) && s->launcher->rank > 0 &&
	       s->members.dir->seat.first_shard <= STANDBYS;
}

static int
start_as_task(struct ps_monitor *s, struct ps_error *err)
{
	struct ps_error why;

	if (ps_rendezvous(&s->task, &s->members, err) < 0) {
		s->terminated_at = s->task.report.terminated ? ps_now_us() : 0;
		return -1;
	}
	if (s->task.report.stage == PS_STAGE_OVER)
		return 0;
	if ((stands_by(s) && ps_children_start_manager(&s->members, &why) < 0) ||
	    ps_children_start(&s->members, &why) < 0)
		ps_task_fail(&s->task, &why);
	return 0;
}

/* Even after a failure, there is a client if there is a manager to tell of it. */
static int
start(struct ps_monitor *s, struct ps_error *err)
{
	int result = s->launcher->name ? start_as_task(s, err) : start_alone(s, err);
	struct ps_error error;

	if (s->members.manager.pid)
		s->manager_started_at = ps_now_us();
	if (result < 0 && !(s->launcher->name && s->members.manager.pid))
		return -1;
	if (ps_client_open(&s->client, s->members.dir->address, patience_ms(s),
	                   result < 0 ? &error : err) < 0)
		return -1;
	ps_client_set_timeout(s->client, patience_ms(s));
	return result;
}

static void
conclude(struct ps_monitor *s, const struct ps_error *failure, struct ps_run_result *verdict)
{
	struct ps_run_state evidence = { &s->status, &s->task.news, s->terminated_at, s->saving };
	bool in_etcd = ps_run_meets_in_etcd(s->members.options);

	*verdict = ps_run_result_of(&evidence);
	if (failure) {
		verdict->error = *failure;
		verdict->known = false;
	}
	/* With standbys, a chief that is cut off has been replaced. */
	if (!ps_monitor_is_chief(s) || (in_etcd && ps_monitor_has_lost_manager(s)))
		return;
	ps_run_result_write(verdict, s->members.dir);
	if (in_etcd)
		s->members.dir->borrowed = false;
	if (!s->client || ps_monitor_has_lost_manager(s))
		return;
	if (s->launcher->name)
		announce(s, verdict);
	close_cluster(s);
}

static void
block_signals(sigset_t *watched)
{
	sigset_t blocked;

	sigemptyset(watched);
	sigaddset(watched, SIGCHLD);
	sigaddset(watched, SIGTERM);
	sigaddset(watched, SIGTSTP);
	blocked = *watched;
	sigaddset(&blocked, SIGTTOU); /* notices are written while a copy has the terminal */
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

void
ps_supervise(const struct ps_run_options *options, struct ps_run_dir *dir,
             struct ps_run_result *verdict)
{
	struct ps_monitor s = { .launcher = &options->launcher,
		                .deadline = PS_NEVER,
		                .status.phase = "none" };
	struct ps_error error;

	block_signals(&s.signals);
	if (ps_children_init(&s.members, options, dir, &error) < 0 || start(&s, &error) < 0 ||
	    (s.task.report.stage < PS_STAGE_OVER &&
	     ps_monitor_run(&s, &verdict->resume_step, &error) < 0))
		conclude(&s, &error, verdict);
	else if (s.task.report.stage == PS_STAGE_OVER)
		accept_verdict(&s, verdict);
	else
		conclude(&s, NULL, verdict);
	ps_cluster_status_free(&s.status);
	ps_disconnect(s.client);
	free(s.members.all);
}
