/*
 * One range of one table: a hash table from positions to states.
 * Every list of positions is strictly ascending and lies in the range.
 * A call that returns -1 ran out of memory.  A row that is forgotten (bounds.h) is absent.
 */
#ifndef PS_STORE_TABLE_ROWS_H
#define PS_STORE_TABLE_ROWS_H

#include "store/rule/solver-command.h"
#include "store/table/arena.h"

struct ps_rows;

/* The rows whose positions' top range_bits bits (1 to 16) are range.  The spec is copied.
 * Empty rows cost next to nothing. */
struct ps_rows *ps_rows_new(const struct ps_table_spec *spec, uint32_t range, unsigned range_bits,
                            struct ps_arena *arena);
void ps_rows_clear(struct ps_rows *rows);
void ps_rows_free(struct ps_rows *rows);

/* With the forgotten rows whose memory is still to be reclaimed. */
size_t ps_rows_count(const struct ps_rows *rows);

/* Start to load what a call on these keys will need first, and return how many keys that is.  Here
 * any positions will do. */
size_t ps_rows_prefetch(const struct ps_rows *rows, const uint64_t *positions, size_t count);

/* Read weights; an absent key gives its initial value, or zeros if it has yet to be admitted, and
 * is not inserted.  Unless NULL, hints gets a number for each key that speeds a later push of the
 * same list. */
void ps_rows_pull(const struct ps_rows *rows, const uint64_t *positions, size_t count,
                  float *weights, uint32_t *hints);

/* The same, but rows that only the last step made too old are still there. */
void ps_rows_pull_previous(const struct ps_rows *rows, const uint64_t *positions, size_t count,
                           float *weights, uint32_t *hints);

/* Read weights; every absent key gives zeros. */
void ps_rows_read(const struct ps_rows *rows, const uint64_t *positions, size_t count,
                  float *weights);

/* Run the rule on each key, inserting absent ones once they are admitted.  hints may be NULL, or
 * stale by any amount.  Unless NULL, before gets the start of each key's former state. */
int ps_rows_push(struct ps_rows *rows, const uint64_t *positions, size_t count, const float *values,
                 const uint32_t *hints, float *before);

/* The floats in that start: enough to give the weights. */
uint32_t ps_rows_undo_width(const struct ps_rows *rows);

/* Put these around the pushes of a step that learns from so many rows of input.  That is the time
 * by which rows grow old; rows that never do need neither call. */
int ps_rows_begin_step(struct ps_rows *rows, uint64_t input_rows);
void ps_rows_end_step(struct ps_rows *rows);

/* Set states outright. */
int ps_rows_put(struct ps_rows *rows, const uint64_t *positions, size_t count, const float *states);

/* Borrow states, until a key is next inserted: of up to 256 keys, inserting absent ones; or of one,
 * with NULL if it is absent.  Bounds are ignored. */
int ps_rows_borrow(struct ps_rows *rows, const uint64_t *positions, size_t count, float **states);
const float *ps_rows_peek(const struct ps_rows *rows, uint64_t position);

/* Whether every one of the keys is stored. */
bool ps_rows_contain(const struct ps_rows *rows, const uint64_t *positions, size_t count);

/* Pass each state to visit, which may change it, in position order.  It stops the walk by
 * returning other than 0, and that is returned. */
typedef int ps_state_visitor(void *context, uint64_t position, float *state);
int ps_rows_visit(struct ps_rows *rows, ps_state_visitor *visit, void *context);
const struct ps_table_spec *ps_rows_spec(const struct ps_rows *rows);

/* The first `limit` rows with first <= key <= last.  Pages with the same scan, unless that is 0,
 * may lack the keys that were inserted after the first of them. */
struct ps_scan_page {
	uint64_t first, last;
	size_t limit;
	uint64_t scan;
};

/* Give a page in key order: keys (not positions) and states.  Return how many; fewer than its limit
 * means that there are no more. */
int64_t ps_rows_scan(struct ps_rows *rows, const struct ps_scan_page *page, uint64_t *keys,
                     float *states);

/* Append padding, a u64 count, then the positions in ascending order, the states, and padding;
 * and then what bounds need. */
void ps_rows_encode(const struct ps_rows *rows, struct ps_buffer *out);

/* Fill empty rows from that encoding, sizing them first.  Bad bytes set in->failed and give -1. */
int ps_rows_decode(struct ps_rows *rows, struct ps_bytes *in);

/* One range's rows of the table with this id, or NULL. */
typedef struct ps_rows *ps_rows_finder(void *range, uint32_t id);

/* Run a solver's command.  One that names unsuitable tables does nothing to them. */
int ps_solver_command_run(const union ps_solver_command *command, union ps_solver_sums *results,
                          unsigned range_bits, ps_rows_finder *find, void *range);

#endif
