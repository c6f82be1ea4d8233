/* Holding signals back for a moment. */
#ifndef PS_BASE_SIGNALS_H
#define PS_BASE_SIGNALS_H

#include <signal.h>

/* Block all signals in this thread.  Give the result to ps_signals_restore. */
sigset_t ps_signals_block(void);
void ps_signals_restore(const sigset_t *before);

#endif
