#include "learn/core/partial-sums.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"

enum {
	LISTED = 512, /* partial sums that are picked out at a time */
	AHEAD = 4,    /* of those, between a prefetch and its use */
	ROWS_AHEAD = 6,
	COLUMNS_AHEAD = 64,
	NO_STRETCH = 1 << 16, /* yet */
	UNADMITTED
};

struct column {
	uint32_t stretch; /* the last that had it */
	uint32_t sum;     /* its place there */
};

void
ps_partial_sums_free(struct ps_partial_sums *s)
{
	ps_buffer_free(&s->columns);
	ps_buffer_free(&s->places);
	ps_buffer_free(&s->partial_columns);
	free(s->partials);
}

/* An admitted key's weights start at random, so two of them tell it from one that reads as 0. */
static void
find_unadmitted(const struct ps_partial_sums *s, const float *weights)
{
	struct column *columns = (void *)s->columns.data;

	for (size_t k = 0; k < s->column_count; k++, weights += s->width) {
		bool is_zero = fabsf(weights[0]) + fabsf(weights[s->width > 1]) == 0;

		__builtin_prefetch(weights +
		                   PS_MIN(s->column_count - 1 - k, COLUMNS_AHEAD) * s->width);
		columns[k] = (struct column){ is_zero ? UNADMITTED : NO_STRETCH,
			                      is_zero ? PS_NO_SUM : (uint32_t)k };
	}
}

/* Return how many partial sums there are now.  No branch depends on an entry. */
static uint32_t
place_entries(struct ps_partial_sums *s, const struct ps_sparse_matrix *x, uint32_t stretch,
              size_t stretches, uint32_t partials)
{
	uint32_t end = x->starts[(size_t)x->rows * (stretch + 1) / stretches];
	uint32_t *places = (void *)s->places.data,
	         *partial_columns = (void *)s->partial_columns.data;
	uint32_t first_partial = (uint32_t)s->column_count;
	struct column *columns = (void *)s->columns.data;

	for (uint32_t at = x->starts[(size_t)x->rows * stretch / stretches]; at < end; at++) {
		size_t k = ps_entry_column(x, at);
		struct column c = columns[k];
		uint32_t is_partial = c.stretch < stretch,
		         is_first = is_partial | (c.stretch == NO_STRETCH);

		c.sum ^= (c.sum ^ (first_partial + partials)) & -is_partial;
		c.stretch ^= (c.stretch ^ stretch) & -is_first;
		columns[k] = c;
		places[at] = c.sum | is_first * PS_FIRST_TERM;
		partial_columns[partials] = (uint32_t)k;
		partials += is_partial;
	}
	return partials;
}

int
ps_partial_sums_plan(struct ps_partial_sums *s, const struct ps_operands *o, size_t table,
                     size_t width, size_t stretches, struct ps_fused *fused)
{
	size_t entries = o->x.starts[o->x.rows];
	uint32_t partials = 0;

	s->gradients = o->gradients[table];
	s->width = width;
	s->column_count = o->feature_count;
	if (!ps_buffer_resize(&s->columns, s->column_count + 1, sizeof(struct column)) ||
	    !ps_buffer_resize(&s->places, entries + 1, sizeof(uint32_t)) ||
	    !ps_buffer_resize(&s->partial_columns, entries + 1, sizeof(uint32_t)))
		return -1;
	find_unadmitted(s, o->weights[table]);
	for (uint32_t stretch = 0; stretch < stretches; stretch++)
		partials = place_entries(s, &o->x, stretch, stretches, partials);
	s->partial_columns.size = partials * sizeof(uint32_t);
	if (ps_reserve_large(&s->partials, &s->capacity, partials * width) < 0)
		return -1;
	fused->places = (void *)s->places.data;
	fused->partials = s->partials;
	return 0;
}

PS_KERNEL(add_partials, (const struct ps_partial_sums *s, size_t first, size_t end),
          (s, first, end))
{
	const uint32_t *columns = (void *)s->partial_columns.data;
	size_t width = s->width, count = s->partial_columns.size / sizeof *columns;
	uint32_t listed[LISTED];

	for (size_t at = 0, taken; at < count;) {
		for (taken = 0; at < count && taken < LISTED; at++) {
			listed[taken] = (uint32_t)at;
			taken += columns[at] - first < end - first;
		}
		for (size_t i = 0; i < taken; i++) {
			size_t later = listed[PS_MIN(i + AHEAD, taken - 1)];
			const float *restrict partial = s->partials + listed[i] * width;
			float *restrict sum = s->gradients + columns[listed[i]] * width;

			ps_prefetch_floats(s->partials + later * width, width);
			ps_prefetch_floats(s->gradients + columns[later] * width, width);
			for (size_t k = 0; k < width; k++)
				sum[k] += partial[k];
		}
	}
}

bool
ps_partial_sums_add(const struct ps_partial_sums *s, size_t share, size_t shares)
{
	size_t first = s->column_count * share / shares,
	       end = s->column_count * (share + 1) / shares;
	const struct column *columns = (void *)s->columns.data;
	bool is_finite = true;

	add_partials(s, first, end);
	for (size_t k = first; k < end; k++) {
		float *row = s->gradients + k * s->width;

		if (k + ROWS_AHEAD < end)
			ps_prefetch_floats(row + ROWS_AHEAD * s->width, s->width);
		if (columns[k].stretch < NO_STRETCH)
			is_finite &= ps_all_finite(row, s->width);
		else
			memset(row, 0, s->width * sizeof *row);
	}
	return is_finite;
}
