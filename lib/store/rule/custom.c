#include "store/rule/custom.h"

#include <dlfcn.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>

static const struct ps_rule *loaded[PS_MAX_CUSTOM_RULES];
static size_t loaded_count;

bool
ps_custom_is_short(const char *text)
{
	size_t length;

	text += strspn(text, PS_BLANKS);
	length = ps_rule_name_length(text);
	return length > 0 && length == strcspn(text, PS_BLANKS) && !ps_rule_built_in(text, length);
}

static int
check_definition(const struct ps_rule_definition *d, struct ps_error *err)
{
	if (!d->name || !*d->name || ps_rule_name_length(d->name) != strlen(d->name))
		return ps_fail(err,
		               "rule \"%.40s\": expected a name of 1 to %d lower-case letters, "
		               "digits, - and _, with a letter first",
		               d->name ? d->name : "", PS_MAX_RULE_NAME);
	if (ps_rule_built_in(d->name, strlen(d->name)))
		return ps_fail(err, "rule %s: a built-in rule has that name", d->name);
	if (!d->update)
		return ps_fail(err, "rule %s has no update function", d->name);
	if (!isfinite(d->default_rate) || (d->default_rate != 0 && d->default_rate < FLT_MIN))
		return ps_fail(err, "rule %s: its default rate must be finite, and 0 or more",
		               d->name);
	for (size_t i = 0; i < loaded_count; i++)
		if (strcmp(loaded[i]->definition->name, d->name) == 0)
			return ps_fail(err, "rule %s is already loaded", d->name);
	return 0;
}

static int
register_library(const struct ps_rule_library *library, struct ps_error *err)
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
		if (!(rule = ps_rule_register(name, err)))
			return -1;
		rule->definition = d;
		loaded[loaded_count++] = rule;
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
	if (register_library(dlsym(object, "ps_rule_library"), err) == 0)
		return 0;
	err->kind = PS_ERROR_FAILURE;
	return ps_fail_at(err, "%s", path);
}

void
ps_offers_put(struct ps_buffer *out)
{
	for (size_t i = 0; i < loaded_count; i++) {
		struct ps_table_spec defaults = { .rule = loaded[i],
			                          .rate = loaded[i]->definition->default_rate };
		char offer[PS_OFFER_SIZE];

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
