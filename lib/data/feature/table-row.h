/* The features that the cells of a table's row give, by their columns' kinds. */
#ifndef PS_DATA_FEATURE_TABLE_ROW_H
#define PS_DATA_FEATURE_TABLE_ROW_H

#include "data/feature/column-map.h"
#include "data/lex/date.h"

/* Append the row of these cells, which are clean and have a line's padding. */
int ps_add_table_row(struct ps_parser *p, const struct ps_column_map *map,
                     const struct ps_str *cells, struct ps_sparse *rows, struct ps_error *err);

/* -1 where it has none. */
struct ps_time_parts {
	int8_t hour, weekday, month;
};

struct ps_time_parts ps_time_parts_of(const struct ps_date *date);

/* What a format with types has made of a cell already.  The first four are sums of two bits.  A key
 * is named by the cell's text. */
struct ps_typed_cell {
	enum {
		PS_CELL_MISSING,
		PS_CELL_NUMBER,
		PS_CELL_KEY,
		PS_CELL_NUMBER_AND_KEY,
		PS_CELL_TIME,
		PS_CELL_BAD, /* its text says why */
		PS_CELL_TEXT /* it has made nothing of it */
	} type;
	union {
		float number;
		struct ps_time_parts time;
	};
	uint64_t key;
};

/* The keys of some cells of a column of categories; 0 for one that is missing. */
int ps_category_keys(const struct ps_parser *p, const struct ps_binding *b,
                     const struct ps_str *cells, uint64_t *keys, size_t count,
                     struct ps_error *err);

/* A row of which only some places are looked at; the cells of the others are empty. */
struct ps_table_row {
	const struct ps_str *cells;
	const struct ps_typed_cell *typed; /* or NULL for all text */
	const uint32_t *places;
	size_t count;

	/* Those that the schema has no column for. */
	const struct ps_other_cell {
		struct ps_str name, text;
	} * others;
	size_t other_count;
};

/* The same for such a row.  One with no cell at all is skipped if it needs a label. */
int ps_add_sparse_table_row(struct ps_parser *p, const struct ps_column_map *map,
                            const struct ps_table_row *cells, struct ps_sparse *rows,
                            struct ps_error *err);

#endif
