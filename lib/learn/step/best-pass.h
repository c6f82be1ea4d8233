/* Under --validate, a copy of the model's tables on the shards, as they were after the best pass.
 */
#ifndef PS_LEARN_STEP_BEST_PASS_H
#define PS_LEARN_STEP_BEST_PASS_H

#include "learn/step/trainer.h"

/* Make room for it, once the model's tables are there. */
int ps_best_pass_prepare(struct ps_trainer *t, struct ps_error *err);

/* Set its tables' numbers, or return false if there is none. */
bool ps_best_pass_find(const struct ps_trainer *t, int *tables);

/* Copy the model's tables to it; and t->best_tables back to them. */
int ps_best_pass_save(struct ps_trainer *t, struct ps_error *err);
int ps_best_pass_restore(struct ps_trainer *t, struct ps_error *err);

#endif
