#include "compute/finite.h"

#include <float.h>
#include <math.h>

#include "compute/simd.h"

PS_KERNEL(find_unbounded, (const float *values, size_t count, int *found), (values, count, found))
{
	int any = 0;

	for (size_t i = 0; i < count; i++)
		any |= !(fabsf(values[i]) <= FLT_MAX);
	*found = any;
}

bool
ps_all_finite(const float *values, size_t count)
{
	int found;

	find_unbounded(values, count, &found);
	return !found;
}
