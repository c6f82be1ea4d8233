/* A network's stored settings, and the architecture that follows from them. */
#include <math.h>

#include "learn/model/mlp/mlp.h"

enum {
	NAME_SIZE = 32
};

_Static_assert(sizeof(struct ps_network_config) <= PS_OWN_CONFIG_SIZE, "it is in the config");

static enum ps_operation
loss_operation(const struct ps_loss *loss)
{
	if (loss->has_log_link)
		return PS_POISSON;
	if (loss->target == PS_TARGET_TWO_CLASSES)
		return loss->probabilities ? PS_LOGISTIC : PS_HINGE;
	return loss->target == PS_TARGET_NUMBER ? PS_SQUARED : PS_SOFTMAX;
}

struct ps_architecture
ps_mlp_architecture(const struct ps_model_config *config)
{
	const struct ps_mlp *mlp = ps_mlp_of(config);
	const struct ps_factors *f = ps_factors_of(config);
	struct ps_architecture a = { .depth = mlp->depth,
		                     .activation = mlp->is_tanh ? PS_TANH : PS_RELU,
		                     .loss = loss_operation(config->loss),
		                     .dropout = mlp->dropout,
		                     .centre =
		                         ps_network_centre(config) - logf(ps_loss_unit(config)),
		                     .scale = mlp->score_scale };

	memcpy(a.units, mlp->hidden, sizeof mlp->hidden);
	a.units[a.depth] = ps_config_outputs(config);
	if (f->count)
		a.embedding = (struct ps_embedding){ f->count,       ps_config_outputs(config),
			                             f->pair_scale,  f->decay,
			                             f->field_count, f->fields };
	return a;
}

static void
encode(const struct ps_model_config *config, struct ps_buffer *out)
{
	const struct ps_mlp *mlp = ps_mlp_of(config);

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

static bool
decode(struct ps_model_config *config, struct ps_bytes *in)
{
	struct ps_mlp *mlp = ps_mlp_of(config);
	char activation[NAME_SIZE] = "", update[NAME_SIZE] = "";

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

const struct ps_config_field ps_mlp_field = { 10, encode, decode };
