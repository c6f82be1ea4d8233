/*
 * Adam (Kingma and Ba, 2015).  Planes: weights, and running means of the gradient and its square.
 * A row counts its own t steps by keeping the two bias corrections, 1 - beta^t, as shared floats.
 */
#include <math.h>

#include "store/rule/proximal.h"

#define MEAN_GAIN 0.1F     /* 1 - beta1 */
#define SQUARE_GAIN 0.001F /* 1 - beta2 */

/* A mean left to decay would turn subnormal, and a hundred times slower to work on. */
PS_KERNEL_INLINE float
moving_average(float mean, float value, float gain)
{
	mean += gain * (value - mean);
	return fabsf(mean) < 1e-30F ? 0 : mean;
}

/* Count a step in one row's corrections, and give the factors that undo the bias. */
PS_KERNEL_INLINE void
count_step(float *c1, float *c2, float *mean_factor, float *root_factor)
{
	*c1 = moving_average(*c1, 1, MEAN_GAIN);
	*c2 = moving_average(*c2, 1, SQUARE_GAIN);
	*mean_factor = 1 / *c1;
	*root_factor = 1 / sqrtf(*c2);
}

PS_KERNEL_INLINE void
step(struct ps_hyperparameters h, float *w, float *m, float *v, float g, float mean_factor,
     float root_factor)
{
	float mean = moving_average(*m, g, MEAN_GAIN),
	      square = moving_average(*v, g * g, SQUARE_GAIN);
	float step_size = ps_adaptive_step_size(h, sqrtf(square) * root_factor);

	*w = ps_proximal_step(h, *w, mean * mean_factor, step_size);
	*m = mean;
	*v = square;
}

PS_KERNEL(adam,
          (struct ps_hyperparameters h, float *restrict w, float *restrict m, float *restrict v,
           float *restrict c1, float *restrict c2, const float *restrict g, size_t rows,
           size_t width),
          (h, w, m, v, c1, c2, g, rows, width))
{
	float mean_factor, root_factor;

	if (width == 1) { /* then it is the loop over rows that can be vectorised */
		for (size_t i = 0; i < rows; i++) {
			count_step(&c1[i], &c2[i], &mean_factor, &root_factor);
			step(h, &w[i], &m[i], &v[i], g[i], mean_factor, root_factor);
		}
		return;
	}
	for (size_t row = 0; row < rows; row++) {
		count_step(&c1[row], &c2[row], &mean_factor, &root_factor);
		for (size_t i = row * width; i < (row + 1) * width; i++)
			step(h, &w[i], &m[i], &v[i], g[i], mean_factor, root_factor);
	}
}

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	size_t count = rows * spec->width;
	float *shared = batch + 3 * count;

	adam(ps_hyperparameters_of(spec), batch, batch + count, batch + 2 * count, shared,
	     shared + rows, values, rows, spec->width);
}

const struct ps_rule ps_rule_adam = {
	.name = "adam",
	.planes = 3,
	.shared = 2,
	.default_rate = 0.001F,
	.update = update,
};
