#include <stdlib.h>

#include "base/util.h"
#include "shard/core.h"

#define REFUSED_US (200 * PS_MILLISECOND)

static void
put_report(void *owner, struct ps_buffer *out)
{
	struct ps_shard *shard = owner;

	ps_shard_report_put(out, &shard->report);
	for (uint32_t i = 0; i < shard->replica_count; i++) {
		const struct ps_replica *r = shard->replicas[i];
		struct ps_range_report range = { .range = r->range.number,
			                         .epoch = r->placement.epoch,
			                         .ready = r->ready,
			                         .loaded = r->loaded,
			                         .steps = r->range.steps,
			                         .piece = r->piece };

		if (!r->primary && shard->session.view.job.phase != PS_PHASE_LOADING)
			continue;
		range.unreachable = r->primary ? ps_chain_unreachable(shard, r) : PS_NOBODY;
		ps_range_report_put(out, &range);
	}
	if (shard->config.put_offers) {
		ps_put_u32(out, PS_OFFERS_MARK);
		shard->config.put_offers(out);
	}
}

static int
read_specs(struct ps_shard *shard)
{
	const struct ps_view *view = &shard->session.view;

	free(shard->env.specs);
	shard->env.specs = calloc(view->table_count + 1, sizeof *shard->env.specs);
	if (!shard->env.specs)
		return ps_fail_memory(&shard->failure);
	for (uint32_t i = 0; i < view->table_count; i++) {
		const struct ps_table_entry *table = &view->tables[i];

		if (ps_spec_parse(&shard->env.specs[i], table->name, table->width, table->rule,
		                  &shard->failure) < 0)
			return -1;
		if (table->doubles)
			ps_spec_use_doubles(&shard->env.specs[i]);
	}
	return 0;
}

static void
follow_view(void *owner)
{
	struct ps_shard *shard = owner;
	const struct ps_view *view = &shard->session.view;

	for (uint32_t id = 0; shard->id == PS_NOBODY && id < view->shard_count; id++)
		if (view->shards[id].token == shard->session.token)
			shard->id = id;
	if (shard->id >= view->shard_count || shard->failure.kind || read_specs(shard) < 0)
		return;
	ps_replicas_follow_view(shard);
	ps_shard_stats_follow_view(shard);
	if (shard->report.job != view->job.number) {
		shard->report.job = view->job.number;
		shard->report.failure.kind = 0;
		ps_manifest_free(&shard->manifest);
	}
	shard->retry_parked = true;
}

/* Whether the shard may have what nobody else does. */
static bool
keeps_tables(const struct ps_shard *shard)
{
	return shard->replica_count > 0 && shard->session.view.table_count > 0;
}

/* Another process may have the manager's address for now, or the manager another version or key. */
static int64_t
tick_session(struct ps_shard *shard)
{
	struct ps_session *session = &shard->session;

	if (session->refusal.kind && !session->is_expelled && keeps_tables(shard)) {
		session->refusal.kind = 0;
		shard->manager_retry_us = shard->net->now_us + REFUSED_US;
	}
	return shard->net->now_us < shard->manager_retry_us ? shard->manager_retry_us
	                                                    : ps_session_tick(session);
}

static int64_t
tick(struct ps_shard *shard)
{
	int64_t next_us, chains_us, session_us;
	bool worked;

	if (shard->failure.kind)
		return PS_NEVER;
	worked = ps_shard_checkpoint_tick(shard);
	next_us = ps_requests_tick(shard);
	chains_us = ps_chains_tick(shard);
	shard->session.urgent |= atomic_exchange(&shard->report_changed, false);
	session_us = tick_session(shard);
	if (worked || shard->retry_parked || shard->report_changed)
		return shard->net->now_us;
	return PS_MIN(next_us, PS_MIN(chains_us, session_us));
}

static int64_t
on_tick(struct ps_node *node)
{
	struct ps_shard *shard = (struct ps_shard *)node;
	int64_t start_us = ps_shard_clock_us(shard), next_us = tick(shard);

	shard->stats.total.busy_us += (uint64_t)(ps_shard_clock_us(shard) - start_us);
	return next_us;
}

static void
on_request(struct ps_node *node, void *ticket, struct ps_buffer *message)
{
	struct ps_shard *shard = (struct ps_shard *)node;
	int64_t start_us = ps_shard_clock_us(shard);

	ps_requests_receive(shard, ticket, message, start_us);
	shard->stats.total.busy_us += (uint64_t)(ps_shard_clock_us(shard) - start_us);
}

struct ps_shard *
ps_shard_new(struct ps_net *net, const struct ps_shard_config *config)
{
	struct ps_shard *shard = calloc(1, sizeof *shard);

	if (!shard || !(shard->env.arena = ps_arena_new())) {
		free(shard);
		return NULL;
	}
	shard->node = (struct ps_node){ on_request, on_tick };
	shard->net = net;
	shard->config = *config;
	shard->id = PS_NOBODY;
	shard->env.view = &shard->session.view;
	shard->env.embedded = config->embedded;
	shard->cache.limit = PS_MIN(PS_CACHE_BYTES, config->memory_limit / 8);
	shard->stamps = config->token;
	shard->parked_end = &shard->parked;
	shard->requested_us = net->now_us;
	PS_SET_TEXT(shard->report.address, config->address);
	shard->report.host = config->host;
	shard->report.pid = config->pid;
	shard->report.wanted_id = config->id;
	ps_session_init(&shard->session, net, config->manager, config->token);
	shard->session.owner = shard;
	shard->session.role = PS_ROLE_SHARD;
	shard->session.report = put_report;
	shard->session.on_view = follow_view;
	shard->stats.started_us = ps_shard_clock_us(shard);
	net->node = &shard->node;
	return shard;
}

void
ps_shard_free(struct ps_shard *shard)
{
	if (!shard)
		return;
	ps_requests_free(shard);
	ps_peers_free(shard);
	ps_replicas_free(shard);
	ps_session_free(&shard->session);
	ps_manifest_free(&shard->manifest);
	ps_aggregator_free(&shard->aggregator);
	ps_shard_tasks_free(shard);
	ps_cache_free(&shard->cache);
	ps_hot_key_sketch_free(&shard->stats.hot_keys);
	ps_arena_free(shard->env.arena);
	free(shard->env.specs);
	free(shard->decoded.advances);
	free(shard);
}

void
ps_shard_drain(struct ps_shard *shard)
{
	shard->session.urgent |= !shard->report.draining;
	shard->report.draining = true;
}

struct ps_shard_health
ps_shard_health(const struct ps_shard *shard)
{
	const struct ps_session *session = &shard->session;
	const struct ps_view *view = &session->view;
	struct ps_shard_health health = {
		.joined = shard->id < view->shard_count,
		.finished = view->closing,
		.drain_stuck = shard->report.draining && shard->replica_count > 0,
		.id = shard->id,
		.ranges = shard->replica_count,
		.isolated_us = shard->net->now_us - PS_MAX(session->heard_us, shard->requested_us),
	};

	health.is_abandoned =
	    health.isolated_us > PS_ISOLATED_US && (!keeps_tables(shard) || shard->report.draining);
	if (health.joined && view->shards[shard->id].state == PS_MEMBER_LEFT)
		health.finished = true;
	for (uint32_t id = 0; health.drain_stuck && id < view->shard_count; id++)
		health.drain_stuck = id == shard->id || view->shards[id].state != PS_MEMBER_UP;
	if (shard->failure.kind || session->refusal.kind)
		health.failure = shard->failure.kind ? &shard->failure : &session->refusal;
	return health;
}
