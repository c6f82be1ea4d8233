/* The features that the cells of a table's row give, by their columns' kinds. */
#ifndef PS_DATA_CSV_FEATURES_H
#define PS_DATA_CSV_FEATURES_H

#include "data/table.h"

/* Append the row whose cells the table's sheet holds. */
int ps_table_add_row(struct ps_parser *p, const struct ps_text_table *t, struct ps_sparse *rows,
                     struct ps_error *err);

#endif
