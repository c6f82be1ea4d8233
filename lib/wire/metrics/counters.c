#include "wire/metrics/counters.h"

#include <math.h>
#include <stdlib.h>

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

void
ps_workload_subtract(struct ps_workload *later, const struct ps_workload *earlier)
{
	later->elapsed_us -= earlier->elapsed_us;
	later->busy_us -= earlier->busy_us;
	later->pushes -= earlier->pushes;
	later->pulls -= earlier->pulls;
	later->bytes_in -= earlier->bytes_in;
	later->bytes_out -= earlier->bytes_out;
	ps_histogram_subtract(&later->latency_us, &earlier->latency_us);
	ps_histogram_subtract(&later->staleness, &earlier->staleness);
}

static bool
is_hotter(struct ps_hot_key a, struct ps_hot_key b)
{
	return a.share != b.share ? a.share > b.share : a.key < b.key;
}

void
ps_hot_keys_offer(struct ps_hot_key hot[PS_HOT_KEYS], struct ps_hot_key key)
{
	size_t at = PS_HOT_KEYS;

	for (; at > 0 && is_hotter(key, hot[at - 1]); at--)
		if (at < PS_HOT_KEYS)
			hot[at] = hot[at - 1];
	if (at < PS_HOT_KEYS)
		hot[at] = key;
}

void
ps_counters_code(struct ps_coder c, struct ps_counters *counters)
{
	ps_code_u64(c, &counters->keys);
	ps_code_u64(c, &counters->memory);
	ps_code_u64(c, &counters->refused);
	ps_code_u64(c, &counters->lag_updates);
	ps_code_u64(c, &counters->lag_us);
	ps_code_raw(c, &counters->total, sizeof counters->total);
	ps_code_raw(c, &counters->job, sizeof counters->job);
	PS_CODE_LIST(c, counters->ranges, counters->range_count, 12);
	for (uint32_t i = 0; i < counters->range_count; i++) {
		ps_code_u32(c, &counters->ranges[i].range);
		ps_code_u64(c, &counters->ranges[i].pushes);
	}
	PS_CODE_LIST(c, counters->tables, counters->table_count, 28 + sizeof counters->tables->hot);
	for (uint32_t i = 0; i < counters->table_count; i++) {
		ps_code_u32(c, &counters->tables[i].id);
		ps_code_u64(c, &counters->tables[i].keys);
		ps_code_u64(c, &counters->tables[i].sampled);
		ps_code_u64(c, &counters->tables[i].nonzeros);
		ps_code_raw(c, counters->tables[i].hot, sizeof counters->tables[i].hot);
	}
	ps_code_u32(c, &counters->job_number);
	ps_code_u64(c, &counters->updates);
	PS_CODE_LIST(c, counters->lanes, counters->lane_count, 57);
	for (uint32_t i = 0; i < counters->lane_count; i++)
		ps_lane_state_code_counted(c, &counters->lanes[i]);
}

void
ps_counters_free(struct ps_counters *counters)
{
	free(counters->ranges);
	free(counters->tables);
	free(counters->lanes);
}
