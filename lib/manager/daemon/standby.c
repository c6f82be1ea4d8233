/* A manager among several: it stands by, leads while its lease lasts, and stands by again. */
#include <poll.h>

#include "base/time.h"
#include "base/util.h"
#include "manager/daemon/fence.h"
#include "manager/daemon/server.h"
#include "wire/transport/sockets.h"

#define START_US (30 * PS_SECOND)
#define LAPSE_US (2 * PS_SECOND) /* that etcd may take beyond a lease's time to end it */

enum {
	POLL_MS = 200,
	DEFAULT_LEASE_S = 3
};

struct standby {
	struct ps_disk disk; /* the core's: its state is in etcd, its checkpoints behind a fence */
	struct ps_server *server;
	struct ps_term term;
	struct ps_etcd_store store;
	struct ps_fence fence;
	struct ps_buffer state; /* as it was when the term began; empty for none */
	char listen[PS_ADDRESS_SIZE];
	bool fresh, announced;
};

static int
write_file(struct ps_disk *disk, const char *path, struct ps_bytes data, bool sync,
           struct ps_error *err)
{
	struct standby *sb = (struct standby *)disk;

	(void)sync;
	return ps_is_etcd(path) ? ps_etcd_store_write(&sb->store, data, err)
	                        : ps_fence_write(&sb->fence, path, data, err);
}

static int
read_file(struct ps_disk *disk, const char *path, struct ps_buffer *out, struct ps_error *err)
{
	const struct ps_buffer *state = &((struct standby *)disk)->state;

	if (!ps_is_etcd(path))
		return ps_local_disk()->read(ps_local_disk(), path, out, err);
	ps_buffer_set(out, state->data, state->size);
	return out->failed ? ps_fail_memory(err) : state->size > 0;
}

static void
prune_folder(struct ps_disk *disk, const char *folder, ps_keep_fn *keep, void *context)
{
	ps_fence_prune(&((struct standby *)disk)->fence, folder, keep, context);
}

static int
read_state(struct standby *sb, struct ps_error *err)
{
	ps_buffer_clear(&sb->state);
	return ps_etcd_store_read(&sb->store, sb->fresh ? NULL : &sb->state, err);
}

/* A wrong address or key should show now, and not when the leader fails. */
static int
try_etcd(struct standby *sb, struct ps_error *err)
{
	int64_t timeout_us, started_us = ps_now_us();
	int status;

	if (ps_start_timeout(START_US, &timeout_us, err) < 0)
		return -1;
	while ((status = read_state(sb, err)) == PS_AGAIN &&
	       ps_now_us() - started_us < timeout_us) {
		if (*sb->server->options->quit)
			return 0;
		poll(NULL, 0, POLL_MS);
	}
	return status < 0 ? -1 : 0;
}

static int
announce_once(struct standby *sb, struct ps_error *err)
{
	if (sb->announced)
		return 0;
	sb->announced = true;
	return ps_server_announce(sb->server, sb->term.cluster, err);
}

/* Return as ps_term_begin does. */
static int
try_to_lead(struct standby *sb, struct ps_error *err)
{
	int status = ps_term_begin(&sb->term, sb->server->address, err);

	if (status <= 0 || (status = read_state(sb, err)) < 0) {
		ps_term_end(&sb->term);
		return status;
	}
	return 1;
}

/* Return 1 to lead, or 0 when told to quit. */
static int
stand_by(struct standby *sb, struct ps_error *err)
{
	int64_t lapsed_us = ps_now_us() + sb->term.seconds * PS_SECOND + LAPSE_US;

	for (int before = 1; !*sb->server->options->quit; poll(NULL, 0, POLL_MS)) {
		int status = try_to_lead(sb, err);

		if (status > 0 || status == -1)
			return status;
		if (sb->fresh && ps_now_us() < lapsed_us)
			continue;
		if (sb->fresh)
			return status ? -1
			              : ps_fail(err, "%s is in use by another manager",
			                        sb->term.cluster);
		if (status != before)
			sb->server->options->notice(status ? "waiting: %s" : "standing by",
			                            err->text);
		before = status;
		if (status == 0 && announce_once(sb, err) < 0)
			return -1;
	}
	return 0;
}

/* Return 1 if the term has ended before the cluster. */
static int
lead(struct standby *sb, struct ps_error *err)
{
	struct ps_server *s = sb->server;
	struct ps_manager_config config = ps_server_config(s);
	const char *state;

	if (sb->announced && ps_manager_state_is_closed(&sb->state))
		return 0;
	config.state_file = sb->term.cluster;
	config.fresh = sb->fresh;
	config.disk = &sb->disk;
	if (ps_manager_new(&s->manager, s->net, &config, err) < 0)
		return -1;
	sb->fresh = false;
	state = ps_manager_view(s->manager)->state;
	if (*state && ps_fence_create(&sb->fence, state, sb->term.revision, err) < 0)
		s->options->notice("checkpoints will fail: %s", err->text);
	/* The write shows that no successor came while the fence was being made. */
	if (ps_manager_save(s->manager, err) < 0)
		return -1;
	if (sb->announced)
		s->options->notice("leading, at %s", s->address);
	if (announce_once(sb, err) < 0 || ps_server_run(s, &sb->term, err) < 0)
		return -1;
	return !*s->options->quit && !ps_manager_view(s->manager)->closing;
}

/* Each term has a new socket, so that no request to one reaches the next.  Return as lead does. */
static int
serve_one_term(struct standby *sb, struct ps_error *err)
{
	struct ps_server *s = sb->server;
	int result;

	PS_SET_TEXT(s->address, sb->listen);
	if (ps_sockets_open(&s->net, &s->contact, err) < 0 || ps_server_listen(s, err) < 0)
		return -1;
	if ((result = stand_by(sb, err)) <= 0)
		return result;
	result = lead(sb, err);
	if (result < 0 && !ps_term_is_valid(&sb->term))
		result = 1;
	if (result > 0)
		s->options->notice("no longer leading: its lease has ended");
	ps_server_stop(s);
	ps_fence_remove(&sb->fence);
	ps_term_end(&sb->term);
	return result;
}

static int
choose_address(struct standby *sb, struct ps_error *err)
{
	const struct ps_server *s = sb->server;

	if (!s->options->listen)
		return ps_address_towards(ps_etcd_member(sb->term.etcd), sb->listen, err);
	if (ps_address_path(s->address))
		return ps_fail_usage(err, "--listen %s: a cluster in etcd listens on TCP",
		                     s->address);
	PS_SET_TEXT(sb->listen, s->address);
	return 0;
}

int
ps_server_run_with_etcd(struct ps_server *s, struct ps_error *err)
{
	struct standby sb = {
		.disk = { .write = write_file,
		          .sync = ps_local_disk()->sync,
		          .read = read_file,
		          .prune = prune_folder },
		.server = s,
		.term = { .cluster = s->cluster.place,
		          .seconds = s->options->lease ? s->options->lease : DEFAULT_LEASE_S },
		.store = { .term = &sb.term,
		           .secret = s->contact.has_key ? &s->contact.secret : NULL },
		.fresh = s->options->fresh,
	};
	int result = -1;

	if (ps_etcd_open(&sb.term.etcd, sb.term.cluster, sb.term.seconds * 2 / 3, NULL, err) == 0 &&
	    try_etcd(&sb, err) == 0 && choose_address(&sb, err) == 0)
		do
			result = serve_one_term(&sb, err);
		while (result > 0);
	ps_etcd_free(sb.term.etcd);
	ps_buffer_free(&sb.state);
	return result;
}
