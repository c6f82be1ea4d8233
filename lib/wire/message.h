/* The header and the codes of every message; formats/wire.md has the bodies. */
#ifndef PS_WIRE_MESSAGE_H
#define PS_WIRE_MESSAGE_H

#include "base/bytes.h"
#include "base/error.h"
#include "base/time.h"

enum {
	PS_PROTOCOL_VERSION = 2,
	PS_MAX_MESSAGE = 128 << 20, /* a longer one drops its link */
	PS_FULL_MESSAGE = 8 << 20,  /* a sender adds no further range past this */
};

/* How long a request may be parked before it is answered "not yet". */
#define PS_SHARD_PARK_US (200 * PS_MILLISECOND)
#define PS_REPLICAS_PARK_US (8 * PS_SECOND) /* for replicas alone: a repeat would wait anew */
#define PS_MANAGER_PARK_US (100 * PS_MILLISECOND)
#define PS_CROWDED_PARK_US (400 * PS_MILLISECOND) /* at the manager of a crowded cluster */

enum ps_message_type {
	PS_REPLY_OK = 1,
	PS_REPLY_ERROR,
	PS_REPLY_LATER,

	PS_ASK_PING = 16, /* to the manager */
	PS_ASK_SYNC,
	PS_ASK_TABLE,
	PS_ASK_NOTES,
	PS_ASK_JOIN,
	PS_ASK_GATHER,
	PS_ASK_START,
	PS_ASK_LEAVE,
	PS_ASK_STOP,
	PS_ASK_EXITED,
	PS_ASK_STATUS,
	PS_ASK_CLOSE,
	PS_ASK_HISTORY,
	PS_ASK_PUBLISH,
	PS_ASK_VIEW,
	PS_ASK_TASK = 31,

	PS_ASK_PUSH = 48, /* to a shard, in parts: one for each range */
	PS_ASK_PUT,
	PS_ASK_PULL,
	PS_ASK_SCAN,
	PS_ASK_STEP,
	PS_ASK_LANE,
	PS_ASK_VECTOR,

	PS_ASK_REPLICATE = 80, /* to a shard, whole */
	PS_ASK_COUNTERS,
	PS_ASK_FILTERED,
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

/* What PS_ASK_TABLE does. */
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

struct ps_header {
	uint8_t type;
	uint32_t waited_us; /* in a reply: how long it waited for other lanes */
	uint64_t cluster;   /* 0 until the sender has a view */
	uint64_t version;   /* of the sender's view */
};

/* Start a message in an empty buffer. */
void ps_header_put(struct ps_buffer *out, struct ps_header header);

/* Replace the header of a message that has one. */
void ps_header_patch(struct ps_buffer *message, struct ps_header header);

/* Refuses another protocol, another version of it, and a cluster other than this one. */
int ps_header_get(struct ps_bytes *in, uint64_t cluster, struct ps_header *header,
                  struct ps_error *err);

/* The same for a reply; an error reply fails with the peer's words. */
int ps_reply_get(struct ps_bytes *in, uint64_t cluster, struct ps_header *header,
                 struct ps_error *err);

/* Replace a buffer's contents with an error reply. */
void ps_error_reply(struct ps_buffer *out, const struct ps_error *error);

/* Fail unless a body was read whole. */
int ps_message_check(const struct ps_bytes *in, struct ps_error *err);

#endif
