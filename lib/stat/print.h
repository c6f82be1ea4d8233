#ifndef PS_STAT_PRINT_H
#define PS_STAT_PRINT_H

#include "base/bytes.h"
#include "base/error.h"

/* Append as printf would, with no NUL. */
void ps_put_printf(struct ps_buffer *out, const char *format, ...) PS_PRINTF(2);

#endif
