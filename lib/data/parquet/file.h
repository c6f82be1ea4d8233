/* A Parquet file's columns and row groups, as its footer gives them. */
#ifndef PS_DATA_PARQUET_FILE_H
#define PS_DATA_PARQUET_FILE_H

#include "data/arrow/cells.h"
#include "data/feature/hive.h"
#include "data/parquet/plugin.h"

/* Once its columns are matched, any thread may look at it. */
struct ps_parquet_file {
	atomic_int shares;
	const struct ps_parquet_plugin *plugin;
	struct ps_parquet_reader *reader;
	struct ps_stream *stream; /* borrowed, and replaced for each split */
	uint64_t size;

	const int64_t *group_rows;
	int64_t *starts; /* the rows before each group, and then all */
	size_t group_count;

	struct ps_arrow_column *columns; /* by place, up to hive.first */
	size_t column_room;
	struct ps_hive_columns hive;
	struct ps_column_map map;
	uint32_t *used; /* the places that are needed: so many that are read, then the folders' */
	size_t read_count, used_count;
};

/* Read the footer of p's stream, and fill in map.own.  Close *out even if this fails. */
int ps_parquet_open(struct ps_parquet_file **out, const struct ps_parser *p, bool is_listing,
                    struct ps_error *err);

/* Go on with another stream of the same bytes. */
int ps_parquet_use_stream(struct ps_parquet_file *f, struct ps_stream *stream,
                          struct ps_error *err);

/* Match its columns with p's schema, and choose those to read. */
int ps_parquet_match(struct ps_parquet_file *f, const struct ps_parser *p, struct ps_error *err);

/* It lasts until it has been closed once more than it was shared.  NULL is allowed. */
void ps_parquet_close(struct ps_parquet_file *f);

#endif
