/* Counts of values.  Those below 16 have a bucket each; above, a doubling has eight. */
#ifndef PS_WIRE_METRICS_HISTOGRAM_H
#define PS_WIRE_METRICS_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

enum {
	PS_BUCKETS = 240 /* the last takes all that 32 bits cannot hold */
};

struct ps_histogram {
	uint64_t sum, counts[PS_BUCKETS];
};

size_t ps_bucket_of(uint64_t value);
void ps_histogram_count(struct ps_histogram *h, uint64_t value);
void ps_histogram_add(struct ps_histogram *h, const struct ps_histogram *other);
void ps_histogram_subtract(struct ps_histogram *h, const struct ps_histogram *earlier);

/* How many values lie in the buckets before this one. */
uint64_t ps_histogram_below(const struct ps_histogram *h, size_t bucket);

/* The top of the first bucket by which this share of the values is reached; NaN if it has none. */
double ps_histogram_quantile(const struct ps_histogram *h, double share);

#endif
