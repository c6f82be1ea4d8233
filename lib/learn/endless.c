#include "learn/endless.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "io/local/descriptor.h"
#include "learn/core/model-type.h"
#include "learn/step/options.h"

static bool
is_whole_data(const struct ps_train_options *o)
{
	return o->solver && o->solver->method;
}

/* Whether writing to it twice would give two models end to end. */
static bool
is_stream(const char *path)
{
	struct stat file;

	return strcmp(path, "-") == 0 || ps_named_descriptor(path) >= 0 ||
	       (stat(path, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)));
}

int
ps_endless_check(const struct ps_train_options *o, struct ps_error *err)
{
	const struct ps_endless *endless = &o->endless;

	if (endless->bounds.mib && endless->bounds.admit < 2)
		return ps_fail_usage(err, "--admit-memory needs an --admit of 2 or more");
	if (!endless->save_every_us)
		return 0;
	if (!o->output || is_stream(o->output))
		return ps_fail_usage(err, "--save-every needs -o with a file to replace");
	if (is_whole_data(o))
		return ps_fail_usage(err, "--save-every does not apply to --solver %s",
		                     o->solver->name);
	return 0;
}

void
ps_endless_print(const struct ps_endless *endless, FILE *out)
{
	const struct ps_bounds *bounds = &endless->bounds;

	if (bounds->admit)
		fprintf(out, "--admit %" PRIu32 "\n", bounds->admit);
	if (bounds->mib)
		fprintf(out, "--admit-memory %" PRIu32 "M\n", bounds->mib);
	if (bounds->forget == PS_NEVER_FORGET)
		fputs("--forget inf\n", out);
	else if (bounds->forget)
		fprintf(out, "--forget %" PRIu64 "\n", bounds->forget);
	if (endless->save_every_us) /* any worker may become the one that saves */
		fputs("--save-every on\n", out);
}

int
ps_endless_apply(const struct ps_endless *endless, struct ps_model_config *notes,
                 struct ps_error *err)
{
	const struct ps_bounds *given = &endless->bounds;
	struct ps_bounds *bounds = &notes->bounds;

	if (!notes->solver || notes->solver->method) {
		*bounds = (struct ps_bounds){ 0 };
		if (!ps_is_bounded(*given))
			return 0;
		return ps_fail_usage(err, "%s does not apply to --%s %s",
		                     given->admit ? "--admit" : "--forget",
		                     notes->solver ? "solver" : "model",
		                     notes->solver ? notes->solver->name : notes->learner->name);
	}
	if (given->admit)
		bounds->admit = given->admit;
	if (given->mib)
		bounds->mib = given->mib;
	if (given->forget)
		bounds->forget = given->forget == PS_NEVER_FORGET ? 0 : given->forget;
	return ps_bounds_finish(bounds, err);
}

/* Where one model is written at the end, nobody waits for a row to be learned, and the model must
 * not depend on when rows came. */
bool
ps_endless_follows(const struct ps_train_options *o)
{
	return (o->endless.save_every_us || !o->output) && o->passes == 1 && !o->shuffle &&
	       !is_whole_data(o);
}
