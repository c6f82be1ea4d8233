#include "data/lex/lines.h"

#include <inttypes.h>

#include "base/time.h"
#include "base/util.h"
#include "data/lex/unicode.h"

enum {
	MAX_READ = 256 << 10,
	COUNT_STRIDE = 1024
};

static const char byte_order_mark[] = "\xef\xbb\xbf";

/* A CR in the last byte waits for the next. */
static void
normalise_line_ends(struct ps_lines *l)
{
	unsigned char *data = l->buffer.data, *last = data + l->buffer.size - 1;
	unsigned char *at = data + l->normalised;

	while ((at = memchr(at, '\r', (size_t)(last - at)))) {
		if (at[1] != '\n')
			*at = '\n';
		at++;
	}
	l->searched = PS_MAX(l->normalised, l->at);
	l->normalised = l->buffer.size - 1;
}

static void
drop_taken(struct ps_lines *l)
{
	if (l->at == 0 || l->hold)
		return;
	l->buffer.size -= l->at;
	memmove(l->buffer.data, l->buffer.data + l->at, l->buffer.size);
	l->normalised -= PS_MIN(l->normalised, l->at);
	l->searched = l->at = 0;
}

/* Read little beyond the stop or the expected end, and more the further that is passed. */
static size_t
read_size(const struct ps_lines *l)
{
	uint64_t offset = ps_stream_offset(l->stream), end = l->expected_end;
	uint64_t wanted = offset < end ? end - offset : offset - end;

	wanted = PS_MIN(wanted, offset < l->stop ? l->stop - offset : l->buffer.size - l->at);
	return PS_MIN(wanted, MAX_READ) + PS_STREAM_PEEK;
}

static int
refill(struct ps_lines *l, struct ps_error *err)
{
	unsigned char *space;
	size_t size;
	ssize_t got;

	drop_taken(l);
	if (l->buffer.size - l->at > PS_LONGEST_LINE_MIB << 20)
		return ps_fail(err, "%s: byte %" PRIu64 ": a line of more than %d MiB",
		               ps_stream_name(l->stream), l->offset, PS_LONGEST_LINE_MIB);
	size = read_size(l);
	space = ps_put_space(&l->buffer, size + PS_LINE_PADDING);
	if (!space)
		return ps_fail_memory(err);
	l->buffer.size -= size + PS_LINE_PADDING;
	got = ps_stream_read_some(l->stream, space, size, err);
	if (got < 0)
		return -1;
	l->ended = got == 0;
	if (l->ended && l->buffer.size > l->at)
		space[got++] = '\n';
	memset(space + got, 0, PS_LINE_PADDING);
	l->buffer.size += (size_t)got;
	if (got > 0)
		normalise_line_ends(l);
	return 0;
}

static const char *
find_end(const struct ps_lines *l)
{
	size_t left = l->buffer.size - l->searched;

	return left ? memchr(l->buffer.data + l->searched, '\n', left) : NULL;
}

int
ps_lines_next(struct ps_lines *l, struct ps_str *line, struct ps_error *err)
{
	const char *text, *end;
	size_t size;

	if (l->offset >= l->stop)
		return 0;
	while (!(end = find_end(l))) {
		if (l->ended)
			return 0;
		if (refill(l, err) < 0)
			return -1;
	}
	text = (const char *)l->buffer.data + l->at;
	size = (size_t)(end + 1 - text);
	l->offset += size;
	l->number++;
	l->searched = l->at += size;
	if (end > text && end[-1] == '\r')
		end--;
	/* Files joined by cat have the mark in their middle. */
	while (memcmp(text, byte_order_mark, sizeof byte_order_mark - 1) == 0)
		text += sizeof byte_order_mark - 1;
	*line = (struct ps_str){ text, end };
	return 1;
}

int
ps_lines_wait(struct ps_lines *l, int64_t until_us, struct ps_error *err)
{
	while (!l->ended && l->offset < l->stop && !find_end(l)) {
		if (!ps_stream_wait(l->stream, until_us))
			return 0;
		if (refill(l, err) < 0)
			return -1;
	}
	return 1;
}

static size_t
count_stride(const unsigned char *text)
{
	typedef signed char bytes __attribute__((vector_size(16)));
	bytes counts = { 0 }, next;
	size_t count = 0;

#pragma GCC unroll 8
	for (size_t at = 0; at < COUNT_STRIDE; at += sizeof next) {
		memcpy(&next, text + at, sizeof next);
		counts -= next == '\n';
	}
	for (size_t i = 0; i < sizeof counts; i++)
		count += (unsigned char)counts[i];
	return count;
}

/* Pass over at most so many of the whole lines that lie before the end in the buffer. */
static void
skip_buffered(struct ps_lines *l, size_t end, uint64_t most)
{
	const unsigned char *data = l->buffer.data, *found;
	size_t at = l->searched, count = 0, more, last;

	if (at >= end || l->offset >= l->stop)
		return;
	if (l->stop - l->offset <= end - l->at) {
		last = l->at + (l->stop - l->offset) - 1;
		if ((found = memchr(data + last, '\n', end - last)))
			end = (size_t)(found + 1 - data);
	}
	for (; at + COUNT_STRIDE <= end && (more = count + count_stride(data + at)) < most;
	     at += COUNT_STRIDE)
		count = more;
	for (; count < most && (found = memchr(data + at, '\n', end - at)); count++)
		at = (size_t)(found + 1 - data);
	if (count == 0)
		return;
	at = (size_t)((const unsigned char *)memrchr(data, '\n', at) + 1 - data);
	l->offset += at - l->at;
	l->number += count;
	l->searched = l->at = at;
}

void
ps_lines_skip_without(struct ps_lines *l, char byte)
{
	size_t left = l->buffer.size - l->at;
	const unsigned char *found = left ? memchr(l->buffer.data + l->at, byte, left) : NULL;

	skip_buffered(l, found ? (size_t)(found - l->buffer.data) : l->buffer.size, UINT64_MAX);
}

int
ps_lines_skip(struct ps_lines *l, uint64_t count, size_t most_bytes, int64_t patience_us,
              struct ps_error *err)
{
	uint64_t start = l->offset, first = l->number, left = count;
	int64_t until_us = 0;

	while (l->offset < l->stop) {
		skip_buffered(l, l->buffer.size, left);
		left = count - (l->number - first);
		if (left == 0 || l->offset >= l->stop || l->offset - start >= most_bytes)
			break;
		if (l->ended)
			return 0;
		if (left < count && !until_us)
			until_us = ps_now_us() + patience_us;
		if (left < count && !ps_stream_wait(l->stream, until_us))
			break;
		if (l->number > 0)
			l->expected_end =
			    l->offset + (l->offset - l->first) * PS_MIN(left, MAX_READ) / l->number;
		if (refill(l, err) < 0)
			return -1;
	}
	return l->offset < l->stop;
}

/* Move the bytes that have not been passed into the spare buffer, and swap the two. */
static int
swap_buffer(struct ps_lines *l, struct ps_buffer *spare, struct ps_error *err)
{
	size_t size = l->buffer.size - l->at;
	struct ps_buffer old = l->buffer;
	unsigned char *space;

	ps_buffer_clear(spare);
	if (!(space = ps_put_space(spare, size + PS_LINE_PADDING)))
		return ps_fail_memory(err);
	if (size > 0)
		memcpy(space, old.data + l->at, size);
	memset(space + size, 0, PS_LINE_PADDING);
	l->buffer = *spare;
	l->buffer.size = size;
	l->normalised -= PS_MIN(l->normalised, l->at);
	l->searched -= l->at;
	l->at = 0;
	*spare = old;
	return 0;
}

int
ps_lines_start_piece(struct ps_lines *l, struct ps_lines *piece, struct ps_error *err)
{
	*piece = (struct ps_lines){ .offset = l->offset,
		                    .stop = l->offset,
		                    .first = l->first,
		                    .number = l->number,
		                    .buffer = piece->buffer,
		                    .ended = true };
	if (swap_buffer(l, &piece->buffer, err) < 0)
		return -1;
	l->hold = true;
	return 0;
}

void
ps_lines_restart_piece(struct ps_lines *l, const struct ps_lines *piece)
{
	l->at = l->searched = 0;
	l->offset = piece->offset;
	l->number = piece->number;
}

int
ps_lines_end_piece(struct ps_lines *l, struct ps_lines *piece, uint64_t end, struct ps_error *err)
{
	/* Lanes may be many, so none keeps a large buffer. */
	if (piece->buffer.capacity > 16 * PS_STREAM_PEEK)
		ps_buffer_free(&piece->buffer);
	l->hold = false;
	if (swap_buffer(l, &piece->buffer, err) < 0)
		return -1;
	piece->stop = end;
	return 0;
}

static void
reset(struct ps_lines *l, struct ps_stream *stream, uint64_t stop)
{
	*l = (struct ps_lines){ .stream = stream, .stop = stop, .buffer = l->buffer };
	ps_buffer_clear(&l->buffer);
}

/* The byte-order marks of UTF-16 start with bytes that UTF-8 never has. */
int
ps_lines_open(struct ps_lines *l, struct ps_stream *stream, struct ps_error *err)
{
	struct ps_bytes head;

	reset(l, stream, UINT64_MAX);
	if (ps_stream_peek(stream, 1, &head, err) < 0)
		return -1;
	if (head.size == 1 && head.data[0] >= 0xfe)
		return ps_fail(
		    err, "%s: byte 0: this is not UTF-8; " PS_ENCODING_ADVICE ", such as UTF-16",
		    ps_stream_name(stream));
	return 0;
}

int
ps_lines_of_text(struct ps_lines *l, struct ps_str text, struct ps_error *err)
{
	size_t size = ps_str_size(text);
	unsigned char *space;

	reset(l, NULL, UINT64_MAX);
	if (size > PS_LONGEST_LINE_MIB << 20)
		return ps_fail(err, "a row of more than %d MiB", PS_LONGEST_LINE_MIB);
	space = ps_put_space(&l->buffer, size + 1 + PS_LINE_PADDING);
	if (!space)
		return ps_fail_memory(err);
	memcpy(space, text.text, size);
	if (size == 0 || space[size - 1] != '\n')
		space[size++] = '\n';
	memset(space + size, 0, PS_LINE_PADDING);
	l->buffer.size = size;
	l->ended = true;
	normalise_line_ends(l);
	return 0;
}

int
ps_lines_seek(struct ps_lines *l, uint64_t start, uint64_t stop, struct ps_error *err)
{
	struct ps_str earlier;

	reset(l, l->stream, stop);
	/* The line that holds the byte before start is an earlier split's. */
	l->expected_end = l->offset = start - (start > 0);
	if (ps_stream_seek(l->stream, l->offset, err) < 0 ||
	    (start > 0 && ps_lines_next(l, &earlier, err) < 0))
		return -1;
	l->first = l->offset;
	l->number = 0;
	return 0;
}

void
ps_lines_rewind(struct ps_lines *l)
{
	l->offset = l->number = l->at = l->searched = 0;
}

void
ps_lines_free(struct ps_lines *lines)
{
	ps_buffer_free(&lines->buffer);
}

static int
count_lines(const char *path, uint64_t stop, uint64_t *count)
{
	struct ps_lines lines = { 0 };
	struct ps_stream *stream;
	struct ps_error ignored;
	int status;

	if (ps_stream_open(&stream, path, &ignored) < 0)
		return -1;
	status = ps_lines_open(&lines, stream, &ignored);
	lines.stop = stop;
	if (status == 0)
		status = ps_lines_skip(&lines, UINT64_MAX, SIZE_MAX, 0, &ignored);
	*count = lines.number;
	ps_lines_free(&lines);
	ps_stream_close(stream);
	return status;
}

int
ps_fail_at_origin(const char *name, const struct ps_origin *origin, struct ps_error *err)
{
	uint64_t before = 0;

	if (origin->row == PS_NUMBERED_ROW)
		return ps_fail_at(err, "%s: row %" PRIu64, name, origin->line);
	if (origin->row)
		return ps_fail_at(err, "%s: byte %" PRIu64 ": row %" PRIu32 " of the block", name,
		                  origin->byte, origin->row);
	/* Only a plain file is read from its middle, and only an error needs the lines before. */
	if (origin->byte > 0 && count_lines(name, origin->byte, &before) < 0)
		return ps_fail_at(err, "%s: line %" PRIu64 " after byte %" PRIu64, name,
		                  origin->line, origin->byte);
	return ps_fail_at(err, "%s:%" PRIu64, name, before + origin->line);
}
