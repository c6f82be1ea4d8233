#include "endless.h"

static uint32_t
admit_mib_argument(void)
{
	uint64_t size = size_argument(), mib = size >> 20;

	if (size & (size - 1) || mib < PS_MIN_ADMIT_MIB || mib > PS_MAX_ADMIT_MIB)
		bad_usage("--admit-memory \"%s\": expected a power of two from %dM to %dG", optarg,
		          PS_MIN_ADMIT_MIB, PS_MAX_ADMIT_MIB >> 10);
	return (uint32_t)mib;
}

void
endless_option(struct ps_endless *endless, int code)
{
	if (code == ENDLESS_SAVE_EVERY)
		endless->save_every_us = (int64_t)(real_argument(0.001, 1e9) * PS_SECOND);
	else if (code == ENDLESS_ADMIT)
		endless->bounds.admit = (uint32_t)integer_argument(1, PS_MAX_ADMIT);
	else if (code == ENDLESS_ADMIT_MEMORY)
		endless->bounds.mib = admit_mib_argument();
	else if (code == ENDLESS_FORGET)
		endless->bounds.forget = limit_argument(1, PS_MAX_FORGET, PS_NEVER_FORGET);
}
