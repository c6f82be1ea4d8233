/* Asking a sketch, in a file or on live shards, how often keys have come. */
#ifndef PS_LEARN_ESTIMATE_H
#define PS_LEARN_ESTIMATE_H

#include <stdio.h>

#include "data/schema/schema.h"
#include "learn/score/scorer.h"

/* Set scorer, which holds a sketch, and zero the rest. */
struct ps_estimator {
	const struct ps_scorer *scorer;
	struct ps_buffer counters, rows, digits, estimates;
};

void ps_estimator_free(struct ps_estimator *e);

/* Print the total and the bound; or the `most` keys with the highest estimates. */
int ps_print_sketch(struct ps_estimator *e, FILE *out, struct ps_error *err);
int ps_print_frequent(struct ps_estimator *e, uint64_t most, FILE *out, struct ps_error *err);

/* Print a key's name if it has one, and else its number. */
void ps_print_key(const struct ps_schema *schema, uint64_t position, uint32_t field,
                  const char *text, FILE *out);

/* Look up a block's keys; then get one's estimate, or print a row's with no line end. */
int ps_estimate_block(struct ps_estimator *e, const struct ps_block *block, struct ps_error *err);
uint64_t ps_estimate_of(const struct ps_estimator *e, uint32_t key_index);
void ps_print_estimates(const struct ps_estimator *e, const struct ps_schema *schema,
                        const struct ps_block *block, uint32_t row, FILE *out);

#endif
