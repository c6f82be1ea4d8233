/* One step of a sketch: its keys are counted exactly, and only then spread over the counters. */
#ifndef PS_LEARN_MODEL_SKETCH_COMBINER_H
#define PS_LEARN_MODEL_SKETCH_COMBINER_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/map.h"
#include "data/record/block.h"
#include "learn/model/sketch/sketch.h"

/* Set sketch and named, and zero the rest.  It keeps its memory from step to step. */
struct ps_combiner {
	struct ps_sketch sketch;
	bool named; /* table top has room for names */
	uint64_t total, entries;
	uint32_t bad_row;

	struct ps_map counts, name_places, row_places;
	struct ps_buffer names, sums, block_counts, block_fields, order;
};

/* A step's rows for one table, in position order.  Zero it to start; free both. */
struct ps_combiner_rows {
	struct ps_buffer positions, values;
};

/* Count a block.  If bad_row is then less than its rows, that row is the cause of the failure. */
int ps_combiner_add(struct ps_combiner *combiner, const struct ps_block *block,
                    struct ps_error *err);

/* Whether the step is large enough.  That depends on nothing but the rows counted. */
bool ps_combiner_is_full(const struct ps_combiner *combiner);

/* Give the step's push, and start the next. */
int ps_combiner_flush(struct ps_combiner *combiner, struct ps_combiner_rows rows[PS_SKETCH_TABLES],
                      struct ps_error *err);
void ps_combiner_clear(struct ps_combiner *combiner);
void ps_combiner_free(struct ps_combiner *combiner);

#endif
