/* Rows, labels and the names of keys as text, with digits enough to read back exactly. */
#ifndef PS_DATA_PRINT_H
#define PS_DATA_PRINT_H

#include "base/map.h"
#include "data/input/inputs.h"

/* Print every row in key order, as a LIBSVM line; or else with names for keys, and tabs between. */
int ps_print_rows(struct ps_inputs *inputs, bool named, FILE *out, struct ps_error *err);

/* The number, or the word on one line; nothing for no label. */
void ps_print_label(struct ps_label label, FILE *out);

/* What keys stand for: the column and the text that were hashed.  Zero it to start. */
struct ps_key_names {
	struct ps_map map; /* from a position to 1 + its offset in text, above its field */
	struct ps_buffer text;
};

/* Note the name of each key in the rows of inputs that nothing reads again. */
int ps_key_names_collect(struct ps_key_names *names, struct ps_inputs *inputs,
                         struct ps_error *err);
void ps_key_names_free(struct ps_key_names *names);

/* Print COLUMN=TEXT, or whichever the key has.  Return false if it has neither. */
bool ps_key_names_print(const struct ps_key_names *names, const struct ps_schema *schema,
                        uint64_t key, FILE *out);

/* The same for one entry. */
bool ps_print_name(const struct ps_schema *schema, uint64_t key, uint32_t field, const char *text,
                   FILE *out);

/* Text on one line: \t, \n and \\ stand for themselves, as in C. */
void ps_print_escaped(const char *text, FILE *out);

#endif
