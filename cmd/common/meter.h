/* Training's progress on standard error: a line at each doubling, and a bar on a terminal. */
#ifndef PS_CMD_METER_H
#define PS_CMD_METER_H

#include "learn/step/progress.h"

/* Zero it to start. */
struct meter {
	struct ps_progress line;  /* as of the last line */
	struct ps_progress first; /* the first with rows, from which the time left is reckoned */
	double drawn_seconds;
	bool is_quiet, begun, on_terminal, bar_shown;
};

/* Hooks for ps_train, whose context is the meter. */
void show_progress(void *context, const struct ps_progress *now);
void show_validation(void *context, uint64_t passes, const struct ps_figures *figures);
void show_remark(void *context, const char *text);
void show_device(void *context, const char *name, bool is_slow, bool is_leader);

/* Make room for a message. */
void erase_bar(struct meter *meter);

#endif
