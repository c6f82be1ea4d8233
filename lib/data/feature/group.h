/* --group: each row's id gives way to a name for its group.  Equal values get the same name,
 * however they are spelled, from text and from records; a missing value gets none. */
#ifndef PS_DATA_FEATURE_GROUP_H
#define PS_DATA_FEATURE_GROUP_H

#include "data/schema/format.h"

/* Fail if rows of this format cannot have the group that the options name. */
int ps_group_check_format(const struct ps_text_options *options,
                          const struct ps_text_format *format, struct ps_error *err);

/* Set *id, a string of the rows, from a cell of the column that has this key. */
int ps_group_of_cell(struct ps_parser *p, struct ps_str cell, uint64_t column_key,
                     struct ps_sparse *rows, uint32_t *id, struct ps_error *err);

/* Find the group's column in records, and fail unless they still tell its values apart.  *column is
 * NULL if their ids are the groups already. */
int ps_group_find_stored(const struct ps_schema *stored, const char *group,
                         const struct ps_column **column, struct ps_error *err);

/* Set the id of the last row, which is as it was stored. */
int ps_group_stored_row(const struct ps_schema *stored, const struct ps_column *column,
                        struct ps_sparse *rows, struct ps_error *err);

#endif
