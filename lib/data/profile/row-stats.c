/* Statistics of rows: their labels, their weights and the values of their keys. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "data/profile/profile.h"
#include "data/schema/format.h"

enum {
	COMMON = 8 /* a key in one row of so many is a measurement, whose tiny values matter */
};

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

	return field < schema->count && schema->columns[field].key == rows->keys[entry];
}

/* In a table only the columns of numbers are measured; the rest are counts. */
static int
note_keys(struct ps_input_profile *p, const struct ps_sparse *rows, const struct ps_schema *table,
          struct ps_sort_item *items, struct ps_error *err)
{
	size_t count = 0;

	for (uint32_t i = 0; i < rows->entries; i++)
		if (!table || is_number(table, rows, i))
			items[count++] = (struct ps_sort_item){ ps_position(rows->keys[i]), i };
	ps_sort(items, items + count, count);
	for (size_t i = 0, end; i < count; i = end) {
		for (end = i + 1; end < count && items[end].key == items[i].key;)
			end++;
		if (!table && is_plain(items + i, end - i, rows))
			continue;
		if (PS_RESERVE(p->keys, p->key_room, p->key_count + 1) < 0)
			return ps_fail_memory(err);
		p->keys[p->key_count++] = measure(items + i, end - i, rows->values);
	}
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
