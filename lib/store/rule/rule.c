/* The table of rules. */
#include "store/rule/rule.h"

#include <stdio.h>

#include "base/util.h"
#include "store/rule/custom.h"

static const struct ps_rule *const rules[] = {
	&ps_rule_add,   &ps_rule_sgd,  &ps_rule_adagrad,  &ps_rule_ftrl,  &ps_rule_adam,
	&ps_rule_sgdm,  &ps_rule_set,  &ps_rule_commands, &ps_rule_block, &ps_rule_lbfgs,
	&ps_rule_count, &ps_rule_name, &ps_rule_topics,   &ps_rule_pages, &ps_rule_sparse,
};

const struct ps_rule *
ps_rule_built_in(const char *name, size_t length)
{
	for (size_t i = 0; i < PS_COUNT(rules); i++)
		if (strlen(rules[i]->name) == length && memcmp(rules[i]->name, name, length) == 0)
			return rules[i];
	return NULL;
}

const struct ps_rule *
ps_rule_find(const char *name, size_t length, struct ps_error *err)
{
	const struct ps_rule *rule = ps_rule_built_in(name, length);
	char known[128] = "";

	if (rule)
		return rule;
	if (memchr(name, '@', length))
		return ps_custom_find(name, length, err);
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
