#include "base/thread.h"

#include "base/signals.h"

int
ps_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct ps_error *err)
{
	sigset_t before = ps_signals_block();
	int cause = pthread_create(thread, NULL, run, argument);

	ps_signals_restore(&before);
	errno = cause;
	return cause ? ps_fail_errno(err, "cannot start a thread") : 0;
}
