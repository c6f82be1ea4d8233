/* Cutting a stream into lines, which end in LF, CR LF or CR. */
#ifndef PS_DATA_LEX_LINES_H
#define PS_DATA_LEX_LINES_H

#include "data/lex/str.h"
#include "data/record/block.h"
#include "io/stream.h"

#define PS_LONGEST_LINE_MIB 64

/* Zero it to start; it keeps its memory from one stream to the next. */
struct ps_lines {
	struct ps_stream *stream;
	uint64_t offset, stop; /* of the next line; and the first at which no line may start */
	uint64_t expected_end; /* of what is wanted now, so that little more is read */
	uint64_t first;        /* the offset of the first line */
	uint64_t number;       /* of the last line, counting that one as 1 */
	bool hold;             /* keep what is read, for ps_lines_rewind */
	struct ps_buffer buffer;
	size_t at;         /* the next line in the buffer */
	size_t searched;   /* there is no LF from at to here */
	size_t normalised; /* lone CRs before here have been made LFs */
	bool ended;
};

/* Start at the beginning of a stream, which is borrowed, and from which nothing has been taken. */
int ps_lines_open(struct ps_lines *lines, struct ps_stream *stream, struct ps_error *err);

/* Start at the beginning of a copy of some text, which has no stream and is at least one line. */
int ps_lines_of_text(struct ps_lines *lines, struct ps_str text, struct ps_error *err);

/* For messages. */
static inline const char *
ps_lines_name(const struct ps_lines *lines)
{
	return lines->stream ? ps_stream_name(lines->stream) : "row";
}

/* Go to the lines whose first byte lies from start to before stop. */
int ps_lines_seek(struct ps_lines *lines, uint64_t start, uint64_t stop, struct ps_error *err);

/* Go back to the beginning, if hold has been set since then. */
void ps_lines_rewind(struct ps_lines *lines);

/* Return 1 and lend a line until the next call, or 0 at the end. */
int ps_lines_next(struct ps_lines *lines, struct ps_str *line, struct ps_error *err);

/* Return 1 if ps_lines_next would return at once, or has come to by this time of ps_now_us; else 0.
 * The last line is no longer lent. */
int ps_lines_wait(struct ps_lines *lines, int64_t until_us, struct ps_error *err);

/* Pass over so many lines; or over fewer, but at least one, if they have most_bytes or if the next
 * do not come within patience_us.  Return 1, or 0 at the end. */
int ps_lines_skip(struct ps_lines *lines, uint64_t count, size_t most_bytes, int64_t patience_us,
                  struct ps_error *err);

/* Pass over the next lines that lack this byte, as far as they have been read already. */
void ps_lines_skip_without(struct ps_lines *lines, char byte);

/* Cutting off a piece, for another thread to read: the lines that are passed from its start up to
 * the offset of its end.  Meanwhile they are read straight into the piece's memory. */
int ps_lines_start_piece(struct ps_lines *lines, struct ps_lines *piece, struct ps_error *err);
void ps_lines_restart_piece(struct ps_lines *lines, const struct ps_lines *piece);
int ps_lines_end_piece(struct ps_lines *lines, struct ps_lines *piece, uint64_t end,
                       struct ps_error *err);

/* The lines that have been passed since the piece's start. */
static inline struct ps_str
ps_lines_piece_text(const struct ps_lines *lines)
{
	const char *text = (const char *)lines->buffer.data;

	return (struct ps_str){ text, text + lines->at };
}

void ps_lines_free(struct ps_lines *lines);

/* Put the origin's place in the input of that name before err's text.  Returns -1. */
int ps_fail_at_origin(const char *name, const struct ps_origin *origin, struct ps_error *err);

#endif
