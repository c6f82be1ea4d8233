/* Making and comparing the descriptions of tables. */
#ifndef TEST_SPEC_H
#define TEST_SPEC_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "store/rule/spec.h"

static inline struct ps_table_spec
spec_of(const char *name, uint32_t width, const char *rule)
{
	struct ps_table_spec spec;
	struct ps_error err;

	if (ps_spec_parse(&spec, name, width, rule, &err) != 0)
		fail_msg("%s", err.text);
	return spec;
}

static inline bool
specs_equal(const struct ps_table_spec *a, const struct ps_table_spec *b)
{
	return a->rate == b->rate && a->l1 == b->l1 && a->l2 == b->l2 && a->init == b->init &&
	       strcmp(a->name, b->name) == 0 && a->width == b->width && a->rule == b->rule &&
	       a->seed == b->seed && a->schedule.kind == b->schedule.kind &&
	       a->schedule.steps == b->schedule.steps &&
	       memcmp(&a->bounds, &b->bounds, sizeof a->bounds) == 0;
}

#endif
