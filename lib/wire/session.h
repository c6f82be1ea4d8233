/*
 * A shard's or a client's session with the manager.  It keeps the view fresh, and
 * repeats its owner's whole report, so a lost message or a restarted manager needs no repair.
 */
#ifndef PS_WIRE_SESSION_H
#define PS_WIRE_SESSION_H

#include "wire/proto/view.h"
#include "wire/transport/net.h"

enum ps_call_state {
	PS_CALL_IDLE,
	PS_CALL_PENDING,
	PS_CALL_ANSWERED,
	PS_CALL_REFUSED
};

struct ps_session {
	/* The owner sets these after ps_session_init. */
	void *owner;
	enum ps_role role;
	void (*report)(void *owner, struct ps_buffer *out);
	void (*on_view)(void *owner);
	bool urgent; /* the report has changed: send it now */

	struct ps_net *net;
	uint64_t token; /* unique to this process */
	struct ps_view view;
	int64_t heard_us;
	bool may_be_down; /* the watch has expired since; if not, a late answer is only slow */
	struct ps_buffer sync_reply; /* the body of the last answer to a report */
	struct ps_error refusal;     /* kind 0, or why the manager will not talk to us */
	bool is_expelled;            /* the refusal is from our own manager, or its successor */

	enum ps_call_state call_state;
	struct ps_buffer call, answer;
	uint64_t answer_version;    /* of the view that the answer came with; ours may be newer */
	struct ps_error call_error; /* when refused; while pending, what it waits for */

	struct ps_link watch, rpc; /* a long poll for the view; calls and urgent reports */
	bool rpc_has_call;
	uint64_t reports;
};

void ps_session_init(struct ps_session *s, struct ps_net *net, const char *manager, uint64_t token);
void ps_session_free(struct ps_session *s);

/* Send what is due; return when to be called again. */
int64_t ps_session_tick(struct ps_session *s);

/* A header that carries the session's view. */
struct ps_message_header ps_session_header(const struct ps_session *s, enum ps_message_type type);

/* Begin a call, dropping any other, and return the buffer for its body.  It is repeated until
 * call_state says that it was answered or refused. */
struct ps_buffer *ps_session_call(struct ps_session *s, enum ps_message_type type);
void ps_session_cancel(struct ps_session *s);

#endif
