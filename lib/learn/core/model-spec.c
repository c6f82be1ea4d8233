#include "learn/core/model-spec.h"

size_t
ps_model_spec_find(const struct ps_model_spec *model, const char *name)
{
	size_t t = 0;

	while (t < model->table_count && strcmp(model->shapes[t].name, name) != 0)
		t++;
	return t;
}

size_t
ps_model_spec_features(const struct ps_model_spec *model)
{
	size_t t = 0;

	while (!model->shapes[t].by_feature || model->shapes[t].admit)
		t++;
	return t;
}

size_t
ps_model_spec_feature_width(const struct ps_model_spec *model)
{
	size_t width = 0;

	for (size_t t = 0; t < model->table_count; t++)
		width += model->shapes[t].by_feature ? model->shapes[t].width : 0;
	return width;
}

int
ps_table_shape_check(const struct ps_table_shape *shape, uint32_t width, struct ps_error *err)
{
	if (width == shape->width)
		return 0;
	return ps_fail(err, "table %s has width %u, and the model's config calls for %u",
	               shape->name, width, shape->width);
}

int
ps_model_spec_open_tables(struct ps_model_spec *model, struct ps_client *client,
                          struct ps_error *err)
{
	for (size_t i = 0; i < model->table_count; i++) {
		const struct ps_table_shape *shape = &model->shapes[i];
		uint32_t width;

		model->tables[i] = ps_table_open(client, shape->name, &width, err);
		if (model->tables[i] < 0 || ps_table_shape_check(shape, width, err) < 0)
			return -1;
	}
	return 0;
}

size_t
ps_put_key_name(struct ps_buffer *names, uint16_t field, const char *text, size_t max_bytes)
{
	size_t size = strnlen(text, max_bytes + 1), start = names->size;
	const char *end = size > max_bytes ? "..." : "";

	if (size > max_bytes)
		for (size = max_bytes - strlen(end); size > 0 && (text[size] & 0xc0) == 0x80;)
			size--;
	ps_put_u16(names, field);
	ps_put(names, text, size);
	ps_put(names, end, strlen(end) + 1);
	return start;
}
