#include "compute/simd.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char *const names[PS_VECTOR_UNITS] = { "portable", "avx2", "avx512" };

/* PS_VECTOR_UNITS until the first call.  Threads that race to set it agree. */
static atomic_uint chosen = PS_VECTOR_UNITS;

static enum ps_vector_unit
best_unit(void)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
	    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
		return PS_VECTOR_AVX512;
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
		return PS_VECTOR_AVX2;
#endif
	return PS_VECTOR_PORTABLE;
}

static enum ps_vector_unit
choose(void)
{
	const char *cap = getenv("PS_VECTOR");
	enum ps_vector_unit best = best_unit();

	for (enum ps_vector_unit unit = 0; cap && unit < best; unit++)
		if (strcmp(cap, names[unit]) == 0)
			return unit;
	return best;
}

enum ps_vector_unit
ps_vector_unit(void)
{
	enum ps_vector_unit unit = atomic_load_explicit(&chosen, memory_order_relaxed);

	if (unit == PS_VECTOR_UNITS) {
		unit = choose();
		atomic_store_explicit(&chosen, unit, memory_order_relaxed);
	}
	return unit;
}

const char *
ps_vector_name(void)
{
	return names[ps_vector_unit()];
}

bool
ps_vector_use(enum ps_vector_unit unit)
{
	if (unit > best_unit())
		return false;
	atomic_store_explicit(&chosen, unit, memory_order_relaxed);
	return true;
}

#if defined __x86_64__
#define FLUSH_BITS 0x8040U /* of results, and of operands */
#define GET_MODE() __builtin_ia32_stmxcsr()
#define SET_MODE(mode) __builtin_ia32_ldmxcsr(mode)
#elif defined __aarch64__ && !defined __clang__
#define FLUSH_BITS (1U << 24)
#define GET_MODE() __builtin_aarch64_get_fpcr()
#define SET_MODE(mode) __builtin_aarch64_set_fpcr(mode)
#else
#define FLUSH_BITS 0U
#define GET_MODE() 0U
#define SET_MODE(mode) (void)(mode)
#endif

unsigned
ps_flush_subnormals(void)
{
	unsigned mode = GET_MODE();

	SET_MODE(mode | FLUSH_BITS);
	return mode;
}

void
ps_restore_subnormals(unsigned mode)
{
	SET_MODE(mode);
}

PS_KERNEL(find_non_finite, (const float *values, size_t count, int *found), (values, count, found))
{
	int any = 0;

	for (size_t i = 0; i < count; i++)
		any |= !(fabsf(values[i]) <= FLT_MAX);
	*found = any;
}

bool
ps_all_finite(const float *values, size_t count)
{
	int found;

	find_non_finite(values, count, &found);
	return !found;
}
