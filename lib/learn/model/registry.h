/* The kinds of model, and reading the config of any of them. */
#ifndef PS_LEARN_MODEL_REGISTRY_H
#define PS_LEARN_MODEL_REGISTRY_H

#include "learn/core/model-spec.h"

enum {
	PS_MODEL_LIST_SIZE = 128
};

/* NULL for an unknown name, or past the last.  The first is the default. */
const struct ps_model_type *ps_model_type_at(size_t index);
const struct ps_model_type *ps_model_type_named(const char *name);

/* Whether a model lists these rows among its options. */
bool ps_model_has_options(const struct ps_model_type *type, const void *rows);

/* Write the names of those that pass a test, as "one, two and three", and return the list. */
const char *ps_model_types_list(bool (*test)(const struct ps_model_type *type, const void *context),
                                const void *context, const char *conjunction,
                                char list[PS_MODEL_LIST_SIZE]);

/* config.c: a model's config as bytes. */
int ps_config_encode(const struct ps_model_config *config, struct ps_buffer *out,
                     struct ps_error *err);

/* The bytes are borrowed, and the caller adds the place to an error. */
int ps_config_decode(struct ps_model_config *config, struct ps_bytes in, struct ps_error *err);

/* The same, and fill in the shapes. */
int ps_model_spec_read(struct ps_model_spec *model, struct ps_bytes config, struct ps_error *err);

/* Whether training made the table: the config calls for it, or it is a work table. */
bool ps_model_has_table(struct ps_bytes config, const char *table);

#endif
