/* ps-stat's full-screen view. */
#ifndef PS_CMD_DASHBOARD_H
#define PS_CMD_DASHBOARD_H

#include "stat/poller.h"

/* Return when the user quits, or the cluster closes; the terminal is as it was by then. */
int run_dashboard(struct ps_poller *poller, int64_t interval_us, struct ps_error *err);

#endif
