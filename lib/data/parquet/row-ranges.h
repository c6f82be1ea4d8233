/* Which rows of a Parquet file make up a split. */
#ifndef PS_DATA_PARQUET_ROW_RANGES_H
#define PS_DATA_PARQUET_ROW_RANGES_H

#include "data/parquet/file.h"

/* Some rows of one group, counted from its start. */
struct ps_row_range {
	size_t group;
	int64_t first, end;
};

/* Zero it to start; the owner frees items. */
struct ps_row_ranges {
	struct ps_row_range *items;
	size_t count, room;
	int64_t rows;
};

/* Replace the ranges with the split's.  row_size, the bytes of a row as text, matters to a sample.
 */
int ps_row_ranges_of_split(struct ps_row_ranges *r, const struct ps_parquet_file *f,
                           const struct ps_split *split, size_t row_size, struct ps_error *err);

/* Or with up to so many of the first rows. */
int ps_row_ranges_of_head(struct ps_row_ranges *r, const struct ps_parquet_file *f, int64_t rows,
                          struct ps_error *err);

#endif
