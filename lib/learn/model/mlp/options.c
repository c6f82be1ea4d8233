/* The options of a network, and what set-up makes of them. */
#include <assert.h>

#include "base/number.h"
#include "learn/model/mlp/mlp.h"
#include "learn/step/trainer.h"

enum {
	DEFAULT_BATCH = 64,
	MAX_ROUND_ROWS = 1000000
};

struct layers {
	uint32_t depth, units[PS_MAX_LAYERS];
};

struct options {
	struct layers hidden;
	unsigned is_tanh, update, device;
	float dropout;
	uint32_t local_steps;
};

static int
parse_layers(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	struct layers *layers = field;
	const char *at = text;

	*layers = (struct layers){ 0 };
	do {
		uint64_t units;

		at = ps_parse_after(at, "", &units);
		if (!at || !units || units > PS_MAX_UNITS || layers->depth == PS_MAX_LAYERS ||
		    (*at && *at != ','))
			return ps_option_refuse(option, text, err,
			                        "up to %d numbers from 1 to %d, with commas",
			                        PS_MAX_LAYERS, PS_MAX_UNITS);
		layers->units[layers->depth++] = (uint32_t)units;
	} while (*at++);
	return 0;
}

static void
print_layers(const struct ps_option *option, const void *field, FILE *out)
{
	const struct layers *layers = field;

	(void)option;
	for (uint32_t l = 0; l < layers->depth; l++)
		fprintf(out, "%s%u", l ? "," : "", layers->units[l]);
}

static const struct ps_option_type ps_option_layers = { .parse = parse_layers,
	                                                .print = print_layers };

static const char *
activation_name(size_t i)
{
	return (const char *[]){ "relu", "tanh", NULL }[i];
}

static const char *
update_name(size_t i)
{
	return ps_update_rule_at(i) ? ps_update_rule_at(i)->name : NULL;
}

/* In the order of enum ps_device_choice. */
static const char *
device_name(size_t i)
{
	return (const char *[]){ "cpu", "cuda", "auto", NULL }[i];
}

#define OPTION(field, kind) PS_OPTION(struct options, field, kind), .agreement = PS_AGREE_IF_GIVEN

static const struct ps_option rows[] = {
	{ "--hidden", "N,N...", "units in each hidden layer", OPTION(hidden, layers),
	  .initial = "128" },
	{ "--activation", "NAME", "of those units", OPTION(is_tanh, choice),
	  .choice = activation_name, .initial = "relu" },
	{ "--dropout", "X", "share of hidden units left out of each step", OPTION(dropout, float),
	  .most = 0.99, .digits = 6, .initial = "0" },
	{ "--update", "NAME", "what a lane pushes", OPTION(update, choice), .choice = update_name,
	  .initial = "gradient", .needs = PS_SAYS_HOW_TO_STEP },
	{ "--local-steps", "N", "steps between pushes, unless they are gradients",
	  OPTION(local_steps, u32), .least = 1, .most = 1000000, .initial = "16" },
	{ "--device", "NAME", "where to compute", PS_OPTION(struct options, device, choice),
	  .choice = device_name, .initial = "cpu" },
	{ 0 },
};

const struct ps_model_options ps_mlp_options = { rows, sizeof(struct options) };

static const struct options *
options_of(const struct ps_train_options *o)
{
	return ps_own_options(o, &ps_mlp_options);
}

uint32_t
ps_mlp_batch(const struct ps_train_options *o)
{
	return o->batch ? o->batch : DEFAULT_BATCH;
}

uint32_t
ps_mlp_local_steps(const struct ps_train_options *o, const struct ps_update_rule *update)
{
	return update->find_push ? options_of(o)->local_steps : 1;
}

enum ps_device_choice
ps_mlp_device(const struct ps_train_options *o)
{
	return PS_DEVICE_CPU + options_of(o)->device;
}

/* 0 for a solver that cannot train a network. */
static float
default_rate(const struct ps_solver *solver, bool embeds)
{
	if (strcmp(solver->name, "adam") == 0)
		return embeds ? 0.0007F : 0.001F;
	if (strcmp(solver->name, "adagrad") == 0)
		return embeds ? 0.007F : 0.02F;
	return strcmp(solver->name, "sgd") == 0 ? 0.02F : 0;
}

/* The option's, or else that of --init, or the default. */
static const struct ps_update_rule *
update_of(const struct ps_train_options *o, const struct ps_model_config *config)
{
	if (config && ps_mlp_of(config)->update && !ps_option_given(o->groups, "--update"))
		return ps_mlp_of(config)->update;
	return ps_update_rule_at(options_of(o)->update);
}

static int
check_update(const struct ps_train_options *o, const struct ps_update_rule *update,
             struct ps_error *err)
{
	if (!update->find_push && ps_option_given(o->groups, "--local-steps"))
		return ps_fail_usage(err, "--local-steps does not apply to --update gradient");
	if (update == ps_update_rule_named("average") && o->staleness)
		return ps_fail_usage(err, "--staleness above 0 does not apply to --update average");
	if ((uint64_t)ps_mlp_local_steps(o, update) * ps_mlp_batch(o) > MAX_ROUND_ROWS)
		return ps_fail_usage(err, "--batch times --local-steps may be at most %d",
		                     MAX_ROUND_ROWS);
	return 0;
}

int
ps_mlp_check_options(const struct ps_train_options *o, const struct ps_model_config *config,
                     struct ps_error *err)
{
	const struct ps_mlp *old = config ? ps_mlp_of(config) : NULL;
	const struct options *own = options_of(o);

	if (o->solver && default_rate(o->solver, false) == 0)
		return ps_fail_usage(err,
		                     "--solver %s does not apply to --model %s; expected adam, "
		                     "adagrad or sgd",
		                     o->solver->name, (config ? config->type : o->type)->name);
	if (old && ps_option_given(o->groups, "--hidden") &&
	    (own->hidden.depth != old->depth ||
	     memcmp(own->hidden.units, old->hidden, sizeof old->hidden) != 0))
		return ps_fail_usage(err, "--hidden: the model of --init has other layers");
	if (old && ps_option_given(o->groups, "--activation") && own->is_tanh != old->is_tanh)
		return ps_fail_usage(err, "--activation: the model of --init has the other");
	return check_update(o, update_of(o, config), err);
}

void
ps_mlp_create(const struct ps_train_options *o, struct ps_model_config *config)
{
	const struct options *own = options_of(o);
	struct ps_mlp *mlp = ps_mlp_of(config);

	*mlp = (struct ps_mlp){ own->hidden.depth, .is_tanh = own->is_tanh, .score_scale = 1,
		                .seed = o->seed };
	memcpy(mlp->hidden, own->hidden.units, sizeof mlp->hidden);
}

/* The rate of --init stays, unless the solver or the update rule changes. */
int
ps_mlp_configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	const struct ps_update_rule *update = update_of(o, config);
	const struct ps_solver *solver = o->solver ? o->solver : config->solver;
	struct ps_mlp *mlp = ps_mlp_of(config);

	(void)err;
	assert(update);
	solver = solver ? solver : ps_solver_named(PS_NETWORK_SOLVER);
	if (update != mlp->update || solver != config->solver)
		config->tuning.rate =
		    default_rate(solver, ps_factors_of(config)->count) * update->rate_factor;
	mlp->update = update;
	config->solver = solver;
	if (ps_option_given(o->groups, "--dropout"))
		mlp->dropout = options_of(o)->dropout;
	return 0;
}
