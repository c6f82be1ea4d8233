/* AdaGrad (Duchi, Hazan and Singer, 2011).  Planes: weights, and sums of squared gradients. */
#include <math.h>

#include "store/rule/proximal.h"

PS_KERNEL(adagrad,
          (struct ps_hyperparameters h, float *restrict w, float *restrict n,
           const float *restrict g, size_t count),
          (h, w, n, g, count))
{
	for (size_t i = 0; i < count; i++) {
		n[i] += g[i] * g[i];
		w[i] = ps_proximal_step(h, w[i], g[i], ps_adaptive_step_size(h, sqrtf(n[i])));
	}
}

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	size_t count = rows * spec->width;

	adagrad(ps_hyperparameters_of(spec), batch, batch + count, values, count);
}

const struct ps_rule ps_rule_adagrad = {
	.name = "adagrad",
	.planes = 2,
	.default_rate = 0.1F,
	.update = update,
};
