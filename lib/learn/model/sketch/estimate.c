/* Asking a sketch, in a file or on live shards, how often keys have come. */
#include <inttypes.h>
#include <math.h>

#include "base/sort.h"
#include "base/util.h"
#include "learn/model/sketch/sketch.h"
#include "learn/score/evaluation.h"

enum {
	CHUNK = 1 << 14 /* keys looked up at once */
};

/* An inference's own buffers. */
enum {
	COUNTERS,
	ROWS,
	DIGITS,
	ESTIMATES
};

/* Replace each counter's number with its value. */
static int
read_counters(struct ps_inference *in, uint64_t *counters, size_t count, struct ps_error *err)
{
	uint64_t *rows = ps_buffer_zeros(&in->own[ROWS], count * sizeof *rows);
	float *digits =
	    ps_buffer_zeros(&in->own[DIGITS], count * PS_SKETCH_ROW_FLOATS * sizeof *digits);

	if (!rows || !digits)
		return ps_fail_memory(err);
	for (size_t i = 0; i < count; i++)
		rows[i] = counters[i] / PS_SKETCH_ROW;
	if (ps_scorer_read_rows(in->scorer, PS_SKETCH_COUNTS, rows, count, digits, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++, digits += PS_SKETCH_ROW_FLOATS)
		counters[i] =
		    ps_counter_get(digits + counters[i] % PS_SKETCH_ROW * PS_COUNTER_DIGITS);
	return 0;
}

static int
estimate_chunk(struct ps_inference *in, const uint64_t *positions, size_t count,
               uint64_t *estimates, struct ps_error *err)
{
	const struct ps_sketch *sketch = ps_sketch_of(&in->scorer->model.config);
	uint64_t *counters =
	    ps_buffer_zeros(&in->own[COUNTERS], count * sketch->depth * sizeof *counters);

	if (!counters)
		return ps_fail_memory(err);
	for (uint32_t line = 0; line < sketch->depth; line++) {
		uint64_t salt = ps_sketch_salt(sketch, line);

		for (size_t i = 0; i < count; i++)
			counters[line * count + i] =
			    ps_sketch_counter(sketch, line, salt, positions[i]);
	}
	if (read_counters(in, counters, count * sketch->depth, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		estimates[i] = UINT64_MAX;
		for (uint32_t line = 0; line < sketch->depth; line++)
			estimates[i] = PS_MIN(estimates[i], counters[line * count + i]);
	}
	return 0;
}

static int
estimate(struct ps_inference *in, const uint64_t *positions, size_t count, struct ps_error *err)
{
	uint64_t *estimates = ps_buffer_zeros(&in->own[ESTIMATES], count * sizeof *estimates);

	if (!estimates)
		return ps_fail_memory(err);
	for (size_t at = 0; at < count; at += CHUNK)
		if (estimate_chunk(in, positions + at, PS_MIN(count - at, CHUNK), estimates + at,
		                   err) < 0)
			return -1;
	return 0;
}

int
ps_sketch_infer(struct ps_inference *in, const struct ps_block *block, struct ps_error *err)
{
	return estimate(in, block->positions, block->keys, err);
}

static uint64_t
estimate_at(const struct ps_inference *in, size_t key)
{
	return ((const uint64_t *)in->own[ESTIMATES].data)[key];
}

int
ps_sketch_predict(struct ps_inference *in, uint32_t row, struct ps_error *err)
{
	const uint32_t *starts = in->block->starts;

	for (uint32_t at = starts[row]; at < starts[row + 1]; at++)
		ps_put_f64(&in->numbers, (double)estimate_at(in, ps_block_index(in->block, at)));
	return in->numbers.failed ? ps_fail_memory(err) : (int)(starts[row + 1] - starts[row]);
}

void
ps_sketch_print_prediction(const struct ps_inference *in, const struct ps_schema *schema,
                           uint32_t row, FILE *out)
{
	const struct ps_block *block = in->block;

	for (uint32_t at = block->starts[row]; at < block->starts[row + 1]; at++) {
		uint32_t k = ps_block_index(block, at);

		if (at > block->starts[row])
			putc('\t', out);
		ps_print_key(schema, block->positions[k], block->fields ? block->fields[at] : 0,
		             ps_string_at(block->names, k), out);
		fprintf(out, ":%" PRIu64, estimate_at(in, k));
	}
}

static int
refuse_inputs(const struct ps_evaluation *e, struct ps_error *err)
{
	if (e->options->input_count == 0)
		return 0;
	return ps_fail_usage(err, "a sketch takes an INPUT only with --predict");
}

int
ps_sketch_print_figures(struct ps_evaluation *e, struct ps_error *err)
{
	const struct ps_sketch *sketch = ps_sketch_of(&e->scorer.model.config);
	uint64_t total = 0;

	if (refuse_inputs(e, err) < 0 || read_counters(&e->inference, &total, 1, err) < 0)
		return -1;
	fprintf(e->out,
	        "total\t%" PRIu64 "\nwidth\t%u\ndepth\t%u\nbound\t%.0f\nconfidence\t%.15g\n", total,
	        sketch->width, sketch->depth, floor(M_E * (double)total / sketch->width),
	        1 - exp(-(double)sketch->depth));
	return 0;
}

/* The rows of table top, in order of key: the keys that may be frequent. */
struct candidates {
	size_t count, width;
	struct ps_buffer positions, names;
};

static int
add_candidates(void *context, const uint64_t *keys, size_t count, const float *rows)
{
	struct candidates *c = context;

	for (size_t i = 0; i < count; i++)
		ps_put_u64(&c->positions, ps_position(keys[i]));
	ps_put(&c->names, rows, count * c->width * sizeof *rows);
	c->count += count;
	return c->positions.failed || c->names.failed;
}

static void
print_candidate(const struct ps_evaluation *e, const struct candidates *c, size_t i)
{
	const float *name = (const float *)c->names.data + i * c->width;
	char text[PS_SKETCH_NAME_BYTES + 1] = "";
	bool named = c->width == PS_NAME_FLOATS;

	for (size_t k = 0; named && k < PS_SKETCH_NAME_BYTES; k++)
		text[k] = (char)(ps_counter_digit(name[PS_NAME_TEXT + k / 2]) >> k % 2 * 8);
	ps_print_key(ps_inputs_schema(e->inputs), ((const uint64_t *)c->positions.data)[i],
	             named ? (uint32_t)ps_counter_digit(name[PS_NAME_FIELD]) : 0, text, e->out);
}

static int
print_highest(struct ps_evaluation *e, struct candidates *c, struct ps_error *err)
{
	int status = ps_scorer_scan(&e->scorer, PS_SKETCH_TOP, add_candidates, c, err);
	struct ps_sort_item *order;

	if (status != 0)
		return status > 0 ? ps_fail_memory(err) : -1;
	if (estimate(&e->inference, (const void *)c->positions.data, c->count, err) < 0)
		return -1;
	if (!(order = ps_buffer_zeros(&e->inference.own[ROWS], 2 * c->count * sizeof *order)))
		return ps_fail_memory(err);
	for (size_t i = 0; i < c->count; i++)
		order[i] = (struct ps_sort_item){ ~estimate_at(&e->inference, i), (uint32_t)i };
	ps_sort(order, order + c->count, c->count);
	for (size_t i = 0; i < PS_MIN(e->options->top, c->count); i++) {
		print_candidate(e, c, order[i].index);
		fprintf(e->out, "\t%" PRIu64 "\n", ~order[i].key);
	}
	return 0;
}

int
ps_sketch_print_top(struct ps_evaluation *e, struct ps_error *err)
{
	struct candidates c = { .width = e->scorer.model.shapes[PS_SKETCH_TOP].width };
	int status = refuse_inputs(e, err) < 0 ? -1 : print_highest(e, &c, err);

	ps_buffer_free(&c.positions);
	ps_buffer_free(&c.names);
	return status;
}
