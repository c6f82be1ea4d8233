#include "learn/core/model-spec.h"

int
ps_model_spec_read(struct ps_model_spec *blueprint, struct ps_bytes notes, struct ps_error *err)
{
	if (ps_config_decode(&blueprint->notes, notes, err) < 0)
		return -1;
	blueprint->table_count =
	    blueprint->notes.learner->tables(&blueprint->notes, blueprint->shapes);
	return 0;
}

int
ps_table_shape_check(const struct ps_table_shape *shape, uint32_t width, struct ps_error *err)
{
	if (width == shape->width)
		return 0;
	return ps_fail(err, "table %s has width %u, and the model's notes call for %u", shape->name,
	               width, shape->width);
}

bool
ps_model_has_table(struct ps_bytes notes, const char *table)
{
	struct ps_model_spec blueprint;
	struct ps_error ignored;

	if (notes.size == 0 || ps_model_spec_read(&blueprint, notes, &ignored) < 0)
		return false;
	for (size_t i = 0; i < blueprint.table_count; i++)
		if (strcmp(blueprint.shapes[i].name, table) == 0)
			return true;
	return strncmp(table, "solver/", strlen("solver/")) == 0 ||
	       strncmp(table, "lda/", strlen("lda/")) == 0;
}

int
ps_model_spec_open_tables(struct ps_model_spec *blueprint, struct ps_client *client,
                          struct ps_error *err)
{
	for (size_t i = 0; i < blueprint->table_count; i++) {
		const struct ps_table_shape *shape = &blueprint->shapes[i];
		uint32_t width;

		blueprint->tables[i] = ps_table_open(client, shape->name, &width, err);
		if (blueprint->tables[i] < 0 || ps_table_shape_check(shape, width, err) < 0)
			return -1;
	}
	return 0;
}
