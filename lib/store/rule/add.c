/* Add what is pushed to the weights. */
#include "base/values.h"
#include "store/rule/rule.h"

PS_KERNEL(add, (float *restrict weights, const float *restrict values, size_t count),
          (weights, values, count))
{
	for (size_t i = 0; i < count; i++)
		weights[i] += values[i];
}

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	add(batch, values, rows * spec->width);
}

const struct ps_rule ps_rule_add = { .name = "add", .planes = 1, .update = update };

static void
add_doubles(float *sums, const float *terms, size_t floats)
{
	for (size_t i = 0; i < floats / 2; i++)
		ps_value_set(sums, true, i,
		             ps_value_get(sums, true, i) + ps_value_get(terms, true, i));
}

static void
update_doubles(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	add_doubles(batch, values, rows * spec->width);
}

/* It is found by the table's value type, not by its name. */
const struct ps_rule ps_rule_add_doubles = { .name = "add",
	                                     .planes = 1,
	                                     .update = update_doubles,
	                                     .combine = add_doubles,
	                                     .doubles = true };
