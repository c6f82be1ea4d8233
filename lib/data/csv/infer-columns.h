/* The profile of tables: each file's dialect, and what the columns hold. */
#ifndef PS_DATA_CSV_INFER_COLUMNS_H
#define PS_DATA_CSV_INFER_COLUMNS_H

#include "data/input/split-reader.h"

/* Fill in the votes of the inputs' schema, and settle those of its columns that are undecided.
 * Unless the schema was adopted, settle its dialect too. */
int ps_csv_infer_columns(struct ps_inputs *inputs, const struct ps_cancel *cancel,
                         struct ps_error *err);

#endif
