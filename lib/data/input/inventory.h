/* A description of input files, by which another process, or a later one, can tell whether its own
 * hold the same bytes.  formats/checkpoint.md specifies it. */
#ifndef PS_DATA_INPUT_INVENTORY_H
#define PS_DATA_INPUT_INVENTORY_H

#include "data/input/inputs.h"

/* Zero it to start. */
struct ps_inventory_summary {
	uint64_t stamps;   /* equal for the very same local files, untouched */
	uint64_t versions; /* equal for copies too, if they kept their times */
};

/* Add the inputs to *summary. */
void ps_inventory_summarise(const struct ps_inputs *inputs, struct ps_inventory_summary *summary);

/* Which files are read whole, for a digest.  The others are known by their versions. */
enum ps_digests {
	PS_DIGEST_NONE,
	PS_DIGEST_IF_SMALL,
	PS_DIGEST_ALL
};

int ps_inventory_put(const struct ps_inputs *inputs, enum ps_digests digests, struct ps_buffer *out,
                     struct ps_error *err);

/* Fail, naming a file, unless the inputs are those described.  Their paths do not matter. */
int ps_inventory_check(const struct ps_inputs *inputs, struct ps_bytes inventory,
                       struct ps_error *err);

#endif
