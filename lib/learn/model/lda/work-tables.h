/* The tables through which a topic model's lanes work, beside the model's own. */
#ifndef PS_LEARN_MODEL_LDA_WORK_TABLES_H
#define PS_LEARN_MODEL_LDA_WORK_TABLES_H

#include "learn/step/lane.h"

/* A lane's row of table lda/lanes.  One more row has the totals of the model of --init. */
struct ps_lane_totals {
	float is_counted;       /* every range has its tokens */
	float pass, likelihood; /* its share, when that was last measured */
	float tokens, totals[];
};

struct ps_lda_tables {
	int pages, rows, lanes; /* the tables */
	uint32_t lane, lane_count, topics;
	uint64_t *positions;        /* of the rows of lda/lanes */
	float *pulled;              /* as they were last pulled */
	struct ps_lane_totals *own; /* as it is to be pushed */
};

/* The leader makes them, once the model's are there. */
int ps_lda_prepare(struct ps_trainer *t, struct ps_error *err);

/* When the lanes have ended, write the totals, and make the loss -log p(w, z). */
int ps_lda_conclude(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err);

/* Free them after a failure too. */
int ps_lda_tables_open(struct ps_lda_tables *w, const struct ps_trainer *t, uint32_t lane,
                       struct ps_error *err);
void ps_lda_tables_free(struct ps_lda_tables *w);

struct ps_access ps_lda_tables_push(const struct ps_lda_tables *w);
struct ps_access ps_lda_tables_pull(const struct ps_lda_tables *w);

/* These look at what was pulled. */
bool ps_lda_tables_are_counted(const struct ps_lda_tables *w);
double ps_lda_tables_tokens(const struct ps_lda_tables *w);

/* Set each topic's tokens outside this lane, plus `more`. */
void ps_lda_tables_sum_others(const struct ps_lda_tables *w, double more, float *others);

/* Return the pass that all lanes have measured, or 0, and set the likelihood of a token then. */
uint32_t ps_lda_tables_likelihood(const struct ps_lda_tables *w, double *likelihood);

#endif
