/*
 * A whole number as three floats, its digits in base 2^16, the least first.  A float holds 2^24
 * exactly, so the digits of 256 such numbers can be added as floats with no rounding.
 */
#ifndef PS_STORE_RULE_COUNTER_H
#define PS_STORE_RULE_COUNTER_H

#include <stdint.h>

enum {
	PS_COUNTER_DIGITS = 3,
	PS_COUNTER_ADDENDS = 256
};

/* A float that is out of range counts as 0. */
static inline uint64_t
ps_counter_digit(float digit)
{
	return digit >= 0 && digit <= 0x1p24F ? (uint32_t)(int32_t)digit : 0;
}

static inline uint64_t
ps_counter_get(const float *digits)
{
	return ps_counter_digit(digits[0]) + (ps_counter_digit(digits[1]) << 16) +
	       (ps_counter_digit(digits[2]) << 32);
}

/* The last digit takes all that is left, so numbers are exact up to 2^56. */
static inline void
ps_counter_set(float *digits, uint64_t number)
{
	digits[0] = (float)(int32_t)(number & 0xffff);
	digits[1] = (float)(int32_t)(number >> 16 & 0xffff);
	digits[2] = (float)(int64_t)(number >> 32);
}

#endif
