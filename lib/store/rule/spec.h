/* What a table is: its name, row width, update rule and initial values. */
#ifndef PS_STORE_RULE_SPEC_H
#define PS_STORE_RULE_SPEC_H

#include "compute/schedule.h"
#include "store/rule/bounds.h"

#define PS_BLANKS " \t\n" /* separate the words of a rule's text */

enum {
	PS_NAME_SIZE = 64,
	PS_MAX_WIDTH = 1 << 22 /* a row with its rule's state must fit one message */
};

struct ps_rule;

struct ps_table_spec {
	char name[PS_NAME_SIZE];
	uint32_t width; /* floats in a row's weights; a double takes two */
	const struct ps_rule *rule;
	float rate, l1, l2;
	float init; /* initial weights are uniform within this of 0 */
	uint64_t seed;
	struct ps_schedule schedule; /* unless it is constant, a state ends with a count of steps */
	struct ps_bounds bounds;     /* under forget, its idle time then follows */
};

/* Fill *spec from a rule's name and settings, such as "ftrl rate=0.1 l1=1 init=0.01 seed=7".
 * A bad name, width, rule or setting is a usage error. */
int ps_spec_parse(struct ps_table_spec *spec, const char *name, uint32_t width, const char *rule,
                  struct ps_error *err);

/* If the rule is add, make the table one of doubles, which count exactly up to 2^53.  Users' tables
 * are so, and those of training are not. */
void ps_spec_use_doubles(struct ps_table_spec *spec);

/* The numbers in a row, which is what users call its width. */
uint32_t ps_spec_values(const struct ps_table_spec *spec);

/* Write the text that ps_spec_parse reads back exactly. */
void ps_spec_rule_text(const struct ps_table_spec *spec, char *text, size_t capacity);
void ps_spec_encode(const struct ps_table_spec *spec, struct ps_buffer *out);
int ps_spec_decode(struct ps_table_spec *spec, struct ps_bytes *in, struct ps_error *err);

/* A state is a row as stored: all that the rule keeps for one key.  This is its floats. */
size_t ps_state_width(const struct ps_table_spec *spec);

/* Those of them that the rule keeps, which come first. */
size_t ps_state_rule_width(const struct ps_table_spec *spec);

/* The weights of count states. */
void ps_state_weights(const struct ps_table_spec *spec, const float *states, size_t count,
                      float *weights);

/* States that have these weights and have learned nothing else. */
void ps_state_from_weights(const struct ps_table_spec *spec, const float *weights, size_t count,
                           float *states);

/* Turn a state into that of another spec with as many values.  Another rule keeps only the weights.
 * How long the row has been idle is kept if both specs count that. */
void ps_state_convert(const struct ps_table_spec *from, const float *state,
                      const struct ps_table_spec *to, float *converted);

/* Give a state whose weights are `old` new ones, and keep whatever else it has learned. */
void ps_state_set_weights(const struct ps_table_spec *spec, float *state, const float *old,
                          const float *weights);

#endif
