#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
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
		struct ps_thread_pool *team = ps_thread_pool_new(threads);
		unsigned calls[TASKS] = { 0 };

		assert_int_equal(ps_thread_pool_size(team), threads);
		for (size_t count = 0; count <= TASKS; count++)
			ps_thread_pool_run(team, count_call, calls, count);
		for (size_t index = 0; index < TASKS; index++)
			assert_int_equal(calls[index], TASKS - index);
		ps_thread_pool_free(team);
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
	struct ps_thread_pool *team = ps_thread_pool_new(THREADS);
	pthread_barrier_t barrier;

	(void)state;
	assert_int_equal(pthread_barrier_init(&barrier, NULL, THREADS), 0);
	alarm(60); /* with fewer threads they would never meet */
	ps_thread_pool_run(team, meet, &barrier, THREADS);
	alarm(0);
	assert_int_equal(pthread_barrier_destroy(&barrier), 0);
	ps_thread_pool_free(team);
}

static void
a_forked_child_works_alone(void **state)
{
	struct ps_thread_pool *team = ps_thread_pool_new(THREADS);
	unsigned calls[TASKS] = { 0 };
	int status = -1;
	pid_t child;

	(void)state;
	ps_thread_pool_run(team, count_call, calls, TASKS);
	child = fork();
	if (child == 0) {
		alarm(60);
		ps_thread_pool_run(team, count_call, calls, TASKS);
		ps_thread_pool_free(team);
		_exit(calls[0] == 2 && calls[TASKS - 1] == 2 ? 0 : 1);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	ps_thread_pool_free(team);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_task_runs_once),
		cmocka_unit_test(all_threads_work_at_once),
		cmocka_unit_test(a_forked_child_works_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
