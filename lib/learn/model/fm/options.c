/* The options of the models with embeddings, and what set-up makes of them. */
#include "learn/model/fm/factors.h"
#include "learn/tune/tune.h"

struct options {
	uint32_t factors;
	float decay;
};

static const struct ps_option rows[] = {
	{ "--factors", "K", "in each embedding (8; for mf, 32)",
	  PS_OPTION(struct options, factors, u32), .least = 1, .most = PS_MOST_FACTORS,
	  .agreement = PS_AGREE_IF_GIVEN },
	{ "--decay", "X", "pull a row's factors toward 0 by this times its error",
	  PS_OPTION(struct options, decay, float), .most = 1000, .digits = 9,
	  .agreement = PS_AGREE_IF_GIVEN },
	{ 0 },
};

const struct ps_model_options ps_factors_options = { rows, sizeof(struct options) };

static const struct options *
options_of(const struct ps_train_options *o)
{
	return ps_own_options(o, &ps_factors_options);
}

int
ps_factors_check_options(const struct ps_train_options *o, const struct ps_model_config *config,
                         struct ps_error *err)
{
	uint32_t given = options_of(o)->factors;

	if (!config || !given || given == ps_factors_of(config)->count)
		return 0;
	return ps_fail_usage(err, "--factors %u: the model of --init has %u", given,
	                     ps_factors_of(config)->count);
}

void
ps_factors_create(const struct ps_trainer *t, struct ps_model_config *config,
                  struct ps_factors defaults)
{
	const struct ps_train_options *o = t->options;
	struct ps_factors *f = ps_factors_of(config);

	*f = defaults;
	f->scale = 1;
	f->seed = o->seed;
	if (options_of(o)->factors)
		f->count = options_of(o)->factors;
	if (!config->classes.count && !o->no_scaling)
		ps_scale_labels(&t->profile, !o->no_bias, &f->centre, &f->scale);
}

/* A solver that the config does not have yet comes with its defaults. */
int
ps_factors_configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	const struct ps_solver *solver = o->solver ? o->solver : config->solver;

	(void)err;
	if (ps_option_given(o->groups, "--decay"))
		ps_factors_of(config)->decay = options_of(o)->decay;
	if (solver && solver == config->solver)
		return 0;
	config->solver = solver ? solver : ps_solver_named(PS_DEFAULT_SOLVER);
	config->tuning = config->solver->for_classes; /* since labels are scaled */
	return 0;
}
