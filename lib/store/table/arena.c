/*
 * A lookup in a large table is a cache miss, and with small pages a TLB miss too.  So blocks are
 * cut one after another from chunks of huge pages.  No address is used twice: tables outgrow their
 * arrays in about the order they got them, and a page goes back to the system with its last block.
 */
#include "store/table/arena.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

enum {
	HUGE_PAGE = 2 << 20,
	CHUNK_PAGES = 16,
	CHUNK_SIZE = CHUNK_PAGES * HUGE_PAGE,
	SMALL_BLOCK = 8 << 10,       /* comes from malloc */
	SMALL_ARENA = 1 << 20,       /* so does all, until it is worth clearing a huge page */
	LARGE_BLOCK = CHUNK_SIZE / 2 /* gets a chunk to itself */
};

struct chunk {
	struct chunk *next;
	char *start;
	size_t size, used, blocks;
	unsigned page_blocks[CHUNK_PAGES];
};

struct ps_arena {
	atomic_size_t allocated;
	pthread_mutex_t lock; /* for the chunks */
	struct chunk *chunks;
	struct chunk
	    *current[2]; /* being cut, if any: for blocks that will be replaced, and lasting ones */
};

static size_t
round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

/* Map size bytes, starting on a huge page. */
static char *
map_aligned(size_t size)
{
	char *mapped = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
	                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t lead;

	if (mapped == MAP_FAILED)
		return NULL;
	lead = -(uintptr_t)mapped % HUGE_PAGE;
	if (lead)
		munmap(mapped, lead);
	munmap(mapped + lead + size, HUGE_PAGE - lead);
	madvise(mapped + lead, size, MADV_HUGEPAGE); /* small pages will do, if refused */
	return mapped + lead;
}

static struct chunk *
add_chunk(struct ps_arena *arena, size_t size)
{
	struct chunk *chunk = calloc(1, sizeof *chunk);

	if (!chunk)
		return NULL;
	chunk->size = round_up(size, (size_t)sysconf(_SC_PAGESIZE));
	chunk->start = map_aligned(chunk->size);
	if (!chunk->start) {
		free(chunk);
		return NULL;
	}
	chunk->next = arena->chunks;
	return arena->chunks = chunk;
}

static void
remove_chunk(struct ps_arena *arena, struct chunk **link)
{
	struct chunk *chunk = *link;

	for (int i = 0; i < 2; i++)
		if (arena->current[i] == chunk)
			arena->current[i] = NULL;
	*link = chunk->next;
	munmap(chunk->start, chunk->size);
	free(chunk);
}

static void *
alloc_chunk(struct ps_arena *arena, size_t size)
{
	struct chunk *chunk = add_chunk(arena, size);

	if (!chunk)
		return NULL;
	chunk->blocks = 1;
	return chunk->start;
}

static void *
alloc_in_chunk(struct ps_arena *arena, size_t size, bool lasts)
{
	struct chunk *chunk = arena->current[lasts];
	size_t at;

	if (!chunk || size > chunk->size - chunk->used)
		chunk = arena->current[lasts] = add_chunk(arena, CHUNK_SIZE);
	if (!chunk)
		return NULL;
	at = chunk->used;
	for (size_t page = at / HUGE_PAGE; page * HUGE_PAGE < at + size; page++)
		chunk->page_blocks[page]++;
	chunk->blocks++;
	chunk->used += round_up(size, PS_CACHE_LINE);
	return chunk->start + at;
}

static void
release_pages(struct chunk *chunk, size_t at, size_t size)
{
	assert(at + size <= chunk->used);
	for (size_t page = at / HUGE_PAGE; page * HUGE_PAGE < at + size; page++)
		if (--chunk->page_blocks[page] == 0)
			madvise(chunk->start + page * HUGE_PAGE, HUGE_PAGE, MADV_DONTNEED);
}

static void *
allocate(struct ps_arena *arena, size_t size, bool lasts)
{
	void *memory;

	if (size > SIZE_MAX / 2)
		return NULL;
	if (size <= SMALL_BLOCK || arena->allocated + size <= SMALL_ARENA) {
		memory = calloc(1, size);
	} else {
		pthread_mutex_lock(&arena->lock);
		memory = size >= LARGE_BLOCK ? alloc_chunk(arena, size)
		                             : alloc_in_chunk(arena, size, lasts);
		pthread_mutex_unlock(&arena->lock);
	}
	if (memory)
		arena->allocated += size;
	return memory;
}

void *
ps_arena_alloc(struct ps_arena *arena, size_t size)
{
	return allocate(arena, size, false);
}

void *
ps_arena_alloc_lasting(struct ps_arena *arena, size_t size)
{
	return allocate(arena, size, true);
}

/* False if no chunk holds it. */
static bool
release_in_chunk(struct ps_arena *arena, void *memory, size_t size)
{
	for (struct chunk **link = &arena->chunks; *link; link = &(*link)->next) {
		size_t at = (uintptr_t)memory - (uintptr_t)(*link)->start;

		if (at >= (*link)->size)
			continue;
		if (--(*link)->blocks == 0)
			remove_chunk(arena, link);
		else
			release_pages(*link, at, size);
		return true;
	}
	return false;
}

void
ps_arena_release(struct ps_arena *arena, void *memory, size_t size)
{
	bool released;

	if (!memory)
		return;
	assert(size <= arena->allocated);
	arena->allocated -= size;
	pthread_mutex_lock(&arena->lock);
	released = release_in_chunk(arena, memory, size);
	pthread_mutex_unlock(&arena->lock);
	if (!released)
		free(memory);
}

struct ps_arena *
ps_arena_new(void)
{
	struct ps_arena *arena = calloc(1, sizeof *arena);

	if (arena)
		pthread_mutex_init(&arena->lock, NULL);
	return arena;
}

void
ps_arena_free(struct ps_arena *arena)
{
	if (!arena)
		return;
	while (arena->chunks)
		remove_chunk(arena, &arena->chunks);
	pthread_mutex_destroy(&arena->lock);
	free(arena);
}

size_t
ps_arena_bytes(const struct ps_arena *arena)
{
	return arena->allocated;
}
