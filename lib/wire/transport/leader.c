#include "wire/transport/leader.h"

#include <poll.h>
#include <stdlib.h>

#include "base/thread.h"
#include "base/util.h"
#include "io/etcd/etcd.h"
#include "wire/transport/address.h"

enum {
	TIMEOUT_S = 2,
	FIRST_POLL_MS = 50,
	POLL_MS = 250,
	POLLS_PER_RECHECK = 4 /* enough to last until the next request is overdue */
};

struct ps_leader {
	struct ps_etcd *etcd;
	struct ps_cancel cancel;
	pthread_t thread;
	bool following;
	atomic_int polls_left;
	pthread_mutex_t lock; /* for the rest */
	char address[PS_ADDRESS_SIZE];
	unsigned changes;
};

static int
set_address(struct ps_leader *l, struct ps_buffer *value, struct ps_error *err)
{
	char address[PS_ADDRESS_SIZE];

	ps_put_u8(value, '\0');
	if (value->failed)
		return ps_fail_memory(err);
	if (strncmp((char *)value->data, "tcp://", 6) != 0 ||
	    ps_address_resolve((char *)value->data, address, err) < 0)
		return ps_fail(err, "etcd has \"%.80s\" for the leader, which is no address",
		               (char *)value->data);
	pthread_mutex_lock(&l->lock);
	l->changes += l->address[0] && strcmp(address, l->address) != 0;
	PS_SET_TEXT(l->address, address);
	pthread_mutex_unlock(&l->lock);
	return 1;
}

static int
read_leader(struct ps_leader *l, struct ps_error *err)
{
	struct ps_buffer value = { 0 };
	int64_t revision;
	int found = ps_etcd_get(l->etcd, PS_LEADER_NAME, &value, &revision, err);

	if (found > 0)
		found = set_address(l, &value, err);
	ps_buffer_free(&value);
	return found;
}

static void *
follow(void *argument)
{
	struct ps_leader *l = argument;
	struct ps_error ignored; /* the caller reports the manager's silence */

	while (!ps_cancel_wait(&l->cancel, -1, ps_now_us() + POLL_MS * PS_MILLISECOND)) {
		if (l->polls_left > 0) {
			l->polls_left--;
			read_leader(l, &ignored);
		}
	}
	return NULL;
}

static int
await_leader(struct ps_leader *l, const char *cluster, int64_t timeout_us, struct ps_error *err)
{
	int64_t deadline_us = ps_now_us() + timeout_us;

	for (int pause_ms = FIRST_POLL_MS;; pause_ms = PS_MIN(2 * pause_ms, POLL_MS)) {
		int found = read_leader(l, err);

		if (found > 0)
			return 0;
		if (found == -1)
			return -1;
		if (ps_now_us() >= deadline_us)
			return found ? -1 : ps_fail(err, "no manager leads at %s", cluster);
		poll(NULL, 0, pause_ms);
	}
}

int
ps_leader_find(struct ps_leader **out, const char *cluster, int64_t timeout_us,
               struct ps_error *err)
{
	struct ps_leader *l = calloc(1, sizeof *l);

	*out = NULL;
	if (!l)
		return ps_fail_memory(err);
	pthread_mutex_init(&l->lock, NULL);
	if (ps_cancel_init(&l->cancel, err) < 0 ||
	    ps_etcd_open(&l->etcd, cluster, TIMEOUT_S, &l->cancel, err) < 0 ||
	    await_leader(l, cluster, timeout_us, err) < 0 ||
	    ps_thread_start(&l->thread, follow, l, err) < 0) {
		ps_leader_free(l);
		return -1;
	}
	l->following = true;
	*out = l;
	return 0;
}

void
ps_leader_free(struct ps_leader *leader)
{
	if (!leader)
		return;
	if (leader->following) {
		ps_cancel_raise(&leader->cancel);
		pthread_join(leader->thread, NULL);
	}
	ps_etcd_free(leader->etcd);
	ps_cancel_destroy(&leader->cancel);
	pthread_mutex_destroy(&leader->lock);
	free(leader);
}

unsigned
ps_leader_address(struct ps_leader *leader, char address[PS_ADDRESS_SIZE])
{
	unsigned changes;

	pthread_mutex_lock(&leader->lock);
	memcpy(address, leader->address, PS_ADDRESS_SIZE);
	changes = leader->changes;
	pthread_mutex_unlock(&leader->lock);
	return changes;
}

void
ps_leader_recheck(struct ps_leader *leader)
{
	leader->polls_left = POLLS_PER_RECHECK;
}
