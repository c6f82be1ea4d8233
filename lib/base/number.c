#include "base/number.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"

enum {
	EXACT_POWER = 22, /* the largest power of ten that a double holds exactly */
	MAX_DIGITS = 800, /* more than any halfway point between doubles has */
	HUGE_POWER = 1 << 30
};

static const double powers[EXACT_POWER + 1] = { 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
	                                        1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
	                                        1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22 };

/* A branch on the sign could not be predicted. */
static const float signs[] = { 1, -1 };

/* A number as written: about digits * 10^power. */
struct decimal {
	bool negative;
	uint64_t digits; /* the first 19 that count */
	int64_t power;
	const char *first, *last; /* all its digits, and the point */
	int64_t last_power;       /* of the last of those */
};

static bool
is_digit(const char *at, const char *end)
{
	return at < end && *at >= '0' && *at <= '9';
}

/* Append digits to the sum eight at a time, while that cannot take it past 19 digits.  The caller
 * goes on with those that are left. */
static inline __attribute__((always_inline)) const char *
take_digits(const char *at, const char *end, uint64_t *sum)
{
	static const uint32_t tens[] = { 1,      10,      100,      1000,     10000,
		                         100000, 1000000, 10000000, 100000000 };

	while (end - at >= 8 && is_digit(at, end) && *sum < UINT64_C(100000000000)) {
		uint64_t part;
		unsigned count = ps_read_digits(at, &part);

		*sum = *sum * tens[count] + part;
		at += count;
	}
	return at;
}

const char *
ps_parse_u64(const char *text, const char *end, uint64_t *value)
{
	uint64_t sum = 0;

	if (!is_digit(text, end))
		return NULL;
	for (text = take_digits(text, end, &sum); is_digit(text, end); text++)
		if (__builtin_mul_overflow(sum, 10, &sum) ||
		    __builtin_add_overflow(sum, *text - '0', &sum))
			return NULL;
	*value = sum;
	return text;
}

const char *
ps_parse_after(const char *text, const char *prefix, uint64_t *value)
{
	text = ps_skip_prefix(text, prefix);
	return text ? ps_parse_u64(text, text + strlen(text), value) : NULL;
}

static const char *
scan_sign(const char *at, const char *end, bool *negative)
{
	int first = at < end ? *at : 0;

	*negative = first == '-';
	return at + ((first == '-') | (first == '+'));
}

static inline __attribute__((always_inline)) const char *
scan_digits(const char *at, const char *end, struct decimal *d)
{
	for (; is_digit(at, end); at++) {
		if (d->digits < UINT64_C(1000000000000000000))
			d->digits = d->digits * 10 + (uint64_t)(*at - '0');
		else
			d->power++;
	}
	return at;
}

static inline __attribute__((always_inline)) const char *
scan_exponent(const char *text, const char *end, int64_t *power)
{
	int64_t sum = 0;
	bool negative;
	const char *at;

	if (text == end || (*text != 'e' && *text != 'E'))
		return text;
	at = scan_sign(text + 1, end, &negative);
	if (!is_digit(at, end))
		return text;
	for (; is_digit(at, end); at++)
		if (sum < HUGE_POWER)
			sum = sum * 10 + (*at - '0');
	*power += negative ? -sum : sum;
	return at;
}

static inline __attribute__((always_inline)) const char *
scan_decimal(const char *at, const char *end, struct decimal *d)
{
	bool has_point;

	*d = (struct decimal){ 0 };
	d->first = scan_sign(at, end, &d->negative);
	d->last = at = scan_digits(d->first, end, d);
	has_point = at < end && *at == '.';
	if (has_point) {
		d->last = scan_digits(take_digits(at + 1, end, &d->digits), end, d);
		d->last_power = at + 1 - d->last;
	}
	if (d->last - d->first == has_point)
		return NULL;
	at = scan_exponent(d->last, end, &d->last_power);
	d->power += d->last_power;
	return at;
}

/* Spell d for strtod as digits and an exponent: without a point, no locale misreads it. */
static const char *
respell(const struct decimal d, char text[MAX_DIGITS + PS_NUMBER_SIZE])
{
	int64_t power = d.last_power;
	size_t size = 1;

	text[0] = '0';
	for (const char *at = d.first; at < d.last; at++) {
		if (*at == '.' || (*at == '0' && size == 1))
			continue;
		if (size < MAX_DIGITS) {
			text[size++] = *at;
			continue;
		}
		power++;
		if (*at != '0')
			text[size - 1] = '1'; /* only that the tail is not zero can matter */
	}
	snprintf(text + size, PS_NUMBER_SIZE, "e%lld", (long long)power);
	return text;
}

static bool
has_exact_power(int64_t power)
{
	return power >= -EXACT_POWER && power <= EXACT_POWER;
}

static double
times_power(double value, int64_t power)
{
	return power < 0 ? value / powers[-power] : value * powers[power];
}

const char *
ps_parse_double(const char *text, const char *end, double *value)
{
	char spelled[MAX_DIGITS + PS_NUMBER_SIZE];
	struct decimal d;
	double size;

	end = scan_decimal(text, end, &d);
	if (!end)
		return NULL;
	/* One operation on two exact operands rounds correctly. */
	if (d.digits <= UINT64_C(1) << DBL_MANT_DIG && has_exact_power(d.power))
		size = times_power((double)d.digits, d.power);
	else
		size = strtod(respell(d, spelled), NULL);
	*value = size * signs[d.negative];
	return isfinite(size) ? end : NULL;
}

/* Whether a double that is off by a few units in its last place still rounds to the right float. */
static bool
rounds_safely(double value)
{
	const uint64_t half = UINT64_C(1) << (DBL_MANT_DIG - FLT_MANT_DIG - 1), slack = 8;
	uint64_t bits;

	memcpy(&bits, &value, sizeof bits);
	return value < FLT_MAX && (bits & (2 * half - 1)) - (half - slack) > 2 * slack;
}

const char *
ps_parse_float(const char *text, const char *end, float *value)
{
	char spelled[MAX_DIGITS + PS_NUMBER_SIZE];
	struct decimal d;
	double near;
	float size;

	end = scan_decimal(text, end, &d);
	if (!end)
		return NULL;
	near = has_exact_power(d.power) ? times_power((double)d.digits, d.power) : HUGE_VAL;
	size = rounds_safely(near) ? (float)near : strtof(respell(d, spelled), NULL);
	*value = size * signs[d.negative];
	return isfinite(size) ? end : NULL;
}

size_t
ps_format_u64(char *text, uint64_t value)
{
	char digits[20];
	size_t size = 0;

	do
		digits[sizeof digits - ++size] = (char)('0' + value % 10);
	while (value /= 10);
	memcpy(text, digits + sizeof digits - size, size);
	text[size] = '\0';
	return size;
}

/* As %g does, but with a point in every locale. */
static size_t
format_digits(char *text, double value, int digits)
{
	char local[2 * PS_NUMBER_SIZE];
	size_t size = 0;

	snprintf(local, sizeof local, "%.*g", digits, value);
	for (const char *at = local; *at; at++) {
		if (!isfinite(value) || strchr("0123456789+-e", *at))
			text[size++] = *at;
		else if (size == 0 || text[size - 1] != '.')
			text[size++] = '.';
	}
	text[size] = '\0';
	return size;
}

static size_t
format_whole(char *text, double value)
{
	bool negative = signbit(value);

	text[0] = '-';
	return negative + ps_format_u64(text + negative, (uint64_t)fabs(value));
}

/* A number of units of 10^-decimals, without trailing zeros. */
static size_t
format_fixed(char *text, uint64_t units, int decimals)
{
	size_t size;

	for (; decimals > 0 && units % 10 == 0; decimals--)
		units /= 10;
	size = ps_format_u64(text, units / (uint64_t)powers[decimals]);
	if (decimals == 0)
		return size;
	text[size] = '.';
	text[size + 1 + (size_t)decimals] = '\0';
	for (size_t at = size + (size_t)decimals; at > size; at--, units /= 10)
		text[at] = (char)('0' + units % 10);
	return size + 1 + (size_t)decimals;
}

/* From 1e-4 to 1e5, printf uses no exponent, and a float times each power of ten that is needed is
 * exact in a double. */
static size_t
format_moderate(char *text, double value)
{
	int decimals = 1;

	while (value * powers[decimals] < powers[FLT_DIG - 1])
		decimals++;
	for (int digits = FLT_DIG;; digits++, decimals++) {
		double units = rint(value * powers[decimals]);

		if (digits == FLT_DECIMAL_DIG || (float)(units / powers[decimals]) == value)
			return format_fixed(text, (uint64_t)units, decimals);
	}
}

size_t
ps_format_general(char *text, float value)
{
	double magnitude = fabsf(value);

	if (magnitude >= 1e-4 && magnitude < 1e5) {
		text[0] = '-';
		return (value < 0) + format_moderate(text + (value < 0), magnitude);
	}
	for (int digits = FLT_DIG;; digits++) {
		size_t size = format_digits(text, value, digits);
		float back;

		if (digits == FLT_DECIMAL_DIG ||
		    (ps_parse_float(text, text + size, &back) && back == value))
			return size;
	}
}

size_t
ps_format_float(char *text, float value)
{
	return fabsf(value) <= 0x1p24F && value == truncf(value) ? format_whole(text, value)
	                                                         : ps_format_general(text, value);
}

size_t
ps_format_double(char *text, double value)
{
	if (fabs(value) <= 0x1p53 && value == trunc(value))
		return format_whole(text, value);
	for (int digits = DBL_DIG;; digits++) {
		size_t size = format_digits(text, value, digits);
		double back;

		if (digits == DBL_DECIMAL_DIG ||
		    (ps_parse_double(text, text + size, &back) && back == value))
			return size;
	}
}
