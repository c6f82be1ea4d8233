#include "wire/transport/secure-channel.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/util.h"
#include "wire/transport/address.h"

/* Both lie far below what the ciphers allow one key. */
#define MAX_BYTES (UINT64_C(4) << 30)
#define MAX_REQUESTS (UINT32_C(1) << 24)

enum {
	PREFIX = 4,
	TAG = crypto_aead_chacha20poly1305_ietf_ABYTES,
	NONCE = crypto_aead_chacha20poly1305_ietf_NPUBBYTES,
	MAC = crypto_auth_BYTES,
	REQUEST_HEAD = PS_SEALED_REQUEST_EXTRA - TAG,
	WELCOME_BODY = PREFIX + 1 + 4 + crypto_kx_PUBLICKEYBYTES,
	MAX_CHANNELS = 1 << 16 /* an acceptor drops the oldest, whose caller says hello again */
};

enum type {
	NO_TYPE,
	HELLO = 96,
	WELCOME,
	SEALED,
	REFUSAL
};

enum cipher {
	HEAD_ONLY,
	CHACHA,
	AES
};

enum reason {
	NO_CHANNEL = 1,
	OTHER_KEY,
	NO_KEY,
	OTHER_ADDRESS
};

struct ps_accepted_channel {
	uint32_t id;
	struct ps_message_key request, reply; /* the former's count is the last that was admitted */
	bool known;
};

static void
write_prefix(unsigned char *out, enum type type)
{
	const unsigned char prefix[PREFIX] = { 'P', 'S', PS_PROTOCOL_VERSION, type };

	memcpy(out, prefix, PREFIX);
}

static void
begin(struct ps_buffer *out, enum type type)
{
	unsigned char prefix[PREFIX];

	write_prefix(prefix, type);
	ps_buffer_set(out, prefix, PREFIX);
}

static int
get_type(struct ps_bytes *in)
{
	const unsigned char *prefix = ps_get_array(in, 1, PREFIX);
	unsigned char ours[PREFIX];

	write_prefix(ours, NO_TYPE);
	return prefix && memcmp(prefix, ours, PREFIX - 1) == 0 ? prefix[PREFIX - 1] : NO_TYPE;
}

/* The head is in place; the body and the tag follow it. */
static void
seal(const struct ps_message_key *key, unsigned char *head, size_t head_size, struct ps_bytes body)
{
	unsigned char nonce[NONCE] = { 0 }, *out = head + head_size;
	size_t encrypted = key->cipher == HEAD_ONLY ? 0 : body.size;

	memcpy(nonce, &key->count, sizeof key->count);
	ps_copy(out, body.data, body.size - encrypted);
	(key->cipher == AES ? crypto_aead_aes256gcm_encrypt_detached
	                    : crypto_aead_chacha20poly1305_ietf_encrypt_detached)(
	    out, out + body.size, NULL, body.data, encrypted, head, head_size, NULL, nonce,
	    key->bytes);
}

/* All that has been read of the message is its head. */
static bool
unseal(const struct ps_message_key *key, struct ps_bytes in, struct ps_buffer *out)
{
	unsigned char nonce[NONCE] = { 0 };
	const unsigned char *body = in.data + in.at;
	size_t size = in.size - in.at - TAG, encrypted = key->cipher == HEAD_ONLY ? 0 : size;

	ps_buffer_clear(out);
	if (in.failed || in.size - in.at < TAG || !ps_put_space(out, size))
		return false;
	memcpy(nonce, &key->count, sizeof key->count);
	ps_copy(out->data, body, size - encrypted);
	return (key->cipher == AES ? crypto_aead_aes256gcm_decrypt_detached
	                           : crypto_aead_chacha20poly1305_ietf_decrypt_detached)(
	           out->data, NULL, body, encrypted, body + size, in.data, in.at, nonce,
	           key->bytes) == 0;
}

static uint8_t
supported_ciphers(bool local)
{
	return local << HEAD_ONLY | 1 << CHACHA | crypto_aead_aes256gcm_is_available() << AES;
}

/* A welcome's MAC covers the hello's, and so fits no other hello. */
static void
authenticate_welcome(const struct ps_secret *secret, const unsigned char *hello_mac,
                     const unsigned char *welcome, unsigned char mac[MAC])
{
	unsigned char both[MAC + WELCOME_BODY];

	memcpy(both, hello_mac, MAC);
	memcpy(both + MAC, welcome, WELCOME_BODY);
	crypto_auth(mac, both, sizeof both, secret->for_handshakes);
}

/* Tie a key from the exchange to the cluster's key, and to all that the two ends have said. */
static void
derive_key(struct ps_message_key *key, const struct ps_secret *secret, const unsigned char *mac,
           uint8_t cipher)
{
	unsigned char both[PS_SECRET_SIZE + MAC];

	memcpy(both, key->bytes, PS_SECRET_SIZE);
	memcpy(both + PS_SECRET_SIZE, mac, MAC);
	*key = (struct ps_message_key){ .cipher = cipher };
	crypto_generichash(key->bytes, PS_SECRET_SIZE, both, sizeof both, secret->for_channels,
	                   PS_SECRET_SIZE);
	sodium_memzero(both, sizeof both);
}

bool
ps_secure_channel_usable(const struct ps_secure_channel *channel)
{
	return channel->open && channel->bytes < MAX_BYTES && channel->request.count < MAX_REQUESTS;
}

void
ps_secure_channel_close(struct ps_secure_channel *channel)
{
	sodium_memzero(channel, sizeof *channel);
}

void
ps_secure_channel_hello(struct ps_secure_channel *channel, const struct ps_secret *secret,
                        const char *address, struct ps_buffer *out)
{
	ps_secure_channel_close(channel);
	crypto_kx_keypair(channel->public_key, channel->private_key);
	begin(out, HELLO);
	ps_put_u8(out, supported_ciphers(ps_address_path(address)));
	ps_put(out, channel->public_key, sizeof channel->public_key);
	ps_put_text(out, address);
	if (out->failed)
		return;
	crypto_auth(channel->hello_mac, out->data, out->size, secret->for_handshakes);
	ps_put(out, channel->hello_mac, MAC);
}

static bool
on_welcome(struct ps_secure_channel *channel, const struct ps_secret *secret, struct ps_bytes in)
{
	uint8_t cipher = ps_get_u8(&in);
	uint32_t id = ps_get_u32(&in);
	const unsigned char *theirs = ps_get_array(&in, 1, crypto_kx_PUBLICKEYBYTES);
	const unsigned char *given = ps_get_array(&in, 1, MAC);
	unsigned char mac[MAC];

	if (!ps_bytes_done(&in))
		return false;
	authenticate_welcome(secret, channel->hello_mac, in.data, mac);
	if (sodium_memcmp(mac, given, MAC) != 0 || cipher > AES ||
	    !(supported_ciphers(true) >> cipher & 1) ||
	    crypto_kx_client_session_keys(channel->reply.bytes, channel->request.bytes,
	                                  channel->public_key, channel->private_key, theirs) != 0)
		return false;
	derive_key(&channel->request, secret, mac, cipher);
	derive_key(&channel->reply, secret, mac, cipher);
	sodium_memzero(channel->private_key, sizeof channel->private_key);
	channel->id = id;
	return channel->open = true;
}

void
ps_secure_channel_seal(struct ps_secure_channel *channel, struct ps_bytes request,
                       unsigned char *out)
{
	uint32_t head[] = { channel->id, ++channel->request.count };

	write_prefix(out, SEALED);
	memcpy(out + PREFIX, head, sizeof head);
	seal(&channel->request, out, REQUEST_HEAD, request);
	channel->reply.count = channel->request.count;
	channel->bytes += request.size;
}

/* The text is ours: an unauthenticated peer's cannot be trusted. */
static void
explain_refusal(const struct ps_secret *secret, struct ps_bytes in, struct ps_buffer *reply)
{
	struct ps_bytes whole = in;
	int reason = get_type(&in) == REFUSAL ? ps_get_u8(&in) : 0;
	struct ps_message_header header;
	struct ps_error error;

	if (reason == NO_KEY)
		(void)ps_fail(&error, "it has no key, but the address names %s", secret->path);
	else if (reason == OTHER_ADDRESS)
		(void)ps_fail(&error, "this leads to a shard that has another address");
	else if (reason || ps_header_get(&whole, 0, &header, &error) == 0)
		(void)ps_fail(&error, "wrong key: its key is not the one in %s", secret->path);
	ps_error_reply(reply, &error);
}

enum ps_secure_result
ps_secure_channel_receive(struct ps_secure_channel *channel, const struct ps_secret *secret,
                          struct ps_bytes in, struct ps_buffer *reply)
{
	struct ps_bytes whole = in;
	int type = get_type(&in);

	if (!channel->open && type == WELCOME)
		return on_welcome(channel, secret, in) ? PS_SECURE_OPENED : PS_SECURE_INVALID;
	if (!channel->open) {
		explain_refusal(secret, whole, reply);
		return PS_SECURE_REFUSED;
	}
	if (type == REFUSAL)
		return PS_SECURE_UNKNOWN;
	if (type != SEALED || !unseal(&channel->reply, in, reply))
		return PS_SECURE_INVALID;
	channel->reply.count = 0; /* which no reply has, so this one counts once */
	channel->bytes += reply->size;
	return PS_SECURE_REPLY;
}

int
ps_acceptor_open(struct ps_acceptor *acceptor, struct ps_error *err)
{
	if (acceptor->secret &&
	    !(acceptor->channels = calloc(MAX_CHANNELS, sizeof *acceptor->channels)))
		return ps_fail_memory(err);
	return 0;
}

void
ps_acceptor_close(struct ps_acceptor *acceptor)
{
	if (acceptor->channels)
		sodium_memzero(acceptor->channels, PS_MIN(acceptor->next_id, MAX_CHANNELS) *
		                                       sizeof *acceptor->channels);
	free(acceptor->channels);
	acceptor->channels = NULL;
}

static enum ps_acceptor_result
refuse(struct ps_buffer *out, enum reason reason)
{
	begin(out, REFUSAL);
	ps_put_u8(out, reason);
	return PS_ACCEPTOR_REFUSED;
}

static enum ps_acceptor_result
welcome(struct ps_acceptor *acceptor, const unsigned char *theirs, const unsigned char *hello_mac,
        uint8_t cipher, struct ps_buffer *out)
{
	struct ps_accepted_channel *accepted =
	    &acceptor->channels[acceptor->next_id % MAX_CHANNELS];
	unsigned char public_key[PS_SECRET_SIZE], private_key[PS_SECRET_SIZE], mac[MAC];

	crypto_kx_keypair(public_key, private_key);
	accepted->id = acceptor->next_id++;
	begin(out, WELCOME);
	ps_put_u8(out, cipher);
	ps_put_u32(out, accepted->id);
	ps_put(out, public_key, sizeof public_key);
	accepted->known = !out->failed && crypto_kx_server_session_keys(
	                                      accepted->request.bytes, accepted->reply.bytes,
	                                      public_key, private_key, theirs) == 0;
	sodium_memzero(private_key, sizeof private_key);
	if (!accepted->known)
		return refuse(out, OTHER_KEY);
	authenticate_welcome(acceptor->secret, hello_mac, out->data, mac);
	ps_put(out, mac, MAC);
	derive_key(&accepted->request, acceptor->secret, mac, cipher);
	derive_key(&accepted->reply, acceptor->secret, mac, cipher);
	return PS_ACCEPTOR_OPENED;
}

/* A hello that is sent again gets a channel whose keys its sender cannot work out. */
static enum ps_acceptor_result
on_hello(struct ps_acceptor *acceptor, struct ps_bytes in, struct ps_buffer *out)
{
	uint8_t ciphers = ps_get_u8(&in) & supported_ciphers(acceptor->local);
	const unsigned char *theirs = ps_get_array(&in, 1, crypto_kx_PUBLICKEYBYTES), *mac;
	char address[PS_ADDRESS_SIZE];

	ps_get_text(&in, address, sizeof address);
	mac = ps_get_array(&in, 1, MAC);
	if (!ps_bytes_done(&in) ||
	    crypto_auth_verify(mac, in.data, in.size - MAC, acceptor->secret->for_handshakes) != 0)
		return refuse(out, OTHER_KEY);
	if (acceptor->name[0] && strcmp(address, acceptor->name) != 0)
		return refuse(out, OTHER_ADDRESS);
	return welcome(acceptor, theirs, mac,
	               ciphers & 1 << HEAD_ONLY ? HEAD_ONLY
	               : ciphers & 1 << AES     ? AES
	                                        : CHACHA,
	               out);
}

static enum ps_acceptor_result
on_sealed(struct ps_acceptor *acceptor, struct ps_bytes in, struct ps_buffer *out,
          struct ps_message_key *key)
{
	uint32_t id = ps_get_u32(&in), count = ps_get_u32(&in);
	struct ps_accepted_channel *accepted = &acceptor->channels[id % MAX_CHANNELS];

	if (!accepted->known || accepted->id != id || count <= accepted->request.count)
		return refuse(out, NO_CHANNEL);
	*key = accepted->request;
	key->count = count;
	if (!unseal(key, in, out))
		return refuse(out, NO_CHANNEL);
	/* A count is admitted once and answered once, so it serves as the reply's nonce too. */
	*key = accepted->reply;
	key->count = accepted->request.count = count;
	return PS_ACCEPTOR_REQUEST;
}

enum ps_acceptor_result
ps_acceptor_receive(struct ps_acceptor *acceptor, struct ps_bytes in, struct ps_buffer *out,
                    struct ps_message_key *key)
{
	struct ps_bytes whole = in;
	int type = get_type(&in);
	struct ps_message_header header;
	struct ps_error error;

	if (type == HELLO || type == SEALED) {
		if (!acceptor->secret)
			return refuse(out, NO_KEY);
		return type == HELLO ? on_hello(acceptor, in, out)
		                     : on_sealed(acceptor, in, out, key);
	}
	if (ps_header_get(&whole, 0, &header, &error) == 0) {
		if (!acceptor->secret)
			return PS_ACCEPTOR_PLAIN;
		(void)ps_fail(&error, "it needs the cluster's key: add ?key=FILE to its address");
	}
	ps_error_reply(out, &error);
	return PS_ACCEPTOR_REFUSED;
}

void
ps_acceptor_seal(struct ps_message_key *key, struct ps_bytes reply, unsigned char *out)
{
	write_prefix(out, SEALED);
	seal(key, out, PREFIX, reply);
	sodium_memzero(key, sizeof *key);
}
