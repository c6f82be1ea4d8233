/* Writing NumPy's .npy format, version 1.0. */
#ifndef PS_IO_NPY_H
#define PS_IO_NPY_H

#include "io/output.h"

/* Start a matrix of floats.  Its rows follow as they lie in memory. */
int ps_npy_write_header(struct ps_output *out, size_t rows, size_t columns, struct ps_error *err);

#endif
