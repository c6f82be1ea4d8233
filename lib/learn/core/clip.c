#include "learn/core/clip.h"

#include <math.h>

#define MAX_STEP 0.1 /* the length of a step, over all the weights */

bool
ps_needs_clipping(const struct ps_model_config *config)
{
	return !config->solver->steps_by_rate && ps_grows_faster_than_values(config);
}

static double
step_length(const struct ps_workspace *work)
{
	double sum = 0;

	for (size_t t = 0; t < work->model->table_count; t++) {
		double factor = ps_unit_or_one(work->model->shapes[t].rate_factor);

		for (size_t i = 0, count = ps_workspace_floats(work, t); i < count; i++) {
			double step = factor * work->operands.gradients[t][i];

			sum += step * step;
		}
	}
	return work->model->config.tuning.rate * sqrt(sum);
}

void
ps_clip_gradients(const struct ps_workspace *work, double momentum)
{
	double length =
	    ps_needs_clipping(&work->model->config) ? 1 / (1 - momentum) * step_length(work) : 0;

	for (size_t t = 0; length > MAX_STEP && t < work->model->table_count; t++) {
		float share = (float)(MAX_STEP / length);

		for (size_t i = 0, count = ps_workspace_floats(work, t); i < count; i++)
			work->operands.gradients[t][i] *= share;
	}
}
