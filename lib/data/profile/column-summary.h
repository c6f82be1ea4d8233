/* What ps-cat --describe says of one column, gathered in bounded memory. */
#ifndef PS_DATA_PROFILE_COLUMN_SUMMARY_H
#define PS_DATA_PROFILE_COLUMN_SUMMARY_H

#include <stdio.h>

#include "base/map.h"
#include "data/lex/date.h"
#include "data/profile/distinct.h"
#include "data/profile/profile.h"

struct ps_column_summary {
	enum ps_kind kind;
	bool is_vector;
	bool holds_floats; /* so that no more digits are printed than they have */
	uint64_t cells;    /* that are not missing */
	uint64_t items;    /* values: one for each cell, but in lists */
	struct ps_moments numbers;
	char first_time[PS_DATE_SIZE], last_time[PS_DATE_SIZE];
	uint64_t times;

	/* Once there are too many values the rarer half is dropped, so counts may be too low. */
	struct ps_map places; /* from a hash to 1 + its place in values */
	struct ps_value_count {
		uint64_t hash, count;
		uint32_t text; /* in texts */
		bool fits;     /* the column's kind */
	} * values;
	size_t value_room, most_values;
	bool has_dropped;
	struct ps_buffer texts;
	struct ps_distinct distinct;
};

/* The memory is shared among so many columns. */
void ps_column_summary_start(struct ps_column_summary *s, const struct ps_column *column,
                             size_t columns);
void ps_column_summary_free(struct ps_column_summary *s);

/* The cell has a line's padding. */
int ps_column_summary_add(struct ps_column_summary *s, struct ps_str cell,
                          const struct ps_dialect *dialect, struct ps_buffer *room,
                          struct ps_error *err);

/* Or count s->cells yourself, and add their values. */
int ps_column_summary_add_number(struct ps_column_summary *s, double number, struct ps_error *err);
int ps_column_summary_add_value(struct ps_column_summary *s, uint64_t hash, struct ps_str text,
                                struct ps_error *err);

/* Print what follows the kind on its line, each part after a tab.  Nothing can be added after. */
void ps_column_summary_print(struct ps_column_summary *s, uint64_t rows, FILE *out);

/* Such as 12.5%, with digits enough that only none is 0% and only all is 100%. */
void ps_print_share(double share, FILE *out);

#endif
