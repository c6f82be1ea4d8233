/* The columns of an Arrow schema, and their cells as a table's.  A column is a leaf of the schema:
 * the names of the structs around it are joined by dots, and within any list its cells are lists.
 */
#ifndef PS_DATA_ARROW_COLUMN_H
#define PS_DATA_ARROW_COLUMN_H

#include "data/arrow/abi.h"
#include "data/feature/table-row.h"

enum {
	PS_ARROW_DEPTH = 16,
	PS_ZONE_SIZE = 48
};

/* Those from PS_ARROW_SIGNED to PS_ARROW_DURATION are numbers. */
enum ps_arrow_type {
	PS_ARROW_UNUSABLE,
	PS_ARROW_NULL,
	PS_ARROW_BOOLEAN,
	PS_ARROW_SIGNED,
	PS_ARROW_UNSIGNED,
	PS_ARROW_FLOAT,
	PS_ARROW_DECIMAL,
	PS_ARROW_DURATION,
	PS_ARROW_TIMESTAMP, /* or a date */
	PS_ARROW_TIME_OF_DAY,
	PS_ARROW_STRING, /* its width is that of an offset */
	PS_ARROW_STRING_VIEW,
	PS_ARROW_FIXED_STRING
};

struct ps_arrow_level {
	enum {
		PS_ARROW_STRUCT,
		PS_ARROW_LIST,
		PS_ARROW_LIST_VIEW,
		PS_ARROW_FIXED_LIST
	} type;
	int32_t size; /* of an offset, or of a fixed list */
};

struct ps_arrow_column {
	struct ps_arrow_level levels[PS_ARROW_DEPTH]; /* around the leaf, from the batch down */
	uint32_t depth;
	bool is_list;
	enum ps_arrow_type type, index_type; /* the latter, of a dictionary's indices */
	int32_t width, index_width;          /* in bytes; the latter is 0 without a dictionary */
	int32_t scale;                       /* a decimal's places */
	int64_t per_second;                  /* a time's units; 0 for days */
	char zone[PS_ZONE_SIZE];
	const char *why; /* it is unusable */
	int leaf;        /* how many of the schema's come before it */
};

/* Visit the columns in order.  What cannot be used is one column, however many leaves it has. */
typedef int ps_arrow_visitor(void *context, struct ps_str name,
                             const struct ps_arrow_column *column, struct ps_error *err);
int ps_arrow_visit_columns(const struct ArrowSchema *batch, ps_arrow_visitor *visit, void *context,
                           struct ps_error *err);

/* The kind that its type stands for; strings are categories. */
enum ps_kind ps_arrow_kind(const struct ps_arrow_column *column);

#endif
