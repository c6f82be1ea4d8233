/*
 * Channels in shared memory, between two processes of one user on one host.  Each has a mailbox
 * for a request and one for its reply, and a Unix socket that wakes a sleeping reader and shows
 * that the peer has gone.  formats/wire.md has the bytes.
 */
#ifndef PS_WIRE_TRANSPORT_SHARED_MEMORY_H
#define PS_WIRE_TRANSPORT_SHARED_MEMORY_H

#include <poll.h>

#include "base/bytes.h"

enum {
	PS_MAX_SHARED_CHANNELS = 256,
	PS_MAX_SHARED_POLLS = PS_MAX_SHARED_CHANNELS + 1
};

struct ps_shared_channel;

/* Where a server takes channels.  Anyone can see the name, so the password admits a caller. */
struct ps_shared_offer {
	unsigned char name[16], password[16];
};

/* The channels of one net, as caller and as server.  Zero it to start. */
struct ps_shared_set {
	struct ps_shared_channel *channels[PS_MAX_SHARED_CHANNELS]; /* NULL where there is none */
	size_t end;
	bool is_listening;
	int listener;
	struct ps_shared_offer offer;
	int64_t sent_us; /* the last message */
};

void ps_shared_set_free(struct ps_shared_set *set);

/* Listen, and return what a caller needs; or NULL if no more channels can be had. */
const struct ps_shared_offer *ps_shared_listen(struct ps_shared_set *set);

/* Begin to open a channel, or return NULL. */
struct ps_shared_channel *ps_shared_connect(struct ps_shared_set *set,
                                            const struct ps_shared_offer *offer, void *owner);

/* A caller closes its channels.  A server's closes by itself, after its caller has gone and its
 * last request is answered.  NULL is allowed. */
void ps_shared_close(struct ps_shared_channel *channel);

/* Whether the server has taken the channel, and is still there.  NULL is allowed. */
bool ps_shared_is_open(const struct ps_shared_channel *channel);

/* What the caller gave; NULL at the server. */
void *ps_shared_owner(const struct ps_shared_channel *channel);

/* The two ends take turns.  A message that is built in this space is sent with no copy. */
struct ps_buffer ps_shared_space(struct ps_shared_channel *channel, size_t size);

/* One for which there is no memory is lost. */
void ps_shared_send(struct ps_shared_channel *channel, struct ps_bytes message);

/* Borrow the message that has come, if any, until the next send. */
bool ps_shared_receive(struct ps_shared_channel *channel, struct ps_bytes *message);

/* Wait up to timeout_us for a message, or for one of count other descriptors.  Behind those is
 * room for PS_MAX_SHARED_POLLS more. */
void ps_shared_wait(struct ps_shared_set *set, struct pollfd *polls, size_t count,
                    int64_t timeout_us);

#endif
