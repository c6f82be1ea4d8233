/* The memory of all the rows of one shard.  It outlives them, and threads may share it. */
#ifndef PS_STORE_TABLE_ARENA_H
#define PS_STORE_TABLE_ARENA_H

#include <stddef.h>

struct ps_arena *ps_arena_new(void);
void ps_arena_free(struct ps_arena *arena);

/* Bytes now allocated. */
size_t ps_arena_bytes(const struct ps_arena *arena);

/* A block of zeros, or NULL; all but small ones start on a cache line.  Release it with the same
 * size; NULL is allowed there. */
void *ps_arena_alloc(struct ps_arena *arena, size_t size);

/* The same for one that stays as long as its table.  Among the others, it would keep their pages.
 */
void *ps_arena_alloc_lasting(struct ps_arena *arena, size_t size);
void ps_arena_release(struct ps_arena *arena, void *memory, size_t size);

#endif
