#include "data/record/frames.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/codec/codec.h"

enum {
	VERSION = 1,
	ALIGNMENT = 8,
	LARGEST_BODY = 512 << 20,
	READ_STEP = 4 << 20,
	LARGE_BODY = 32 << 10,
	SEARCH_STEP = 32 << 10
};

static const char magic[] = { '\x89', 'P', 'S', 'R', '\r', '\n', '\x1a', '\n' };

struct head {
	char magic[sizeof magic];
	uint16_t version, kind;
	uint32_t size;
	uint64_t rows, body_checksum, checksum;
};

_Static_assert(sizeof(struct head) == 40, "a frame's head is stored as it lies");

int
ps_peek_magic(struct ps_stream *stream, unsigned char first, size_t size, struct ps_bytes *head,
              struct ps_error *err)
{
	if (ps_stream_peek(stream, 1, head, err) < 0)
		return -1;
	return head->size == 1 && head->data[0] == first ? ps_stream_peek(stream, size, head, err)
	                                                 : 0;
}

bool
ps_is_records(struct ps_bytes head)
{
	return head.size >= sizeof magic && memcmp(head.data, magic, sizeof magic) == 0;
}

/* The stream has refused other programs' files already. */
int
ps_peek_records(struct ps_stream *stream, struct ps_error *err)
{
	struct ps_bytes head;
	int letter;

	if (ps_peek_magic(stream, magic[0], sizeof magic, &head, err) < 0)
		return -1;
	letter = ps_has_magic(head) && head.size > PS_MAGIC_PREFIX_SIZE
	             ? head.data[PS_MAGIC_PREFIX_SIZE]
	             : 0;
	if (ps_is_records(head) || (letter != 'M' && letter != 'R'))
		return ps_is_records(head);
	return ps_fail(err, "%s: byte 0: this is %s", ps_stream_name(stream),
	               letter == 'M' ? "a model, not text or records"
	                             : "a record stream whose start is truncated or damaged");
}

static uint64_t
checksum(const struct head *h)
{
	return ps_hash(h, offsetof(struct head, checksum), 0);
}

static int
write_frame(struct ps_output *out, enum ps_frame_kind kind, uint64_t rows, struct ps_bytes body,
            struct ps_error *err)
{
	struct head h = { .version = VERSION,
		          .kind = kind,
		          .size = (uint32_t)body.size,
		          .rows = rows,
		          .body_checksum = ps_hash(body.data, body.size, 0) };

	if (body.size > LARGEST_BODY)
		return ps_fail(err, "a block of more than %d MiB", LARGEST_BODY >> 20);
	memcpy(h.magic, magic, sizeof magic);
	h.checksum = checksum(&h);
	if (ps_output_write(out, &h, sizeof h, err) < 0)
		return -1;
	return ps_output_write(out, body.data, body.size, err);
}

int
ps_frames_write_header(struct ps_output *out, struct ps_stream_header header, struct ps_error *err)
{
	struct ps_buffer body = { 0 };
	int status;

	ps_encode_header(&body, header);
	status = body.failed ? ps_fail_memory(err)
	                     : write_frame(out, PS_FRAME_HEADER, 0, ps_buffer_bytes(&body), err);
	ps_buffer_free(&body);
	return status;
}

int
ps_frames_write_block(struct ps_output *out, uint64_t rows, const struct ps_block_buffer *block,
                      struct ps_error *err)
{
	return write_frame(out, PS_FRAME_BLOCK, rows, ps_buffer_bytes(&block->bytes), err);
}

int
ps_frames_write_end(struct ps_output *out, uint64_t rows, struct ps_error *err)
{
	return write_frame(out, PS_FRAME_END, rows, ps_bytes_of(NULL, 0), err);
}

int
ps_frames_fail_at(const struct ps_frames *f, struct ps_error *err)
{
	return ps_fail_at(err, "%s: byte %" PRIu64, ps_stream_name(f->stream), f->offset);
}

static int
truncated(const struct ps_frames *f, struct ps_error *err)
{
	return ps_fail(err, "%s: byte %" PRIu64 ": truncated: input ends before the end marker",
	               ps_stream_name(f->stream), ps_stream_offset(f->stream));
}

static int
check_head(const struct ps_frames *f, const struct head *h, struct ps_error *err)
{
	if (memcmp(h->magic, magic, sizeof magic) != 0)
		return ps_fail(err, f->inside
		                        ? "damaged: expected a block or the end marker"
		                        : "expected nothing but records after the end marker");
	if (h->checksum != checksum(h))
		return ps_fail(err, "damaged: a frame's head does not match its checksum");
	if (h->version != VERSION)
		return ps_fail(err, "records of version %d; this program reads version %d",
		               h->version, VERSION);
	if (h->kind < PS_FRAME_HEADER || h->kind > PS_FRAME_END || h->size > LARGEST_BODY ||
	    h->size % ALIGNMENT)
		return ps_fail(err, "damaged: a frame of unknown kind or impossible size");
	if (f->inside && h->kind == PS_FRAME_HEADER)
		return ps_fail(err, "truncated: another stream starts before the end marker");
	if (!f->inside && h->kind != PS_FRAME_HEADER)
		return ps_fail(err, "damaged: the stream's header is missing");
	if (h->rows != f->rows)
		return ps_fail(err, "damaged: %" PRIu64 " rows come before here, not %" PRIu64,
		               f->rows, h->rows);
	return 0;
}

/* Return 1, or 0 at a proper end. */
static int
read_head(struct ps_frames *f, struct head *h, struct ps_error *err)
{
	ssize_t got;

	*h = (struct head){ 0 };
	f->offset = ps_stream_offset(f->stream);
	got = ps_stream_read(f->stream, h, sizeof *h, err);
	if (got < 0 || (got == 0 && !f->inside))
		return (int)got;
	if ((size_t)got < sizeof *h &&
	    memcmp(h->magic, magic, PS_MIN((size_t)got, sizeof magic)) == 0)
		return truncated(f, err);
	return check_head(f, h, err) < 0 ? ps_frames_fail_at(f, err) : 1;
}

/* In steps, so that a false size cannot claim more memory than there are bytes. */
static int
read_body(struct ps_frames *f, size_t size, struct ps_buffer *body, struct ps_error *err)
{

	ps_buffer_clear(body);
	while (body->size < size) {
		size_t step = PS_MIN(size - body->size, READ_STEP);
		void *space = ps_put_space(body, step);
		ssize_t got =
		    space ? ps_stream_read(f->stream, space, step, err) : ps_fail_memory(err);

		if (got < 0)
			return -1;
		if ((size_t)got < step)
			return truncated(f, err);
	}
	return 0;
}

static int
check_body(const struct ps_buffer *body, uint64_t checksum, struct ps_error *err)
{
	struct ps_bytes bytes = ps_buffer_bytes(body);

	return ps_hash(bytes.data, bytes.size, 0) == checksum
	           ? 0
	           : ps_fail(err, "damaged: a block does not match its checksum");
}

/* Or an end marker. */
static int
read_header(struct ps_frames *f, const struct head *h, struct ps_error *err)
{
	if (read_body(f, h->size, &f->body, err) < 0)
		return -1;
	f->inside = h->kind != PS_FRAME_END;
	f->rows = 0;
	if (check_body(&f->body, h->body_checksum, err) < 0 ||
	    ps_decode_header(ps_buffer_bytes(&f->body), &f->header, err) < 0)
		return ps_frames_fail_at(f, err);
	return 0;
}

/* A body starts with its number of rows.  If that is damaged, the block's own error comes before
 * any that follows from it. */
static int
read_block(struct ps_frames *f, const struct head *h, struct ps_block_frame *block,
           struct ps_buffer *body, struct ps_error *err)
{
	uint64_t end = f->offset + sizeof *h + h->size;
	struct ps_bytes start;

	*block = (struct ps_block_frame){ f->offset, h->body_checksum, h->size, 0, NULL };
	if (ps_stream_peek(f->stream, PS_MIN(sizeof block->rows, h->size), &start, err) < 0)
		return -1;
	block->rows = ps_get_u32(&start);
	f->rows += block->rows;
	if (h->size < LARGE_BODY || !ps_stream_can_read_at(f->stream, end))
		return read_body(f, h->size, body, err);
	block->stream = ps_stream_share(f->stream);
	return ps_stream_seek(f->stream, end, err);
}

int
ps_block_frame_decode(struct ps_block_frame *frame, const char *name, struct ps_block_buffer *block,
                      struct ps_buffer *scratch, struct ps_error *err)
{
	if (frame->stream) {
		ps_buffer_clear(&block->bytes);
		if (!ps_put_space(&block->bytes, frame->size))
			return ps_fail_memory(err);
		if (ps_stream_read_at(frame->stream, block->bytes.data, frame->size,
		                      frame->offset + sizeof(struct head), err) < 0)
			return -1;
		ps_stream_close(frame->stream);
		frame->stream = NULL;
	}
	if (check_body(&block->bytes, frame->checksum, err) < 0 ||
	    ps_decode_block(block, scratch, err) < 0)
		return ps_fail_at(err, "%s: byte %" PRIu64, name, frame->offset);
	return 0;
}

/* The head that follows a split is checked too: the next split's reader would search past a damaged
 * one, and cannot know that a block before it is missing. */
int
ps_frames_next(struct ps_frames *f, struct ps_block_frame *block, struct ps_buffer *body,
               struct ps_error *err)
{
	while (f->offset < f->stop) {
		struct head h;
		int status = read_head(f, &h, err);

		if (status <= 0 || f->offset >= f->stop)
			return PS_MIN(status, 0);
		if ((h.kind == PS_FRAME_BLOCK ? read_block(f, &h, block, body, err)
		                              : read_header(f, &h, err)) < 0)
			return -1;
		if (h.kind != PS_FRAME_END)
			return h.kind;
	}
	return 0;
}

/* Streams may follow one another, with any time between. */
int
ps_frames_wait(struct ps_frames *f, int64_t until_us, struct ps_error *err)
{
	struct ps_bytes next;
	struct head h = { 0 };

	if (!ps_stream_wait(f->stream, until_us))
		return 0;
	if (ps_stream_peek(f->stream, sizeof h, &next, err) < 0)
		return -1;
	memcpy(&h, next.data, next.size);
	return h.kind != PS_FRAME_END;
}

/* The offset of the first valid head, or else of the first place that is too near the end. */
static size_t
search(struct ps_bytes bytes, struct head *h, bool *found)
{
	size_t at = 0;

	for (*found = false; at + sizeof *h <= bytes.size; at += ALIGNMENT) {
		if (memcmp(bytes.data + at, magic, sizeof magic) != 0)
			continue;
		memcpy(h, bytes.data + at, sizeof *h);
		*found = h->checksum == checksum(h);
		if (*found)
			break;
	}
	return at;
}

/* A remote stream can step back only a little without another request. */
static int
find_frame(struct ps_frames *f, struct ps_error *err)
{
	unsigned char bytes[SEARCH_STEP];
	size_t step = ps_stream_can_read_at(f->stream, 0) ? sizeof bytes : PS_STREAM_PEEK;

	while (f->offset < f->stop) {
		struct head h;
		ssize_t got;
		bool found;

		if (ps_stream_seek(f->stream, f->offset, err) < 0 ||
		    (got = ps_stream_read(f->stream, bytes, step, err)) < 0)
			return -1;
		f->offset += search(ps_bytes_of(bytes, (size_t)got), &h, &found);
		if (found) {
			f->inside = h.kind != PS_FRAME_HEADER;
			f->rows = h.rows;
			return ps_stream_seek(f->stream, f->offset, err);
		}
		if ((size_t)got < step)
			f->offset = f->stop;
	}
	return 0;
}

int
ps_frames_start(struct ps_frames *f, struct ps_stream *stream, uint64_t start, uint64_t stop,
                struct ps_error *err)
{
	f->stream = stream;
	f->stop = stop;
	f->inside = false;
	f->rows = 0;
	f->offset = (start + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	return start > 0 ? find_frame(f, err) : 0;
}

int
ps_frames_read_header(struct ps_frames *f, struct ps_stream *stream, struct ps_error *err)
{
	return ps_frames_start(f, stream, 0, UINT64_MAX, err) < 0 ||
	               ps_frames_next(f, NULL, NULL, err) < 0
	           ? -1
	           : 0;
}

void
ps_frames_free(struct ps_frames *f)
{
	ps_buffer_free(&f->body);
}
