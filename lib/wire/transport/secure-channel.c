#include "wire/transport/secure-channel.h"

#include <sodium.h>
#include <stdlib.h>

#include "base/util.h"
#include "wire/proto/message.h"
#include "wire/transport/address.h"

/* Both lie far below what the ciphers allow one key. */
#define MOST_BYTES (UINT64_C(4) << 30)
#define MOST_REQUESTS (UINT32_C(1) << 24)

enum {
	PREFIX = 4,
	TAG = crypto_aead_chacha20poly1305_ietf_ABYTES,
	NONCE = crypto_aead_chacha20poly1305_ietf_NPUBBYTES,
	MARK = crypto_auth_BYTES,
	REQUEST_HEAD = PS_SEALED_REQUEST_EXTRA - TAG,
	WELCOME_BODY = PREFIX + 1 + 4 + crypto_kx_PUBLICKEYBYTES,
	CALLERS = 1 << 16 /* a door forgets the oldest, who then says hello again */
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
	NO_TUNNEL = 1,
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
seal(const struct ps_message_key *pass, unsigned char *head, size_t head_size, struct ps_bytes body)
{
	unsigned char nonce[NONCE] = { 0 }, *out = head + head_size;
	size_t hidden = pass->cipher == HEAD_ONLY ? 0 : body.size;

	memcpy(nonce, &pass->count, sizeof pass->count);
	ps_copy(out, body.data, body.size - hidden);
	(pass->cipher == AES ? crypto_aead_aes256gcm_encrypt_detached
	                     : crypto_aead_chacha20poly1305_ietf_encrypt_detached)(
	    out, out + body.size, NULL, body.data, hidden, head, head_size, NULL, nonce, pass->key);
}

/* All that has been read of the message is its head. */
static bool
unseal(const struct ps_message_key *pass, struct ps_bytes in, struct ps_buffer *out)
{
	unsigned char nonce[NONCE] = { 0 };
	const unsigned char *body = in.data + in.at;
	size_t size = in.size - in.at - TAG, hidden = pass->cipher == HEAD_ONLY ? 0 : size;

	ps_buffer_clear(out);
	if (in.failed || in.size - in.at < TAG || !ps_put_space(out, size))
		return false;
	memcpy(nonce, &pass->count, sizeof pass->count);
	ps_copy(out->data, body, size - hidden);
	return (pass->cipher == AES ? crypto_aead_aes256gcm_decrypt_detached
	                            : crypto_aead_chacha20poly1305_ietf_decrypt_detached)(
	           out->data, NULL, body, hidden, body + size, in.data, in.at, nonce, pass->key) ==
	       0;
}

static uint8_t
ciphers_here(bool local)
{
	return local << HEAD_ONLY | 1 << CHACHA | crypto_aead_aes256gcm_is_available() << AES;
}

/* A welcome's mark covers the hello's, and so fits no other hello. */
static void
mark_welcome(const struct ps_secret *secret, const unsigned char *hello_mark,
             const unsigned char *welcome, unsigned char mark[MARK])
{
	unsigned char both[MARK + WELCOME_BODY];

	memcpy(both, hello_mark, MARK);
	memcpy(both + MARK, welcome, WELCOME_BODY);
	crypto_auth(mark, both, sizeof both, secret->for_greetings);
}

/* Tie a key from the exchange to the cluster's key, and to all that the two ends have said. */
static void
finish_pass(struct ps_message_key *pass, const struct ps_secret *secret, const unsigned char *mark,
            uint8_t cipher)
{
	unsigned char both[PS_SECRET_SIZE + MARK];

	memcpy(both, pass->key, PS_SECRET_SIZE);
	memcpy(both + PS_SECRET_SIZE, mark, MARK);
	*pass = (struct ps_message_key){ .cipher = cipher };
	crypto_generichash(pass->key, PS_SECRET_SIZE, both, sizeof both, secret->for_tunnels,
	                   PS_SECRET_SIZE);
	sodium_memzero(both, sizeof both);
}

bool
ps_secure_channel_usable(const struct ps_secure_channel *tunnel)
{
	return tunnel->open && tunnel->bytes < MOST_BYTES && tunnel->request.count < MOST_REQUESTS;
}

void
ps_secure_channel_close(struct ps_secure_channel *tunnel)
{
	sodium_memzero(tunnel, sizeof *tunnel);
}

void
ps_secure_channel_hello(struct ps_secure_channel *tunnel, const struct ps_secret *secret,
                        const char *address, struct ps_buffer *out)
{
	ps_secure_channel_close(tunnel);
	crypto_kx_keypair(tunnel->public_key, tunnel->private_key);
	begin(out, HELLO);
	ps_put_u8(out, ciphers_here(ps_address_path(address)));
	ps_put(out, tunnel->public_key, sizeof tunnel->public_key);
	ps_put_text(out, address);
	if (out->failed)
		return;
	crypto_auth(tunnel->hello_mark, out->data, out->size, secret->for_greetings);
	ps_put(out, tunnel->hello_mark, MARK);
}

static bool
take_welcome(struct ps_secure_channel *tunnel, const struct ps_secret *secret, struct ps_bytes in)
{
	uint8_t cipher = ps_get_u8(&in);
	uint32_t id = ps_get_u32(&in);
	const unsigned char *theirs = ps_get_array(&in, 1, crypto_kx_PUBLICKEYBYTES);
	const unsigned char *given = ps_get_array(&in, 1, MARK);
	unsigned char mark[MARK];

	if (!ps_bytes_done(&in))
		return false;
	mark_welcome(secret, tunnel->hello_mark, in.data, mark);
	if (sodium_memcmp(mark, given, MARK) != 0 || cipher > AES ||
	    !(ciphers_here(true) >> cipher & 1) ||
	    crypto_kx_client_session_keys(tunnel->reply.key, tunnel->request.key,
	                                  tunnel->public_key, tunnel->private_key, theirs) != 0)
		return false;
	finish_pass(&tunnel->request, secret, mark, cipher);
	finish_pass(&tunnel->reply, secret, mark, cipher);
	sodium_memzero(tunnel->private_key, sizeof tunnel->private_key);
	tunnel->id = id;
	return tunnel->open = true;
}

void
ps_secure_channel_seal(struct ps_secure_channel *tunnel, struct ps_bytes request,
                       unsigned char *out)
{
	uint32_t head[] = { tunnel->id, ++tunnel->request.count };

	write_prefix(out, SEALED);
	memcpy(out + PREFIX, head, sizeof head);
	seal(&tunnel->request, out, REQUEST_HEAD, request);
	tunnel->reply.count = tunnel->request.count;
	tunnel->bytes += request.size;
}

/* The words are ours, for those of an unknown peer deserve no trust. */
static void
explain_refusal(const struct ps_secret *secret, struct ps_bytes in, struct ps_buffer *reply)
{
	struct ps_bytes whole = in;
	int reason = get_type(&in) == REFUSAL ? ps_get_u8(&in) : 0;
	struct ps_header header;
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
ps_secure_channel_receive(struct ps_secure_channel *tunnel, const struct ps_secret *secret,
                          struct ps_bytes in, struct ps_buffer *reply)
{
	struct ps_bytes whole = in;
	int type = get_type(&in);

	if (!tunnel->open && type == WELCOME)
		return take_welcome(tunnel, secret, in) ? PS_SECURE_OPENED : PS_SECURE_INVALID;
	if (!tunnel->open) {
		explain_refusal(secret, whole, reply);
		return PS_SECURE_REFUSED;
	}
	if (type == REFUSAL)
		return PS_SECURE_UNKNOWN;
	if (type != SEALED || !unseal(&tunnel->reply, in, reply))
		return PS_SECURE_INVALID;
	tunnel->reply.count = 0; /* which no reply has, so this one counts once */
	tunnel->bytes += reply->size;
	return PS_SECURE_REPLY;
}

int
ps_acceptor_open(struct ps_acceptor *door, struct ps_error *err)
{
	if (door->secret && !(door->callers = calloc(CALLERS, sizeof *door->callers)))
		return ps_fail_memory(err);
	return 0;
}

void
ps_acceptor_close(struct ps_acceptor *door)
{
	if (door->callers)
		sodium_memzero(door->callers,
		               PS_MIN(door->next_id, CALLERS) * sizeof *door->callers);
	free(door->callers);
	door->callers = NULL;
}

static enum ps_acceptor_result
refuse(struct ps_buffer *out, enum reason reason)
{
	begin(out, REFUSAL);
	ps_put_u8(out, reason);
	return PS_ACCEPTOR_REFUSED;
}

static enum ps_acceptor_result
welcome(struct ps_acceptor *door, const unsigned char *theirs, const unsigned char *hello_mark,
        uint8_t cipher, struct ps_buffer *out)
{
	struct ps_accepted_channel *caller = &door->callers[door->next_id % CALLERS];
	unsigned char public_key[PS_SECRET_SIZE], private_key[PS_SECRET_SIZE], mark[MARK];

	crypto_kx_keypair(public_key, private_key);
	caller->id = door->next_id++;
	begin(out, WELCOME);
	ps_put_u8(out, cipher);
	ps_put_u32(out, caller->id);
	ps_put(out, public_key, sizeof public_key);
	caller->known =
	    !out->failed && crypto_kx_server_session_keys(caller->request.key, caller->reply.key,
	                                                  public_key, private_key, theirs) == 0;
	sodium_memzero(private_key, sizeof private_key);
	if (!caller->known)
		return refuse(out, OTHER_KEY);
	mark_welcome(door->secret, hello_mark, out->data, mark);
	ps_put(out, mark, MARK);
	finish_pass(&caller->request, door->secret, mark, cipher);
	finish_pass(&caller->reply, door->secret, mark, cipher);
	return PS_ACCEPTOR_OPENED;
}

/* A hello that is sent again gets a tunnel whose keys its sender cannot work out. */
static enum ps_acceptor_result
take_hello(struct ps_acceptor *door, struct ps_bytes in, struct ps_buffer *out)
{
	uint8_t ciphers = ps_get_u8(&in) & ciphers_here(door->local);
	const unsigned char *theirs = ps_get_array(&in, 1, crypto_kx_PUBLICKEYBYTES), *mark;
	char meant[PS_ADDRESS_SIZE];

	ps_get_text(&in, meant, sizeof meant);
	mark = ps_get_array(&in, 1, MARK);
	if (!ps_bytes_done(&in) ||
	    crypto_auth_verify(mark, in.data, in.size - MARK, door->secret->for_greetings) != 0)
		return refuse(out, OTHER_KEY);
	if (door->name[0] && strcmp(meant, door->name) != 0)
		return refuse(out, OTHER_ADDRESS);
	return welcome(door, theirs, mark,
	               ciphers & 1 << HEAD_ONLY ? HEAD_ONLY
	               : ciphers & 1 << AES     ? AES
	                                        : CHACHA,
	               out);
}

static enum ps_acceptor_result
take_sealed(struct ps_acceptor *door, struct ps_bytes in, struct ps_buffer *out,
            struct ps_message_key *pass)
{
	uint32_t id = ps_get_u32(&in), count = ps_get_u32(&in);
	struct ps_accepted_channel *caller = &door->callers[id % CALLERS];

	if (!caller->known || caller->id != id || count <= caller->request.count)
		return refuse(out, NO_TUNNEL);
	*pass = caller->request;
	pass->count = count;
	if (!unseal(pass, in, out))
		return refuse(out, NO_TUNNEL);
	/* A count is admitted once and answered once, so it serves as the reply's nonce too. */
	*pass = caller->reply;
	pass->count = caller->request.count = count;
	return PS_ACCEPTOR_REQUEST;
}

enum ps_acceptor_result
ps_acceptor_receive(struct ps_acceptor *door, struct ps_bytes in, struct ps_buffer *out,
                    struct ps_message_key *pass)
{
	struct ps_bytes whole = in;
	int type = get_type(&in);
	struct ps_header header;
	struct ps_error error;

	if (type == HELLO || type == SEALED) {
		if (!door->secret)
			return refuse(out, NO_KEY);
		return type == HELLO ? take_hello(door, in, out) : take_sealed(door, in, out, pass);
	}
	if (ps_header_get(&whole, 0, &header, &error) == 0) {
		if (!door->secret) {
			ps_buffer_set(out, in.data, in.size);
			return PS_ACCEPTOR_REQUEST;
		}
		(void)ps_fail(&error, "it needs the cluster's key: add ?key=FILE to its address");
	}
	ps_error_reply(out, &error);
	return PS_ACCEPTOR_REFUSED;
}

void
ps_acceptor_seal(struct ps_message_key *pass, struct ps_bytes reply, unsigned char *out)
{
	write_prefix(out, SEALED);
	seal(pass, out, PREFIX, reply);
	sodium_memzero(pass, sizeof *pass);
}
