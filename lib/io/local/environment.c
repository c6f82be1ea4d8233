#include "io/local/environment.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

const char *
ps_env(const char *name, const char *fallback)
{
	const char *value = getenv(name);

	return value && value[0] ? value : fallback;
}

int
ps_env_number(const char *name, uint64_t min, uint64_t max, uint64_t *value, struct ps_error *err)
{
	const char *text = ps_env(name, ""), *end = text + strlen(text);

	if (text == end ||
	    (ps_parse_u64(text, end, value) == end && *value >= min && *value <= max))
		return 0;
	return ps_fail_usage(err, "%s=%s: expected a whole number from %" PRIu64 " to %" PRIu64,
	                     name, text, min, max);
}
