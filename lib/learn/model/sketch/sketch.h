/* A count-min sketch (Cormode and Muthukrishnan, 2005), as formats/sketch.md lays it out. */
#ifndef PS_LEARN_MODEL_SKETCH_SKETCH_H
#define PS_LEARN_MODEL_SKETCH_SKETCH_H

#include "base/hash.h"
#include "learn/core/model-type.h"
#include "store/rule/counter.h"

enum {
	PS_SKETCH_MAX_DEPTH = 32,
	PS_SKETCH_ROW = 4, /* counters in a row of the table */
	PS_SKETCH_ROW_FLOATS = PS_SKETCH_ROW * PS_COUNTER_DIGITS,
	PS_SKETCH_NAME_BYTES = 60,
	PS_SKETCH_FREQUENT =
	    10000 /* a key joins table top with one in so many of a step's counts */
};

/* In the order of their names. */
enum ps_sketch_table {
	PS_SKETCH_COUNTS,
	PS_SKETCH_TOP,
	PS_SKETCH_TABLES
};

/* A row of table top.  Where keys have no names, it is only the first float. */
enum ps_sketch_name {
	PS_NAME_PRESENT,
	PS_NAME_KNOWN,
	PS_NAME_FIELD,
	PS_NAME_TEXT, /* two bytes a float */
	PS_NAME_FLOATS = PS_NAME_TEXT + PS_SKETCH_NAME_BYTES / 2
};

/* The most that a sketch counts in all; a double holds it exactly. */
#define PS_SKETCH_MAX_TOTAL (UINT64_C(1) << 53)

struct ps_sketch {
	uint32_t width, depth;
	uint64_t seed;
};

static inline struct ps_sketch *
ps_sketch_of(const struct ps_model_config *config)
{
	return (struct ps_sketch *)config->own;
}

extern const struct ps_algorithm ps_sketch_algorithm; /* lane.c */

/* estimate.c: a model type's functions.  A row's prediction is the estimate of each of its keys. */
int ps_sketch_infer(struct ps_inference *in, const struct ps_block *block, struct ps_error *err);
int ps_sketch_predict(struct ps_inference *in, uint32_t row, struct ps_error *err);
void ps_sketch_print_prediction(const struct ps_inference *in, const struct ps_schema *schema,
                                uint32_t row, FILE *out);
int ps_sketch_print_figures(struct ps_evaluation *e, struct ps_error *err);
int ps_sketch_print_top(struct ps_evaluation *e, struct ps_error *err);

static inline uint64_t
ps_sketch_line_rows(const struct ps_sketch *sketch)
{
	return ((uint64_t)sketch->width + PS_SKETCH_ROW - 1) / PS_SKETCH_ROW;
}

static inline uint64_t
ps_sketch_salt(const struct ps_sketch *sketch, uint32_t line)
{
	uint64_t generator = ps_position(sketch->seed) + line;

	return ps_random(&generator);
}

/* Counter n is in the row of key n / PS_SKETCH_ROW.  Row 0 has only the total, as counter 0. */
static inline uint64_t
ps_sketch_counter(const struct ps_sketch *sketch, uint32_t line, uint64_t salt, uint64_t position)
{
	return (1 + line * ps_sketch_line_rows(sketch)) * PS_SKETCH_ROW +
	       ps_scale(ps_position(position ^ salt), sketch->width);
}

#endif
