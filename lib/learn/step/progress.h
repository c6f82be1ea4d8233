/* What training tells its caller as it goes. */
#ifndef PS_LEARN_STEP_PROGRESS_H
#define PS_LEARN_STEP_PROGRESS_H

#include "data/schema/schema.h"
#include "learn/core/model-type.h"
#include "learn/score/metrics.h"

enum {
	PS_RECENT_PASSES = 5,   /* passes over which the objective must have settled */
	PS_SOLVER_DOUBLES = 256 /* the most that a solver keeps for itself */
};

/* What the passes so far have come to, in an algorithm that measures each one. */
struct ps_convergence {
	double passes, objective, loss, nonzeros;
	double set_aside; /* the share of the lanes' keys that KKT left out */
	double converged;
	double recent[PS_RECENT_PASSES]; /* the objectives before, the latest first */
	double own[PS_SOLVER_DOUBLES];
};

struct ps_progress_format;

/* The whole job's, since this run began; in the final one, since the job did. */
struct ps_progress {
	const struct ps_model_config *config;
	const struct ps_progress_format *format;
	const struct ps_schema *schema; /* NULL if the keys are the text's own indices */
	uint64_t rows;
	double loss, weight; /* summed over those rows, each scored before it was learned from */
	double seconds, rows_per_second;
	double fraction; /* of the work that is done; negative if a pipe hides it */
	const struct ps_convergence *convergence; /* after a pass that was measured; or NULL */
	double penalty;                           /* that set-up chose for a fit, or 0 */
	uint32_t best_pass;                       /* at the end, under --validate */
	bool final;                               /* the results are written */
};

/* Prints a line after the program's name, as warnx does. */
typedef void ps_notice(const char *format, ...) PS_PRINTF(1);

/* How an algorithm's progress reads. */
struct ps_progress_format {
	bool by_pass; /* a line for each pass that is measured; else at each doubling of the rows */
	void (*introduce)(const struct ps_progress *now, ps_notice *notice);
	/* `last` is that of the line before, or has no config.  NULL: summarise. */
	void (*line)(const struct ps_progress *now, const struct ps_progress *last, FILE *out);
	void (*summarise)(const struct ps_progress *end, ps_notice *notice);
};

/* Each may be NULL. */
struct ps_train_hooks {
	/* Set-up is over, and stop_wanted is asked from here on. */
	void (*started)(void *context);

	/* Whether to checkpoint and stop; asked at least ten times a second. */
	bool (*stop_wanted)(void *context);

	/* Called often, in one worker of the job. */
	void (*progress)(void *context, const struct ps_progress *progress);

	/* In the leader: a line on what set-up has chosen. */
	void (*remark)(void *context, const char *text);

	/* For a network, in every worker.  A slow device is the CPU with a generic BLAS kernel. */
	void (*chose_device)(void *context, const char *name, bool is_slow, bool is_leader);

	/* In the worker that has scored the validation input. */
	void (*validated)(void *context, uint64_t passes, const struct ps_figures *figures);

	/* In the leader, if the job has finished without its last checkpoint. */
	void (*lost_checkpoint)(void *context, const char *why);
	void *context;
};

#endif
