#include "manager/daemon/term.h"

#include "base/time.h"
#include "base/util.h"
#include "wire/transport/leader.h"

enum {
	RENEWALS_PER_LEASE = 6
};

static void *
renew(void *argument)
{
	struct ps_term *t = argument;
	int64_t pause_us = t->seconds * PS_SECOND / RENEWALS_PER_LEASE;
	struct ps_error ignored;

	while (!ps_cancel_wait(&t->cancel, -1, ps_now_us() + pause_us)) {
		int64_t asked_us = ps_now_us(), before_us = t->valid_until_us;
		int renewed =
		    asked_us < before_us ? ps_etcd_renew(t->renewer, t->lease, &ignored) : 0;

		if (renewed == 0) {
			ps_term_invalidate(t);
			break;
		}
		if (renewed > 0) /* unless it was lost meanwhile */
			atomic_compare_exchange_strong(&t->valid_until_us, &before_us,
			                               asked_us + t->seconds * PS_SECOND);
	}
	return NULL;
}

static int
start_renewing(struct ps_term *t, struct ps_error *err)
{
	t->renewing = ps_cancel_init(&t->cancel, err) == 0 &&
	              ps_etcd_open(&t->renewer, t->cluster, PS_MAX(1, t->seconds / 3), &t->cancel,
	                           err) == 0 &&
	              ps_thread_start(&t->thread, renew, t, err) == 0;
	if (t->renewing)
		return 1;
	ps_etcd_free(t->renewer);
	ps_cancel_destroy(&t->cancel);
	return -1;
}

static int
campaign(struct ps_term *t, const char *address, struct ps_error *err)
{
	struct ps_etcd_put put = { .guards = { { PS_LEADER_NAME, 0 } },
		                   .name = PS_LEADER_NAME,
		                   .value = ps_bytes_of(address, strlen(address)) };
	int status;

	t->valid_until_us = ps_now_us() + t->seconds * PS_SECOND;
	if ((status = ps_etcd_grant(t->etcd, t->seconds, &t->lease, err)) < 0)
		return status;
	put.lease = t->lease;
	status = ps_etcd_put(t->etcd, &put, &t->revision, err);
	return status > 0 ? start_renewing(t, err) : status;
}

int
ps_term_begin(struct ps_term *term, const char *address, struct ps_error *err)
{
	struct ps_buffer leader = { 0 };
	int64_t revision;
	int status = ps_etcd_get(term->etcd, PS_LEADER_NAME, &leader, &revision, err);

	ps_buffer_free(&leader);
	return status == 0 ? campaign(term, address, err) : PS_MIN(status, 0);
}

bool
ps_term_is_valid(const struct ps_term *term)
{
	return ps_now_us() < term->valid_until_us;
}

void
ps_term_invalidate(struct ps_term *term)
{
	term->valid_until_us = 0;
}

void
ps_term_end(struct ps_term *term)
{
	struct ps_error ignored; /* the lease then ends by itself */

	if (term->renewing) {
		ps_cancel_raise(&term->cancel);
		pthread_join(term->thread, NULL);
		ps_etcd_free(term->renewer);
		ps_cancel_destroy(&term->cancel);
	}
	if (term->lease)
		ps_etcd_revoke(term->etcd, term->lease, &ignored);
	ps_term_invalidate(term);
	term->renewer = NULL;
	term->renewing = false;
	term->lease = 0;
}
