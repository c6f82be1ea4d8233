/*
 * On a busy host, a thread that yields may lose the core for a whole time slice, where a sleeper
 * would have got it back on waking.  Each such loss counts several times over against a budget.
 */
#include "base/spin.h"

#include <sched.h>

#include "base/time.h"
#include "base/util.h"

#define SWITCH_US 5
#define TIME_SLICE_US PS_MILLISECOND
#define LOSS_FACTOR 8
#define BUDGET_US (100 * PS_MILLISECOND)

static _Thread_local int64_t recovered_us; /* when the whole budget is there again */

bool
ps_may_spin(int64_t until_us)
{
	int64_t now_us = ps_now_us();

	return now_us < until_us && recovered_us < now_us + BUDGET_US;
}

bool
ps_yield_core(void)
{
	int64_t before_us = ps_now_us(), away_us;

	sched_yield();
	away_us = ps_now_us() - before_us;
	if (away_us > TIME_SLICE_US)
		recovered_us =
		    PS_MAX(recovered_us, before_us) + PS_MIN(away_us * LOSS_FACTOR, BUDGET_US);
	return away_us < SWITCH_US;
}
