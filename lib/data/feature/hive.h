/* The columns that Hive's partitions give a file: each folder KEY=VALUE in its path. */
#ifndef PS_DATA_FEATURE_HIVE_H
#define PS_DATA_FEATURE_HIVE_H

#include "data/feature/column-map.h"

/* Zero it to start. */
struct ps_hive_columns {
	uint32_t first, count; /* their places */
	struct ps_str *cells;
	struct ps_buffer text;
};

/* Add those that the file's own columns lack.  They are those that p->schema has or that an
 * option names; and when listing, those of the folders that not every operand lies in. */
int ps_hive_add_columns(struct ps_hive_columns *h, struct ps_schema *own, const struct ps_parser *p,
                        bool is_listing, struct ps_error *err);
void ps_hive_free(struct ps_hive_columns *h);

/* The folders that all the paths lie in, each between slashes.  The caller frees it. */
char *ps_hive_common_folders(char *const paths[], size_t count);

#endif
