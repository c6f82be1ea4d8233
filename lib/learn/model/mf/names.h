/* The table of a matrix factorization's items and users by name; formats/embeddings.md has it. */
#ifndef PS_LEARN_MODEL_MF_NAMES_H
#define PS_LEARN_MODEL_MF_NAMES_H

#include "client/job.h"
#include "learn/score/pairs.h"
#include "learn/score/scorer.h"

enum {
	PS_NAME_FLOATS = 32
};

/* The rows that name one block's users and items, in order of position.  Zero it to start. */
struct ps_name_rows {
	struct ps_buffer positions, values, fields, pieces, order;
};

/* Have a step's access to the table push them. */
int ps_name_rows_push(struct ps_name_rows *rows, const struct ps_block *block,
                      struct ps_access *access, struct ps_error *err);
void ps_name_rows_free(struct ps_name_rows *rows);

/* Fill an empty list with every item, or every user that has a name, in order of position. */
int ps_names_load(struct ps_id_list *ids, const struct ps_scorer *scorer, enum ps_pair_field field,
                  struct ps_error *err);

#endif
