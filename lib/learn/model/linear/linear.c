/* Linear models: scores = bias + x * w. */
#include "learn/core/model-type.h"

enum {
	BIAS = 0
};

static size_t
table_w(const struct ps_model_config *notes)
{
	return notes->has_bias ? BIAS + 1 : 0;
}

static size_t
tables(const struct ps_model_config *notes, struct ps_table_shape *shapes)
{
	uint32_t width = ps_config_outputs(notes);

	if (notes->has_bias)
		shapes[BIAS] = (struct ps_table_shape){ .name = "bias", .width = width };
	shapes[table_w(notes)] = (struct ps_table_shape){
		.name = "w", .width = width, .by_feature = true, .penalised = true
	};
	return table_w(notes) + 1;
}

static void
score(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->notes);

	for (size_t k = 0; k < width; k++) {
		float bias = o->notes->has_bias ? o->weights[BIAS][k] : 0;

		for (size_t r = 0; r < o->x.rows; r++)
			o->scores[r * width + k] = bias;
	}
	ps_sparse_multiply(&o->x, o->weights[table_w(o->notes)], (uint32_t)width, o->scores);
}

static void
add_gradients(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->notes);

	for (size_t k = 0; o->notes->has_bias && k < width; k++) {
		float sum = 0;

		for (size_t r = 0; r < o->x.rows; r++)
			sum += o->slopes[r * width + k];
		o->gradients[BIAS][k] += sum;
	}
	ps_sparse_multiply_transposed(&o->x, o->slopes, (uint32_t)width,
	                              o->gradients[table_w(o->notes)]);
}

const struct ps_model_type ps_linear_model = {
	.name = "linear", .tables = tables, .score = score, .add_gradients = add_gradients
};
