/* Showing a snapshot, to people and to programs; formats/stat.md specifies the latter. */
#ifndef PS_STAT_STAT_H
#define PS_STAT_STAT_H

#include "stat/console.h"
#include "stat/snapshot.h"

/* Each appends to a console, or to a buffer; its `failed` says that memory ran out. */

/* All of it: the job and its diagnosis, the grids, and the recent events. */
void ps_stat_summary(const struct ps_stat_snapshot *snapshot, struct ps_console *console);

/* grids.c: the shards, the lanes and the tables. */
void ps_stat_grids(const struct ps_stat_snapshot *snapshot, struct ps_console *console);

/* One line, after a comment for each event since *seen_us, which it advances.  If that is 0,
 * the headings come first instead. */
void ps_stat_oneline(const struct ps_stat_snapshot *snapshot, uint64_t *seen_us,
                     struct ps_console *console);

/* One object on one line. */
void ps_stat_json(const struct ps_stat_snapshot *snapshot, struct ps_buffer *out);
void ps_stat_prometheus(const struct ps_stat_snapshot *snapshot, struct ps_buffer *out);

#endif
