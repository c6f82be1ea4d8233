/* States: fresh ones, their weights, and regrouping narrow ones into batches for a rule. */
#include <assert.h>
#include <float.h>
#include <math.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/util.h"
#include "base/values.h"
#include "store/rule/rule.h"

enum {
	WIDE = 16, /* a row of this many weights fills a vector by itself */
	BATCH_WEIGHTS = 256,
	MAX_PREFETCHED = 2048, /* floats */
	FLOATS_AHEAD = 1024,
	BATCH_FLOATS = BATCH_WEIGHTS * (PS_MAX_PLANES + PS_MAX_SHARED)
};

const float ps_zero_state[WIDE * PS_MAX_PLANES + PS_MAX_SHARED];

size_t
ps_state_width(const struct ps_table_spec *spec)
{
	return ps_state_rule_width(spec) + (spec->bounds.forget ? PS_IDLE_FLOATS : 0);
}

size_t
ps_state_rule_width(const struct ps_table_spec *spec)
{
	return (size_t)spec->width * spec->rule->planes + spec->rule->shared +
	       (spec->schedule.kind != PS_CONSTANT);
}

/* Copy one part of each state to or from its place in a batch.  A part is moved as two pieces of
 * `piece` floats, which may overlap, so that the loop has no branch. */
static inline __attribute__((always_inline)) void
move_pieces(float *batch, float *const *states, size_t rows, size_t offset, size_t width,
            size_t piece, bool to_batch)
{
	for (size_t row = 0, last = width - piece; row < rows; row++) {
		float *in_batch = batch + row * width, *in_state = states[row] + offset;
		float *to = to_batch ? in_batch : in_state, *from = to_batch ? in_state : in_batch;

		memcpy(to, from, piece * sizeof *to);
		if (piece > 1)
			memcpy(to + last, from + last, piece * sizeof *to);
	}
}

static inline __attribute__((always_inline)) void
move_part(float *batch, float *const *states, size_t rows, size_t offset, size_t width,
          bool to_batch)
{
	assert(width < WIDE);
	if (width > 8)
		move_pieces(batch, states, rows, offset, width, 8, to_batch);
	else if (width >= 4)
		move_pieces(batch, states, rows, offset, width, 4, to_batch);
	else if (width >= 2)
		move_pieces(batch, states, rows, offset, width, 2, to_batch);
	else
		move_pieces(batch, states, rows, offset, 1, 1, to_batch);
}

/* The floats at offset in a state: a plane, or a shared float. */
static size_t
part_width(const struct ps_table_spec *spec, size_t offset)
{
	return offset < (size_t)spec->width * spec->rule->planes ? spec->width : 1;
}

/* Regroup the first `floats` floats of each state. */
static void
gather(const struct ps_table_spec *spec, float *batch, const float *const *states, size_t rows,
       size_t floats)
{
	for (size_t at = 0; at < floats; at += part_width(spec, at))
		move_part(batch + at * rows, (float *const *)states, rows, at, part_width(spec, at),
		          true);
}

static void
scatter(const struct ps_table_spec *spec, float *batch, float *const *states, size_t rows,
        size_t floats)
{
	for (size_t at = 0; at < floats; at += part_width(spec, at))
		move_part(batch + at * rows, states, rows, at, part_width(spec, at), false);
}

/* How many of `left` rows to take in a batch: as many as fill whole vectors. */
static size_t
batch_rows(const struct ps_table_spec *spec, size_t left)
{
	return PS_MIN(left, BATCH_WEIGHTS / spec->width / WIDE * WIDE);
}

/* Return a row's steps so far, and count one more.  Adding 1 leaves 2^24 as it is, so from there
 * on each next float stands for the next step. */
static float
count_step(float *counter)
{
	const uint32_t bits_of_limit = 0x4b800000;
	uint32_t bits;

	if (!(*counter >= 0x1p24F))
		return (*counter)++;
	memcpy(&bits, counter, sizeof bits);
	*counter = nextafterf(*counter, FLT_MAX);
	return 0x1p24F + (float)(bits - bits_of_limit);
}

/* Each row counts its own steps, and so has its own rate. */
static void
update_on_schedule(const struct ps_table_spec *spec, float *const *states, size_t count,
                   const float *values)
{
	struct ps_table_spec now = *spec;

	for (size_t i = 0; i < count; i++) {
		float *steps = states[i] + ps_state_rule_width(spec) - 1;

		now.rate = ps_scheduled_rate(spec->schedule, spec->rate, count_step(steps));
		spec->rule->update(&now, states[i], 1, values + i * spec->width);
	}
}

/* Wide rows are too short for the CPU to see that it should fetch ahead in them. */
static inline __attribute__((always_inline)) void
prefetch_next(const float *const *states, size_t i, size_t count, size_t floats)
{
	size_t ahead = PS_MAX(FLOATS_AHEAD / floats, 1);

	for (size_t next = i ? i + ahead : 1; next <= i + ahead && next < count; next++)
		if (states[next] != ps_zero_state)
			ps_prefetch_floats(states[next], PS_MIN(floats, MAX_PREFETCHED));
}

void
ps_rule_update(const struct ps_table_spec *spec, float *const *states, size_t count,
               const float *values)
{
	_Alignas(64) float batch[BATCH_FLOATS];
	size_t width = spec->width;

	if (spec->rule->custom) {
		const struct ps_rule_settings settings = { spec->width, spec->rate, spec->l1,
			                                   spec->l2 };

		for (size_t i = 0; i < count; i++)
			spec->rule->definition->update(&settings, states[i], values + i * width);
		return;
	}
	if (spec->schedule.kind != PS_CONSTANT) {
		update_on_schedule(spec, states, count, values);
		return;
	}
	if (width >= WIDE || spec->rule->planes > PS_MAX_PLANES) {
		for (size_t i = 0; i < count; i++) {
			prefetch_next((const float *const *)states, i, count,
			              ps_state_rule_width(spec));
			spec->rule->update(spec, states[i], 1, values + i * width);
		}
		return;
	}
	for (size_t i = 0, rows; i < count; i += rows) {
		rows = batch_rows(spec, count - i);
		gather(spec, batch, (const float *const *)states + i, rows,
		       ps_state_rule_width(spec));
		spec->rule->update(spec, batch, rows, values + i * width);
		scatter(spec, batch, states + i, rows, ps_state_rule_width(spec));
	}
}

static void
read_wide(const struct ps_table_spec *spec, const float *state, float *weights)
{
	if (state == ps_zero_state)
		memset(weights, 0, spec->width * sizeof *weights);
	else if (spec->rule->derive)
		spec->rule->derive(spec, state, spec->width, weights);
	else
		memcpy(weights, state, spec->width * sizeof *weights);
}

void
ps_rule_read(const struct ps_table_spec *spec, const float *const *states, size_t count,
             float *weights)
{
	_Alignas(64) float batch[BATCH_FLOATS];
	size_t width = spec->width;

	if (width >= WIDE) {
		for (size_t i = 0; i < count; i++) {
			prefetch_next(states, i, count, width);
			read_wide(spec, states[i], weights + i * width);
		}
	} else if (!spec->rule->derive) {
		gather(spec, weights, states, count, width);
	} else {
		for (size_t i = 0, rows; i < count; i += rows) {
			rows = batch_rows(spec, count - i);
			gather(spec, batch, states + i, rows, width * spec->rule->planes);
			spec->rule->derive(spec, batch, rows * width, weights + i * width);
		}
	}
}

PS_KERNEL(split_planes, (const uint64_t *restrict states, size_t count, uint32_t *restrict batch),
          (states, count, batch))
{
	for (size_t i = 0; i < count; i++) {
		batch[i] = (uint32_t)states[i];
		batch[count + i] = (uint32_t)(states[i] >> 32);
	}
}

PS_KERNEL(join_planes, (const uint32_t *restrict batch, size_t count, uint64_t *restrict states),
          (batch, count, states))
{
	for (size_t i = 0; i < count; i++)
		states[i] = batch[i] | (uint64_t)batch[count + i] << 32;
}

/* A narrow state is two floats of one weight, or two weights, which are a batch already. */
union narrow_batch {
	_Alignas(64) uint32_t bits[PS_NARROW_FLOATS * PS_MAX_NARROW_STATES];
	float floats[PS_NARROW_FLOATS * PS_MAX_NARROW_STATES];
};

static void
gather_narrow(const struct ps_table_spec *spec, const uint64_t *states, size_t count,
              union narrow_batch *batch)
{
	assert(count <= PS_MAX_NARROW_STATES && ps_state_width(spec) <= PS_NARROW_FLOATS);
	if (spec->width == 1)
		split_planes(states, count, batch->bits);
	else
		memcpy(batch, states, count * sizeof *states);
}

void
ps_rule_update_narrow(const struct ps_table_spec *spec, uint64_t *states, size_t count,
                      const float *values)
{
	bool is_batched = !spec->rule->custom && spec->schedule.kind == PS_CONSTANT;
	union narrow_batch batch;

	for (size_t i = 0; !is_batched && i < count; i++) {
		memcpy(&batch, &states[i], sizeof *states);
		ps_rule_update(spec, &(float *){ batch.floats }, 1, values + i * spec->width);
		memcpy(&states[i], &batch, sizeof *states);
	}
	if (!is_batched)
		return;
	gather_narrow(spec, states, count, &batch);
	spec->rule->update(spec, batch.floats, count, values);
	if (spec->width == 1)
		join_planes(batch.bits, count, states);
	else
		memcpy(states, &batch, count * sizeof *states);
}

void
ps_rule_read_narrow(const struct ps_table_spec *spec, const uint64_t *states, size_t count,
                    float *weights)
{
	union narrow_batch batch;

	gather_narrow(spec, states, count, &batch);
	if (spec->rule->derive)
		spec->rule->derive(spec, batch.floats, count * spec->width, weights);
	else
		memcpy(weights, batch.floats, count * spec->width * sizeof *weights);
}

void
ps_state_weights(const struct ps_table_spec *spec, const float *states, size_t count,
                 float *weights)
{
	const float *pointers[BATCH_WEIGHTS];
	size_t floats = ps_state_width(spec);

	for (size_t i = 0, rows; i < count; i += rows) {
		rows = PS_MIN(count - i, PS_COUNT(pointers));
		for (size_t row = 0; row < rows; row++)
			pointers[row] = states + (i + row) * floats;
		ps_rule_read(spec, pointers, rows, weights + i * spec->width);
	}
}

/* Complete a fresh state whose first plane holds its weights. */
static void
init_state(const struct ps_table_spec *spec, float *state)
{
	memset(state + spec->width, 0, (ps_state_width(spec) - spec->width) * sizeof *state);
	if (spec->rule->start)
		spec->rule->start(spec, state, spec->width);
}

void
ps_state_from_weights(const struct ps_table_spec *spec, const float *weights, size_t count,
                      float *states)
{
	for (size_t i = 0; i < count; i++, states += ps_state_width(spec)) {
		memcpy(states, weights + i * spec->width, spec->width * sizeof *states);
		init_state(spec, states);
	}
}

/* Where weights are derived the rate is part of them, so another rate alone would rescale them. */
static void
change_rate(const struct ps_table_spec *to, float old_rate, const float *state, float *converted)
{
	struct ps_table_spec old = *to;

	old.rate = old_rate;
	to->rule->derive(&old, state, to->width, converted);
	to->rule->start(to, converted, to->width);
	for (size_t i = 0; i < to->width; i++)
		if (converted[i] == 0) /* l1 holds it there */
			converted[i] = state[i];
}

/* The float nearest to 0.1 becomes the double nearest to it, and so prints as it did. */
static double
double_of_digits(float value)
{
	char text[PS_NUMBER_SIZE];
	double wide;

	if (value == truncf(value) ||
	    !ps_parse_double(text, text + ps_format_float(text, value), &wide))
		return value;
	return (float)wide == value ? wide : value;
}

void
ps_state_convert(const struct ps_table_spec *from, const float *state,
                 const struct ps_table_spec *to, float *converted)
{
	size_t kept = ps_state_rule_width(from), wanted = ps_state_rule_width(to);

	if (from->rule == to->rule && kept == wanted) {
		memcpy(converted, state, kept * sizeof *state);
		if (to->rule->derive && from->rate != to->rate)
			change_rate(to, from->rate, state, converted);
	} else if (to->rule->doubles) { /* from add, which alone has both types */
		for (size_t i = 0; i < from->width; i++)
			ps_value_set(converted, true, i, double_of_digits(state[i]));
	} else {
		if (from->rule->doubles)
			ps_values_copy(converted, false, state, true, to->width);
		else
			ps_rule_read(from, &state, 1, converted);
		init_state(to, converted);
	}
	for (size_t i = 0; to->bounds.forget && i < PS_IDLE_FLOATS; i++)
		converted[wanted + i] = from->bounds.forget ? state[kept + i] : 0;
}

/* Many states have one weight, as all that l1 holds at 0 do, so one that stays keeps its state. */
void
ps_state_set_weights(const struct ps_table_spec *spec, float *state, const float *old,
                     const float *weights)
{
	if (spec->rule->doubles) {
		memcpy(state, weights, spec->width * sizeof *state);
		return;
	}
	for (size_t i = 0; i < spec->width; i++) {
		float planes[PS_MAX_PLANES] = { weights[i] };

		if (weights[i] == old[i])
			continue;
		if (spec->rule->start) {
			for (size_t k = 1; k < spec->rule->planes; k++)
				planes[k] = state[k * spec->width + i];
			spec->rule->start(spec, planes, 1);
		}
		state[i] = planes[0];
	}
}

/* A row's generator is a counter, so its draws need not wait for one another. */
PS_KERNEL(draw,
          (const uint64_t *restrict counters, size_t count, float init, float *restrict weights),
          (counters, count, init, weights))
{
	for (size_t i = 0; i < count; i++)
		weights[i] = (float)((int32_t)(ps_position(counters[i]) >> 39 | 1) - (1 << 24)) *
		             0x1p-24F * init;
}

/* The rows lie side by side in `weights`. */
static void
draw_weights(const struct ps_table_spec *spec, const uint64_t *positions, size_t rows,
             float *weights)
{
	size_t values = ps_spec_values(spec), column = values;
	uint64_t salt = ps_hash(spec->name, strlen(spec->name), spec->seed),
	         counters[BATCH_WEIGHTS], counter = 0;
	float drawn[BATCH_WEIGHTS];

	if (spec->init == 0) {
		memset(weights, 0, rows * spec->width * sizeof *weights);
		return;
	}
	for (size_t at = 0, count; at < rows * values; at += count) {
		count = PS_MIN(rows * values - at, BATCH_WEIGHTS);
		for (size_t i = 0; i < count; i++, column++) {
			if (column == values) {
				counter = ps_position(salt ^ *positions++);
				column = 0;
			}
			counters[i] = counter += PS_RANDOM_STEP;
		}
		draw(counters, count, spec->init, drawn);
		ps_values_copy(weights + at * ps_floats_per_value(spec->rule->doubles),
		               spec->rule->doubles, drawn, false, count);
	}
}

void
ps_initial_state(const struct ps_table_spec *spec, uint64_t position, float *state)
{
	draw_weights(spec, &position, 1, state);
	init_state(spec, state);
}

/* A batch of narrow fresh states, as far as their planes. */
static void
init_batch(const struct ps_table_spec *spec, const uint64_t *positions, size_t rows, float *batch)
{
	size_t count = rows * spec->width;

	draw_weights(spec, positions, rows, batch);
	if (!spec->rule->start)
		return;
	memset(batch + count, 0, (spec->rule->planes - 1) * count * sizeof *batch);
	spec->rule->start(spec, batch, count);
}

void
ps_initial_rows(const struct ps_table_spec *spec, const uint64_t *positions, size_t count,
                bool as_states, float *const *rows)
{
	_Alignas(64) float batch[BATCH_FLOATS], weights[BATCH_WEIGHTS];
	bool derives = !as_states && spec->rule->derive;

	for (size_t i = 0; spec->width >= WIDE && i < count; i++)
		(as_states ? ps_initial_state : ps_initial_weights)(spec, positions[i], rows[i]);
	for (size_t i = 0, group; spec->width < WIDE && i < count; i += group) {
		group = batch_rows(spec, count - i);
		init_batch(spec, positions + i, group, batch);
		if (derives)
			spec->rule->derive(spec, batch, group * spec->width, weights);
		scatter(spec, derives ? weights : batch, rows + i, group, spec->width);
	}
}

void
ps_initial_weights(const struct ps_table_spec *spec, uint64_t position, float *weights)
{
	draw_weights(spec, &position, 1, weights);
	if (!spec->rule->derive)
		return;
	/* Round as a stored state would, or storing a key would change its weights. */
	for (size_t i = 0, count; i < spec->width; i += count) {
		float planes[WIDE * PS_MAX_PLANES] = { 0 };

		count = PS_MIN(spec->width - i, WIDE);
		memcpy(planes, weights + i, count * sizeof *weights);
		spec->rule->start(spec, planes, count);
		spec->rule->derive(spec, planes, count, weights + i);
	}
}
