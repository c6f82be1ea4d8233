/* What a shard holds, as it tells whoever watches it. */
#include <stdlib.h>

#include "base/util.h"
#include "base/values.h"
#include "shard/core.h"
#include "store/rule/rule.h"

/* Positions are as good as random, so a table's first rows are a fair sample of it. */
enum {
	SAMPLED_WEIGHTS = 1 << 16
};

struct sample {
	const struct ps_table_spec *spec;
	struct ps_table_count *count;
	float *weights;
	uint64_t rows;
};

static bool
is_complete(const struct sample *sample)
{
	return sample->rows * ps_spec_values(sample->spec) >= SAMPLED_WEIGHTS;
}

static int
sample_row(void *context, uint64_t position, float *state)
{
	struct sample *sample = context;

	(void)position;
	ps_state_weights(sample->spec, state, 1, sample->weights);
	for (uint32_t i = 0; i < ps_spec_values(sample->spec); i++)
		sample->count->nonzeros +=
		    ps_value_get(sample->weights, sample->spec->rule->doubles, i) != 0;
	sample->rows++;
	return is_complete(sample);
}

static int
count_table(const struct ps_shard *shard, const struct ps_table_spec *spec,
            struct ps_table_count *count)
{
	struct sample sample = { spec, count, malloc(spec->width * sizeof(float)), 0 };

	if (!sample.weights)
		return -1;
	for (uint32_t i = 0; i < shard->held_count; i++) {
		const struct ps_replica *h = shard->held[i];
		const struct ps_range_table *table = ps_range_table(&h->range, count->id);
		uint64_t before = sample.rows;

		if (!h->primary || !table)
			continue;
		count->keys += ps_rows_count(table->rows);
		/* A whole walk also covers the rows that it skips, which are forgotten. */
		if (is_complete(&sample) || ps_rows_visit(table->rows, sample_row, &sample))
			count->sampled += sample.rows - before;
		else
			count->sampled += ps_rows_count(table->rows);
	}
	free(sample.weights);
	return 0;
}

static bool
is_served_here(const void *context, uint64_t position)
{
	const struct ps_shard *shard = context;
	const struct ps_replica *h =
	    shard->by_range[ps_range_of(position, shard->session.view.range_bits)];

	return h && h->primary;
}

static int
count_tables(const struct ps_shard *shard, struct ps_counters *c)
{
	const struct ps_view *view = &shard->session.view;

	for (; c->table_count < view->table_count; c->table_count++) {
		struct ps_table_count *count = &c->tables[c->table_count];

		count->id = view->tables[c->table_count].id;
		if (count_table(shard, &shard->layout.specs[c->table_count], count) < 0)
			return -1;
		c->keys += count->keys;
	}
	ps_hot_key_sketch_rank(&shard->meter.heat, c->tables, c->table_count, is_served_here,
	                       shard);
	return 0;
}

static void
count_range(const struct ps_replica *h, struct ps_counters *c)
{
	c->ranges[c->range_count++] = (struct ps_range_count){ h->range.number, h->range.pushes };
	if (h->primary)
		c->lag_updates += h->range.updates - h->stable;
	if (h->range.number > 0)
		return;
	c->job_number = h->range.job;
	c->updates = h->range.updates;
	c->lane_count = h->range.lane_count;
	c->lanes = h->range.lanes;
}

static uint64_t
longest_unanswered_us(const struct ps_shard *shard)
{
	int64_t oldest_us = shard->net->now_us;

	for (size_t id = 0; id < shard->peer_capacity; id++)
		if (shard->peers[id])
			oldest_us = PS_MIN(oldest_us, shard->peers[id]->asked_us);
	return (uint64_t)(shard->net->now_us - oldest_us);
}

void
ps_shard_stats_put(struct ps_shard *shard, struct ps_buffer *out)
{
	struct ps_counters c = {
		.memory = ps_arena_bytes(shard->layout.pool),
		.refused = shard->net->refused,
		.ranges = calloc(shard->held_count + 1, sizeof *c.ranges),
		.tables = calloc(shard->session.view.table_count + 1, sizeof *c.tables),
	};

	if (!c.ranges || !c.tables || shard->failure.kind || count_tables(shard, &c) < 0) {
		out->failed = true;
	} else {
		for (uint32_t i = 0; i < shard->held_count; i++)
			if (shard->held[i]->placement.joiner != shard->id ||
			    shard->held[i]->transfer.loaded)
				count_range(shard->held[i], &c);
		c.lag_us = c.lag_updates ? longest_unanswered_us(shard) : 0;
		ps_meter_read(shard, &c);
		ps_counters_put(out, &c);
	}
	free(c.ranges);
	free(c.tables);
}
