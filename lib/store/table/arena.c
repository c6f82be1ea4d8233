/*
 * A lookup in a large table is a cache miss, and with small pages a TLB miss too.  So loans are cut
 * one after another from chunks of huge pages.  Nothing is lent twice: tables outgrow their arrays
 * in about the order they took them, and a page goes back to the system with its last loan.
 */
#include "store/table/arena.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

enum {
	HUGE_PAGE = 2 << 20,
	CHUNK_PAGES = 16,
	CHUNK_SIZE = CHUNK_PAGES * HUGE_PAGE,
	SMALL_LOAN = 8 << 10,       /* comes from malloc */
	SMALL_POOL = 1 << 20,       /* so does all, until it is worth clearing a huge page */
	LARGE_LOAN = CHUNK_SIZE / 2 /* gets a chunk to itself */
};

struct chunk {
	struct chunk *next;
	char *start;
	size_t size, used, loans;
	unsigned page_loans[CHUNK_PAGES];
};

struct ps_arena {
	atomic_size_t lent;
	pthread_mutex_t lock; /* for the chunks */
	struct chunk *chunks;
	struct chunk *open; /* the one being cut, if any */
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
add_chunk(struct ps_arena *pool, size_t size)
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
	chunk->next = pool->chunks;
	return pool->chunks = chunk;
}

static void
remove_chunk(struct ps_arena *pool, struct chunk **link)
{
	struct chunk *chunk = *link;

	if (pool->open == chunk)
		pool->open = NULL;
	*link = chunk->next;
	munmap(chunk->start, chunk->size);
	free(chunk);
}

static void *
take_chunk(struct ps_arena *pool, size_t size)
{
	struct chunk *chunk = add_chunk(pool, size);

	if (!chunk)
		return NULL;
	chunk->loans = 1;
	return chunk->start;
}

static void *
take_piece(struct ps_arena *pool, size_t size)
{
	struct chunk *chunk = pool->open;
	size_t at;

	if (!chunk || size > chunk->size - chunk->used)
		chunk = pool->open = add_chunk(pool, CHUNK_SIZE);
	if (!chunk)
		return NULL;
	at = chunk->used;
	for (size_t page = at / HUGE_PAGE; page * HUGE_PAGE < at + size; page++)
		chunk->page_loans[page]++;
	chunk->loans++;
	chunk->used += round_up(size, PS_CACHE_LINE);
	return chunk->start + at;
}

static void
return_piece(struct chunk *chunk, size_t at, size_t size)
{
	for (size_t page = at / HUGE_PAGE; page * HUGE_PAGE < at + size; page++)
		if (--chunk->page_loans[page] == 0)
			madvise(chunk->start + page * HUGE_PAGE, HUGE_PAGE, MADV_DONTNEED);
}

void *
ps_arena_alloc(struct ps_arena *pool, size_t size)
{
	void *memory;

	if (size > SIZE_MAX / 2)
		return NULL;
	if (size <= SMALL_LOAN || pool->lent + size <= SMALL_POOL) {
		memory = calloc(1, size);
	} else {
		pthread_mutex_lock(&pool->lock);
		memory = size >= LARGE_LOAN ? take_chunk(pool, size) : take_piece(pool, size);
		pthread_mutex_unlock(&pool->lock);
	}
	if (memory)
		pool->lent += size;
	return memory;
}

/* False if no chunk holds it. */
static bool
return_to_chunk(struct ps_arena *pool, void *memory, size_t size)
{
	for (struct chunk **link = &pool->chunks; *link; link = &(*link)->next) {
		size_t at = (uintptr_t)memory - (uintptr_t)(*link)->start;

		if (at >= (*link)->size)
			continue;
		if (--(*link)->loans == 0)
			remove_chunk(pool, link);
		else
			return_piece(*link, at, size);
		return true;
	}
	return false;
}

void
ps_arena_release(struct ps_arena *pool, void *memory, size_t size)
{
	bool returned;

	if (!memory)
		return;
	pool->lent -= size;
	pthread_mutex_lock(&pool->lock);
	returned = return_to_chunk(pool, memory, size);
	pthread_mutex_unlock(&pool->lock);
	if (!returned)
		free(memory);
}

struct ps_arena *
ps_arena_new(void)
{
	struct ps_arena *pool = calloc(1, sizeof *pool);

	if (pool)
		pthread_mutex_init(&pool->lock, NULL);
	return pool;
}

void
ps_arena_free(struct ps_arena *pool)
{
	if (!pool)
		return;
	while (pool->chunks)
		remove_chunk(pool, &pool->chunks);
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

size_t
ps_arena_bytes(const struct ps_arena *pool)
{
	return pool->lent;
}
