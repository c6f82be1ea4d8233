/* The size of a quantity's labels, in the units of a model's scores. */
#include <math.h>

#include "learn/tune/tune.h"

#define MAX_LOG_SPREAD 1.0 /* more is the noise of rare events, or a few outliers */

enum {
	FEW_FEATURES = 10,
	MIN_ROWS = 16 /* to tell the labels' spread */
};

/* The spread is a log-normal distribution's.  Labels that are all 0 count as half an event. */
static struct ps_label_scale
scale_logarithms(const struct ps_input_profile *p, bool is_spread_known)
{
	struct ps_moments m = p->labels;
	double spread = MAX_LOG_SPREAD, curvature = m.mean > 0 ? m.mean : 1;

	if (m.mean > 0 && is_spread_known) {
		spread = fmin(sqrt(log1p(m.variance / (m.mean * m.mean))), spread);
		curvature = sqrt(m.variance) / spread;
	}
	return (struct ps_label_scale){ log(m.mean > 0 ? m.mean : 0.5 / p->rows), spread * spread,
		                        ps_power_of_two(curvature), true };
}

struct ps_label_scale
ps_label_scale(const struct ps_input_profile *p, const struct ps_loss *loss)
{
	struct ps_moments m = p->labels;
	bool is_spread_known = p->rows >= MIN_ROWS && m.variance > 0;

	if (loss->has_log_link)
		return scale_logarithms(p, is_spread_known);
	return (struct ps_label_scale){ m.mean, m.least == m.most ? 0 : m.variance, 0,
		                        is_spread_known };
}

void
ps_scale_scores(const struct ps_trainer *t, const struct ps_model_config *config, float *centre,
                float *scale)
{
	struct ps_label_scale s = ps_label_scale(&t->profile, config->loss);
	double spread = sqrt(s.variance + (config->has_bias ? 0 : s.mean * s.mean / 16));

	if (!ps_adapts_to_labels(t, config))
		return;
	if (s.variance == 0)
		spread = fmax(1, fabs(s.mean) / 4);
	*centre = config->has_bias ? (float)fmin(fmax(s.mean, -1e30), 1e30) : 0;
	*scale = (float)fmin(fmax(spread, 1e-30), 1e30);
}

bool
ps_adapts_to_labels(const struct ps_trainer *t, const struct ps_model_config *config)
{
	return config->loss->has_log_link ||
	       (config->loss->target == PS_TARGET_NUMBER && !t->options->no_scaling);
}

/* A step too far costs so much that even features which all agree must not take one. */
float
ps_log_link_rate_factor(const struct ps_input_profile *p)
{
	double features = p->rows > 0 ? round(p->features / p->rows) : 0;

	return features > FEW_FEATURES ? (float)(FEW_FEATURES / features) : 1;
}
