#include "io/crew.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "base/thread.h"

enum {
	MOST_THREADS = 11
};

struct crew {
	ps_fallible_task *task;
	void *context;
	size_t count;
	atomic_size_t next;
	atomic_bool failed;
	struct ps_error *first_error;
};

static void *
work(void *argument)
{
	struct crew *c = argument;
	struct ps_error error;

	for (size_t i; !atomic_load(&c->failed) && (i = atomic_fetch_add(&c->next, 1)) < c->count;)
		if (c->task(c->context, i, &error) < 0 && !atomic_exchange(&c->failed, true))
			*c->first_error = error;
	return NULL;
}

int
ps_run_concurrently(ps_fallible_task *task, void *context, size_t count, struct ps_error *err)
{
	struct crew crew = { .task = task, .context = context, .count = count, .first_error = err };
	pthread_t threads[MOST_THREADS];
	struct ps_error ignored; /* fewer threads only take longer */
	size_t started = 0;

	while (started < MOST_THREADS && started + 1 < count &&
	       ps_thread_start(&threads[started], work, &crew, &ignored) == 0)
		started++;
	work(&crew);
	while (started > 0)
		pthread_join(threads[--started], NULL);
	return atomic_load(&crew.failed) ? -1 : 0;
}
