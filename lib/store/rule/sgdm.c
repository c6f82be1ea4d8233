/* Gradient descent with momentum (Polyak, 1964).  Planes: weights, and their velocities. */
#include <math.h>

#include "store/rule/proximal.h"

#define MOMENTUM 0.9F

PS_KERNEL(sgdm,
          (struct ps_hyperparameters h, float *restrict w, float *restrict v,
           const float *restrict g, size_t count),
          (h, w, v, g, count))
{
	float step_size = ps_step_size(h, 1);

	for (size_t i = 0; i < count; i++) {
		float velocity = MOMENTUM * v[i] + g[i];

		v[i] = fabsf(velocity) < 1e-30F ? 0 : velocity; /* subnormals are slow */
		w[i] = ps_proximal_step(h, w[i], v[i], step_size);
	}
}

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	size_t count = rows * spec->width;

	sgdm(ps_hyperparameters_of(spec), batch, batch + count, values, count);
}

const struct ps_rule ps_rule_sgdm = {
	.name = "sgdm",
	.planes = 2,
	.default_rate = 0.01F,
	.update = update,
};
