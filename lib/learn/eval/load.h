/* Filling in a scorer, from a file or from a cluster. */
#ifndef PS_LEARN_EVAL_LOAD_H
#define PS_LEARN_EVAL_LOAD_H

#include "learn/score/scorer.h"

int ps_scorer_load(struct ps_scorer *scorer, const char *path, struct ps_error *err);
int ps_scorer_attach(struct ps_scorer *scorer, struct ps_client *client, struct ps_error *err);

/* Reads the rest of a file's table, which is the model's of this index. */
typedef int ps_table_visitor(void *context, size_t table, struct ps_model_reader *reader,
                             const struct ps_table_spec *spec, struct ps_error *err);

/* Take a file's config, and pass each table that it calls for to visit. */
int ps_scorer_read(struct ps_scorer *scorer, struct ps_model_reader *reader, const char *name,
                   ps_table_visitor *visit, void *context, struct ps_error *err);

#endif
