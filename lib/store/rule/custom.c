#include "store/rule/custom.h"

#include <ctype.h>
#include <dlfcn.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "base/number.h"
#include "base/util.h"

enum {
	MOST_RULES = 256,
	LONGEST_NAME = 31,
	MOST_PLANES = 16,
	MOST_SHARED = 16
};

/* Each full name is here once, so that specs can point to their rules and compare by address. */
static struct entry {
	struct ps_rule rule;
	char name[PS_NAME_SIZE];
} entries[MOST_RULES];
static size_t entry_count;
static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;

/* The length of the short name that starts the text, or 0. */
static size_t
short_length(const char *text)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_");

	return *text >= 'a' && *text <= 'z' && length <= LONGEST_NAME ? length : 0;
}

bool
ps_custom_is_short(const char *text)
{
	size_t length;

	text += strspn(text, PS_BLANKS);
	length = short_length(text);
	return length > 0 && length == strcspn(text, PS_BLANKS) && !ps_rule_built_in(text, length);
}

/* Read a mark, then a number with no leading zero: a rule must have only one spelling. */
static const char *
read_field(const char *at, char mark, uint64_t most, uint64_t *value)
{
	if (!at || *at++ != mark || (at[0] == '0' && isdigit((unsigned char)at[1])) ||
	    !isdigit((unsigned char)*at))
		return NULL;
	at = ps_parse_u64(at, at + strlen(at), value);
	return at && *value <= most ? at : NULL;
}

static bool
read_layout(const char *name, struct ps_rule *rule)
{
	uint64_t revision, planes, shared;
	const char *at = read_field(name + short_length(name), '@', UINT32_MAX, &revision);

	at = read_field(read_field(at, ':', MOST_PLANES, &planes), ':', MOST_SHARED, &shared);
	if (!at || *at || planes == 0 || short_length(name) == 0)
		return false;
	*rule = (struct ps_rule){ .planes = (unsigned)planes,
		                  .shared = (unsigned)shared,
		                  .custom = true };
	return true;
}

static struct ps_rule *
enter(const char *name, struct ps_error *err)
{
	struct entry *e = entries;
	struct ps_rule rule;

	if (!read_layout(name, &rule)) {
		(void)ps_fail_usage(
		    err,
		    "rule \"%s\": expected NAME@REVISION:PLANES:SHARED, with 1 to %d "
		    "planes and 0 to %d shared floats",
		    name, MOST_PLANES, MOST_SHARED);
		return NULL;
	}
	pthread_mutex_lock(&entries_lock);
	while (e < entries + entry_count && strcmp(e->name, name) != 0)
		e++;
	if (e == entries + entry_count && entry_count < MOST_RULES) {
		PS_SET_TEXT(e->name, name);
		e->rule = rule;
		e->rule.name = e->name;
		entry_count++;
	}
	pthread_mutex_unlock(&entries_lock);
	if (e < entries + MOST_RULES)
		return &e->rule;
	(void)ps_fail(err, "rule %s: a process can know at most %d such rules", name, MOST_RULES);
	return NULL;
}

const struct ps_rule *
ps_custom_find(const char *name, size_t length, struct ps_error *err)
{
	char copy[PS_NAME_SIZE];

	snprintf(copy, sizeof copy, "%.*s", (int)PS_MIN(length, sizeof copy), name);
	return enter(copy, err);
}

static int
check_definition(const struct ps_rule_definition *d, struct ps_error *err)
{
	if (!d->name || !*d->name || short_length(d->name) != strlen(d->name))
		return ps_fail(err,
		               "rule \"%.40s\": expected a name of 1 to %d lower-case letters, "
		               "digits, - and _, with a letter first",
		               d->name ? d->name : "", LONGEST_NAME);
	if (ps_rule_built_in(d->name, strlen(d->name)))
		return ps_fail(err, "rule %s: a built-in rule has that name", d->name);
	if (!d->update)
		return ps_fail(err, "rule %s has no update function", d->name);
	if (!isfinite(d->default_rate) || (d->default_rate != 0 && d->default_rate < FLT_MIN))
		return ps_fail(err, "rule %s: its default rate must be finite, and 0 or more",
		               d->name);
	for (const struct entry *e = entries; e < entries + entry_count; e++)
		if (e->rule.definition && strcmp(e->rule.definition->name, d->name) == 0)
			return ps_fail(err, "rule %s is already loaded", d->name);
	return 0;
}

static int
adopt(const struct ps_rule_library *library, struct ps_error *err)
{
	if (!library)
		return ps_fail(err, "it does not define ps_rule_library; see ps-rule(3)");
	if (library->version != PS_RULE_INTERFACE)
		return ps_fail(err, "it was built for version %u of <ps/rule.h>; expected %d",
		               library->version, PS_RULE_INTERFACE);
	if (library->count == 0 || !library->rules)
		return ps_fail(err, "it defines no rule");
	for (const struct ps_rule_definition *d = library->rules;
	     d < library->rules + library->count; d++) {
		char name[2 * PS_NAME_SIZE];
		struct ps_rule *rule;

		if (check_definition(d, err) < 0)
			return -1;
		snprintf(name, sizeof name, "%s@%u:%u:%u", d->name, d->revision, d->planes,
		         d->shared);
		if (!(rule = enter(name, err)))
			return -1;
		rule->definition = d;
	}
	return 0;
}

int
ps_custom_load(const char *path, struct ps_error *err)
{
	char file[PATH_MAX + 2];
	void *object;

	/* Without a slash, dlopen would search the system's folders. */
	snprintf(file, sizeof file, "%s%s", strchr(path, '/') ? "" : "./", path);
	object = dlopen(file, RTLD_NOW | RTLD_LOCAL);
	if (!object)
		return ps_fail(err, "cannot load a rule library: %s", dlerror());
	if (adopt(dlsym(object, "ps_rule_library"), err) == 0)
		return 0;
	err->kind = PS_ERROR_FAILURE;
	return ps_fail_at(err, "%s", path);
}

void
ps_offers_put(struct ps_buffer *out)
{
	for (const struct entry *e = entries; e < entries + entry_count; e++) {
		struct ps_table_spec defaults = { .rule = &e->rule };
		char offer[PS_OFFER_SIZE];

		if (!e->rule.definition)
			continue;
		defaults.rate = e->rule.definition->default_rate;
		ps_spec_rule_text(&defaults, offer, sizeof offer);
		ps_put_text(out, offer);
	}
}

bool
ps_offers_find(struct ps_bytes offers, const char *text, char offer[PS_OFFER_SIZE])
{
	size_t length;

	text += strspn(text, PS_BLANKS);
	length = strcspn(text, PS_BLANKS);
	while (offers.at < offers.size) {
		ps_get_text(&offers, offer, PS_OFFER_SIZE);
		if (offers.failed)
			return false;
		if (strncmp(offer, text, length) == 0 && strchr("@ ", offer[length]))
			return true;
	}
	return false;
}

int
ps_offer_parse(struct ps_table_spec *spec, const char *name, uint32_t width, const char *text,
               const char *offer, struct ps_error *err)
{
	struct ps_table_spec defaults;
	char full[4 * PS_OFFER_SIZE];

	if (ps_spec_parse(&defaults, name, width, offer, err) < 0)
		return -1;
	text += strspn(text, PS_BLANKS);
	snprintf(full, sizeof full, "%s%s", defaults.rule->name, text + strcspn(text, PS_BLANKS));
	if (ps_spec_parse(spec, name, width, full, err) < 0)
		return -1;
	if (defaults.rate == 0 && (spec->rate != 0 || spec->l1 != 0 || spec->l2 != 0))
		return ps_fail_usage(err, "table %s: rule %s takes no rate, l1 or l2", name,
		                     spec->rule->name);
	if (spec->rate == 0)
		spec->rate = defaults.rate;
	return 0;
}
