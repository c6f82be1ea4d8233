/* The kinds of model. */
#ifndef PS_LEARN_MODEL_REGISTRY_H
#define PS_LEARN_MODEL_REGISTRY_H

#include "learn/core/model-type.h"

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

#endif
