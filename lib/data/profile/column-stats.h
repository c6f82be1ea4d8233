/* What the cells of one column look like, and the kind that follows. */
#ifndef PS_DATA_PROFILE_COLUMN_STATS_H
#define PS_DATA_PROFILE_COLUMN_STATS_H

#include "data/profile/distinct.h"
#include "data/schema/schema.h"

/* Zero it to start.  Missing cells are not counted, and only rises depends on their order. */
struct ps_column_stats {
	size_t typed[PS_OPEN + 1]; /* cells, by the kind that their file gives them, or 0; strings
	                              are categories */
	size_t cells, numbers, times;
	size_t digit_strings, missing_words;
	size_t length; /* of each cell, or SIZE_MAX if they differ */
	struct ps_distinct values;
	struct ps_distinct others; /* the values that are not numbers */

	size_t wholes, long_ids, rises;
	double least, most, last;
	bool is_inexact; /* some number is not a float */

	size_t words, phrases;           /* phrases are cells of several words */
	size_t items, separated, marked; /* marked lists have bars or brackets */
	size_t fractional_items, worded_items;
	struct ps_distinct item_values;
};

/* The cell has a line's padding. */
int ps_column_stats_add(struct ps_column_stats *s, struct ps_str cell,
                        const struct ps_dialect *dialect, struct ps_buffer *room,
                        struct ps_error *err);

bool ps_column_holds_numbers(const struct ps_column_stats *s);
bool ps_column_holds_times(const struct ps_column_stats *s);

/* Give the column a kind unless it has one, and what goes with that.  is_whole: of all the rows. */
void ps_column_infer(struct ps_column *column, const struct ps_column_stats *s, bool is_whole);

void ps_column_stats_free(struct ps_column_stats *s);

#endif
