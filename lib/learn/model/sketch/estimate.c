#include "learn/estimate.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "data/key-names.h"
#include "learn/model/sketch/sketch.h"

enum {
	LOT = 1 << 14 /* keys looked up at once */
};

void
ps_estimator_free(struct ps_estimator *e)
{
	ps_buffer_free(&e->counters);
	ps_buffer_free(&e->rows);
	ps_buffer_free(&e->digits);
	ps_buffer_free(&e->estimates);
}

static void *
renew(struct ps_buffer *b, size_t size)
{
	ps_buffer_clear(b);
	return ps_put_space(b, size + 1);
}

/* Replace each counter's number with its value. */
static int
read_counters(struct ps_estimator *e, uint64_t *counters, size_t count, struct ps_error *err)
{
	const struct ps_scorer *s = e->scorer;
	uint64_t *rows = renew(&e->rows, count * sizeof *rows);
	float *digits = renew(&e->digits, count * PS_SKETCH_ROW_FLOATS * sizeof *digits);
	int table = s->blueprint.tables[PS_SKETCH_COUNTS];

	if (!rows || !digits)
		return ps_fail_memory(err);
	for (size_t i = 0; i < count; i++) {
		uint64_t key = counters[i] / PS_SKETCH_ROW;

		rows[i] = s->client ? key : ps_position(key);
	}
	if (!s->client)
		ps_weights_get(&s->weights[PS_SKETCH_COUNTS], rows, count, digits);
	else if (ps_wait(s->client, ps_pull(s->client, table, rows, count, digits, err), err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++, digits += PS_SKETCH_ROW_FLOATS)
		counters[i] =
		    ps_counter_get(digits + counters[i] % PS_SKETCH_ROW * PS_COUNTER_DIGITS);
	return 0;
}

static int
estimate_lot(struct ps_estimator *e, const uint64_t *positions, size_t count, uint64_t *estimates,
             struct ps_error *err)
{
	const struct ps_sketch *sketch = &e->scorer->blueprint.notes.sketch;
	uint64_t *counters = renew(&e->counters, count * sketch->depth * sizeof *counters);

	if (!counters)
		return ps_fail_memory(err);
	for (uint32_t line = 0; line < sketch->depth; line++) {
		uint64_t salt = ps_sketch_salt(sketch, line);

		for (size_t i = 0; i < count; i++)
			counters[line * count + i] =
			    ps_sketch_counter(sketch, line, salt, positions[i]);
	}
	if (read_counters(e, counters, count * sketch->depth, err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++) {
		estimates[i] = UINT64_MAX;
		for (uint32_t line = 0; line < sketch->depth; line++)
			estimates[i] = PS_MIN(estimates[i], counters[line * count + i]);
	}
	return 0;
}

static int
estimate(struct ps_estimator *e, const uint64_t *positions, size_t count, struct ps_error *err)
{
	uint64_t *estimates = renew(&e->estimates, count * sizeof *estimates);

	if (!estimates)
		return ps_fail_memory(err);
	for (size_t at = 0; at < count; at += LOT)
		if (estimate_lot(e, positions + at, PS_MIN(count - at, LOT), estimates + at, err) <
		    0)
			return -1;
	return 0;
}

int
ps_print_sketch(struct ps_estimator *e, FILE *out, struct ps_error *err)
{
	const struct ps_sketch *sketch = &e->scorer->blueprint.notes.sketch;
	uint64_t total = 0;

	if (read_counters(e, &total, 1, err) < 0)
		return -1;
	fprintf(out, "total\t%" PRIu64 "\nwidth\t%u\ndepth\t%u\nbound\t%.0f\nconfidence\t%.15g\n",
	        total, sketch->width, sketch->depth, floor(M_E * (double)total / sketch->width),
	        1 - exp(-(double)sketch->depth));
	return 0;
}

int
ps_estimate_block(struct ps_estimator *e, const struct ps_block *block, struct ps_error *err)
{
	return estimate(e, block->positions, block->keys, err);
}

uint64_t
ps_estimate_of(const struct ps_estimator *e, uint32_t key_index)
{
	return ((const uint64_t *)e->estimates.data)[key_index];
}

void
ps_print_key(const struct ps_schema *schema, uint64_t position, uint32_t field, const char *text,
             FILE *out)
{
	const struct ps_column *column = ps_schema_find(schema, ps_key(position));

	if (column && column->kind == PS_NUMBER)
		ps_print_escaped(column->name, out);
	else if (text[0])
		ps_print_name(schema, ps_key(position), field, text, out);
	else
		fprintf(out, "%" PRIu64, ps_key(position));
}

void
ps_print_estimates(const struct ps_estimator *e, const struct ps_schema *schema,
                   const struct ps_block *block, uint32_t row, FILE *out)
{
	for (uint32_t at = block->starts[row]; at < block->starts[row + 1]; at++) {
		uint32_t k = ps_block_index(block, at);

		if (at > block->starts[row])
			putc('\t', out);
		ps_print_key(schema, block->positions[k], block->fields ? block->fields[at] : 0,
		             ps_string_at(block->names, k), out);
		fprintf(out, ":%" PRIu64, ps_estimate_of(e, k));
	}
}

/* The rows of table top. */
struct noted {
	const uint64_t *positions;
	const float *names;
	size_t count, width;
	struct ps_buffer scanned_positions, scanned_names;
};

static int
keep_rows(void *context, const uint64_t *keys, size_t count, const float *values)
{
	struct noted *noted = context;

	for (size_t i = 0; i < count; i++)
		ps_put_u64(&noted->scanned_positions, ps_position(keys[i]));
	ps_put(&noted->scanned_names, values, count * noted->width * sizeof *values);
	noted->positions = (const void *)noted->scanned_positions.data;
	noted->names = (const void *)noted->scanned_names.data;
	noted->count += count;
	return noted->scanned_positions.failed || noted->scanned_names.failed;
}

/* They come in key order. */
static int
find_noted(const struct ps_scorer *s, struct noted *noted, struct ps_error *err)
{
	const struct ps_weights *top = &s->weights[PS_SKETCH_TOP];
	int status;

	*noted = (struct noted){ .positions = top->positions,
		                 .names = top->values,
		                 .count = top->count,
		                 .width = s->blueprint.shapes[PS_SKETCH_TOP].width };
	if (!s->client)
		return 0;
	status = ps_scan(s->client, s->blueprint.tables[PS_SKETCH_TOP], 0, UINT64_MAX, keep_rows,
	                 noted, err);
	return status > 0 ? ps_fail_memory(err) : status;
}

static void
print_noted(const struct ps_schema *schema, const struct noted *noted, size_t i, FILE *out)
{
	const float *name = noted->names + i * noted->width;
	char text[PS_SKETCH_NAME_BYTES + 1] = "";
	bool named = noted->width == PS_NAME_FLOATS;

	for (size_t k = 0; named && k < PS_SKETCH_NAME_BYTES; k++)
		text[k] = (char)(ps_counter_digit(name[PS_NAME_TEXT + k / 2]) >> k % 2 * 8);
	ps_print_key(schema, noted->positions[i],
	             named ? (uint32_t)ps_counter_digit(name[PS_NAME_FIELD]) : 0, text, out);
}

static int
print_highest(struct ps_estimator *e, const struct ps_schema *schema, const struct noted *noted,
              uint64_t most, FILE *out, struct ps_error *err)
{
	struct ps_sort_item *order;

	if (estimate(e, noted->positions, noted->count, err) < 0)
		return -1;
	if (!(order = renew(&e->rows, 2 * noted->count * sizeof *order)))
		return ps_fail_memory(err);
	for (size_t i = 0; i < noted->count; i++)
		order[i] =
		    (struct ps_sort_item){ ~((uint64_t *)e->estimates.data)[i], (uint32_t)i };
	ps_sort(order, order + noted->count, noted->count);
	for (size_t i = 0; i < PS_MIN(most, noted->count); i++) {
		print_noted(schema, noted, order[i].index, out);
		fprintf(out, "\t%" PRIu64 "\n", ~order[i].key);
	}
	return 0;
}

int
ps_print_frequent(struct ps_estimator *e, uint64_t most, FILE *out, struct ps_error *err)
{
	struct ps_bytes encoded = e->scorer->blueprint.notes.schema;
	struct ps_schema schema = { 0 };
	struct noted noted;
	int status = find_noted(e->scorer, &noted, err);

	if (status == 0 && encoded.size)
		status = ps_schema_decode(&schema, encoded, err);
	if (status == 0)
		status = print_highest(e, &schema, &noted, most, out, err);
	ps_schema_free(&schema);
	ps_buffer_free(&noted.scanned_positions);
	ps_buffer_free(&noted.scanned_names);
	return status;
}
