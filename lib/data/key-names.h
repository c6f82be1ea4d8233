/* What keys stand for: the column and the text that were hashed. */
#ifndef PS_DATA_KEY_NAMES_H
#define PS_DATA_KEY_NAMES_H

#include "base/map.h"
#include "data/input/inputs.h"

/* Zero it to start. */
struct ps_key_names {
	struct ps_map map; /* from a position to 1 + its offset in text, above its field */
	struct ps_buffer text;
};

/* Note the name of each key in the rows of inputs that nothing reads again. */
int ps_key_names_collect(struct ps_key_names *names, struct ps_inputs *inputs,
                         struct ps_error *err);

/* Print COLUMN=TEXT, or whichever the key has.  Return false if it has neither. */
bool ps_key_names_print(const struct ps_key_names *names, const struct ps_schema *schema,
                        uint64_t key, FILE *out);
void ps_key_names_free(struct ps_key_names *names);

/* The same for one entry. */
bool ps_print_name(const struct ps_schema *schema, uint64_t key, uint32_t field, const char *text,
                   FILE *out);

/* Text on one line: \t, \n and \\ stand for themselves, as in C. */
void ps_print_escaped(const char *text, FILE *out);

#endif
