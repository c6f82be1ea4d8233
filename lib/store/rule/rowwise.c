/*
 * Row-wise AdaGrad, for embeddings.  Beside its weights a row keeps one sum: of the squares of each
 * push's largest gradient (Anil et al., 2019), so that no weight moves by more than the rate.
 */
#include <math.h>

#include "base/util.h"
#include "store/rule/proximal.h"

/* Sizes are in the order of their bits, with NaN last. */
PS_KERNEL_INLINE float
largest_size(const float *g, size_t width)
{
	int32_t most = 0, bits;
	float size;

	for (size_t i = 0; i < width; i++) {
		memcpy(&bits, g + i, sizeof bits);
		most = PS_MAX(most, bits & INT32_MAX);
	}
	memcpy(&size, &most, sizeof size);
	return size;
}

PS_KERNEL(rowwise,
          (struct ps_hyperparameters h, float *restrict w, float *restrict n,
           const float *restrict g, size_t rows, size_t width),
          (h, w, n, g, rows, width))
{
	for (size_t row = 0; row < rows; row++, w += width, g += width) {
		float largest = largest_size(g, width), step_size;

		n[row] += largest * largest;
		step_size = ps_adaptive_step_size(h, sqrtf(1 + n[row]));
		for (size_t i = 0; i < width; i++)
			w[i] = ps_proximal_step(h, w[i], g[i], step_size);
	}
}

static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	rowwise(ps_hyperparameters_of(spec), batch, batch + rows * spec->width, values, rows,
	        spec->width);
}

const struct ps_rule ps_rule_rowwise = {
	.name = "rowwise",
	.planes = 1,
	.shared = 1,
	.default_rate = 0.1F,
	.update = update,
};
