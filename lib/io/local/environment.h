/* Settings from the environment.  A variable that is empty counts as unset. */
#ifndef PS_IO_LOCAL_ENVIRONMENT_H
#define PS_IO_LOCAL_ENVIRONMENT_H

#include <stdint.h>

#include "base/error.h"

/* The variable's value, or else the fallback, which may be NULL. */
const char *ps_env(const char *name, const char *fallback);

/* Replace *value if the variable is set. */
int ps_env_number(const char *name, uint64_t min, uint64_t max, uint64_t *value,
                  struct ps_error *err);

#endif
