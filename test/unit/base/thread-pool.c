#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/thread-pool.h"

enum {
	TASKS = 40,
	THREADS = 4
};

static void
count_call(void *calls, size_t index)
{
	((unsigned *)calls)[index]++;
}

static void
each_task_runs_once(void **state)
{
	(void)state;
	for (unsigned threads = 1; threads <= THREADS; threads++) {
		struct ps_thread_pool *pool = ps_thread_pool_new(threads);
		unsigned calls[TASKS] = { 0 };

		assert_int_equal(ps_thread_pool_size(pool), threads);
		for (size_t count = 0; count <= TASKS; count++)
			ps_thread_pool_run(pool, count_call, calls, count);
		for (size_t index = 0; index < TASKS; index++)
			assert_int_equal(calls[index], TASKS - index);
		ps_thread_pool_free(pool);
	}
}

static void
meet(void *barrier, size_t index)
{
	(void)index;
	pthread_barrier_wait(barrier);
}

static void
all_threads_work_at_once(void **state)
{
	struct ps_thread_pool *pool = ps_thread_pool_new(THREADS);
	pthread_barrier_t barrier;

	(void)state;
	assert_int_equal(pthread_barrier_init(&barrier, NULL, THREADS), 0);
	alarm(60); /* with fewer threads they would never meet */
	ps_thread_pool_run(pool, meet, &barrier, THREADS);
	alarm(0);
	assert_int_equal(pthread_barrier_destroy(&barrier), 0);
	ps_thread_pool_free(pool);
}

static void
a_forked_child_works_alone(void **state)
{
	struct ps_thread_pool *pool = ps_thread_pool_new(THREADS);
	unsigned calls[TASKS] = { 0 };
	int status = -1;
	pid_t child;

	(void)state;
	ps_thread_pool_run(pool, count_call, calls, TASKS);
	child = fork();
	if (child == 0) {
		alarm(60);
		ps_thread_pool_run(pool, count_call, calls, TASKS);
		ps_thread_pool_free(pool);
		_exit(calls[0] == 2 && calls[TASKS - 1] == 2 ? 0 : 1);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	ps_thread_pool_free(pool);
}

struct counted_task {
	struct ps_background_task task;
	pthread_barrier_t *barrier;
	atomic_uint runs;
};

static void
meet_twice(struct ps_background_task *task)
{
	struct counted_task *counted = (struct counted_task *)task;

	counted->runs++;
	for (int i = 0; counted->barrier && i < 2; i++)
		pthread_barrier_wait(counted->barrier);
}

/* The pool's one other thread is held in the first task meanwhile. */
static void
queued_tasks_are_helped_in_order_or_withdrawn(void **state)
{
	struct ps_thread_pool *pool = ps_thread_pool_new(2);
	struct counted_task tasks[4] = { 0 };
	unsigned calls[TASKS] = { 0 };
	pthread_barrier_t barrier;

	(void)state;
	assert_int_equal(pthread_barrier_init(&barrier, NULL, 2), 0);
	tasks[0].barrier = &barrier;
	alarm(60);
	for (size_t i = 0; i < 4; i++) {
		tasks[i].task.run = meet_twice;
		assert_true(ps_thread_pool_submit(pool, &tasks[i].task));
	}
	pthread_barrier_wait(&barrier);
	ps_thread_pool_run(pool, count_call, calls, TASKS);
	assert_int_equal(calls[TASKS - 1], 1);
	assert_false(ps_thread_pool_withdraw(pool, &tasks[0].task));
	assert_true(ps_thread_pool_withdraw(pool, &tasks[3].task));
	assert_true(ps_thread_pool_help(pool));
	assert_int_equal(tasks[1].runs - tasks[2].runs, 1);
	assert_true(ps_thread_pool_help(pool));
	assert_false(ps_thread_pool_help(pool));
	assert_int_equal(tasks[3].runs, 0);
	pthread_barrier_wait(&barrier);
	ps_thread_pool_free(pool);
	alarm(0);
	assert_int_equal(pthread_barrier_destroy(&barrier), 0);
	assert_false(ps_thread_pool_submit(NULL, &tasks[3].task));
}

static int
fail_from_the_third(void *context, size_t index, struct ps_error *err)
{
	++*(atomic_size_t *)context;
	return index < 2 ? 0 : ps_fail(err, "task failed");
}

static void
no_task_starts_after_a_failure(void **state)
{
	atomic_size_t calls = 0;
	struct ps_error error;

	(void)state;
	assert_int_equal(ps_run_concurrently(fail_from_the_third, &calls, 2, &error), 0);
	assert_int_equal(calls, 2);
	assert_int_equal(ps_run_concurrently(fail_from_the_third, &calls, 1000, &error), -1);
	assert_string_equal(error.text, "task failed");
	assert_in_range(calls, 3, 100); /* any index may come first */
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_task_starts_after_a_failure),
		cmocka_unit_test(each_task_runs_once),
		cmocka_unit_test(all_threads_work_at_once),
		cmocka_unit_test(a_forked_child_works_alone),
		cmocka_unit_test(queued_tasks_are_helped_in_order_or_withdrawn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
