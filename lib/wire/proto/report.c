#include "wire/proto/report.h"

#include "base/util.h"

void
ps_checkpoint_piece_code(struct ps_coder c, struct ps_checkpoint_piece *piece)
{
	ps_code_u64(c, &piece->serial);
	ps_code_u32(c, &piece->epoch);
	ps_code_u64(c, &piece->steps);
	ps_code_u64(c, &piece->size);
	ps_code_u64(c, &piece->hash);
}

void
ps_shard_report_code(struct ps_coder c, struct ps_shard_report *report)
{
	ps_code_text(c, report->address, sizeof report->address);
	ps_code_u64(c, &report->host);
	ps_code_u32(c, &report->pid);
	ps_code_u32(c, &report->wanted_id);
	ps_code_flag(c, &report->draining);
	ps_code_u32(c, &report->job);
	ps_failure_code(c, &report->failure);
}

void
ps_range_report_code(struct ps_coder c, struct ps_range_report *report)
{
	ps_code_u32(c, &report->range);
	ps_code_u32(c, &report->epoch);
	ps_code_flag(c, &report->ready);
	ps_code_flag(c, &report->loaded);
	ps_code_u32(c, &report->unreachable);
	ps_code_u64(c, &report->steps);
	ps_checkpoint_piece_code(c, &report->piece);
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
ps_worker_report_code(struct ps_coder c, struct ps_worker_report *report)
{
	ps_code_u32(c, &report->job);
	ps_code_flag(c, &report->written);
	ps_code_flag(c, &report->may_rebalance);
	if (c.out)
		ps_figures_put(c.out, report->figures);
	else
		ps_figures_get(c.in, report->figures);
}

void
ps_job_params_code(struct ps_coder c, struct ps_job_params *params)
{
	ps_code_u32(c, &params->lanes);
	ps_code_u32(c, &params->passes);
	ps_code_u32(c, &params->staleness);
	ps_code_u64(c, &params->checkpoint_steps);
	ps_code_flag(c, &params->resume);
	ps_code_blob(c, &params->settings);
}

void
ps_join_request_code(struct ps_coder c, struct ps_join_request *request)
{
	ps_code_u32(c, &request->rank);
	ps_code_u32(c, &request->pid);
	ps_code_text(c, request->name, sizeof request->name);
	ps_code_u64(c, &request->inputs);
	ps_code_u64(c, &request->outputs);
	ps_code_flag(c, &request->is_private);
	ps_code_flag(c, &request->writes_model);
	ps_code_flag(c, &request->saves_model);
	ps_code_raw(c, &request->timeout_us, sizeof request->timeout_us);
	if (c.in)
		request->timeout_us &= INT64_MAX >> 1; /* so that a deadline cannot overflow */
	ps_job_params_code(c, &request->params);
}
