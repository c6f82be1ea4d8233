/* Joining a job, its set-up, its figures, and leaving it. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "client/core.h"

static int
check_state_dir(struct ps_client *c, const char *state, struct ps_error *err)
{
	struct ps_client_host *host = c->config.host;
	const char *theirs = c->session.view.state;
	char ours[PATH_MAX];

	if (!state)
		return 0;
	if (host->keep_state)
		return host->keep_state(host, state, err);
	if (realpath(state, ours) && strcmp(ours, theirs) == 0)
		return 0;
	if (!theirs[0])
		return ps_fail_usage(err, "--state %s: in a cluster, give it to ps-run", state);
	return ps_fail_usage(err, "--state %s: the cluster's state directory is %s", state, theirs);
}

static void
put_join_request(struct ps_client *c, const struct ps_job_request *request)
{
	struct ps_join_request a = {
		.rank = c->config.rank,
		.pid = c->config.pid,
		.inputs = request->inputs,
		.outputs = request->outputs,
		.is_private = request->is_private,
		.writes_model = request->writes_model,
		.saves_model = request->saves_model,
		.timeout_us = c->config.start_us,
		.params = { .lanes = request->lanes,
		            .passes = request->passes,
		            .staleness = request->staleness,
		            .checkpoint_steps = request->checkpoint_steps,
		            .resume = request->resume,
		            .settings = ps_bytes_of(request->settings, strlen(request->settings)) },
	};

	PS_SET_TEXT(a.name, request->name ? request->name : "");
	ps_join_request_put(ps_session_call(&c->session, PS_REQUEST_JOIN), &a);
}

/* The workers share the shards' caches, and each counts on no more than its share. */
static void
start_filtering(struct ps_client *c)
{
	const struct ps_job_info *info = ps_job_info(c);
	struct ps_filtering *filtering = &c->router.filtering;

	filtering->filters = info->filters;
	filtering->cache.limit = PS_CACHE_BYTES;
	if (info->workers > info->shards && info->shards > 0)
		filtering->cache.limit = PS_CACHE_BYTES / info->workers * info->shards;
}

static int
on_joined(struct ps_client *c, struct ps_bytes answer, struct ps_error *err)
{
	const struct ps_job_entry *entry = &c->session.view.job;
	struct ps_membership *member = &c->member;
	uint32_t job = ps_get_u32(&answer);

	member->info.place = ps_get_u32(&answer);
	member->info.part = ps_get_u32(&answer);
	member->info.parts = ps_get_u32(&answer);
	member->info.first_lane = ps_get_u32(&answer);
	member->info.started = ps_get_u8(&answer);
	if (!ps_bytes_done(&answer) ||
	    (job == entry->number && member->info.place >= entry->worker_count))
		return ps_fail(err, "malformed reply from the manager");
	member->job = job;
	member->joined_us = c->config.clock();
	ps_profiler_read_traffic(c, &member->bytes_sent, &member->bytes_received);
	for (int figure = PS_FIGURE_SAVED_BY_KEYS; figure < PS_FIGURES; figure++)
		member->figures[figure] = 0;
	start_filtering(c);
	c->router.staleness = 0;
	c->session.role = PS_ROLE_WORKER;
	ps_lanes_follow_view(c);
	return member->info.started ? ps_job_start(c, ps_bytes_of(NULL, 0), err) : 0;
}

static uint32_t
choose_filters(const struct ps_client *c, const struct ps_job_request *request)
{
	uint32_t filters = request->filters ? request->filters : c->config.filters;
	bool is_embedded = c->config.host->keep_state;

	if (!(filters & PS_FILTER_DEFAULT) || !request->whole_data)
		return filters;
	return filters | PS_FILTER_KKT | (is_embedded ? 0 : PS_FILTERS_LOSSLESS);
}

int
ps_job_join(struct ps_client *client, const struct ps_job_request *request, struct ps_error *err)
{
	const char *name = request->name;
	struct ps_bytes answer;

	if (name && (!*name || strlen(name) >= PS_LABEL_SIZE))
		return ps_fail_usage(err, "job name \"%s\": expected 1 to %d bytes", name,
		                     PS_LABEL_SIZE - 1);
	if (ps_client_await_manager(client, err) < 0 ||
	    check_state_dir(client, request->state, err) < 0 ||
	    ps_client_set_heartbeat(client, true, err) < 0)
		return -1;
	client->member.join_requested = true;
	client->member.info.filters = choose_filters(client, request);
	put_join_request(client, request);
	if (ps_client_call(client, &answer, err) < 0)
		return -1;
	return on_joined(client, answer, err);
}

const struct ps_job_info *
ps_job_info(struct ps_client *client)
{
	const struct ps_view *view = &client->session.view;
	struct ps_membership *member = &client->member;
	struct ps_job_info *info = &member->info;
	struct ps_bytes reply = ps_buffer_bytes(&client->session.sync_reply);

	if (view->job.number != member->job)
		return info;
	info->lanes = view->job.lane_count;
	info->workers = view->job.worker_count;
	info->leader = view->job.leader == member->info.place;
	info->stopping = view->job.phase == PS_PHASE_STOPPING;
	info->range_bits = view->range_bits;
	info->shards = 0;
	for (uint32_t id = 0; id < view->shard_count; id++)
		info->shards += view->shards[id].state == PS_MEMBER_UP ||
		                view->shards[id].state == PS_MEMBER_DRAINING;
	memset(info->totals, 0, sizeof info->totals);
	if (ps_get_u32(&reply) == member->job)
		ps_figures_get(&reply, info->totals);
	ps_profiler_update_figures(client);
	ps_figures_add(info->totals, member->figures);
	return info;
}

void
ps_job_figure(struct ps_client *client, enum ps_figure figure, double value)
{
	client->member.figures[figure] = value;
}

void
ps_job_hold_state(struct ps_client *client)
{
	client->member.lanes_hold_state = true;
}

double
ps_job_own_bytes(struct ps_client *client)
{
	const double *figures = client->member.figures;

	ps_profiler_update_figures(client);
	return figures[PS_FIGURE_BYTES_PUSHED] + figures[PS_FIGURE_BYTES_PULLED];
}

void
ps_job_record(struct ps_client *client, bool timeline)
{
	client->record.wanted = true;
	client->record.timeline = timeline;
	client->record.epoch_us = ps_date_us() - client->config.clock();
}

int
ps_job_gather(struct ps_client *client, struct ps_bytes mine, struct ps_bytes *all,
              struct ps_error *err)
{
	struct ps_buffer *call = ps_session_call(&client->session, PS_REQUEST_GATHER);

	ps_put_u32(call, ++client->member.round);
	ps_put_blob(call, mine.data, mine.size);
	return ps_client_call(client, all, err);
}

void
ps_job_set_inventory(struct ps_client *client, struct ps_bytes inventory)
{
	client->member.info.inventory = inventory;
}

int
ps_job_start(struct ps_client *client, struct ps_bytes model_config, struct ps_error *err)
{
	struct ps_membership *member = &client->member;
	struct ps_buffer *call = ps_session_call(&client->session, PS_REQUEST_START);
	struct ps_bytes answer;

	ps_put_blob(call, model_config.data, model_config.size);
	ps_put_blob(call, member->info.inventory.data, member->info.inventory.size);
	if (ps_client_call(client, &answer, err) < 0)
		return -1;
	ps_buffer_set(&member->model_config, answer.data, answer.size);
	answer = ps_buffer_bytes(&member->model_config);
	member->info.model_config = ps_get_blob(&answer);
	member->info.inventory = ps_get_blob(&answer);
	member->info.started = true;
	ps_job_info(client);
	return member->model_config.failed ? ps_fail_memory(err) : 0;
}

int
ps_job_check(struct ps_client *client, struct ps_error *err)
{
	return ps_client_poll(client, 0, client->net->now_us, err);
}

bool
ps_job_is_done(const struct ps_client *client)
{
	const struct ps_view *view = &client->session.view;
	uint32_t job = client->member.job;

	if (job && view->job.number == job)
		return view->job.phase == PS_PHASE_DONE;
	return job && view->job.number == job + 1 && !view->previous_failure.kind;
}

const char *
ps_job_checkpoint_failure(const struct ps_client *client)
{
	const struct ps_job_entry *job = &client->session.view.job;

	return job->number == client->member.job && job->checkpoint_failure[0]
	           ? job->checkpoint_failure
	           : NULL;
}

bool
ps_job_is_superseded(struct ps_client *client, bool is_last)
{
	const struct ps_job_entry *job = &client->session.view.job;
	struct ps_error ignored; /* without a manager, nobody else is told to write */

	ps_session_call(&client->session, PS_REQUEST_VIEW);
	ps_client_call_briefly(client, &ignored);
	return job->number != client->member.job || job->phase == PS_PHASE_DONE ||
	       (!is_last && job->leader != client->member.info.place);
}

int
ps_job_written(struct ps_client *client, struct ps_error *err)
{
	client->member.written = client->session.urgent = true;
	return ps_client_check(client, err);
}

int
ps_job_stop(struct ps_client *client, struct ps_error *err)
{
	ps_session_call(&client->session, PS_REQUEST_STOP);
	return ps_client_call(client, NULL, err);
}

static void
send_leave(struct ps_client *c, bool join_requested, const struct ps_error *failure)
{
	struct ps_buffer *call = ps_session_call(&c->session, PS_REQUEST_LEAVE);
	struct ps_error ignored = { 0 }; /* then the manager takes our silence for the same */

	ps_put_u32(call, c->config.rank);
	ps_put_u8(call, join_requested);
	ps_put_u8(call, !c->cut_off);
	ps_failure_put(call, failure ? failure : &ignored);
	ps_client_call_briefly(c, &ignored);
}

void
ps_job_leave(struct ps_client *client, const struct ps_error *failure)
{
	bool join_requested = client->member.join_requested;
	struct ps_error none;

	client->record.led_job = ps_job_info(client)->leader ? client->member.job : 0;
	/* Send a last report: the moments before a failure matter most. */
	if (client->record.wanted && client->member.job) {
		client->session.urgent = true;
		ps_session_tick(&client->session);
	}
	ps_profiler_free(&client->member.profiler);
	ps_lanes_drop(client);
	ps_buffer_free(&client->member.model_config);
	client->member = (struct ps_membership){ 0 };
	client->session.role = PS_ROLE_OBSERVER;
	client->router.filtering.filters = client->config.filters;
	if (!join_requested && !failure)
		return;
	send_leave(client, join_requested, failure);
	ps_client_set_heartbeat(client, false, &none);
	/* The manager knows a worker by its token, and in the next job this is another. */
	client->session.token = ps_position(client->session.token) | 1;
}
