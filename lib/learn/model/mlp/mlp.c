/* Multi-layer perceptrons: their tables, and their scores.  trainer.c trains them. */
#include <math.h>

#include "base/util.h"
#include "compute/simd.h"
#include "learn/core/model-type.h"
#include "store/rule/rule.h"

enum {
	NAME_ROOM = 32
};

static enum ps_operation
loss_operation(const struct ps_loss *loss)
{
	if (loss->target == PS_TARGET_TWO_CLASSES)
		return loss->probabilities ? PS_LOGISTIC : PS_HINGE;
	return loss->target == PS_TARGET_NUMBER ? PS_SQUARED : PS_SOFTMAX;
}

struct ps_architecture
ps_mlp_architecture(const struct ps_model_config *notes)
{
	const struct ps_mlp *mlp = &notes->mlp;
	const struct ps_factors *f = &notes->factors;
	struct ps_architecture a = { .depth = mlp->depth,
		                     .activation = mlp->is_tanh ? PS_TANH : PS_RELU,
		                     .loss = loss_operation(notes->loss),
		                     .dropout = mlp->dropout };

	memcpy(a.units, mlp->hidden, sizeof mlp->hidden);
	a.units[a.depth] = ps_config_outputs(notes);
	if (f->count)
		a.embedding =
		    (struct ps_embedding){ f->count, ps_config_outputs(notes), f->pair_scale,
			                   f->decay, f->field_count,           f->fields };
	return a;
}

void
ps_mlp_encode(const struct ps_mlp *mlp, struct ps_buffer *out)
{
	ps_put_u32(out, mlp->depth);
	for (uint32_t l = 0; l < mlp->depth; l++)
		ps_put_u32(out, mlp->hidden[l]);
	ps_put_text(out, mlp->is_tanh ? "tanh" : "relu");
	ps_put_f32(out, mlp->score_scale);
	ps_put_f32(out, mlp->first_init);
	ps_put_u64(out, mlp->seed);
	ps_put_f32(out, mlp->dropout);
	ps_put_text(out, mlp->update->name);
	if (mlp->centre != 0)
		ps_put_f32(out, mlp->centre);
}

bool
ps_mlp_decode(struct ps_mlp *mlp, struct ps_bytes *in)
{
	char activation[NAME_ROOM] = "", update[NAME_ROOM] = "";

	mlp->depth = ps_get_u32(in);
	in->failed |= mlp->depth < 1 || mlp->depth > PS_MAX_LAYERS;
	for (uint32_t l = 0; !in->failed && l < mlp->depth; l++) {
		mlp->hidden[l] = ps_get_u32(in);
		in->failed |= mlp->hidden[l] < 1 || mlp->hidden[l] > PS_MAX_UNITS;
	}
	ps_get_text(in, activation, sizeof activation);
	mlp->score_scale = ps_get_f32(in);
	mlp->first_init = ps_get_f32(in);
	mlp->seed = ps_get_u64(in);
	mlp->dropout = ps_get_f32(in);
	ps_get_text(in, update, sizeof update);
	mlp->centre = in->at < in->size ? ps_get_f32(in) : 0;
	in->failed |=
	    !(mlp->score_scale > 0 && mlp->first_init > 0 && mlp->dropout >= 0 &&
	      mlp->dropout < 1 && isfinite(mlp->score_scale + mlp->first_init + mlp->centre));
	mlp->is_tanh = strcmp(activation, "tanh") == 0;
	mlp->update = ps_update_rule_named(update);
	return in->failed || (mlp->update && (mlp->is_tanh || strcmp(activation, "relu") == 0));
}

/* One table has one spread: the one that keeps a signal's size through the mean layer. */
static float
upper_init(const struct ps_architecture *a)
{
	bool embeds = a->embedding.factors > 0;
	float logs = embeds ? logf((float)ps_embedding_inputs(&a->embedding)) : 0;

	for (uint32_t l = 0; l < a->depth; l++)
		logs += logf((float)a->units[l]);
	return sqrtf((a->activation == PS_RELU ? 6.0F : 3.0F) /
	             expf(logs / (float)(a->depth + embeds)));
}

static size_t
tables(const struct ps_model_config *notes, struct ps_table_shape *shapes)
{
	struct ps_architecture a = ps_mlp_architecture(notes);
	size_t upper = ps_upper_offset(&a, a.depth + 1);

	shapes[PS_BIASES] =
	    (struct ps_table_shape){ .name = "bias",
		                     .width = (uint32_t)ps_bias_offset(&a, a.depth + 1) };
	shapes[PS_UPPER] =
	    (struct ps_table_shape){ .name = "layers",
		                     .width = PS_UPPER_WIDTH,
		                     .rows =
		                         (uint32_t)((upper + PS_UPPER_WIDTH - 1) / PS_UPPER_WIDTH),
		                     .penalised = true,
		                     .init = upper_init(&a) };
	shapes[PS_FIRST] = (struct ps_table_shape){ .name = "w",
		                                    .width = a.units[0],
		                                    .by_feature = true,
		                                    .penalised = true,
		                                    .init = notes->mlp.first_init };
	return PS_TENSORS;
}

static void
silence_unlearned(const struct ps_operands *o, float *initial)
{
	const struct ps_mlp *mlp = &o->notes->mlp;
	const struct ps_table_spec spec = { .name = "w",
		                            .width = mlp->hidden[0],
		                            .rule = &ps_rule_add,
		                            .init = mlp->first_init,
		                            .seed = mlp->seed };

	ps_zero_untrained(o, &spec, spec.width, o->weights[PS_FIRST], initial);
}

PS_KERNEL(pass_on,
          (const float *restrict in, size_t inputs, const float *restrict matrix, size_t units,
           float *restrict out),
          (in, inputs, matrix, units, out))
{
	memset(out, 0, units * sizeof *out);
	for (size_t i = 0; i < inputs; i++)
		for (size_t j = 0; in[i] != 0 && j < units; j++)
			out[j] += in[i] * matrix[i * units + j];
}

static void
activate(enum ps_operation operation, float *sums, uint32_t units, const float *biases)
{
	ps_cpu_device.run(NULL, operation, &(struct ps_op_args){ 1, units, sums, .in = biases });
}

void
ps_mlp_multiply(const float *in, size_t inputs, const float *matrix, size_t units, float *out)
{
	pass_on(in, inputs, matrix, units, out);
}

void
ps_mlp_forward(const struct ps_architecture *a, const float *biases, const float *upper,
               float *sums, float *spare)
{
	const float *matrix = upper + ps_upper_offset(a, 1);

	for (uint32_t l = 0; l < a->depth; l++) {
		activate(a->activation, sums, a->units[l], biases);
		pass_on(sums, a->units[l], matrix, a->units[l + 1], spare);
		memcpy(sums, spare, a->units[l + 1] * sizeof *sums);
		biases += a->units[l];
		matrix += (size_t)a->units[l] * a->units[l + 1];
	}
	for (uint32_t k = 0; k < a->units[a->depth]; k++)
		sums[k] += biases[k];
}

/* Row by row and without OpenBLAS, so that every CPU gives a row the same scores in any batch. */
static void
score_row(const struct ps_operands *o, const struct ps_architecture *a, uint32_t row, float *in,
          float *out)
{
	const struct ps_mlp *mlp = &o->notes->mlp;
	struct ps_sparse_matrix x = o->x;
	uint32_t width = a->units[a->depth];

	x.starts += row;
	x.rows = 1;
	memset(in, 0, a->units[0] * sizeof *in);
	ps_sparse_multiply(&x, o->weights[PS_FIRST], a->units[0], in);
	ps_mlp_forward(a, o->weights[PS_BIASES], o->spare, in, out);
	for (uint32_t k = 0; k < width; k++)
		o->scores[(size_t)row * width + k] = mlp->centre + in[k] * mlp->score_scale;
}

static void
score(const struct ps_operands *o)
{
	struct ps_architecture a = ps_mlp_architecture(o->notes);
	float in[PS_MAX_UNITS], out[PS_MAX_UNITS];

	silence_unlearned(o, in);
	ps_dense_keys_to_keys(o->span, PS_UPPER_WIDTH, o->weights[PS_UPPER], o->spare);
	for (uint32_t row = 0; row < o->x.rows; row++)
		score_row(o, &a, row, in, out);
}

const struct ps_model_type ps_mlp_model = {
	.name = "mlp", .tables = tables, .score = score, .is_network = true
};
