/* The figures of --report; formats/report.md specifies them. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "base/util.h"
#include "client/admin/control.h"
#include "io/output.h"
#include "learn/train/stages.h"
#include "wire/metrics/counters.h"

/* What cannot be found out is left out: the job has not failed. */
static void
print_shards(struct ps_client *client, FILE *out)
{
	struct ps_cluster_status status;
	struct ps_error ignored;
	uint64_t keys = 0, memory = 0;
	uint32_t remote = 0, answered_ranges = 0;

	if (ps_cluster_status(client, true, &status, &ignored) < 0)
		return;
	for (const struct ps_shard_status *shard = status.shards;
	     shard < status.shards + status.shard_count; shard++) {
		if (!shard->counters)
			continue;
		answered_ranges += shard->primary_ranges;
		keys += shard->counters->keys;
		memory += shard->counters->memory;
		remote += ps_client_is_remote(client, shard->address);
	}
	fprintf(out, "replicas\t%" PRIu32 "\nremote_shards\t%" PRIu32 "\n", status.replicas,
	        remote);
	if (answered_ranges == status.ranges)
		fprintf(out, "keys\t%" PRIu64 "\nshard_memory\t%" PRIu64 "\n", keys, memory);
	ps_cluster_status_free(&status);
}

/* getrusage would give the peak of whatever program started this one, if that was higher. */
static void
print_peak_memory(FILE *out)
{
	static const char label[] = "VmHWM:";
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];

	if (!status)
		return;
	while (fgets(line, sizeof line, status))
		if (strncmp(line, label, sizeof label - 1) == 0)
			fprintf(out, "worker_memory\t%llu\n",
			        strtoull(line + sizeof label - 1, NULL, 10) * 1024);
	fclose(status);
}

static void
print_figures(const struct ps_trainer *t, const struct ps_job_summary *summary, FILE *out)
{
	const struct ps_job_info *job = ps_job_info(t->client);
	const struct ps_convergence *last = &summary->convergence;
	const struct ps_cursor *total = &summary->total;
	const double *sum = job->totals;

	fprintf(out, "rows\t%" PRIu64 "\nseconds\t%.6f\nloss\t%.9g\n", total->rows,
	        summary->seconds,
	        summary->has_convergence ? last->loss : ps_ratio(total->loss, total->weight));
	fprintf(out, "bytes_pushed\t%.0f\nbytes_pulled\t%.0f\n", sum[PS_FIGURE_BYTES_PUSHED],
	        sum[PS_FIGURE_BYTES_PULLED]);
	fprintf(out, "wait_fraction\t%.6f\nmax_staleness\t%.0f\nsteps\t%.0f\n",
	        ps_ratio(sum[PS_FIGURE_WAIT_SECONDS], sum[PS_FIGURE_SECONDS]),
	        sum[PS_FIGURE_MAX_STALENESS], (double)total->run_steps);
	fprintf(out, "passes\t%u\nlanes\t%u\nworkers\t%u\nshards\t%u\n", summary->passes,
	        job->lanes, job->workers, job->shards);
	if (summary->has_convergence)
		fprintf(out, "objective\t%.12g\nnonzeros\t%.0f\nconverged\t%d\nset_aside\t%.6f\n",
		        last->objective, last->nonzeros, last->converged != 0, last->set_aside);
	if (t->model.config.type->report)
		t->model.config.type->report(t, summary, out);
	if (t->options->validation)
		fprintf(out, "validation_loss\t%.9g\nbest_pass\t%u\n", summary->validation_loss,
		        summary->best_pass);
	for (const struct ps_filter_entry *f = ps_filter_table;
	     f < ps_filter_table + PS_FILTER_COUNT; f++)
		fprintf(out, "saved_by_%s\t%.0f\n", f->name, sum[f->figure]);
}

void
ps_trainer_note_doubling(struct ps_trainer *t)
{
	if (t->rows == 0 || t->rows < 2 * t->doublings[1].rows)
		return;
	t->doublings[0] = t->doublings[1];
	t->doublings[1] = (struct ps_rows_at){ t->rows, ps_trainer_seconds(t) };
}

/* The other workers are taken to have been as far through their rows as this one. */
static void
print_early_part(const struct ps_trainer *t, const struct ps_job_summary *summary, FILE *out)
{
	const struct ps_rows_at *early = &t->doublings[0];

	if (early->rows > 0)
		fprintf(out, "early_rows\t%.0f\nearly_seconds\t%.6f\n",
		        (double)summary->total.rows * (double)early->rows / (double)t->rows,
		        early->seconds);
}

static void
print_batch(const struct ps_trainer *t, const struct ps_job_summary *summary, FILE *out)
{
	uint64_t lane_rows = summary->total.rows / PS_MAX(ps_job_info(t->client)->lanes, 1);

	fprintf(out, "batch\t%" PRIu32 "\ngrowing_batch\t%d\n",
	        t->batch_grows ? ps_growing_batch(0, lane_rows) : t->options->batch,
	        t->batch_grows);
}

int
ps_trainer_write_report(const struct ps_trainer *t, const struct ps_job_summary *summary,
                        struct ps_error *err)
{
	char text[4096] = "";
	FILE *out = fmemopen(text, sizeof text - 1, "w");

	if (!out)
		return ps_fail_memory(err);
	print_figures(t, summary, out);
	/* What ps-plan needs to carry the figures over to another size. */
	fprintf(out, "setup_seconds\t%.6f\n", t->setup_seconds);
	print_early_part(t, summary, out);
	fprintf(out, "save_seconds\t%.6f\nsave_bytes\t%.0f\n", summary->save_seconds,
	        summary->save_bytes);
	print_batch(t, summary, out);
	fprintf(out, "resumed\t%d\nfitted\t%d\n", t->options->resume,
	        t->model.config.job.is_fitted);
	print_shards(t->client, out);
	print_peak_memory(out);
	fprintf(out, "cores\t%u\nversion\t1\n", ps_usable_cores());
	fclose(out);
	return ps_file_replace(t->options->report, text, strlen(text), true, err);
}
