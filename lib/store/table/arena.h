/* Lending the memory of a pool, which store/table/rows.h declares.  One thread uses it at a time.
 */
#ifndef PS_STORE_TABLE_ARENA_H
#define PS_STORE_TABLE_ARENA_H

#include "store/table/rows.h"

enum {
	PS_CACHE_LINE = 64 /* all but small loans start on one */
};

/* Lend size zeroed bytes, or return NULL. */
void *ps_arena_alloc(struct ps_arena *pool, size_t size);

/* Take back a loan, with the size that was asked for.  NULL is allowed. */
void ps_arena_release(struct ps_arena *pool, void *memory, size_t size);

#endif
