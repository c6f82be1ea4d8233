#include "wire/metrics/histogram.h"

#include <math.h>

#include "base/util.h"

enum {
	FINE_BITS = 3,
	FINE = 1 << FINE_BITS
};

size_t
ps_bucket_of(uint64_t value)
{
	uint32_t capped = (uint32_t)PS_MIN(value, UINT32_MAX);
	unsigned shift = 31 - FINE_BITS - (unsigned)__builtin_clz(capped | FINE);

	return (size_t)shift * FINE + (capped >> shift);
}

static uint64_t
bucket_top(size_t bucket)
{
	size_t shift = bucket < FINE ? 0 : bucket / FINE - 1;

	return ((uint64_t)(bucket - shift * FINE + 1) << shift) - 1;
}

void
ps_histogram_count(struct ps_histogram *h, uint64_t value)
{
	h->sum += value;
	h->counts[ps_bucket_of(value)]++;
}

void
ps_histogram_add(struct ps_histogram *h, const struct ps_histogram *other)
{
	h->sum += other->sum;
	for (size_t i = 0; i < PS_BUCKETS; i++)
		h->counts[i] += other->counts[i];
}

void
ps_histogram_subtract(struct ps_histogram *h, const struct ps_histogram *earlier)
{
	h->sum -= earlier->sum;
	for (size_t i = 0; i < PS_BUCKETS; i++)
		h->counts[i] -= earlier->counts[i];
}

uint64_t
ps_histogram_below(const struct ps_histogram *h, size_t bucket)
{
	uint64_t count = 0;

	for (size_t i = 0; i < bucket; i++)
		count += h->counts[i];
	return count;
}

double
ps_histogram_quantile(const struct ps_histogram *h, double share)
{
	double wanted = share * (double)ps_histogram_below(h, PS_BUCKETS), seen = 0;

	for (size_t i = 0; i < PS_BUCKETS; i++) {
		seen += (double)h->counts[i];
		if (seen > 0 && seen >= wanted)
			return (double)bucket_top(i);
	}
	return NAN;
}
