/* The rows of a sample, kept as text.  A profile reads its sample twice, and finding those rows
 * again would mean decoding whole row groups again. */
#ifndef PS_DATA_PARQUET_EXCERPT_H
#define PS_DATA_PARQUET_EXCERPT_H

#include "data/parquet/file.h"

/* Start again, with the file's used columns.  If memory runs out, there is just no excerpt. */
void ps_excerpt_start(struct ps_buffer *excerpt, const struct ps_parquet_file *f, double share);
void ps_excerpt_add(struct ps_buffer *excerpt, const struct ps_parquet_file *f,
                    const struct ps_table_row *row);
void ps_excerpt_finish(struct ps_buffer *excerpt);

/* If it has all the used columns, return true, and set *rows to a blob for each row. */
bool ps_excerpt_open(const struct ps_buffer *excerpt, const struct ps_parquet_file *f,
                     double *share, struct ps_bytes *rows);

/* Set the cells of one of those. */
void ps_excerpt_get(struct ps_str row, struct ps_str *cells);

#endif
