/*
 * The pair terms, and their gradients.  A row's embeddings are first summed slot by slot, so the
 * work is linear in a slot's entries: all the pairs between slots f and g come to the product of
 * f's sum of the embeddings for g with g's sum of those for f.
 *
 * A batch's embeddings do not fit the cache, so each piece of work starts to load what the next row
 * will need.  Without that it takes twice as long.
 */
#include <math.h>

#include "learn/model/ffm/ffm.h"
#include "learn/model/fm/quad.h"

enum {
	MAX_SLOTS = PS_FFM_MAX_FIELDS + 1,
	SLOTS_AT_ONCE = 8,
	LINE = PS_CACHE_LINE / sizeof(float)
};

/* Where decay leads.  On the way to 0, factors would turn subnormal, and very slow to work on. */
#define LEAST_FACTOR 0x1p-20F

/* Copies, which no store can change. */
struct batch {
	struct ps_sparse_matrix x;
	const uint16_t *fields;
	const uint8_t *slot_of; /* each field up to last_field, which stands for all beyond */
	size_t last_field;
	size_t slots, factors;
	size_t width, stride; /* of a feature's embeddings: for one score, and for all */
	const float *weights;
	const uint32_t *places; /* NULL unless this is to learn */
	size_t columns;         /* the rest is as in struct ps_fused */
	float *gradients, *partials;
};

/* Those of one row and score.  The sum of a lone entry of value 1 is its row of the weights. */
struct sums {
	size_t start; /* of the score's embeddings, in a feature's row */
	const float *of[MAX_SLOTS];
	float *room;        /* for each slot's sum */
	const float *zeros; /* the sum of an empty slot */
};

PS_KERNEL_INLINE size_t
slot_at(const struct batch *b, size_t entry)
{
	return b->slot_of[b->fields ? PS_MIN(b->fields[entry], b->last_field) : 0];
}

PS_KERNEL_INLINE float
value_at(const struct batch *b, size_t entry)
{
	return b->x.values ? b->x.values[entry] : 1;
}

PS_KERNEL_INLINE const float *
weights_at(const struct batch *b, size_t entry)
{
	return b->weights + ps_entry_column(&b->x, (uint32_t)entry) * b->stride;
}

PS_KERNEL_INLINE float *
gradients_at(const struct batch *b, size_t entry)
{
	size_t sum = b->places[entry] & ~PS_FIRST_TERM;
	bool is_partial = sum >= b->columns;

	return (is_partial ? b->partials : b->gradients) +
	       (sum - is_partial * b->columns) * b->stride;
}

/* In scoring, the zeros of a key that is not come to the same. */
PS_KERNEL_INLINE bool
is_admitted(const struct batch *b, size_t entry)
{
	return !b->places || b->places[entry] != PS_NO_SUM;
}

PS_KERNEL_INLINE struct ps_entries
row_after(const struct batch *b, size_t r)
{
	return (struct ps_entries){ r + 1, b->x.starts[r + 1],
		                    b->x.starts[PS_MIN(r + 2, b->x.rows)] };
}

/* Take one of the next row's entries, if any is left. */
PS_KERNEL_INLINE void
prefetch(const struct batch *b, const struct sums *s, struct ps_entries *next, bool gradients)
{
	size_t at = next->first;
	const float *row;

	if (at == next->end)
		return;
	next->first++;
	if (!is_admitted(b, at))
		return;
	row = (gradients ? gradients_at(b, at) : weights_at(b, at)) + s->start;
	ps_prefetch_floats(row, b->width);
}

/* to = from + multiple * (row - origin), where `to` may be `from`. */
struct update {
	float *to;
	const float *from, *row;
	float multiple, origin;
};

PS_KERNEL_INLINE void
update_tile(size_t size, struct update u, size_t first)
{
	float tile[LINE];

	PS_FOR_TILE(k, size)
		tile[k] = u.from[first + k] + u.multiple * (u.row[first + k] - u.origin);
	PS_FOR_TILE(k, size)
		u.to[first + k] = tile[k];
}

PS_KERNEL_INLINE void
update(struct update u, size_t count)
{
	PS_IN_TILES(0, count, LINE, update_tile, u);
}

/* The dot product of two embeddings, as four partial sums. */
PS_KERNEL_INLINE ps_quad
multiply(const float *one, const float *other, size_t factors)
{
	size_t size = factors >= 4 ? 4 : factors >= 2 ? 2 : 1;
	ps_quad products = ps_quad_load(one, 0, size) * ps_quad_load(other, 0, size);

	for (size_t k = 4; k + 4 <= factors; k += 4)
		products += ps_quad_load(one + k, 0, 4) * ps_quad_load(other + k, 0, 4);
	for (size_t k = PS_MAX(size, factors / 4 * 4); k < factors; k++)
		products[0] += one[k] * other[k];
	return products;
}

/* Return the pairs within slots, where each entry meets the sum of those before it. */
PS_KERNEL_INLINE ps_quad
sum_slots(const struct batch *b, size_t r, struct sums *s, struct ps_entries *next)
{
	const float *zeros = s->zeros;
	ps_quad pairs = { 0 };

	for (size_t slot = 0; slot < b->slots; slot++)
		s->of[slot] = zeros;
	for (size_t at = b->x.starts[r], end = b->x.starts[r + 1]; at < end; at++) {
		size_t slot = slot_at(b, at), own = slot * b->factors;
		const float *row = weights_at(b, at) + s->start, *before = s->of[slot];
		float value = value_at(b, at), *sum;

		if (before == zeros && value == 1) {
			s->of[slot] = is_admitted(b, at) ? row : zeros;
		} else if (is_admitted(b, at)) {
			prefetch(b, s, next, false);
			pairs += value * multiply(row + own, before + own, b->factors);
			s->of[slot] = sum = s->room + slot * b->width;
			update((struct update){ sum, before, row, value, 0 }, b->width);
		}
	}
	return pairs;
}

/* Slot f with a few slots from g on. */
PS_KERNEL_INLINE void
multiply_slots(size_t count, const struct batch *b, const struct sums *s, size_t f, ps_quad *pairs,
               size_t g)
{
	size_t k = b->factors;
	ps_quad products = multiply(s->of[f] + g * k, s->of[g] + f * k, k);

	PS_FOR_TILE(i, count - 1)
		products += multiply(s->of[f] + (g + i + 1) * k, s->of[g + i + 1] + f * k, k);
	*pairs += products;
}

PS_KERNEL_INLINE float
sum_pairs(const struct batch *b, size_t r, struct sums *s)
{
	struct ps_entries next = row_after(b, r);
	ps_quad pairs = sum_slots(b, r, s, &next);

	for (size_t f = 0; f < b->slots; f++) {
		prefetch(b, s, &next, false);
		if (s->of[f] != s->zeros)
			PS_IN_TILES(0, f, SLOTS_AT_ONCE, multiply_slots, b, s, f, &pairs);
	}
	while (next.first < next.end)
		prefetch(b, s, &next, false);
	return ps_quad_sum(pairs);
}

PS_KERNEL_INLINE void
add_quad(size_t size, float *to, const float *row, float multiple, size_t first)
{
	ps_quad_store(to + first, 0, size,
	              ps_quad_load(to + first, 0, size) +
	                  multiple * ps_quad_load(row + first, 0, size));
}

/* The gradients of an entry of slot f, for a few slots from g on. */
PS_KERNEL_INLINE void
derive_slots(size_t count, const struct batch *b, const struct sums *s, size_t f, float *gradients,
             float slope, size_t g)
{
	size_t k = b->factors;

	PS_FOR_TILE(i, count)
		PS_IN_TILES(0, k, 4, add_quad, gradients + (g + i) * k, s->of[g + i] + f * k,
		            slope);
}

/* An entry does not meet itself, so what it adds to its slot's sum is taken out again. */
PS_KERNEL_INLINE void
derive_entry(const struct batch *b, size_t at, const struct sums *s, float slope, float decay)
{
	size_t f = slot_at(b, at), k = b->factors;
	float value = value_at(b, at), *gradients = gradients_at(b, at) + s->start;
	const float *before = b->places[at] & PS_FIRST_TERM ? s->zeros : gradients;
	const float *own = weights_at(b, at) + s->start;

	update((struct update){ gradients, before, own, decay * value * value, LEAST_FACTOR },
	       b->width);
	PS_IN_TILES(0, b->slots, SLOTS_AT_ONCE, derive_slots, b, s, f, gradients, slope * value);
	PS_IN_TILES(0, k, 4, add_quad, gradients + f * k, own + f * k, -slope * value * value);
}

PS_KERNEL_INLINE void
derive_pairs(const struct batch *b, size_t r, const struct sums *s, float slope, float decay)
{
	struct ps_entries next = row_after(b, r);

	for (size_t at = b->x.starts[r], end = b->x.starts[r + 1]; at < end; at++) {
		prefetch(b, s, &next, true);
		if (is_admitted(b, at))
			derive_entry(b, at, s, slope, decay * fabsf(slope));
	}
}

/* Going backward starts with the last score, whose sums are still there. */
PS_KERNEL_INLINE void
take_row(const struct batch *b, const struct ps_operands *o, size_t r, struct sums *s)
{
	const struct ps_factors *f = ps_factors_of(o->config);
	size_t outputs = ps_config_outputs(o->config);
	float *scores = o->scores + r * outputs, *slopes = o->slopes + r * outputs;

	for (size_t c = 0; c < outputs; c++) {
		s->start = c * b->width;
		scores[c] = ps_factors_score(f, scores[c] + f->pair_scale * sum_pairs(b, r, s));
	}
	if (!o->fused)
		return;
	o->fused->derive_loss(o, r);
	for (size_t c = outputs; c-- > 0;) {
		s->start = c * b->width;
		if (c + 1 < outputs)
			sum_slots(b, r, s, &(struct ps_entries){ 0 });
		derive_pairs(b, r, s, f->pair_scale * ps_factors_slope(f, slopes[c]), f->decay);
	}
}

PS_KERNEL_INLINE void
take_rows_with(size_t factors, struct batch b, const struct ps_operands *o)
{
	struct sums s;

	b.factors = factors;
	s.zeros = memset(o->scratch, 0, b.width * sizeof *o->scratch);
	s.room = o->scratch + b.width;
	for (size_t r = 0; r < b.x.rows; r++)
		take_row(&b, o, r, &s);
}

/* The default number of factors gets loops of its own. */
PS_KERNEL(take_rows, (struct batch b, const struct ps_operands *o), (b, o))
{
	if (b.factors == 4)
		take_rows_with(4, b, o);
	else
		take_rows_with(b.factors, b, o);
}

size_t
ps_ffm_scratch_floats(const struct ps_model_config *config)
{
	return (1 + ps_ffm_slots(config)) * ps_ffm_slots(config) * ps_factors_of(config)->count;
}

void
ps_ffm_finish_scores(const struct ps_operands *o)
{
	const struct ps_factors *f = ps_factors_of(o->config);
	size_t slots = ps_ffm_slots(o->config), table = ps_ffm_table_v(o->config);
	uint8_t slot_of[PS_MAX_FIELDS + 1];
	struct batch b = { .x = o->x,
		           .fields = o->fields,
		           .slot_of = slot_of,
		           .last_field = f->field_count ? f->fields[f->field_count - 1] + 1U : 0,
		           .slots = slots,
		           .factors = f->count,
		           .width = slots * f->count,
		           .stride = ps_config_outputs(o->config) * slots * f->count,
		           .weights = o->weights[table],
		           .places = o->fused ? o->fused->places : NULL,
		           .columns = o->feature_count,
		           .gradients = o->gradients[table],
		           .partials = o->fused ? o->fused->partials : NULL };

	memset(slot_of, (int)f->field_count, b.last_field + 1);
	for (uint32_t slot = 0; slot < f->field_count; slot++)
		slot_of[f->fields[slot]] = (uint8_t)slot;
	take_rows(b, o);
}
