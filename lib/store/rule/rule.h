/*
 * Update rules, as formats/rules.md specifies them.  A rule is one file, and one row in rule.c.
 *
 * A state is `planes` arrays of `width` floats, then `shared` floats for the row as a whole.  Rules
 * work on a batch, which is the states of several rows regrouped so that one loop covers them all:
 * each plane of every row, then each shared float of every row.  One state is already a batch
 * of one.
 */
#ifndef PS_STORE_RULE_RULE_H
#define PS_STORE_RULE_RULE_H

#include <ps/rule.h>

#include "compute/simd.h"
#include "store/rule/spec.h"

enum {
	PS_MAX_PLANES = 3, /* in a batch; a rule with more gets its rows one by one */
	PS_MAX_SHARED = 2,
	PS_NARROW_FLOATS = 2, /* in a state that fits a word */
	PS_MAX_NARROW_STATES = 256,
	PS_MAX_CUSTOM_RULES = 256,
	PS_MAX_RULE_NAME = 31
};

struct ps_rule {
	const char *name;
	unsigned planes, shared;
	float default_rate; /* 0 if the rule takes no rate and no penalties */
	void (*update)(const struct ps_table_spec *spec, float *batch, size_t rows,
	               const float *values);

	/* Both NULL if the first plane is the weights.  Else one reads weights from planes of count
	 * floats, and the other turns weights that lie in the first plane into what belongs there.
	 * A state of zeros always has weights of zero. */
	void (*derive)(const struct ps_table_spec *spec, const float *planes, size_t count,
	               float *weights);
	void (*start)(const struct ps_table_spec *spec, float *planes, size_t count);

	/* Merge a later lane's push of a row into the earlier ones'.  NULL adds floats. */
	void (*combine)(float *row, const float *later, size_t width);

	bool doubles;  /* each two floats of a state, a push or a pull are one double */
	bool internal; /* a solver's own, and not offered to users */
	const struct ps_solver_ops *solver_ops; /* NULL unless commands run over its rows */

	/* One from a library has no update and no default rate, but a definition once loaded. */
	bool custom;
	const struct ps_rule_definition *definition;
};

extern const struct ps_rule ps_rule_add, ps_rule_sgd, ps_rule_adagrad, ps_rule_ftrl, ps_rule_adam;
extern const struct ps_rule ps_rule_sgdm, ps_rule_rowwise, ps_rule_add_doubles;
extern const struct ps_rule ps_rule_set, ps_rule_commands, ps_rule_block, ps_rule_lbfgs;
extern const struct ps_rule ps_rule_count, ps_rule_name;
extern const struct ps_rule ps_rule_topics, ps_rule_pages, ps_rule_sparse;

/* NULL if no built-in rule has this name, of length bytes. */
const struct ps_rule *ps_rule_built_in(const char *name, size_t length);

/* The same, or the rule with this full name (custom.h).  Any other name is a usage error. */
const struct ps_rule *ps_rule_find(const char *name, size_t length, struct ps_error *err);

/* The rule with this full name, loaded or not.  It lasts as long as the process. */
struct ps_rule *ps_rule_register(const char *name, struct ps_error *err);

/* The length of the short name that starts the text, or 0. */
size_t ps_rule_name_length(const char *text);

static inline bool
ps_rule_runs_here(const struct ps_rule *rule)
{
	return !rule->custom || rule->definition;
}

/* Run the rule on count distinct states, wherever they lie. */
void ps_rule_update(const struct ps_table_spec *spec, float *const *states, size_t count,
                    const float *values);

/* Stands for a state of zeros, of any width. */
extern const float ps_zero_state[];

/* The weights of count states, any of which may be ps_zero_state. */
void ps_rule_read(const struct ps_table_spec *spec, const float *const *states, size_t count,
                  float *weights);

/* Both again, for up to PS_MAX_NARROW_STATES narrow states in an array of words. */
void ps_rule_update_narrow(const struct ps_table_spec *spec, uint64_t *states, size_t count,
                           const float *values);
void ps_rule_read_narrow(const struct ps_table_spec *spec, const uint64_t *states, size_t count,
                         float *weights);

/* The state of a key that was never pushed, and exactly that state's weights. */
void ps_initial_state(const struct ps_table_spec *spec, uint64_t position, float *state);
void ps_initial_weights(const struct ps_table_spec *spec, uint64_t position, float *weights);

/* Either of those for several keys at once.  States must be all zeros beforehand. */
void ps_initial_rows(const struct ps_table_spec *spec, const uint64_t *positions, size_t count,
                     bool as_states, float *const *rows);

#endif
