/* Which options go together. */
#include <limits.h>
#include <sys/stat.h>

#include "base/util.h"
#include "io/descriptor.h"
#include "io/path.h"
#include "io/source.h"
#include "learn/course.h"

enum {
	USUAL_CAP = 10000, /* on the passes of a solver that stops by itself */
	VALIDATED_CAP = 1000
};

static int
check_target(const struct ps_train_options *o, struct ps_error *err)
{
	if (o->loss && o->loss->target == PS_TARGET_NUMBER && o->classes.count)
		return ps_fail_usage(err, "--classes does not apply to --loss %s", o->loss->name);
	if (o->loss && o->loss->target == PS_TARGET_TWO_CLASSES && o->classes.count > 2)
		return ps_fail_usage(err, "--loss %s takes two classes, not %u; try %s",
		                     o->loss->name, o->classes.count,
		                     ps_advice_on_classes(o->learner));
	return 0;
}

static const char *
misfit_option(const struct ps_train_options *o, const struct ps_method *method)
{
	if (method != &ps_block_method && (o->filters & PS_FILTER_KKT))
		return "the filter kkt";
	if (!method)
		return isnan(o->tolerance) ? NULL : "--tol";
	if (o->filters & PS_FILTERS_LOSSY_PUSH)
		return "a filter that rounds or holds back gradients";
	if (!isnan(o->tuning.rate))
		return "--rate";
	if (o->patience)
		return "--patience";
	if (o->batch || o->shuffle)
		return o->batch ? "--batch" : "--shuffle";
	return method == &ps_lbfgs_method && o->staleness ? "--staleness above 0" : NULL;
}

/* Describe the folder that holds what path leads to, and return the name in it; or NULL. */
static const char *
find_folder(const char *path, char target[PATH_MAX], struct stat *folder)
{
	char text[PATH_MAX];

	if (ps_follow_links(path, target) < 0 || stat(ps_folder_of(target, text), folder) < 0)
		return NULL;
	return target + ps_folder_length(target);
}

/* Whether writing one would replace the other, which need not exist yet. */
static bool
is_one_file(const char *a, const char *b)
{
	struct stat x, y;
	const char *first, *second;
	char targets[2][PATH_MAX];

	if (!a || !b || strcmp(a, "-") == 0 || ps_named_descriptor(b) >= 0)
		return false;
	if (stat(a, &x) == 0 && stat(b, &y) == 0)
		return S_ISREG(x.st_mode) && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
	if (!(first = find_folder(a, targets[0], &x)) || !(second = find_folder(b, targets[1], &y)))
		return strcmp(a, b) == 0;
	return strcmp(first, second) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* Only -o and --init may share a file.  Nothing may share a stream with the model. */
static int
check_outputs(const struct ps_train_options *o, struct ps_error *err)
{
	const char *options[] = { "-o", "--report", "--log", "--trace" };
	const char *paths[] = { o->output, o->report, o->log, o->trace };

	for (size_t i = 1; i < PS_COUNT(paths); i++) {
		const char *other = is_one_file(o->init, paths[i]) ? "--init" : NULL;

		for (size_t j = 0; j < i; j++)
			if (is_one_file(paths[j], paths[i]))
				other = options[j];
		if (o->output && paths[i] && strcmp(o->output, paths[i]) == 0)
			other = "-o";
		if (other)
			return ps_fail_usage(err, "%s and %s both name %s", other, options[i],
			                     ps_path_name(paths[i]));
	}
	return 0;
}

bool
ps_train_is_automatic(const struct ps_train_options *o)
{
	return o->has_usual_passes && !o->solver && isnan(o->tuning.rate) && isnan(o->tuning.l1) &&
	       !o->batch && !o->shuffle && !o->plan.no_shuffle && !o->staleness &&
	       !(o->filters & PS_FILTERS_LOSSY) && !ps_is_bounded(o->endless.bounds) &&
	       !o->plan.update && o->plan.schedule.kind == PS_CONSTANT;
}

int
ps_train_settle(struct ps_train_options *o, struct ps_error *err)
{
	const struct ps_method *method = o->solver ? o->solver->method : NULL;
	const char *misfit;

	if (!o->filters && ps_filters_of_environment(&o->filters, err) < 0)
		return -1;
	if ((o->learner || !o->init) && ps_lda_check_options(o, o->learner, err) < 0)
		return -1;
	if ((o->learner || !o->init) && ps_sketch_check_options(o, o->learner, err) < 0)
		return -1;
	if (ps_factoring_settle(o, err) < 0)
		return -1;
	if (ps_plan_check(o, NULL, err) < 0 || ps_endless_check(o, err) < 0)
		return -1;
	if (o->patience && !o->validation)
		return ps_fail_usage(err, "--patience needs --validate");
	if ((misfit = misfit_option(o, method)))
		return ps_fail_usage(err, "%s does not apply to %s%s", misfit,
		                     o->solver ? "--solver " : "the default solver",
		                     o->solver ? o->solver->name : "");
	if (check_outputs(o, err) < 0)
		return -1;
	ps_lda_choose_passes(o);
	if (!o->passes)
		o->passes = method ? USUAL_CAP : o->validation ? VALIDATED_CAP : 1;
	if (o->solver && o->loss && ps_solver_check_loss(o->solver, o->loss, err) < 0)
		return -1;
	return check_target(o, err);
}
