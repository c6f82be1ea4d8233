#include "base/hash.h"

#include <sys/random.h>
#include <unistd.h>
/* Where the library has this header, it picks the CPU's widest vector unit for long inputs. */
#if __has_include(<xxh_x86dispatch.h>) && defined __x86_64__
#include <xxh_x86dispatch.h>
#else
#include <xxhash.h>
#endif

#include "base/time.h"

uint64_t
ps_hash(const void *data, size_t size, uint64_t seed)
{
	return XXH3_64bits_withSeed(data, size, seed);
}

uint64_t
ps_unique(void)
{
	uint64_t bits;

	if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) != sizeof bits)
		bits = ps_position((uint64_t)ps_now_us()) ^ ps_position((uint64_t)getpid());
	return bits ? bits : 1;
}
