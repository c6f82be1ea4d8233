/* What the files that work on rows share. */
#ifndef PS_STORE_TABLE_ROWS_PRIVATE_H
#define PS_STORE_TABLE_ROWS_PRIVATE_H

#include <assert.h>
#include <stdlib.h>

#include "base/util.h"
#include "store/rule/counter.h"
#include "store/rule/rule.h"
#include "store/table/ordered-hash.h"
#include "store/table/rows.h"

enum {
	AHEAD = 32, /* keys between a prefetch and its use */
	TIME_DIGIT_BITS = 24
};

struct slab {
	struct slab *next;
	size_t size;
	float *states;
};

/* The keys from first to last, in order, kept between the pages of a scan. */
struct key_order {
	uint64_t *keys;
	size_t count;
	uint64_t first, last;
	uint64_t scan; /* that listed them, and may miss the keys that have come since */
	size_t rows;   /* stored at the time; or SIZE_MAX, once any has been dropped */
};

struct ps_rows {
	struct ps_ordered_hash slots;
	size_t floats; /* in a state */
	bool wide;
	struct slab *slabs;
	float *spare; /* unused states in the newest slab */
	size_t spare_count;
	struct key_order order;
	struct ps_table_spec spec;

	/* Time is in rows of input: before the last step, after it, and after the one under way. */
	uint64_t previous, now, next;

	/* The range's part of the admission filter; NULL until it is needed. */
	unsigned char *counters;
	size_t counter_count;
};

/* The arguments of ps_rows_push. */
struct push {
	const uint64_t *positions;
	size_t count;
	const float *values;
	const uint32_t *hints;
	float *before;
};

/* Push with no admission. */
int ps_rows_push_all(struct ps_rows *rows, const struct push *push);

/* Set states.  With has_idle_times they end with idle times, not with times of the last push. */
int ps_rows_set(struct ps_rows *rows, const uint64_t *positions, size_t count, const float *states,
                bool has_idle_times);

/* Free the rows, but keep the admission filter. */
void ps_rows_drop_all(struct ps_rows *rows);

static inline int
reserve_counters(struct ps_rows *rows)
{
	assert(rows->counter_count >= PS_CACHE_LINE);
	if (!rows->counters)
		rows->counters = ps_arena_alloc_lasting(rows->slots.arena, rows->counter_count);
	return rows->counters ? 0 : -1;
}

/* A key that waits to be admitted must not add noise that the saved model will lack. */
static inline bool
absent_reads_initial(const struct ps_rows *rows)
{
	return rows->spec.init != 0 && !rows->spec.bounds.admit;
}

/* Under forget a state ends with a time modulo 2^48, in two digits that floats hold exactly. */
static inline void
set_time(const struct ps_rows *rows, float *state, uint64_t time)
{
	const uint64_t digit = (1 << TIME_DIGIT_BITS) - 1;

	state[rows->floats - 2] = (float)(int32_t)(time & digit);
	state[rows->floats - 1] = (float)(int32_t)(time >> TIME_DIGIT_BITS & digit);
}

static inline uint64_t
time_since(const struct ps_rows *rows, const float *state, uint64_t now)
{
	uint64_t time = ps_counter_digit(state[rows->floats - 2]) +
	                (ps_counter_digit(state[rows->floats - 1]) << TIME_DIGIT_BITS);

	return (now - time) % (UINT64_C(1) << 2 * TIME_DIGIT_BITS);
}

static inline bool
is_forgotten(const struct ps_rows *rows, const float *state, uint64_t now)
{
	return rows->spec.bounds.forget && time_since(rows, state, now) >= rows->spec.bounds.forget;
}

/* A stored state has the time of its last push; outside, it has the time since.  This turns either
 * into the other. */
static inline void
convert_time(const struct ps_rows *rows, float *state)
{
	if (rows->spec.bounds.forget)
		set_time(rows, state, time_since(rows, state, rows->now));
}

static inline void
drop_order(struct ps_rows *rows)
{
	free(rows->order.keys);
	rows->order.keys = NULL;
}

/* NULL for a wide row's slot that is empty or new. */
static inline float *
state_in(uint64_t *slot, bool wide)
{
	float *state = (float *)(slot + 1);

	if (wide) {
		memcpy(&state, slot + 1, sizeof state);
		__builtin_prefetch(state);
	}
	return state;
}

/* NULL if the key has no slot. */
static inline float *
stored_state(const struct ps_rows *rows, uint64_t position)
{
	uint64_t tag = ps_ordered_tag(&rows->slots, position);
	uint64_t *slot = ps_ordered_slot(&rows->slots, ps_ordered_seek(&rows->slots, tag));

	return *slot == tag ? state_in(slot, rows->wide) : NULL;
}

static inline void
copy_floats(void *to, const void *from, size_t floats)
{
	if (floats == 2) /* the commonest size, without a call */
		memcpy(to, from, 2 * sizeof(float));
	else if (floats < 32)
		ps_copy_few(to, from, floats);
	else
		memcpy(to, from, floats * sizeof(float));
}

static inline void
copy_state(const struct ps_rows *rows, void *to, const void *from)
{
	copy_floats(to, from, rows->floats);
}

#endif
