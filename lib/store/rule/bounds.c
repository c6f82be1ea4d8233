#include "store/rule/bounds.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/number.h"

enum setting {
	ADMIT,
	MIB,
	FORGET,
	SETTINGS
};

static const struct {
	const char *name;
	uint64_t min, max;
} settings[] = {
	[ADMIT] = { "admit", 1, PS_MAX_ADMIT },
	[MIB] = { "mib", PS_MIN_ADMIT_MIB, PS_MAX_ADMIT_MIB },
	[FORGET] = { "forget", 1, PS_MAX_FORGET },
};

static enum setting
setting_named(const char *name)
{
	enum setting s = ADMIT;

	while (s < SETTINGS && strcmp(name, settings[s].name) != 0)
		s++;
	return s;
}

static uint64_t
value_of(struct ps_bounds bounds, enum setting s)
{
	return s == ADMIT ? bounds.admit : s == MIB ? bounds.mib : bounds.forget;
}

static int
check_range(enum setting s, uint64_t value, struct ps_error *err)
{
	if (value >= settings[s].min && value <= settings[s].max)
		return 0;
	return ps_fail_usage(err, "%s must be a whole number from %" PRIu64 " to %" PRIu64,
	                     settings[s].name, settings[s].min, settings[s].max);
}

bool
ps_bounds_have_setting(const char *name)
{
	return setting_named(name) < SETTINGS;
}

int
ps_bounds_set(struct ps_bounds *bounds, const char *name, const char *value, struct ps_error *err)
{
	const char *end = value + strlen(value);
	enum setting s = setting_named(name);
	uint64_t number;

	if (value_of(*bounds, s))
		return ps_fail_usage(err, "%s is given twice", name);
	if (ps_parse_u64(value, end, &number) != end)
		number = 0;
	if (check_range(s, number, err) < 0)
		return -1;
	if (s == FORGET)
		bounds->forget = number;
	else
		*(s == ADMIT ? &bounds->admit : &bounds->mib) = (uint32_t)number;
	return 0;
}

int
ps_bounds_finish(struct ps_bounds *bounds, struct ps_error *err)
{
	for (enum setting s = ADMIT; s < SETTINGS; s++)
		if (value_of(*bounds, s) && check_range(s, value_of(*bounds, s), err) < 0)
			return -1;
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
ps_bounds_append(struct ps_bounds bounds, char *text, size_t capacity)
{
	for (enum setting s = ADMIT; s < SETTINGS; s++)
		if (value_of(bounds, s))
			snprintf(text + strlen(text), capacity - strlen(text), " %s=%" PRIu64,
			         settings[s].name, value_of(bounds, s));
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
	in->failed |= ps_bounds_finish(&finished, &ignored) < 0 || !ps_is_bounded(bounds) ||
	              memcmp(&finished, &bounds, sizeof bounds) != 0;
	return bounds;
}
