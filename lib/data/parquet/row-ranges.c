#include "data/parquet/row-ranges.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"

/* The last that starts at the row or before it. */
static size_t
group_of(const struct ps_parquet_file *f, int64_t row)
{
	size_t low = 0, high = f->group_count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		*(f->starts[middle] <= row ? &low : &high) = middle;
	}
	return low;
}

/* The rows count from the file's start. */
static int
add_rows(struct ps_row_ranges *r, const struct ps_parquet_file *f, int64_t first, int64_t end,
         struct ps_error *err)
{
	for (size_t group = group_of(f, first); first < end; group++) {
		int64_t start = f->starts[group], stop = PS_MIN(end, f->starts[group + 1]);

		if (PS_RESERVE(r->items, r->room, r->count + 1) < 0)
			return ps_fail_memory(err);
		r->items[r->count] = (struct ps_row_range){ group, first - start, stop - start };
		r->count += first < stop;
		r->rows += stop - first;
		first = stop;
	}
	return 0;
}

int
ps_row_ranges_of_head(struct ps_row_ranges *r, const struct ps_parquet_file *f, int64_t rows,
                      struct ps_error *err)
{
	r->count = r->rows = 0;
	return add_rows(r, f, 0, PS_MIN(rows, f->starts[f->group_count]), err);
}

static int64_t
rows_of_bytes(const struct ps_parquet_file *f, uint64_t bytes)
{
	return (int64_t)((unsigned __int128)PS_MIN(bytes, f->size) *
	                 (uint64_t)f->starts[f->group_count] / f->size);
}

/* Splits that meet have one slack, and so agree. */
static int64_t
row_at(const struct ps_parquet_file *f, uint64_t offset, uint64_t slack)
{
	int64_t row = rows_of_bytes(f, offset);
	const int64_t *start = &f->starts[group_of(f, row)];

	if (f->group_count == 0)
		return 0;
	start += row - start[0] > start[1] - row;
	return PS_MAX(row - *start, *start - row) <= rows_of_bytes(f, slack) ? *start : row;
}

/* A row is reached only by decoding those before it in its group.  So the stretches are spread
 * evenly, but then move to their groups' starts; except in the inputs' first and last groups, where
 * sorted rows have their extremes. */
static int
add_stretches(struct ps_row_ranges *r, const struct ps_parquet_file *f,
              const struct ps_split *split, int64_t length, struct ps_error *err)
{
	int64_t rows = f->starts[f->group_count], count = split->stretches, end = 0;

	for (int64_t i = 0; i < count; i++) {
		int64_t first = count > 1 ? (rows - length) / (count - 1) * i
		                          : split->is_last * (rows - length);
		const int64_t *start = &f->starts[group_of(f, first)];

		if (!(split->is_first && start[0] == 0) && !(split->is_last && start[1] == rows))
			first = start[0];
		first = PS_MAX(first, end);
		end = PS_MIN(first + length, rows);
		if (add_rows(r, f, first, end, err) < 0)
			return -1;
	}
	return 0;
}

int
ps_row_ranges_of_split(struct ps_row_ranges *r, const struct ps_parquet_file *f,
                       const struct ps_split *split, size_t row_size, struct ps_error *err)
{
	int64_t length = PS_STRETCH_SIZE / (int64_t)PS_MAX(row_size, 1) + 1;
	uint64_t random = split->seed;

	r->count = r->rows = 0;
	if (split->stretches && f->starts[f->group_count] > 2 * length * split->stretches)
		return add_stretches(r, f, split, length, err);
	if (add_rows(r, f, row_at(f, split->start, split->slack),
	             row_at(f, split->stop, split->slack), err) < 0)
		return -1;
	for (size_t left = r->count; split->seed && left > 1; left--) {
		struct ps_row_range *drawn = &r->items[ps_scale(ps_random(&random), left)];
		struct ps_row_range last = r->items[left - 1];

		r->items[left - 1] = *drawn;
		*drawn = last;
	}
	return 0;
}
