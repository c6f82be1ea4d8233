/* Looking at a table's first rows, as often as need be, without taking them. */
#ifndef PS_DATA_SAMPLE_H
#define PS_DATA_SAMPLE_H

#include "data/sheet.h"

enum {
	PS_MOST_TITLES = 32,
	PS_SURVEYED_ROWS = 256
};

struct ps_sample {
	struct ps_sheet *sheet;
	struct ps_parser *p;
	uint32_t most, taken;
	uint64_t offset; /* of the present row */
	struct ps_line row;
};

struct ps_sample ps_sample_open(struct ps_sheet *sheet, struct ps_parser *p, uint32_t most);

/* Return 1 with the cells of the next row from the body's start on that is not blank.  One that
 * cannot be split has none: it is refused in its turn. */
int ps_sample_next(struct ps_sample *s, struct ps_error *err);

#endif
