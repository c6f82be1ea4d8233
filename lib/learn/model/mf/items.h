/* The table that lists a matrix factorization's items by name; formats/embeddings.md has it. */
#ifndef PS_LEARN_MODEL_MF_ITEMS_H
#define PS_LEARN_MODEL_MF_ITEMS_H

#include "base/bytes.h"
#include "base/sort.h"
#include "client/job.h"
#include "data/record/block.h"

enum {
	PS_ITEM_FLOATS = 32
};

/* The rows that list one block's items, in order of position.  Zero it to start. */
struct ps_item_rows {
	size_t count;
	struct ps_buffer positions, values;
	struct ps_buffer seen, pieces, order;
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
