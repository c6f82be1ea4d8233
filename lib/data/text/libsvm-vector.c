#include "data/text/libsvm-vector.h"

#include "base/util.h"
#include "compute/simd.h"
#include "data/lex/byte-mask.h"

#ifdef __x86_64__
#include <immintrin.h>

enum {
	AT_ONCE = 4,
	SHORTEST = 3, /* token */
	HALF = 16,    /* of a vector's bytes */
	LANES = 8,
	BATCH = 64, /* tokens */
	SPARE = 16, /* starts that may be written past the last */
	LEAST_POWER = -36
};

/* All tokens are found first, so that reading one need not wait for the one before.  Each blank
 * ends one, so there is an empty one between two blanks. */
struct tokens {
	const char *text;
	size_t count;
	const uint32_t *starts; /* [count + 1], as if a blank and another token followed */
};

/* From offset n on, this is the shuffle that puts the first n bytes at the end, behind zeros. */
static const signed char moves[2 * HALF] = { -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
	                                     -1, -1, -1, -1, -1, 0,  1,  2,  3,  4,  5,
	                                     6,  7,  8,  9,  10, 11, 12, 13, 14, 15 };

/* Times any 15 digits, they give a float that is 0 or normal. */
static const double powers[] = { 1e-36, 1e-35, 1e-34, 1e-33, 1e-32, 1e-31, 1e-30, 1e-29,
	                         1e-28, 1e-27, 1e-26, 1e-25, 1e-24, 1e-23, 1e-22, 1e-21,
	                         1e-20, 1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13,
	                         1e-12, 1e-11, 1e-10, 1e-9,  1e-8,  1e-7,  1e-6,  1e-5,
	                         1e-4,  1e-3,  1e-2,  1e-1,  1e0,   1e1,   1e2,   1e3,
	                         1e4,   1e5,   1e6,   1e7,   1e8,   1e9,   1e10,  1e11 };

#define BOTH_HALVES(vector) _mm256_broadcastsi128_si256(vector)

/* These list the offsets that follow blanks, and return the list's end. */

static inline uint64_t
take_four_bits(uint64_t bits, uint32_t first, uint32_t *to)
{
#pragma GCC unroll 4
	for (int i = 0; i < 4; i++, bits &= bits - 1)
		to[i] = first + (uint32_t)__builtin_ctzll(bits | UINT64_C(1) << 63);
	return bits;
}

/* Writing too many costs less than a branch for each. */
static PS_TARGET_AVX2 uint32_t *
list_starts_avx2(const char *text, size_t size, uint32_t *to)
{
	for (uint32_t at = 0; at < size; at += PS_STRIDE) {
		uint64_t blanks = ps_match_bytes(text + at, ' ', '\t') & ps_first_bytes(size - at);
		uint32_t *next = to + __builtin_popcountll(blanks);

		blanks = take_four_bits(take_four_bits(blanks, at + 1, to), at + 1, to + 4);
		for (to += 8; blanks; to += 4)
			blanks = take_four_bits(blanks, at + 1, to);
		to = next;
	}
	return to;
}

static PS_TARGET_AVX512 uint32_t *
list_starts_avx512(const char *text, size_t size, uint32_t *to)
{
	__m512i offsets = _mm512_setr_epi32(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16);

	for (size_t at = 0; at < size; at += PS_STRIDE) {
		__m512i bytes = _mm512_loadu_si512(text + at);
		uint64_t blanks = (_mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(' ')) |
		                   _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8('\t'))) &
		                  ps_first_bytes(size - at);

#pragma GCC unroll 4
		for (int part = 0; part < 4; part++, blanks >>= 16) {
			_mm512_storeu_si512(
			    to, _mm512_maskz_compress_epi32((__mmask16)blanks, offsets));
			to += __builtin_popcount((uint16_t)blanks);
			offsets = _mm512_add_epi32(offsets, _mm512_set1_epi32(16));
		}
	}
	return to;
}

/* Two tokens, each at the end of one half, behind zeros.  '0' is taken from every byte. */
static inline PS_TARGET_AVX2 __m256i
load_two(const char *text, const uint32_t *low, const uint32_t *high)
{
	__m256i bytes =
	    _mm256_loadu2_m128i((const void *)(text + high[0]), (const void *)(text + low[0]));
	__m256i shuffle =
	    _mm256_loadu2_m128i((const void *)(moves + 1 + (high[1] - high[0] - 2) % HALF),
	                        (const void *)(moves + 1 + (low[1] - low[0] - 2) % HALF));

	return _mm256_shuffle_epi8(_mm256_sub_epi8(bytes, _mm256_set1_epi8('0')), shuffle);
}

/* Zero if both are digits but for the colon. */
static inline PS_TARGET_AVX2 __m256i
find_wrong_bytes(__m256i a, __m256i b)
{
	const __m256i colon = BOTH_HALVES(_mm_setr_epi16(0, 0, 0, 0, 0, 0, 0, ':' - '0'));
	const __m256i most =
	    BOTH_HALVES(_mm_setr_epi8(9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 0, 9));

	return _mm256_subs_epu8(
	    _mm256_max_epu8(_mm256_xor_si256(a, colon), _mm256_xor_si256(b, colon)), most);
}

/* Join the digits into twos, then fours, then the first eight and the last six, then all. */
static inline PS_TARGET_AVX2 __m256i
join_digits(__m256i a, __m256i b)
{
	const __m256i twos = _mm256_set1_epi16(1 << 8 | 10);
	const __m256i fours = BOTH_HALVES(_mm_setr_epi16(100, 1, 100, 1, 100, 1, 1, 0));
	const __m256i parts = BOTH_HALVES(_mm_setr_epi16(10000, 1, 100, 1, 10000, 1, 100, 1));

	a = _mm256_madd_epi16(_mm256_maddubs_epi16(a, twos), fours);
	b = _mm256_madd_epi16(_mm256_maddubs_epi16(b, twos), fours);
	a = _mm256_madd_epi16(_mm256_packus_epi32(a, b), parts);
	return _mm256_add_epi64(_mm256_mul_epu32(a, _mm256_set1_epi64x(1000000)),
	                        _mm256_srli_epi64(a, 32));
}

static inline PS_TARGET_AVX2 __m128
last_digits(__m256i a, __m256i b)
{
	__m256i ends =
	    _mm256_permute4x64_epi64(_mm256_unpackhi_epi32(a, b), _MM_SHUFFLE(0, 0, 3, 1));

	return _mm_cvtepi32_ps(_mm_srli_epi32(_mm256_castsi256_si128(ends), 24));
}

/* Read all of four or more tokens whose values are one digit, as in 4711:1, or return false.  The
 * last four may overlap those before. */
static PS_TARGET_AVX2 bool
read_counts(const struct tokens tokens, struct ps_features *row)
{
	uint64_t *keys = row->keys;
	float *values = row->values;
	__m256i wrong = _mm256_setzero_si256(), ascents = _mm256_set1_epi8(-1), last = ascents;
	__m128i longest = _mm_setzero_si128(); /* less the shortest, so that too short is long */

	for (size_t i = 0;; i = PS_MIN(i + AT_ONCE, tokens.count - AT_ONCE)) {
		const uint32_t *starts = tokens.starts + i;
		__m256i a = load_two(tokens.text, starts, starts + 2);
		__m256i b = load_two(tokens.text, starts + 1, starts + 3), four = join_digits(a, b);
		__m128i steps = _mm_sub_epi32(_mm_loadu_si128((const void *)(starts + 1)),
		                              _mm_loadu_si128((const void *)starts));

		if (i > 0)
			last = _mm256_set1_epi64x((int64_t)keys[i - 1]);
		last = _mm256_blend_epi32(_mm256_permute4x64_epi64(four, _MM_SHUFFLE(2, 1, 0, 0)),
		                          last, 3);
		ascents = _mm256_and_si256(ascents, _mm256_cmpgt_epi64(four, last));
		wrong = _mm256_or_si256(wrong, find_wrong_bytes(a, b));
		longest =
		    _mm_max_epu32(longest, _mm_sub_epi32(steps, _mm_set1_epi32(SHORTEST + 1)));
		_mm256_storeu_si256((void *)(keys + i), four);
		_mm_storeu_ps(values + i, last_digits(a, b));
		if (i + AT_ONCE == tokens.count)
			break;
	}
	longest = _mm_subs_epu8(longest, _mm_set1_epi32(HALF - SHORTEST));
	if (!_mm256_testz_si256(wrong, wrong) || !_mm_testz_si128(longest, longest))
		return false;
	row->count = tokens.count;
	row->is_unsorted = _mm256_movemask_epi8(ascents) != -1;
	return true;
}

/* A number for each of LANES tokens.  A comparison gives -1 in each lane where it holds. */
typedef uint32_t lanes __attribute__((vector_size(LANES * sizeof(uint32_t))));

/* Bit i of a mask stands for byte i of the token. */
struct token_masks {
	lanes size, non_digits, colons, minuses, points;
	lanes tail; /* the last four bytes */
};

/* Where the parts of INDEX:[-]DIGITS[.DIGITS][e-DD] lie. */
struct parts {
	lanes is_usual;
	lanes colon, first; /* offsets; the value's digits start at the second */
	lanes whole, kept;  /* counts of those digits: before the point, and among the first 15 */
	lanes power;        /* the place in powers of the last that is kept */
	lanes sign, is_cut;
};

static inline PS_TARGET_AVX2 uint32_t
match(__m256i bytes, char wanted)
{
	return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(wanted)));
}

static inline PS_TARGET_AVX2 void
mask_token(const char *text, uint32_t size, struct token_masks *m, size_t lane)
{
	__m256i bytes = _mm256_loadu_si256((const void *)text);
	__m256i digits = _mm256_sub_epi8(bytes, _mm256_set1_epi8('0'));
	uint32_t tail;

	memcpy(&tail, text + PS_MAX(size, sizeof tail) - sizeof tail, sizeof tail);
	m->size[lane] = size;
	m->non_digits[lane] = match(_mm256_min_epu8(digits, _mm256_set1_epi8(10)), 10);
	m->colons[lane] = match(bytes, ':');
	m->minuses[lane] = match(bytes, '-');
	m->points[lane] = match(bytes, '.');
	m->tail[lane] = tail;
}

/* The place of the lowest bit, which a float has as its exponent. */
static inline PS_TARGET_AVX2 lanes
lowest_place(lanes bits)
{
	return ((lanes)_mm256_cvtepi32_ps((__m256i)(bits & -bits)) >> 23 & 0xff) - 127;
}

static inline PS_TARGET_AVX2 struct parts
find_parts(const struct token_masks *m)
{
	lanes has_e = (lanes)(((m->tail | ' ') & 0xff) == 'e'), e_sign = m->tail >> 8 & 0xff;
	lanes tens = (m->tail >> 16 & 0xff) - '0', ones = (m->tail >> 24) - '0';
	lanes exponent = (10 * tens + ones) & has_e, end = m->size - (has_e & 4);
	lanes end_bit = 1 << (end & 31), marks = m->non_digits & (end_bit - 1);
	lanes colon = marks & -marks, minus = colon << 1 & m->minuses;
	lanes point = marks ^ colon ^ minus, digits;
	struct parts p;

	p.colon = lowest_place(colon);
	p.sign = (lanes)(minus != 0) << 31;
	p.first = p.colon + 1 + (p.sign >> 31);
	p.whole = lowest_place(point | end_bit) - p.first;
	digits = end - p.first - ((lanes)(point != 0) & 1);
	p.is_cut = (lanes)(digits >= HALF) & 1;
	p.kept = (lanes)_mm256_min_epu32((__m256i)digits, _mm256_set1_epi32(HALF - 1));
	exponent -= 2 * (exponent & (lanes)(e_sign == '-'));
	p.power = p.whole - p.kept + exponent + (uint32_t)-LEAST_POWER;
	p.is_usual = (lanes)((m->size < 32) & (end < 32) & ((colon & m->colons) != 0) &
	                     (p.colon - 1 < HALF) & ((point & ((point - 1) | ~m->points)) == 0) &
	                     (digits != 0) & (p.power < (uint32_t)PS_COUNT(powers)));
	p.is_usual &=
	    ~has_e | (lanes)(((e_sign == '-') | (e_sign == '+')) & (tens < 10) & (ones < 10));
	return p;
}

/* The index twice in the low half, and the value's digits twice in the high one. */
static inline PS_TARGET_AVX2 __m256i
join_parts(const char *text, const struct parts *p, size_t lane)
{
	__m128i value = _mm_loadu_si128((const void *)(moves + p->kept[lane]));
	__m128i past_point = _mm_cmpgt_epi8(value, _mm_set1_epi8((char)(p->whole[lane] - 1)));
	__m256i x = _mm256_loadu2_m128i((const void *)(text + p->first[lane]), (const void *)text);

	x = _mm256_shuffle_epi8(
	    _mm256_sub_epi8(x, _mm256_set1_epi8('0')),
	    _mm256_set_m128i(_mm_sub_epi8(value, past_point),
	                     _mm_loadu_si128((const void *)(moves + p->colon[lane]))));
	x = _mm256_maddubs_epi16(x, _mm256_set1_epi16(1 << 8 | 10));
	x = _mm256_madd_epi16(x, _mm256_set1_epi32(1 << 16 | 100));
	x = _mm256_madd_epi16(_mm256_packus_epi32(x, x), _mm256_set1_epi32(1 << 16 | 10000));
	return _mm256_add_epi64(_mm256_mul_epu32(x, _mm256_set1_epi64x(100000000)),
	                        _mm256_srli_epi64(x, 32));
}

/* Round a bound below the value and one above it.  If they agree, that is the value's float. */
static inline PS_TARGET_AVX2 bool
round_value(__m128i digits, const struct parts *p, size_t lane, float *value)
{
	/* A whole number in the low bits of 2^52 adds itself to that. */
	static const double biases[2][2] = { { 0x1p52, 0x1p52 }, { 0x1p52, 0x1p52 - 1 } };
	__m128d bounds = _mm_sub_pd(_mm_or_pd(_mm_castsi128_pd(digits), _mm_set1_pd(0x1p52)),
	                            _mm_loadu_pd(biases[p->is_cut[lane]]));
	__m128d scales =
	    _mm_mul_pd(_mm_set1_pd(powers[p->power[lane]]), _mm_setr_pd(1 - 0x1p-49, 1 + 0x1p-49));
	uint64_t both =
	    (uint64_t)_mm_cvtsi128_si64(_mm_castps_si128(_mm_cvtpd_ps(_mm_mul_pd(bounds, scales))));
	uint32_t bits = (uint32_t)both | p->sign[lane];

	memcpy(value, &bits, sizeof bits);
	return (uint32_t)both == both >> 32;
}

/* Add features until one is unusual, and then return false.  Loops with short chains of
 * dependent steps overlap far better than one. */
static PS_TARGET_AVX2 bool
read_decimals(const struct tokens tokens, struct ps_features *row)
{
	const size_t first = row->count, most = PS_MIN(tokens.count - first, BATCH);
	const uint32_t *starts = tokens.starts + first;
	uint64_t *keys = row->keys + first, previous = first ? keys[-1] : 0;
	float *values = row->values + first;
	size_t groups = (most + LANES - 1) / LANES, i, ascents = 0;
	struct token_masks masks[BATCH / LANES];
	struct parts parts[BATCH / LANES];

	/* The last token fills the lanes that are left over. */
	for (size_t group = 0; group < groups; group++) {
#pragma GCC unroll 8
		for (size_t lane = 0; lane < LANES; lane++) {
			const uint32_t *start = starts + PS_MIN(group * LANES + lane, most - 1);

			mask_token(tokens.text + *start, start[1] - *start - 1, &masks[group],
			           lane);
		}
	}
	for (size_t group = 0; group < groups; group++)
		parts[group] = find_parts(&masks[group]);
	for (i = 0; i < most && parts[i / LANES].is_usual[i % LANES]; i++) {
		const struct parts *p = &parts[i / LANES];
		__m256i numbers = join_parts(tokens.text + starts[i], p, i % LANES);
		uint64_t key = (uint64_t)_mm_cvtsi128_si64(_mm256_castsi256_si128(numbers));

		if (!round_value(_mm256_extracti128_si256(numbers, 1), p, i % LANES, &values[i]))
			break;
		ascents += key > previous;
		keys[i] = previous = key;
	}
	row->count += i;
	row->is_unsorted |= i > 0 && ascents + (first == 0 && keys[0] == 0) != i;
	return i == most;
}

static bool
may_be_counts(const struct tokens tokens)
{
	return tokens.count >= AT_ONCE &&
	       tokens.starts[tokens.count] / (SHORTEST + 1) >= tokens.count &&
	       tokens.starts[1] > SHORTEST && tokens.text[tokens.starts[1] - 3] == ':';
}

const char *
ps_read_usual_features(struct ps_str text, struct ps_features *row, struct ps_buffer *scratch)
{
	enum ps_vector_unit unit = ps_vector_unit();
	struct ps_str trimmed = ps_trim(text);
	size_t size = ps_str_size(trimmed);
	struct tokens tokens;
	uint32_t *starts, *end;

	ps_buffer_clear(scratch);
	if (unit < PS_VECTOR_AVX2 ||
	    !(starts = ps_put_space(scratch, (size + 2 + SPARE) * sizeof *starts)))
		return text.text;
	end = (unit == PS_VECTOR_AVX2 ? list_starts_avx2 : list_starts_avx512)(trimmed.text, size,
	                                                                       starts + 1);
	*starts = 0;
	*end = (uint32_t)size + 1;
	tokens = (struct tokens){ trimmed.text, (size_t)(end - starts), starts };
	if (may_be_counts(tokens) && read_counts(tokens, row))
		return text.end;
	while (read_decimals(tokens, row))
		if (row->count == tokens.count)
			return text.end;
	return tokens.text + starts[row->count];
}
#else
const char *
ps_read_usual_features(struct ps_str text, struct ps_features *row, struct ps_buffer *scratch)
{
	(void)row;
	(void)scratch;
	return text.text;
}
#endif
