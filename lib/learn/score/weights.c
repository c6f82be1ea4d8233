/*
 * A table's weights, held for reading.  The index is a hash table whose buckets are cache lines.  A
 * key's payload is its weight, if a row is only that, and else its row's number plus 1; so it is
 * never 0.  Threads fill the index in any order, since no lookup depends on that.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "learn/score/scorer.h"

enum {
	SLOTS = 5,
	GROUP = 256,        /* keys whose cache misses overlap */
	AHEAD = 96,         /* keys between a prefetch and its use */
	TASK_SIZE = 1 << 15 /* in keys or buckets */
};

struct ps_weights_bucket {
	uint64_t positions[SLOTS];
	uint32_t payloads[SLOTS];
	_Atomic uint32_t arrivals; /* those beyond the slots went on to the next bucket */
};

static struct ps_weights_bucket *
home_of(const struct ps_weights *w, uint64_t position)
{
	return w->index + ps_scale(position, w->buckets);
}

static struct ps_weights_bucket *
next_bucket(const struct ps_weights *w, const struct ps_weights_bucket *bucket)
{
	size_t next = (size_t)(bucket - w->index) + 1;

	return w->index + (next < w->buckets ? next : 0);
}

static int
add_rows(struct ps_weights *w, struct ps_buffer *positions, const struct ps_table_spec *spec,
         const uint64_t *keys, size_t count, const float *states, struct ps_error *err)
{
	size_t width = w->width, kept = 0;
	float *rows = ps_put_space(&w->values, count * width * sizeof *rows);
	uint64_t *added = ps_put_space(positions, count * sizeof *added);

	if (w->count + count >= UINT32_MAX)
		return ps_fail(err, "table %s has too many rows to hold; use --live", spec->name);
	if (!rows || !added)
		return ps_fail_memory(err);
	ps_state_weights(spec, states, count, rows);
	for (size_t i = 0; i < count; i++) {
		if (ps_row_is_zero(rows + i * width, width)) {
			if (w->lists_zeros)
				ps_put_u64(&w->zeros, keys[i]);
			continue;
		}
		if (kept < i)
			ps_copy_few(rows + kept * width, rows + i * width, width);
		added[kept++] = ps_position(keys[i]);
	}
	w->count += kept;
	w->values.size = w->count * width * sizeof *rows;
	positions->size = w->count * sizeof *added;
	return w->zeros.failed ? ps_fail_memory(err) : 0;
}

struct indexing {
	const struct ps_weights *weights;
	const uint64_t *positions;
};

static void
clear_buckets(void *weights, size_t task)
{
	const struct ps_weights *w = weights;
	size_t first = task * TASK_SIZE;

	memset((void *)(w->index + first), 0,
	       PS_MIN(w->buckets - first, TASK_SIZE) * sizeof *w->index);
}

static void
index_rows(void *context, size_t task)
{
	const struct indexing *indexing = context;
	const struct ps_weights *w = indexing->weights;
	const uint64_t *positions = indexing->positions;

	for (size_t i = task * TASK_SIZE, end = PS_MIN(i + TASK_SIZE, w->count); i < end; i++) {
		struct ps_weights_bucket *bucket = home_of(w, positions[i]);
		const struct ps_weights_bucket *later =
		    home_of(w, positions[PS_MIN(i + AHEAD / 2, end - 1)]);
		uint32_t slot, payload = (uint32_t)i + 1;

		__builtin_prefetch(later, 1);
		__builtin_prefetch(next_bucket(w, later), 1);
		if (w->width == 1)
			memcpy(&payload, w->values.data + i * sizeof payload, sizeof payload);
		while ((slot = atomic_fetch_add_explicit(&bucket->arrivals, 1,
		                                         memory_order_relaxed)) >= SLOTS)
			bucket = next_bucket(w, bucket);
		bucket->positions[slot] = positions[i];
		bucket->payloads[slot] = payload;
	}
}

/* Two thirds of the slots are in use. */
static int
make_index(struct ps_weights *w, const uint64_t *positions, struct ps_error *err)
{
	w->buckets = w->count * 3 / 2 / SLOTS + 1;
	w->index = ps_allocate_large(w->buckets * sizeof *w->index);
	if (!w->index)
		return ps_fail_memory(err);
	ps_thread_pool_run(ps_process_pool(), clear_buckets, w, w->buckets / TASK_SIZE + 1);
	ps_thread_pool_run(ps_process_pool(), index_rows, &(struct indexing){ w, positions },
	                   w->count / TASK_SIZE + 1);
	if (w->width == 1)
		ps_buffer_free(&w->values);
	return 0;
}

/* The index is made last, so that it is no larger than it need be. */
int
ps_weights_load(struct ps_weights *w, struct ps_model_reader *reader,
                const struct ps_table_spec *spec, struct ps_error *err)
{
	struct ps_buffer positions = { 0 };
	const uint64_t *keys;
	const float *states;
	int64_t count;
	int status = 0;

	w->width = spec->width;
	while (status == 0 && (count = ps_model_next_rows(reader, &keys, &states, err)) != 0)
		if (count < 0 ||
		    add_rows(w, &positions, spec, keys, (size_t)count, states, err) < 0)
			status = -1;
	if (status == 0)
		status = make_index(w, (const void *)positions.data, err);
	ps_buffer_free(&positions);
	return status;
}

void
ps_weights_free(struct ps_weights *w)
{
	ps_buffer_free(&w->values);
	free(w->index);
	ps_buffer_free(&w->zeros);
	*w = (struct ps_weights){ 0 };
}

bool
ps_weights_has_zero_row(const struct ps_weights *w, uint64_t position)
{
	return ps_find_u64((void *)w->zeros.data, w->zeros.size / sizeof position,
	                   ps_key(position));
}

/* 0 if the key is not there. */
static inline uint32_t
payload_in(const struct ps_weights_bucket *bucket, uint64_t position)
{
	uint32_t payload = 0;

	PS_FOR_TILE(slot, SLOTS)
		payload |=
		    bucket->payloads[slot] & -(uint32_t)(bucket->positions[slot] == position);
	return payload;
}

static inline bool
overflows(const struct ps_weights_bucket *bucket)
{
	return atomic_load_explicit(&bucket->arrivals, memory_order_relaxed) > SLOTS;
}

/* Look up the first `count` of `known` positions.  The few that may have overflowed their homes
 * come last, so that no branch waits for memory. */
static void
find_payloads(struct ps_weights w, const uint64_t *positions, size_t count, size_t known,
              uint32_t *payloads)
{
	uint16_t unsure[GROUP] = { 0 };
	size_t left = 0;

	for (size_t i = 0; i < count; i++) {
		const struct ps_weights_bucket *bucket = home_of(&w, positions[i]);

		if (i + AHEAD < known)
			__builtin_prefetch(home_of(&w, positions[i + AHEAD]));
		payloads[i] = payload_in(bucket, positions[i]);
		unsure[left] = (uint16_t)i;
		left += (payloads[i] == 0) & overflows(bucket);
	}
	for (size_t k = 0; k < left; k++)
		__builtin_prefetch(next_bucket(&w, home_of(&w, positions[unsure[k]])));
	for (size_t k = 0; k < left; k++) {
		size_t i = unsure[k];
		const struct ps_weights_bucket *bucket = home_of(&w, positions[i]);

		do {
			bucket = next_bucket(&w, bucket);
			payloads[i] = payload_in(bucket, positions[i]);
		} while (payloads[i] == 0 && overflows(bucket));
	}
}

static void
copy_rows(const struct ps_weights *w, const uint32_t *payloads, size_t count, float *values)
{
	const float *rows = (const void *)w->values.data;
	size_t width = w->width;

	for (size_t i = 0; i < count; i++)
		if (payloads[i]) {
			__builtin_prefetch(rows + (payloads[i] - 1) * width);
			__builtin_prefetch(rows + payloads[i] * width - 1);
		}
	for (size_t i = 0; i < count; i++, values += width)
		if (payloads[i])
			ps_copy_few(values, rows + (payloads[i] - 1) * width, width);
		else
			memset(values, 0, width * sizeof *values);
}

void
ps_weights_get(const struct ps_weights *w, const uint64_t *positions, size_t count, float *values)
{
	uint32_t payloads[GROUP];

	for (size_t i = 0; i < PS_MIN(count, AHEAD); i++)
		__builtin_prefetch(home_of(w, positions[i]));
	for (size_t first = 0; first < count; first += GROUP) {
		size_t size = PS_MIN(count - first, GROUP);

		find_payloads(*w, positions + first, size, count - first, payloads);
		if (w->width == 1)
			memcpy(values + first, payloads, size * sizeof *values);
		else
			copy_rows(w, payloads, size, values + first * w->width);
	}
}

static int
visit_in_order(const struct ps_weights *w, uint64_t *keys, float *rows, ps_scan_fn *visit,
               void *context)
{
	uint64_t positions[GROUP];
	size_t count = 0;
	int status = 0;

	for (const struct ps_weights_bucket *b = w->index; b < w->index + w->buckets; b++)
		for (size_t slot = 0; slot < SLOTS && b->payloads[slot]; slot++)
			keys[count++] = ps_key(b->positions[slot]);
	ps_sort_keys(keys, keys + count, count);
	for (size_t first = 0; first < count && status == 0; first += GROUP) {
		size_t size = PS_MIN(count - first, GROUP);

		for (size_t i = 0; i < size; i++)
			positions[i] = ps_position(keys[first + i]);
		ps_weights_get(w, positions, size, rows);
		status = visit(context, keys + first, size, rows);
	}
	return status;
}

int
ps_weights_scan(const struct ps_weights *w, ps_scan_fn *visit, void *context, struct ps_error *err)
{
	uint64_t *keys = malloc((2 * w->count + 1) * sizeof *keys);
	float *rows = malloc((PS_MIN(w->count, GROUP) * w->width + 1) * sizeof *rows);
	int status =
	    keys && rows ? visit_in_order(w, keys, rows, visit, context) : ps_fail_memory(err);

	free(keys);
	free(rows);
	return status;
}
