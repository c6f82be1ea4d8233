/* The interface of the plug-in that holds Apache Arrow's reader of Parquet. */
#ifndef PS_DATA_PARQUET_PLUGIN_H
#define PS_DATA_PARQUET_PLUGIN_H

#include <ps/error.h>

#include "data/arrow/abi.h"

/* A program looks for this name, so it changes whenever the structs do. */
#define PS_PARQUET_SYMBOL ps_parquet_plugin_1

/* A file's bytes.  Threads may read at once. */
struct ps_parquet_source {
	int (*read_at)(void *context, void *data, size_t size, uint64_t offset,
	               struct ps_error *err);
	void *context;
	uint64_t size;
	size_t buffer_size; /* for each column that is being read */
};

/* It is the reader's, but for the schema, which the caller releases. */
struct ps_parquet_footer {
	struct ArrowSchema schema;
	const int64_t *group_rows;
	size_t group_count;
	uint64_t unused_bytes; /* between the last column and the footer */
};

struct ps_parquet_reader;

/* A call that fails returns -1 and fills *err. */
struct ps_parquet_plugin {
	int (*open)(struct ps_parquet_reader **out, struct ps_parquet_source source,
	            struct ps_parquet_footer *footer, struct ps_error *err);

	/* One leaf of the schema in one row group, of which so many rows are wanted, as batches
	 * with just that leaf.  Threads may open and read different streams at once.  Release them
	 * before closing the reader. */
	int (*read_column)(struct ps_parquet_reader *reader, int group, int leaf, int64_t rows,
	                   struct ArrowArrayStream *out, struct ps_error *err);

	/* The rows in each stream's next batch.  None is being read. */
	void (*set_batch_rows)(struct ps_parquet_reader *reader, int64_t rows);
	void (*close)(struct ps_parquet_reader *reader);
	struct ps_arrow_runtime runtime;
};

#endif
