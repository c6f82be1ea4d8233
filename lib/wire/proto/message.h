/* The header and the codes of every message; formats/wire.md has the bodies. */
#ifndef PS_WIRE_PROTO_MESSAGE_H
#define PS_WIRE_PROTO_MESSAGE_H

#include "base/time.h"
#include "wire/proto/coder.h"

enum {
	PS_PROTOCOL_VERSION = 2,
	PS_ADDRESS_SIZE = 128,
	PS_MAX_MESSAGE = 128 << 20, /* a longer one drops its link */
	PS_FULL_MESSAGE = 8 << 20,  /* a sender adds no further range past this */
};

/* How long a request may be parked before it is answered "not yet". */
#define PS_SHARD_PARK_US (200 * PS_MILLISECOND)
#define PS_REPLICAS_PARK_US (8 * PS_SECOND)    /* for replicas alone: a repeat would wait anew */
#define PS_HEARTBEAT_US (200 * PS_MILLISECOND) /* unless the manager asks for less */
#define PS_MANAGER_PARK_US (100 * PS_MILLISECOND)
#define PS_LARGE_CLUSTER_PARK_US (400 * PS_MILLISECOND) /* at the manager of a large cluster */

enum ps_message_type {
	PS_REPLY_OK = 1,
	PS_REPLY_ERROR,
	PS_REPLY_LATER,

	PS_REQUEST_PING = 16, /* to the manager */
	PS_REQUEST_SYNC,
	PS_REQUEST_TABLE,
	PS_REQUEST_MODEL_CONFIG,
	PS_REQUEST_JOIN,
	PS_REQUEST_GATHER,
	PS_REQUEST_START,
	PS_REQUEST_LEAVE,
	PS_REQUEST_STOP,
	PS_REQUEST_EXITED,
	PS_REQUEST_STATUS,
	PS_REQUEST_CLOSE,
	PS_REQUEST_HISTORY,
	PS_REQUEST_PUBLISH,
	PS_REQUEST_VIEW,
	PS_REQUEST_TASK = 31,

	PS_REQUEST_PUSH = 48, /* to a shard, in parts: one for each range */
	PS_REQUEST_PUT,
	PS_REQUEST_PULL,
	PS_REQUEST_SCAN,
	PS_REQUEST_STEP,
	PS_REQUEST_LANE,
	PS_REQUEST_VECTOR,

	PS_REQUEST_REPLICATE = 80, /* to a shard, whole */
	PS_REQUEST_COUNTERS,
	PS_REQUEST_FILTERED,
	PS_REQUEST_SHARE, /* which its transport answers */
};

/* What became of one part of a request. */
enum ps_outcome {
	PS_PART_DONE,
	PS_PART_NOT_YET,  /* another lane is behind; the push need not be sent again */
	PS_PART_AGAIN,    /* the range is elsewhere or busy, or its replicas have not answered */
	PS_PART_RESEND,   /* what the part left out is not held here */
	PS_PART_BEHIND,   /* another worker has run this lane further */
	PS_PART_FULL,     /* new keys, and the shard is past its memory limit */
	PS_PART_NO_TABLE, /* the table was dropped or replaced */
};

/* What PS_REQUEST_TABLE does. */
enum ps_table_mode {
	PS_TABLE_FIND,
	PS_TABLE_DEFINE,
	PS_TABLE_STAGE, /* define it for the sender or its job alone, until it is published */
	PS_TABLE_DROP   /* the table whose id is given, if it is still there */
};

enum ps_role {
	PS_ROLE_OBSERVER,
	PS_ROLE_SHARD,
	PS_ROLE_WORKER,
	PS_ROLE_WATCHER /* an observer that stays until the cluster closes */
};

struct ps_message_header {
	uint8_t type;
	uint32_t waited_us; /* in a reply: how long it waited for other lanes */
	uint64_t cluster;   /* 0 until the sender has a view */
	uint64_t version;   /* of the sender's view */
};

/* Start a message in an empty buffer. */
void ps_header_put(struct ps_buffer *out, struct ps_message_header header);

/* Replace the header of a message that has one. */
void ps_header_patch(struct ps_buffer *message, struct ps_message_header header);

/* Refuses another protocol, another version of it, and a cluster other than this one. */
int ps_header_get(struct ps_bytes *in, uint64_t cluster, struct ps_message_header *header,
                  struct ps_error *err);

/* The same for a reply; an error reply fails with the peer's text. */
int ps_reply_get(struct ps_bytes *in, uint64_t cluster, struct ps_message_header *header,
                 struct ps_error *err);

/* Replace a buffer's contents with an error reply. */
void ps_error_reply(struct ps_buffer *out, const struct ps_error *error);

/* An error that may be absent, as kind 0. */
void ps_failure_put(struct ps_buffer *out, const struct ps_error *failure);
void ps_failure_get(struct ps_bytes *in, struct ps_error *failure);
void ps_failure_code(struct ps_coder c, struct ps_error *failure);

/* Fail unless a body was read whole. */
int ps_message_check(const struct ps_bytes *in, struct ps_error *err);

#endif
