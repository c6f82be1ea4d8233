/* One value of an Arrow array: as a number, as a date, or as the text that a CSV file would hold.
 * A place counts from the start of the array's buffers, so it includes the array's offset. */
#ifndef PS_DATA_ARROW_VALUE_H
#define PS_DATA_ARROW_VALUE_H

#include "data/arrow/column.h"
#include "data/lex/date.h"

/* Set the first two members, and zero the rest.  One thread uses it. */
struct ps_arrow_reading {
	const struct ps_arrow_column *column;
	const struct ps_arrow_runtime *runtime;
	struct ps_zone_span span; /* the last that was looked up */
};

static inline bool
ps_arrow_is_valid(const struct ArrowArray *a, int64_t place)
{
	const uint8_t *bits = a->n_buffers > 0 ? a->buffers[0] : NULL;

	return bits ? bits[place >> 3] >> (place & 7) & 1 : a->n_buffers > 0;
}

/* An unsigned one of 8 bytes may come out negative. */
static inline __attribute__((always_inline)) int64_t
ps_arrow_integer(const void *values, int64_t place, enum ps_arrow_type type, int32_t width)
{
	bool is_unsigned = type == PS_ARROW_UNSIGNED;

	if (width == 8)
		return ((const int64_t *)values)[place];
	if (width == 4)
		return is_unsigned ? (int64_t)((const uint32_t *)values)[place]
		                   : ((const int32_t *)values)[place];
	if (width == 2)
		return is_unsigned ? (int64_t)((const uint16_t *)values)[place]
		                   : ((const int16_t *)values)[place];
	return is_unsigned ? (int64_t)((const uint8_t *)values)[place]
	                   : ((const int8_t *)values)[place];
}

/* The double that its text would be read as; NaN if that cannot be told quickly. */
double ps_arrow_number(const struct ps_arrow_column *c, const struct ArrowArray *a, int64_t place);

/* In its zone's time. */
int ps_arrow_date(struct ps_arrow_reading *r, const struct ArrowArray *a, int64_t place,
                  struct ps_date *date, struct ps_error *err);

/* Append a valid value of a leaf, or the one that it stands for.  It may not be UTF-8. */
int ps_arrow_put_value(struct ps_arrow_reading *r, const struct ArrowArray *a, int64_t place,
                       struct ps_buffer *out, struct ps_error *err);

/* Append the list that a column has in a batch's row; nothing if that is null. */
int ps_arrow_put_list(struct ps_arrow_reading *r, const struct ArrowArray *batch, int64_t row,
                      struct ps_buffer *out, struct ps_error *err);

#endif
