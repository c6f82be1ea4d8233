/* Statistics of a table's columns, to which its format gives the cells row by row. */
#ifndef PS_DATA_PROFILE_TABLE_STATS_H
#define PS_DATA_PROFILE_TABLE_STATS_H

#include "data/feature/column-map.h"
#include "data/profile/column-stats.h"
#include "data/profile/column-summary.h"

struct ps_file_stats {
	struct ps_dialect dialect; /* in which it was read; no delimiter if it was not */
	struct ps_dialect_votes votes;
	size_t rows, first_totals; /* the number of the first row that names totals, from 1 */
};

/* The arrays have an item for each of the schema's columns. */
struct ps_table_stats {
	const struct ps_schema *schema;
	struct ps_file_stats *file;      /* that is being read; the caller's to set */
	struct ps_column_stats *columns; /* of those that are undecided, */
	struct ps_column_summary
	    *summaries; /* or else, unless this is NULL, of all that are used */
	uint64_t rows;

	/* Cells, each a blob and a line feed, wait here so that columns can go to threads. */
	struct ps_buffer *waiting;
	size_t waiting_bytes;
};

/* Free it even if this fails. */
int ps_table_stats_start(struct ps_table_stats *t, const struct ps_schema *schema, bool summarises,
                         struct ps_error *err);
void ps_table_stats_free(struct ps_table_stats *t);

/* type is the kind that the cell has in its file, or 0 where all is text. */
void ps_table_stats_add(struct ps_table_stats *t, const struct ps_binding *b, struct ps_str cell,
                        enum ps_kind type);
int ps_table_stats_end_row(struct ps_table_stats *t, struct ps_error *err);

/* Count the cells that wait.  This is due before the file changes. */
int ps_table_stats_flush(struct ps_table_stats *t, struct ps_error *err);

#endif
