/* The bytes that a profile sees: small inputs whole, and large ones in stretches spread evenly over
 * all their files.  A pipe or a compressed file is seen as a plain file of its first bytes. */
#ifndef PS_DATA_INPUT_BYTE_SAMPLE_H
#define PS_DATA_INPUT_BYTE_SAMPLE_H

#include "data/input/split-reader.h"

/* The stream can seek, and is at its start.  Where it is a longer input's first bytes, its last row
 * may be cut short.  Return 0, or -1 to fail the visit. */
typedef int ps_split_visitor(void *context, struct ps_stream *stream, struct ps_split piece,
                             struct ps_error *err);

/* Visit the stretches in the inputs' order.  Return 1 if they were all of the inputs, or else 0.
 * No row of a pipe is lost.  This does not take the inputs' lock. */
int ps_sample_bytes(struct ps_inputs *inputs, const struct ps_cancel *cancel,
                    ps_split_visitor *visit, void *context, struct ps_error *err);

#endif
