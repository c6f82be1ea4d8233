#include "store/table/admission.h"

#include "base/hash.h"
#include "base/util.h"

enum {
	LINES = 4,
	LINE_BITS = 4,
	LINE = 1 << LINE_BITS,
	BLOCK = LINES * LINE,
	MOST_IN_USE = 20, /* with one more key's, 3/8 of a block: and (3/8)^4 is 1 in 50 */
	AHEAD = 16
};

void
ps_admission_init(struct ps_admission_filter *s, uint32_t mib, unsigned range_bits)
{
	*s = (struct ps_admission_filter){ .size = (size_t)mib << 20 >> range_bits,
		                           .range_bits = range_bits };
}

int
ps_admission_reserve(struct ps_admission_filter *s, struct ps_arena *pool)
{
	if (!s->counters)
		s->counters = ps_arena_alloc(pool, s->size);
	return s->counters ? 0 : -1;
}

void
ps_admission_clear(struct ps_admission_filter *s, struct ps_arena *pool)
{
	ps_arena_release(pool, s->counters, s->size);
	s->counters = NULL;
}

static unsigned char *
block_of(const struct ps_admission_filter *s, uint64_t position)
{
	return s->counters + ps_scale(position << s->range_bits, s->size / BLOCK) * BLOCK;
}

/* Without this an endless stream would fill the block, and then every key would be let in. */
static void
fade_if_crowded(unsigned char *block)
{
	unsigned char in_use = 0;

	for (size_t i = 0; i < BLOCK; i++)
		in_use += block[i] != 0;
	for (size_t i = 0; in_use > MOST_IN_USE && i < BLOCK; i++)
		block[i] /= 2;
}

/* Only the lowest counters rise, which keeps what keys add to each other's counts small. */
static bool
count_one(unsigned char *block, uint64_t position, uint32_t wanted)
{
	unsigned char *counters[LINES], least = UINT8_MAX;

	for (size_t line = 0; line < LINES; line++, position >>= LINE_BITS) {
		counters[line] = block + line * LINE + position % LINE;
		least = PS_MIN(least, *counters[line]);
	}
	if (least + 1U >= wanted)
		return true;
	if (least == 0)
		fade_if_crowded(block);
	for (size_t line = 0; line < LINES; line++)
		*counters[line] += *counters[line] == least;
	return false;
}

void
ps_admission_count(const struct ps_admission_filter *s, const uint64_t *positions, size_t count,
                   uint32_t wanted, bool *enough)
{
	for (size_t i = 0; i < PS_MIN(count, AHEAD); i++)
		__builtin_prefetch(block_of(s, positions[i]));
	for (size_t i = 0; i < count; i++) {
		if (i + AHEAD < count)
			__builtin_prefetch(block_of(s, positions[i + AHEAD]));
		enough[i] = count_one(block_of(s, positions[i]), positions[i], wanted);
	}
}
