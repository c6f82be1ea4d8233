/* A pool of threads that share a list of tasks with the thread that owns them. */
#ifndef PS_BASE_THREAD_POOL_H
#define PS_BASE_THREAD_POOL_H

#include <stddef.h>

#include "base/error.h"

struct ps_thread_pool;

/* The owner counts as one of the threads; the others start at first use.  NULL, which comes for
 * one thread or for want of memory, is a pool of the owner alone. */
struct ps_thread_pool *ps_thread_pool_new(unsigned threads);
void ps_thread_pool_free(struct ps_thread_pool *pool);
unsigned ps_thread_pool_size(const struct ps_thread_pool *pool);

/* Call task once for each index below count, in any order, and return when all have returned.
 * The owner takes whatever nobody has begun, so a thread that gets no core delays nothing. */
typedef void ps_thread_pool_task(void *context, size_t index);
void ps_thread_pool_run(struct ps_thread_pool *pool, ps_thread_pool_task *task, void *context,
                        size_t count);

/* The same on a pool of its own, for tasks that wait on a disk or a server.  After a failure no
 * more start, and the first error is returned. */
typedef int ps_fallible_task(void *context, size_t index, struct ps_error *err);
int ps_run_concurrently(ps_fallible_task *task, void *context, size_t count, struct ps_error *err);

#endif
