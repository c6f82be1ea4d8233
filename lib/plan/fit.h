/* Trial runs of a job, and how each quantity depends on its size; ps-plan(1) gives the formulas.
 * Time on the links is taken from the trials before the fit, and added to each prediction. */
#ifndef PS_PLAN_FIT_H
#define PS_PLAN_FIT_H

#include <stdbool.h>

#include "base/error.h"
#include "learn/core/solver.h"
#include "plan/nnls.h"

#define PS_LARGEST_BATCH ps_growing_batch(0, UINT64_MAX)
#define PS_FULL_DUPLEX 0.5 /* the least value of duplex */

/* The work, and the cluster that does it. */
struct ps_job_size {
	double rows; /* in one pass */
	double passes, workers, lanes, shards;
	bool skips_growth; /* a batch that would grow has its largest size from the start */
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
	PS_QUANTITIES,

	/* These are only measured. */
	PS_SETUP_SECONDS = PS_QUANTITIES,
	PS_LATE_ROWS, /* at the end of the training, if that is one pass */
	PS_LATE_SECONDS,
	PS_MEASURES
};

struct ps_trial {
	const char *path;
	struct ps_job_size size;
	double measured[PS_MEASURES]; /* NaN for what the report lacks */
	double batch;                 /* its last; 0 if it does not say */
	double cores;                 /* 0 if it does not say */
	bool growing_batch, crossed_hosts, compacted;
};

/* trial.c.  The path, which may be "-" or a URL, is borrowed. */
int ps_trial_read(struct ps_trial *trial, const char *path, struct ps_error *err);

/* Ernest's four, one for the work that more workers do not shorten, and two for the steps of a
 * growing batch: a lane's round trips, and the shards' work for every lane's. */
enum ps_time_term {
	PS_TERM_FIXED,
	PS_TERM_SHARED,
	PS_TERM_TREE,
	PS_TERM_EACH,
	PS_TERM_SERIAL,
	PS_TERM_STEPS,
	PS_TERM_ALL_STEPS,
	PS_TIME_TERMS
};

struct ps_curve {
	bool is_known; /* every trial measured it */
	double x[PS_MAX_TERMS], power;
};

struct ps_fit {
	bool growing_batch, saw_largest_batch;
	double duplex; /* 1 if pushes and pulls take turns on a link; less if they overlap */
	struct ps_curve curves[PS_QUANTITIES];
};

/* Seconds are without the time on the links; a quantity that is not known is NaN. */
void ps_fit_predict(const struct ps_fit *fit, const struct ps_job_size *size,
                    double predicted[PS_QUANTITIES]);

/* Fit to all trials but left_out, which may be NULL.  They ran on links of this speed, or 0. */
void ps_fit_trials(struct ps_fit *fit, const struct ps_trial *trials, size_t count,
                   const struct ps_trial *left_out, double bits_per_second);

/* The time that training and saving spend on links of this speed; 0 is too fast to count. */
double ps_link_seconds(const struct ps_fit *fit, const struct ps_job_size *size,
                       const double quantities[PS_QUANTITIES], double bits_per_second);

static inline double
ps_total_seconds(const double quantities[PS_QUANTITIES])
{
	return quantities[PS_TRAINING_SECONDS] + quantities[PS_SAVING_SECONDS];
}

#endif
