/* Decimal numbers, read and printed exactly, whatever the locale. */
#ifndef PS_BASE_NUMBER_H
#define PS_BASE_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Read the number that starts [text, end) and return what follows it, or NULL if there is none
 * or it does not fit.  No space is skipped; nan, inf and hexadecimal are not numbers. */
const char *ps_parse_u64(const char *text, const char *end, uint64_t *value);
const char *ps_parse_float(const char *text, const char *end, float *value);
const char *ps_parse_double(const char *text, const char *end, double *value);

/* The same for a prefix and then a number, at the start of a string.  NULL gives NULL. */
const char *ps_parse_after(const char *text, const char *prefix, uint64_t *value);

#define PS_NUMBER_SIZE 32

/* Write few digits that read back exactly, and a NUL, into PS_NUMBER_SIZE bytes.
 * Return the length. */
size_t ps_format_u64(char *text, uint64_t value);
size_t ps_format_float(char *text, float value);
size_t ps_format_double(char *text, double value);

/* As ps_format_float, but always as %g does: a million is 1e+06. */
size_t ps_format_general(char *text, float value);

/* ps_format_double or ps_format_float, for a value that is stored as a double or as a float. */
static inline size_t
ps_format_value(char *text, double value, bool is_double)
{
	return is_double ? ps_format_double(text, value) : ps_format_float(text, (float)value);
}

#endif
