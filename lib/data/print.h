/* Rows as text, in key order, with digits enough to read back exactly. */
#ifndef PS_DATA_PRINT_H
#define PS_DATA_PRINT_H

#include "data/input/inputs.h"

/* Print every row as a LIBSVM line; or else with names for keys, and tabs between. */
int ps_print_rows(struct ps_inputs *inputs, bool named, FILE *out, struct ps_error *err);

/* The number, or the word on one line; nothing for no label. */
void ps_print_label(struct ps_label label, FILE *out);

#endif
