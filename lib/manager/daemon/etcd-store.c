/* The manager's state in etcd: encrypted if there is a key, and in pieces if it is large. */
#include <inttypes.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>

#include "base/time.h"
#include "base/util.h"
#include "manager/daemon/term.h"
#include "store/file/disk.h"
#include "wire/transport/leader.h"

#define STATE_NAME "state"
#define PIECES "pieces/"

enum {
	PIECE_SIZE = 512 << 10, /* etcd takes requests of 1.5 MiB by default */
	NONCE = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
	TAG = crypto_aead_xchacha20poly1305_ietf_ABYTES,
	PAUSE_MS = 100
};

static const struct ps_envelope envelope = { "PSDEPOT\n", "a manager's state in etcd", 1 };

struct name {
	char text[48];
};

/* Pieces are named by the revision that they replace, so none is overwritten while in use. */
static struct name
piece_name(int64_t replaced, uint32_t number)
{
	struct name name;

	snprintf(name.text, sizeof name.text, PIECES "%016" PRIx64 "-%08" PRIx32, replaced, number);
	return name;
}

static void
encrypt_state(const struct ps_secret *secret, struct ps_bytes state, struct ps_buffer *out)
{
	unsigned char *nonce = ps_put_space(out, NONCE + state.size + TAG);

	if (!nonce)
		return;
	randombytes_buf(nonce, NONCE);
	crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + NONCE, NULL, state.data, state.size,
	                                           NULL, 0, NULL, nonce, secret->for_storage);
}

static int
decrypt_state(const struct ps_etcd_store *s, struct ps_bytes whole, struct ps_buffer *state,
              struct ps_error *err)
{
	ps_buffer_clear(state);
	if (!ps_put_space(state, whole.size - PS_MIN(whole.size, NONCE + TAG)))
		return ps_fail_memory(err);
	if (whole.size < NONCE ||
	    crypto_aead_xchacha20poly1305_ietf_decrypt(state->data, NULL, NULL, whole.data + NONCE,
	                                               whole.size - NONCE, NULL, 0, whole.data,
	                                               s->secret->for_storage) != 0)
		return ps_fail(err, "%s: wrong key: its state was not sealed with the one in %s",
		               s->term->cluster, s->secret->path);
	return 1;
}

static int
read_pieces(const struct ps_etcd_store *s, int64_t replaced, uint32_t pieces,
            struct ps_buffer *whole, struct ps_error *err)
{
	struct ps_buffer piece = { 0 };
	int64_t revision;
	int found = 1;

	for (uint32_t i = 1; found > 0 && i < pieces; i++) {
		found = ps_etcd_get(s->term->etcd, piece_name(replaced, i).text, &piece, &revision,
		                    err);
		if (found > 0)
			ps_put(whole, piece.data, piece.size);
	}
	ps_buffer_free(&piece);
	if (found == 0) /* a leader may just have replaced them */
		return ps_fail_transient(err, "%s: a piece of its state is missing",
		                         s->term->cluster);
	return whole->failed ? ps_fail_memory(err) : found;
}

static int
unpack(const struct ps_etcd_store *s, const struct ps_buffer *head, struct ps_buffer *state,
       struct ps_error *err)
{
	const char *cluster = s->term->cluster;
	struct ps_buffer encrypted = { 0 }, *whole = s->secret ? &encrypted : state;
	struct ps_bytes in;
	int64_t replaced;
	uint32_t pieces;
	int status;

	if (ps_envelope_open(&envelope, cluster, head, &in, err) < 0)
		return -1;
	if (ps_get_u8(&in) != (s->secret != NULL))
		return ps_fail(err, "%s: its state is that of a cluster %s a key", cluster,
		               s->secret ? "without" : "with");
	replaced = (int64_t)ps_get_u64(&in);
	pieces = ps_get_u32(&in);
	ps_buffer_set(whole, in.data + in.at, in.size - in.at);
	status = read_pieces(s, replaced, pieces, whole, err);
	if (status > 0 && s->secret)
		status = decrypt_state(s, ps_buffer_bytes(&encrypted), state, err);
	ps_buffer_free(&encrypted);
	return status;
}

int
ps_etcd_store_read(struct ps_etcd_store *s, struct ps_buffer *state, struct ps_error *err)
{
	struct ps_buffer head = { 0 };
	int found = ps_etcd_get(s->term->etcd, STATE_NAME, &head, &s->revision, err);

	if (found > 0 && state)
		found = unpack(s, &head, state, err);
	ps_buffer_free(&head);
	return found;
}

/* The second guard stops a write of our own that was given up for lost and arrives late.  If such a
 * one has arrived in time, its repeat fails too, and the next term reads what is there. */
static int
put_as_leader(const struct ps_etcd_store *s, struct ps_etcd_put put, int64_t *revision,
              struct ps_error *err)
{
	struct ps_term *term = s->term;
	int64_t deadline_us = ps_now_us() + term->seconds * PS_SECOND;
	struct ps_error last;
	int status;

	put.guards[0].name = PS_LEADER_NAME;
	put.guards[0].revision = term->revision;
	put.guards[1].name = STATE_NAME;
	put.guards[1].revision = s->revision;
	while ((status = ps_etcd_put(term->etcd, &put, revision, &last)) == PS_AGAIN &&
	       ps_term_is_valid(term) && ps_now_us() < deadline_us)
		poll(NULL, 0, PAUSE_MS);
	if (status == 0 || status == PS_AGAIN) {
		ps_term_invalidate(term);
		return ps_fail(err, "this manager no longer leads");
	}
	if (status < 0)
		*err = last;
	return PS_MIN(status, 0);
}

static struct ps_bytes
piece_of(struct ps_bytes whole, uint32_t number)
{
	size_t at = (size_t)number * PIECE_SIZE;

	return ps_bytes_of(whole.data + at, PS_MIN(whole.size - at, PIECE_SIZE));
}

static int
write_pieces(struct ps_etcd_store *s, struct ps_bytes whole, struct ps_error *err)
{
	uint32_t pieces = (uint32_t)((whole.size + PIECE_SIZE - 1) / PIECE_SIZE);
	struct name first = piece_name(s->revision, 0);
	struct ps_etcd_put last = { .name = STATE_NAME,
		                    .drop_from = PIECES,
		                    .drop_to = first.text };
	struct ps_buffer head = { 0 };
	int64_t revision;
	int result;

	for (uint32_t i = 1; i < pieces; i++) {
		struct name name = piece_name(s->revision, i);
		struct ps_etcd_put put = { .name = name.text, .value = piece_of(whole, i) };

		if (put_as_leader(s, put, &revision, err) < 0)
			return -1;
	}
	ps_envelope_begin(&envelope, &head);
	ps_put_u8(&head, s->secret != NULL);
	ps_put_u64(&head, (uint64_t)s->revision);
	ps_put_u32(&head, pieces);
	ps_put(&head, whole.data, piece_of(whole, 0).size);
	ps_envelope_end(&head);
	last.value = ps_buffer_bytes(&head);
	result = head.failed ? ps_fail_memory(err) : put_as_leader(s, last, &s->revision, err);
	ps_buffer_free(&head);
	return result;
}

int
ps_etcd_store_write(struct ps_etcd_store *s, struct ps_bytes state, struct ps_error *err)
{
	struct ps_buffer encrypted = { 0 };
	int result;

	if (!s->secret)
		return write_pieces(s, state, err);
	encrypt_state(s->secret, state, &encrypted);
	result = encrypted.failed ? ps_fail_memory(err)
	                          : write_pieces(s, ps_buffer_bytes(&encrypted), err);
	ps_buffer_free(&encrypted);
	return result;
}
