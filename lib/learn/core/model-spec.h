/* A model's notes, and the tables that follow from them. */
#ifndef PS_LEARN_CORE_MODEL_SPEC_H
#define PS_LEARN_CORE_MODEL_SPEC_H

#include <ps/client.h>

#include "learn/core/model-type.h"

struct ps_model_spec {
	struct ps_model_config notes;
	struct ps_table_shape shapes[PS_MOST_TABLES];
	int tables[PS_MOST_TABLES]; /* a client's numbers for them */
	size_t table_count;
};

/* Decode the notes, which are borrowed, and fill in the shapes. */
int ps_model_spec_read(struct ps_model_spec *blueprint, struct ps_bytes notes,
                       struct ps_error *err);

/* Fail unless a table that was found has the width of its shape. */
int ps_table_shape_check(const struct ps_table_shape *shape, uint32_t width, struct ps_error *err);

/* Whether training made the table: the notes call for it, or it is a solver's. */
bool ps_model_has_table(struct ps_bytes notes, const char *table);

/* Find the tables in a cluster. */
int ps_model_spec_open_tables(struct ps_model_spec *blueprint, struct ps_client *client,
                              struct ps_error *err);

#endif
