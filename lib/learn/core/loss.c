#include "learn/core/loss.h"

#include <math.h>

#include "base/util.h"
#include "compute/log-link.h"

static double
mean_of_log(double score)
{
	return exp(PS_MAX(-PS_MAX_LOG_MEAN, PS_MIN(score, PS_MAX_LOG_MEAN)));
}

uint32_t
ps_best_class(const float *scores, uint32_t width)
{
	uint32_t best = 0;

	if (width == 1)
		return scores[0] > 0;
	for (uint32_t k = 1; k < width; k++)
		if (scores[k] > scores[best])
			best = k;
	return best;
}

uint32_t
ps_prediction(const struct ps_loss *loss, const float *scores, uint32_t width, double *out)
{
	for (uint32_t k = 0; !loss && k < width; k++)
		out[k] = scores[k];
	if (!loss)
		return width;
	out[0] = loss->has_log_link ? mean_of_log(scores[0]) : scores[0];
	if (loss->probabilities)
		loss->probabilities(scores, width, out);
	if (width > 2)
		return width;
	out[0] = out[width - 1];
	return 1;
}

/* log(1 + exp(-margin)), arranged so that exp cannot overflow. */
static double
derive_logistic(const float *scores, uint32_t width, float target, float *slopes)
{
	double sign = 2 * target - 1, margin = sign * scores[0];
	double small = exp(-fabs(margin)), total = 1 + small;

	(void)width;
	slopes[0] = (float)(-sign * (margin > 0 ? small : 1) / total);
	return log(total) + (fabs(margin) - margin) / 2;
}

PS_KERNEL(derive_logistic_rows,
          (const float *restrict scores, const float *restrict targets, size_t rows,
           float *restrict slopes, double *restrict losses),
          (scores, targets, rows, slopes, losses))
{
	for (size_t r = 0; r < rows; r++) {
		double sign = 2 * targets[r] - 1, margin = sign * scores[r];
		double small = ps_exp_negative(-fabs(margin)), total = 1 + small;

		slopes[r] = (float)(-sign * (margin > 0 ? small : 1) / total);
		losses[r] = ps_log_to_two(total) + (fabs(margin) - margin) / 2;
	}
}

static void
logistic_probabilities(const float *scores, uint32_t width, double *out)
{
	(void)width;
	out[0] = 1 / (1 + exp(-(double)scores[0]));
}

static double
derive_squared(const float *scores, uint32_t width, float target, float *slopes)
{
	double error = (double)scores[0] - target;

	(void)width;
	slopes[0] = (float)error;
	return error * error / 2;
}

static double
half_deviance(double mean, double target)
{
	return mean - target + (target > 0 ? target * log(target / mean) : 0);
}

double
ps_poisson_loss(double score, double target)
{
	return half_deviance(mean_of_log(score), target);
}

static double
derive_poisson(const float *scores, uint32_t width, float target, float *slopes)
{
	double mean = mean_of_log(scores[0]);

	(void)width;
	slopes[0] = (float)(mean - target);
	return half_deviance(mean, target);
}

static double
derive_hinge(const float *scores, uint32_t width, float target, float *slopes)
{
	float sign = 2 * target - 1, margin = sign * scores[0];

	(void)width;
	slopes[0] = margin < 1 ? -sign : 0;
	return margin >= 1 ? 0 : 1.0 - margin; /* in this order, so that NaN comes through */
}

static double
derive_softmax(const float *scores, uint32_t width, float target, float *slopes)
{
	uint32_t truth = (uint32_t)target;
	float top = scores[ps_best_class(scores, width)];
	double total = 0;

	for (uint32_t k = 0; k < width; k++) {
		slopes[k] = expf(scores[k] - top);
		total += slopes[k];
	}
	for (uint32_t k = 0; k < width; k++)
		slopes[k] = (float)(slopes[k] / total - (k == truth));
	return log(total) + ((double)top - scores[truth]);
}

static void
softmax_probabilities(const float *scores, uint32_t width, double *out)
{
	double top = scores[ps_best_class(scores, width)], total = 0;

	for (uint32_t k = 0; k < width; k++) {
		out[k] = exp(scores[k] - top);
		total += out[k];
	}
	for (uint32_t k = 0; k < width; k++)
		out[k] /= total;
}

static const struct ps_loss losses[] = {
	{ "logistic", PS_TARGET_TWO_CLASSES, derive_logistic, logistic_probabilities,
	  .derive_rows = derive_logistic_rows },
	{ "squared", PS_TARGET_NUMBER, .derive = derive_squared },
	{ "hinge", PS_TARGET_TWO_CLASSES, .derive = derive_hinge },
	{ "softmax", PS_TARGET_ANY_CLASSES, derive_softmax,
	  .probabilities = softmax_probabilities },
	{ "poisson", PS_TARGET_NUMBER, derive_poisson, .has_log_link = true },
	{ "ranking", .target = PS_TARGET_CONFIDENCE },
};

const char *
ps_loss_name(size_t index)
{
	return index < PS_COUNT(losses) ? losses[index].name : NULL;
}

const struct ps_loss *
ps_loss_named(const char *name)
{
	for (size_t i = 0; i < PS_COUNT(losses); i++)
		if (strcmp(losses[i].name, name) == 0)
			return &losses[i];
	return NULL;
}
