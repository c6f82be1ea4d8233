/* Arrays of floats or of doubles.  Stored doubles take the places of two floats each, so they may
 * be aligned only as floats are. */
#ifndef PS_BASE_VALUES_H
#define PS_BASE_VALUES_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static inline size_t
ps_floats_per_value(bool doubles)
{
	return doubles ? 2 : 1;
}

static inline double
ps_value_get(const void *values, bool doubles, size_t i)
{
	double value;

	if (!doubles)
		return ((const float *)values)[i];
	memcpy(&value, (const char *)values + i * sizeof value, sizeof value);
	return value;
}

static inline void
ps_value_set(void *values, bool doubles, size_t i, double value)
{
	if (doubles)
		memcpy((char *)values + i * sizeof value, &value, sizeof value);
	else
		((float *)values)[i] = (float)value;
}

/* The arrays must not overlap. */
static inline void
ps_values_copy(void *to, bool to_doubles, const void *from, bool from_doubles, size_t count)
{
	if (to_doubles == from_doubles)
		memcpy(to, from, count * ps_floats_per_value(to_doubles) * sizeof(float));
	for (size_t i = 0; to_doubles != from_doubles && i < count; i++)
		ps_value_set(to, to_doubles, i, ps_value_get(from, from_doubles, i));
}

#endif
