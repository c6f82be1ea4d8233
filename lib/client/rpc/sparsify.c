/* topk, threshold: push a range's large values now, and add the rest to their keys' next push. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/util.h"
#include "client/rpc/op.h"
#include "wire/filter/filter.h"

enum {
	PREFETCH_AHEAD = 8
};

/* Error feedback: what a lane has held back from its pushes to one table, as a row for each key. */
struct ps_residuals {
	uint32_t table, width;
	struct ps_map map; /* from a position to 1 + the index of its row */
	float *rows;
	size_t row_capacity;

	/* For the push under way. */
	uint32_t *indices;
	uint64_t *sent_positions;
	float *sent;
	size_t index_capacity, position_capacity, sent_capacity;
};

/* Add a push's values; indices then tells each of its keys' row. */
static int
add_to_residuals(struct ps_residuals *r, const struct ps_operand *push)
{
	size_t max_rows = r->map.count + push->count;

	if (max_rows >= UINT32_MAX || ps_map_reserve(&r->map, push->count) < 0 ||
	    PS_RESERVE(r->rows, r->row_capacity, max_rows * r->width) < 0 ||
	    PS_RESERVE(r->indices, r->index_capacity, push->count) < 0)
		return -1;
	for (size_t i = 0; i < push->count; i++) {
		uint64_t later = push->positions[PS_MIN(i + PREFETCH_AHEAD, push->count - 1)];
		struct ps_map_slot *slot = ps_map_slot(&r->map, push->positions[i]);
		bool is_new = !slot->value;
		float *row;

		__builtin_prefetch(ps_map_home(&r->map, later));
		if (is_new)
			ps_map_store(&r->map, slot, push->positions[i], r->map.count + 1);
		r->indices[i] = (uint32_t)slot->value - 1;
		row = r->rows + (size_t)r->indices[i] * r->width;
		for (size_t k = 0; k < r->width; k++)
			row[k] = (is_new ? 0 : row[k]) + push->values[i * r->width + k];
	}
	return 0;
}

static size_t
list_nonzero(const struct ps_residuals *r, struct ps_sort_item *items)
{
	size_t count = 0;

	for (const struct ps_map_slot *s = r->map.slots; s < r->map.slots + r->map.capacity; s++) {
		bool is_nonzero = false;

		for (size_t k = 0; s->value && k < r->width; k++)
			is_nonzero |= r->rows[(s->value - 1) * r->width + k] != 0;
		items[count] = (struct ps_sort_item){ s->key, (uint32_t)s->value - 1 };
		count += is_nonzero;
	}
	return count;
}

/* Make a push of all that is not zero, borrowed until the next call, and keep nothing. */
static int
flush_residuals(struct ps_residuals *r, struct ps_operand *push)
{
	struct ps_sort_item *items = calloc(2 * r->map.count + 1, sizeof *items);
	size_t count = items ? list_nonzero(r, items) : 0;

	if (!items || PS_RESERVE(r->sent_positions, r->position_capacity, count) < 0 ||
	    PS_RESERVE(r->sent, r->sent_capacity, count * r->width) < 0) {
		free(items);
		return -1;
	}
	ps_sort(items, items + count, count);
	ps_sum_sorted(items, count, r->rows, r->width, r->sent_positions, r->sent);
	free(items);
	*push = (struct ps_operand){ r->table, r->width, r->sent_positions, count, r->sent, false };
	ps_map_clear(&r->map);
	return 0;
}

/* As bits, magnitudes keep their order, and those that are not finite come last. */
static uint32_t
magnitude(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof bits);
	return bits & INT32_MAX;
}

/* The number that would stand at this rank if they were sorted: Hoare's selection. */
static uint32_t
select_rank(uint32_t *numbers, ptrdiff_t count, ptrdiff_t rank)
{
	for (ptrdiff_t low = 0, high = count - 1; low < high;) {
		uint32_t pivot = numbers[rank];
		ptrdiff_t up = low, down = high;

		while (up <= down) {
			uint32_t swapped;

			while (numbers[up] < pivot)
				up++;
			while (numbers[down] > pivot)
				down--;
			if (up > down)
				break;
			swapped = numbers[up];
			numbers[up++] = numbers[down];
			numbers[down--] = swapped;
		}
		low = down < rank ? up : low;
		high = rank < up ? down : high;
	}
	return numbers[rank];
}

static uint32_t
top_k_threshold(const float *values, size_t count, double share, uint32_t *magnitudes)
{
	size_t top = (size_t)ceil(share * (double)count);

	for (size_t i = 0; i < count; i++)
		magnitudes[i] = magnitude(values[i]);
	return select_rank(magnitudes, (ptrdiff_t)count, (ptrdiff_t)(count - top));
}

/* The largest always passes, so that a table of one key still learns. */
static uint32_t
rms_threshold(const float *values, size_t count, double multiple)
{
	double squares = 0;
	uint32_t largest = 0;

	for (size_t i = 0; i < count; i++) {
		squares += (double)values[i] * values[i];
		largest = PS_MAX(largest, magnitude(values[i]));
	}
	return PS_MIN(largest, magnitude((float)(multiple * sqrt(squares / (double)count))));
}

/* For the push's rows from first to end, which are one range's. */
static void
sparsify_range(struct ps_sparsifier *s, struct ps_residuals *r, size_t first, size_t end,
               uint32_t filters)
{
	float *sent = r->sent + first * r->width;
	size_t count = (end - first) * r->width;
	uint32_t threshold;

	for (size_t i = first; i < end; i++)
		for (size_t k = 0; k < r->width; k++)
			r->sent[i * r->width + k] = r->rows[(size_t)r->indices[i] * r->width + k];
	threshold = filters & PS_FILTER_TOPK
	                ? top_k_threshold(sent, count, ps_filters_level(filters), s->magnitudes)
	                : rms_threshold(sent, count, ps_filters_level(filters));
	threshold = PS_MIN(threshold, magnitude(INFINITY));
	for (size_t i = first; i < end; i++) {
		float *residual = r->rows + (size_t)r->indices[i] * r->width;

		for (size_t k = 0; k < r->width; k++, sent++)
			*(magnitude(*sent) >= threshold ? &residual[k] : sent) = 0;
	}
}

static struct ps_residuals *
residuals_of(struct ps_sparsifier *s, const struct ps_operand *push)
{
	for (size_t i = 0; i < s->table_count; i++)
		if (s->tables[i].table == push->table)
			return &s->tables[i];
	if (PS_RESERVE(s->tables, s->table_capacity, s->table_count + 1) < 0)
		return NULL;
	s->tables[s->table_count] =
	    (struct ps_residuals){ .table = push->table, .width = push->width };
	return &s->tables[s->table_count++];
}

int
ps_sparsify(struct ps_sparsifier *s, struct ps_op *op, uint32_t filters, unsigned range_bits)
{
	for (size_t t = 0; t < op->pushes; t++) {
		struct ps_operand *push = &op->operands[t];
		struct ps_residuals *r = residuals_of(s, push);
		size_t values = push->count * push->width;

		if (!r || add_to_residuals(r, push) < 0 ||
		    PS_RESERVE(r->sent, r->sent_capacity, values) < 0 ||
		    PS_RESERVE(s->magnitudes, s->magnitude_capacity, values) < 0)
			return -1;
		for (size_t first = 0, end = 0; first < push->count; first = end) {
			uint32_t range = ps_range_of(push->positions[first], range_bits);

			while (end < push->count &&
			       ps_range_of(push->positions[end], range_bits) == range)
				end++;
			sparsify_range(s, r, first, end, filters);
		}
		push->values = r->sent;
	}
	return 0;
}

static size_t
plain_size(const struct ps_operand *push)
{
	return push->count * (sizeof *push->positions + push->width * sizeof *push->values);
}

int
ps_sparsifier_flush(struct ps_sparsifier *s, struct ps_op *op, size_t *extra)
{
	*extra = 0;
	for (size_t t = 0; t < s->table_count; t++) {
		struct ps_residuals *r = &s->tables[t];
		struct ps_operand *own = NULL, all;

		if (r->map.count == 0)
			continue;
		for (size_t i = 0; i < op->pushes; i++)
			own = op->operands[i].table == r->table ? &op->operands[i] : own;
		if ((own && add_to_residuals(r, own) < 0) || flush_residuals(r, &all) < 0)
			return -1;
		*extra += plain_size(&all) - (own ? PS_MIN(plain_size(own), plain_size(&all)) : 0);
		if (own)
			*own = all;
		else if (ps_op_add_operand(op, &all, true) < 0)
			return -1;
	}
	return 0;
}

void
ps_sparsifier_free(struct ps_sparsifier *s)
{
	for (struct ps_residuals *r = s->tables; r < s->tables + s->table_count; r++) {
		ps_map_free(&r->map);
		free(r->rows);
		free(r->indices);
		free(r->sent_positions);
		free(r->sent);
	}
	free(s->tables);
	free(s->magnitudes);
	*s = (struct ps_sparsifier){ 0 };
}
