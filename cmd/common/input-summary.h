/* What standard error says of the input: its columns, and its bad rows. */
#ifndef PS_CMD_INPUT_SUMMARY_H
#define PS_CMD_INPUT_SUMMARY_H

#include "data/input/inputs.h"

/* Tell of the bad rows, if there were any. */
void show_skipped(const struct ps_skipped_rows *skipped);

/* Tell how text was read, unless its keys are its own indices. */
void show_schema(const struct ps_schema *schema);

#endif
