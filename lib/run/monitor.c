#include "run/monitor.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "run/process.h"
#include "run/stopped.h"

#define WATCH_PERIOD (250 * PS_MILLISECOND)
#define IDLE_PERIOD (50 * PS_MILLISECOND)  /* once only other tasks have copies */
#define EXIT_GRACE (2 * PS_SECOND)         /* for copies to end by themselves after a failure */
#define SIGNAL_ECHO (300 * PS_MILLISECOND) /* a signal to the process group arrives twice */
#define MANAGER_SILENCE (10 * PS_SECOND)
#define MANAGER_LOST (30 * PS_SECOND)    /* for a task whose copy still runs */
#define MANAGER_SETTLED (10 * PS_SECOND) /* a manager that lived so long is no crash loop */

enum {
	MOST_QUICK_RESTARTS = 10
};

static void
mention(struct ps_monitor *s, struct ps_child *member)
{
	struct ps_exit_text ending = ps_exit_text_of(member->wait_status);
	char line[128];

	if (member->role == PS_CHILD_MANAGER)
		snprintf(line, sizeof line, "the manager %s; starting it again", ending.text);
	else
		snprintf(line, sizeof line, "%s %" PRIu32 " %s", ps_child_role_name(member->role),
		         member->number, ending.text);
	s->members.options->notice(line);
	member->mentioned = true;
}

static int
restart_manager(struct ps_monitor *s, struct ps_error *err)
{
	struct ps_child *manager = &s->members.manager;

	if (ps_now_us() - s->manager_started_at > MANAGER_SETTLED)
		s->quick_restarts = 0;
	do {
		if (++s->quick_restarts > MOST_QUICK_RESTARTS)
			return ps_fail(err, "the manager %s; giving up after %d restarts",
			               ps_exit_text_of(manager->wait_status).text,
			               MOST_QUICK_RESTARTS);
		mention(s, manager);
		manager->wait_status = 0;
		if (ps_children_start_manager(&s->members, err) == 0) {
			s->manager_started_at = ps_now_us();
			s->silence_us = 0;
			/* The dead one may have answered a report without storing it. */
			for (size_t i = 0; i < s->members.count; i++)
				s->members.all[i].reported = false;
			return 0;
		}
	} while (WIFSIGNALED(manager->wait_status));
	return -1;
}

/* Slurm signals the processes one by one, and may come to a copy before it comes to us. */
static void
expect_sigterm(struct ps_monitor *s, int wait_status)
{
	const struct timespec timeout = { .tv_nsec = SIGNAL_ECHO * 1000 };
	sigset_t terminate;

	if (!s->launcher->signals_all || s->terminated_at || !WIFSIGNALED(wait_status) ||
	    WTERMSIG(wait_status) != SIGTERM)
		return;
	sigemptyset(&terminate);
	sigaddset(&terminate, SIGTERM);
	if (sigtimedwait(&terminate, NULL, &timeout) > 0)
		s->terminated_at = ps_now_us();
}

static int
reap(struct ps_monitor *s, struct ps_error *err)
{
	for (struct ps_child *member; (member = ps_children_reap(&s->members));) {
		if (member->role == PS_CHILD_MANAGER || s->task.report.failure.kind)
			continue;
		expect_sigterm(s, member->wait_status);
		/* Copies that fail with a message of their own get one line between them, later. */
		if (member->wait_status &&
		    (member->role == PS_CHILD_SHARD ||
		     (!s->terminated_at && !ps_exit_is_explained(member->wait_status))))
			mention(s, member);
	}
	return s->members.manager.pid || !s->manager_started_at ? 0 : restart_manager(s, err);
}

static int
report(struct ps_monitor *s, struct ps_child *member, struct ps_error *err)
{
	struct ps_exit_text how = ps_exit_text_of(member->wait_status);
	uint32_t killed = WIFSIGNALED(member->wait_status) ? (uint32_t)member->last_pid : 0;

	if (member->role == PS_CHILD_SHARD)
		return ps_cluster_shard_exited(s->client, member->number, how.text,
		                               (uint32_t)member->last_pid, err);
	if (ps_cluster_worker_exited(s->client, member->number, how.text, killed, &member->excused,
	                             err) < 0)
		return -1;
	if (member->excused && member->wait_status && !member->mentioned && !s->terminated_at)
		mention(s, member);
	return 0;
}

bool
ps_monitor_is_chief(const struct ps_monitor *s)
{
	return s->task.news.chief == s->launcher->rank;
}

static void
survey_own_copies(struct ps_monitor *s)
{
	struct ps_task_reply *news = &s->task.news;

	*news = (struct ps_task_reply){ .job_active = news->job_active };
	for (uint32_t rank = 0; rank < s->members.dir->seat.copies; rank++) {
		const struct ps_child *copy = &s->members.workers[rank];

		news->copies_running += copy->pid != 0;
		if (!copy->pid && copy->wait_status && !copy->excused)
			ps_failed_copy_keep_worst(
			    &news->culprit, (struct ps_failed_copy){ true, false, rank,
			                                             (uint32_t)copy->wait_status });
	}
}

static void
mention_silence(struct ps_monitor *s)
{
	const struct ps_task_reply *news = &s->task.news;
	char line[96];

	if (news->silent > s->silent_tasks) {
		snprintf(line, sizeof line,
		         "task %" PRIu32 " has stopped answering (%" PRIu32 " of %" PRIu32 " have)",
		         news->newest_silent, news->silent, s->launcher->tasks);
		s->members.options->notice(line);
	}
	s->silent_tasks = news->silent;
}

static int
confer(struct ps_monitor *s, struct ps_error *err)
{
	const struct ps_child *copy = s->members.workers;
	const struct ps_task_reply *news = &s->task.news;

	s->task.report.terminated = s->terminated_at;
	if (copy && copy->reported) {
		s->task.report.copy_ended = true;
		s->task.report.wait_status = (uint32_t)copy->wait_status;
	}
	if (ps_task_exchange(&s->task, s->client, err) < 0)
		return -1;
	if (news->terminated && !s->terminated_at)
		s->terminated_at = ps_now_us();
	if (ps_monitor_is_chief(s))
		mention_silence(s);
	return 0;
}

static bool
has_work_to_save(const struct ps_monitor *s)
{
	return s->status.job_active && s->status.saves_on_stop;
}

static void
ask_to_save(struct ps_monitor *s)
{
	struct ps_error ignored;

	if (s->terminated_at && has_work_to_save(s) && !s->saving)
		s->saving = ps_cluster_stop_job(s->client, &ignored) == 0;
}

/* The SIGTERM may have killed the copies too, whose deaths must not fail the job first. */
static int
report_exits(struct ps_monitor *s, struct ps_error *err)
{
	if (s->launcher->name && s->terminated_at && confer(s, err) < 0)
		return -1;
	ask_to_save(s);
	for (size_t i = 0; i < s->members.count; i++) {
		struct ps_child *member = &s->members.all[i];

		if (!member->pid && !member->reported) {
			if (report(s, member, err) < 0)
				return -1;
			member->reported = true;
		}
	}
	return 0;
}

/* Tell the manager who has ended, and then learn where the cluster stands. */
static int
consult_manager(struct ps_monitor *s, struct ps_error *err)
{
	struct ps_cluster_status status;

	if (!s->task.report.failure.kind && report_exits(s, err) < 0)
		return -1;
	if (!s->launcher->name)
		survey_own_copies(s);
	else if (confer(s, err) < 0)
		return -1;
	if (!ps_monitor_is_chief(s))
		return 0;
	if (ps_cluster_status(s->client, false, &status, err) < 0)
		return -1;
	ps_cluster_status_free(&s->status);
	s->status = status;
	s->task.news.job_active = status.job_active;
	return 0;
}

/* A shell at a terminal leads a process group of its own.  A failed job does not end it. */
static bool
is_interactive(const struct ps_monitor *s)
{
	pid_t first = s->members.workers[0].pid;

	return first && isatty(STDIN_FILENO) && getpgid(first) == first;
}

/* The process that took part in the last job for this copy, or 0. */
static pid_t
worker_of(const struct ps_monitor *s, const struct ps_child *copy)
{
	if (s->launcher->name)
		return (pid_t)s->task.news.worker_pid;
	return copy->number < s->status.worker_count ? (pid_t)s->status.workers[copy->number].pid
	                                             : 0;
}

/* Copies that are themselves the workers of a job with its results in place have only to exit. */
static bool
is_all_written(const struct ps_monitor *s)
{
	for (uint32_t i = 0; i < s->members.dir->seat.copies; i++)
		if (s->members.workers[i].last_pid != worker_of(s, &s->members.workers[i]))
			return false;
	return s->status.has_written;
}

/* Act on the manager's answer: decide whether the copies' time is running out. */
static void
steer(struct ps_monitor *s)
{
	if (s->deadline != PS_NEVER)
		return;
	if (s->terminated_at && has_work_to_save(s)) {
		ask_to_save(s);
	} else if (s->terminated_at) {
		s->saving |= is_all_written(s);
		if (!s->saving)
			s->task.report.stage = PS_STAGE_TERMINATE;
		s->deadline = ps_now_us() + EXIT_GRACE;
	} else if (ps_has_failed(&s->status) && !is_interactive(s)) {
		s->deadline = ps_now_us() + EXIT_GRACE;
	}
}

/* Ctrl-Z does not reach the daemons, and they would take the stopped workers for dead. */
static void
suspend(struct ps_monitor *s)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);
	ps_children_signal(&s->members, PS_CHILD_MANAGER, SIGSTOP);
	ps_children_signal(&s->members, PS_CHILD_SHARD, SIGSTOP);
	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	ps_children_signal(&s->members, PS_CHILD_SHARD, SIGCONT);
	ps_children_signal(&s->members, PS_CHILD_MANAGER, SIGCONT);
}

/* Under Slurm one SIGTERM comes by many ways, and a SIGKILL follows if it must. */
void
ps_monitor_pause(struct ps_monitor *s, int64_t timeout_us)
{
	struct timespec timeout = { timeout_us / PS_SECOND, timeout_us % PS_SECOND * 1000 };
	int number = sigtimedwait(&s->signals, NULL, &timeout);

	if (number == SIGTSTP)
		suspend(s);
	else if (number == SIGTERM && !s->terminated_at)
		s->terminated_at = ps_now_us();
	else if (number == SIGTERM && !s->launcher->signals_all &&
	         ps_now_us() - s->terminated_at > SIGNAL_ECHO)
		s->deadline = 0;
}

static int64_t
period(const struct ps_monitor *s)
{
	if (s->terminated_at || !s->task.news.copies_running)
		return PS_SHUTDOWN_POLL_US;
	return ps_children_running(&s->members, PS_CHILD_WORKER) ? WATCH_PERIOD : IDLE_PERIOD;
}

/* Task 0 sees its manager end, and until then lets the copies go on without an answer. */
bool
ps_monitor_has_lost_manager(const struct ps_monitor *s)
{
	if (s->terminated_at || !ps_children_running(&s->members, PS_CHILD_WORKER))
		return s->silence_us > MANAGER_SILENCE;
	return (s->launcher->rank > 0 || ps_run_meets_in_etcd(s->members.options)) &&
	       s->silence_us > MANAGER_LOST;
}

static void
kill_if_stopped(struct ps_monitor *s, struct ps_child *member, pid_t descendant, int64_t elapsed_us)
{
	char line[96];

	if (!ps_kill_if_stopped(member, descendant, elapsed_us))
		return;
	if (member->role == PS_CHILD_MANAGER)
		PS_SET_TEXT(line, "the manager stays stopped; killing it");
	else
		snprintf(line, sizeof line, "worker %" PRIu32 " stays stopped; killing it",
		         member->number);
	s->members.options->notice(line);
}

/* A manager can be started again.  A worker may yet be of use to a job, which does not wait for it
 * for ever; but once there is none, we would. */
static void
kill_stopped(struct ps_monitor *s, int64_t elapsed_us)
{
	if (!ps_run_meets_in_etcd(s->members.options))
		kill_if_stopped(s, &s->members.manager, 0, elapsed_us);
	if (!s->members.workers || s->task.news.job_active || is_interactive(s))
		return;
	for (uint32_t i = 0; i < s->members.dir->seat.copies; i++) {
		struct ps_child *copy = &s->members.workers[i];

		kill_if_stopped(s, copy, worker_of(s, copy), elapsed_us);
	}
}

static bool
is_over(const struct ps_monitor *s)
{
	const struct ps_task_reply *news = &s->task.news;

	/* A worker that was started by hand may yet finish an active job. */
	return news->stage == PS_STAGE_OVER ||
	       (ps_monitor_is_chief(s) &&
	        (news->failure.kind || (!news->copies_running && !s->status.job_active)));
}

int
ps_monitor_run(struct ps_monitor *s, uint64_t *resume_step, struct ps_error *err)
{
	for (int64_t began = ps_now_us(); began < s->deadline; began = ps_now_us()) {
		int64_t elapsed_us; /* less any pause of ours */
		bool answered;

		ps_monitor_pause(s, period(s));
		if (reap(s, err) < 0)
			return -1;
		answered = consult_manager(s, err) == 0;
		elapsed_us = PS_MIN(ps_now_us() - began, PS_REMOTE_TIMEOUT_MS * PS_MILLISECOND);
		kill_stopped(s, elapsed_us);
		if (!answered) {
			s->silence_us += elapsed_us;
			if (ps_monitor_has_lost_manager(s))
				return -1;
			continue;
		}
		s->silence_us = 0;
		*resume_step = ps_step_to_resume(&s->status);
		if (ps_monitor_is_chief(s))
			steer(s);
		if (is_over(s))
			break;
		if (s->task.report.stage == PS_STAGE_TERMINATE && !s->copies_terminated) {
			ps_children_signal(&s->members, PS_CHILD_WORKER, SIGTERM);
			s->copies_terminated = true;
		}
	}
	return 0;
}
