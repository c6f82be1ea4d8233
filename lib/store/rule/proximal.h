/* The arithmetic that the gradient rules share. */
#ifndef PS_STORE_RULE_PROXIMAL_H
#define PS_STORE_RULE_PROXIMAL_H

#include "store/rule/rule.h"

/* Passed by value, so that a kernel knows that its stores leave them alone. */
struct ps_hyperparameters {
	float rate, l1, l2;
};

static inline struct ps_hyperparameters
ps_hyperparameters_of(const struct ps_table_spec *spec)
{
	return (struct ps_hyperparameters){ spec->rate, spec->l1, spec->l2 };
}

/* Move x toward 0 by at most `by`.  NaN stays NaN. */
PS_KERNEL_INLINE float
ps_soft_threshold(float x, float by)
{
	float above = x > -by ? x : -by;

	return x - (above < by ? above : by);
}

/* The step size that makes ps_proximal_step a proximal step at a learning rate of rate / scale. */
PS_KERNEL_INLINE float
ps_step_size(struct ps_hyperparameters h, float scale)
{
	return h.rate / (scale + h.rate * h.l2);
}

/* The same for a scale that is the root of summed squares.  Until there is a gradient,
 * it is 0.  If the squares overflowed it is NaN, where division alone would freeze the weight. */
PS_KERNEL_INLINE float
ps_adaptive_step_size(struct ps_hyperparameters h, float root)
{
	float size = ps_step_size(h, root + 1e-8F);

	return (root > 0 ? size : 0) + root * 0;
}

PS_KERNEL_INLINE float
ps_proximal_step(struct ps_hyperparameters h, float weight, float gradient, float step_size)
{
	return ps_soft_threshold(weight - step_size * (gradient + h.l2 * weight), step_size * h.l1);
}

#endif
