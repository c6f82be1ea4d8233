/* From a table's cells to features, whatever format the cells were read from. */
#ifndef PS_DATA_FEATURE_COLUMN_MAP_H
#define PS_DATA_FEATURE_COLUMN_MAP_H

#include "data/feature/cell.h"

/* What becomes of one of the file's columns. */
struct ps_binding {
	enum ps_kind kind;
	uint32_t field;
	uint64_t key;
	bool is_bound; /* to the schema's column at field */
	bool has_categories, has_offset, has_dates;
};

/* What a file's columns are to the schema.  Zero it, and fill in own. */
struct ps_column_map {
	struct ps_schema own; /* the columns in the file's order, of no kind yet; and has_header */
	struct ps_binding *bindings;
	uint32_t *places;   /* by field: the file's column, from 1, or 0 */
	size_t id;          /* a column that is the id, whatever else it is, from 1; or 0 */
	uint64_t group_key; /* if that column is there for --group, its key */
	uint32_t *crosses;  /* their fields */
	size_t cross_count;
	bool may_lack_features; /* set it with own: they are then missing */
	bool is_sparse;         /* likewise: columns that the schema lacks are left of no kind */
	const struct ps_column *others; /* the column that takes those, or NULL */
};

/* Fill in the rest. */
int ps_match_columns(struct ps_column_map *map, const struct ps_parser *p, struct ps_error *err);
void ps_column_map_free(struct ps_column_map *map);

/* Whether the text of the cell at this place is needed, even where a typed cell stands for it. */
bool ps_needs_text(const struct ps_column_map *map, const struct ps_schema *schema, size_t place);

/* Fail for rows without names that are not as wide as the schema's. */
int ps_refuse_width(size_t width, size_t wanted, struct ps_error *err);

#endif
