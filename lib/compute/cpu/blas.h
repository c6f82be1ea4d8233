/* OpenBLAS, loaded at first use: a program without dense products never starts its threads. */
#ifndef PS_COMPUTE_CPU_BLAS_H
#define PS_COMPUTE_CPU_BLAS_H

#include "compute/device.h"

/* The first call sets OpenBLAS's environment variables, so no other thread may be reading any. */
int ps_blas_load(unsigned threads, struct ps_error *err);

/* These need it loaded.  One thread alone may multiply: OpenBLAS's serial builds take no locks. */
const char *ps_blas_kernel(void);
void ps_blas_multiply(const struct ps_gemm *gemm);

/* Whether its kernel leaves the CPU's wide vectors unused, at several times the cost. */
bool ps_blas_is_generic(void);

#endif
