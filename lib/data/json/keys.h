/* Finding the columns of JSON Lines: the keys that its rows have. */
#ifndef PS_DATA_JSON_KEYS_H
#define PS_DATA_JSON_KEYS_H

#include "base/map.h"
#include "data/json/flatten.h"
#include "data/schema/format.h"

/* Set the first member, which has no columns yet, and zero the rest. */
struct ps_json_keys {
	struct ps_schema *columns;
	struct ps_map places; /* from a column's key to 1 + its place */
	struct ps_json_row row;
	bool has_overflowed; /* some keys got no column */
};

/* Add a column for each new key of so many of p's next rows, and return how many of them were good.
 * The first bad one's error is put in *first_bad, if that is of kind 0. */
int ps_json_keys_add(struct ps_json_keys *k, struct ps_parser *p, size_t most,
                     struct ps_error *first_bad, struct ps_error *err);

/* Drop those that were only null or empty where other rows had an object, and free the rest. */
void ps_json_keys_finish(struct ps_json_keys *k);

bool ps_is_json(struct ps_str line);

/* Return 1 if the first lines are JSON, or else 0; and rewind. */
int ps_starts_json(struct ps_parser *p, struct ps_error *err);

#endif
