/*
 * libsodium takes one block an instruction, which is slower than loopback TCP.  Where the CPU has
 * VAES, this takes four, and gives the same bytes.  No branch or address depends on a secret.
 * GHASH is computed as POLYVAL on reversed blocks (RFC 8452, appendix A).
 */
#include "wire/transport/aes-gcm.h"

#include <sodium.h>

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>
#include <pthread.h>

#include "base/util.h"
#include "compute/simd.h"

#define WIDE __attribute__((target("avx512f,avx512vl,avx512bw,aes,pclmul,vaes,vpclmulqdq")))
#define WIDE_INLINE static inline __attribute__((always_inline)) WIDE
#define POLYNOMIAL ((long long)0xc200000000000000U) /* its high half, less x^128 */

enum {
	ROUNDS = 14,
	BLOCK = 16,
	VECTOR = 4 * BLOCK,
	VECTORS = 4,
	STRIDE = VECTORS * VECTOR,
	POWERS = STRIDE / BLOCK
};

struct schedule {
	__m128i round_keys[ROUNDS + 1];
	__m128i powers[2 * POWERS]; /* of the hash key, falling to the first; then zeros */
};

/* Four products of blocks, or sums of such, before their reduction. */
struct products {
	__m512i low, middle, high;
};

static bool has_vaes;

static void
ask_cpu(void)
{
	unsigned a, b, c, d;

	has_vaes = __get_cpuid_count(7, 0, &a, &b, &c, &d) && c & bit_VAES && c & bit_VPCLMULQDQ;
}

static bool
is_wide(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, ask_cpu);
	return has_vaes && ps_vector_unit() == PS_VECTOR_AVX512;
}

WIDE_INLINE __m512i
reverse_blocks(__m512i blocks)
{
	return _mm512_shuffle_epi8(
	    blocks, _mm512_broadcast_i32x4(_mm_set_epi64x(0x0001020304050607, 0x08090a0b0c0d0e0f)));
}

WIDE_INLINE __m128i
reverse(__m128i block)
{
	return _mm512_castsi512_si128(reverse_blocks(_mm512_zextsi128_si512(block)));
}

WIDE_INLINE void
encrypt_blocks(const struct schedule *s, __m512i *blocks, int vectors)
{
#pragma GCC unroll 16
	for (int round = 0; round <= ROUNDS; round++) {
		__m512i key = _mm512_broadcast_i32x4(s->round_keys[round]);

#pragma GCC unroll 4
		for (int i = 0; i < vectors; i++)
			blocks[i] = round == 0       ? _mm512_xor_si512(blocks[i], key)
			            : round < ROUNDS ? _mm512_aesenc_epi128(blocks[i], key)
			                             : _mm512_aesenclast_epi128(blocks[i], key);
	}
}

WIDE_INLINE __m128i
encrypt_block(const struct schedule *s, __m128i block)
{
	__m512i blocks = _mm512_zextsi128_si512(block);

	encrypt_blocks(s, &blocks, 1);
	return _mm512_castsi512_si128(blocks);
}

WIDE_INLINE void
add_products(struct products *sum, __m512i a, __m512i b)
{
	sum->low ^= _mm512_clmulepi64_epi128(a, b, 0x00);
	sum->middle ^= _mm512_clmulepi64_epi128(a, b, 0x01) ^ _mm512_clmulepi64_epi128(a, b, 0x10);
	sum->high ^= _mm512_clmulepi64_epi128(a, b, 0x11);
}

/* One step of Montgomery reduction: divide by x^64. */
WIDE_INLINE __m512i
fold(__m512i x)
{
	return _mm512_shuffle_epi32(x, _MM_PERM_BADC) ^
	       _mm512_clmulepi64_epi128(x, _mm512_set1_epi64(POLYNOMIAL), 0x00);
}

WIDE_INLINE __m128i
reduce(struct products p)
{
	__m512i four = p.high ^ fold(p.middle ^ fold(p.low));
	__m256i two = _mm512_castsi512_si256(four) ^ _mm512_extracti64x4_epi64(four, 1);

	return _mm256_castsi256_si128(two) ^ _mm256_extracti128_si256(two, 1);
}

/* FIPS 197, section 5.2. */
WIDE static void
expand_key(struct schedule *s, const unsigned char *key)
{
	memcpy(s->round_keys, key, PS_GCM_KEY);
	for (int i = 2; i <= ROUNDS; i++) {
		__m128i words = s->round_keys[i - 2];
		__m128i last = _mm_aeskeygenassist_si128(s->round_keys[i - 1], 0);

		last = i % 2 ? _mm_shuffle_epi32(last, 0xaa)
		             : _mm_xor_si128(_mm_shuffle_epi32(last, 0xff),
		                             _mm_set1_epi32(1 << (i / 2 - 1)));
		words ^= _mm_slli_si128(words, 4);
		s->round_keys[i] = words ^ _mm_slli_si128(words, 8) ^ last;
	}
}

WIDE static void
list_powers(struct schedule *s)
{
	__m128i key = reverse(encrypt_block(s, _mm_setzero_si128()));
	__m128i overflows = _mm_srai_epi32(_mm_shuffle_epi32(key, 0xff), 31);

	/* Times x. */
	key = _mm_slli_epi64(key, 1) ^ _mm_slli_si128(_mm_srli_epi64(key, 63), 8) ^
	      (overflows & _mm_set_epi64x(POLYNOMIAL, 1));
	memset(s->powers, 0, sizeof s->powers);
	s->powers[POWERS - 1] = key;
	for (int i = POWERS - 1; i > 0; i--) {
		struct products p = { 0 };

		add_products(&p, _mm512_zextsi128_si512(s->powers[i]), _mm512_zextsi128_si512(key));
		s->powers[i - 1] = reduce(p);
	}
}

/* Hash up to a stride of bytes, which zeros follow. */
WIDE_INLINE __m128i
hash_stride(const struct schedule *s, __m128i hash, const unsigned char bytes[STRIDE], size_t size)
{
	const __m128i *powers = s->powers + POWERS - (size + BLOCK - 1) / BLOCK;
	struct products sum = { 0 };

#pragma GCC unroll 4
	for (size_t i = VECTORS; i-- > 0;) {
		__m512i blocks = reverse_blocks(_mm512_loadu_si512(bytes + i * VECTOR));

		if (i == 0)
			blocks ^= _mm512_zextsi128_si512(hash);
		add_products(&sum, blocks, _mm512_loadu_si512(powers + i * (VECTOR / BLOCK)));
	}
	return reduce(sum);
}

WIDE static __m128i
hash_padded(const struct schedule *s, __m128i hash, const unsigned char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += STRIDE) {
		unsigned char padded[STRIDE] = { 0 };
		size_t part = PS_MIN(size - at, (size_t)STRIDE);

		hash = hash_stride(s, hash, memcpy(padded, bytes + at, part), part);
	}
	return hash;
}

/* The counters are reversed, so that they can be added to. */
WIDE_INLINE void
apply_key_stream(const struct schedule *s, __m512i *counters, const unsigned char in[STRIDE],
                 unsigned char out[STRIDE])
{
	__m512i stream[VECTORS];

#pragma GCC unroll 4
	for (size_t i = 0; i < VECTORS; i++) {
		stream[i] = reverse_blocks(*counters);
		*counters = _mm512_add_epi32(*counters, _mm512_set4_epi32(0, 0, 0, VECTOR / BLOCK));
	}
	encrypt_blocks(s, stream, VECTORS);
#pragma GCC unroll 4
	for (size_t i = 0; i < VECTORS; i++)
		_mm512_storeu_si512(out + i * VECTOR,
		                    stream[i] ^ _mm512_loadu_si512(in + i * VECTOR));
}

/* Encrypt or decrypt, and give the tag of the ciphertext: the output or the input. */
WIDE static void
transform(const struct ps_aead_input *in, unsigned char *out, const unsigned char *ciphertext,
          unsigned char tag[PS_GCM_TAG])
{
	size_t whole = in->body.size / STRIDE * STRIDE, rest = in->body.size - whole;
	__m128i sizes =
	    reverse(_mm_set_epi64x((long long)in->head.size * 8, (long long)in->body.size * 8));
	__m128i first = _mm_set_epi32(1 << 24, 0, 0, 0), hash;
	unsigned char last[STRIDE] = { 0 };
	struct schedule s;
	__m512i counters;

	expand_key(&s, in->key);
	list_powers(&s);
	memcpy(&first, in->nonce, PS_GCM_NONCE);
	counters = _mm512_add_epi32(_mm512_broadcast_i32x4(reverse(first)),
	                            _mm512_set_epi64(0, 4, 0, 3, 0, 2, 0, 1));
	hash = hash_padded(&s, _mm_setzero_si128(), in->head.data, in->head.size);
	for (size_t at = 0; at < whole; at += STRIDE) {
		apply_key_stream(&s, &counters, in->body.data + at, out + at);
		hash = hash_stride(&s, hash, ciphertext + at, STRIDE);
	}
	memcpy(last, in->body.data + whole, rest);
	apply_key_stream(&s, &counters, last, last);
	memcpy(out + whole, last, rest);
	hash = hash_padded(&s, hash, ciphertext + whole, rest);
	hash = hash_padded(&s, hash, (const unsigned char *)&sizes, sizeof sizes);
	_mm_storeu_si128((__m128i *)tag, reverse(hash) ^ encrypt_block(&s, first));
	sodium_memzero(&s, sizeof s);
}
#endif

void
ps_aes_gcm_encrypt(const struct ps_aead_input *in, unsigned char *out,
                   unsigned char tag[PS_GCM_TAG])
{
#ifdef __x86_64__
	if (is_wide()) {
		transform(in, out, out, tag);
		return;
	}
#endif
	crypto_aead_aes256gcm_encrypt_detached(out, tag, NULL, in->body.data, in->body.size,
	                                       in->head.data, in->head.size, NULL, in->nonce,
	                                       in->key);
}

bool
ps_aes_gcm_decrypt(const struct ps_aead_input *in, unsigned char *out,
                   const unsigned char tag[PS_GCM_TAG])
{
#ifdef __x86_64__
	if (is_wide()) {
		unsigned char right[PS_GCM_TAG];

		transform(in, out, in->body.data, right);
		if (crypto_verify_16(right, tag) == 0)
			return true;
		sodium_memzero(out, in->body.size);
		return false;
	}
#endif
	return crypto_aead_aes256gcm_decrypt_detached(out, NULL, in->body.data, in->body.size, tag,
	                                              in->head.data, in->head.size, in->nonce,
	                                              in->key) == 0;
}
