/* What ps-cat --describe prints. */
#ifndef PS_DATA_DESCRIBE_H
#define PS_DATA_DESCRIBE_H

#include "data/input/inputs.h"

/* Read all the rows, and print a line for each column, as ps-cat(1) describes. */
int ps_describe(struct ps_inputs *inputs, FILE *out, struct ps_error *err);

#endif
