/* Which options go together. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "io/local/descriptor.h"
#include "io/local/path.h"
#include "io/source.h"
#include "learn/fullbatch/fullbatch.h"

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
misfit_option(const struct ps_train_options *o, const struct ps_fullbatch_solver *method)
{
	if (method != &ps_block_solver && (o->filters & PS_FILTER_KKT))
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
	return method == &ps_lbfgs_solver && o->staleness ? "--staleness above 0" : NULL;
}

/* Describe the folder that holds what path leads to, and return the name in it; or NULL. */
static const char *
find_folder(const char *path, char target[PATH_MAX], struct stat *folder)
{
	char text[PATH_MAX];

	if (ps_follow_links(path, target) < 0 || stat(ps_dirname(target, text), folder) < 0)
		return NULL;
	return target + ps_dirname_length(target);
}

enum role {
	INITIAL_MODEL,
	MODEL,
	TEXT
};

/* A file that an option names. */
struct operand {
	const char *option, *path; /* the path may be NULL */
	enum role role;
};

static int
descriptor_of(const struct operand *file)
{
	if (strcmp(file->path, "-") == 0)
		return file->role == INITIAL_MODEL ? STDIN_FILENO : STDOUT_FILENO;
	return ps_named_descriptor(file->path);
}

static int
examine(const struct operand *file, struct stat *status)
{
	return descriptor_of(file) >= 0 ? fstat(descriptor_of(file), status)
	                                : stat(file->path, status);
}

/* The type, as in st_mode, of the one file that both name, which need not exist yet; or 0. */
static mode_t
shared_type(const struct operand *a, const struct operand *b)
{
	struct stat x, y;
	const char *first, *second;
	char targets[2][PATH_MAX];

	if (examine(a, &x) == 0 && examine(b, &y) == 0)
		return x.st_dev == y.st_dev && x.st_ino == y.st_ino ? x.st_mode & S_IFMT : 0;
	if (descriptor_of(a) >= 0 || descriptor_of(b) >= 0)
		return 0;
	if (!(first = find_folder(a->path, targets[0], &x)) ||
	    !(second = find_folder(b->path, targets[1], &y)))
		return strcmp(a->path, b->path) == 0 ? S_IFREG : 0;
	return strcmp(first, second) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino ? S_IFREG
	                                                                                  : 0;
}

/* Whether writing the later operand would spoil the earlier.  A path is replaced, while a
 * descriptor or a pipe is added to, which only text can bear. */
static bool
spoils(const struct operand *later, const struct operand *earlier)
{
	mode_t type = later->path && earlier->path ? shared_type(earlier, later) : 0;
	bool adds = type && descriptor_of(later) >= 0;

	if (earlier->role == INITIAL_MODEL)
		return S_ISREG(type) && (adds || later->role != MODEL);
	if (earlier->role == MODEL)
		return type && (!S_ISCHR(type) || strcmp(earlier->path, later->path) == 0);
	return S_ISREG(type) && !(adds && descriptor_of(earlier) >= 0);
}

static int
check_outputs(const struct ps_train_options *o, struct ps_error *err)
{
	const struct operand files[] = { { "--init", o->init, INITIAL_MODEL },
		                         { "-o", o->output, MODEL },
		                         { "--report", o->report, TEXT },
		                         { "--log", o->log, TEXT },
		                         { "--trace", o->trace, TEXT } };

	for (const struct operand *b = files; b < files + PS_COUNT(files); b++)
		for (const struct operand *a = files; a < b; a++)
			if (spoils(b, a))
				return ps_fail_usage(
				    err, "%s and %s both name %s", a->option, b->option,
				    strcmp(b->path, "-") == 0 ? "standard output"
				                              : ps_path_name(b->path));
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
ps_train_check_options(struct ps_train_options *o, struct ps_error *err)
{
	const struct ps_fullbatch_solver *method = o->solver ? o->solver->method : NULL;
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
