/*
 * FTRL-Proximal (McMahan et al., 2013) with beta = 1.  Planes: z, and the root of the sum of
 * squared gradients; keeping the root spares a pull its square root, and a push one of two.
 */
#include <math.h>

#include "store/rule/proximal.h"

PS_KERNEL_INLINE float
curvature(struct ps_hyperparameters h, float root)
{
	return (1 + root) * (1 / h.rate) + h.l2;
}

PS_KERNEL_INLINE float
weight(struct ps_hyperparameters h, float z, float root)
{
	return ps_soft_threshold(0 - z, h.l1) / curvature(h, root);
}

PS_KERNEL(ftrl,
          (struct ps_hyperparameters h, float *restrict z, float *restrict root,
           const float *restrict g, size_t count),
          (h, z, root, g, count))
{
	for (size_t i = 0; i < count; i++) {
		float grown = sqrtf(root[i] * root[i] + g[i] * g[i]);

		z[i] += g[i] - (grown - root[i]) * (1 / h.rate) * weight(h, z[i], root[i]);
		root[i] = grown;
	}
}

PS_KERNEL(ftrl_weights,
          (struct ps_hyperparameters h, const float *restrict z, const float *restrict root,
           float *restrict w, size_t count),
          (h, z, root, w, count))
{
	for (size_t i = 0; i < count; i++)
		w[i] = weight(h, z[i], root[i]);
}

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	size_t count = rows * spec->width;

	ftrl(ps_hyperparameters_of(spec), batch, batch + count, values, count);
}

static void
derive(const struct ps_table_spec *spec, const float *planes, size_t count, float *weights)
{
	ftrl_weights(ps_hyperparameters_of(spec), planes, planes + count, weights, count);
}

PS_KERNEL(ftrl_start,
          (struct ps_hyperparameters h, float *restrict z, const float *restrict root,
           size_t count),
          (h, z, root, count))
{
	for (size_t i = 0; i < count; i++) {
		float sum = -(z[i] * curvature(h, root[i]) + copysignf(h.l1, z[i]));

		z[i] = z[i] != 0 ? sum : z[i];
	}
}

static void
start(const struct ps_table_spec *spec, float *planes, size_t count)
{
	ftrl_start(ps_hyperparameters_of(spec), planes, planes + count, count);
}

const struct ps_rule ps_rule_ftrl = {
	.name = "ftrl",
	.planes = 2,
	.default_rate = 0.1F,
	.update = update,
	.derive = derive,
	.start = start,
};
