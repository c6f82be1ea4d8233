/*
 * Waiting without sleeping, for what will come sooner than a thread could be woken:
 *
 *	while (!has_come() && ps_may_spin(until_us) && ps_yield_core())
 *		continue;
 */
#ifndef PS_BASE_SPIN_H
#define PS_BASE_SPIN_H

#include <stdbool.h>
#include <stdint.h>

/* Whether it is before that time, and this thread has not lately lost much by spinning. */
bool ps_may_spin(int64_t until_us);

/* Let any other thread have the core, and return whether none wanted it. */
bool ps_yield_core(void);

#endif
