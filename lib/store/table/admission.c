#include "store/table/admission.h"

#include <assert.h>

#include "base/hash.h"
#include "base/util.h"

enum {
	HASHES = 4,
	HASH_BITS = 4,
	HASH_WIDTH = 1 << HASH_BITS,
	BLOCK = HASHES * HASH_WIDTH,
	MAX_IN_USE = 20, /* with one more key's, 3/8 of a block: and (3/8)^4 is 1 in 50 */
	AHEAD = 16
};

void
ps_admission_init(struct ps_admission_filter *f, uint32_t mib, unsigned range_bits)
{
	*f = (struct ps_admission_filter){ .size = (size_t)mib << 20 >> range_bits,
		                           .range_bits = range_bits };
}

int
ps_admission_reserve(struct ps_admission_filter *f, struct ps_arena *arena)
{
	assert(f->size >= BLOCK);
	if (!f->counters)
		f->counters = ps_arena_alloc(arena, f->size);
	return f->counters ? 0 : -1;
}

void
ps_admission_clear(struct ps_admission_filter *f, struct ps_arena *arena)
{
	ps_arena_release(arena, f->counters, f->size);
	f->counters = NULL;
}

static unsigned char *
block_of(const struct ps_admission_filter *f, uint64_t position)
{
	return f->counters + ps_scale(position << f->range_bits, f->size / BLOCK) * BLOCK;
}

/* Without this an endless stream would fill the block, and then every key would be let in. */
static void
decay_if_crowded(unsigned char *block)
{
	unsigned char in_use = 0;

	for (size_t i = 0; i < BLOCK; i++)
		in_use += block[i] != 0;
	for (size_t i = 0; in_use > MAX_IN_USE && i < BLOCK; i++)
		block[i] /= 2;
}

/* Only the lowest counters rise, which keeps what keys add to each other's counts small. */
static bool
count_one(unsigned char *block, uint64_t position, uint32_t threshold)
{
	unsigned char *counters[HASHES], least = UINT8_MAX;

	for (size_t i = 0; i < HASHES; i++, position >>= HASH_BITS) {
		counters[i] = block + i * HASH_WIDTH + position % HASH_WIDTH;
		least = PS_MIN(least, *counters[i]);
	}
	if (least + 1U >= threshold)
		return true;
	if (least == 0)
		decay_if_crowded(block);
	for (size_t i = 0; i < HASHES; i++)
		*counters[i] += *counters[i] == least;
	return false;
}

void
ps_admission_count(const struct ps_admission_filter *f, const uint64_t *positions, size_t count,
                   uint32_t threshold, bool *admitted)
{
	for (size_t i = 0; i < PS_MIN(count, AHEAD); i++)
		__builtin_prefetch(block_of(f, positions[i]));
	for (size_t i = 0; i < count; i++) {
		if (i + AHEAD < count)
			__builtin_prefetch(block_of(f, positions[i + AHEAD]));
		admitted[i] = count_one(block_of(f, positions[i]), positions[i], threshold);
	}
}
