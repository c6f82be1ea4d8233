/* ps-stat's full-screen view. */
#ifndef PS_CMD_SCREEN_H
#define PS_CMD_SCREEN_H

#include "stat/poller.h"

/* Return when the user quits, or the cluster closes; the terminal is as it was by then. */
int watch_on_screen(struct ps_poller *watch, int64_t pause_us, struct ps_error *err);

#endif
