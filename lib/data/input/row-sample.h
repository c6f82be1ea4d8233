/* Choosing the rows that the inputs' profile is made of. */
#ifndef PS_DATA_INPUT_ROW_SAMPLE_H
#define PS_DATA_INPUT_ROW_SAMPLE_H

#include "data/input/inputs.h"

/* Inputs are small if they have no more than this. */
#define PS_SMALL_ROWS (1U << 18)
#define PS_SMALL_ENTRIES (1U << 21)

static inline bool
ps_is_small(uint64_t rows, uint64_t entries)
{
	return rows <= PS_SMALL_ROWS && entries <= PS_SMALL_ENTRIES;
}

/* Set the first member, and zero the rest. */
struct ps_row_sample {
	bool wants_rows;       /* of small inputs, even if the sampled splits leave some out */
	struct ps_sparse rows; /* in the inputs' order; perhaps none, if records have a profile */
	bool is_small;         /* and these are all their rows */
	struct ps_buffer profile; /* encoded */
};

/* Records bring the profile of their text, so both give one model.  No row of a pipe is lost. */
int ps_inputs_sample(struct ps_inputs *inputs, struct ps_row_sample *sample, struct ps_error *err);

void ps_row_sample_free(struct ps_row_sample *sample);

/* Set *shuffled, which is zeroed, to the rows in a random order that depends on nothing but what
 * they are. */
int ps_shuffle_rows(struct ps_sparse *shuffled, const struct ps_sparse *rows, struct ps_error *err);

#endif
