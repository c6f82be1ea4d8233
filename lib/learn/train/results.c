/* What a job shows and leaves: its progress, its model and its report. */
#include <inttypes.h>
#include <stdio.h>

#include "base/time.h"
#include "base/util.h"
#include "client/kv/saver.h"
#include "io/output.h"
#include "learn/footprint.h"
#include "learn/fullbatch/allreduce.h"
#include "learn/step/validation.h"

/* What a stage of the job took. */
struct cost {
	double seconds, bytes;
};

static double
ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

struct ps_progress
ps_trainer_progress(const struct ps_trainer *t)
{
	const struct ps_job_info *job = ps_job_info(t->client);
	double seconds = (double)(ps_now_us() - t->started_us) / PS_SECOND;
	double fraction = ratio(job->totals[PS_FIGURE_LANES_DONE], job->lanes);

	return (struct ps_progress){
		.notes = &t->blueprint.notes,
		.schema = t->blueprint.notes.schema.size ? ps_inputs_schema(t->inputs) : NULL,
		.rows = (uint64_t)job->totals[PS_FIGURE_ROWS],
		.loss = job->totals[PS_FIGURE_LOSS],
		.weight = job->totals[PS_FIGURE_WEIGHT],
		.seconds = seconds,
		.penalty = t->penalty,
		.rows_per_second = ratio(job->totals[PS_FIGURE_ROWS], seconds),
		.fraction = ps_inputs_is_pipe(t->inputs) ? -1 : PS_MIN(fraction, 1),
	};
}

static bool
is_last_outdated(struct ps_client *client)
{
	return ps_job_is_superseded(client, true);
}

static bool
is_interim_outdated(struct ps_client *client)
{
	return ps_job_is_superseded(client, false);
}

int
ps_trainer_write_model(struct ps_trainer *t, bool is_last, struct ps_error *err)
{
	const char *names[PS_MOST_TABLES];
	struct ps_save_request request = {
		.path = t->options->output,
		.model_config = ps_buffer_bytes(&t->notes),
		.tables = names,
		.table_count = t->blueprint.table_count,
		.sources = t->writes_best ? t->best_tables : NULL,
		.finite_only = true,
		.is_outdated = is_last ? is_last_outdated : is_interim_outdated,
	};

	for (size_t i = 0; i < request.table_count; i++)
		names[i] = t->blueprint.shapes[i].name;
	return ps_saver_save(t->client, &request, err);
}

static int
write_last_model(struct ps_trainer *t, struct cost *cost, struct ps_error *err)
{
	int64_t started_us = ps_now_us();
	double bytes_before = ps_job_own_bytes(t->client);
	int result = ps_trainer_write_model(t, true, err);

	if (result != 0)
		return result < 0 ? -1 : ps_fail(err, "the job has gone on without this worker");
	cost->seconds = (double)(ps_now_us() - started_us) / PS_SECOND;
	cost->bytes = ps_job_own_bytes(t->client) - bytes_before;
	return 0;
}

static void
print_figures(FILE *out, const struct ps_trainer *t, const struct ps_progress *end,
              const struct ps_summary *summary)
{
	const struct ps_job_info *job = ps_job_info(t->client);
	const struct ps_verdict *verdict = end->verdict;
	const double *sum = job->totals;

	fprintf(out, "rows\t%" PRIu64 "\nseconds\t%.6f\nloss\t%.9g\n", end->rows, end->seconds,
	        verdict ? verdict->loss : ratio(end->loss, end->weight));
	fprintf(out, "bytes_pushed\t%.0f\nbytes_pulled\t%.0f\n", sum[PS_FIGURE_BYTES_PUSHED],
	        sum[PS_FIGURE_BYTES_PULLED]);
	fprintf(out, "wait_fraction\t%.6f\nmax_staleness\t%.0f\nsteps\t%.0f\n",
	        ratio(sum[PS_FIGURE_WAIT_SECONDS], sum[PS_FIGURE_SECONDS]),
	        sum[PS_FIGURE_MAX_STALENESS], (double)summary->steps);
	fprintf(out, "passes\t%u\nlanes\t%u\nworkers\t%u\nshards\t%u\n", summary->passes,
	        job->lanes, job->workers, job->shards);
	if (verdict)
		fprintf(out, "objective\t%.12g\nnonzeros\t%.0f\nconverged\t%d\nset_aside\t%.6f\n",
		        verdict->objective, verdict->nonzeros, verdict->converged != 0,
		        verdict->set_aside);
	if (end->notes->lda.topics)
		fprintf(out, "tokens\t%.0f\nlog_likelihood\t%.12g\n", end->weight, -end->loss);
	if (t->tutor)
		fprintf(out, "mean_distance\t%.6g\n",
		        ratio(sum[PS_FIGURE_PROBE_DISTANCE], sum[PS_FIGURE_PROBES]));
	if (t->options->validation)
		fprintf(out, "validation_loss\t%.9g\nbest_pass\t%u\n", summary->validation_loss,
		        summary->best_pass);
	for (const struct ps_filter_entry *f = ps_filter_table;
	     f < ps_filter_table + PS_FILTER_COUNT; f++)
		fprintf(out, "saved_by_%s\t%.0f\n", f->name, sum[f->figure]);
}

/* What ps-plan needs to carry the figures over to another size. */
static void
print_circumstances(FILE *out, const struct ps_trainer *t, const struct cost *saving)
{
	fprintf(out, "save_seconds\t%.6f\nsave_bytes\t%.0f\n", saving->seconds, saving->bytes);
	fprintf(out, "growing_batch\t%d\nresumed\t%d\n", t->batch_grows, t->options->resume);
	fprintf(out, "fitted\t%d\n", t->blueprint.notes.job.is_fitted);
	ps_footprint_print(t->client, out);
	fputs("version\t1\n", out);
}

static int
write_report(const struct ps_trainer *t, const struct ps_progress *end,
             const struct ps_summary *summary, const struct cost *saving, struct ps_error *err)
{
	char text[4096] = "";
	FILE *out = fmemopen(text, sizeof text - 1, "w");

	if (!out)
		return ps_fail_memory(err);
	print_figures(out, t, end, summary);
	print_circumstances(out, t, saving);
	fclose(out);
	return ps_file_replace(t->options->report, text, strlen(text), true, err);
}

void
ps_trainer_tell_verdict(const struct ps_trainer *t, const struct ps_verdict *verdict)
{
	struct ps_progress progress = ps_trainer_progress(t);

	progress.verdict = verdict;
	if (t->hooks->progress)
		t->hooks->progress(t->hooks->context, &progress);
}

static int
conclude(struct ps_trainer *t, const struct ps_cursor *total, const struct ps_summary *summary,
         const struct ps_verdict *verdict, const struct cost *saving, struct ps_error *err)
{
	struct ps_progress end = ps_trainer_progress(t);

	end.rows = total->rows;
	end.loss = total->loss;
	end.weight = total->weight;
	end.final = true;
	end.best_pass = summary->best_pass;
	end.verdict = verdict;
	if (t->options->report && write_report(t, &end, summary, saving, err) < 0)
		return -1;
	if (t->hooks->progress && ps_job_info(t->client)->leader)
		t->hooks->progress(t->hooks->context, &end);
	return 0;
}

int
ps_trainer_write(struct ps_trainer *t, const struct ps_cursor *total, struct ps_error *err)
{
	bool sketch = ps_notes_are_sketch(&t->blueprint.notes);
	struct ps_summary summary = { .passes = t->passes, .steps = total->run_steps };
	bool has_verdict = ps_notes_method(&t->blueprint.notes);
	struct ps_global_step ledger = { 0 };
	struct ps_verdict verdict;
	struct cost saving = { 0 };
	struct ps_cursor sum = *total;

	if (total->rows == 0)
		return ps_trainer_fail_empty(t, err);
	if (t->blueprint.notes.lda.topics && ps_lda_conclude(t, &sum, err) < 0)
		return -1;
	if (sketch && ps_sketch_check_total(t, total->weight, err) < 0)
		return -1;
	if (!sketch && total->weight == 0)
		return ps_fail(err, "%s: every row has weight 0", ps_inputs_name(t->inputs));
	if ((has_verdict && ps_allreduce_last_verdict(t->client, &verdict, err) < 0) ||
	    (t->ledger && ps_global_step_sum_up(t, &ledger, &summary, err) < 0))
		return -1;
	if (has_verdict)
		summary.passes = (uint32_t)verdict.passes;
	/* A validation that fails must leave the old model. */
	if (t->options->validation && (ps_validation_conclude(t, &ledger, &summary, err) < 0 ||
	                               ps_validation_restore(t, err) < 0))
		return -1;
	if (t->options->output && write_last_model(t, &saving, err) < 0)
		return -1;
	return conclude(t, &sum, &summary, has_verdict ? &verdict : NULL, &saving, err);
}
