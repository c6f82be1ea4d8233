/* The frames of a record stream: its header, its blocks and its end marker. */
#ifndef PS_DATA_RECORD_FRAMES_H
#define PS_DATA_RECORD_FRAMES_H

#include "data/input/adapter.h"
#include "data/record/layout.h"
#include "io/output.h"
#include "io/stream.h"

#define PS_RECORDS_MAGIC_SIZE 8

bool ps_is_records(struct ps_bytes head);

/* rows counts the stream's rows before this frame. */
int ps_frames_write_header(struct ps_output *out, struct ps_stream_header header,
                           struct ps_error *err);
int ps_frames_write_block(struct ps_output *out, uint64_t rows, const struct ps_block_buffer *block,
                          struct ps_error *err);
int ps_frames_write_end(struct ps_output *out, uint64_t rows, struct ps_error *err);

/* Zero it to start; it keeps its memory from one stream to the next. */
struct ps_frames {
	struct ps_stream *stream;
	struct ps_adapter adapter; /* to the schema that is wanted, if one is set */
	struct ps_buffer first;    /* the file's first schema; clear it for another file */
	bool first_is_adapted;
	uint64_t stop;
	bool inside;                   /* a header has been read, and no end marker since */
	uint64_t rows;                 /* since that header */
	uint64_t offset;               /* of the last frame */
	struct ps_block_buffer packed; /* the last block */
	struct ps_buffer keys;         /* its keys, as ps_decode_block leaves them */
};

/* Read the frames whose first byte lies from start to before stop.  The stream is borrowed. */
int ps_frames_start(struct ps_frames *f, struct ps_stream *stream, uint64_t start, uint64_t stop,
                    struct ps_error *err);

/* Return 1 with the next block in f->packed, or 0 at the end. */
int ps_frames_next(struct ps_frames *f, struct ps_error *err);

/* Read the header that starts a stream.  schema or profile may be NULL. */
int ps_frames_header(struct ps_stream *stream, struct ps_schema *schema, struct ps_buffer *profile,
                     struct ps_error *err);

/* Return 1 if the next block has begun to come by this time, or else 0. */
int ps_frames_wait(struct ps_frames *f, int64_t until_us, struct ps_error *err);

void ps_frames_free(struct ps_frames *f);

#endif
