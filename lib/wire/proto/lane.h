/* What a lane tells the shards and the manager about itself. */
#ifndef PS_WIRE_PROTO_LANE_H
#define PS_WIRE_PROTO_LANE_H

#include <stdbool.h>
#include <stdint.h>

/* Clocks rise by one, or jump to the start of a later pass.  A lane that jumps blocks nobody,
 * and reads again once the others have left the pass too. */
#define PS_PASS_SHIFT 40
#define PS_PASS_CLOCK(pass) ((uint64_t)(pass) << PS_PASS_SHIFT)

/* A lane's position in its input.  It travels with each push and is stored with the lane's
 * clock, so whoever takes the lane over starts at the right row. */
struct ps_cursor {
	uint64_t pass, row; /* the next row to learn from; row counts within the pass */
	uint64_t hash;      /* of the rows learned so far, where the input is a pipe */
	uint64_t rows;      /* learned over all passes */
	double loss;        /* summed over those rows */
	double weight;      /* their summed importance */

	/* Since the job started or was resumed.  They follow from the pushes, so neither a push nor
	 * a file holds them. */
	uint64_t run_steps, run_rows;
};

/* Count the step that has led from one cursor to the next. */
static inline void
ps_cursor_count_step(struct ps_cursor *after, const struct ps_cursor *before)
{
	after->run_steps = before->run_steps + 1;
	after->run_rows = before->run_rows + after->rows - before->rows;
}

/* A lane's progress in a range, now or after a push. */
struct ps_lane_state {
	uint64_t clock;
	bool ended;
	struct ps_cursor cursor;
};

/* What each worker counts.  The job's figure is the sum, but for the staleness. */
enum ps_figure {
	PS_FIGURE_ROWS, /* the learner sets these four */
	PS_FIGURE_LOSS,
	PS_FIGURE_WEIGHT,
	PS_FIGURE_LANES_DONE, /* its present lanes' shares of their work, each from 0 to 1 */
	PS_FIGURE_STEPS,      /* the client counts the rest */
	PS_FIGURE_BYTES_PUSHED,
	PS_FIGURE_BYTES_PULLED,
	PS_FIGURE_SECONDS,
	PS_FIGURE_WAIT_SECONDS, /* idle because another lane was behind */
	PS_FIGURE_MAX_STALENESS,
	PS_FIGURE_SAVED_BY_KKT,  /* bytes; the learner sets it */
	PS_FIGURE_SAVED_BY_KEYS, /* from here to PROBES, the client counts what filters save */
	PS_FIGURE_SAVED_BY_COMPACT,
	PS_FIGURE_SAVED_BY_ZEROS,
	PS_FIGURE_SAVED_BY_CHANGES,
	PS_FIGURE_SAVED_BY_LZ4,
	PS_FIGURE_SAVED_BY_Q16,
	PS_FIGURE_SAVED_BY_Q8,
	PS_FIGURE_SAVED_BY_TOPK,
	PS_FIGURE_SAVED_BY_THRESHOLD,
	PS_FIGURE_PROBES,         /* a network's learner: how often it measured staleness, */
	PS_FIGURE_PROBE_DISTANCE, /* and the sum of what it found */
	PS_FIGURES
};

#endif
