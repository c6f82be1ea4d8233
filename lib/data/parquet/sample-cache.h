/* The rows of a sample, kept as text.  A profile reads its sample twice, and finding those rows
 * again would mean decoding whole row groups again. */
#ifndef PS_DATA_PARQUET_SAMPLE_CACHE_H
#define PS_DATA_PARQUET_SAMPLE_CACHE_H

#include "data/parquet/file.h"

/* Start again, with the file's used columns.  If memory runs out, there is just no cache. */
void ps_sample_cache_start(struct ps_buffer *cache, const struct ps_parquet_file *f, double share);
void ps_sample_cache_add(struct ps_buffer *cache, const struct ps_parquet_file *f,
                         const struct ps_table_row *row);
void ps_sample_cache_finish(struct ps_buffer *cache);

/* If it has all the used columns, return true, and set *rows to a blob for each row. */
bool ps_sample_cache_open(const struct ps_buffer *cache, const struct ps_parquet_file *f,
                          double *share, struct ps_bytes *rows);

/* Set the cells of one of those. */
void ps_sample_cache_get(struct ps_str row, struct ps_str *cells);

#endif
