/* Sorting the keys of a call of <ps/client.h> by position, with their rows. */
#ifndef PS_CLIENT_SORT_ROWS_H
#define PS_CLIENT_SORT_ROWS_H

#include "base/bytes.h"

#define PS_MAX_CALL_KEYS (UINT32_MAX / 2)

/* The rows of one call; the arrays are borrowed. */
struct ps_user_rows {
	uint32_t table, floats;          /* in a row as it travels */
	bool has_doubles, wants_doubles; /* the table, and the caller */
	const uint64_t *keys;
	size_t count;
	const void *values; /* a pull writes to them */
};

/* Each array has room for all the call's keys. */
struct ps_sorted_rows {
	uint64_t *positions; /* distinct, and ascending */
	float *values;       /* a row for each */
	size_t count;
	uint32_t *order; /* for a pull, else NULL: where each of its keys came from */
};

/* For a push, add the rows of a repeated key in the order given.  Scratch is kept for the next
 * call.  Return -1 when memory runs out. */
int ps_sort_rows(const struct ps_user_rows *rows, struct ps_sorted_rows *sorted,
                 struct ps_buffer *scratch);

/* Give a pull's caller the sorted values, in the order of its keys. */
void ps_unsort_rows(const struct ps_user_rows *rows, const struct ps_sorted_rows *sorted);

#endif
