/* Looking at a table's first rows, as often as need be, without taking them. */
#ifndef PS_DATA_CSV_PREVIEW_H
#define PS_DATA_CSV_PREVIEW_H

#include "data/csv/file.h"

enum {
	PS_MOST_TITLES = 32,
	PS_PREVIEW_ROWS = 256
};

struct ps_sample {
	struct ps_csv_file *sheet;
	struct ps_parser *p;
	uint32_t most, taken;
	uint64_t offset; /* of the present row */
	struct ps_str row;
};

struct ps_sample ps_preview_open(struct ps_csv_file *sheet, struct ps_parser *p, uint32_t most);

/* Return 1 with the cells of the next row from the body's start on that is not blank.  One that
 * cannot be split has none: it is refused in its turn. */
int ps_preview_next(struct ps_sample *s, struct ps_error *err);

#endif
