#include "wire/proto/report.h"

#include "base/util.h"

void
ps_checkpoint_piece_put(struct ps_buffer *out, const struct ps_checkpoint_piece *piece)
{
	ps_put_u64(out, piece->serial);
	ps_put_u32(out, piece->epoch);
	ps_put_u64(out, piece->steps);
	ps_put_u64(out, piece->size);
	ps_put_u64(out, piece->hash);
}

void
ps_checkpoint_piece_get(struct ps_bytes *in, struct ps_checkpoint_piece *piece)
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
	ps_put_u8(out, report->may_rebalance);
	ps_figures_put(out, report->figures);
}

void
ps_worker_report_get(struct ps_bytes *in, struct ps_worker_report *report)
{
	report->job = ps_get_u32(in);
	report->written = ps_get_u8(in);
	report->may_rebalance = ps_get_u8(in);
	ps_figures_get(in, report->figures);
}

void
ps_job_params_put(struct ps_buffer *out, const struct ps_job_params *params)
{
	ps_put_u32(out, params->lanes);
	ps_put_u32(out, params->passes);
	ps_put_u32(out, params->staleness);
	ps_put_u64(out, params->checkpoint_steps);
	ps_put_u8(out, params->resume);
	ps_put_blob(out, params->settings.data, params->settings.size);
}

void
ps_job_params_get(struct ps_bytes *in, struct ps_job_params *params)
{
	params->lanes = ps_get_u32(in);
	params->passes = ps_get_u32(in);
	params->staleness = ps_get_u32(in);
	params->checkpoint_steps = ps_get_u64(in);
	params->resume = ps_get_u8(in);
	params->settings = ps_get_blob(in);
}

void
ps_join_request_put(struct ps_buffer *out, const struct ps_join_request *request)
{
	ps_put_u32(out, request->rank);
	ps_put_u32(out, request->pid);
	ps_put_text(out, request->name);
	ps_put_u64(out, request->inputs);
	ps_put_u64(out, request->outputs);
	ps_put_u8(out, request->is_private);
	ps_put_u8(out, request->writes_model);
	ps_put_u8(out, request->saves_model);
	ps_put_u64(out, (uint64_t)request->timeout_us);
	ps_job_params_put(out, &request->params);
}

void
ps_join_request_get(struct ps_bytes *in, struct ps_join_request *request)
{
	request->rank = ps_get_u32(in);
	request->pid = ps_get_u32(in);
	ps_get_text(in, request->name, sizeof request->name);
	request->inputs = ps_get_u64(in);
	request->outputs = ps_get_u64(in);
	request->is_private = ps_get_u8(in);
	request->writes_model = ps_get_u8(in);
	request->saves_model = ps_get_u8(in);
	request->timeout_us = (int64_t)(ps_get_u64(in) & INT64_MAX >> 1);
	ps_job_params_get(in, &request->params);
}
