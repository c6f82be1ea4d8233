/* A small cluster of the real cores in one thread, whose messages and files can be corrupted. */
#ifndef FUZZ_FAKE_CLUSTER_H
#define FUZZ_FAKE_CLUSTER_H

#include "../sim/sim.h"
#include "fuzz.h"

/* What is corrupted: the messages that reach one kind of node, or one kind of file. */
enum target {
	TO_SHARD,
	TO_MANAGER,
	TO_CLIENT,
	CHECKPOINT,
	MANAGER_STATE
};

/* spoil.c */

/* edits is borrowed. */
void corrupt_begin(enum target target, struct ps_bytes edits);

/* Make the edits that fall to this message.  Return how often it is to be delivered. */
unsigned corrupt_message(enum target receiver, struct ps_buffer *message);

/* Make the edits that fall to these files of the simulated disk, and fix their checksums. */
void corrupt_files(enum target kind, const char *folder);

/* stage.c */
#define STATE_FOLDER "state"

struct ps_client *cluster_open(uint32_t filters);
void cluster_close(void);
int cluster_restart_manager(struct ps_error *err);
void cluster_drain_shard(void);

/* Let some time pass. */
int cluster_idle(struct ps_error *err);

#endif
