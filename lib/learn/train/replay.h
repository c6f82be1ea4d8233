/* A checkpoint's ranges may stand at different steps.  Where a step of a followed pipe ended was
 * a matter of timing, so a lane that resumes is told. */
#ifndef PS_LEARN_TRAIN_REPLAY_H
#define PS_LEARN_TRAIN_REPLAY_H

#include "client/job.h"
#include "data/input/prefetch.h"

/* Set the options' step ends to the grant's.  They lie in *memory, which no open feed may use. */
int ps_replay_plan(struct ps_prefetch_options *options, const struct ps_event *grant,
                   struct ps_buffer *memory, struct ps_error *err);

#endif
