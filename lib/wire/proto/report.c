#include "wire/proto/report.h"

#include "base/util.h"

void
ps_checkpoint_piece_put(struct ps_buffer *out, const struct ps_piece *piece)
{
	ps_put_u64(out, piece->serial);
	ps_put_u32(out, piece->epoch);
	ps_put_u64(out, piece->steps);
	ps_put_u64(out, piece->size);
	ps_put_u64(out, piece->hash);
}

void
ps_checkpoint_piece_get(struct ps_bytes *in, struct ps_piece *piece)
{
	piece->serial = ps_get_u64(in);
	piece->epoch = ps_get_u32(in);
	piece->steps = ps_get_u64(in);
	piece->size = ps_get_u64(in);
	piece->hash = ps_get_u64(in);
}

void
ps_shard_report_put(struct ps_buffer *out, const struct ps_shard_report *report)
{
	ps_put_text(out, report->address);
	ps_put_u64(out, report->host);
	ps_put_u32(out, report->pid);
	ps_put_u32(out, report->wanted_id);
	ps_put_u8(out, report->draining);
	ps_put_u32(out, report->job);
	ps_failure_put(out, &report->failure);
}

void
ps_shard_report_get(struct ps_bytes *in, struct ps_shard_report *report)
{
	ps_get_text(in, report->address, sizeof report->address);
	report->host = ps_get_u64(in);
	report->pid = ps_get_u32(in);
	report->wanted_id = ps_get_u32(in);
	report->draining = ps_get_u8(in);
	report->job = ps_get_u32(in);
	ps_failure_get(in, &report->failure);
}

void
ps_range_report_put(struct ps_buffer *out, const struct ps_range_report *report)
{
	ps_put_u32(out, report->range);
	ps_put_u32(out, report->epoch);
	ps_put_u8(out, report->ready);
	ps_put_u8(out, report->loaded);
	ps_put_u32(out, report->unreachable);
	ps_put_u64(out, report->steps);
	ps_checkpoint_piece_put(out, &report->piece);
}

void
ps_range_report_get(struct ps_bytes *in, struct ps_range_report *report)
{
	report->range = ps_get_u32(in);
	report->epoch = ps_get_u32(in);
	report->ready = ps_get_u8(in);
	report->loaded = ps_get_u8(in);
	report->unreachable = ps_get_u32(in);
	report->steps = ps_get_u64(in);
	ps_checkpoint_piece_get(in, &report->piece);
}

void
ps_figures_put(struct ps_buffer *out, const double figures[PS_FIGURES])
{
	ps_put_u32(out, PS_FIGURES);
	ps_put(out, figures, PS_FIGURES * sizeof *figures);
}

/* The list may grow, so take what we know of it. */
void
ps_figures_get(struct ps_bytes *in, double figures[PS_FIGURES])
{
	uint32_t count = ps_get_count(in, sizeof *figures);

	for (uint32_t i = 0; i < PS_MAX(count, PS_FIGURES); i++) {
		double figure = i < count ? ps_get_f64(in) : 0;

		if (i < PS_FIGURES)
			figures[i] = figure;
	}
}

void
ps_figures_add(double totals[PS_FIGURES], const double figures[PS_FIGURES])
{
	for (int i = 0; i < PS_FIGURES; i++)
		totals[i] = i == PS_FIGURE_MAX_STALENESS ? PS_MAX(totals[i], figures[i])
		                                         : totals[i] + figures[i];
}

void
ps_worker_report_put(struct ps_buffer *out, const struct ps_worker_report *report)
{
	ps_put_u32(out, report->job);
	ps_put_u8(out, report->written);
	ps_put_u8(out, report->may_shed);
	ps_figures_put(out, report->figures);
}

void
ps_worker_report_get(struct ps_bytes *in, struct ps_worker_report *report)
{
	report->job = ps_get_u32(in);
	report->written = ps_get_u8(in);
	report->may_shed = ps_get_u8(in);
	ps_figures_get(in, report->figures);
}

void
ps_job_params_put(struct ps_buffer *out, const struct ps_job_params *terms)
{
	ps_put_u32(out, terms->lanes);
	ps_put_u32(out, terms->passes);
	ps_put_u32(out, terms->staleness);
	ps_put_u64(out, terms->checkpoint_steps);
	ps_put_u8(out, terms->resume);
	ps_put_blob(out, terms->settings.data, terms->settings.size);
}

void
ps_job_params_get(struct ps_bytes *in, struct ps_job_params *terms)
{
	terms->lanes = ps_get_u32(in);
	terms->passes = ps_get_u32(in);
	terms->staleness = ps_get_u32(in);
	terms->checkpoint_steps = ps_get_u64(in);
	terms->resume = ps_get_u8(in);
	terms->settings = ps_get_blob(in);
}

void
ps_join_request_put(struct ps_buffer *out, const struct ps_join_request *application)
{
	ps_put_u32(out, application->rank);
	ps_put_u32(out, application->pid);
	ps_put_text(out, application->name);
	ps_put_u64(out, application->inputs);
	ps_put_u64(out, application->outputs);
	ps_put_u8(out, application->is_private);
	ps_put_u8(out, application->writes_model);
	ps_put_u8(out, application->saves_model);
	ps_put_u64(out, (uint64_t)application->patience_us);
	ps_job_params_put(out, &application->terms);
}

void
ps_join_request_get(struct ps_bytes *in, struct ps_join_request *application)
{
	application->rank = ps_get_u32(in);
	application->pid = ps_get_u32(in);
	ps_get_text(in, application->name, sizeof application->name);
	application->inputs = ps_get_u64(in);
	application->outputs = ps_get_u64(in);
	application->is_private = ps_get_u8(in);
	application->writes_model = ps_get_u8(in);
	application->saves_model = ps_get_u8(in);
	application->patience_us = (int64_t)(ps_get_u64(in) & INT64_MAX >> 1);
	ps_job_params_get(in, &application->terms);
}
