/* Secure channels under a key: what is let in, and what is not. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sodium.h>

#include "base/util.h"
#include "wire/proto/message.h"
#include "wire/transport/secure-channel.h"

#define ADDRESS "tcp://192.0.2.1:7000"

static const char plaintext[] = "a body that is longer than a block";
static struct ps_secret secret;
static struct ps_acceptor acceptor;
static struct ps_secure_channel channel;
static struct ps_buffer sent, taken, answer;
static struct ps_message_key reply_key;

static int
set_up(void **state)
{
	struct ps_error error;

	(void)state;
	if (sodium_init() < 0)
		return -1;
	randombytes_buf(secret.for_handshakes, PS_SECRET_SIZE);
	randombytes_buf(secret.for_channels, PS_SECRET_SIZE);
	acceptor = (struct ps_acceptor){ .secret = &secret };
	return ps_acceptor_open(&acceptor, &error);
}

static int
tear_down(void **state)
{
	(void)state;
	ps_acceptor_close(&acceptor);
	ps_buffer_free(&sent);
	ps_buffer_free(&taken);
	ps_buffer_free(&answer);
	return 0;
}

static enum ps_acceptor_result
to_acceptor(void)
{
	return ps_acceptor_receive(&acceptor, ps_buffer_bytes(&sent), &taken, &reply_key);
}

static enum ps_secure_result
to_caller(const struct ps_buffer *in)
{
	return ps_secure_channel_receive(&channel, &secret, ps_buffer_bytes(in), &answer);
}

static void
handshake(const char *address)
{
	ps_secure_channel_hello(&channel, &secret, address, &sent);
	assert_int_equal(to_acceptor(), PS_ACCEPTOR_OPENED);
	assert_int_equal(to_caller(&taken), PS_SECURE_OPENED);
}

static void
seal_request(void)
{
	ps_buffer_clear(&sent);
	ps_secure_channel_seal(&channel, ps_bytes_of(plaintext, sizeof plaintext),
	                       ps_put_space(&sent, sizeof plaintext + PS_SEALED_REQUEST_EXTRA));
}

static void
seal_reply(void)
{
	ps_buffer_clear(&sent);
	ps_acceptor_seal(&reply_key, ps_bytes_of(plaintext, sizeof plaintext),
	                 ps_put_space(&sent, sizeof plaintext + PS_SEALED_REPLY_EXTRA));
}

static bool
shows_plaintext(const struct ps_buffer *buffer)
{
	return memmem(buffer->data, buffer->size, plaintext, sizeof plaintext);
}

/* Open a channel as a processor without AES would, by the specification and libsodium alone. */
static void
follows_the_specification(void **state)
{
	unsigned char public[32], private[32], keys[2][64], key[32], macs[32 + 41], body[64];
	unsigned char nonce[12] = { 5 }, *at;

	(void)state;
	crypto_kx_keypair(public, private);
	ps_buffer_set(&sent, "PS\2\x60\2", 5);
	ps_put(&sent, public, 32);
	ps_put_text(&sent, ADDRESS);
	crypto_auth(macs, sent.data, sent.size, secret.for_handshakes);
	ps_put(&sent, macs, 32);
	assert_int_equal(to_acceptor(), PS_ACCEPTOR_OPENED);
	assert_int_equal(taken.size, 41 + 32);
	assert_memory_equal(taken.data, "PS\2\x61\1", 5);
	memcpy(macs + 32, taken.data, 41);
	assert_int_equal(crypto_auth_verify(taken.data + 41, macs, 73, secret.for_handshakes), 0);
	assert_int_equal(
	    crypto_kx_client_session_keys(keys[1], keys[0], public, private, taken.data + 9), 0);
	memcpy(keys[0] + 32, taken.data + 41, 32);
	memcpy(keys[1] + 32, taken.data + 41, 32);

	ps_buffer_set(&sent, "PS\2\x62", 4);
	ps_put(&sent, taken.data + 5, 4);
	ps_put_u32(&sent, 5);
	at = ps_put_space(&sent, sizeof plaintext + 16);
	crypto_generichash(key, 32, keys[0], 64, secret.for_channels, 32);
	crypto_aead_chacha20poly1305_ietf_encrypt(
	    at, NULL, (const void *)plaintext, sizeof plaintext, sent.data, 12, NULL, nonce, key);
	assert_int_equal(to_acceptor(), PS_ACCEPTOR_REQUEST);
	assert_true(shows_plaintext(&taken));

	seal_reply();
	crypto_generichash(key, 32, keys[1], 64, secret.for_channels, 32);
	assert_int_equal(crypto_aead_chacha20poly1305_ietf_decrypt(body, NULL, NULL, sent.data + 4,
	                                                           sent.size - 4, sent.data, 4,
	                                                           nonce, key),
	                 0);
	assert_memory_equal(body, plaintext, sizeof plaintext);
}

/* Spoil each byte in turn, and cut the message at each; then restore it. */
static void
no_damage_passes(struct ps_buffer *message, bool (*passes)(void))
{
	size_t size = message->size;

	for (size_t i = 0; i < size; i++) {
		message->data[i] ^= 4;
		assert_false(passes());
		message->data[i] ^= 4;
		message->size = i;
		assert_false(passes());
		message->size = size;
	}
	assert_true(passes());
}

static bool
is_accepted(void)
{
	return to_acceptor() != PS_ACCEPTOR_REFUSED;
}

static bool
opens_channel(void)
{
	return to_caller(&taken) == PS_SECURE_OPENED;
}

static bool
is_reply(void)
{
	return to_caller(&sent) == PS_SECURE_REPLY;
}

static void
every_byte_is_covered(void **state)
{
	(void)state;
	ps_secure_channel_hello(&channel, &secret, ADDRESS, &sent);
	no_damage_passes(&sent, is_accepted);
	no_damage_passes(&taken, opens_channel);
	seal_request();
	assert_false(shows_plaintext(&sent));
	no_damage_passes(&sent, is_accepted);
	assert_true(shows_plaintext(&taken));
	seal_reply();
	assert_false(shows_plaintext(&sent));
	no_damage_passes(&sent, is_reply);
	assert_true(shows_plaintext(&answer));
}

static void
nothing_counts_twice(void **state)
{
	struct ps_buffer first = { 0 };

	(void)state;
	handshake(ADDRESS);
	seal_request();
	ps_buffer_set(&first, sent.data, sent.size);
	assert_int_equal(to_acceptor(), PS_ACCEPTOR_REQUEST);
	assert_int_equal(ps_acceptor_receive(&acceptor, ps_buffer_bytes(&first), &taken,
	                                     &(struct ps_message_key){ 0 }),
	                 PS_ACCEPTOR_REFUSED);
	seal_reply();
	assert_memory_not_equal(first.data + 12, sent.data + 4, sizeof plaintext);
	assert_true(is_reply());
	assert_false(is_reply());

	ps_buffer_set(&taken, sent.data, sent.size);
	seal_request();
	assert_memory_not_equal(first.data + 12, sent.data + 12, sizeof plaintext);
	assert_int_equal(to_caller(&taken), PS_SECURE_INVALID);
	ps_buffer_free(&first);
}

/* The new acceptor hands out the same channel number, and hears the same hello. */
static void
a_restart_admits_no_recording(void **state)
{
	struct ps_buffer hello = { 0 };
	struct ps_error error;

	(void)state;
	handshake(ADDRESS);
	ps_buffer_set(&hello, sent.data, sent.size);
	seal_request();
	ps_acceptor_close(&acceptor);
	acceptor = (struct ps_acceptor){ .secret = &secret };
	assert_int_equal(ps_acceptor_open(&acceptor, &error), 0);
	assert_int_equal(
	    ps_acceptor_receive(&acceptor, ps_buffer_bytes(&hello), &taken, &reply_key),
	    PS_ACCEPTOR_OPENED);
	assert_int_equal(to_acceptor(), PS_ACCEPTOR_REFUSED);
	assert_int_equal(to_caller(&taken), PS_SECURE_UNKNOWN);
	ps_buffer_free(&hello);
}

static void
a_welcome_fits_one_hello(void **state)
{
	(void)state;
	handshake(ADDRESS);
	ps_secure_channel_hello(&channel, &secret, ADDRESS, &sent);
	assert_int_equal(to_caller(&taken), PS_SECURE_INVALID);
	PS_SET_TEXT(acceptor.name, "tcp://192.0.2.2:7000");
	assert_int_equal(to_acceptor(), PS_ACCEPTOR_REFUSED);
}

static void
only_unix_sockets_go_unencrypted(void **state)
{
	(void)state;
	for (int ends = 0; ends < 4; ends++) {
		acceptor.local = ends & 1;
		handshake(ends & 2 ? "ipc:///socket" : ADDRESS);
		seal_request();
		assert_int_equal(shows_plaintext(&sent), ends == 3);
		assert_int_equal(to_acceptor(), PS_ACCEPTOR_REQUEST);
		assert_true(shows_plaintext(&taken));
	}
}

static void
keys_are_retired_in_time(void **state)
{
	(void)state;
	handshake(ADDRESS);
	channel.bytes = (UINT64_C(4) << 30) - 1;
	assert_true(ps_secure_channel_usable(&channel));
	seal_request();
	assert_false(ps_secure_channel_usable(&channel));
	handshake(ADDRESS);
	channel.request.count = (1 << 24) - 1;
	assert_true(ps_secure_channel_usable(&channel));
	seal_request();
	assert_false(ps_secure_channel_usable(&channel));
}

static void
another_version_is_named(void **state)
{
	struct ps_message_header header;
	struct ps_error error;
	struct ps_bytes in;

	(void)state;
	ps_secure_channel_hello(&channel, &secret, ADDRESS, &sent);
	ps_buffer_set(&taken, "PS\3\x63\1", 5);
	assert_int_equal(to_caller(&taken), PS_SECURE_REFUSED);
	in = ps_buffer_bytes(&answer);
	assert_int_equal(ps_reply_get(&in, 0, &header, &error), -1);
	assert_non_null(strstr(error.text, "protocol version 3"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(follows_the_specification), TEST(every_byte_is_covered),
		TEST(nothing_counts_twice),      TEST(a_restart_admits_no_recording),
		TEST(a_welcome_fits_one_hello),  TEST(only_unix_sockets_go_unencrypted),
		TEST(keys_are_retired_in_time),  TEST(another_version_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
