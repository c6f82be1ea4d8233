/* Proximal gradient descent at a fixed rate. */
#include "store/rule/proximal.h"

PS_KERNEL(sgd,
          (struct ps_hyperparameters h, float *restrict w, const float *restrict g, size_t count),
          (h, w, g, count))
{
	float step_size = ps_step_size(h, 1);

	for (size_t i = 0; i < count; i++)
		w[i] = ps_proximal_step(h, w[i], g[i], step_size);
}

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	sgd(ps_hyperparameters_of(spec), batch, values, rows * spec->width);
}

const struct ps_rule ps_rule_sgd = {
	.name = "sgd",
	.planes = 1,
	.default_rate = 0.01F,
	.update = update,
};
