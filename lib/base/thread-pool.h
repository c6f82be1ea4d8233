/*
 * A pool of threads, for two kinds of work: parallel loops, which their caller waits for, and
 * background tasks, which run while no loop needs the thread.
 */
#ifndef PS_BASE_THREAD_POOL_H
#define PS_BASE_THREAD_POOL_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct ps_thread_pool;

/* The caller counts as one of the threads; the others start at first use.  NULL, which comes for
 * one thread or for want of memory, is a pool of the caller alone. */
struct ps_thread_pool *ps_thread_pool_new(unsigned threads);
void ps_thread_pool_free(struct ps_thread_pool *pool);
unsigned ps_thread_pool_size(const struct ps_thread_pool *pool);

/* The pool that all of a process's computing shares.  Its size is ps_default_threads(), unless the
 * program sets another before anything has used it; 0 sets none. */
struct ps_thread_pool *ps_process_pool(void);
void ps_process_pool_set_size(unsigned threads);

/* Call body once for each index below count, in any order, and return when all have returned.
 * Each thread starts with the same share every time, which keeps its cache warm, and then takes
 * what others have not begun.  So one that gets no core delays nothing.  While another loop runs,
 * the caller works alone. */
typedef void ps_loop_body(void *context, size_t index);
void ps_thread_pool_run(struct ps_thread_pool *pool, ps_loop_body *body, void *context,
                        size_t count);

/* Background work.  It should take a millisecond or so, and not wait for a disk or a peer. */
struct ps_background_task {
	void (*run)(struct ps_background_task *task);
	struct ps_background_task *next; /* the pool's */
};

/* Queue a task; they start in order.  The pool does not touch it once `run` is called.  Return
 * false, and leave it to the caller, if the pool has no other thread. */
bool ps_thread_pool_submit(struct ps_thread_pool *pool, struct ps_background_task *task);

/* Take a task back, if it is still queued. */
bool ps_thread_pool_withdraw(struct ps_thread_pool *pool, struct ps_background_task *task);

/* Run the first queued task, if there is one.  A thread that would wait calls this instead. */
bool ps_thread_pool_help(struct ps_thread_pool *pool);

/* A loop on a pool of its own, for bodies that wait on a disk or a server.  After a failure no
 * more start, and the first error is returned. */
typedef int ps_fallible_task(void *context, size_t index, struct ps_error *err);
int ps_run_concurrently(ps_fallible_task *task, void *context, size_t count, struct ps_error *err);

#endif
