/* Writing the model, and ending the job. */
#include "base/time.h"
#include "client/kv/saver.h"
#include "learn/train/stages.h"

static bool
is_last_outdated(struct ps_client *client)
{
	return ps_job_is_superseded(client, true);
}

static bool
is_periodic_outdated(struct ps_client *client)
{
	return ps_job_is_superseded(client, false);
}

int
ps_trainer_write_model(struct ps_trainer *t, bool is_last, struct ps_error *err)
{
	const char *names[PS_MAX_TABLES];
	struct ps_save_request request = {
		.path = t->options->output,
		.model_config = ps_buffer_bytes(&t->encoded_config),
		.tables = names,
		.table_count = t->model.table_count,
		.sources = t->writes_best ? t->best_tables : NULL,
		.finite_only = true,
		.is_outdated = is_last ? is_last_outdated : is_periodic_outdated,
	};

	for (size_t i = 0; i < request.table_count; i++)
		names[i] = t->model.shapes[i].name;
	return ps_saver_save(t->client, &request, err);
}

static int
write_last_model(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err)
{
	int64_t started_us = ps_now_us();
	double bytes_before = ps_job_own_bytes(t->client);
	int result = ps_trainer_write_model(t, true, err);

	if (result != 0)
		return result < 0 ? -1 : ps_fail(err, "the job has gone on without this worker");
	summary->save_seconds = (double)(ps_now_us() - started_us) / PS_SECOND;
	summary->save_bytes = ps_job_own_bytes(t->client) - bytes_before;
	return 0;
}

int
ps_trainer_write_results(struct ps_trainer *t, const struct ps_cursor *total, struct ps_error *err)
{
	struct ps_job_summary summary = { *total, .passes = t->passes };
	struct ps_progress end;

	if (total->rows == 0)
		return ps_trainer_fail_empty(t, err);
	if (t->model.config.loss && total->weight == 0)
		return ps_fail(err, "%s: %s", ps_inputs_name(t->inputs),
		               ps_loss_is_ranking(t->model.config.loss)
		                   ? "no row has a user, an item, and a count and weight above 0"
		                   : "every row has weight 0");
	/* A validation that fails must leave the old model. */
	if (t->algorithm->conclude(t, &summary, err) < 0 ||
	    (t->options->output && write_last_model(t, &summary, err) < 0))
		return -1;
	end = ps_trainer_progress(t);
	summary.seconds = end.seconds;
	end.rows = summary.total.rows;
	end.loss = summary.total.loss;
	end.weight = summary.total.weight;
	end.final = true;
	end.best_pass = summary.best_pass;
	end.convergence = summary.has_convergence ? &summary.convergence : NULL;
	if (t->options->report && ps_trainer_write_report(t, &summary, err) < 0)
		return -1;
	if (t->hooks->progress && ps_job_info(t->client)->leader)
		t->hooks->progress(t->hooks->context, &end);
	return 0;
}
