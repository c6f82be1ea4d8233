/* One file of delimited text, and what its columns are to the schema. */
#ifndef PS_DATA_FEATURE_COLUMN_MAP_H
#define PS_DATA_FEATURE_COLUMN_MAP_H

#include "data/csv/file.h"

/* What becomes of one of the file's columns. */
struct ps_binding {
	enum ps_kind kind;
	uint32_t field;
	uint64_t key;
	bool is_bound; /* to the schema's column at field */
	bool has_categories, has_offset, has_dates;
};

struct ps_column_map {
	struct ps_csv_file sheet;
	struct ps_binding *slots;
	uint32_t *places;  /* by field: the file's column, from 1, or 0 */
	size_t id;         /* a column that is the id, whatever else it is, from 1; or 0 */
	uint32_t *crosses; /* their fields */
	size_t cross_count;
};

/* A format's start.  Unless is_strict, the file may lack columns and have others. */
int ps_csv_start(struct ps_parser *p, uint64_t from, uint64_t stop, bool is_strict,
                 struct ps_error *err);

/* Instead, take the columns to be all of the schema's, in their order. */
int ps_table_assume(struct ps_parser *p, struct ps_error *err);

/* kinds.c: a format's settle.  The columns stay in the file's order, and some are undecided. */
int ps_text_table_settle(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err);

/* column-map.c: fill in all that follows the sheet. */
int ps_match_columns(struct ps_column_map *t, const struct ps_parser *p, bool is_strict,
                     struct ps_error *err);

/* Fail for rows without names that are not as wide as the schema's. */
int ps_refuse_width(size_t width, size_t wanted, struct ps_error *err);

#endif
