/* Reading a pipe more than once.  Its first bytes are kept in memory, the rest in $TMPDIR. */
#ifndef PS_IO_SPOOL_H
#define PS_IO_SPOOL_H

#include "io/source.h"

struct ps_spool;

/* path is borrowed, and is opened when it is first read. */
int ps_spool_create(struct ps_spool **out, const char *path, struct ps_error *err);

/* NULL is allowed. */
void ps_spool_free(struct ps_spool *spool);

/* Read from the first byte; one channel is open at a time.  Without keep it is the last. */
int ps_spool_open(struct ps_channel **out, struct ps_spool *spool, bool keep, struct ps_error *err);

/* Read a channel to its end, and replace it with one that owns it and has read_at.  head is what
 * has been read from it.  On failure it still needs closing. */
int ps_spool_wrap(struct ps_channel **channel, struct ps_bytes head, const struct ps_cancel *cancel,
                  struct ps_error *err);

#endif
