/*
 * A secure channel under the cluster's key, with no I/O.  The caller sends a hello and the
 * listener's acceptor a welcome.  They then share fresh session keys, and a count of requests that
 * gives each its nonce and shows a replay.  formats/wire.md has the bytes.
 */
#ifndef PS_WIRE_TRANSPORT_SECURE_CHANNEL_H
#define PS_WIRE_TRANSPORT_SECURE_CHANNEL_H

#include "wire/transport/net.h"
#include "wire/transport/secret.h"

/* The bytes that sealing adds. */
enum {
	PS_SEALED_REQUEST_EXTRA = 28,
	PS_SEALED_REPLY_EXTRA = 20
};

/* What seals, or opens, one message. */
struct ps_message_key {
	unsigned char bytes[PS_SECRET_SIZE];
	uint32_t count;
	uint8_t cipher;
};

/* The caller's end.  Zero it to start. */
struct ps_secure_channel {
	bool open;
	uint32_t id;
	uint64_t bytes;
	struct ps_message_key request, reply;
	/* Between the hello and the welcome. */
	unsigned char public_key[PS_SECRET_SIZE], private_key[PS_SECRET_SIZE],
	    hello_mac[PS_SECRET_SIZE];
};

enum ps_secure_result {
	PS_SECURE_INVALID,
	PS_SECURE_OPENED,
	PS_SECURE_REPLY,
	PS_SECURE_UNKNOWN, /* the acceptor does not know the channel, so say hello again */
	PS_SECURE_REFUSED  /* which anyone could have sent */
};

/* Whether the next request can go without a new hello. */
bool ps_secure_channel_usable(const struct ps_secure_channel *channel);

/* Start anew, with the hello for the listener at address in *out. */
void ps_secure_channel_hello(struct ps_secure_channel *channel, const struct ps_secret *secret,
                             const char *address, struct ps_buffer *out);

/* Write request.size + PS_SEALED_REQUEST_EXTRA bytes. */
void ps_secure_channel_seal(struct ps_secure_channel *channel, struct ps_bytes request,
                            unsigned char *out);

/* Take what came back.  A reply is put in *reply, and so is an error reply for a refusal. */
enum ps_secure_result ps_secure_channel_receive(struct ps_secure_channel *channel,
                                                const struct ps_secret *secret, struct ps_bytes in,
                                                struct ps_buffer *reply);
void ps_secure_channel_close(struct ps_secure_channel *channel);

/* The listener's end of all its channels.  Zero it, set the first three, and then open it. */
struct ps_acceptor {
	const struct ps_secret *secret; /* or NULL, to let plain messages in */
	bool local;                     /* a Unix socket, on which nobody can listen in */
	char name[PS_ADDRESS_SIZE];     /* the only address that callers may have meant, or "" */
	struct ps_accepted_channel *channels;
	uint32_t next_id;
};

enum ps_acceptor_result {
	PS_ACCEPTOR_REQUEST, /* *out is the request, and *key is for its reply */
	PS_ACCEPTOR_PLAIN,   /* there is no key, and what came is the request */
	PS_ACCEPTOR_OPENED,  /* *out is the answer to send */
	PS_ACCEPTOR_REFUSED  /* likewise */
};

int ps_acceptor_open(struct ps_acceptor *acceptor, struct ps_error *err);
void ps_acceptor_close(struct ps_acceptor *acceptor);
enum ps_acceptor_result ps_acceptor_receive(struct ps_acceptor *acceptor, struct ps_bytes in,
                                            struct ps_buffer *out, struct ps_message_key *key);

/* Write reply.size + PS_SEALED_REPLY_EXTRA bytes, and use the key up. */
void ps_acceptor_seal(struct ps_message_key *key, struct ps_bytes reply, unsigned char *out);

#endif
