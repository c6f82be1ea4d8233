#include "wire/metrics/counters.h"

#include <stdlib.h>

#include "wire/proto/view.h"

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

static void
get_raw(struct ps_bytes *in, void *to, size_t size)
{
	const void *from = ps_get_array(in, 1, size);

	if (from)
		memcpy(to, from, size);
}

void
ps_counters_put(struct ps_buffer *out, const struct ps_counters *c)
{
	ps_put_u64(out, c->keys);
	ps_put_u64(out, c->memory);
	ps_put_u64(out, c->refused);
	ps_put_u64(out, c->lag_updates);
	ps_put_u64(out, c->lag_us);
	ps_put(out, &c->total, sizeof c->total);
	ps_put(out, &c->job, sizeof c->job);
	ps_put_u32(out, c->range_count);
	for (uint32_t i = 0; i < c->range_count; i++) {
		ps_put_u32(out, c->ranges[i].range);
		ps_put_u64(out, c->ranges[i].pushes);
	}
	ps_put_u32(out, c->table_count);
	for (const struct ps_table_count *t = c->tables; t < c->tables + c->table_count; t++) {
		ps_put_u32(out, t->id);
		ps_put_u64(out, t->keys);
		ps_put_u64(out, t->sampled);
		ps_put_u64(out, t->nonzeros);
		ps_put(out, t->hot, sizeof t->hot);
	}
	ps_put_u32(out, c->job_number);
	ps_put_u64(out, c->updates);
	ps_put_u32(out, c->lane_count);
	for (uint32_t i = 0; i < c->lane_count; i++)
		ps_lane_state_put_counted(out, &c->lanes[i]);
}

void
ps_counters_get(struct ps_bytes *in, struct ps_counters *c)
{
	*c = (struct ps_counters){ .keys = ps_get_u64(in) };
	c->memory = ps_get_u64(in);
	c->refused = ps_get_u64(in);
	c->lag_updates = ps_get_u64(in);
	c->lag_us = ps_get_u64(in);
	get_raw(in, &c->total, sizeof c->total);
	get_raw(in, &c->job, sizeof c->job);
	c->ranges = ps_get_list(in, 12, sizeof *c->ranges, &c->range_count);
	for (uint32_t i = 0; i < c->range_count; i++) {
		c->ranges[i].range = ps_get_u32(in);
		c->ranges[i].pushes = ps_get_u64(in);
	}
	c->tables = ps_get_list(in, 28 + sizeof c->tables->hot, sizeof *c->tables, &c->table_count);
	for (uint32_t i = 0; i < c->table_count; i++) {
		c->tables[i].id = ps_get_u32(in);
		c->tables[i].keys = ps_get_u64(in);
		c->tables[i].sampled = ps_get_u64(in);
		c->tables[i].nonzeros = ps_get_u64(in);
		get_raw(in, c->tables[i].hot, sizeof c->tables[i].hot);
	}
	c->job_number = ps_get_u32(in);
	c->updates = ps_get_u64(in);
	c->lanes = ps_get_list(in, 57, sizeof *c->lanes, &c->lane_count);
	for (uint32_t i = 0; i < c->lane_count; i++)
		ps_lane_state_get_counted(in, &c->lanes[i]);
}

void
ps_counters_free(struct ps_counters *counters)
{
	free(counters->ranges);
	free(counters->tables);
	free(counters->lanes);
}
