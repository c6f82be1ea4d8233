/* A model's config as bytes. */
#ifndef PS_LEARN_MODEL_CONFIG_H
#define PS_LEARN_MODEL_CONFIG_H

#include "learn/core/model-spec.h"

int ps_config_encode(const struct ps_model_config *config, struct ps_buffer *out,
                     struct ps_error *err);

/* The bytes are borrowed, and the caller adds the place to an error. */
int ps_config_decode(struct ps_model_config *config, struct ps_bytes in, struct ps_error *err);

/* The same, and fill in the shapes. */
int ps_model_spec_read(struct ps_model_spec *model, struct ps_bytes config, struct ps_error *err);

/* Whether training made the table: the config calls for it, or it is a work table, whose name
 * starts with "solver/" or with the model's own name and a slash. */
bool ps_model_has_table(struct ps_bytes config, const char *table);

#endif
