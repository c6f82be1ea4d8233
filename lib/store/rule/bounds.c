#include "store/rule/bounds.h"

int
ps_bounds_finish(struct ps_bounds *bounds, struct ps_error *err)
{
	if (bounds->mib & (bounds->mib - 1))
		return ps_fail_usage(err, "mib must be a power of two");
	if (bounds->mib && !bounds->admit)
		return ps_fail_usage(err, "mib applies only with admit");
	if (bounds->admit == 1)
		bounds->admit = bounds->mib = 0;
	if (bounds->admit && !bounds->mib)
		bounds->mib = PS_DEFAULT_ADMIT_MIB;
	return 0;
}

void
ps_bounds_put(struct ps_buffer *out, struct ps_bounds bounds)
{
	ps_put_u32(out, bounds.admit);
	ps_put_u32(out, bounds.mib);
	ps_put_u64(out, bounds.forget);
}

struct ps_bounds
ps_bounds_get(struct ps_bytes *in)
{
	struct ps_bounds bounds, finished;
	struct ps_error ignored;

	bounds.admit = ps_get_u32(in);
	bounds.mib = ps_get_u32(in);
	bounds.forget = ps_get_u64(in);
	finished = bounds;
	in->failed |= bounds.admit > PS_MAX_ADMIT || bounds.forget > PS_MAX_FORGET ||
	              bounds.mib > PS_MAX_ADMIT_MIB ||
	              (bounds.mib && bounds.mib < PS_MIN_ADMIT_MIB);
	in->failed |= ps_bounds_finish(&finished, &ignored) < 0 || !ps_is_bounded(bounds) ||
	              memcmp(&finished, &bounds, sizeof bounds) != 0;
	return bounds;
}
