/* Which options go together, and on which the workers of a job must agree. */
#include <inttypes.h>
#include <stdlib.h>

#include "learn/model/registry.h"
#include "learn/train/stages.h"
#include "learn/train/train.h"

enum {
	FULLBATCH_PASSES = 10000, /* the most, for a solver that stops by itself */
	VALIDATED_PASSES = 1000,
	MODEL_TRAITS = PS_NEEDS_MINIBATCH - 1
};

/* An option, and the rows of its group if those are a model's own. */
struct use {
	const struct ps_option *option, *own_rows;
};

static const struct ps_option *
own_rows(const struct ps_train_options *o, const struct ps_option_group *group)
{
	return o->own[group - o->groups].title[0] ? group->rows : NULL;
}

/* The name of a given option that needs one of these traits, or NULL. */
static const char *
given_needing(const struct ps_train_options *o, unsigned traits)
{
	for (const struct ps_option_group *g = o->groups; g->rows; g++)
		for (size_t i = 0; g->rows[i].name; i++)
			if (g->given >> i & 1 && g->rows[i].needs & traits)
				return g->rows[i].name;
	return NULL;
}

static bool
takes(const struct ps_model_type *type, const void *context)
{
	const struct use *use = context;

	return !(use->option->needs & MODEL_TRAITS & ~type->traits) &&
	       (!use->own_rows || ps_model_has_options(type, use->own_rows));
}

static int
check_use(struct use use, const struct ps_model_type *type, struct ps_error *err)
{
	char list[PS_MODEL_LIST_SIZE];

	if (takes(type, &use))
		return 0;
	if (takes(ps_model_type_at(0), &use))
		return ps_fail_usage(err, "%s does not apply to --model %s", use.option->name,
		                     type->name);
	return ps_fail_usage(err, "%s applies only to --model %s", use.option->name,
	                     ps_model_types_list(takes, &use, " and ", list));
}

static int
check_traits(const struct ps_train_options *o, const struct ps_model_type *type,
             struct ps_error *err)
{
	for (const struct ps_option_group *g = o->groups; g->rows; g++)
		for (size_t i = 0; g->rows[i].name; i++)
			if (g->given >> i & 1 &&
			    check_use((struct use){ &g->rows[i], own_rows(o, g) }, type, err) < 0)
				return -1;
	if (!(type->traits & PS_HAS_LOSS) && o->filters & PS_FILTERS_LOSSY_PUSH)
		return ps_fail_usage(
		    err, "a filter that rounds or holds back pushes does not apply to --model %s",
		    type->name);
	if (!(type->traits & PS_TAKES_SOFTMAX) && o->loss &&
	    o->loss->target == PS_TARGET_ANY_CLASSES)
		return ps_fail_usage(err, "--loss %s does not apply to --model %s", o->loss->name,
		                     type->name);
	if (!(type->traits & PS_TAKES_RANKING) && ps_loss_is_ranking(o->loss))
		return check_use(
		    (struct use){ .option = &(struct ps_option){ "--loss ranking",
		                                                 .needs = PS_TAKES_RANKING } },
		    type, err);
	return 0;
}

int
ps_options_check_model(const struct ps_train_options *o, const struct ps_model_type *type,
                       const struct ps_model_config *config, struct ps_error *err)
{
	if (check_traits(o, type, err) < 0 ||
	    (type->check_options && type->check_options(o, config, err) < 0))
		return -1;
	if (!(type->traits & PS_TAKES_FULLBATCH) && ps_solver_is_fullbatch(o->solver))
		return ps_fail_usage(err, "--solver %s does not apply to --model %s",
		                     o->solver->name, type->name);
	return 0;
}

/* What the solver does not take, or NULL. */
static const char *
refused_by_solver(const struct ps_train_options *o)
{
	if (o->filters & PS_FILTER_KKT && !(o->solver && o->solver->takes_kkt))
		return "the filter kkt";
	if (!ps_solver_is_fullbatch(o->solver))
		return given_needing(o, PS_NEEDS_FULLBATCH);
	if (o->filters & PS_FILTERS_LOSSY_PUSH)
		return "a filter that rounds or holds back gradients";
	if (o->staleness && !o->solver->takes_staleness)
		return "--staleness above 0";
	return given_needing(o, PS_NEEDS_MINIBATCH);
}

static int
check_pairs(const struct ps_train_options *o, struct ps_error *err)
{
	const char *refused = refused_by_solver(o);

	if (o->shuffle && o->no_shuffle)
		return ps_fail_usage(err, "--shuffle and --no-shuffle contradict each other");
	if (o->bounds.mib && o->bounds.admit < 2)
		return ps_fail_usage(err, "--admit-memory needs an --admit of 2 or more");
	if (o->patience && !o->validation)
		return ps_fail_usage(err, "--patience needs --validate");
	if (refused)
		return ps_fail_usage(err, "%s does not apply to %s%s", refused,
		                     o->solver ? "--solver " : "the default solver",
		                     o->solver ? o->solver->name : "");
	if (o->solver && o->loss && ps_solver_check_loss(o->solver, o->loss, err) < 0)
		return -1;
	if (o->loss && (o->loss->target == PS_TARGET_NUMBER || ps_loss_is_ranking(o->loss)) &&
	    o->classes.count)
		return ps_fail_usage(err, "--classes does not apply to --loss %s", o->loss->name);
	if (o->loss && o->loss->target == PS_TARGET_TWO_CLASSES && o->classes.count > 2)
		return ps_fail_usage(err, "--loss %s takes two classes, not %u; try %s",
		                     o->loss->name, o->classes.count,
		                     ps_advice_on_classes(o->type));
	return 0;
}

static uint32_t
default_passes(const struct ps_train_options *o)
{
	if (o->type && o->type->passes)
		return o->type->passes;
	if (ps_solver_is_fullbatch(o->solver))
		return FULLBATCH_PASSES;
	return o->validation ? VALIDATED_PASSES : 1;
}

/* In the settings, naming a default is the same as giving none. */
static void
set_defaults(struct ps_train_options *o)
{
	o->type = o->type ? o->type : ps_model_type_at(0);
	o->model_name = o->type->name;
	if (!o->solver_name)
		o->solver_name = o->type->solver ? o->type->solver : PS_DEFAULT_SOLVER;
	if (!o->loss_name)
		o->loss_name = o->type->loss;
	if (o->type->set_defaults)
		o->type->set_defaults(o);
}

/* Under --init the rest of the model's checks wait for its config. */
int
ps_train_check_options(struct ps_train_options *o, struct ps_error *err)
{
	if (!o->filters && ps_filters_of_environment(&o->filters, err) < 0)
		return -1;
	o->solver = o->solver_name ? ps_solver_named(o->solver_name) : NULL;
	o->type = o->model_name ? ps_model_type_named(o->model_name) : NULL;
	o->loss = o->loss_name ? ps_loss_named(o->loss_name) : NULL;
	if (!o->init)
		set_defaults(o);
	if (o->init ? o->type && check_traits(o, o->type, err) < 0
	            : ps_options_check_model(o, o->type, NULL, err) < 0)
		return -1;
	if (check_pairs(o, err) < 0 || ps_options_check_outputs(o, err) < 0)
		return -1;
	o->has_default_passes = !o->passes;
	o->passes = o->passes ? o->passes : default_passes(o);
	o->is_automatic = o->has_default_passes && !given_needing(o, PS_SAYS_HOW_TO_STEP) &&
	                  !o->staleness && !(o->filters & PS_FILTERS_LOSSY) &&
	                  !ps_is_bounded(o->bounds) && o->schedule.kind == PS_CONSTANT;
	return 0;
}

/* A full-batch job runs in step, so its request does not have the staleness. */
static void
print_fullbatch_settings(const struct ps_train_options *o, FILE *out)
{
	bool kkt = !o->filters || (o->filters & (PS_FILTER_DEFAULT | PS_FILTER_KKT));

	fputs("--tol ", out);
	ps_option_double.print(&(struct ps_option){ .size = sizeof o->tolerance }, &o->tolerance,
	                       out);
	fprintf(out, "\n--staleness %" PRIu32 "\n--filters %s kkt\n", o->staleness,
	        kkt ? "with" : "without");
}

char *
ps_options_settings(const struct ps_train_options *o)
{
	struct ps_option_group groups[PS_MAX_OPTION_GROUPS] = { 0 };
	size_t count = 0, size;
	char *text = NULL;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return NULL;
	for (const struct ps_option_group *g = o->groups; g->rows; g++)
		if (!own_rows(o, g) || g->given ||
		    (o->type && ps_model_has_options(o->type, g->rows)))
			groups[count++] = *g;
	failed = ps_options_print_settings(groups, out) < 0;
	if (ps_solver_is_fullbatch(o->solver))
		print_fullbatch_settings(o, out);
	failed |= ferror(out) != 0;
	if (fclose(out) == 0 && !failed)
		return text;
	free(text);
	return NULL;
}
