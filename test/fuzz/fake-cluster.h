/* A small cluster of the real cores in one thread, whose messages and files can be spoiled. */
#ifndef FUZZ_STAGE_H
#define FUZZ_STAGE_H

#include "../sim/sim.h"
#include "fuzz.h"

/* What is spoiled: the messages that reach one kind of node, or one kind of file. */
enum victim {
	TO_SHARD,
	TO_MANAGER,
	TO_CLIENT,
	CHECKPOINT,
	MANAGER_STATE
};

/* spoil.c */

/* edits is borrowed. */
void spoil_begin(enum victim victim, struct ps_bytes edits);

/* Make the edits that fall to this message.  Return how often it is to be delivered. */
unsigned spoil_message(enum victim receiver, struct ps_buffer *message);

/* Make the edits that fall to these files of the simulated disk, and mend their checksums. */
void spoil_files(enum victim kind, const char *folder);

/* stage.c */
#define STATE_FOLDER "state"

struct ps_client *stage_open(uint32_t filters);
void stage_close(void);
int stage_restart_manager(struct ps_error *err);
void stage_drain_shard(void);

/* Let some time pass. */
int stage_idle(struct ps_error *err);

#endif
