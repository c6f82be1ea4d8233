/* Threads: starting them, their signals, and how many to use. */
#ifndef PS_BASE_THREAD_H
#define PS_BASE_THREAD_H

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

/* Start a thread that takes no signals, so that they reach the program's own. */
int ps_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct ps_error *err);

/* Block all signals in this thread.  Give the result to ps_signals_restore. */
sigset_t ps_signals_block(void);
void ps_signals_restore(const sigset_t *before);

/* getpid without a system call, for noticing that this is a forked child. */
pid_t ps_process_id(void);

#define PS_MAX_THREADS 1024

/* The cores that this process may run on, within its control groups' CPU quota. */
unsigned ps_usable_cores(void);

/* The same, but at most $OMP_NUM_THREADS. */
unsigned ps_default_threads(void);

#endif
