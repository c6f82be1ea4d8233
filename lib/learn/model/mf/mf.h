/* Biased matrix factorization: its tables, and the score of a user and an item. */
#ifndef PS_LEARN_MODEL_MF_MF_H
#define PS_LEARN_MODEL_MF_MF_H

#include "base/sort.h"
#include "client/job.h"
#include "learn/model/fm/factors.h"

enum ps_mf_field {
	PS_USER_FIELD,
	PS_ITEM_FIELD,
	PS_MF_FIELDS
};

/* After any bias table come the items' names, and then w. */
static inline size_t
ps_mf_table_items(const struct ps_model_config *config)
{
	return config->has_bias;
}

static inline size_t
ps_mf_table_w(const struct ps_model_config *config)
{
	return ps_mf_table_items(config) + 1;
}

/* forward-backward.c: a score, from their rows of table w. */
float ps_mf_score(const struct ps_factors *factors, float bias, const float *user,
                  const float *item);

void ps_mf_forward(const struct ps_operands *o);
void ps_mf_backward(const struct ps_operands *o);

/* recommend.c: print the best items for --user, or else for each user in the inputs.  Items that a
 * user has there are left out. */
int ps_mf_recommend(struct ps_evaluation *e, struct ps_error *err);

/* items.c: the table that lists the items by name; formats/embeddings.md has it. */

enum {
	PS_ITEM_FLOATS = 32
};

/* The rows that list one block's items, in order of position.  Zero it to start. */
struct ps_item_rows {
	struct ps_buffer positions, values, seen, pieces, order;
};

/* Have a step's access to the table push them. */
int ps_item_rows_push(struct ps_item_rows *rows, const struct ps_block *block,
                      struct ps_access *access, struct ps_error *err);
void ps_item_rows_free(struct ps_item_rows *rows);

/* A whole table, read back.  Zero it to start. */
struct ps_items {
	size_t count, capacity;
	struct ps_sort_item *list; /* each one's position, and where its name starts in the text */
	struct ps_buffer text;
	uint64_t last_key;
	bool failed; /* memory ran out */
};

/* Take the table's next row, in order of key. */
void ps_items_add(struct ps_items *items, uint64_t key, const float *row);

/* After the last, put the list in order of position.  Return -1 if memory has run out. */
int ps_items_sort(struct ps_items *items);
void ps_items_free(struct ps_items *items);

/* Empty if the records had no names. */
static inline const char *
ps_item_name(const struct ps_items *items, size_t i)
{
	return (const char *)items->text.data + items->list[i].index;
}

#endif
