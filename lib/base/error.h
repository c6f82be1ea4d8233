/* Filling a struct ps_error.  Each returns -1, so a failing call can end `return ps_fail(...)`. */
#ifndef PS_BASE_ERROR_H
#define PS_BASE_ERROR_H

#include <errno.h>

#include <ps/error.h>

#define PS_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* cause is an errno value to append, or 0. */
void ps_error_set(struct ps_error *err, int kind, int cause, const char *format, ...) PS_PRINTF(4);

/* Put "PLACE: " before the text that is there. */
void ps_error_place(struct ps_error *err, const char *format, ...) PS_PRINTF(2);

static inline int
ps_failure(void)
{
	return -1;
}

/* Macros, so that static analysis sees the -1. */
#define ps_fail(err, ...) (ps_error_set(err, PS_ERROR_FAILURE, 0, __VA_ARGS__), ps_failure())
#define ps_fail_errno(err, ...)                                                                    \
	(ps_error_set(err, PS_ERROR_FAILURE, errno, __VA_ARGS__), ps_failure())
#define ps_fail_usage(err, ...) (ps_error_set(err, PS_ERROR_USAGE, 0, __VA_ARGS__), ps_failure())
#define ps_fail_memory(err) ps_fail(err, "out of memory")
#define ps_fail_at(err, ...) (ps_error_place(err, __VA_ARGS__), ps_failure())

/* Starts the error of a worker whose inputs are not its checkpoint's, which --resume cannot mend.
 * The manager looks for it in the text, since an error crosses the wire as nothing else. */
#define PS_RESUME_REFUSED "cannot resume"

#endif
