#include "wire/proto/message.h"

enum {
	MAGIC = 'P' | 'S' << 8
};

void
ps_header_put(struct ps_buffer *out, struct ps_message_header header)
{
	ps_put_u16(out, MAGIC);
	ps_put_u8(out, PS_PROTOCOL_VERSION);
	ps_put_u8(out, header.type);
	ps_put_u32(out, header.waited_us);
	ps_put_u64(out, header.cluster);
	ps_put_u64(out, header.version);
}

void
ps_header_patch(struct ps_buffer *message, struct ps_message_header header)
{
	size_t size = message->size;

	if (message->failed)
		return;
	message->size = 0;
	ps_header_put(message, header);
	message->size = size;
}

int
ps_header_get(struct ps_bytes *in, uint64_t cluster, struct ps_message_header *header,
              struct ps_error *err)
{
	uint16_t magic = ps_get_u16(in);
	uint8_t protocol = ps_get_u8(in);

	header->type = ps_get_u8(in);
	header->waited_us = ps_get_u32(in);
	header->cluster = ps_get_u64(in);
	header->version = ps_get_u64(in);
	if (magic == MAGIC && protocol != PS_PROTOCOL_VERSION)
		return ps_fail(err,
		               "a message in protocol version %u reached a program of version %d",
		               protocol, PS_PROTOCOL_VERSION);
	if (magic != MAGIC || in->failed)
		return ps_fail(err, "not a parameter server message");
	if (cluster && header->cluster && header->cluster != cluster)
		return ps_fail(err, "another cluster has taken this address");
	return 0;
}

int
ps_reply_get(struct ps_bytes *in, uint64_t cluster, struct ps_message_header *header,
             struct ps_error *err)
{
	if (ps_header_get(in, cluster, header, err) < 0)
		return -1;
	if (header->type == PS_REPLY_OK || header->type == PS_REPLY_LATER)
		return 0;
	err->kind = ps_get_u8(in) == PS_ERROR_USAGE ? PS_ERROR_USAGE : PS_ERROR_FAILURE;
	ps_get_text(in, err->text, sizeof err->text);
	if (header->type != PS_REPLY_ERROR || in->failed)
		return ps_fail(err, "malformed reply");
	return -1;
}

void
ps_error_reply(struct ps_buffer *out, const struct ps_error *error)
{
	ps_buffer_clear(out);
	ps_header_put(out, (struct ps_message_header){ .type = PS_REPLY_ERROR });
	ps_put_u8(out, (uint8_t)error->kind);
	ps_put_text(out, error->text);
}

void
ps_failure_put(struct ps_buffer *out, const struct ps_error *failure)
{
	ps_put_u8(out, (uint8_t)failure->kind);
	ps_put_text(out, failure->kind ? failure->text : "");
}

void
ps_failure_get(struct ps_bytes *in, struct ps_error *failure)
{
	failure->kind = ps_get_u8(in);
	ps_get_text(in, failure->text, sizeof failure->text);
	in->failed |= failure->kind > PS_ERROR_USAGE;
}

void
ps_failure_code(struct ps_coder c, struct ps_error *failure)
{
	if (c.out)
		ps_failure_put(c.out, failure);
	else
		ps_failure_get(c.in, failure);
}

int
ps_message_check(const struct ps_bytes *in, struct ps_error *err)
{
	return ps_bytes_done(in) ? 0 : ps_fail(err, "malformed message");
}
