/* nanomsg's raw REQ and REP sockets, and its messages.  No call waits. */
#ifndef PS_WIRE_TRANSPORT_NANOMSG_H
#define PS_WIRE_TRANSPORT_NANOMSG_H

#include "wire/transport/net.h"

enum {
	PS_NN_GREETING = 8, /* bytes that go each way on a new connection */
	PS_NN_FRAMING = 16, /* and before each message: its length and its route */
};

/* Zero it to start.  One that is sent or freed is zero again. */
struct ps_nn_message {
	void *memory;
	unsigned char *body;
	size_t size;
};

/* Make an unset body in place of any other, or return NULL. */
unsigned char *ps_nn_allocate(struct ps_nn_message *message, size_t size, bool is_request);

/* The same, as an empty buffer. */
struct ps_buffer ps_nn_lend(struct ps_nn_message *message, size_t size, bool is_request);

/* Make a message with this body, which is not copied if it was built in *lent. */
void ps_nn_make(struct ps_nn_message *message, const struct ps_buffer *body,
                struct ps_nn_message *lent, bool is_request);

/* The body, aligned to 8 bytes: borrowed if it is so already, else copied. */
struct ps_buffer ps_nn_body(const struct ps_nn_message *message);
void ps_nn_free(struct ps_nn_message *message);

struct ps_nn_caller {
	int socket;
	int readable, writable; /* both are polled for POLLIN */
};

/* The process has so many other callers. */
int ps_nn_connect(struct ps_nn_caller *caller, const char *address, size_t others,
                  struct ps_error *err);
void ps_nn_hang_up(struct ps_nn_caller *caller);

/* A request cannot go until the connection is made. */
bool ps_nn_send_request(struct ps_nn_caller *caller, struct ps_nn_message *request);
bool ps_nn_receive_reply(struct ps_nn_caller *caller, struct ps_nn_message *reply);

struct ps_nn_server;

/* A port of 0 is replaced by a free one. */
int ps_nn_listen(struct ps_nn_server **out, char address[PS_ADDRESS_SIZE], struct ps_error *err);
void ps_nn_server_free(struct ps_nn_server *server);

/* -1 for NULL. */
int ps_nn_readable(const struct ps_nn_server *server);

/* The route is the way back, and a reply uses it up. */
bool ps_nn_receive_request(struct ps_nn_server *server, struct ps_nn_message *request,
                           struct ps_nn_message *route);
void ps_nn_send_reply(struct ps_nn_server *server, struct ps_nn_message *reply,
                      struct ps_nn_message *route);

/* How many more connections have been cut for an oversized message, or for another protocol. */
uint64_t ps_nn_count_drops(struct ps_nn_server *server, int64_t now_us);

#endif
