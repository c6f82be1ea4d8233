/* AES-256-GCM (NIST SP 800-38D), for where crypto_aead_aes256gcm_is_available. */
#ifndef PS_WIRE_TRANSPORT_AES_GCM_H
#define PS_WIRE_TRANSPORT_AES_GCM_H

#include "base/bytes.h"

enum {
	PS_GCM_KEY = 32,
	PS_GCM_NONCE = 12,
	PS_GCM_TAG = 16
};

/* The tag covers the head too, which is not encrypted. */
struct ps_aead_input {
	const unsigned char *key, *nonce;
	struct ps_bytes head, body;
};

/* Write body.size bytes, which must not overlap the body, and the tag. */
void ps_aes_gcm_encrypt(const struct ps_aead_input *in, unsigned char *out,
                        unsigned char tag[PS_GCM_TAG]);

/* Return whether the tag is right; if not, out holds nothing of the body. */
bool ps_aes_gcm_decrypt(const struct ps_aead_input *in, unsigned char *out,
                        const unsigned char tag[PS_GCM_TAG]);

#endif
