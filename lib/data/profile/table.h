/* The profile of tables: each file's dialect, and what the columns hold. */
#ifndef PS_DATA_PROFILE_TABLE_H
#define PS_DATA_PROFILE_TABLE_H

#include "data/share.h"

/* Fill in the votes of the inputs' schema, and settle those of its columns that are undecided.
 * Unless the schema was adopted, settle its dialect too. */
int ps_profile_tables(struct ps_inputs *inputs, const struct ps_cancel *cancel,
                      struct ps_error *err);

#endif
