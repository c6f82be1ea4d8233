/* One run of a job, as its report tells it; formats/report.md specifies that. */
#ifndef PS_PLAN_TRIAL_H
#define PS_PLAN_TRIAL_H

#include <stdbool.h>

#include "base/error.h"

/* The work, and the cluster that does it. */
struct ps_job_size {
	double rows; /* in one pass */
	double passes, workers, lanes, shards;
};

/* What is measured and predicted.  Each may be fitted to those before it. */
enum ps_quantity {
	PS_KEYS,
	PS_SHARD_MEMORY, /* of all shards together */
	PS_WORKER_MEMORY,
	PS_TRAINING_BYTES,
	PS_SAVING_BYTES,
	PS_TRAINING_SECONDS,
	PS_SAVING_SECONDS,
	PS_QUANTITIES
};

struct ps_trial {
	const char *path;
	struct ps_job_size size;
	double measured[PS_QUANTITIES]; /* NaN for what the report lacks */
	double cores;                   /* 0 if it does not say */
	bool growing_batch, crossed_hosts, compacted;
};

/* The path, which may be "-" or a URL, is borrowed. */
int ps_trial_read(struct ps_trial *trial, const char *path, struct ps_error *err);

#endif
