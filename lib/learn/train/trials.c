/* Choosing the passes, or a model's own setting, for small inputs: the leader trains a model of its
 * own on nine rows in ten, and scores it on the rest. */
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "client/embedded.h"
#include "data/record/frames.h"
#include "data/record/localize.h"
#include "learn/train/stages.h"

enum {
	HELD_OUT = 10, /* one row in so many */
	MIN_ROWS = 5 * HELD_OUT,
	MAX_LANES = 8,
	MIN_PASSES = 4,
	MAX_PASSES = 200,
	CANDIDATE_PASSES = 8,
	PATIENCE_ROWS = 8192, /* learned from without a gain, before the trial stops */
	MIN_PATIENCE = 2,
	MAX_PATIENCE = 20,
	PATH_SIZE = 40
};

#define BUDGET 1e8 /* entries over all passes */

struct trial {
	struct ps_trainer *trainer;
	int files[2]; /* in memory: the rows to learn from, and those held out */
	char paths[2][PATH_SIZE], *input;
	struct ps_train_options options;
	struct ps_block_buffer packed;
	struct ps_sparse rows;
	struct ps_buffer scratch;
	char candidate[PS_CANDIDATE_SIZE]; /* of the model's, that is being tried; or empty */
	double best;
	uint32_t best_passes;
	bool has_failed; /* the job itself */
	struct ps_error failure;
};

static int
write_blocks(struct trial *trial, bool held_out, struct ps_output *out, struct ps_error *err)
{
	const struct ps_sparse *all = &trial->trainer->sample;
	struct ps_sparse *rows = &trial->rows;
	uint64_t written = 0;

	for (size_t row = 0; row < all->rows; row++) {
		if ((row % HELD_OUT == 0) == held_out &&
		    ps_sparse_copy_row(rows, all, row, err) < 0)
			return -1;
		if (rows->rows == 0 || (rows->rows < PS_BLOCK_ROWS && row + 1 < all->rows))
			continue;
		if (ps_localize_block(&trial->packed, rows, &trial->scratch, err) < 0 ||
		    ps_frames_write_block(out, written, &trial->packed, err) < 0)
			return -1;
		written += rows->rows;
		ps_sparse_clear(rows);
	}
	return ps_frames_write_end(out, written, err);
}

/* An input named /dev/fd/N would be read as a pipe. */
static int
write_records(struct trial *trial, bool held_out, struct ps_error *err)
{
	struct ps_bytes schema = ps_inputs_encoded_schema(trial->trainer->inputs);
	int file = trial->files[held_out] = memfd_create("rows", MFD_CLOEXEC);
	char *path = trial->paths[held_out];
	struct ps_output *out = NULL;
	bool failed;

	if (file < 0)
		return ps_fail_errno(err, "cannot hold rows out");
	snprintf(path, PATH_SIZE, "/dev/fd/%d", file);
	failed =
	    ps_output_open(&out, path, err) < 0 ||
	    ps_frames_write_header(out, (struct ps_stream_header){ .schema = schema }, err) < 0 ||
	    write_blocks(trial, held_out, out, err) < 0 || ps_output_commit(out, err) < 0;
	ps_output_free(out);
	snprintf(path, PATH_SIZE, "/proc/thread-self/fd/%d", file);
	return failed ? -1 : 0;
}

static void
record_pass(void *context, uint64_t passes, const struct ps_figures *figures)
{
	struct trial *trial = context;

	if (ps_validation_loss(figures) < trial->best) {
		trial->best = ps_validation_loss(figures);
		trial->best_passes = (uint32_t)passes;
	}
}

static bool
job_has_failed(void *context)
{
	struct trial *trial = context;

	trial->has_failed = ps_job_check(trial->trainer->client, &trial->failure) < 0;
	return trial->has_failed;
}

/* The model's options stay, and those of the job go. */
static void
set_options(struct trial *trial)
{
	const struct ps_trainer *t = trial->trainer;
	struct ps_train_options *o = &trial->options;
	double passes = BUDGET / (double)(t->sample.entries + t->sample.rows) /
	                sqrt(ps_config_outputs(&t->model.config));

	*o = *t->options;
	o->loss = t->model.config.loss;
	if (!ps_loss_is_ranking(o->loss))
		o->classes = t->model.config.classes;
	o->passes = (uint32_t)fmin(fmax(passes, MIN_PASSES), MAX_PASSES);
	o->has_default_passes = o->is_automatic = o->resume = false;
	o->lanes = PS_MIN(ps_job_info(t->client)->lanes, MAX_LANES);
	o->validation = trial->paths[true];
	o->patience = PS_MIN(MIN_PATIENCE + PATIENCE_ROWS / t->sample.rows, MAX_PATIENCE);
	o->job = o->state = o->output = o->report = o->log = o->trace = o->text.label_file = NULL;
	o->checkpoint_steps = 0;
	o->save_every = 0;
	trial->input = trial->paths[false];
	o->inputs = &trial->input;
	o->input_count = 1;
	o->skipped = NULL;
}

/* Train once, and note the best pass. */
static int
run(struct trial *trial, struct ps_error *err)
{
	const struct ps_train_hooks hooks = { .stop_wanted = job_has_failed,
		                              .validated = record_pass,
		                              .context = trial };
	struct ps_trainer t = { .options = &trial->options, .hooks = &hooks };
	int status;

	if (ps_embedded_open(&t.client, err) < 0)
		return -1;
	if ((status = ps_trainer_prepare(&t, err)) == 0 && trial->candidate[0])
		memcpy(t.model.config.own, trial->trainer->model.config.own, PS_OWN_CONFIG_SIZE);
	/* Whatever stops the trial will stop the job too, which can say at which row. */
	(void)ps_trainer_run(&t, status, err);
	ps_disconnect(t.client);
	if (trial->has_failed)
		*err = trial->failure;
	return trial->has_failed ? -1 : 0;
}

static int
choose_passes(struct trial *trial, struct ps_error *err)
{
	int status = run(trial, err);

	trial->trainer->model.config.job.passes = trial->best_passes;
	return status;
}

static bool
set_candidate(struct trial *trial, size_t index)
{
	const struct ps_model_type *type = trial->trainer->model.config.type;

	return type->set_candidate && type->set_candidate(trial->trainer, index, trial->candidate);
}

/* They come in order, so the search ends with the first that is no better. */
static int
choose_candidate(struct trial *trial, struct ps_error *err)
{
	const struct ps_train_hooks *hooks = trial->trainer->hooks;
	char line[96];
	size_t best = 0;

	trial->options.passes = PS_MIN(trial->trainer->options->passes, CANDIDATE_PASSES);
	for (size_t i = 0; i <= best + 1 && set_candidate(trial, i); i++) {
		double before = trial->best;

		if (run(trial, err) < 0)
			return -1;
		best = trial->best < before ? i : best;
	}
	set_candidate(trial, best);
	snprintf(line, sizeof line, "%s did best on held-out rows", trial->candidate);
	if (hooks->remark && isfinite(trial->best))
		hooks->remark(hooks->context, line);
	return 0;
}

int
ps_trainer_run_trials(struct ps_trainer *t, struct ps_error *err)
{
	struct trial trial = { t, .files = { -1, -1 }, .best = INFINITY };
	bool has_candidates = !ps_inputs_are_followed(t->inputs) && set_candidate(&trial, 0),
	     failed;

	if (t->sample.rows < MIN_ROWS ||
	    !(has_candidates || (t->options->is_automatic && !t->options->validation)))
		return 0;
	set_options(&trial);
	failed = write_records(&trial, false, err) < 0 || write_records(&trial, true, err) < 0 ||
	         (has_candidates ? choose_candidate : choose_passes)(&trial, err) < 0;
	for (size_t i = 0; i < PS_COUNT(trial.files); i++)
		if (trial.files[i] >= 0)
			close(trial.files[i]);
	ps_buffer_free(&trial.packed.bytes);
	ps_sparse_free(&trial.rows);
	ps_buffer_free(&trial.scratch);
	return failed ? -1 : 0;
}
