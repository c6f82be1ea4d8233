/* Telling the user how to go on with a job that did not finish. */
#ifndef PS_RUN_RESUME_HINT_H
#define PS_RUN_RESUME_HINT_H

#include <stdint.h>

/* A line with the whole of argv, quoted for a shell; command is the tail of argv that the copies
 * ran, and launcher names what started it, or is NULL.  The caller frees it; NULL when memory runs
 * out. */
char *ps_resume_hint(char *const argv[], char *const command[], const char *launcher,
                     uint64_t step);

#endif
