/* A trained model, from a file or on live shards, that scores blocks of rows. */
#ifndef PS_LEARN_SCORE_SCORER_H
#define PS_LEARN_SCORE_SCORER_H

#include "learn/core/workspace.h"
#include "learn/score/weights.h"

/* Zero it to start, and free it even after a failure. */
struct ps_scorer {
	struct ps_buffer notes; /* which the blueprint borrows */
	struct ps_model_spec blueprint;
	struct ps_workspace work;
	struct ps_weights weights[PS_MOST_TABLES]; /* a file's */
	struct ps_client *client;                  /* or else a cluster's, borrowed */
};

int ps_scorer_load(struct ps_scorer *scorer, const char *path, struct ps_error *err);
int ps_scorer_attach(struct ps_scorer *scorer, struct ps_client *client, struct ps_error *err);
void ps_scorer_free(struct ps_scorer *scorer);

/* Reads the rest of a model's table, which is the blueprint's of this number. */
typedef int ps_table_visitor(void *context, size_t table, struct ps_model_reader *model,
                             const struct ps_table_spec *spec, struct ps_error *err);

/* Take a model's notes, and pass each table that they call for to visit. */
int ps_scorer_read(struct ps_scorer *scorer, struct ps_model_reader *model, const char *name,
                   ps_table_visitor *visit, void *context, struct ps_error *err);

/* Prepare scorer->work for the block and fill in its weights; ps_workspace_forward comes next. */
int ps_scorer_fetch(struct ps_scorer *scorer, const struct ps_block *block, struct ps_error *err);

/* The same in other work.  With a file's model, threads may do this at once. */
int ps_scorer_fill(const struct ps_scorer *scorer, struct ps_workspace *work,
                   const struct ps_block *block, struct ps_error *err);

/* After ps_workspace_forward: how many of the block's entries have a key that the model never saw.
 * A file tells those from the weights that are 0, if its tables list them.  Return -1 when memory
 * runs out. */
int64_t ps_scorer_count_unseen(const struct ps_scorer *scorer);

#endif
