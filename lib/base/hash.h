/* Key positions, checksums and random numbers.  formats/ fixes the first two for good. */
#ifndef PS_BASE_HASH_H
#define PS_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* A key's position: SplitMix64's finaliser, a bijection. */
static inline uint64_t
ps_position(uint64_t key)
{
	key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9U;
	key = (key ^ key >> 27) * 0x94d049bb133111ebU;
	return key ^ key >> 31;
}

/* The key at a position. */
static inline uint64_t
ps_key(uint64_t position)
{
	position = (position ^ position >> 31 ^ position >> 62) * 0x319642b2d24d8ec3U;
	position = (position ^ position >> 27 ^ position >> 54) * 0x96de1b173f119089U;
	return position ^ position >> 30 ^ position >> 60;
}

#define PS_RANDOM_STEP UINT64_C(0x9e3779b97f4a7c15)

/* Advance a seeded SplitMix64 generator and return 64 random bits. */
static inline uint64_t
ps_random(uint64_t *state)
{
	return ps_position(*state += PS_RANDOM_STEP);
}

/* Map 64 uniform bits to [0, bound), keeping their order. */
static inline uint64_t
ps_scale(uint64_t bits, uint64_t bound)
{
	return (uint64_t)((unsigned __int128)bits * bound >> 64);
}

/* XXH3, 64 bits. */
uint64_t ps_hash(const void *data, size_t size, uint64_t seed);

/* A number other than 0 that no other process draws. */
uint64_t ps_unique(void);

#endif
