#include "learn/fullbatch/csc.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/sort.h"
#include "base/util.h"

#define USUAL_SIZE 4.0F /* a column's root mean square is usually within this factor of 1 */

enum {
	LEAST_SLOTS = 1 << 12,
	AHEAD = 12 /* keys between a prefetch and its use */
};

/* A batch, kept until all keys are known.  Its arrays lie behind it. */
struct lot {
	struct lot *next;
	uint32_t keys;
	uint32_t *slots; /* for each of its keys, the number that the key was given */
	struct ps_sparse_matrix x;
};

struct slot {
	uint64_t position;
	uint32_t number; /* from 1; 0 if the slot is empty */
	uint32_t entries;
};

/* What is summed for a key of one lot, and then for its column. */
struct tally {
	size_t next; /* where its next entry goes */
	float shared, own;
	float unit; /* in which its values are of a usual size */
};

struct ps_loading {
	struct lot *first, **last;
	struct slot *slots; /* open addressing */
	size_t slot_count, entries;
	bool has_values;
	uint32_t *counts;
	size_t count_capacity, target_capacity, importance_capacity;
};

static uint32_t
column_at(const struct ps_sparse_matrix *x, size_t entry)
{
	return x->long_columns ? ((const uint32_t *)x->columns)[entry]
	                       : ((const uint16_t *)x->columns)[entry];
}

/* The low bits, since a sorted list would crowd the top ones while the table grows. */
static struct slot *
find_slot(const struct ps_loading *l, uint64_t position)
{
	size_t at = position & (l->slot_count - 1);

	while (l->slots[at].number && l->slots[at].position != position)
		at = (at + 1) & (l->slot_count - 1);
	return &l->slots[at];
}

static int
reserve_slots(struct ps_loading *l, size_t keys)
{
	struct slot *old = l->slots;
	size_t old_count = l->slot_count, count = PS_MAX(old_count, LEAST_SLOTS);

	while (count / 3 * 2 < keys)
		count *= 2;
	if (count == old_count)
		return 0;
	if (!(l->slots = calloc(count, sizeof *l->slots))) {
		l->slots = old;
		return -1;
	}
	l->slot_count = count;
	for (size_t i = 0; i < old_count; i++)
		if (old[i].number)
			*find_slot(l, old[i].position) = old[i];
	free(old);
	return 0;
}

static int
count_entries(struct ps_loading *l, const struct lot *lot)
{
	if (PS_RESERVE(l->counts, l->count_capacity, lot->keys + 1) < 0)
		return -1;
	memset(l->counts, 0, lot->keys * sizeof *l->counts);
	for (size_t entry = 0; entry < lot->x.starts[lot->x.rows]; entry++)
		l->counts[column_at(&lot->x, entry)]++;
	return 0;
}

static int
number_keys(struct ps_csc *c, struct lot *lot, const uint64_t *positions)
{
	struct ps_loading *l = c->loading;

	if (count_entries(l, lot) < 0 || reserve_slots(l, (size_t)c->keys + lot->keys) < 0)
		return -1;
	for (uint32_t k = 0; k < lot->keys; k++) {
		struct slot *slot = find_slot(l, positions[k]);

		if (k + AHEAD < lot->keys)
			__builtin_prefetch(&l->slots[positions[k + AHEAD] & (l->slot_count - 1)]);
		if (!slot->number)
			*slot = (struct slot){ positions[k], ++c->keys, 0 };
		slot->entries += l->counts[k];
		lot->slots[k] = slot->number - 1;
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

static struct lot *
copy_lot(const struct ps_sparse_matrix *x, uint32_t keys)
{
	size_t entries = x->starts[x->rows], starts = (x->rows + 1) * sizeof *x->starts;
	size_t values = x->values ? entries * sizeof *x->values : 0;
	size_t columns = entries * (x->long_columns ? sizeof(uint32_t) : sizeof(uint16_t));
	struct lot *lot =
	    malloc(sizeof *lot + keys * sizeof *lot->slots + starts + values + columns);
	char *end;

	if (!lot)
		return NULL;
	*lot = (struct lot){ .keys = keys, .slots = (uint32_t *)(lot + 1), .x = *x };
	end = (char *)(lot->slots + keys);
	lot->x.starts = append(&end, x->starts, starts);
	if (x->values)
		lot->x.values = append(&end, x->values, values);
	lot->x.columns = append(&end, x->columns, columns);
	return lot;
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
	struct lot *lot;

	if (rows >= UINT32_MAX || (size_t)c->keys + work->block->keys >= UINT32_MAX)
		return ps_fail(err, "a lane has 2^32 rows or keys; give the job more --lanes");
	if (begin_loading(c) < 0 || !(lot = copy_lot(x, work->block->keys)))
		return ps_fail_memory(err);
	l = c->loading;
	*l->last = lot;
	l->last = &lot->next;
	l->entries += x->starts[x->rows];
	l->has_values |= x->values != NULL;
	if (number_keys(c, lot, work->block->positions) < 0 ||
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
	for (size_t i = 0; i < l->slot_count; i++) {
		if (!l->slots[i].number)
			continue;
		order[count++] =
		    (struct ps_sort_item){ l->slots[i].position, l->slots[i].number - 1 };
		column_of[l->slots[i].number - 1] = l->slots[i].entries;
	}
	free(l->slots);
	l->slots = NULL;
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

/* The memory of the scattering. */
struct spread {
	uint32_t *column_of;
	struct tally *columns, *local;
	uint8_t *blocks;
	size_t local_capacity, block_capacity;
	uint32_t row;
};

/* Else a column of large values would seem to crowd the rest of its block to a standstill. */
static void
find_units(const struct ps_csc *c, struct spread *s)
{
	for (const struct lot *lot = c->loading->first; lot; lot = lot->next) {
		for (size_t entry = 0; entry < lot->x.starts[lot->x.rows]; entry++) {
			uint32_t column = s->column_of[lot->slots[column_at(&lot->x, entry)]];
			float value = lot->x.values ? lot->x.values[entry] : 1;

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
size_at(const struct ps_csc *c, const struct spread *s, const struct ps_sparse_matrix *x,
        size_t entry)
{
	if (!c->values)
		return 1;
	return (x->values ? fabsf(x->values[entry]) : 1) / s->local[column_at(x, entry)].unit;
}

static void
scatter_row(struct ps_csc *c, struct spread *s, const struct ps_sparse_matrix *x, uint32_t r)
{
	float sizes[PS_KEY_BLOCKS] = { 0 };

	for (size_t entry = x->starts[r]; entry < x->starts[r + 1]; entry++)
		sizes[s->blocks[column_at(x, entry)]] += size_at(c, s, x, entry);
	for (size_t entry = x->starts[r]; entry < x->starts[r + 1]; entry++) {
		uint32_t k = column_at(x, entry);
		float size = size_at(c, s, x, entry);
		struct tally *tally = &s->local[k];

		tally->shared += size * sizes[s->blocks[k]];
		tally->own += size * size;
		if (c->values)
			c->values[tally->next] = x->values ? x->values[entry] : 1;
		c->row_of[tally->next++] = s->row;
	}
	s->row++;
}

/* Through a small tally for each of the lot's keys, which stays in the cache. */
static int
scatter_lot(struct ps_csc *c, struct spread *s, struct lot *lot)
{
	if (PS_RESERVE(s->local, s->local_capacity, lot->keys + 1) < 0 ||
	    PS_RESERVE(s->blocks, s->block_capacity, lot->keys + 1) < 0)
		return -1;
	for (uint32_t k = 0; k < lot->keys; k++)
		lot->slots[k] = s->column_of[lot->slots[k]];
	for (uint32_t k = 0; k < lot->keys; k++) {
		s->local[k] = s->columns[lot->slots[k]];
		s->blocks[k] = c->positions[lot->slots[k]] % PS_KEY_BLOCKS;
		__builtin_prefetch(&c->row_of[s->local[k].next], 1);
	}
	for (uint32_t r = 0; r < lot->x.rows; r++)
		scatter_row(c, s, &lot->x, r);
	for (uint32_t k = 0; k < lot->keys; k++)
		s->columns[lot->slots[k]] = s->local[k];
	return 0;
}

static int
scatter(struct ps_csc *c, struct spread *s)
{
	struct ps_loading *l = c->loading;

	for (uint32_t k = 0; k < c->keys; k++)
		s->columns[k].next = c->starts[k];
	if (c->values)
		find_units(c, s);
	for (struct lot *lot; (lot = l->first); free(lot)) {
		if (scatter_lot(c, s, lot) < 0)
			return -1;
		l->first = lot->next;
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
	for (struct lot *lot; (lot = l->first); free(lot))
		l->first = lot->next;
	free(l->slots);
	free(l->counts);
	free(l);
	c->loading = NULL;
}

int
ps_csc_finish(struct ps_csc *c, struct ps_error *err)
{
	size_t columns = (size_t)c->keys + 1, entries;
	struct spread s = { 0 };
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
