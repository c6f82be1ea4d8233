/* All that comes before set-up: checks, and the request to join. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/time.h"
#include "client/kv/tables.h"
#include "io/output.h"
#include "io/source.h"
#include "learn/step/validation.h"
#include "learn/train/stages.h"

/* When a pipe is followed: the longest waits for the rows of set-up, and for a batch to fill. */
#define SET_UP_PATIENCE_US PS_SECOND
#define BATCH_PATIENCE_US (100 * PS_MILLISECOND)

/* Whether a pipe's rows are learned from as they come.  Where one model is written at the end,
 * nobody waits for that, and the model must not depend on when rows came. */
static bool
follows(const struct ps_train_options *o)
{
	return (o->save_every || !o->output) && o->passes == 1 && !o->shuffle &&
	       !ps_solver_is_fullbatch(o->solver);
}

static int
check_writable(const struct ps_inputs *inputs, const char *path, struct ps_error *err)
{
	return ps_inputs_refuse_output(inputs, path, err) < 0 ? -1 : ps_output_check(path, err);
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
	char *settings = ps_options_settings(o);
	struct ps_job_request request = {
		.name = o->job,
		.settings = settings,
		.inputs = ps_inputs_fingerprint(t->inputs),
		.outputs = outputs_number(o),
		.is_private = ps_inputs_is_pipe(t->inputs),
		.lanes = o->lanes,
		.passes = o->passes,
		/* Such a solver's steps are always summed; it applies the staleness itself. */
		.staleness = ps_solver_is_fullbatch(o->solver) ? 0 : o->staleness,
		.whole_data = ps_solver_is_fullbatch(o->solver),
		.filters = o->filters,
		.checkpoint_steps = o->checkpoint_steps,
		.resume = o->resume,
		.writes_model = o->output != NULL,
		.saves_model = o->save_every != 0,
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
	if (follows(o))
		ps_inputs_follow(t->inputs, SET_UP_PATIENCE_US, BATCH_PATIENCE_US);
	/* There is more to lose by a pause where the rows may turn out to be few. */
	ps_inputs_limit_pause(t->inputs, o->is_automatic && !o->checkpoint_steps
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
