#include "store/table/vector.h"

#include <math.h>

#include "base/values.h"
#include "store/table/rows-private.h"

enum {
	GROUP_WEIGHTS = 256,
	CELL_BITS = 16 /* as many as a range can have, so that a cell lies in one range */
};

/* A walk in position order through the selected rows of x, and those of y with the same keys. */
struct pairing {
	const struct ps_rows *x, *y;
	const struct ps_selection *selection;
	size_t slot, values, capacity, count;
	uint64_t positions[GROUP_WEIGHTS];
	const float *x_states[GROUP_WEIGHTS], *y_states[GROUP_WEIGHTS]; /* absent: ps_zero_state */
	float *x_weights, *y_weights, *new_weights; /* the last are those of one row of y */
};

/* The caller frees x_weights. */
static int
start_pairing(struct pairing *p, const struct ps_rows *x, const struct ps_rows *y,
              const struct ps_selection *selection)
{
	*p = (struct pairing){
		.x = x, .y = y, .selection = selection, .values = ps_spec_values(&x->spec)
	};
	assert(x->slots.range == y->slots.range && p->values == ps_spec_values(&y->spec));
	p->slot = ps_ordered_seek(&x->slots, ps_ordered_tag(&x->slots, selection->first_position));
	p->capacity = PS_MAX(1, GROUP_WEIGHTS / p->values);
	p->x_weights = malloc((p->capacity * x->spec.width + (p->capacity + 1) * y->spec.width) *
	                      sizeof *p->x_weights);
	if (!p->x_weights)
		return -1;
	p->y_weights = p->x_weights + p->capacity * x->spec.width;
	p->new_weights = p->y_weights + p->capacity * y->spec.width;
	return 0;
}

static const float *
find_state(const struct ps_rows *rows, uint64_t position)
{
	const float *state = stored_state(rows, position);

	return state && !is_forgotten(rows, state, rows->now) ? state : ps_zero_state;
}

static bool
next_group(struct pairing *p)
{
	const struct ps_ordered_hash *s = &p->x->slots;

	for (p->count = 0; p->slot < s->end && p->count < p->capacity; p->slot++) {
		uint64_t position = ps_ordered_position(s, p->slot), key = ps_key(position);
		const float *state;

		if (!*ps_ordered_slot(s, p->slot))
			continue;
		if (position > p->selection->last_position)
			break;
		if (key < p->selection->first_key || key > p->selection->last_key)
			continue;
		state = state_in(ps_ordered_slot(s, p->slot), p->x->wide);
		if (is_forgotten(p->x, state, p->x->now))
			continue;
		p->x_states[p->count] = state;
		p->y_states[p->count] = p->y == p->x ? state : find_state(p->y, position);
		p->positions[p->count++] = position;
	}
	ps_rule_read(&p->x->spec, p->x_states, p->count, p->x_weights);
	ps_rule_read(&p->y->spec, p->y_states, p->count, p->y_weights);
	return p->count > 0;
}

static double
x_at(const struct pairing *p, size_t row, size_t i)
{
	return ps_value_get(p->x_weights, p->x->spec.rule->doubles, row * p->values + i);
}

static double
y_at(const struct pairing *p, size_t row, size_t i)
{
	return ps_value_get(p->y_weights, p->y->spec.rule->doubles, row * p->values + i);
}

/* A NaN is kept, where fmax would hide it. */
static double
max_keeping_nan(double a, double b)
{
	return b > a || isnan(b) ? b : a;
}

static void
measure_row(const struct pairing *p, size_t row, struct ps_vector_sums *sums)
{
	bool paired = p->y_states[row] != ps_zero_state;

	sums->rows++;
	for (size_t i = 0; i < p->values; i++) {
		double x = x_at(p, row, i);

		sums->nonzeros += x != 0;
		sums->magnitudes += fabs(x);
		sums->products += paired ? x * y_at(p, row, i) : 0;
		sums->greatest = max_keeping_nan(sums->greatest, fabs(x));
	}
}

void
ps_vector_sums_reduce(struct ps_vector_sums *sums, size_t count)
{
	for (size_t gap = 1; gap < count; gap *= 2) {
		for (struct ps_vector_sums *s = sums; s < sums + count; s += 2 * gap) {
			s->rows += s[gap].rows;
			s->nonzeros += s[gap].nonzeros;
			s->magnitudes += s[gap].magnitudes;
			s->products += s[gap].products;
			s->greatest = max_keeping_nan(s->greatest, s[gap].greatest);
		}
	}
}

int
ps_vector_measure(const struct ps_rows *x, const struct ps_rows *y,
                  const struct ps_selection *selection, struct ps_vector_sums *sums)
{
	size_t count = (size_t)1 << (CELL_BITS - x->slots.range_bits);
	struct ps_vector_sums *cells = calloc(count, sizeof *cells);
	struct pairing p;

	if (!cells || start_pairing(&p, x, y, selection) < 0) {
		free(cells);
		return -1;
	}
	while (next_group(&p))
		for (size_t i = 0; i < p.count; i++)
			measure_row(&p, i,
			            &cells[p.positions[i] >> (64 - CELL_BITS) & (count - 1)]);
	ps_vector_sums_reduce(cells, count);
	*sums = cells[0];
	free(cells);
	free(p.x_weights);
	return 0;
}

static void
combine_row(const struct pairing *p, size_t row, bool adding, double factor, float *state)
{
	const struct ps_table_spec *spec = &p->y->spec;
	float *y = p->y_weights + row * spec->width;

	if (p->y_states[row] != ps_zero_state) {
		copy_state(p->y, state, p->y_states[row]);
		convert_time(p->y, state);
	} else {
		ps_initial_state(spec, p->positions[row], state);
		ps_state_weights(spec, state, 1, y);
	}
	for (size_t i = 0; i < p->values; i++) {
		double term = factor * x_at(p, row, i);

		ps_value_set(p->new_weights, spec->rule->doubles, i,
		             adding ? y_at(p, row, i) + term : term);
	}
	ps_state_set_weights(spec, state, y, p->new_weights);
}

int
ps_vector_combine(const struct ps_rows *x, const struct ps_rows *y, double factor,
                  const struct ps_selection *selection, struct ps_new_rows *out)
{
	struct pairing p;

	if (start_pairing(&p, x ? x : y, y, selection) < 0)
		return -1;
	while (!out->states.failed && next_group(&p)) {
		float *states = ps_put_space(&out->states, p.count * y->floats * sizeof *states);

		ps_put(&out->positions, p.positions, p.count * sizeof *p.positions);
		for (size_t i = 0; states && i < p.count; i++)
			combine_row(&p, i, x != NULL, factor, states + i * y->floats);
	}
	free(p.x_weights);
	return out->positions.failed || out->states.failed ? -1 : 0;
}
