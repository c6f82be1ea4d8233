/* Replace a row with what is pushed, bit for bit. */
#include "store/rule/rule.h"

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	memcpy(batch, values, rows * spec->width * sizeof *values);
}

const struct ps_rule ps_rule_set = {
	.name = "set", .planes = 1, .update = update, .internal = true
};

/* Its range runs the commands that are pushed (solver-command.h), and stores the results. */
const struct ps_rule ps_rule_commands = {
	.name = "orders", .planes = 1, .update = update, .internal = true
};

/* Its range keeps a topic model's counts equal to what these pages (topic-pages.h) assign. */
const struct ps_rule ps_rule_pages = {
	.name = "pages", .planes = 1, .update = update, .internal = true
};

/* Its table stays empty: a step that pulls from it gets those counts, less their zeros. */
const struct ps_rule ps_rule_sparse = {
	.name = "sparse", .planes = 1, .update = update, .internal = true
};
