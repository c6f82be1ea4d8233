/* The four messages under a key.  Each is first delivered as a third party has changed it, which
 * must achieve nothing, and then as it was sent. */
#include <sodium.h>

#include "fuzz.h"
#include "wire/proto/message.h"
#include "wire/transport/secure-channel.h"

#define ADDRESS "tcp://192.0.2.1:7000"

static const char body[] = "a body that is longer than a block";
static const struct ps_secret secret = { .for_handshakes = { 1 }, .for_channels = { 2 } };
static struct ps_acceptor acceptor = { .secret = &secret, .name = ADDRESS }, keyless_acceptor;

struct talk {
	struct ps_bytes input;
	struct ps_secure_channel channel;
	struct ps_message_key key;
	struct ps_buffer sent, changed, out;
};

typedef bool delivery(struct talk *t, struct ps_bytes message);

static bool
listener_accepts(struct talk *t, struct ps_bytes message)
{
	struct ps_message_key unused;

	ps_acceptor_receive(&keyless_acceptor, message, &t->out, &unused);
	return ps_acceptor_receive(&acceptor, message, &t->out, &t->key) != PS_ACCEPTOR_REFUSED;
}

static bool
caller_accepts(struct talk *t, struct ps_bytes message)
{
	enum ps_secure_result result =
	    ps_secure_channel_receive(&t->channel, &secret, message, &t->out);
	struct ps_bytes refusal = ps_buffer_bytes(&t->out);
	struct ps_error error = { 0 };
	struct ps_message_header header;

	if (result == PS_SECURE_REFUSED &&
	    checked(ps_reply_get(&refusal, 0, &header, &error), &error) == 0)
		violation("a refusal reads as a reply");
	return result == PS_SECURE_OPENED || result == PS_SECURE_REPLY;
}

/* The input has a byte for the change of size, and one for the count of the pairs that follow: a
 * place, and the bits to flip there.  Return whether the message now differs. */
static bool
change(struct talk *t)
{
	size_t size = (uint8_t)(t->sent.size + ps_get_u8(&t->input));
	unsigned char *bytes;

	ps_buffer_clear(&t->changed);
	bytes = memset(must(ps_put_space(&t->changed, size + 1)), 0, size + 1);
	t->changed.size = size;
	ps_copy(bytes, t->sent.data, PS_MIN(size, t->sent.size));
	for (int flips = ps_get_u8(&t->input); flips > 0; flips--) {
		size_t at = ps_get_u8(&t->input) % (size + 1);

		bytes[at] ^= ps_get_u8(&t->input);
	}
	return size != t->sent.size || memcmp(bytes, t->sent.data, size) != 0;
}

static void
deliver(struct talk *t, delivery *accepts, const char *what)
{
	if (change(t)) {
		/* Its own allocation shows a read past its end. */
		size_t size = t->changed.size;
		void *exact = memcpy(allocate(size + !size, 1), t->changed.data, size);

		if (accepts(t, ps_bytes_of(exact, size)))
			violation("a changed %s is accepted", what);
		free(exact);
	}
	if (!accepts(t, ps_buffer_bytes(&t->sent)))
		violation("the true %s is turned away", what);
}

static void
deliver_sealed(struct talk *t, delivery *accepts, const char *what)
{
	deliver(t, accepts, what);
	if (t->out.size != sizeof body || memcmp(t->out.data, body, sizeof body) != 0)
		violation("the %s has another body", what);
	if (accepts(t, ps_buffer_bytes(&t->sent)))
		violation("the %s is accepted twice", what);
}

static unsigned char *
space_to_seal(struct talk *t, size_t seal)
{
	ps_buffer_clear(&t->sent);
	return must(ps_put_space(&t->sent, sizeof body + seal));
}

void
fuzz_secure_channel(const char *name, struct ps_bytes input)
{
	const struct ps_bytes plain = ps_bytes_of(body, sizeof body);
	struct talk t = { .input = input };
	struct ps_error error = { 0 };

	(void)name;
	if (!acceptor.channels && (sodium_init() < 0 || ps_acceptor_open(&acceptor, &error) < 0))
		violation("the acceptor does not open");
	ps_secure_channel_hello(&t.channel, &secret, ADDRESS, &t.sent);
	deliver(&t, listener_accepts, "hello");
	ps_buffer_set(&t.sent, t.out.data, t.out.size);
	deliver(&t, caller_accepts, "welcome");
	ps_secure_channel_seal(&t.channel, plain, space_to_seal(&t, PS_SEALED_REQUEST_EXTRA));
	deliver_sealed(&t, listener_accepts, "request");
	ps_acceptor_seal(&t.key, plain, space_to_seal(&t, PS_SEALED_REPLY_EXTRA));
	deliver_sealed(&t, caller_accepts, "reply");
	ps_buffer_free(&t.sent);
	ps_buffer_free(&t.changed);
	ps_buffer_free(&t.out);
}
