/* The options for learning without end, which ps-serving(7) describes. */
#ifndef PS_LEARN_ENDLESS_H
#define PS_LEARN_ENDLESS_H

#include <stdio.h>

#include "base/time.h"
#include "learn/core/config.h"

#define PS_NEVER_FORGET UINT64_MAX

/* When a pipe is followed: the longest waits for the rows of set-up, and for a batch to fill. */
#define PS_SET_UP_PATIENCE_US PS_SECOND
#define PS_BATCH_PATIENCE_US (100 * PS_MILLISECOND)

/* What is 0 takes its default, or is left to `init`. */
struct ps_endless {
	struct ps_bounds bounds; /* an admit of 1, and PS_NEVER_FORGET, lift those of `init` */
	int64_t save_every_us;
};

struct ps_train_options;

/* Refuse, as a usage error, those that contradict other options. */
int ps_endless_check(const struct ps_train_options *o, struct ps_error *err);

/* Print those that were given, as a job's settings. */
void ps_endless_print(const struct ps_endless *endless, FILE *out);

/* Give the notes the options' bounds, unless they do not suit the model. */
int ps_endless_apply(const struct ps_endless *endless, struct ps_model_config *notes,
                     struct ps_error *err);

/* Whether a pipe's rows are to be learned from as they come. */
bool ps_endless_follows(const struct ps_train_options *o);

#endif
