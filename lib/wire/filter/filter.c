#include "wire/filter/filter.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"

const struct ps_filter_entry ps_filter_table[PS_FILTER_COUNT] = {
	{ "kkt", PS_FILTER_KKT, PS_FIGURE_SAVED_BY_KKT, 0, 0, 0 },
	{ "keys", PS_FILTER_KEYS, PS_FIGURE_SAVED_BY_KEYS, 0, 0, 0 },
	{ "compact", PS_FILTER_COMPACT, PS_FIGURE_SAVED_BY_COMPACT, 0, 0, 0 },
	{ "zeros", PS_FILTER_ZEROS, PS_FIGURE_SAVED_BY_ZEROS, 0, 0, 0 },
	{ "changes", PS_FILTER_CHANGES | PS_FILTER_GRAIN, PS_FIGURE_SAVED_BY_CHANGES, 0, 0, 0 },
	{ "lz4", PS_FILTER_LZ4, PS_FIGURE_SAVED_BY_LZ4, 0, 0, 0 },
	{ "q16", PS_FILTER_Q16, PS_FIGURE_SAVED_BY_Q16, PS_FILTERS_QUANTISING, 0, 0 },
	{ "q8", PS_FILTER_Q8, PS_FIGURE_SAVED_BY_Q8, PS_FILTERS_QUANTISING, 0, 0 },
	{ "topk", PS_FILTER_TOPK, PS_FIGURE_SAVED_BY_TOPK, PS_FILTERS_SPARSIFYING, 0.1, 1 },
	{ "threshold", PS_FILTER_THRESHOLD, PS_FIGURE_SAVED_BY_THRESHOLD, PS_FILTERS_SPARSIFYING, 1,
	  50 },
};

static bool
equals(const char *text, size_t size, const char *name)
{
	return size == strlen(name) && memcmp(text, name, size) == 0;
}

static int
refuse_name(const char *text, size_t size, struct ps_error *err)
{
	char names[128] = "default";

	for (size_t i = 0, at; i < PS_FILTER_COUNT; i++) {
		at = strlen(names);
		snprintf(names + at, sizeof names - at, ", %s", ps_filter_table[i].name);
	}
	return ps_fail_usage(err, "filter \"%.*s\": expected none alone, or some of %s", (int)size,
	                     text, names);
}

/* text is what follows the name: nothing, or "=" and a number. */
static int
add_level(const struct ps_filter_entry *entry, const char *text, const char *end, uint32_t *filters,
          struct ps_error *err)
{
	double level = entry->level;

	if (text < end && entry->level == 0)
		return ps_fail_usage(err, "filter %s takes no parameter", entry->name);
	if (text < end && (ps_parse_double(text + 1, end, &level) != end ||
	                   !(level >= 0.001 && level <= entry->max_level)))
		return ps_fail_usage(err, "filter %s%.*s: expected a number from 0.001 to %g",
		                     entry->name, (int)(end - text), text, entry->max_level);
	*filters |= (uint32_t)lround(level * 1000) << PS_FILTER_LEVEL_SHIFT;
	return 0;
}

static int
add_filter(const char *text, size_t size, uint32_t *filters, struct ps_error *err)
{
	const struct ps_filter_entry *entry = ps_filter_table, *end = entry + PS_FILTER_COUNT;
	size_t name_size = strcspn(text, "=,");

	if (equals(text, size, "default")) {
		*filters |= PS_FILTER_DEFAULT;
		return 0;
	}
	while (entry < end && !equals(text, name_size, entry->name))
		entry++;
	if (entry == end)
		return refuse_name(text, size, err);
	for (const struct ps_filter_entry *other = ps_filter_table; other < end; other++)
		if (*filters & entry->excludes & other->bits)
			return ps_fail_usage(err, "filters %s and %s: expected only one of them",
			                     other->name, entry->name);
	*filters |= entry->bits;
	return add_level(entry, text + name_size, text + size, filters, err);
}

int
ps_filters_parse(const char *text, uint32_t *filters, struct ps_error *err)
{
	*filters = strcmp(text, "none") == 0 ? PS_FILTER_NONE : 0;
	for (bool more = !*filters; more; text++) {
		size_t size = strcspn(text, ",");

		if (add_filter(text, size, filters, err) < 0)
			return -1;
		text += size;
		more = *text == ',';
	}
	return 0;
}

int
ps_filters_of_environment(uint32_t *filters, struct ps_error *err)
{
	const char *text = getenv("PS_FILTERS");

	*filters = 0;
	if (text && *text && ps_filters_parse(text, filters, err) < 0)
		return ps_fail_at(err, "PS_FILTERS");
	return 0;
}
