/* The two rules of a sketch. */
#include "store/rule/counter.h"
#include "store/rule/rule.h"

/* A sum of pushes may have digits that are too large; this carries them. */
static void
count(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	for (size_t row = 0; row < rows; row++, batch += spec->width, values += spec->width)
		for (size_t i = 0; i + PS_COUNTER_DIGITS <= spec->width; i += PS_COUNTER_DIGITS)
			ps_counter_set(batch + i,
			               ps_counter_get(batch + i) + ps_counter_get(values + i));
}

const struct ps_rule ps_rule_count = {
	.name = "count", .planes = 1, .update = count, .internal = true
};

/* Mark the row, and keep any name.  The second value tells whether there is one. */
static void
name(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	for (size_t row = 0; row < rows; row++, batch += spec->width, values += spec->width) {
		batch[0] = 1;
		for (size_t i = 1; i < spec->width && values[1] != 0; i++)
			batch[i] = values[i];
	}
}

/* Lanes may spell a name differently. */
static void
keep_first_name(float *row, const float *later, size_t width)
{
	if (row[1] == 0)
		memcpy(row, later, width * sizeof *row);
}

const struct ps_rule ps_rule_name = {
	.name = "name", .planes = 1, .update = name, .combine = keep_first_name, .internal = true
};
