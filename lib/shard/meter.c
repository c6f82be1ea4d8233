#include "base/util.h"
#include "shard/core.h"

static int64_t
read_clock(const struct ps_shard *shard)
{
	return shard->config.clock ? shard->config.clock() : shard->net->now_us;
}

static void
timed_request(struct ps_node *node, void *ticket, struct ps_buffer *message)
{
	struct ps_shard *shard = (struct ps_shard *)node;

	shard->meter.entered_us = read_clock(shard);
	ps_requests_receive(node, ticket, message);
	shard->meter.total.busy_us += (uint64_t)(read_clock(shard) - shard->meter.entered_us);
}

static int64_t
timed_tick(struct ps_node *node)
{
	struct ps_shard *shard = (struct ps_shard *)node;
	int64_t entered_us = read_clock(shard), next_us = shard->meter.on_tick(node);

	shard->meter.total.busy_us += (uint64_t)(read_clock(shard) - entered_us);
	return next_us;
}

void
ps_meter_start(struct ps_shard *shard)
{
	shard->meter.started_us = read_clock(shard);
	shard->meter.on_tick = shard->node.on_tick;
	shard->node.on_request = timed_request;
	shard->node.on_tick = timed_tick;
}

static void
bring_up_to_date(struct ps_shard *shard)
{
	struct ps_shard_stats *meter = &shard->meter;

	meter->total.elapsed_us = (uint64_t)(read_clock(shard) - meter->started_us);
	meter->total.bytes_in = shard->net->bytes_received;
	meter->total.bytes_out = shard->net->bytes_sent;
	if (meter->job && !meter->job_runs)
		return;
	meter->of_job = meter->total;
	ps_workload_subtract(&meter->of_job, &meter->before_job);
}

void
ps_shard_stats_follow_view(struct ps_shard *shard)
{
	const struct ps_job_entry *job = &shard->session.view.job;
	struct ps_shard_stats *meter = &shard->meter;

	bring_up_to_date(shard);
	meter->job_runs = job->phase == PS_PHASE_RUNNING;
	if (meter->job_runs && meter->job != job->number) {
		meter->job = job->number;
		meter->before_job = meter->total;
	}
}

void
ps_meter_read(struct ps_shard *shard, struct ps_counters *counters)
{
	bring_up_to_date(shard);
	counters->total = shard->meter.total;
	counters->job = shard->meter.of_job;
}

/* A step's push has the keys of an earlier pull, which were counted then. */
static void
sample_keys(struct ps_hot_key_sketch *heat, const struct ps_request *request, int64_t now_us)
{
	struct ps_bytes in = ps_buffer_bytes(&request->message);
	struct ps_slices pushed, pulled;

	if (!ps_hot_key_sketch_begin(heat, now_us, request->message.size / sizeof(uint64_t)))
		return;
	for (size_t i = 0; i < request->part_count; i++) {
		in.at = request->parts[i].push_at;
		ps_slices_get(&in, &pushed);
		ps_slices_get(&in, &pulled);
		for (uint32_t t = 0; t < pulled.count; t++)
			ps_hot_key_sketch_count(heat, &pulled.items[t]);
		for (uint32_t t = 0; t < pushed.count; t++)
			if (pushed.items[t].positions &&
			    !ps_slices_find(&pulled, pushed.items[t].table))
				ps_hot_key_sketch_count(heat, &pushed.items[t]);
	}
}

void
ps_shard_stats_count(struct ps_shard *shard, const struct ps_request *request)
{
	struct ps_shard_stats *meter = &shard->meter;
	int64_t now_us;

	meter->total.pushes += request->pushed;
	meter->total.pulls += request->pulled;
	if (!shard->config.clock || !(request->pushed || request->pulled))
		return;
	now_us = read_clock(shard);
	ps_histogram_count(&meter->total.latency_us,
	                   (uint64_t)PS_MAX(0, now_us - request->taken_us - request->waited_us));
	if (request->pulled && request->ask.type == PS_REQUEST_STEP)
		ps_histogram_count(&meter->total.staleness, request->staleness);
	sample_keys(&meter->heat, request, now_us);
}
