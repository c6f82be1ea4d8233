#include "base/thread-pool.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/time.h"

/* The last tasks usually end sooner than the owner could sleep and wake. */
#define SPIN_US 100

struct ps_thread_pool {
	unsigned size, started;
	pid_t process; /* that started the helpers, or 0 */

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t has_tasks, has_finished;
	ps_thread_pool_task *task;
	void *context;
	size_t begun, count;
	atomic_size_t unfinished;
	bool closing;
	pthread_t helpers[];
};

/* The lock is held before and after. */
static void
take_tasks(struct ps_thread_pool *team)
{
	while (team->begun < team->count) {
		size_t index = team->begun++;

		pthread_mutex_unlock(&team->lock);
		team->task(team->context, index);
		pthread_mutex_lock(&team->lock);
		if (--team->unfinished == 0)
			pthread_cond_signal(&team->has_finished);
	}
}

static void *
help(void *argument)
{
	struct ps_thread_pool *team = argument;

	pthread_mutex_lock(&team->lock);
	for (take_tasks(team); !team->closing; take_tasks(team))
		pthread_cond_wait(&team->has_tasks, &team->lock);
	pthread_mutex_unlock(&team->lock);
	return NULL;
}

struct ps_thread_pool *
ps_thread_pool_new(unsigned threads)
{
	struct ps_thread_pool *team =
	    threads > 1 ? calloc(1, sizeof *team + threads * sizeof *team->helpers) : NULL;

	if (!team)
		return NULL;
	team->size = threads;
	pthread_mutex_init(&team->lock, NULL);
	pthread_cond_init(&team->has_tasks, NULL);
	pthread_cond_init(&team->has_finished, NULL);
	return team;
}

/* A forked child has none of the helpers, and must not wait for them. */
static bool
is_alone(const struct ps_thread_pool *team)
{
	return !team || (team->process && team->process != getpid());
}

void
ps_thread_pool_free(struct ps_thread_pool *team)
{
	if (is_alone(team)) {
		free(team);
		return;
	}
	pthread_mutex_lock(&team->lock);
	team->closing = true;
	pthread_mutex_unlock(&team->lock);
	pthread_cond_broadcast(&team->has_tasks);
	while (team->started > 0)
		pthread_join(team->helpers[--team->started], NULL);
	pthread_cond_destroy(&team->has_tasks);
	pthread_cond_destroy(&team->has_finished);
	pthread_mutex_destroy(&team->lock);
	free(team);
}

unsigned
ps_thread_pool_size(const struct ps_thread_pool *team)
{
	return team ? team->size : 1;
}

static void
start_helpers(struct ps_thread_pool *team)
{
	struct ps_error ignored; /* fewer threads only take longer */

	while (team->started + 1 < team->size &&
	       ps_thread_start(&team->helpers[team->started], help, team, &ignored) == 0)
		team->started++;
	team->process = getpid();
}

static void
await_helpers(struct ps_thread_pool *team)
{
	for (int64_t until_us = ps_now_us() + SPIN_US; team->unfinished && ps_now_us() < until_us;)
		sched_yield();
	pthread_mutex_lock(&team->lock);
	while (team->unfinished)
		pthread_cond_wait(&team->has_finished, &team->lock);
	pthread_mutex_unlock(&team->lock);
}

void
ps_thread_pool_run(struct ps_thread_pool *team, ps_thread_pool_task *task, void *context,
                   size_t count)
{
	if (count < 2 || is_alone(team)) {
		for (size_t index = 0; index < count; index++)
			task(context, index);
		return;
	}
	if (!team->process)
		start_helpers(team);
	pthread_mutex_lock(&team->lock);
	team->task = task;
	team->context = context;
	team->begun = 0;
	team->unfinished = team->count = count;
	pthread_mutex_unlock(&team->lock);
	pthread_cond_broadcast(&team->has_tasks);
	pthread_mutex_lock(&team->lock);
	take_tasks(team);
	pthread_mutex_unlock(&team->lock);
	await_helpers(team);
}
