/* A list of columns is worked through a tile of rows at a time, so the scores stay in the cache. */
#include "learn/fullbatch/margins.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "compute/log-link.h"

#define LARGEST_TERM 0x1p55

enum {
	PAIR = 2,
	TILE = 1 << 15,
	LINE = 8,       /* scores in a cache line */
	LANES = 16,     /* partial sums, whatever the vector unit */
	CHUNK = 256,    /* entries gathered at once */
	GROUP = 1 << 14 /* columns that go through the tiles together */
};

struct ps_column_cursor {
	size_t at, end;
	uint32_t next_row;
	float old, weight, radius;
	double gradient, bound;
	float largest; /* of its values, under Poisson loss */
};

/* Some entries of one column, padded with zeros to whole lanes. */
struct chunk {
	float scores[CHUNK], signs[CHUNK], values[CHUNK], weights[CHUNK], targets[CHUNK];
	float gradients[LANES], bounds[LANES];
};

static uint64_t
units(struct ps_margins *m, double term)
{
	double halves = term / (2 * m->unit);

	if (fabs(halves) <= LARGEST_TERM)
		return (uint64_t)(int64_t)halves * 2;
	m->overflowed = true;
	return 0;
}

static bool
is_logistic(const struct ps_margins *m)
{
	return m->loss->target == PS_TARGET_TWO_CLASSES;
}

int
ps_margins_open(struct ps_margins *m, const struct ps_csc *x, const struct ps_loss *loss,
                struct ps_error *err)
{
	bool is_squared = loss->target == PS_TARGET_NUMBER && !loss->has_log_link;
	float largest = 0;

	*m = (struct ps_margins){ .x = x, .loss = loss };
	m->scores = ps_allocate_large(((size_t)x->rows + 1) * sizeof *m->scores);
	m->weights = calloc((size_t)x->keys + 1, sizeof *m->weights);
	m->cursors = calloc(PS_MIN((size_t)x->keys + 1, GROUP), sizeof *m->cursors);
	if (!m->scores || !m->weights || !m->cursors)
		return ps_fail_memory(err);
	for (uint32_t r = 0; r < x->rows; r++) {
		largest = PS_MAX(largest, fabsf(x->targets[r]));
		m->weighted |= x->importance[r] != 1;
	}
	m->unit = ldexp(1, (!is_squared || largest < 1 ? 0 : ilogbf(largest)) - 34);
	for (uint32_t r = 0; r < x->rows; r++)
		m->scores[r] =
		    is_squared ? units(m, -x->targets[r]) : is_logistic(m) && x->targets[r] != 0;
	return 0;
}

void
ps_margins_free(struct ps_margins *m)
{
	free(m->scores);
	free(m->weights);
	free(m->cursors);
}

static struct ps_column_cursor
cursor_for(const struct ps_csc *x, uint32_t column)
{
	size_t at = x->starts[column], end = x->starts[column + 1];

	return (struct ps_column_cursor){
		.at = at,
		.end = end,
		.next_row = at < end ? x->row_of[at] : UINT32_MAX,
	};
}

/* Take the column's entries up to a row; each sets cursor->at past them. */
typedef void tile_fn(struct ps_margins *m, struct ps_column_cursor *cursor, size_t end_row);

static inline __attribute__((always_inline)) void
walk_tiles(struct ps_margins *m, size_t count, tile_fn *take)
{
	const struct ps_csc *x = m->x;
	size_t entries = 0;

	for (size_t i = 0; i < count; i++)
		entries += m->cursors[i].end - m->cursors[i].at;
	for (size_t first = 0; entries > 0 && first < x->rows; first += TILE) {
		size_t end_row = PS_MIN(first + TILE, x->rows);

		/* Lines load much faster in order; prefetches would be dropped. */
		for (size_t r = first; entries > x->rows / LINE && r < end_row; r += LINE)
			(void)*(volatile uint64_t *)&m->scores[r];
		for (struct ps_column_cursor *c = m->cursors; c < m->cursors + count; c++) {
			if (c + LINE < m->cursors + count && c[LINE].next_row < end_row)
				__builtin_prefetch(&x->row_of[c[LINE].at]);
			if (c->next_row >= end_row)
				continue;
			take(m, c, end_row);
			c->next_row = c->at < c->end ? x->row_of[c->at] : UINT32_MAX;
		}
	}
}

static inline void
move_scores(struct ps_margins *m, struct ps_column_cursor *c, size_t end_row)
{
	const uint32_t *row_of = m->x->row_of;
	const float *values = m->x->values;
	uint64_t *scores = m->scores, change = values ? 0 : units(m, c->weight) - units(m, c->old);
	size_t at = c->at, end = c->end;

	for (; !values && at < end && row_of[at] < end_row; at++)
		scores[row_of[at]] += change;
	for (; values && at < end && row_of[at] < end_row; at++)
		scores[row_of[at]] += units(m, (double)c->weight * values[at]) -
		                      units(m, (double)c->old * values[at]);
	c->at = at;
}

void
ps_margins_set(struct ps_margins *m, const uint32_t *columns, size_t count, const float *pairs)
{
	size_t changed = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t column = columns ? columns[i] : (uint32_t)i;

		if (pairs[PAIR * i] != m->weights[column]) {
			m->cursors[changed] = cursor_for(m->x, column);
			m->cursors[changed].old = m->weights[column];
			m->cursors[changed++].weight = m->weights[column] = pairs[PAIR * i];
		}
		if (changed == GROUP || i + 1 == count) {
			walk_tiles(m, changed, move_scores);
			changed = 0;
		}
	}
}

/* p is the probability given to the wrong class.  The curvature p(1 - p) grows no faster than the
 * exponential of the score's change, and never passes a quarter. */
PS_KERNEL(sum_logistic, (struct chunk *restrict c, size_t count, float radius), (c, count, radius))
{
	for (size_t at = 0; at < count; at += LANES) {
		for (size_t k = 0; k < LANES; k++) {
			float value = c->values[at + k],
			      odds = ps_exp(c->signs[at + k] * c->scores[at + k]);
			float p = 1 / (1 + odds),
			      curve = p * odds * p * ps_exp(fabsf(value) * radius);

			c->gradients[k] -= c->weights[at + k] * value * c->signs[at + k] * p;
			c->bounds[k] +=
			    c->weights[at + k] * value * value * (curve < 0.25F ? curve : 0.25F);
		}
	}
}

PS_KERNEL(sum_squared, (struct chunk *restrict c, size_t count), (c, count))
{
	for (size_t at = 0; at < count; at += LANES) {
		for (size_t k = 0; k < LANES; k++) {
			c->gradients[k] +=
			    c->weights[at + k] * c->values[at + k] * c->scores[at + k];
			c->bounds[k] += c->weights[at + k] * c->values[at + k] * c->values[at + k];
		}
	}
}

/* The bounds get the curvature where the scores are now. */
PS_KERNEL(sum_poisson, (struct chunk *restrict c, size_t count), (c, count))
{
	for (size_t at = 0; at < count; at += LANES) {
		for (size_t k = 0; k < LANES; k++) {
			float value = c->values[at + k], mean = ps_log_link_mean(c->scores[at + k]);

			c->gradients[k] += c->weights[at + k] * value * (mean - c->targets[at + k]);
			c->bounds[k] += c->weights[at + k] * value * value * mean;
		}
	}
}

PS_KERNEL(unpack,
          (struct chunk *restrict c, const uint64_t *restrict scores, size_t count, float unit),
          (c, scores, count, unit))
{
	for (size_t at = 0; at < count; at += LANES) {
		for (size_t k = at; k < at + LANES; k++) {
			c->scores[k] = (float)(int64_t)scores[k] * unit;
			c->signs[k] = (float)((int32_t)(scores[k] & 1) * 2 - 1);
			c->values[k] = c->weights[k] = 1;
			c->targets[k] = 0;
		}
	}
}

static size_t
gather(const struct ps_margins *m, struct ps_column_cursor *c, size_t end_row, struct chunk *chunk)
{
	const struct ps_csc *x = m->x;
	const uint32_t *rows = x->row_of + c->at;
	size_t most = PS_MIN(c->end - c->at, CHUNK), count = 0, padded;
	uint64_t scores[CHUNK + LANES];

	for (; count < most && rows[count] < end_row; count++)
		scores[count] = m->scores[rows[count]];
	memset(scores + count, 0, LANES * sizeof *scores);
	padded = (count + LANES - 1) / LANES * LANES;
	unpack(chunk, scores, padded, (float)m->unit);
	if (x->values)
		memcpy(chunk->values, x->values + c->at, count * sizeof *x->values);
	for (size_t i = 0; m->weighted && i < count; i++)
		chunk->weights[i] = x->importance[rows[i]];
	for (size_t i = 0; m->loss->has_log_link && i < count; i++) {
		chunk->targets[i] = x->targets[rows[i]];
		c->largest = PS_MAX(c->largest, fabsf(chunk->values[i]));
	}
	memset(chunk->weights + count, 0, (padded - count) * sizeof *chunk->weights);
	c->at += count;
	return padded;
}

static void
add_sums(struct ps_margins *m, struct ps_column_cursor *c, size_t end_row)
{
	struct chunk chunk;

	do {
		size_t count = gather(m, c, end_row, &chunk);
		double gradient = 0, bound = 0;

		memset(chunk.gradients, 0, sizeof chunk.gradients);
		memset(chunk.bounds, 0, sizeof chunk.bounds);
		if (is_logistic(m))
			sum_logistic(&chunk, count, c->radius);
		else if (m->loss->has_log_link)
			sum_poisson(&chunk, count);
		else
			sum_squared(&chunk, count);
		for (size_t k = 0; k < LANES / 2; k++) {
			gradient += chunk.gradients[k] + chunk.gradients[k + LANES / 2];
			bound += chunk.bounds[k] + chunk.bounds[k + LANES / 2];
		}
		c->gradient += gradient;
		c->bound += bound;
	} while (c->at < c->end && m->x->row_of[c->at] < end_row);
}

/* An exponential's curvature has no bound but in a short step.  This one holds for the step that it
 * gives, as in damped Newton's method (Sun and Tran-Dinh, 2019). */
static double
bound_of(const struct ps_column_cursor *c)
{
	return c->bound + c->largest * fabs(c->gradient);
}

void
ps_margins_derive(struct ps_margins *m, const uint32_t *columns, size_t count, float *pairs)
{
	for (size_t first = 0, group; first < count; first += group) {
		group = PS_MIN(count - first, GROUP);
		for (size_t i = 0; i < group; i++) {
			m->cursors[i] = cursor_for(m->x, columns[first + i]);
			m->cursors[i].radius = pairs[PAIR * (first + i)];
		}
		walk_tiles(m, group, add_sums);
		for (size_t i = 0; i < group; i++) {
			pairs[PAIR * (first + i)] = (float)m->cursors[i].gradient;
			pairs[PAIR * (first + i) + 1] = (float)bound_of(&m->cursors[i]);
			m->overflowed |=
			    !isfinite(pairs[PAIR * (first + i)] + pairs[PAIR * (first + i) + 1]);
		}
	}
}

static double
score_of(const struct ps_margins *m, uint32_t row)
{
	return (double)(int64_t)(m->scores[row] & ~UINT64_C(1)) * m->unit;
}

static double
sign_of(const struct ps_margins *m, uint32_t row)
{
	return (double)(m->scores[row] & 1) * 2 - 1;
}

void
ps_margins_slopes(const struct ps_margins *m, float *slopes)
{
	for (uint32_t r = 0; r < m->x->rows; r++) {
		float score = (float)score_of(m, r), sign = (float)sign_of(m, r), slope = score;

		if (is_logistic(m))
			slope = -sign / (1 + expf(sign * score));
		else if (m->loss->has_log_link)
			slope = ps_log_link_mean(score) - m->x->targets[r];
		slopes[r] = m->x->importance[r] * slope;
	}
}

/* From the score in 64 bits, since the solver stops by small changes of the sum. */
static double
loss_of(const struct ps_margins *m, uint32_t row)
{
	double score = score_of(m, row), margin = sign_of(m, row) * score;

	if (is_logistic(m))
		return log(1 + exp(-fabs(margin))) + (fabs(margin) - margin) / 2;
	return m->loss->has_log_link ? ps_poisson_loss(score, m->x->targets[row])
	                             : score * score / 2;
}

double
ps_margins_loss(const struct ps_margins *m)
{
	double loss = m->overflowed ? INFINITY : 0;

	for (uint32_t r = 0; r < m->x->rows; r++)
		loss += m->x->importance[r] * loss_of(m, r);
	return loss;
}
