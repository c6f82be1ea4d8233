/* A lane's own copy of the rows that it has worked on, where that outlasts a round. */
#ifndef PS_LEARN_MODEL_MLP_LOCAL_MODEL_H
#define PS_LEARN_MODEL_MLP_LOCAL_MODEL_H

#include "learn/core/workspace.h"

struct ps_local_model;

/* NULL when memory runs out. */
struct ps_local_model *ps_local_model_new(const struct ps_model_spec *model);
void ps_local_model_free(struct ps_local_model *local);

/* The work's rows of one table.  A row that was never kept is read from the work's weights. */
void ps_local_model_read(const struct ps_local_model *local, const struct ps_workspace *work,
                         size_t table, float *rows);

/* Return -1 when memory runs out. */
int ps_local_model_write(struct ps_local_model *local, const struct ps_workspace *work,
                         size_t table, const float *rows);

#endif
