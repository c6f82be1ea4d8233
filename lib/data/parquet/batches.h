/* Decoding the used columns of some ranges of rows, a batch at a time and the columns in parallel.
 */
#ifndef PS_DATA_PARQUET_BATCHES_H
#define PS_DATA_PARQUET_BATCHES_H

#include "data/parquet/row-ranges.h"

struct ps_parquet_batch {
	atomic_int shares;
	int64_t group_start;           /* the file's rows before its group */
	int64_t first, end;            /* in the group */
	struct ps_parquet_batch *next; /* if that is decoded and the reader has not come to it */
	size_t count;
	struct ps_arrow_slice slices[]; /* for each place that is read */
};

/* Some rows of a batch, counted from their group's start. */
struct ps_batch_rows {
	struct ps_parquet_batch *batch;
	int64_t first, end;
};

/* Set the first member and the ranges, and zero the rest. */
struct ps_batch_reader {
	struct ps_parquet_file *file;
	struct ps_row_ranges ranges;
	size_t at;     /* the present range */
	int64_t taken; /* of its rows */
	int64_t all_taken;

	size_t group;                     /* that is open, if there is a batch */
	int64_t wanted_first, wanted_end; /* the ranges in that group lie between */
	int64_t batch_rows;               /* at most, in the next; 0 before the first */
	int64_t row_bytes;                /* in the last */
	struct ps_column_stream *streams;
	struct ps_parquet_batch *batch, *last; /* the present one, and the last that is decoded */
};

/* Start again, with other ranges. */
void ps_batch_reader_rewind(struct ps_batch_reader *r);

/* Return 1 with up to so many rows, whose batch the caller then releases; or 0 at the end. */
int ps_batch_reader_next(struct ps_batch_reader *r, const struct ps_parser *p, int64_t most,
                         struct ps_batch_rows *rows, struct ps_error *err);

/* Forget what has been decoded. */
void ps_batch_reader_close_group(struct ps_batch_reader *r);
void ps_batch_reader_free(struct ps_batch_reader *r);

/* NULL is allowed. */
void ps_parquet_batch_release(struct ps_parquet_batch *b);

/* What the cells of the ith column that is read are for. */
struct ps_cell_target ps_parquet_target(const struct ps_parquet_file *f, const struct ps_parser *p,
                                        size_t i);

#endif
