/* A shard's counters: the work that it does and the rows that it holds. */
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

static void
update_workloads(struct ps_shard *shard)
{
	struct ps_shard_stats *stats = &shard->stats;

	stats->total.elapsed_us = (uint64_t)(ps_shard_clock_us(shard) - stats->started_us);
	stats->total.bytes_in = shard->net->bytes_received;
	stats->total.bytes_out = shard->net->bytes_sent;
	if (stats->job && !stats->job_runs)
		return;
	stats->of_job = stats->total;
	ps_workload_subtract(&stats->of_job, &stats->before_job);
}

void
ps_shard_stats_follow_view(struct ps_shard *shard)
{
	const struct ps_job_entry *job = &shard->session.view.job;
	struct ps_shard_stats *stats = &shard->stats;

	update_workloads(shard);
	stats->job_runs = job->phase == PS_PHASE_RUNNING;
	if (stats->job_runs && stats->job != job->number) {
		stats->job = job->number;
		stats->before_job = stats->total;
	}
}

/* A step's push has the keys of an earlier pull, which were counted then. */
static void
sample_keys(struct ps_hot_key_sketch *sketch, const struct ps_request *request, int64_t now_us)
{
	struct ps_slices pushed, pulled;

	if (!ps_hot_key_sketch_begin(sketch, now_us, request->message.size / sizeof(uint64_t)))
		return;
	for (size_t i = 0; i < request->part_count; i++) {
		ps_part_slices(request, &request->parts[i], false, &pushed);
		ps_part_slices(request, &request->parts[i], true, &pulled);
		for (uint32_t t = 0; t < pulled.count; t++)
			ps_hot_key_sketch_count(sketch, &pulled.items[t]);
		for (uint32_t t = 0; t < pushed.count; t++)
			if (pushed.items[t].positions &&
			    !ps_slices_find(&pulled, pushed.items[t].table))
				ps_hot_key_sketch_count(sketch, &pushed.items[t]);
	}
}

void
ps_shard_stats_count(struct ps_shard *shard, const struct ps_request *request)
{
	struct ps_shard_stats *stats = &shard->stats;
	int64_t now_us;

	stats->total.pushes += request->pushed;
	stats->total.pulls += request->pulled;
	if (!shard->config.clock || !(request->pushed || request->pulled))
		return;
	now_us = ps_shard_clock_us(shard);
	ps_histogram_count(&stats->total.latency_us,
	                   (uint64_t)PS_MAX(0, now_us - request->clock_us - request->waited_us));
	if (request->pulled && request->args.type == PS_REQUEST_STEP)
		ps_histogram_count(&stats->total.staleness, request->staleness);
	sample_keys(&stats->hot_keys, request, now_us);
}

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
	for (uint32_t i = 0; i < shard->replica_count; i++) {
		const struct ps_replica *r = shard->replicas[i];
		const struct ps_range_table *table = ps_range_table(&r->range, count->id);
		uint64_t before = sample.rows;

		if (!r->primary || !table)
			continue;
		count->keys += ps_rows_count(table->rows);
		/* A visit that runs to the end also covers the expired rows that it skips. */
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
	const struct ps_replica *r =
	    shard->by_range[ps_range_of(position, shard->session.view.range_bits)];

	return r && r->primary;
}

static int
count_tables(const struct ps_shard *shard, struct ps_counters *c)
{
	const struct ps_view *view = &shard->session.view;

	for (; c->table_count < view->table_count; c->table_count++) {
		struct ps_table_count *count = &c->tables[c->table_count];

		count->id = view->tables[c->table_count].id;
		if (count_table(shard, &shard->env.specs[c->table_count], count) < 0)
			return -1;
		c->keys += count->keys;
	}
	ps_hot_key_sketch_rank(&shard->stats.hot_keys, c->tables, c->table_count, is_served_here,
	                       shard);
	return 0;
}

static void
count_range(const struct ps_replica *r, struct ps_counters *c)
{
	c->ranges[c->range_count++] = (struct ps_range_count){ r->range.number, r->range.pushes };
	if (r->primary)
		c->lag_updates += r->range.updates - r->committed;
	if (r->range.number > 0)
		return;
	c->job_number = r->range.job;
	c->updates = r->range.updates;
	c->lane_count = r->range.lane_count;
	c->lanes = r->range.lanes;
}

static uint64_t
longest_unanswered_us(const struct ps_shard *shard)
{
	int64_t oldest_us = shard->net->now_us;

	for (size_t id = 0; id < shard->peer_capacity; id++)
		if (shard->peers[id])
			oldest_us = PS_MIN(oldest_us, shard->peers[id]->awaited_since_us);
	return (uint64_t)(shard->net->now_us - oldest_us);
}

void
ps_shard_stats_put(struct ps_shard *shard, struct ps_buffer *out)
{
	struct ps_counters c = {
		.memory = ps_arena_bytes(shard->env.arena),
		.refused = shard->net->refused,
		.ranges = calloc(shard->replica_count + 1, sizeof *c.ranges),
		.tables = calloc(shard->session.view.table_count + 1, sizeof *c.tables),
	};

	if (!c.ranges || !c.tables || shard->failure.kind || count_tables(shard, &c) < 0) {
		out->failed = true;
	} else {
		for (uint32_t i = 0; i < shard->replica_count; i++)
			if (shard->replicas[i]->placement.joiner != shard->id ||
			    shard->replicas[i]->transfer.loaded)
				count_range(shard->replicas[i], &c);
		c.lag_us = c.lag_updates ? longest_unanswered_us(shard) : 0;
		update_workloads(shard);
		c.total = shard->stats.total;
		c.job = shard->stats.of_job;
		ps_counters_put(out, &c);
	}
	free(c.ranges);
	free(c.tables);
}
