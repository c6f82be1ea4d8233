/* A table's weights, held for reading: no solver state, and no rows of zeros. */
#ifndef PS_LEARN_SCORE_WEIGHTS_H
#define PS_LEARN_SCORE_WEIGHTS_H

#include "base/map.h"
#include "store/file/model.h"

/* Zero it to start. */
struct ps_weights {
	uint32_t width;
	size_t count;
	float *values; /* the rows, in order of key */
	size_t value_capacity;
	struct ps_map index; /* from a position to its row's number plus 1 */
	bool lists_zeros;    /* the owner's to set: keep the keys of the rows of zeros, ascending */
	uint64_t *zeros;
	size_t zero_count, zero_capacity;
};

bool ps_row_is_zero(const float *row, size_t width);

/* Read the rest of the table at which the model stands. */
int ps_weights_load(struct ps_weights *weights, struct ps_model_reader *model,
                    const struct ps_table_spec *spec, struct ps_error *err);
void ps_weights_free(struct ps_weights *weights);

bool ps_weights_list_as_zero(const struct ps_weights *weights, uint64_t position);

/* Copy count rows into values; an absent one is zero. */
void ps_weights_get(const struct ps_weights *weights, const uint64_t *positions, size_t count,
                    float *values);

#endif
