/* All that comes before set-up: checks, and the request to join. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/number.h"
#include "base/time.h"
#include "client/kv/tables.h"
#include "io/output.h"
#include "io/source.h"
#include "learn/step/validation.h"

static int
check_writable(const struct ps_inputs *inputs, const char *path, struct ps_error *err)
{
	return ps_inputs_refuse_output(inputs, path, err) < 0 ? -1 : ps_output_check(path, err);
}

static void
print_number(FILE *out, const char *option, float value)
{
	char text[PS_NUMBER_SIZE] = "default";

	if (!isnan(value))
		ps_format_float(text, value);
	fprintf(out, "%s %s\n", option, text);
}

static void
print_classes(FILE *out, const struct ps_classes *classes)
{
	char text[PS_CLASSES_TEXT];

	fprintf(out, "--classes %s", classes->count ? ps_classes_text(classes, text) : "default");
	if (classes->count && strstr(text, "..."))
		fprintf(out, " (%016" PRIx64 ")", ps_classes_hash(classes));
	fputc('\n', out);
}

static bool
is_whole_data(const struct ps_train_options *o)
{
	return o->solver && o->solver->method;
}

static void
print_whole_data_settings(FILE *out, const struct ps_train_options *o)
{
	bool kkt = !o->filters || (o->filters & (PS_FILTER_DEFAULT | PS_FILTER_KKT));

	print_number(out, "--tol", (float)o->tolerance);
	fprintf(out, "--staleness %" PRIu32 "\n", o->staleness);
	fprintf(out, "--filters %s kkt\n", kkt ? "with" : "without");
}

/* Every option that changes the result, but for those that the request has by name. */
static void
print_settings(FILE *out, const struct ps_train_options *o)
{
	const char *model = o->init ? "default" : "linear", *solver = o->init ? "default" : "ftrl";

	if (!o->init && o->learner && o->learner->is_network)
		solver = "adam";
	fprintf(out, "--model %s\n", o->learner ? o->learner->name : model);
	fprintf(out, "--loss %s\n", o->loss ? o->loss->name : "default");
	print_classes(out, &o->classes);
	fprintf(out, "--solver %s\n", o->solver ? o->solver->name : solver);
	print_number(out, "--rate", o->tuning.rate);
	print_number(out, "--l1", o->tuning.l1);
	print_number(out, "--l2", o->tuning.l2);
	fprintf(out, "--no-bias %s\n", o->no_bias ? "on" : "off");
	print_number(out, "--batch", o->batch ? (float)o->batch : NAN);
	fprintf(out, "--shuffle %s\n", o->shuffle ? "on" : "off");
	fprintf(out, "--seed %" PRIu64 "\n", o->seed);
	fprintf(out, "--init %s\n", o->init ? ps_path_name(o->init) : "none");
	ps_endless_print(&o->endless, out);
	ps_text_print(&o->text, out);
	ps_lda_print(o, out);
	if (o->width || o->depth || o->learner == &ps_sketch_model)
		fprintf(out, "--width %u\n--depth %u\n", o->width ? o->width : PS_SKETCH_WIDTH,
		        o->depth ? o->depth : PS_SKETCH_DEPTH);
	ps_factoring_print(&o->factoring, out);
	ps_plan_print(&o->plan, out);
	if (o->validation)
		fputs("--validate on\n", out); /* the inventory says on which rows */
	if (o->patience)
		fprintf(out, "--patience %" PRIu32 "\n", o->patience);
	if (o->no_scaling)
		fputs("--no-scaling on\n", out);
	if (o->filters & PS_FILTERS_LOSSY)
		fprintf(out, "--filters lossy (%#x)\n", o->filters & PS_FILTERS_LOSSY);
	if (is_whole_data(o))
		print_whole_data_settings(out, o);
}

/* The caller frees it; NULL when memory runs out. */
static char *
settings_text(const struct ps_train_options *o)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	bool failed;

	if (!out)
		return NULL;
	print_settings(out, o);
	failed = ferror(out);
	if (fclose(out) == 0 && !failed)
		return text;
	free(text);
	return NULL;
}

static uint64_t
outputs_number(const struct ps_train_options *o)
{
	uint64_t number = o->output ? ps_hash(o->output, strlen(o->output), 1) : 0;

	return o->report ? ps_hash(o->report, strlen(o->report), number) : number;
}

static int
request_place(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	char *settings = settings_text(o);
	struct ps_job_request request = {
		.name = o->job,
		.settings = settings,
		.inputs = ps_inputs_fingerprint(t->inputs),
		.outputs = outputs_number(o),
		.is_private = ps_inputs_is_pipe(t->inputs),
		.lanes = o->lanes,
		.passes = o->passes,
		/* Such a solver's steps are always summed; its delay is its own affair. */
		.staleness = is_whole_data(o) ? 0 : o->staleness,
		.whole_data = is_whole_data(o),
		.filters = o->filters,
		.checkpoint_steps = o->checkpoint_steps,
		.resume = o->resume,
		.writes_model = o->output != NULL,
		.saves_model = o->endless.save_every_us != 0,
		.state = o->state,
	};
	int status = settings ? ps_job_join(t->client, &request, err) : ps_fail_memory(err);

	free(settings);
	t->started_us = ps_now_us();
	return status < 0 ? -1 : 0;
}

static bool
reads_null_device(const struct ps_train_options *o)
{
	struct stat input, null;

	return (o->input_count == 0 || (o->input_count == 1 && strcmp(o->inputs[0], "-") == 0)) &&
	       fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &null) == 0 &&
	       S_ISCHR(input.st_mode) && input.st_rdev == null.st_rdev;
}

int
ps_trainer_join(struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	bool alone = ps_client_embedded(t->client);

	if (alone && !o->state && (o->checkpoint_steps || o->resume))
		return ps_fail_usage(err, "%s needs --state DIR",
		                     o->resume ? "--resume" : "--checkpoint");
	if (!alone && reads_null_device(o))
		return ps_fail(err,
		               "a worker has no standard input, which ps-run gives only to rank "
		               "0; name a file, or give each worker a pipe of its own");
	if (ps_path_require_local("--state", o->state, err) < 0 ||
	    ps_inputs_open(&t->inputs, o->inputs, o->input_count, &o->text, err) < 0)
		return -1;
	if (ps_endless_follows(o))
		ps_inputs_follow(t->inputs, PS_SET_UP_PATIENCE_US, PS_BATCH_PATIENCE_US);
	/* There is more to lose by a pause where the rows may turn out to be few. */
	ps_inputs_limit_pause(t->inputs, ps_train_is_automatic(o) && !o->checkpoint_steps
	                                     ? PS_LONG_PAUSE_US
	                                     : PS_SHORT_PAUSE_US);
	if (alone && o->lanes > 1 && ps_inputs_is_pipe(t->inputs))
		return ps_fail_usage(
		    err, "--lanes %u: a pipe is one lane; ps-partition can split it", o->lanes);
	if (check_writable(t->inputs, o->output, err) < 0 ||
	    check_writable(t->inputs, o->report, err) < 0 ||
	    check_writable(t->inputs, o->log, err) < 0 ||
	    check_writable(t->inputs, o->trace, err) < 0 || ps_validation_check(t, err) < 0)
		return -1;
	if (o->log || o->trace)
		ps_job_record(t->client, o->trace != NULL);
	return request_place(t, err);
}
