/* A lane's rows in memory, by column. */
#ifndef PS_LEARN_FULLBATCH_CSC_H
#define PS_LEARN_FULLBATCH_CSC_H

#include "base/map.h"
#include "learn/core/workspace.h"

/* Keys are dealt into this many blocks by their positions' low bits. */
#define PS_KEY_BLOCKS 64

/* Zero it to start.  After the keys' columns comes one of ones, for the bias. */
struct ps_csc {
	uint32_t rows, keys;
	uint64_t *positions; /* ascending */
	size_t *starts;      /* column c has the entries from starts[c] to starts[c + 1] */
	uint32_t *row_of;    /* for each entry; ascending within a column */
	float *values;       /* for each entry, or NULL if all are 1 */
	float *targets, *importance;

	/* For each column: by how much its curvature must be multiplied, to bound what happens when
	 * all the keys of its block move at once.  1 if no row has two of them. */
	float *overlap;

	struct ps_csc_builder {
		struct ps_csc_chunk *first, *last;
		struct ps_map
		    keys; /* to a number from 1, and in the high half a count of entries */
		size_t entries;
		bool has_values;
		struct ps_buffer counts;
		size_t target_capacity, importance_capacity;
	} builder; /* until it is finished */
};

/* Add the rows of a workspace whose targets are set; then turn them all into columns. */
int ps_csc_add(struct ps_csc *columns, const struct ps_workspace *work, struct ps_error *err);
int ps_csc_finish(struct ps_csc *columns, struct ps_error *err);
void ps_csc_free(struct ps_csc *columns);

static inline float
ps_csc_value(const struct ps_csc *columns, size_t entry)
{
	return columns->values ? columns->values[entry] : 1;
}

#endif
