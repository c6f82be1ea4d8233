/* A push, a pull or a step laid out for the filters: a slice for each table and part. */
#ifndef PS_WIRE_FILTER_GRID_H
#define PS_WIRE_FILTER_GRID_H

#include "wire/proto/request.h"

/* Zero it to start.  The slices borrow their positions and values. */
struct ps_grid {
	struct ps_request_args args;
	unsigned range_bits;
	struct ps_part_head *parts; /* ascending by range */
	size_t part_count, part_capacity;
	size_t pushes, pulls;    /* tables, ascending in each; the pushes come first */
	struct ps_slice *slices; /* an empty one still has its table and width */
	size_t slice_capacity;
};

/* Whether a request of this type can be laid out so. */
static inline bool
ps_grid_holds(uint8_t type)
{
	return type == PS_REQUEST_PUSH || type == PS_REQUEST_PUT || type == PS_REQUEST_PULL ||
	       type == PS_REQUEST_STEP;
}

static inline struct ps_slice *
ps_grid_row(const struct ps_grid *grid, size_t table)
{
	return grid->slices + table * grid->part_count;
}

static inline size_t
ps_slice_values(const struct ps_slice *slice)
{
	return (size_t)slice->count * slice->width;
}

/* Make room for the counts that are set; -1 when memory runs out. */
int ps_grid_reserve(struct ps_grid *grid);
void ps_grid_free(struct ps_grid *grid);

/* Append the plain request's body, or tell its size. */
void ps_grid_put(struct ps_buffer *out, const struct ps_grid *grid);
size_t ps_grid_size(const struct ps_grid *grid);

size_t ps_grid_pushed_values(const struct ps_grid *grid);

/* Make the pushed slices point into values, table by table. */
void ps_grid_lend_values(struct ps_grid *grid, const float *values);

#endif
