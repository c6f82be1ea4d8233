/* A table's row that comes alone, with no header and no other rows to show its layout. */
#ifndef PS_DATA_CSV_SINGLE_ROW_H
#define PS_DATA_CSV_SINGLE_ROW_H

#include "data/schema/format.h"

/* Whether a model could have been trained with this cell as a label. */
typedef bool ps_label_test(const void *context, struct ps_str cell);

/* Append the row that p->lines holds.  Without a test, any cell could be a label. */
int ps_csv_parse_single(struct ps_parser *p, ps_label_test *is_label, const void *context,
                        struct ps_sparse *rows, struct ps_error *err);

#endif
