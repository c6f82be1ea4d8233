/* Coroutines, so that clients can block in their real calls while one thread runs them all. */
#ifndef SIM_FIBER_H
#define SIM_FIBER_H

#include <stdbool.h>

struct fiber;

struct fiber *fiber_new(void (*run)(void *), void *argument);

/* Run it until it yields.  Return false, and free it, if it has returned instead. */
bool fiber_resume(struct fiber *f);
void fiber_yield(struct fiber *f);

#endif
