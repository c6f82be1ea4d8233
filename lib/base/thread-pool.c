#include "base/thread-pool.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/time.h"
#include "base/util.h"

/* The last tasks usually end sooner than the owner could sleep and wake. */
#define SPIN_US 100
#define IO_THREADS 12

struct ps_thread_pool {
	unsigned size, started;
	pid_t process; /* that started the workers, or 0 */

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t has_tasks, has_finished;
	ps_thread_pool_task *task;
	void *context;
	size_t begun, count;
	atomic_size_t unfinished;
	bool closing;
	pthread_t workers[];
};

/* The lock is held before and after. */
static void
run_tasks(struct ps_thread_pool *pool)
{
	while (pool->begun < pool->count) {
		size_t index = pool->begun++;

		pthread_mutex_unlock(&pool->lock);
		pool->task(pool->context, index);
		pthread_mutex_lock(&pool->lock);
		if (--pool->unfinished == 0)
			pthread_cond_signal(&pool->has_finished);
	}
}

static void *
work(void *argument)
{
	struct ps_thread_pool *pool = argument;

	pthread_mutex_lock(&pool->lock);
	for (run_tasks(pool); !pool->closing; run_tasks(pool))
		pthread_cond_wait(&pool->has_tasks, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

struct ps_thread_pool *
ps_thread_pool_new(unsigned threads)
{
	struct ps_thread_pool *pool =
	    threads > 1 ? calloc(1, sizeof *pool + threads * sizeof *pool->workers) : NULL;

	if (!pool)
		return NULL;
	pool->size = threads;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_tasks, NULL);
	pthread_cond_init(&pool->has_finished, NULL);
	return pool;
}

/* A forked child has none of the workers, and must not wait for them. */
static bool
runs_inline(const struct ps_thread_pool *pool)
{
	return !pool || (pool->process && pool->process != getpid());
}

void
ps_thread_pool_free(struct ps_thread_pool *pool)
{
	if (runs_inline(pool)) {
		free(pool);
		return;
	}
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_tasks);
	while (pool->started > 0)
		pthread_join(pool->workers[--pool->started], NULL);
	pthread_cond_destroy(&pool->has_tasks);
	pthread_cond_destroy(&pool->has_finished);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

unsigned
ps_thread_pool_size(const struct ps_thread_pool *pool)
{
	return pool ? pool->size : 1;
}

static void
start_workers(struct ps_thread_pool *pool)
{
	struct ps_error ignored; /* fewer threads only take longer */

	while (pool->started + 1 < pool->size &&
	       ps_thread_start(&pool->workers[pool->started], work, pool, &ignored) == 0)
		pool->started++;
	pool->process = getpid();
}

static void
await_workers(struct ps_thread_pool *pool)
{
	for (int64_t until_us = ps_now_us() + SPIN_US; pool->unfinished && ps_now_us() < until_us;)
		sched_yield();
	pthread_mutex_lock(&pool->lock);
	while (pool->unfinished)
		pthread_cond_wait(&pool->has_finished, &pool->lock);
	pthread_mutex_unlock(&pool->lock);
}

void
ps_thread_pool_run(struct ps_thread_pool *pool, ps_thread_pool_task *task, void *context,
                   size_t count)
{
	if (count < 2 || runs_inline(pool)) {
		for (size_t index = 0; index < count; index++)
			task(context, index);
		return;
	}
	if (!pool->process)
		start_workers(pool);
	pthread_mutex_lock(&pool->lock);
	pool->task = task;
	pool->context = context;
	pool->begun = 0;
	pool->unfinished = pool->count = count;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_tasks);
	pthread_mutex_lock(&pool->lock);
	run_tasks(pool);
	pthread_mutex_unlock(&pool->lock);
	await_workers(pool);
}

struct fallible_run {
	ps_fallible_task *task;
	void *context;
	atomic_bool failed;
	struct ps_error *first_error;
};

static void
run_unless_failed(void *context, size_t index)
{
	struct fallible_run *run = context;
	struct ps_error error;

	if (!run->failed && run->task(run->context, index, &error) < 0 &&
	    !atomic_exchange(&run->failed, true))
		*run->first_error = error;
}

int
ps_run_concurrently(ps_fallible_task *task, void *context, size_t count, struct ps_error *err)
{
	struct fallible_run run = { .task = task, .context = context, .first_error = err };
	struct ps_thread_pool *pool = ps_thread_pool_new((unsigned)PS_MIN(count, IO_THREADS));

	ps_thread_pool_run(pool, run_unless_failed, &run, count);
	ps_thread_pool_free(pool);
	return run.failed ? -1 : 0;
}
