/*
 * A key that finds its bucket taken decrements one of the cells there, with a chance that falls
 * eightfold with each count of that cell, and takes it when it is empty.  So cold keys displace one
 * another, and a hot one stays once it has been seen a few times.
 */
#include "shard/hot-keys.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"

/* The budget is about a thousand times what the counting takes. */
#define US_PER_KEY 32
#define US_PER_REQUEST PS_MILLISECOND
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
halve(struct ps_hot_key_sketch *sketch)
{
	size_t kept = 0;

	for (size_t i = 0; i < CELLS; i++) {
		sketch->cells[i].count /= 2;
		sketch->cells[i].missed /= 2;
	}
	for (size_t i = 0; i < sketch->table_count; i++)
		if ((sketch->tables[i].requests /= 2) > 0)
			sketch->tables[kept++] = sketch->tables[i];
	sketch->table_count = kept;
}

bool
ps_hot_key_sketch_begin(struct ps_hot_key_sketch *sketch, int64_t now_us, size_t keys)
{
	if (now_us < sketch->budget_us)
		return false;
	if (!sketch->cells && !(sketch->cells = calloc(CELLS, sizeof *sketch->cells)))
		return false;
	sketch->budget_us = PS_MAX(sketch->budget_us, now_us - BURST_US) + US_PER_REQUEST;
	/* One large request must not evict all that the one before it brought. */
	sketch->decay_divisor = 1 + 3 * keys / CELLS;
	if (++sketch->requests % HALF_LIFE_REQUESTS == 0 || now_us >= sketch->halving_us) {
		sketch->halving_us = now_us + HALF_LIFE_US;
		halve(sketch);
	}
	return true;
}

static struct ps_hot_key_table *
find_table(const struct ps_hot_key_sketch *sketch, uint32_t id)
{
	for (size_t i = 0; i < sketch->table_count; i++)
		if (sketch->tables[i].id == id)
			return &sketch->tables[i];
	return NULL;
}

static void
count_key(struct ps_hot_key_sketch *sketch, const struct ps_hot_key_table *table, uint64_t position)
{
	struct ps_hot_key_cell *bucket = sketch->cells + (position + table->id) % BUCKETS * WAYS;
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
		uint64_t draw = ps_random(&sketch->random);

		victim = bucket + draw % WAYS;
		if (ps_scale(draw, sketch->decay_divisor << PS_MIN(3 * (victim->count - 1), 30)) >
		        0 ||
		    --victim->count > 0)
			return;
	}
	*victim =
	    (struct ps_hot_key_cell){ position, table->id, 1, (uint16_t)(table->requests - 1) };
}

void
ps_hot_key_sketch_count(struct ps_hot_key_sketch *sketch, const struct ps_slice *slice)
{
	struct ps_hot_key_table *table = find_table(sketch, slice->table);

	if (!table) {
		if (PS_RESERVE(sketch->tables, sketch->table_capacity, sketch->table_count + 1) < 0)
			return;
		table = &sketch->tables[sketch->table_count++];
		*table = (struct ps_hot_key_table){ .id = slice->table };
	}
	table->requests += table->last_request != sketch->requests;
	table->last_request = sketch->requests;
	sketch->budget_us += (int64_t)slice->count * US_PER_KEY;
	for (uint32_t i = 0; i < slice->count; i++)
		count_key(sketch, table, slice->positions[i]);
}

/* Over the key's own time here, unless that is too short to trust. */
static double
share_of(const struct ps_hot_key_cell *cell, const struct ps_hot_key_table *table)
{
	uint32_t requests = table->requests - PS_MIN(cell->missed, table->requests / 2);

	return (double)PS_MIN(cell->count, requests) / requests;
}

void
ps_hot_key_sketch_rank(const struct ps_hot_key_sketch *sketch, struct ps_table_count *tables,
                       size_t count, bool (*kept)(const void *context, uint64_t position),
                       const void *context)
{
	for (struct ps_table_count *t = tables; t < tables + count; t++) {
		const struct ps_hot_key_table *table = find_table(sketch, t->id);

		for (size_t i = 0; table && i < CELLS; i++) {
			const struct ps_hot_key_cell *cell = &sketch->cells[i];

			/* A key that was seen once is not hot. */
			if (cell->count > 1 && cell->table == t->id &&
			    kept(context, cell->position))
				ps_hot_keys_offer(t->hot,
				                  (struct ps_hot_key){ ps_key(cell->position),
				                                       share_of(cell, table) });
		}
	}
}

void
ps_hot_key_sketch_free(struct ps_hot_key_sketch *sketch)
{
	free(sketch->cells);
	free(sketch->tables);
}
