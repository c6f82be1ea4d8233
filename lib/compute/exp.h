/* Exponentials and a logarithm that a kernel can vectorise, and that give the same bits on every
 * unit. */
#ifndef PS_COMPUTE_EXP_H
#define PS_COMPUTE_EXP_H

#include <stdint.h>
#include <string.h>

#include "compute/simd.h"

/* Within 2e-7 of e^x, relatively, for x from -87 to 87; beyond that, as at those ends. */
PS_KERNEL_INLINE float
ps_exp(float x)
{
	const float rounder = 0x1.8p23F;
	float bounded = x < -87 ? -87 : x > 87 ? 87 : x;
	float shifted = bounded * 1.442695041F + rounder, twos = shifted - rounder;
	float r = bounded - twos * 0.693359375F + twos * 2.12194440e-4F, power;
	uint32_t bits;

	memcpy(&bits, &shifted, sizeof bits);
	bits = (bits + 127) << 23;
	memcpy(&power, &bits, sizeof power);
	return power *
	       (1 +
	        r * (1 + r * (1.0F / 2 +
	                      r * (1.0F / 6 +
	                           r * (1.0F / 24 + r * (1.0F / 120 +
	                                                 r * (1.0F / 720 + r * (1.0F / 5040))))))));
}

/* Within 5e-16 of e^x, relatively, for x from -708 to 0; below that, as at that end. */
PS_KERNEL_INLINE double
ps_exp_negative(double x)
{
	static const double factorials[] = { 39916800, 3628800, 362880, 40320, 5040, 720,
		                             120,      24,      6,      2,     1,    1 };
	const double rounder = 0x1.8p52, bounded = x < -708 ? -708 : x;
	double shifted = bounded * 0x1.71547652b82fep0 + rounder, twos = shifted - rounder;
	double r = bounded - twos * 0x1.62e42feep-1 - twos * 0x1.a39ef35793c76p-33;
	double sum = 1.0 / 479001600, power;
	uint64_t bits;

	memcpy(&bits, &shifted, sizeof bits);
	bits = (bits + 1023) << 52;
	memcpy(&power, &bits, sizeof power);
	PS_FOR_TILE(i, sizeof factorials / sizeof *factorials)
		sum = sum * r + 1 / factorials[i];
	return power * sum;
}

/* Within 1e-13 of log(x), for x from 1 to 2: the series of 2 artanh(z). */
PS_KERNEL_INLINE double
ps_log_to_two(double x)
{
	double z = (x - 1) / (x + 1), sum = 2.0 / 25;

	PS_FOR_TILE(i, 12)
		sum = sum * (z * z) + 2.0 / (double)(23 - 2 * i);
	return z * sum;
}

#endif
