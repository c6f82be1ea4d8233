#include "base/thread-pool.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/spin.h"
#include "base/thread.h"
#include "base/time.h"
#include "base/util.h"

/* More work, or a loop's end, usually comes sooner than a thread could sleep and wake. */
#define SPIN_US 100
#define IO_THREADS 12

/* The indices of a loop that nobody has begun: the first in the low half, the end in the high. */
struct share {
	_Alignas(64) _Atomic uint64_t indices;
	struct ps_thread_pool *pool;
	pthread_t thread;
};

struct ps_thread_pool {
	unsigned size, started;
	_Atomic pid_t process; /* that started the threads, or 0 */
	bool spins;            /* every thread can have a core */

	atomic_bool has_loop;
	ps_loop_body *body;
	void *context;
	atomic_size_t unfinished;

	atomic_uint announced; /* counts loops and tasks, so that an idle thread sees a new one */
	atomic_uint sleepers;
	atomic_bool caller_sleeps;

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t has_work, has_finished;
	struct ps_background_task *_Atomic first, *last;
	atomic_bool closing;
	struct share shares[]; /* the caller's is the first */
};

/* Its own thread takes from the front, and others from the back. */
static bool
claim(struct share *share, bool is_own, size_t *index)
{
	uint64_t indices = share->indices;

	while ((uint32_t)indices < indices >> 32) {
		*index = is_own ? (uint32_t)indices : (indices >> 32) - 1;
		if (atomic_compare_exchange_weak(&share->indices, &indices,
		                                 is_own ? indices + 1
		                                        : indices - (UINT64_C(1) << 32)))
			return true;
	}
	return false;
}

static void
run_loop(struct ps_thread_pool *pool, size_t own)
{
	size_t done = 0, index;

	for (size_t i = 0; i < pool->size; i++)
		for (; claim(&pool->shares[(own + i) % pool->size], i == 0, &index); done++)
			pool->body(pool->context, index);
	if (done == 0 || atomic_fetch_sub(&pool->unfinished, done) > done || !pool->caller_sleeps)
		return;
	pthread_mutex_lock(&pool->lock);
	pthread_cond_signal(&pool->has_finished);
	pthread_mutex_unlock(&pool->lock);
}

/* Return whether to go on spinning. */
static bool
spin(const struct ps_thread_pool *pool, int64_t since_us)
{
	return pool->spins && ps_may_spin(since_us + SPIN_US) && ps_yield_core();
}

static void
await_work(struct ps_thread_pool *pool, unsigned seen)
{
	for (int64_t since_us = ps_now_us(); pool->announced == seen && spin(pool, since_us);)
		continue;
	if (pool->announced != seen)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->sleepers++;
	while (pool->announced == seen)
		pthread_cond_wait(&pool->has_work, &pool->lock);
	pool->sleepers--;
	pthread_mutex_unlock(&pool->lock);
}

static void
announce(struct ps_thread_pool *pool, size_t threads)
{
	pool->announced++;
	if (pool->sleepers == 0)
		return;
	pthread_mutex_lock(&pool->lock); /* a thread that is going to sleep has then done so */
	pthread_mutex_unlock(&pool->lock);
	if (threads >= pool->sleepers)
		pthread_cond_broadcast(&pool->has_work);
	else
		while (threads-- > 0)
			pthread_cond_signal(&pool->has_work);
}

static void *
work(void *argument)
{
	struct share *share = argument;
	struct ps_thread_pool *pool = share->pool;

	for (unsigned seen; seen = pool->announced, !pool->closing;) {
		run_loop(pool, (size_t)(share - pool->shares));
		if (!ps_thread_pool_help(pool))
			await_work(pool, seen);
	}
	return NULL;
}

struct ps_thread_pool *
ps_thread_pool_new(unsigned threads)
{
	size_t size = sizeof(struct ps_thread_pool) + threads * sizeof(struct share);
	struct ps_thread_pool *pool =
	    threads > 1 ? aligned_alloc(_Alignof(struct ps_thread_pool), size) : NULL;

	if (!pool)
		return NULL;
	memset(pool, 0, size);
	pool->size = threads;
	pool->spins = threads <= ps_usable_cores();
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_work, NULL);
	pthread_cond_init(&pool->has_finished, NULL);
	return pool;
}

/* A forked child has none of the threads, and must not wait for them. */
static bool
is_alone(const struct ps_thread_pool *pool)
{
	return !pool || (pool->process && pool->process != ps_process_id());
}

void
ps_thread_pool_free(struct ps_thread_pool *pool)
{
	if (is_alone(pool)) {
		free(pool);
		return;
	}
	assert(!pool->first);
	pool->closing = true;
	announce(pool, pool->size);
	for (; pool->started > 0; pool->started--)
		pthread_join(pool->shares[pool->started].thread, NULL);
	pthread_cond_destroy(&pool->has_work);
	pthread_cond_destroy(&pool->has_finished);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

unsigned
ps_thread_pool_size(const struct ps_thread_pool *pool)
{
	return pool ? pool->size : 1;
}

static struct ps_thread_pool *process_pool;
static unsigned process_pool_size;

static void
make_process_pool(void)
{
	process_pool =
	    ps_thread_pool_new(process_pool_size ? process_pool_size : ps_default_threads());
}

struct ps_thread_pool *
ps_process_pool(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_process_pool);
	return process_pool;
}

void
ps_process_pool_set_size(unsigned threads)
{
	process_pool_size = threads;
}

/* Return whether any other thread runs. */
static bool
start_threads(struct ps_thread_pool *pool)
{
	struct ps_error ignored; /* fewer threads only take longer */

	if (is_alone(pool))
		return false;
	if (pool->process)
		return pool->started > 0;
	pthread_mutex_lock(&pool->lock);
	for (; !pool->process && pool->started + 1 < pool->size; pool->started++) {
		struct share *share = &pool->shares[pool->started + 1];

		share->pool = pool;
		if (ps_thread_start(&share->thread, work, share, &ignored) < 0)
			break;
	}
	pool->process = ps_process_id();
	pthread_mutex_unlock(&pool->lock);
	return pool->started > 0;
}

static void
await_loop(struct ps_thread_pool *pool)
{
	for (int64_t since_us = ps_now_us(); pool->unfinished && spin(pool, since_us);)
		continue;
	if (!pool->unfinished)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->caller_sleeps = true;
	while (pool->unfinished)
		pthread_cond_wait(&pool->has_finished, &pool->lock);
	pool->caller_sleeps = false;
	pthread_mutex_unlock(&pool->lock);
}

void
ps_thread_pool_run(struct ps_thread_pool *pool, ps_loop_body *body, void *context, size_t count)
{
	if (count < 2 || !start_threads(pool) || atomic_exchange(&pool->has_loop, true)) {
		for (size_t index = 0; index < count; index++)
			body(context, index);
		return;
	}
	assert(count <= UINT32_MAX);
	pool->body = body;
	pool->context = context;
	pool->unfinished = count;
	for (uint64_t i = 0; i < pool->size; i++)
		pool->shares[i].indices = count * i / pool->size | count * (i + 1) / pool->size
		                                                       << 32;
	announce(pool, count - 1);
	run_loop(pool, 0);
	await_loop(pool);
	pool->has_loop = false;
}

bool
ps_thread_pool_submit(struct ps_thread_pool *pool, struct ps_background_task *task)
{
	if (!start_threads(pool))
		return false;
	task->next = NULL;
	pthread_mutex_lock(&pool->lock);
	if (pool->first)
		pool->last->next = task;
	else
		pool->first = task;
	pool->last = task;
	pthread_mutex_unlock(&pool->lock);
	announce(pool, 1);
	return true;
}

/* Take this task from the queue or, for NULL, the first; return NULL if it is not there. */
static struct ps_background_task *
dequeue(struct ps_thread_pool *pool, const struct ps_background_task *wanted)
{
	struct ps_background_task *task, *before = NULL;

	if (!pool || !pool->first || is_alone(pool))
		return NULL;
	pthread_mutex_lock(&pool->lock);
	for (task = pool->first; wanted && task && task != wanted; task = task->next)
		before = task;
	if (task && before)
		before->next = task->next;
	else if (task)
		pool->first = task->next;
	if (task && task == pool->last)
		pool->last = before;
	pthread_mutex_unlock(&pool->lock);
	return task;
}

bool
ps_thread_pool_withdraw(struct ps_thread_pool *pool, struct ps_background_task *task)
{
	return dequeue(pool, task) != NULL;
}

bool
ps_thread_pool_help(struct ps_thread_pool *pool)
{
	struct ps_background_task *task = dequeue(pool, NULL);

	if (task)
		task->run(task);
	return task != NULL;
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
