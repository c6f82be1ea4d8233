/*
 * Kernels: plain loops, compiled once for each vector unit and chosen at run time.
 *
 *	PS_KERNEL(scale, (float *restrict x, size_t count, float by), (x, count, by))
 *	{
 *		for (size_t i = 0; i < count; i++)
 *			x[i] *= by;
 *	}
 *
 * defines `static void scale(...)`.  The compiler neither reorders nor fuses arithmetic, so every
 * unit gives the same bits; a sum vectorises only if it is written as several partial sums.
 */
#ifndef PS_COMPUTE_SIMD_H
#define PS_COMPUTE_SIMD_H

#include <stdbool.h>
#include <stddef.h>

enum ps_vector_unit {
	PS_VECTOR_PORTABLE,
	PS_VECTOR_AVX2,
	PS_VECTOR_AVX512,
	PS_VECTOR_UNITS
};

/* The best unit that the CPU has, but no better than one that $PS_VECTOR names. */
enum ps_vector_unit ps_vector_unit(void);

/* The unit in use: "portable", "avx2" or "avx512". */
const char *ps_vector_name(void);

/* Use this unit from now on, or return false if the CPU lacks it. */
bool ps_vector_use(enum ps_vector_unit unit);

/* Have this thread take subnormal numbers, which are slow, for 0; return the mode to restore. */
unsigned ps_flush_subnormals(void);
void ps_restore_subnormals(unsigned mode);

/* Whether there is no infinity and no NaN. */
bool ps_all_finite(const float *values, size_t count);

/* At -O2, GCC leaves alone any loop that needs a scalar tail or a select. */
#if defined __clang__ || defined __CUDACC__
#define PS_VECTORISE
#else
#define PS_VECTORISE                                                                               \
	__attribute__((optimize("tree-vectorize", "vect-cost-model=dynamic", "no-trapping-math",   \
	                        "no-math-errno", "fp-contract=off")))
#endif

/* For a kernel's helpers, which must be compiled into each of its forms. */
#ifdef __CUDACC__
#define PS_KERNEL_INLINE static __device__ __forceinline__
#else
#define PS_KERNEL_INLINE static inline __attribute__((always_inline)) PS_VECTORISE
#endif

#ifdef __CUDACC__
#define PS_UNROLLED _Pragma("unroll")
#elif defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define PS_UNROLLED /* it would take minutes to compile */
#else
#define PS_UNROLLED _Pragma("GCC unroll 64")
#endif

/* A few floats that stay in registers: a loop of a constant size, which becomes vector operations.
 */
#define PS_FOR_TILE(k, size) PS_UNROLLED for (size_t k = 0; (k) < (size); (k)++)

/* Cover the indices from `first` up to `end` with calls of tile(size, ..., its first index), where
 * the size is a constant power of two; `most` is one, up to 64. */
#define PS_IN_TILES(first, end, most, tile, ...)                                                   \
	do {                                                                                       \
		size_t at_ = (first), left_ = (end)-at_;                                           \
                                                                                                   \
		for (; left_ >= (most); left_ -= (most), at_ += (most))                            \
			tile(most, __VA_ARGS__, at_);                                              \
		PS_TILE_IF_LEFT(32, most, tile, __VA_ARGS__);                                      \
		PS_TILE_IF_LEFT(16, most, tile, __VA_ARGS__);                                      \
		PS_TILE_IF_LEFT(8, most, tile, __VA_ARGS__);                                       \
		PS_TILE_IF_LEFT(4, most, tile, __VA_ARGS__);                                       \
		PS_TILE_IF_LEFT(2, most, tile, __VA_ARGS__);                                       \
		PS_TILE_IF_LEFT(1, most, tile, __VA_ARGS__);                                       \
	} while (0)
#define PS_TILE_IF_LEFT(size, most, tile, ...)                                                     \
	((size) < (most) && left_ & (size) ? tile(size, __VA_ARGS__, at_),                         \
	 (void)(at_ += (size))             : (void)0)

#ifdef __x86_64__
#define PS_TARGET_AVX2 __attribute__((target("avx2,fma")))
#define PS_TARGET_AVX512 __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw")))
#else
#define PS_TARGET_AVX2
#define PS_TARGET_AVX512
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define PS_KERNEL_FORM(name, unit, target, parameters, arguments)                                  \
	static target PS_VECTORISE void name##_##unit parameters                                   \
	{                                                                                          \
		name##_body arguments;                                                             \
	}

#define PS_KERNEL(name, parameters, arguments)                                                     \
	PS_KERNEL_INLINE void name##_body parameters;                                              \
	PS_KERNEL_FORM(name, portable, , parameters, arguments)                                    \
	PS_KERNEL_FORM(name, avx2, PS_TARGET_AVX2, parameters, arguments)                          \
	PS_KERNEL_FORM(name, avx512, PS_TARGET_AVX512, parameters, arguments)                      \
	static void name parameters                                                                \
	{                                                                                          \
		static __typeof__(name) *const forms[PS_VECTOR_UNITS] = { name##_portable,         \
			                                                  name##_avx2,             \
			                                                  name##_avx512 };         \
		forms[ps_vector_unit()] arguments;                                                 \
	}                                                                                          \
	PS_KERNEL_INLINE void name##_body parameters
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
