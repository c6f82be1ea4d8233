/* A tile of C stays in registers for the whole depth.  Its width depends on the vector unit, so
 * these are not PS_KERNELs; but no sum depends on the tiling. */
#include "compute/matmul.h"

#include <assert.h>
#include <string.h>

#include "compute/simd.h"

#define MULTIPLY_ADD(a, b, sum) ((sum) + (a) * (b))
#ifdef __x86_64__
#include <immintrin.h>
#define FUSED_AVX2(a, b, sum) _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum)
#define FUSED_AVX512(a, b, sum) _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum)
#else
#define FUSED_AVX2 MULTIPLY_ADD
#define FUSED_AVX512 MULTIPLY_ADD
#endif

enum {
	MAX_VECTORS = 4
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `target` is an attribute */
#define DEFINE_FORM(unit, target, lanes, widest, multiply_add)                                     \
	typedef float unit##_vector __attribute__((vector_size((lanes) * sizeof(float))));         \
                                                                                                   \
	static inline target __attribute__((always_inline)) void unit##_tile(                      \
	    size_t rows, size_t vectors, const struct ps_matmul *m, size_t column, size_t row)     \
	{                                                                                          \
		const float *a = m->a + row * m->a_stride, *b = m->b + column;                     \
		float *c = m->c + row * m->c_stride + column;                                      \
		unit##_vector sums[PS_MATMUL_ROWS][MAX_VECTORS], of_b[MAX_VECTORS];                \
                                                                                                   \
		PS_FOR_TILE(i, rows)                                                               \
			PS_FOR_TILE(j, vectors)                                                    \
				sums[i][j] = (unit##_vector){ 0 };                                 \
		for (size_t k = 0; k < m->depth; k++, a += m->a_step, b += m->b_stride) {          \
			PS_FOR_TILE(j, vectors)                                                    \
				memcpy(&of_b[j], b + j * (lanes), sizeof *of_b);                   \
			PS_FOR_TILE(i, rows)                                                       \
				PS_FOR_TILE(j, vectors)                                            \
					sums[i][j] =                                               \
					    multiply_add(a[i * m->a_stride], of_b[j], sums[i][j]); \
		}                                                                                  \
		PS_FOR_TILE(i, rows)                                                               \
			PS_FOR_TILE(j, vectors)                                                    \
				memcpy(c + i * m->c_stride + j * (lanes), &sums[i][j],             \
				       sizeof *of_b);                                              \
	}                                                                                          \
                                                                                                   \
	static inline target __attribute__((always_inline)) void unit##_panel(                     \
	    size_t vectors, const struct ps_matmul *m, size_t first_vector)                        \
	{                                                                                          \
		size_t row = 0, column = first_vector * (lanes);                                   \
                                                                                                   \
		for (; row + PS_MATMUL_ROWS <= m->rows; row += PS_MATMUL_ROWS)                     \
			unit##_tile(PS_MATMUL_ROWS, vectors, m, column, row);                      \
		PS_IN_TILES(row, m->rows, 2, unit##_tile, vectors, m, column);                     \
	}                                                                                          \
                                                                                                   \
	static target void unit##_product(struct ps_matmul m)                                      \
	{                                                                                          \
		PS_IN_TILES(0, m.columns / (lanes), widest, unit##_panel, &m);                     \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_FORM(portable, , 4, 2, MULTIPLY_ADD)
DEFINE_FORM(avx2, PS_TARGET_AVX2, 8, 2, FUSED_AVX2)
DEFINE_FORM(avx512, PS_TARGET_AVX512, 16, MAX_VECTORS, FUSED_AVX512)

void
ps_matmul(const struct ps_matmul *m)
{
	static void (*const forms[PS_VECTOR_UNITS])(
	    struct ps_matmul) = { portable_product, avx2_product, avx512_product };

	assert(m->columns % PS_MATMUL_PADDING == 0);
	forms[ps_vector_unit()](*m);
}
