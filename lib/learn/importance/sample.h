/* An even sample of the rows to score, whose entries are arranged by column. */
#ifndef PS_LEARN_IMPORTANCE_SAMPLE_H
#define PS_LEARN_IMPORTANCE_SAMPLE_H

#include "learn/score/evaluation.h"

enum {
	PS_SAMPLED_ROWS = 250000, /* at most */
	PS_SAMPLED_ENTRIES = 8000000,
	PS_LISTED_COLUMNS = 10000, /* of rows that are not a table's */
	PS_NO_COLUMN = UINT16_MAX  /* for a cross, and for a key that is too rare to be listed */
};

struct ps_sampled_entry {
	uint64_t key;
	float value;
	uint16_t field, column;
};

struct ps_sampled_row {
	uint64_t priority;     /* a hash of its number; the sample has the lowest */
	uint32_t first, count; /* its entries */
	float target, weight;
	struct ps_origin origin;
};

/* Zero it to start, and free it even after a failure. */
struct ps_sample {
	const struct ps_schema *schema;
	struct ps_sampled_row *rows; /* in a random order; none has weight 0 */
	size_t row_count;
	struct ps_sampled_entry *entries;
	size_t entry_count;
	uint64_t all_rows; /* that might have been taken */
	struct ps_unknown_rows unknown;

	struct ps_map name_offsets; /* from a position to 1 + an offset in names */
	struct ps_buffer names;

	/* What ps_sample_find_columns sets. */
	char **columns; /* their names */
	size_t column_count, unlisted_columns;
	uint32_t *crosses; /* the fields of those that occur */
	size_t cross_count;
};

/* Read the inputs.  The sample depends only on their rows, and has at least two. */
int ps_sample_take(struct ps_sample *sample, struct ps_evaluation *e, struct ps_error *err);
void ps_sample_free(struct ps_sample *sample);

/* The text behind a key of a document, of vw or of a crossed column; or "". */
const char *ps_sample_name(const struct ps_sample *sample, uint64_t key);

/* columns.c: decide what the columns are, and sort each row's entries by them. */
int ps_sample_find_columns(struct ps_sample *sample, struct ps_error *err);

#endif
