/* Shuffling in bounded memory: fill a window with rows, give them out in random order, repeat. */
#ifndef PS_DATA_WINDOW_H
#define PS_DATA_WINDOW_H

#include "base/sort.h"
#include "data/input/spill.h"
#include "data/share.h"

/* Zero it to start; it keeps its memory from one pass to the next. */
struct ps_window {
	struct ps_sparse rows;
	bool spills;         /* rows that one window cannot hold are first mixed through a file, */
	uint64_t spill_seed; /* once for all passes; the owner sets these two */
	struct ps_spill *spill;
	struct ps_sort_item *order; /* the first `left` are the rows yet to be given */
	size_t order_room, left;
	uint64_t random;
	double from, to; /* the share's fraction before and after the filling */
};

int ps_window_start(struct ps_window *w, uint64_t seed, struct ps_error *err);

/* Append the share's rows up to the limit.  Return 1, or 0 if they ran out. */
int ps_window_read(struct ps_window *w, struct ps_share *share, struct ps_sparse *rows,
                   struct ps_limit limit, struct ps_error *err);

double ps_window_fraction(const struct ps_window *w);
void ps_window_free(struct ps_window *w);

#endif
