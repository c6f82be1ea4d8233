/* Threads that help their owner through a list of tasks. */
#ifndef PS_BASE_THREAD_POOL_H
#define PS_BASE_THREAD_POOL_H

#include <stddef.h>

struct ps_thread_pool;

/* The owner counts as one of the threads; the others start at first use.  NULL, which comes for
 * one thread or for want of memory, is a team of the owner alone. */
struct ps_thread_pool *ps_thread_pool_new(unsigned threads);
void ps_thread_pool_free(struct ps_thread_pool *team);
unsigned ps_thread_pool_size(const struct ps_thread_pool *team);

/* Call task once for each index below count, in any order, and return when all have returned.
 * The owner takes whatever nobody has begun, so a helper that gets no core delays nothing. */
typedef void ps_thread_pool_task(void *context, size_t index);
void ps_thread_pool_run(struct ps_thread_pool *team, ps_thread_pool_task *task, void *context,
                        size_t count);

#endif
