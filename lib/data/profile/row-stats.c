/* Statistics of rows: their labels, their weights and the values of their keys. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "data/profile/profile.h"
#include "data/schema/format.h"

enum {
	COMMON = 8, /* a key in one row of so many is a measurement, whose tiny values matter */
	SHORTEST_RUN = 16,
	LONGEST_RUN = 256, /* longer than a visitor's session, whose labels go together anyway */
	MIN_RUNS = 16,     /* unless they would be too short */
	BUCKETS = 64,
	MANY_VALUES = 1 << 14
};

/* Of the labels within runs.  A quantity can be predicted far more finely than its spread. */
#define CLASS_CORRELATION 0.05
#define QUANTITY_CORRELATION 0.005
#define SIGNIFICANT 4 /* deviations by which the ratio of mean squares passes that of chance */

static void
note_row(struct ps_input_profile *p, struct ps_label label, double weight)
{
	if (weight > 0)
		ps_moments_add(&p->weights, weight, 1);
	if (!isnan(label.number))
		ps_moments_add(&p->labels, label.number, weight);
	p->flags |= label.word[0] ? PS_PROFILE_WORDS : 0;
	p->flags |= label.number > floor(label.number) ? PS_PROFILE_FRACTIONS : 0;
}

static void
note_labels(struct ps_input_profile *p, const struct ps_sparse *rows, struct ps_sort_item *items)
{
	for (uint32_t row = 0; row < rows->rows; row++) {
		note_row(p, ps_sparse_label(rows, row), rows->row_meta[row].weight);
		items[row] =
		    (struct ps_sort_item){ ps_label_hash(ps_sparse_label(rows, row)), row };
	}
	ps_sort(items, items + rows->rows, rows->rows);
	for (size_t i = 0; i < rows->rows; i++) {
		p->distinct_labels += i == 0 || items[i].key != items[i - 1].key;
		if (p->distinct_labels > PS_PROFILED_LABELS)
			continue;
		p->shares[p->distinct_labels - 1].hash = items[i].key;
		p->shares[p->distinct_labels - 1].weight += rows->row_meta[items[i].index].weight;
	}
	p->share_count = p->distinct_labels <= PS_PROFILED_LABELS ? p->distinct_labels : 0;
}

/* Return whether every value is plain. */
static bool
note_entries(struct ps_input_profile *p, const struct ps_sparse *rows)
{
	bool are_plain = true;

	for (size_t i = 0; i < rows->entries; i++) {
		float size = fabsf(rows->values[i]);

		p->features += size < 1 ? size * size : 1;
		are_plain &= size <= PS_PLAIN_VALUE && size >= PS_TINY_VALUE;
	}
	p->fields[0] |= rows->meta_count < rows->entries;
	for (size_t i = 0; i < rows->meta_count; i++) {
		uint16_t field = (uint16_t)rows->meta[i].field;

		p->fields[field / CHAR_BIT] |= 1U << field % CHAR_BIT;
	}
	return are_plain;
}

static struct ps_key_profile
measure(const struct ps_sort_item *items, size_t count, const float *values)
{
	struct ps_key_profile key = { .position = items[0].key };

	for (size_t i = 0; i < count; i++) {
		float value = values[items[i].index];

		ps_moments_add(&key.values, value, 1);
		ps_moments_add(&key.logarithms, copysignf(logf(1 + fabsf(value)), value), 1);
	}
	for (size_t i = 0; key.values.variance > 0 && i < count; i++) {
		double off = values[items[i].index] - key.values.mean;

		key.skew += off * off * off;
	}
	if (key.values.variance > 0)
		key.skew /= (double)count * pow(key.values.variance, 1.5);
	return key;
}

static bool
is_plain(const struct ps_sort_item *items, size_t count, const struct ps_sparse *rows)
{
	float most = 0;

	for (size_t i = 0; i < count; i++)
		most = PS_MAX(most, fabsf(rows->values[items[i].index]));
	return most <= PS_PLAIN_VALUE &&
	       (most >= PS_TINY_VALUE || most == 0 || count * COMMON < rows->rows);
}

static bool
is_number(const struct ps_schema *schema, const struct ps_sparse *rows, size_t entry)
{
	uint32_t field = ps_sparse_meta(rows, entry).field;

	return field < schema->count && (schema->columns[field].key == rows->keys[entry] ||
	                                 schema->columns[field].is_vector);
}

struct measuring {
	struct ps_key_profile *keys;
	const struct ps_sort_item *items;
	const struct ps_sort_item *runs; /* for each key: how many items it has, and the first */
	const float *values;
};

static void
measure_key(void *context, size_t key)
{
	const struct measuring *m = context;

	m->keys[key] = measure(m->items + m->runs[key].index, m->runs[key].key, m->values);
}

/* In a table only numbers are measured; the rest are counts. */
static int
note_keys(struct ps_input_profile *p, const struct ps_sparse *rows, const struct ps_schema *table,
          struct ps_sort_item *items, struct ps_error *err)
{
	struct ps_sort_item *runs = items + rows->entries;
	size_t count = 0, keys = 0;

	for (uint32_t i = 0; i < rows->entries; i++)
		if (!table || is_number(table, rows, i))
			items[count++] = (struct ps_sort_item){ ps_position(rows->keys[i]), i };
	ps_sort(items, items + count, count);
	for (size_t i = 0, end; i < count; i = end) {
		for (end = i + 1; end < count && items[end].key == items[i].key;)
			end++;
		if (table || !is_plain(items + i, end - i, rows))
			runs[keys++] = (struct ps_sort_item){ end - i, (uint32_t)i };
	}
	if (PS_RESERVE(p->keys, p->key_room, keys) < 0)
		return ps_fail_memory(err);
	p->key_count = keys;
	ps_thread_pool_run(count > MANY_VALUES ? ps_process_pool() : NULL, measure_key,
	                   &(struct measuring){ p->keys, items, runs, rows->values }, keys);
	return 0;
}

int
ps_profile_rows(struct ps_input_profile *p, const struct ps_sparse *rows,
                const struct ps_schema *schema, struct ps_error *err)
{
	enum ps_family family = schema->format ? schema->format->family : PS_FAMILY_INDEX;
	struct ps_sort_item *items =
	    malloc((2 * PS_MAX(rows->rows, rows->entries) + 1) * sizeof *items);
	bool are_plain = note_entries(p, rows) || family == PS_FAMILY_DOCUMENT;
	int status = 0;

	if (!items)
		return ps_fail_memory(err);
	p->rows = (double)rows->rows;
	note_labels(p, rows, items);
	if (family == PS_FAMILY_TABLE || !are_plain)
		status = note_keys(p, rows, family == PS_FAMILY_TABLE ? schema : NULL, items, err);
	free(items);
	return status;
}

/* A label is a vector: its number, or a 1 in its class's bucket. */
struct squares {
	double all, runs; /* of each row's vector, and of each run's sum over its length */
	double total[BUCKETS];
};

static bool
runs_differ(const struct squares *s, double runs, double length, double correlation)
{
	double correction = 0, between, within;

	for (size_t i = 0; i < BUCKETS; i++)
		correction += s->total[i] * s->total[i] / (runs * length);
	between = (s->runs - correction) / (runs - 1);
	within = (s->all - s->runs) / (runs * (length - 1));
	return between > (1 + SIGNIFICANT * sqrt(2 / (runs - 1))) * within &&
	       between - within > correlation * (between + (length - 1) * within);
}

static void
add_run(struct squares *s, const double sums[BUCKETS], size_t length)
{
	for (size_t i = 0; i < BUCKETS; i++) {
		s->runs += sums[i] * sums[i] / (double)length;
		s->total[i] += sums[i];
	}
}

/* By a one-way analysis of variance. */
bool
ps_labels_are_grouped(const struct ps_sparse *rows)
{
	size_t length = PS_MIN(PS_MAX(rows->rows / MIN_RUNS, SHORTEST_RUN), LONGEST_RUN);
	size_t runs = rows->rows / length;
	struct squares classes = { 0 }, numbers = { 0 };
	size_t most_labels = 0;

	/* The runs are spread so that the last ends with the rows. */
	for (size_t run = 0; runs > 1 && run < runs; run++) {
		size_t first = (rows->rows - length) * run / (runs - 1);
		double counts[BUCKETS] = { 0 }, sums[BUCKETS] = { 0 };

		for (size_t row = first; row < first + length; row++) {
			double number = rows->labels[row] - rows->labels[0];

			counts[ps_scale(ps_label_hash(ps_sparse_label(rows, row)), BUCKETS)]++;
			classes.all++;
			sums[0] += isnan(number) ? 0 : number;
			numbers.all += isnan(number) ? 0 : number * number;
		}
		for (size_t i = 0, labels = 0; i < BUCKETS; i++) {
			labels += counts[i] > 0;
			most_labels = PS_MAX(most_labels, labels);
		}
		add_run(&classes, counts, length);
		add_run(&numbers, sums, length);
	}
	return runs > 1 &&
	       (runs_differ(&classes, (double)runs, (double)length, CLASS_CORRELATION) ||
	        runs_differ(&numbers, (double)runs, (double)length,
	                    most_labels > 2 ? QUANTITY_CORRELATION : CLASS_CORRELATION));
}
