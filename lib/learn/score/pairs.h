/* Rows of a user and an item, read into a set of items for each user. */
#ifndef PS_LEARN_SCORE_PAIRS_H
#define PS_LEARN_SCORE_PAIRS_H

#include "base/map.h"
#include "base/sort.h"
#include "data/input/inputs.h"
#include "learn/core/classes.h"
#include "learn/score/id-list.h"

enum ps_pair_field {
	PS_USER_FIELD,
	PS_ITEM_FIELD
};

/* Zero it to start, and free it even after a failure. */
struct ps_pairs {
	/* The owner's to set: a model's, to pass over the rows whose label is negative; or NULL. */
	const struct ps_classes *classes;
	struct ps_id_list users; /* in the order in which they came */
	struct ps_map numbers;   /* from a user's position to 1 + its index */
	size_t *starts;          /* of each user's items, once they are read */
	uint64_t *items;
	uint64_t incomplete_rows; /* they lack the user or the item */
	uint64_t negative_rows;   /* that were passed over */
};

void ps_pairs_free(struct ps_pairs *pairs);

/* Before reading, add a user that is not there yet.  If there are any, others are passed over. */
int ps_pairs_add_user(struct ps_pairs *pairs, uint64_t position, const char *name,
                      struct ps_error *err);

/* Read, once, inputs that have the model's schema.  is_last is that of ps_scan_options. */
int ps_pairs_read(struct ps_pairs *pairs, struct ps_inputs *inputs, bool is_last,
                  struct ps_error *err);

/* The positions of a user's distinct items; none if nothing was read. */
static inline struct ps_sorted_keys
ps_pairs_of(const struct ps_pairs *pairs, size_t user)
{
	if (!pairs->starts)
		return (struct ps_sorted_keys){ 0 };
	return (struct ps_sorted_keys){ pairs->items + pairs->starts[user],
		                        pairs->starts[user + 1] - pairs->starts[user] };
}

#endif
