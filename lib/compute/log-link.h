/* The arithmetic of a score that is the logarithm of a mean, for linear models and for devices. */
#ifndef PS_COMPUTE_LOG_LINK_H
#define PS_COMPUTE_LOG_LINK_H

#include "compute/exp.h"

/* A score beyond this counts as at it, so that means and their sums are floats, and above 0. */
#define PS_MAX_LOG_MEAN 64.0F

PS_KERNEL_INLINE float
ps_log_link_mean(float score)
{
	return ps_exp(score < -PS_MAX_LOG_MEAN  ? -PS_MAX_LOG_MEAN
	              : score > PS_MAX_LOG_MEAN ? PS_MAX_LOG_MEAN
	                                        : score);
}

/* One score that is far too high would give a gradient from which no solver recovers.  A mean that
 * fits the labels seldom meets this limit, so it leaves the optimum nearly as it is. */
PS_KERNEL_INLINE float
ps_limit_excess(float excess, float target, float curvature)
{
	float most = 8 * (curvature + target);

	return excess > most ? most : excess;
}

#endif
