#include "learn/fullbatch/csc.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/util.h"
#include "compute/kernels.h"

#define USUAL_SIZE 4.0F /* a column's root mean square is usually within this factor of 1 */

enum {
	AHEAD = 12 /* keys between a prefetch and its use */
};

/* A batch, kept until all keys are known.  Its arrays lie behind it. */
struct chunk {
	struct chunk *next;
	uint32_t keys;
	uint32_t *numbers; /* for each of its keys, the number that the key was given */
	struct ps_sparse_matrix x;
};

/* What is summed for a key of one chunk, and then for its column. */
struct sums {
	size_t next; /* where its next entry goes */
	float shared, own;
	float unit; /* in which its values are of a usual size */
};

struct ps_loading {
	struct chunk *first, **last;
	struct ps_map keys; /* to a number from 1, and in the high half a count of entries */
	size_t entries;
	bool has_values;
	uint32_t *counts;
	size_t count_capacity, target_capacity, importance_capacity;
};

static int
count_entries(struct ps_loading *l, const struct chunk *chunk)
{
	if (PS_RESERVE(l->counts, l->count_capacity, chunk->keys + 1) < 0)
		return -1;
	memset(l->counts, 0, chunk->keys * sizeof *l->counts);
	for (size_t entry = 0; entry < chunk->x.starts[chunk->x.rows]; entry++)
		l->counts[ps_entry_column(&chunk->x, entry)]++;
	return 0;
}

static int
number_keys(struct ps_csc *c, struct chunk *chunk, const uint64_t *positions)
{
	struct ps_loading *l = c->loading;

	if (count_entries(l, chunk) < 0 || ps_map_reserve(&l->keys, chunk->keys) < 0)
		return -1;
	for (uint32_t k = 0; k < chunk->keys; k++) {
		struct ps_map_slot *slot = ps_map_slot(&l->keys, positions[k]);

		if (k + AHEAD < chunk->keys)
			__builtin_prefetch(ps_map_home(&l->keys, positions[k + AHEAD]));
		if (!slot->value)
			ps_map_store(&l->keys, slot, positions[k], ++c->keys);
		slot->value += (uint64_t)l->counts[k] << 32;
		chunk->numbers[k] = (uint32_t)slot->value - 1;
	}
	return 0;
}

static void *
append(char **end, const void *data, size_t size)
{
	ps_copy(*end, data, size);
	*end += size;
	return *end - size;
}

static struct chunk *
copy_chunk(const struct ps_sparse_matrix *x, uint32_t keys)
{
	size_t entries = x->starts[x->rows], starts = (x->rows + 1) * sizeof *x->starts;
	size_t values = x->values ? entries * sizeof *x->values : 0;
	size_t columns = entries * (x->long_columns ? sizeof(uint32_t) : sizeof(uint16_t));
	struct chunk *chunk =
	    malloc(sizeof *chunk + keys * sizeof *chunk->numbers + starts + values + columns);
	char *end;

	if (!chunk)
		return NULL;
	*chunk = (struct chunk){ .keys = keys, .numbers = (uint32_t *)(chunk + 1), .x = *x };
	end = (char *)(chunk->numbers + keys);
	chunk->x.starts = append(&end, x->starts, starts);
	if (x->values)
		chunk->x.values = append(&end, x->values, values);
	chunk->x.columns = append(&end, x->columns, columns);
	return chunk;
}

static int
begin_loading(struct ps_csc *c)
{
	if (!c->loading && (c->loading = calloc(1, sizeof *c->loading)))
		c->loading->last = &c->loading->first;
	return c->loading ? 0 : -1;
}

int
ps_csc_add(struct ps_csc *c, const struct ps_workspace *work, struct ps_error *err)
{
	const struct ps_sparse_matrix *x = &work->operands.x;
	size_t rows = (size_t)c->rows + x->rows;
	struct ps_loading *l;
	struct chunk *chunk;

	if (rows >= UINT32_MAX || (size_t)c->keys + work->block->keys >= UINT32_MAX)
		return ps_fail(err, "a lane has 2^32 rows or keys; give the job more --lanes");
	if (begin_loading(c) < 0 || !(chunk = copy_chunk(x, work->block->keys)))
		return ps_fail_memory(err);
	l = c->loading;
	*l->last = chunk;
	l->last = &chunk->next;
	l->entries += x->starts[x->rows];
	l->has_values |= x->values != NULL;
	if (number_keys(c, chunk, work->block->positions) < 0 ||
	    PS_RESERVE(c->targets, l->target_capacity, rows) < 0 ||
	    PS_RESERVE(c->importance, l->importance_capacity, rows) < 0)
		return ps_fail_memory(err);
	for (uint32_t r = 0; r < x->rows; r++, c->rows++) {
		c->targets[c->rows] = work->targets[r];
		c->importance[c->rows] = work->block->weights ? work->block->weights[r] : 1;
	}
	return 0;
}

/* Put the keys in order, and set column_of for each number. */
static int
lay_out(struct ps_csc *c, uint32_t *column_of)
{
	struct ps_loading *l = c->loading;
	struct ps_sort_item *order = malloc((2 * (size_t)c->keys + 1) * sizeof *order);
	size_t count = 0;

	if (!order)
		return -1;
	for (size_t i = 0; i < l->keys.capacity; i++) {
		struct ps_map_slot slot = l->keys.slots[i];

		if (!slot.value)
			continue;
		order[count++] = (struct ps_sort_item){ slot.key, (uint32_t)slot.value - 1 };
		column_of[(uint32_t)slot.value - 1] = (uint32_t)(slot.value >> 32);
	}
	ps_map_free(&l->keys);
	ps_sort(order, order + count, count);
	for (uint32_t k = 0; k < count; k++) {
		c->positions[k] = order[k].key;
		c->starts[k + 1] = c->starts[k] + column_of[order[k].index];
		column_of[order[k].index] = k;
	}
	c->starts[count + 1] = c->starts[count] + c->rows;
	free(order);
	return 0;
}

/* The memory for turning rows into columns. */
struct transpose {
	uint32_t *column_of;
	struct sums *columns, *local;
	uint8_t *blocks;
	size_t local_capacity, block_capacity;
	uint32_t row;
};

/* Else a column of large values would seem to crowd the rest of its block to a standstill. */
static void
find_units(const struct ps_csc *c, struct transpose *s)
{
	for (const struct chunk *chunk = c->loading->first; chunk; chunk = chunk->next) {
		for (size_t entry = 0; entry < chunk->x.starts[chunk->x.rows]; entry++) {
			uint32_t column =
			    s->column_of[chunk->numbers[ps_entry_column(&chunk->x, entry)]];
			float value = chunk->x.values ? chunk->x.values[entry] : 1;

			s->columns[column].unit += value * value;
		}
	}
	for (uint32_t k = 0; k < c->keys; k++) {
		float size = sqrtf(s->columns[k].unit / (float)(c->starts[k + 1] - c->starts[k]));
		float usual = PS_MAX(1 / USUAL_SIZE, PS_MIN(size, USUAL_SIZE));

		s->columns[k].unit = isnormal(size) ? size / usual : 1;
	}
}

static float
size_at(const struct ps_csc *c, const struct transpose *s, const struct ps_sparse_matrix *x,
        size_t entry)
{
	if (!c->values)
		return 1;
	return (x->values ? fabsf(x->values[entry]) : 1) / s->local[ps_entry_column(x, entry)].unit;
}

static void
scatter_row(struct ps_csc *c, struct transpose *s, const struct ps_sparse_matrix *x, uint32_t r)
{
	float sizes[PS_KEY_BLOCKS] = { 0 };

	for (size_t entry = x->starts[r]; entry < x->starts[r + 1]; entry++)
		sizes[s->blocks[ps_entry_column(x, entry)]] += size_at(c, s, x, entry);
	for (size_t entry = x->starts[r]; entry < x->starts[r + 1]; entry++) {
		uint32_t k = ps_entry_column(x, entry);
		float size = size_at(c, s, x, entry);
		struct sums *sums = &s->local[k];

		sums->shared += size * sizes[s->blocks[k]];
		sums->own += size * size;
		if (c->values)
			c->values[sums->next] = x->values ? x->values[entry] : 1;
		c->row_of[sums->next++] = s->row;
	}
	s->row++;
}

/* Through a small array of sums, one for each of the chunk's keys, which stays in the cache. */
static int
scatter_chunk(struct ps_csc *c, struct transpose *s, struct chunk *chunk)
{
	if (PS_RESERVE(s->local, s->local_capacity, chunk->keys + 1) < 0 ||
	    PS_RESERVE(s->blocks, s->block_capacity, chunk->keys + 1) < 0)
		return -1;
	for (uint32_t k = 0; k < chunk->keys; k++)
		chunk->numbers[k] = s->column_of[chunk->numbers[k]];
	for (uint32_t k = 0; k < chunk->keys; k++) {
		s->local[k] = s->columns[chunk->numbers[k]];
		s->blocks[k] = c->positions[chunk->numbers[k]] % PS_KEY_BLOCKS;
		__builtin_prefetch(&c->row_of[s->local[k].next], 1);
	}
	for (uint32_t r = 0; r < chunk->x.rows; r++)
		scatter_row(c, s, &chunk->x, r);
	for (uint32_t k = 0; k < chunk->keys; k++)
		s->columns[chunk->numbers[k]] = s->local[k];
	return 0;
}

static int
scatter(struct ps_csc *c, struct transpose *s)
{
	struct ps_loading *l = c->loading;

	for (uint32_t k = 0; k < c->keys; k++)
		s->columns[k].next = c->starts[k];
	if (c->values)
		find_units(c, s);
	for (struct chunk *chunk; (chunk = l->first); free(chunk)) {
		if (scatter_chunk(c, s, chunk) < 0)
			return -1;
		l->first = chunk->next;
	}
	for (uint32_t k = 0; k <= c->keys; k++) {
		float ratio = s->columns[k].shared / s->columns[k].own;

		c->crowding[k] = isfinite(ratio) ? ratio : 1;
	}
	for (uint32_t r = 0; r < c->rows; r++) {
		c->row_of[l->entries + r] = r;
		if (c->values)
			c->values[l->entries + r] = 1;
	}
	return 0;
}

static void
end_loading(struct ps_csc *c)
{
	struct ps_loading *l = c->loading;

	if (!l)
		return;
	for (struct chunk *chunk; (chunk = l->first); free(chunk))
		l->first = chunk->next;
	ps_map_free(&l->keys);
	free(l->counts);
	free(l);
	c->loading = NULL;
}

int
ps_csc_finish(struct ps_csc *c, struct ps_error *err)
{
	size_t columns = (size_t)c->keys + 1, entries;
	struct transpose s = { 0 };
	int result = -1;

	if (begin_loading(c) < 0)
		return ps_fail_memory(err);
	entries = c->loading->entries + c->rows + 1;
	c->positions = calloc(columns, sizeof *c->positions);
	c->starts = calloc(columns + 1, sizeof *c->starts);
	c->crowding = calloc(columns, sizeof *c->crowding);
	c->row_of = ps_allocate_large(entries * sizeof *c->row_of);
	c->values = c->loading->has_values ? ps_allocate_large(entries * sizeof *c->values) : NULL;
	s.column_of = calloc(columns, sizeof *s.column_of);
	s.columns = calloc(columns, sizeof *s.columns);
	if (c->positions && c->starts && c->crowding && c->row_of && s.column_of && s.columns &&
	    (c->values || !c->loading->has_values) && lay_out(c, s.column_of) == 0)
		result = scatter(c, &s);
	free(s.column_of);
	free(s.columns);
	free(s.local);
	free(s.blocks);
	end_loading(c);
	return result < 0 ? ps_fail_memory(err) : 0;
}

void
ps_csc_free(struct ps_csc *c)
{
	end_loading(c);
	free(c->positions);
	free(c->starts);
	free(c->row_of);
	free(c->values);
	free(c->targets);
	free(c->importance);
	free(c->crowding);
	*c = (struct ps_csc){ 0 };
}
