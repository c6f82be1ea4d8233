/* The words that a job learns from, which leave out the rare and the common. */
#ifndef PS_LEARN_MODEL_LDA_VOCABULARY_H
#define PS_LEARN_MODEL_LDA_VOCABULARY_H

#include "learn/step/trainer.h"

/* During set-up every worker counts words, and the leader stores its choice in a table. */
int ps_lda_choose_vocabulary(struct ps_trainer *t, struct ps_error *err);

/* Make t->own a buffer of the chosen keys, ascending; it is empty if the job keeps every word. */
int ps_lda_load_vocabulary(struct ps_trainer *t, struct ps_error *err);
void ps_lda_free_vocabulary(struct ps_trainer *t);

#endif
