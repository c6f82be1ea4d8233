/* The few macros and one-liners that every layer wants. */
#ifndef PS_BASE_UTIL_H
#define PS_BASE_UTIL_H

#include <stddef.h>
#include <string.h>

#define PS_CACHE_LINE 64

#define PS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PS_MAX(a, b) ((a) > (b) ? (a) : (b))

/* memcpy that allows NULL when there is nothing to copy. */
static inline void
ps_copy(void *to, const void *from, size_t size)
{
	if (size)
		memcpy(to, from, size);
}

/* memcpy for a few floats, in line: the last four may overlap those before. */
static inline void
ps_copy_few(void *to, const void *from, size_t floats)
{
	const size_t one = sizeof(float), four = 4 * one, size = floats * one;

	if (floats == 2) {
		memcpy(to, from, 2 * one);
		return;
	}
	if (size < four) {
		for (size_t at = 0; at < size; at += one)
			memcpy((char *)to + at, (const char *)from + at, one);
		return;
	}
	memcpy(to, from, four);
	for (size_t end = size; end > four; end -= four)
		memcpy((char *)to + end - four, (const char *)from + end - four, four);
}

/* Start to load an array that another core wrote, or that is too short for the processor to learn
 * to load ahead.  GCC drops calls to a function that only prefetches, unless it inlines them early.
 */
static inline __attribute__((always_inline)) void
ps_prefetch_array(const void *data, size_t size)
{
	for (size_t at = 0; data && at < size; at += PS_CACHE_LINE)
		__builtin_prefetch((const char *)data + at, 0, 2);
}

/* The same for a row that is about to be used, and so goes to the first level of the cache. */
static inline __attribute__((always_inline)) void
ps_prefetch_floats(const float *row, size_t count)
{
	for (size_t at = 0; at < count; at += PS_CACHE_LINE / sizeof *row)
		__builtin_prefetch(row + at);
}

/* What follows the prefix at the start of text; or NULL, also if text is. */
static inline const char *
ps_skip_prefix(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Copy text into a char array, cut to fit. */
#define PS_SET_TEXT(array, text) ps_copy_text(array, sizeof(array), text)

static inline void
ps_copy_text(char *to, size_t capacity, const char *text)
{
	size_t size = strlen(text);

	size = PS_MIN(size, capacity - 1);
	memmove(to, text, size);
	to[size] = '\0';
}

#endif
