#include "shard/serve.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/hash.h"
#include "base/thread.h"
#include "base/util.h"
#include "shard/shard.h"
#include "store/rule/custom.h"
#include "wire/heartbeat.h"
#include "wire/transport/address.h"
#include "wire/transport/sockets.h"

#define START_US (30 * PS_SECOND)
#define STUCK_US (3 * PS_SECOND)
#define LINGER_US (50 * PS_MILLISECOND)
#define MAX_DEFAULT_THREADS 8U

struct server {
	const struct ps_shard_options *options;
	struct ps_contact contact;
	char manager[PS_ADDRESS_SIZE], address[PS_ADDRESS_SIZE]; /* the former, at the start */
	int64_t start_timeout_us, moving_us;
	bool joined, is_isolated;
	struct ps_net *net;
	struct ps_shard *shard;
	struct ps_heartbeat *heartbeat;
};

uint64_t
ps_shard_default_memory_limit(void)
{
	uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

	return PS_MIN(bytes, ps_cgroup_limits()->memory_bytes) / 4 * 3;
}

unsigned
ps_shard_default_threads(void)
{
	return PS_MIN(ps_default_threads(), MAX_DEFAULT_THREADS);
}

static int
choose_address(struct server *s, struct ps_error *err)
{
	char beside[PS_ADDRESS_SIZE + 16];

	ps_contact_locate(&s->contact, s->contact.manager, s->manager);
	if (s->options->listen && ps_address_path(s->options->listen) &&
	    !ps_address_path(s->contact.manager))
		return ps_fail_usage(err, "--listen %s: a cluster on TCP uses no Unix socket",
		                     s->options->listen);
	if (s->options->listen)
		return ps_address_resolve(s->options->listen, s->address, err);
	if (!ps_address_path(s->contact.manager))
		return ps_address_towards(s->manager, s->address, err);
	snprintf(beside, sizeof beside, "%s.%d", s->contact.manager, (int)getpid());
	return ps_address_resolve(beside, s->address, err);
}

/* Beside an ipc manager there may be no folder to listen in until the manager has made it. */
static int
listen_when_possible(struct server *s, struct ps_error *err)
{
	int64_t deadline_us = ps_now_us() + s->start_timeout_us;
	const char *path = s->options->listen ? NULL : ps_address_path(s->contact.manager);

	while (path && access(path, F_OK) < 0 && !*s->options->quit && !*s->options->drain)
		if (!ps_retry_until(deadline_us))
			return ps_fail(err, "no manager answers at %s", s->contact.manager);
	return ps_sockets_listen(s->net, s->address, err);
}

/* Shards that listen on different addresses of one machine count as different hosts. */
static uint64_t
host_of(const char *address)
{
	return ps_address_path(address)
	           ? 0
	           : ps_hash(address, (size_t)(strrchr(address, ':') - address), 0);
}

static int
start(struct server *s, struct ps_error *err)
{
	const struct ps_shard_options *options = s->options;
	struct ps_shard_config config = {
		.manager = s->contact.manager,
		.address = s->address,
		.token = ps_unique(),
		.pid = (uint32_t)getpid(),
		.id = options->id,
		.memory_limit =
		    options->memory_limit ? options->memory_limit : ps_shard_default_memory_limit(),
		.disk = ps_local_disk(),
		.clock = ps_now_us,
		.put_offers = ps_offers_put,
	};

	for (size_t i = 0; i < options->libraries.count; i++)
		if (ps_custom_load(options->libraries.paths[i], err) < 0)
			return -1;
	if (ps_start_timeout(START_US, &s->start_timeout_us, err) < 0 ||
	    ps_contact_open(&s->contact, options->cluster, s->start_timeout_us, err) < 0 ||
	    choose_address(s, err) < 0 || ps_sockets_open(&s->net, &s->contact, err) < 0 ||
	    listen_when_possible(s, err) < 0 ||
	    ps_address_advertise(s->address, s->manager, err) < 0)
		return -1;
	ps_sockets_require_address(s->net, s->address);
	ps_process_pool_set_size(options->threads ? options->threads : ps_shard_default_threads());
	config.pool = ps_process_pool();
	config.host = host_of(s->address);
	s->shard = ps_shard_new(s->net, &config);
	if (!s->shard)
		return ps_fail_memory(err);
	return ps_heartbeat_start(&s->heartbeat, &s->contact, config.token, err);
}

/* Return 1 to go on, 0 to end well. */
static int
check_health(struct server *s, struct ps_error *err)
{
	struct ps_shard_health health = ps_shard_health(s->shard);

	if (health.failure) {
		*err = *health.failure;
		return -1;
	}
	if (health.joined && !s->joined)
		s->options->joined(s->address);
	s->joined = health.joined;
	if (health.finished || *s->options->quit || (*s->options->drain && !s->joined))
		return 0;
	if (s->joined ? health.is_abandoned : health.isolated_us > s->start_timeout_us)
		return ps_fail(err, "no manager answers at %s", s->contact.manager);
	if (health.isolated_us > PS_ISOLATED_US && s->joined && !s->is_isolated)
		s->options->notice("the manager is gone; keeping the tables until it returns");
	s->is_isolated = health.isolated_us > PS_ISOLATED_US;
	if (!health.drain_stuck)
		s->moving_us = s->net->now_us;
	if (s->net->now_us - s->moving_us > STUCK_US)
		return ps_fail(err,
		               "shard %u cannot drain: no other shard is up to take its %u ranges",
		               health.id, health.ranges);
	if (*s->options->drain)
		ps_shard_drain(s->shard);
	return 1;
}

/* The manager of a closing cluster waits for our last report, which hanging up would discard. */
static void
linger(struct server *s)
{
	int64_t until_us = s->net->now_us + LINGER_US;
	struct ps_error ignored;

	while (!*s->options->quit && s->net->now_us < until_us)
		s->net->poll(s->net, until_us - s->net->now_us, &ignored);
}

int
ps_shard_serve(const struct ps_shard_options *options, struct ps_error *err)
{
	struct server s = { .options = options, .contact.insecure = options->insecure };
	int result = start(&s, err);

	while (result >= 0 && (result = check_health(&s, err)) > 0)
		result = s.net->poll(s.net, PS_MANAGER_PARK_US, err);
	if (result == 0)
		linger(&s);
	ps_heartbeat_stop(s.heartbeat);
	ps_shard_free(s.shard);
	if (s.net)
		s.net->free(s.net);
	ps_contact_close(&s.contact);
	return result;
}
