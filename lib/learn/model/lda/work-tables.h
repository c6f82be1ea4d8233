/* The tables through which a topic model's lanes work, beside the model's own. */
#ifndef PS_LEARN_MODEL_LDA_WORK_TABLES_H
#define PS_LEARN_MODEL_LDA_WORK_TABLES_H

#include "learn/model/lda/corpus.h"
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

/* These look at what was pulled. */
bool ps_lda_tables_are_counted(const struct ps_lda_tables *w);
double ps_lda_tables_tokens(const struct ps_lda_tables *w);

/* Set each topic's tokens outside this lane, plus `more`. */
void ps_lda_tables_sum_others(const struct ps_lda_tables *w, double more, float *others);

/* Return the pass that all lanes have measured, or 0, and set the likelihood of a token then. */
uint32_t ps_lda_tables_likelihood(const struct ps_lda_tables *w, double *likelihood);

/* paging.c: a lane's topics as rows of lda/pages.  Set the first two, and free both buffers. */
struct ps_paging {
	uint32_t lane, range_bits;
	struct ps_buffer positions, pages;
};

void ps_paging_clear(struct ps_paging *p);

/* Append the pages of a slice.  Their keys and runs depend on the corpus and the slice alone. */
int ps_paging_add(struct ps_paging *p, const struct ps_corpus *corpus, struct ps_word_slice slice,
                  struct ps_error *err);

/* Take the topics from the pages of all the slices.  Return false unless they fit the corpus. */
bool ps_paging_restore(const struct ps_paging *p, struct ps_corpus *corpus, uint32_t topics);

#endif
