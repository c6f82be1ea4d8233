/* Multi-layer perceptrons: their tables and their scores.  trainer.c trains them. */
#include "learn/model/mlp/mlp.h"

#include <math.h>

#include "compute/simd.h"
#include "learn/core/scales.h"
#include "learn/step/minibatch.h"
#include "learn/tune/tune.h"
#include "store/rule/rule.h"

enum {
	SPARSE_INPUTS = 300, /* what a sparse row's entries are taken to weigh as */
	BYTE_SPREAD = 256
};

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

/* Lanes that take local steps run the solver themselves. */
static const char *
shard_rule(const struct ps_model_config *config)
{
	if (ps_mlp_of(config)->update->find_push)
		return "add";
	return strcmp(config->solver->name, "sgd") == 0 ? "sgdm" : NULL;
}

size_t
ps_mlp_tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	struct ps_architecture a = ps_mlp_architecture(config);
	size_t upper = ps_upper_offset(&a, a.depth + 1);
	uint32_t rows = (uint32_t)((upper + PS_UPPER_WIDTH - 1) / PS_UPPER_WIDTH);
	uint32_t biases = (uint32_t)ps_bias_offset(&a, a.depth + 1);

	shapes[PS_BIASES] = (struct ps_table_shape){ .name = "bias", .width = biases };
	shapes[PS_UPPER] = (struct ps_table_shape){ "layers", PS_UPPER_WIDTH, .rows = rows,
		                                    .penalised = true, .init = upper_init(&a) };
	shapes[PS_FIRST] =
	    (struct ps_table_shape){ "w", a.units[0], .by_feature = true, .penalised = true,
		                     .init = ps_mlp_of(config)->first_init };
	for (size_t t = 0; t < PS_TENSORS; t++) {
		shapes[t].seed = ps_mlp_of(config)->seed;
		shapes[t].solver_rule = shard_rule(config);
	}
	return PS_TENSORS;
}

static void
zero_untrained(const struct ps_operands *o, float *initial)
{
	const struct ps_mlp *mlp = ps_mlp_of(o->config);
	const struct ps_table_spec spec = { .name = "w",
		                            .width = mlp->hidden[0],
		                            .rule = &ps_rule_add,
		                            .init = mlp->first_init,
		                            .seed = mlp->seed };

	ps_zero_untrained(o, &spec, spec.width, o->weights[PS_FIRST], initial);
}

PS_KERNEL(multiply,
          (const float *restrict in, size_t inputs, const float *restrict matrix, size_t units,
           float *restrict out),
          (in, inputs, matrix, units, out))
{
	memset(out, 0, units * sizeof *out);
	for (size_t i = 0; i < inputs; i++)
		for (size_t j = 0; in[i] != 0 && j < units; j++)
			out[j] += in[i] * matrix[i * units + j];
}

void
ps_mlp_forward(const struct ps_architecture *a, const float *biases, const float *upper,
               float *sums, float *spare)
{
	const float *matrix = upper + ps_upper_offset(a, 1);

	if (a->embedding.factors)
		multiply(spare, ps_embedding_inputs(&a->embedding), upper, a->units[0], sums);
	for (uint32_t l = 0; l < a->depth; l++) {
		ps_cpu_device.run(NULL, a->activation,
		                  &(struct ps_op_args){ 1, a->units[l], sums, .in = biases });
		multiply(sums, a->units[l], matrix, a->units[l + 1], spare);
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
	const struct ps_mlp *mlp = ps_mlp_of(o->config);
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
forward(const struct ps_operands *o)
{
	struct ps_architecture a = ps_mlp_architecture(o->config);
	float in[PS_MAX_UNITS], out[PS_MAX_UNITS];

	zero_untrained(o, in);
	ps_dense_keys_to_keys(o->dense, PS_UPPER_WIDTH, o->weights[PS_UPPER], o->spare);
	for (uint32_t row = 0; row < o->x.rows; row++)
		score_row(o, &a, row, in, out);
}

/* The range of a byte is known without reading any, and an image's pixels should share a scale. */
static int
scale_bytes(struct ps_trainer *t, uint32_t width, struct ps_model_config *config,
            struct ps_error *err)
{
	struct ps_dense_keys keys = { 0 };
	int status = ps_dense_keys_set(&keys, 1, width);

	ps_buffer_clear(&t->scales);
	for (uint32_t i = 0; i < keys.count; i++)
		ps_put(&t->scales, &(struct ps_scale){ keys.positions[i], .spread = BYTE_SPREAD },
		       sizeof(struct ps_scale));
	ps_dense_keys_free(&keys);
	config->scales = ps_buffer_bytes(&t->scales);
	return status < 0 || t->scales.failed ? ps_fail_memory(err) : 0;
}

static uint32_t
count_inputs(const struct ps_trainer *t, struct ps_dense_shape shape)
{
	const struct ps_schema *schema = ps_inputs_schema(t->inputs);

	if (shape.width)
		return shape.width;
	return schema->fields > 1 ? schema->fields : SPARSE_INPUTS;
}

static int
create(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	struct ps_mlp *mlp = ps_mlp_of(config);
	struct ps_dense_shape shape = t->profile.shape;

	ps_mlp_create(t->options, config);
	mlp->first_init = sqrtf(3 / (float)count_inputs(t, shape));
	ps_scale_scores(t, config, &mlp->centre, &mlp->score_scale);
	if (t->options->no_scaling)
		return 0;
	if (!shape.width || shape.cell_size != 1)
		return ps_trainer_choose_scales(t, config, err);
	return scale_bytes(t, shape.width, config, err);
}

const struct ps_model_type ps_mlp_model = {
	.name = "mlp",
	.traits = PS_NETWORK_TRAITS,
	.options = { &ps_mlp_options },
	.solver = PS_NETWORK_SOLVER,
	.check_options = ps_mlp_check_options,
	.fields = { &ps_mlp_field },
	.tables = ps_mlp_tables,
	.forward = forward,
	.create = create,
	.configure = ps_mlp_configure,
	.algorithm = &ps_minibatch_algorithm,
	.minibatch = &ps_network_ops,
	.report = ps_network_report,
};
