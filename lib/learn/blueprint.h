/* A model's notes, and the tables that follow from them. */
#ifndef PS_LEARN_BLUEPRINT_H
#define PS_LEARN_BLUEPRINT_H

#include <ps/client.h>

#include "learn/learner.h"

struct ps_blueprint {
	struct ps_notes notes;
	struct ps_table_shape shapes[PS_MOST_TABLES];
	int tables[PS_MOST_TABLES]; /* a client's numbers for them */
	size_t table_count;
};

/* Decode the notes, which are borrowed, and fill in the shapes. */
int ps_blueprint_read(struct ps_blueprint *blueprint, struct ps_bytes notes, struct ps_error *err);

/* Fail unless a table that was found has the width of its shape. */
int ps_blueprint_check_width(const struct ps_table_shape *shape, uint32_t width,
                             struct ps_error *err);

/* Whether training made the table: the notes call for it, or it is a solver's. */
bool ps_blueprint_has_table(struct ps_bytes notes, const char *table);

/* Find the tables in a cluster. */
int ps_blueprint_open_tables(struct ps_blueprint *blueprint, struct ps_client *client,
                             struct ps_error *err);

#endif
