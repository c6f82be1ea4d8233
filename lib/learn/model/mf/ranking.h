/* What mf does otherwise under the ranking loss. */
#ifndef PS_LEARN_MODEL_MF_RANKING_H
#define PS_LEARN_MODEL_MF_RANKING_H

#include "learn/step/minibatch.h"

extern const struct ps_model_options ps_ranking_options;

/* Refuse the options that do not go with the loss, whichever that is. */
int ps_ranking_check_options(const struct ps_train_options *o, const struct ps_loss *loss,
                             struct ps_error *err);

/* The model type's functions. */
void ps_ranking_create(const struct ps_trainer *t, struct ps_model_config *config);
void ps_ranking_configure(const struct ps_train_options *o, struct ps_model_config *config);
bool ps_ranking_set_candidate(struct ps_trainer *t, size_t index, char option[PS_CANDIDATE_SIZE]);

/* The rows in a step, or 0 if they grow; and the step. */
uint32_t ps_ranking_batch(const struct ps_train_options *o);
int ps_ranking_compute(struct ps_minibatch_lane *l, struct ps_minibatch *b, struct ps_error *err);

#endif
