/* The manager's event loop: try the queries, decide, save the decisions, and only then answer. */
#include <assert.h>
#include <stdlib.h>

#include "base/util.h"
#include "manager/core.h"

#define TICK_US (50 * PS_MILLISECOND)
#define CLOSE_GRACE_US (500 * PS_MILLISECOND)

enum {
	DEFAULT_RANGE_BITS = 6,
	RANGES_PER_SHARD = 4
};

static ps_handler *const handlers[] = {
	[PS_REQUEST_PING] = ps_handle_ping,
	[PS_REQUEST_SYNC] = ps_handle_sync,
	[PS_REQUEST_TABLE] = ps_handle_table,
	[PS_REQUEST_MODEL_CONFIG] = ps_handle_model_config,
	[PS_REQUEST_JOIN] = ps_handle_join,
	[PS_REQUEST_GATHER] = ps_handle_gather,
	[PS_REQUEST_START] = ps_handle_start,
	[PS_REQUEST_LEAVE] = ps_handle_leave,
	[PS_REQUEST_STOP] = ps_handle_stop,
	[PS_REQUEST_EXITED] = ps_handle_exited,
	[PS_REQUEST_STATUS] = ps_handle_status,
	[PS_REQUEST_CLOSE] = ps_handle_close,
	[PS_REQUEST_TASK] = ps_handle_task,
	[PS_REQUEST_HISTORY] = ps_handle_history,
	[PS_REQUEST_PUBLISH] = ps_handle_publish,
	[PS_REQUEST_VIEW] = ps_handle_view,
};

static void
free_query(struct ps_query *q)
{
	ps_buffer_free(&q->message);
	ps_buffer_free(&q->answer);
	free(q);
}

static int
parse_query(const struct ps_manager *m, struct ps_query *q)
{
	q->body = ps_buffer_bytes(&q->message);
	if (ps_header_get(&q->body, m->view.cluster, &q->header, &q->error) < 0)
		return -1;
	if (q->header.type >= PS_COUNT(handlers) || !handlers[q->header.type])
		return ps_fail(&q->error, "this is a manager's address, not a shard's");
	q->token = ps_get_u64(&q->body);
	return q->token ? 0 : ps_fail(&q->error, "malformed message");
}

/* Time in which nobody called is taken off every silence, as ps_member_silence_us has assumed. */
static void
discount_isolation(struct ps_manager *m)
{
	int64_t isolated_us = m->net->now_us - m->last_query_us - PS_STABLE_US;

	for (uint32_t id = 0; isolated_us > 0 && id < m->view.shard_count; id++)
		m->shards[id].liveness.heard_us += isolated_us;
	for (uint32_t i = 0; isolated_us > 0 && i < m->view.job.worker_count; i++)
		m->workers[i].liveness.heard_us += isolated_us;
	m->last_query_us = m->net->now_us;
}

static void
on_request(struct ps_node *node, void *ticket, struct ps_buffer *message)
{
	struct ps_manager *m = (struct ps_manager *)node;
	struct ps_query *q = calloc(1, sizeof *q);

	if (!q) {
		ps_buffer_free(message);
		m->net->reply(m->net, ticket, NULL);
		return;
	}
	discount_isolation(m);
	q->ticket = ticket;
	q->message = *message;
	q->arrived_us = m->net->now_us;
	*m->waiting_end = q;
	m->waiting_end = &q->next;
}

static void
try_queries(struct ps_manager *m, bool all)
{
	for (struct ps_query **link = &m->waiting, *q; (q = *link) && !m->failure.kind;) {
		bool overdue = m->net->now_us - q->arrived_us >= ps_manager_park_us(m);

		if (all || overdue || !q->tried) {
			ps_buffer_clear(&q->answer);
			q->error.kind = 0;
			q->result = parse_query(m, q) < 0 ? -1 : handlers[q->header.type](m, q);
			q->tried = true;
		}
		if (q->result == 0 && !overdue) {
			link = &q->next;
			continue;
		}
		if (!(*link = q->next))
			m->waiting_end = link;
		q->next = m->answered;
		m->answered = q;
	}
}

/* A shard gives up its tables only if the refusal names its cluster.  We may have been started on
 * the wrong state. */
static void
put_refusal(struct ps_manager *m, const struct ps_query *q, struct ps_buffer *reply)
{
	uint64_t theirs = q->header.cluster;
	bool is_other_cluster = theirs && theirs != m->view.cluster && theirs != m->predecessor;

	if (is_other_cluster && !m->saw_other_cluster)
		ps_history_log(m, true, "members of another cluster call here; is --state right?");
	m->saw_other_cluster |= is_other_cluster;
	ps_error_reply(reply, &q->error);
	ps_header_patch(reply,
	                (struct ps_message_header){ .type = PS_REPLY_ERROR,
	                                            .cluster = is_other_cluster ? 0 : theirs });
}

static void
send_answer(struct ps_manager *m, struct ps_query *q)
{
	struct ps_message_header header = { .type = q->result ? PS_REPLY_OK : PS_REPLY_LATER,
		                            .cluster = m->view.cluster,
		                            .version = m->view.version };
	bool outdated = q->header.type != PS_REQUEST_PING && q->header.version < m->view.version;
	struct ps_buffer reply = { 0 };

	assert(!m->dirty); /* nobody hears of a decision that a restart would forget */
	ps_header_put(&reply, header);
	ps_put_blob(&reply, m->encoded_view.data, outdated ? m->encoded_view.size : 0);
	if (q->result > 0 && q->header.type == PS_REQUEST_SYNC)
		ps_put_others_figures(m, q);
	if (q->result > 0 && q->header.type == PS_REQUEST_STATUS)
		ps_put_status(m, &q->answer);
	if (q->result > 0)
		ps_put(&reply, q->answer.data, q->answer.size);
	else if (q->result == 0)
		ps_failure_put(&reply, &q->error);
	else
		put_refusal(m, q, &reply);
	reply.failed |= q->answer.failed;
	ps_net_reply(m->net, q->ticket, &reply);
}

static int
commit(struct ps_manager *m, struct ps_error *err)
{
	m->view.version += m->view_changed;
	if (m->dirty)
		ps_manager_assert_invariants(m);
	if (m->view_changed || m->encoded_view.size == 0) {
		ps_buffer_clear(&m->encoded_view);
		ps_view_put(&m->encoded_view, &m->view);
	}
	if (m->encoded_view.failed)
		return ps_fail_memory(err);
	if (m->dirty && m->config.state_file && ps_manager_save(m, err) < 0)
		return -1;
	m->view_changed = m->dirty = false;
	return 0;
}

static int64_t
on_tick(struct ps_node *node)
{
	struct ps_manager *m = (struct ps_manager *)node;
	int64_t now_us = m->net->now_us;

	try_queries(m, false);
	if (!m->failure.kind && (m->needs_tick || now_us >= m->next_tick_us)) {
		m->needs_tick = false;
		m->next_tick_us = now_us + TICK_US;
		ps_shards_tick(m);
		ps_ranges_tick(m);
		ps_workers_tick(m);
		ps_job_tick(m);
		ps_tables_tick(m);
		try_queries(m, true);
	}
	if (m->failure.kind || commit(m, &m->failure) < 0)
		return PS_NEVER;
	for (struct ps_query *q; (q = m->answered); free_query(q)) {
		m->answered = q->next;
		send_answer(m, q);
	}
	if (m->needs_tick)
		return now_us;
	return m->waiting ? PS_MIN(m->next_tick_us, m->waiting->arrived_us + ps_manager_park_us(m))
	                  : m->next_tick_us;
}

static uint32_t
range_bits(const struct ps_manager_config *config)
{
	uint32_t bits = DEFAULT_RANGE_BITS;

	if (config->shape.ranges)
		return (uint32_t)__builtin_ctz(config->shape.ranges);
	while (bits < PS_MAX_RANGE_BITS &&
	       UINT32_C(1) << bits < config->shape.shards * RANGES_PER_SHARD)
		bits++;
	return bits;
}

static int
init_cluster(struct ps_manager *m, struct ps_error *err)
{
	const struct ps_manager_config *config = &m->config;

	m->view.cluster = config->cluster;
	m->view.replicas = config->shape.replicas;
	PS_SET_TEXT(m->view.state, config->state ? config->state : "");
	m->awaited_shards = config->shape.shards;
	m->next_table = 1;
	if (ps_ranges_restart(m, range_bits(config)) < 0 ||
	    ps_manager_resize(m, &m->ranks, 0, config->shape.workers, sizeof *m->ranks) < 0)
		return ps_fail_memory(err);
	m->rank_count = config->shape.workers;
	return 0;
}

int
ps_manager_new(struct ps_manager **out, struct ps_net *net, const struct ps_manager_config *config,
               struct ps_error *err)
{
	struct ps_manager *m = calloc(1, sizeof *m);
	int found = 0;

	*out = NULL;
	if (!m)
		return ps_fail_memory(err);
	m->node = (struct ps_node){ on_request, on_tick };
	m->net = net;
	m->config = *config;
	m->waiting_end = &m->waiting;
	m->unassigned_since_us = PS_NEVER;
	m->last_query_us = net->now_us;
	if (config->state_file)
		found = ps_manager_load(m, err);
	if (found > 0 && m->view.state[0] && config->state &&
	    strcmp(m->view.state, config->state) != 0)
		ps_manager_set_state_dir(m, config->state); /* the directory has been moved */
	if (found < 0 || (found == 0 && init_cluster(m, err) < 0) || commit(m, err) < 0) {
		ps_manager_free(m);
		return -1;
	}
	if (found)
		ps_history_log(m, true, "the manager was started again");
	net->node = &m->node;
	*out = m;
	return 0;
}

static void
drop_queries(struct ps_manager *m, struct ps_query *q)
{
	for (struct ps_query *next; q; q = next) {
		next = q->next;
		m->net->reply(m->net, q->ticket, NULL);
		free_query(q);
	}
}

void
ps_manager_free(struct ps_manager *m)
{
	if (!m)
		return;
	drop_queries(m, m->waiting);
	drop_queries(m, m->answered);
	ps_workers_free(m);
	ps_manager_history_free(&m->history);
	for (uint32_t id = 0; m->shards && id < m->view.shard_count; id++)
		ps_buffer_free(&m->shards[id].offers);
	ps_view_free(&m->view);
	ps_buffer_free(&m->encoded_view);
	ps_buffer_free(&m->model_config);
	ps_buffer_free(&m->inventory);
	ps_buffer_free(&m->settings);
	free(m->shards);
	free(m->ranges);
	free(m->ranks);
	free(m->tasks);
	free(m->lanes);
	free(m);
}

void
ps_manager_set_state_dir(struct ps_manager *m, const char *path)
{
	PS_SET_TEXT(m->view.state, path);
	ps_manager_view_changed(m);
}

const struct ps_view *
ps_manager_view(const struct ps_manager *m)
{
	return &m->view;
}

int
ps_manager_health(const struct ps_manager *m, struct ps_error *err)
{
	if (m->failure.kind) {
		*err = m->failure;
		return -1;
	}
	if (!m->view.closing)
		return 1;
	for (uint32_t id = 0; id < m->view.shard_count; id++) {
		uint8_t state = m->view.shards[id].state;

		if ((state == PS_MEMBER_UP || state == PS_MEMBER_DRAINING) &&
		    !m->shards[id].knows_closing)
			return m->net->now_us - m->closing_us < CLOSE_GRACE_US;
	}
	return m->net->now_us < m->history.watched_until_us;
}
