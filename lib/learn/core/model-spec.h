/* A model's config, and the tables that follow from it. */
#ifndef PS_LEARN_CORE_MODEL_SPEC_H
#define PS_LEARN_CORE_MODEL_SPEC_H

#include <ps/client.h>

#include "learn/core/model-type.h"

struct ps_model_spec {
	struct ps_model_config config;
	struct ps_table_shape shapes[PS_MAX_TABLES];
	int tables[PS_MAX_TABLES]; /* a client's numbers for them */
	size_t table_count;
};

/* The index of the table with this name, or table_count; and that of the one which has a row for
 * every feature that the model knows. */
size_t ps_model_spec_find(const struct ps_model_spec *model, const char *name);
size_t ps_model_spec_features(const struct ps_model_spec *model);

/* A feature's weights, in all the tables. */
size_t ps_model_spec_feature_width(const struct ps_model_spec *model);

/* Fail unless a table that was found has the width of its shape. */
int ps_table_shape_check(const struct ps_table_shape *shape, uint32_t width, struct ps_error *err);

/* Find the tables in a cluster. */
int ps_model_spec_open_tables(struct ps_model_spec *model, struct ps_client *client,
                              struct ps_error *err);

/* For a table of names: append a u16 field, then the text and a NUL, and return where they start.
 * Text of more than max_bytes is cut short, at a whole character, with "...". */
size_t ps_put_key_name(struct ps_buffer *names, uint16_t field, const char *text, size_t max_bytes);

#endif
