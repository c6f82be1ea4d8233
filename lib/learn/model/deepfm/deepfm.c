/* DeepFM (Guo et al., 2017): one set of embeddings, under both FM and a network.  Its tables and
 * its scores are here; trainer.c trains it. */
#include "compute/kernels.h"
#include "learn/core/model-type.h"

static size_t
tables(const struct ps_model_config *notes, struct ps_table_shape *shapes)
{
	size_t count = ps_mlp_model.tables(notes, shapes);

	shapes[PS_FIRST] = ps_factors_table(notes);
	return count;
}

/* Sum the rows of a row's features, slot by slot. */
static void
pool(const struct ps_operands *o, const struct ps_embedding *e, uint32_t row, float *inputs)
{
	size_t width = ps_embedding_width(e);

	memset(inputs, 0, ps_embedding_inputs(e) * sizeof *inputs);
	for (uint32_t at = o->x.starts[row]; at < o->x.starts[row + 1]; at++) {
		const float *weights = o->weights[PS_FIRST] + ps_entry_column(&o->x, at) * width;
		float *sums = inputs + ps_embedding_slot(e, o->fields ? o->fields[at] : 0) * width;
		float value = o->x.values ? o->x.values[at] : 1;

		for (size_t k = 0; k < width; k++)
			sums[k] += value * weights[k];
	}
}

static void
score(const struct ps_operands *o)
{
	const struct ps_factors *f = &o->notes->factors;
	struct ps_architecture a = ps_mlp_architecture(o->notes);
	float sums[PS_MAX_UNITS], spare[PS_MAX_UNITS];

	ps_factors_zero_untrained(o, o->weights[PS_FIRST]);
	ps_dense_keys_to_keys(o->span, PS_UPPER_WIDTH, o->weights[PS_UPPER], o->spare);
	for (uint32_t row = 0; row < o->x.rows; row++) {
		float *scores = o->scores + (size_t)row * a.embedding.scores;

		pool(o, &a.embedding, row, spare);
		ps_mlp_multiply(spare, ps_embedding_inputs(&a.embedding), o->spare, a.units[0],
		                sums);
		ps_mlp_forward(&a, o->weights[PS_BIASES], o->spare, sums, spare);
		for (size_t k = 0; k < a.embedding.scores; k++)
			scores[k] = ps_factors_score(
			    f,
			    sums[k] + ps_fm_sum(o, row, o->weights[PS_FIRST] + k * (1 + f->count)));
	}
}

const struct ps_model_type ps_deepfm_model = {
	.name = "deepfm", .tables = tables, .score = score, .factors = 8, .is_network = true
};
