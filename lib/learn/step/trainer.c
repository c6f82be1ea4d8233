#include "learn/step/trainer.h"

#include "base/thread.h"
#include "base/time.h"
#include "base/util.h"
#include "client/kv/tables.h"
#include "learn/step/lane.h"

unsigned
ps_trainer_cores(const struct ps_trainer *t)
{
	return t->options->threads ? t->options->threads : ps_default_threads();
}

int
ps_trainer_gather(struct ps_trainer *t, struct ps_buffer *mine, struct ps_bytes *all,
                  struct ps_error *err)
{
	int status = mine->failed ? ps_fail_memory(err)
	                          : ps_job_gather(t->client, ps_buffer_bytes(mine), all, err);

	ps_buffer_free(mine);
	return status;
}

int
ps_trainer_barrier(struct ps_trainer *t, struct ps_error *err)
{
	struct ps_bytes all;

	return ps_job_gather(t->client, ps_bytes_of(NULL, 0), &all, err);
}

int
ps_stage_work_table(struct ps_client *client, const char *name, size_t width, const char *rule,
                    struct ps_error *err)
{
	struct ps_table_spec spec;

	if (ps_spec_parse(&spec, name, (uint32_t)width, rule, err) < 0)
		return -1;
	return ps_table_stage(client, &spec, true, err);
}

int
ps_trainer_pull_row(const struct ps_trainer *t, int table, uint64_t key, void *row,
                    struct ps_error *err)
{
	return ps_wait(t->client, ps_pull(t->client, table, &key, 1, row, err), err);
}

int
ps_trainer_fail_at_row(const struct ps_trainer *t, const struct ps_batch *batch, uint32_t row,
                       const char *advice, struct ps_error *err)
{
	if (row >= batch->block.rows)
		return -1;
	if (advice)
		ps_fail(err, "%s; %s", err->text, advice);
	return ps_inputs_fail_at(t->inputs, &batch->origins[row], err);
}

int
ps_trainer_set_targets(const struct ps_trainer *t, const struct ps_batch *batch,
                       struct ps_workspace *work, struct ps_error *err)
{
	const char *advice = t->options->init ? "train afresh, and list them all with --classes"
	                                      : "list them all with --classes";
	struct ps_error ignored;

	if (ps_workspace_set_targets(work, err) == 0)
		return 0;
	if (t->model.config.classes.count < 2 ||
	    ps_require_label(ps_block_label(&batch->block, work->bad_row), &ignored) < 0)
		advice = NULL;
	return ps_trainer_fail_at_row(t, batch, work->bad_row, advice, err);
}

double
ps_trainer_seconds(const struct ps_trainer *t)
{
	return (double)(ps_now_us() - t->started_us) / PS_SECOND;
}

struct ps_progress
ps_trainer_progress(const struct ps_trainer *t)
{
	const struct ps_job_info *job = ps_job_info(t->client);
	double seconds = ps_trainer_seconds(t);
	double fraction = ps_ratio(job->totals[PS_FIGURE_LANES_DONE], job->lanes);

	return (struct ps_progress){
		.config = &t->model.config,
		.format = &t->algorithm->format,
		.schema = t->model.config.schema.size ? ps_inputs_schema(t->inputs) : NULL,
		.rows = (uint64_t)job->totals[PS_FIGURE_ROWS],
		.loss = job->totals[PS_FIGURE_LOSS],
		.weight = job->totals[PS_FIGURE_WEIGHT],
		.seconds = seconds,
		.penalty = t->penalty,
		.rows_per_second = ps_ratio(job->totals[PS_FIGURE_ROWS], seconds),
		.fraction = ps_inputs_is_pipe(t->inputs) ? -1 : PS_MIN(fraction, 1),
	};
}

void
ps_trainer_show(const struct ps_trainer *t, const struct ps_convergence *convergence)
{
	struct ps_progress progress;

	if (!t->hooks->progress)
		return;
	progress = ps_trainer_progress(t);
	progress.convergence = convergence;
	t->hooks->progress(t->hooks->context, &progress);
}

void
ps_introduce_solver(const struct ps_progress *now, ps_notice *notice)
{
	const struct ps_model_config *config = now->config;
	char classes[32] = "", rate[32] = "";

	if (config->classes.count > 1)
		snprintf(classes, sizeof classes, ", %u classes", config->classes.count);
	if (config->job.is_fitted && now->penalty > 0) {
		notice("%s model, %s loss%s; learned to convergence with l2 %g", config->type->name,
		       config->loss->name, classes, now->penalty);
		return;
	}
	if (config->job.is_grouped && !ps_loss_is_ranking(config->loss))
		notice("the rows are grouped by label, so they are shuffled");
	if (config->job.passes)
		notice("%u pass%s did best on held-out rows", config->job.passes,
		       config->job.passes == 1 ? "" : "es");
	if (!ps_config_is_fullbatch(config))
		snprintf(rate, sizeof rate, "rate %g, ", config->tuning.rate);
	notice("%s model, %s loss%s; %s with %sl1 %g, l2 %g", config->type->name,
	       config->loss->name, classes, config->solver->name, rate, config->tuning.l1,
	       config->tuning.l2);
}
