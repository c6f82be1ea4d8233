/* The features that the cells of a table's row give, by their columns' kinds. */
#ifndef PS_DATA_CSV_FEATURES_H
#define PS_DATA_CSV_FEATURES_H

#include "data/feature/column-map.h"

/* Append the row whose cells the table's sheet holds. */
int ps_add_table_row(struct ps_parser *p, const struct ps_column_map *t, struct ps_sparse *rows,
                     struct ps_error *err);

#endif
