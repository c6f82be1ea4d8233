/* The rows of ps-worker's options, but for those of text and those of one kind of model. */
#include <assert.h>
#include <inttypes.h>

#include "base/number.h"
#include "base/thread.h"
#include "base/util.h"
#include "io/source.h"
#include "learn/model/registry.h"
#include "learn/train/train.h"
#include "wire/filter/filter.h"

enum {
	MAX_SCHEDULED_STEPS = 1 << 24 /* a float counts no further */
};

static const char *
model_name(size_t index)
{
	return ps_model_type_at(index) ? ps_model_type_at(index)->name : NULL;
}

static int
parse_name(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	*(const char **)field = text;
	return ps_option_choose(option, text, err) < 0 ? -1 : 0;
}

static void
print_name(const struct ps_option *option, const void *field, FILE *out)
{
	ps_option_text.print(option, field, out);
}

static int
parse_classes(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	(void)option;
	return ps_classes_parse(field, text, err);
}

static void
print_classes(const struct ps_option *option, const void *field, FILE *out)
{
	const struct ps_classes *classes = field;
	char text[PS_CLASS_LIST_SIZE] = "";

	(void)option;
	fputs(classes->count ? ps_classes_text(classes, text) : "default", out);
	if (strstr(text, "..."))
		fprintf(out, " (%016" PRIx64 ")", ps_classes_hash(classes));
}

static int
parse_batch(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	return ps_option_u32.parse(option, text, field, err);
}

static void
print_batch(const struct ps_option *option, const void *field, FILE *out)
{
	uint32_t rows = *(const uint32_t *)field;

	ps_option_float.print(option, &(float){ rows ? (float)rows : NAN }, out);
}

static int
parse_path(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	return ps_option_text.parse(option, text, field, err);
}

static void
print_path(const struct ps_option *option, const void *field, FILE *out)
{
	const char *path = *(const char *const *)field;

	(void)option;
	fputs(path ? ps_path_name(path) : "none", out);
}

static int
parse_filters(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	if (ps_filters_parse(text, field, err) == 0)
		return 0;
	err->kind = PS_ERROR_USAGE;
	return ps_fail_at(err, "%s", option->name);
}

static void
print_filters(const struct ps_option *option, const void *field, FILE *out)
{
	uint32_t lossy = *(const uint32_t *)field & PS_FILTERS_LOSSY;

	(void)option;
	if (lossy)
		fprintf(out, "lossy (%#x)", lossy);
}

static int
parse_schedule(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	for (uint32_t kind = 0; kind < PS_SCHEDULE_KINDS; kind++) {
		const char *end = ps_skip_prefix(text, ps_schedule_name(kind));
		uint64_t steps = 0;

		if (kind != PS_CONSTANT)
			end = ps_parse_after(end, ":", &steps);
		if (!end || *end || (kind != PS_CONSTANT && !steps) || steps > MAX_SCHEDULED_STEPS)
			continue;
		*(struct ps_schedule *)field = (struct ps_schedule){ kind, (float)steps };
		return 0;
	}
	return ps_option_refuse(option, text, err,
	                        "constant, linear:N or inverse:N, with N from 1 to %d",
	                        MAX_SCHEDULED_STEPS);
}

static void
print_schedule(const struct ps_option *option, const void *field, FILE *out)
{
	const struct ps_schedule *schedule = field;

	(void)option;
	if (schedule->kind != PS_CONSTANT)
		fprintf(out, "%s:%.0f", ps_schedule_name(schedule->kind), schedule->steps);
}

static int
parse_mib(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	uint64_t size;

	if (ps_option_size.parse(option, text, &size, err) < 0)
		return -1;
	if (size & (size - 1) || size >> 20 < PS_MIN_ADMIT_MIB || size >> 20 > PS_MAX_ADMIT_MIB)
		return ps_option_refuse(option, text, err, "a power of two from %dM to %dG",
		                        PS_MIN_ADMIT_MIB, PS_MAX_ADMIT_MIB >> 10);
	*(uint32_t *)field = (uint32_t)(size >> 20);
	return 0;
}

static void
print_mib(const struct ps_option *option, const void *field, FILE *out)
{
	(void)option;
	fprintf(out, "%" PRIu32 "M", *(const uint32_t *)field);
}

#define TYPE(name) ps_option_##name = { .parse = parse_##name, .print = print_##name }

static const struct ps_option_type TYPE(name), TYPE(classes), TYPE(batch), TYPE(path),
    TYPE(filters), TYPE(schedule), TYPE(mib);

#define OPTION(field, kind) PS_OPTION(struct ps_train_options, field, kind)
#define COUNT(field, limit) OPTION(field, u32), .least = 1, .most = (limit)
#define ALWAYS .agreement = PS_AGREE_ALWAYS
#define IF_GIVEN .agreement = PS_AGREE_IF_GIVEN
#define STEPS (PS_NEEDS_MINIBATCH | PS_SAYS_HOW_TO_STEP)

/* clang-format off */
static const struct ps_option model_rows[] = {
	{ "-o", "MODEL", "write the model when the job has finished", OPTION(output, text) },
	{ "--model", "NAME", "its kind (linear)", OPTION(model_name, name), .choice = model_name,
	  ALWAYS },
	{ "--init", "MODEL", "go on from this model", OPTION(init, path), ALWAYS },
	{ "--loss", "NAME", "what to minimise (by the labels)", OPTION(loss_name, name),
	  .choice = ps_loss_name, ALWAYS, .needs = PS_HAS_LOSS },
	{ "--classes", "LIST", "the labels, with commas (found in the input)",
	  OPTION(classes, classes), ALWAYS, .needs = PS_HAS_LOSS },
	{ "--solver", "NAME", "how (ftrl; for a network, adam)", OPTION(solver_name, name),
	  .choice = ps_solver_name, ALWAYS, .needs = PS_HAS_LOSS | PS_SAYS_HOW_TO_STEP },
	{ "--rate", "X", "learning rate (by solver and loss)", OPTION(tuning.rate, float),
	  .least = 1e-30, .most = 1e30, ALWAYS, .needs = PS_HAS_LOSS | STEPS },
	{ "--schedule", "KIND:N", "lower a network's rate over N steps: linear or inverse (constant)",
	  OPTION(schedule, schedule), ALWAYS, .needs = PS_TAKES_SCHEDULE },
	{ "--l1", "X", "penalty on the weights' sizes (by solver and loss)", OPTION(tuning.l1, float),
	  .most = 1e30, ALWAYS, .needs = PS_TAKES_L1 | PS_SAYS_HOW_TO_STEP },
	{ "--l2", "X", "penalty on their squares (by solver and loss)", OPTION(tuning.l2, float),
	  .most = 1e30, ALWAYS, .needs = PS_HAS_LOSS },
	{ "--tol", "X", "block, lbfgs: stop when the objective moves less (by solver)",
	  OPTION(tolerance, double), .most = 1, .needs = PS_NEEDS_FULLBATCH },
	{ "--no-bias", NULL, "learn no constant term", OPTION(no_bias, switch), ALWAYS,
	  .needs = PS_TAKES_NO_BIAS },
	{ "--no-scaling", NULL, "take values as they are, however large or small",
	  OPTION(no_scaling, switch), IF_GIVEN, .needs = PS_HAS_LOSS },
	{ "--passes", "N", "over the input (1 if it is large, else to convergence)",
	  COUNT(passes, 1000000) },
	{ "--validate", "INPUT", "score this after each pass, and write the best",
	  OPTION(validation, text), .agreement = PS_AGREE_ON_PRESENCE, .needs = PS_HAS_LOSS },
	{ "--patience", "N", "passes to wait for a better one (3)", COUNT(patience, 1000000),
	  IF_GIVEN, .needs = PS_NEEDS_MINIBATCH },
	{ "--batch", "N", "rows in a step (growing to 4096)", OPTION(batch, batch), .least = 1,
	  .most = 1000000, ALWAYS, .needs = STEPS },
	{ "--shuffle", NULL, "take the rows in a new order on each pass", OPTION(shuffle, switch),
	  ALWAYS, .needs = PS_HAS_LOSS | STEPS },
	{ "--no-shuffle", NULL, "keep their order, even if they are sorted by label",
	  OPTION(no_shuffle, switch), IF_GIVEN, .needs = PS_SAYS_HOW_TO_STEP },
	{ "--seed", "N", "for that order, or a sketch's hash", OPTION(seed, u64), .initial = "0",
	  ALWAYS },
	{ 0 },
};

static const struct ps_option job_rows[] = {
	{ "--cluster", "ADDR", "the manager's address ($PS_CLUSTER, or embed a shard)",
	  OPTION(cluster, text), .letter = 'c' },
	{ "--job", "NAME", "the job to join (this rank's next)", OPTION(job, text) },
	{ "--lanes", "N", "shares of the input (one for each worker)", COUNT(lanes, 4096) },
	{ "--staleness", "N|inf", "steps by which a lane may run ahead",
	  OPTION(staleness, u32_or_inf), .most = 1000000, .initial = "0" },
	{ "--filters", "none|LIST", "ways to send less (those that pay and lose nothing)",
	  OPTION(filters, filters), ALWAYS },
	{ "--threads", "N", "cores to use (this worker's share of them)",
	  COUNT(threads, PS_MAX_THREADS) },
	{ "--checkpoint", "STEPS", "save the job's state this often (never)",
	  OPTION(checkpoint_steps, u64), .least = 1, .most = UINT32_MAX },
	{ "--resume", NULL, "go on from the last checkpoint", OPTION(resume, switch) },
	{ "--state", "DIR", "where checkpoints are (the cluster's)", OPTION(state, text) },
	{ "--report", "FILE", "write the job's figures", OPTION(report, text) },
	{ "--log", "FILE", "write its figures over time", OPTION(log, text) },
	{ "--trace", "FILE", "write a timeline of its lanes, for Perfetto", OPTION(trace, text) },
	{ "--quiet", NULL, "show no progress", OPTION(quiet, switch) },
	{ 0 },
};

/* All must agree on --save-every, since any worker may become the one that saves. */
static const struct ps_option online_rows[] = {
	{ "--save-every", "SECONDS", "also write the model this often (never)",
	  OPTION(save_every, double), .least = 0.001, .most = 1e9,
	  .agreement = PS_AGREE_ON_PRESENCE, .needs = PS_NEEDS_MINIBATCH },
	{ "--admit", "N", "give a key weights once it has come in N steps (1)",
	  COUNT(bounds.admit, PS_MAX_ADMIT), IF_GIVEN },
	{ "--admit-memory", "SIZE", "for counting that, in each table (16M)",
	  OPTION(bounds.mib, mib), IF_GIVEN },
	{ "--forget", "ROWS|inf", "drop a key that so many rows have not had (inf)",
	  OPTION(bounds.forget, u64_or_inf), .least = 1, .most = PS_MAX_FORGET, IF_GIVEN },
	{ 0 },
};
/* clang-format on */

/* Return the number of groups, with one for these rows unless another model has brought it. */
static size_t
add_group(struct ps_train_options *o, size_t count, const struct ps_model_options *options)
{
	char list[PS_MODEL_LIST_SIZE];

	for (size_t g = 0; g < count; g++)
		if (o->groups[g].rows == options->rows)
			return count;
	assert(count + 2 < PS_MAX_OPTION_GROUPS && options->size <= sizeof o->own->values);
	snprintf(o->own[count].title, sizeof o->own->title, "For --model %s:",
	         ps_model_types_list(ps_model_has_options, options->rows, " and ", list));
	o->groups[count] = (struct ps_option_group){ o->own[count].title, options->rows,
		                                     .values = o->own[count].values };
	return count + 1;
}

void
ps_train_options_init(struct ps_train_options *o)
{
	const struct ps_model_type *type;
	size_t count = 0;

	memset(o, 0, sizeof *o);
	o->tuning = (struct ps_tuning){ NAN, NAN, NAN };
	o->tolerance = NAN;
	o->groups[count++] = (struct ps_option_group){ .rows = model_rows, .values = o };
	o->groups[count++] = (struct ps_option_group){ "The job:", job_rows, .values = o };
	o->groups[count++] =
	    (struct ps_option_group){ "For an endless stream (see ps-serving(7)):", online_rows,
		                      .values = o };
	for (size_t i = 0; (type = ps_model_type_at(i)); i++)
		for (size_t k = 0; k < PS_MAX_OWN_PARTS && type->options[k]; k++)
			count = add_group(o, count, type->options[k]);
	o->groups[count] = (struct ps_option_group)PS_TEXT_OPTIONS(&o->text);
}
