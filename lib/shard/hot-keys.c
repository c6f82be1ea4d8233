/*
 * A key that finds its bucket taken wears down one of the cells there, with a chance that falls
 * eightfold with each count of that cell, and takes it when it is empty.  So cold keys displace one
 * another, and a hot one stays once it has been seen a few times.
 */
#include "shard/hot-keys.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"

/* The budget is about a thousand times what the counting takes. */
#define US_A_KEY 32
#define US_A_REQUEST PS_MILLISECOND
#define BURST_US PS_SECOND

/* Counts are halved after this long, or so many sampled requests. */
#define HALF_LIFE_US (60 * PS_SECOND)

enum {
	HALF_LIFE_REQUESTS = 4096,
	WAYS = 4, /* a cache line */
	BUCKETS = 4096,
	CELLS = WAYS * BUCKETS
};

struct ps_hot_key_cell {
	uint64_t position;
	uint32_t table;
	uint16_t count, missed; /* missed: its table's requests before the key came here */
};

struct ps_hot_key_table {
	uint32_t id, requests;
	uint64_t last_request;
};

static void
halve(struct ps_hot_key_sketch *heat)
{
	size_t kept = 0;

	for (size_t i = 0; i < CELLS; i++) {
		heat->cells[i].count /= 2;
		heat->cells[i].missed /= 2;
	}
	for (size_t i = 0; i < heat->table_count; i++)
		if ((heat->tables[i].requests /= 2) > 0)
			heat->tables[kept++] = heat->tables[i];
	heat->table_count = kept;
}

bool
ps_hot_key_sketch_begin(struct ps_hot_key_sketch *heat, int64_t now_us, size_t keys)
{
	if (now_us < heat->paid_until_us)
		return false;
	if (!heat->cells && !(heat->cells = calloc(CELLS, sizeof *heat->cells)))
		return false;
	heat->paid_until_us = PS_MAX(heat->paid_until_us, now_us - BURST_US) + US_A_REQUEST;
	/* One large request must not wear out all that the one before it brought. */
	heat->crowding = 1 + 3 * keys / CELLS;
	if (++heat->requests % HALF_LIFE_REQUESTS == 0 || now_us >= heat->halving_us) {
		heat->halving_us = now_us + HALF_LIFE_US;
		halve(heat);
	}
	return true;
}

static struct ps_hot_key_table *
find_table(const struct ps_hot_key_sketch *heat, uint32_t id)
{
	for (size_t i = 0; i < heat->table_count; i++)
		if (heat->tables[i].id == id)
			return &heat->tables[i];
	return NULL;
}

static void
count_key(struct ps_hot_key_sketch *heat, const struct ps_hot_key_table *table, uint64_t position)
{
	struct ps_hot_key_cell *bucket = heat->cells + (position + table->id) % BUCKETS * WAYS;
	struct ps_hot_key_cell *victim = NULL;

	for (struct ps_hot_key_cell *cell = bucket; cell < bucket + WAYS; cell++) {
		if (cell->position == position && cell->table == table->id && cell->count > 0) {
			cell->count++;
			return;
		}
		if (cell->count == 0)
			victim = cell;
	}
	if (!victim) {
		uint64_t draw = ps_random(&heat->random);

		victim = bucket + draw % WAYS;
		if (ps_scale(draw, heat->crowding << PS_MIN(3 * (victim->count - 1), 30)) > 0 ||
		    --victim->count > 0)
			return;
	}
	*victim =
	    (struct ps_hot_key_cell){ position, table->id, 1, (uint16_t)(table->requests - 1) };
}

void
ps_hot_key_sketch_count(struct ps_hot_key_sketch *heat, const struct ps_slice *slice)
{
	struct ps_hot_key_table *table = find_table(heat, slice->table);

	if (!table) {
		if (PS_RESERVE(heat->tables, heat->table_capacity, heat->table_count + 1) < 0)
			return;
		table = &heat->tables[heat->table_count++];
		*table = (struct ps_hot_key_table){ .id = slice->table };
	}
	table->requests += table->last_request != heat->requests;
	table->last_request = heat->requests;
	heat->paid_until_us += (int64_t)slice->count * US_A_KEY;
	for (uint32_t i = 0; i < slice->count; i++)
		count_key(heat, table, slice->positions[i]);
}

/* Over the key's own time here, unless that is too short to trust. */
static double
share_of(const struct ps_hot_key_cell *cell, const struct ps_hot_key_table *table)
{
	uint32_t requests = table->requests - PS_MIN(cell->missed, table->requests / 2);

	return (double)PS_MIN(cell->count, requests) / requests;
}

void
ps_hot_key_sketch_rank(const struct ps_hot_key_sketch *heat, struct ps_table_count *tables,
                       size_t count, bool (*kept)(const void *context, uint64_t position),
                       const void *context)
{
	for (struct ps_table_count *t = tables; t < tables + count; t++) {
		const struct ps_hot_key_table *table = find_table(heat, t->id);

		for (size_t i = 0; table && i < CELLS; i++) {
			const struct ps_hot_key_cell *cell = &heat->cells[i];

			/* To have been seen once is no sign of heat. */
			if (cell->count > 1 && cell->table == t->id &&
			    kept(context, cell->position))
				ps_hot_keys_offer(t->hot,
				                  (struct ps_hot_key){ ps_key(cell->position),
				                                       share_of(cell, table) });
		}
	}
}

void
ps_hot_key_sketch_free(struct ps_hot_key_sketch *heat)
{
	free(heat->cells);
	free(heat->tables);
}
