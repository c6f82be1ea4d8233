/* Shuffling more rows than memory holds: shuffled runs go to a temporary file in small chunks,
 * which come back in an order that draws on all the runs alike. */
#ifndef PS_DATA_INPUT_SPILL_H
#define PS_DATA_INPUT_SPILL_H

#include "data/record/sparse.h"

struct ps_spill;

/* The caller frees *out, even after a failure. */
int ps_spill_open(struct ps_spill **out, struct ps_error *err);
void ps_spill_free(struct ps_spill *s);

/* Store a chunk, which lies so far through its run, from 0 to 1. */
int ps_spill_write(struct ps_spill *s, const struct ps_sparse *rows, double from, double to,
                   struct ps_error *err);

/* Start to read them all, in an order that depends on the seed. */
int ps_spill_rewind(struct ps_spill *s, uint64_t seed, struct ps_error *err);

/* Append a chunk's rows and return 1, or 0 at the end. */
int ps_spill_read(struct ps_spill *s, struct ps_sparse *rows, struct ps_error *err);

double ps_spill_fraction(const struct ps_spill *s);

#endif
