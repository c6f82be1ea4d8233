/* An exponential that a kernel can vectorise, and that gives the same bits on every unit. */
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

#endif
