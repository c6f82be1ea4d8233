/* Decimal numbers, read and printed exactly, whatever the locale. */
#ifndef PS_BASE_NUMBER_H
#define PS_BASE_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PS_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Read the number that starts [text, end) and return what follows it, or NULL if there is none
 * or it does not fit.  No space is skipped; nan, inf and hexadecimal are not numbers. */
const char *ps_parse_u64(const char *text, const char *end, uint64_t *value);
const char *ps_parse_float(const char *text, const char *end, float *value);
const char *ps_parse_double(const char *text, const char *end, double *value);

/* The same for a prefix and then a number, at the start of a string.  NULL gives NULL. */
const char *ps_parse_after(const char *text, const char *prefix, uint64_t *value);

/* Of eight bytes of text from which '0' has been taken by xor: bit 7 of each that is no digit, up
 * to the first of those. */
static inline uint64_t
ps_non_digits(uint64_t word)
{
	return ((word + PS_EACH_BYTE(0x80 - 10)) | word) & PS_EACH_BYTE(0x80);
}

/* The number that eight such digits make. */
static inline uint64_t
ps_eight_digits(uint64_t word)
{
	word = (word * (10 * 0x100 + 1) >> 8) & 0x00ff00ff00ff00ffU;
	word = (word * (100 * 0x10000 + 1) >> 16) & 0x0000ffff0000ffffU;
	return word * (10000 * UINT64_C(0x100000000) + 1) >> 32;
}

/* Read the digits that start eight bytes, and return how many they are.  With none, the value means
 * nothing. */
static inline unsigned
ps_read_digits(const char *at, uint64_t *value)
{
	uint64_t word, others;
	unsigned digits;

	memcpy(&word, at, sizeof word);
	word ^= PS_EACH_BYTE('0');
	others = ps_non_digits(word);
	digits = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
	*value = ps_eight_digits(word << (-8 * digits & 63));
	return digits;
}

/* The reverse, for a value of up to eight digits: fill eight bytes, and return how many are its. */
static inline unsigned
ps_write_digits(char *at, uint32_t value)
{
	uint64_t word = value / 10000 | (uint64_t)(value % 10000) << 32, high;
	unsigned zeros;

	high = word * 10486 >> 20 & 0x0000007f0000007fU;
	word = (word - 100 * high) << 16 | high;
	high = word * 103 >> 10 & 0x000f000f000f000fU;
	word = (word - 10 * high) << 8 | high;
	zeros = (unsigned)__builtin_ctzll(word | UINT64_C(1) << 56) / 8;
	word = (word | PS_EACH_BYTE('0')) >> 8 * zeros;
	memcpy(at, &word, sizeof word);
	return 8 - zeros;
}

#define PS_NUMBER_SIZE 32

/* Write few digits that read back exactly, and a NUL, into PS_NUMBER_SIZE bytes.
 * Return the length. */
size_t ps_format_u64(char *text, uint64_t value);
size_t ps_format_float(char *text, float value);
size_t ps_format_double(char *text, double value);

/* As ps_format_float, but always as %g does: a million is 1e+06. */
size_t ps_format_general(char *text, float value);

/* ps_format_double or ps_format_float, for a value that is stored as a double or as a float. */
static inline size_t
ps_format_value(char *text, double value, bool is_double)
{
	return is_double ? ps_format_double(text, value) : ps_format_float(text, (float)value);
}

#endif
