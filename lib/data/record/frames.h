/* The frames of a record stream: its header, its blocks and its end marker. */
#ifndef PS_DATA_RECORD_FRAMES_H
#define PS_DATA_RECORD_FRAMES_H

#include "data/record/layout.h"
#include "io/output.h"
#include "io/stream.h"

/* Peek at size bytes if the first is this one, and else at that alone: a pipe's first line may be
 * shorter than a magic number, and the next may take long. */
int ps_peek_magic(struct ps_stream *stream, unsigned char first, size_t size, struct ps_bytes *head,
                  struct ps_error *err);

/* Return 1 for records or 0 for text, and fail on our other files. */
int ps_peek_records(struct ps_stream *stream, struct ps_error *err);
bool ps_is_records(struct ps_bytes head);

/* rows counts the stream's rows before this frame. */
int ps_frames_write_header(struct ps_output *out, struct ps_stream_header header,
                           struct ps_error *err);
int ps_frames_write_block(struct ps_output *out, uint64_t rows, const struct ps_block_buffer *block,
                          struct ps_error *err);
int ps_frames_write_end(struct ps_output *out, uint64_t rows, struct ps_error *err);

enum ps_frame_kind {
	PS_FRAME_HEADER = 1,
	PS_FRAME_BLOCK,
	PS_FRAME_END
};

/* Zero it to start; it keeps its memory from one stream to the next. */
struct ps_frames {
	struct ps_stream *stream;
	uint64_t stop;
	bool inside;                    /* a header has been read, and no end marker since */
	uint64_t rows;                  /* since that header */
	uint64_t offset;                /* of the last frame */
	struct ps_buffer body;          /* of the last header */
	struct ps_stream_header header; /* within it */
};

/* A block's frame, whose body has not been checked. */
struct ps_block_frame {
	uint64_t offset, checksum;
	uint32_t size, rows;
	struct ps_stream *stream; /* NULL, or a share of the file, if the body is yet to be read */
};

/* Read the frames whose first byte lies from start to before stop.  The stream is borrowed. */
int ps_frames_start(struct ps_frames *f, struct ps_stream *stream, uint64_t start, uint64_t stop,
                    struct ps_error *err);

/* Read the next header or block and return its kind, or 0 at the end. */
int ps_frames_next(struct ps_frames *f, struct ps_block_frame *block, struct ps_buffer *body,
                   struct ps_error *err);

/* Finish reading a block of the stream of this name, and check it.  Any thread may. */
int ps_block_frame_decode(struct ps_block_frame *frame, const char *name,
                          struct ps_block_buffer *block, struct ps_buffer *scratch,
                          struct ps_error *err);

/* Start a stream that ps_peek_records has seen to be records, and read its header. */
int ps_frames_read_header(struct ps_frames *f, struct ps_stream *stream, struct ps_error *err);

/* Return 1 if the next block has begun to come by this time, or else 0. */
int ps_frames_wait(struct ps_frames *f, int64_t until_us, struct ps_error *err);

/* Put the last frame's place before err's text.  Returns -1. */
int ps_frames_fail_at(const struct ps_frames *f, struct ps_error *err);

void ps_frames_free(struct ps_frames *f);

#endif
