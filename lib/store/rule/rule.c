/* The table of built-in rules, and the registry of those from libraries. */
#include "store/rule/rule.h"

#include <pthread.h>
#include <stdio.h>

#include "base/number.h"
#include "base/util.h"

enum {
	MAX_CUSTOM_PLANES = 16,
	MAX_CUSTOM_SHARED = 16
};

static const struct ps_rule *const rules[] = {
	&ps_rule_add,      &ps_rule_sgd,    &ps_rule_adagrad, &ps_rule_ftrl,
	&ps_rule_adam,     &ps_rule_sgdm,   &ps_rule_rowwise, &ps_rule_set,
	&ps_rule_commands, &ps_rule_block,  &ps_rule_lbfgs,   &ps_rule_count,
	&ps_rule_name,     &ps_rule_topics, &ps_rule_pages,   &ps_rule_sparse,
};

/* Each full name is here once, so that specs can point to their rules and compare by address. */
static struct entry {
	struct ps_rule rule;
	char name[PS_NAME_SIZE];
} entries[PS_MAX_CUSTOM_RULES];
static size_t entry_count;
static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;

const struct ps_rule *
ps_rule_built_in(const char *name, size_t length)
{
	for (size_t i = 0; i < PS_COUNT(rules); i++)
		if (strlen(rules[i]->name) == length && memcmp(rules[i]->name, name, length) == 0)
			return rules[i];
	return NULL;
}

size_t
ps_rule_name_length(const char *text)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-_");

	return *text >= 'a' && *text <= 'z' && length <= PS_MAX_RULE_NAME ? length : 0;
}

/* A rule must have only one spelling, so no number may have a leading zero. */
static bool
read_layout(const char *name, struct ps_rule *rule)
{
	int length = (int)ps_rule_name_length(name);
	uint64_t revision, planes, shared;
	const char *at = ps_parse_after(name + length, "@", &revision);
	char spelling[PS_NAME_SIZE];

	if (length == 0 || !ps_parse_after(ps_parse_after(at, ":", &planes), ":", &shared) ||
	    planes == 0 || planes > MAX_CUSTOM_PLANES || shared > MAX_CUSTOM_SHARED)
		return false;
	*rule = (struct ps_rule){ .planes = (unsigned)planes,
		                  .shared = (unsigned)shared,
		                  .custom = true };
	snprintf(spelling, sizeof spelling, "%.*s@%u:%u:%u", length, name, (uint32_t)revision,
	         rule->planes, rule->shared);
	return strcmp(name, spelling) == 0;
}

struct ps_rule *
ps_rule_register(const char *name, struct ps_error *err)
{
	struct entry *e = entries;
	struct ps_rule rule;

	if (!read_layout(name, &rule)) {
		(void)ps_fail_usage(
		    err,
		    "rule \"%s\": expected NAME@REVISION:PLANES:SHARED, with 1 to %d "
		    "planes and 0 to %d shared floats",
		    name, MAX_CUSTOM_PLANES, MAX_CUSTOM_SHARED);
		return NULL;
	}
	pthread_mutex_lock(&entries_lock);
	while (e < entries + entry_count && strcmp(e->name, name) != 0)
		e++;
	if (e == entries + entry_count && entry_count < PS_MAX_CUSTOM_RULES) {
		PS_SET_TEXT(e->name, name);
		e->rule = rule;
		e->rule.name = e->name;
		entry_count++;
	}
	pthread_mutex_unlock(&entries_lock);
	if (e < entries + PS_MAX_CUSTOM_RULES)
		return &e->rule;
	(void)ps_fail(err, "rule %s: a process can know at most %d such rules", name,
	              PS_MAX_CUSTOM_RULES);
	return NULL;
}

const struct ps_rule *
ps_rule_find(const char *name, size_t length, struct ps_error *err)
{
	const struct ps_rule *rule = ps_rule_built_in(name, length);
	char known[128] = "", full[PS_NAME_SIZE];

	if (rule)
		return rule;
	if (memchr(name, '@', length)) {
		snprintf(full, sizeof full, "%.*s", (int)PS_MIN(length, sizeof full), name);
		return ps_rule_register(full, err);
	}
	for (size_t i = 0, used = 0; i < PS_COUNT(rules); i++, used = strlen(known))
		if (!rules[i]->internal)
			snprintf(known + used, sizeof known - used, "%s%s", i ? ", " : "",
			         rules[i]->name);
	ps_error_set(err, PS_ERROR_USAGE, 0,
	             "unknown rule \"%.*s\": expected one of %s, or one that the shards have from "
	             "--rule-library",
	             (int)PS_MIN(length, PS_NAME_SIZE), name, known);
	return NULL;
}
