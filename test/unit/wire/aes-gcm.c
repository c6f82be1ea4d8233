/* AES-256-GCM on each vector unit, against libsodium's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <sodium.h>

#include "compute/simd.h"
#include "wire/transport/aes-gcm.h"

static void
check(size_t head_size, size_t size)
{
	unsigned char seed[randombytes_SEEDBYTES] = { 0 }, tag[PS_GCM_TAG], right_tag[PS_GCM_TAG];
	size_t all = PS_GCM_KEY + PS_GCM_NONCE + head_size + size;
	unsigned char *key = test_malloc(all), *nonce = key + PS_GCM_KEY;
	unsigned char *head = nonce + PS_GCM_NONCE, *body = head + head_size;
	unsigned char *out = test_malloc(size), *right = test_malloc(size);
	struct ps_aead_input in = { key, nonce, ps_bytes_of(head, head_size),
		                    ps_bytes_of(body, size) };
	unsigned char *spoiled = size % 3 == 1                ? &right[size * 7 / 8]
	                         : size % 3 == 2 && head_size ? &head[head_size - 1]
	                                                      : &tag[size % PS_GCM_TAG];

	memcpy(seed, &all, sizeof all);
	randombytes_buf_deterministic(key, all, seed);
	crypto_aead_aes256gcm_encrypt_detached(right, right_tag, NULL, body, size, head, head_size,
	                                       NULL, nonce, key);
	ps_aes_gcm_encrypt(&in, out, tag);
	assert_int_equal(memcmp(out, right, size), 0);
	assert_memory_equal(tag, right_tag, sizeof tag);

	in.body = ps_bytes_of(right, size);
	assert_true(ps_aes_gcm_decrypt(&in, out, tag));
	assert_int_equal(memcmp(out, body, size), 0);
	*spoiled ^= 1 << size % 8;
	assert_false(ps_aes_gcm_decrypt(&in, out, tag));
	assert_true(size < PS_GCM_TAG || memcmp(out, body, size / 2) != 0);
	test_free(right);
	test_free(out);
	test_free(key);
}

static void
every_unit_gives_libsodiums_bytes(void **unused)
{
	(void)unused;
	assert_true(sodium_init() >= 0);
	if (!crypto_aead_aes256gcm_is_available())
		skip();
	for (int unit = 0; unit < PS_VECTOR_UNITS && ps_vector_use(unit); unit++) {
		for (size_t size = 0; size < 1100; size++) {
			check(12, size);
			check(size % 600, size / 2);
		}
		check(4, (1 << 20) + 333); /* the counter carries into its third byte */
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_unit_gives_libsodiums_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
