#include "wire/session.h"

#include "base/util.h"

static void
update_view(struct ps_session *s, struct ps_bytes *in)
{
	struct ps_bytes encoded = ps_get_blob(in);
	struct ps_view view;

	if (encoded.size == 0)
		return;
	ps_view_get(&encoded, &view);
	in->failed |= encoded.failed;
	if (view.version <= s->view.version) {
		ps_view_free(&view);
		return;
	}
	ps_view_free(&s->view);
	s->view = view;
	if (s->on_view)
		s->on_view(s->owner);
}

/* Return the reply's type, with its body in *body; or -1. */
static int
read_reply(struct ps_session *s, struct ps_bytes in, struct ps_buffer *body, struct ps_error *err)
{
	struct ps_message_header header;

	if (ps_reply_get(&in, s->view.cluster, &header, err) < 0) {
		s->is_expelled = header.cluster == s->view.cluster;
		return -1;
	}
	s->heard_us = s->net->now_us;
	s->may_be_down = false;
	update_view(s, &in);
	if (in.failed)
		return ps_fail(err, "malformed reply from the manager");
	if (body == &s->sync_reply && header.version < s->view.version)
		return header.type; /* overtaken on the other link */
	if (body == &s->answer)
		s->answer_version = header.version;
	ps_buffer_set(body, in.data + in.at, in.size - in.at);
	return body->failed ? ps_fail_memory(err) : header.type;
}

static void
on_call_reply(struct ps_session *s, struct ps_bytes in)
{
	int type = read_reply(s, in, &s->answer, &s->call_error);

	if (type == PS_REPLY_LATER) {
		in = ps_buffer_bytes(&s->answer);
		ps_failure_get(&in, &s->call_error);
	} else {
		s->call_state = type < 0 ? PS_CALL_REFUSED : PS_CALL_ANSWERED;
	}
}

static void
on_reply(struct ps_link *link, struct ps_bytes in)
{
	struct ps_session *s = link->owner;

	if (link == &s->rpc && s->rpc_has_call)
		on_call_reply(s, in);
	else if (read_reply(s, in, &s->sync_reply, &s->refusal) < 0)
		ps_error_place(&s->refusal, "manager at %s", link->address);
}

void
ps_session_init(struct ps_session *s, struct ps_net *net, const char *manager, uint64_t token)
{
	*s = (struct ps_session){ .net = net, .token = token, .heard_us = net->now_us };
	s->watch = (struct ps_link){ .on_reply = on_reply, .owner = s };
	PS_SET_TEXT(s->watch.address, manager);
	s->rpc = s->watch;
}

void
ps_session_free(struct ps_session *s)
{
	ps_link_close(s->net, &s->watch);
	ps_link_close(s->net, &s->rpc);
	ps_view_free(&s->view);
	ps_buffer_free(&s->sync_reply);
	ps_buffer_free(&s->call);
	ps_buffer_free(&s->answer);
}

struct ps_message_header
ps_session_header(const struct ps_session *s, enum ps_message_type type)
{
	return (struct ps_message_header){ .type = type,
		                           .cluster = s->view.cluster,
		                           .version = s->view.version };
}

static void
send_report(struct ps_session *s, struct ps_link *link)
{
	struct ps_buffer message = { 0 };

	ps_header_put(&message, ps_session_header(s, PS_REQUEST_SYNC));
	ps_put_u64(&message, s->token);
	ps_put_u64(&message, ++s->reports);
	ps_put_u8(&message, link == &s->watch); /* may be parked until the view changes */
	ps_put_u8(&message, s->role);
	if (s->role == PS_ROLE_SHARD || s->role == PS_ROLE_WORKER)
		s->report(s->owner, &message);
	s->urgent = false;
	ps_link_send(s->net, link, &message);
}

static void
send_call(struct ps_session *s)
{
	struct ps_buffer message = { 0 };

	ps_header_put(&message, ps_session_header(s, s->call.data[0]));
	ps_put_u64(&message, s->token);
	ps_put(&message, s->call.data + 1, s->call.size - 1);
	ps_link_send(s->net, &s->rpc, &message);
}

int64_t
ps_session_tick(struct ps_session *s)
{
	int64_t next_us = PS_NEVER;

	if (s->call_state == PS_CALL_PENDING && s->call.failed) {
		(void)ps_fail_memory(&s->call_error);
		s->call_state = PS_CALL_REFUSED;
	}
	if (s->refusal.kind)
		return next_us;
	s->may_be_down |= ps_link_expire(s->net, &s->watch, &next_us);
	ps_link_expire(s->net, &s->rpc, &next_us);
	ps_link_limit_backoff(&s->watch, s->view.version > 0, ps_view_is_large(&s->view));
	ps_link_limit_backoff(&s->rpc, s->view.version > 0 && s->may_be_down,
	                      ps_view_is_large(&s->view));
	if (!s->watch.busy)
		send_report(s, &s->watch);
	if (!s->rpc.busy && (s->urgent || s->call_state == PS_CALL_PENDING)) {
		s->rpc_has_call = !s->urgent;
		if (s->urgent)
			send_report(s, &s->rpc);
		else
			send_call(s);
	}
	return PS_MIN(next_us, s->watch.due_us);
}

void
ps_session_cancel(struct ps_session *s)
{
	if (s->rpc_has_call && s->rpc.busy)
		ps_link_close(s->net, &s->rpc);
	s->call_state = PS_CALL_IDLE;
}

struct ps_buffer *
ps_session_call(struct ps_session *s, enum ps_message_type type)
{
	ps_session_cancel(s);
	s->call_state = PS_CALL_PENDING;
	s->call_error.kind = 0;
	ps_buffer_clear(&s->call);
	ps_put_u8(&s->call, type);
	return &s->call;
}
