/* The bytes that a profile sees: small inputs whole, and large ones in splits spread evenly over
 * all their files.  A pipe or a compressed file is seen as a plain file of its first bytes. */
#include "base/hash.h"
#include "base/util.h"
#include "data/input/private.h"
#include "data/record/frames.h"

enum {
	SPLITS = 64,
	SPLIT_SIZE = PS_STRETCH_SIZE,
	WHOLE = 2 * SPLIT_SIZE, /* for each of its splits, the bytes of a file that is seen whole */
	PREFIX = 8 * SPLIT_SIZE,              /* and those that are kept of one that cannot seek */
	EXCERPT = PREFIX / PS_EXCERPT_STRIDE, /* of each PREFIX bytes of a longer table, */
	MAX_PREFIXES = 4,                     /* up to so many times as far */
	STEADY = 256 << 10 /* a pipe that gives less in a pause's time has paused */
};

struct visit {
	struct ps_inputs *inputs;
	const struct ps_cancel *cancel;
	ps_split_visitor *visit;
	void *context;
	bool is_whole, has_begun;
};

/* An input's first bytes, as a file. */
struct prefix {
	struct ps_channel channel;
	struct ps_buffer bytes;
	uint64_t at;
};

static ssize_t
read_prefix(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
            struct ps_error *err)
{
	struct prefix *memory = (struct prefix *)c;

	(void)cancel;
	(void)err;
	if (memory->at >= c->size)
		return 0;
	size = PS_MIN(size, c->size - memory->at);
	memcpy(data, memory->bytes.data + memory->at, size);
	memory->at += size;
	return (ssize_t)size;
}

static int
seek_prefix(struct ps_channel *c, uint64_t offset, struct ps_error *err)
{
	(void)err;
	((struct prefix *)c)->at = offset;
	return 0;
}

static void
close_prefix(struct ps_channel *c)
{
	ps_buffer_free(&((struct prefix *)c)->bytes);
}

static int64_t
deadline(const struct ps_inputs *in)
{
	if (in->is_followed)
		return in->text.sample_until_us;
	return in->pause_us ? ps_now_us() + (in->has_paused ? 0 : in->pause_us) : 0;
}

/* Replace the bytes with the next.  Return 1 if the stream has no more. */
static int
take_bytes(struct ps_inputs *in, struct ps_stream *stream, size_t most, struct ps_buffer *bytes,
           struct ps_error *err)
{
	int64_t until_us = deadline(in);

	ps_buffer_clear(bytes);
	if (!ps_put_space(bytes, most))
		return ps_fail_memory(err);
	for (bytes->size = 0; bytes->size < most;) {
		size_t had = bytes->size;
		ssize_t got;

		if (ps_stream_offset(stream) > 0 && until_us && !ps_stream_wait(stream, until_us)) {
			in->has_paused = true;
			break;
		}
		got = ps_stream_read_some(stream, bytes->data + had, most - had, err);
		if (got <= 0)
			return got < 0 ? -1 : 1;
		bytes->size += (size_t)got;
		if (bytes->size / STEADY > had / STEADY)
			until_us = deadline(in);
	}
	return 0;
}

/* Append whole lines from the start of each PREFIX bytes. */
static void
keep_excerpts(const struct ps_buffer *bytes, struct ps_buffer *excerpts)
{
	for (size_t at = 0; at + EXCERPT <= bytes->size; at += PREFIX) {
		const unsigned char *start = bytes->data + at,
		                    *last = memrchr(start, '\n', EXCERPT);

		if (last && (at > 0 || excerpts->size > 0))
			start = (const unsigned char *)memchr(start, '\n', EXCERPT) + 1;
		if (last)
			ps_put(excerpts, start, (size_t)(last + 1 - start));
	}
}

/* A table's columns may fill or grow late, so excerpts of more of it are seen.  The bytes are its
 * first, and are used up. */
static int
take_excerpts(struct ps_inputs *in, struct ps_stream *stream, struct ps_buffer *bytes,
              struct ps_buffer *excerpts, struct ps_error *err)
{
	size_t most = bytes->size;
	int ended = 0;

	keep_excerpts(bytes, excerpts);
	for (int i = 1; i < MAX_PREFIXES && ended == 0 && !in->has_paused; i++) {
		ended = take_bytes(in, stream, most, bytes, err);
		keep_excerpts(bytes, excerpts);
	}
	return ended >= 0 && excerpts->failed ? ps_fail_memory(err) : PS_MIN(ended, 0);
}

/* Short rows, since each excerpt must have some. */
static bool
is_long_table(const struct ps_inputs *in, const struct ps_buffer *bytes, size_t most)
{
	return bytes->size == most && !in->is_followed && in->schema.format &&
	       in->schema.format->family == PS_FAMILY_TABLE &&
	       !ps_is_records(ps_buffer_bytes(bytes)) && memchr(bytes->data, '\n', EXCERPT / 8);
}

/* Return 1 if the bytes are all of the input.  There is no stream if it has excerpts already. */
static int
take_prefix(struct visit *v, uint32_t input, struct ps_stream *stream, size_t most,
            struct ps_buffer *bytes, struct ps_error *err)
{
	struct ps_buffer *excerpts = &v->inputs->excerpts[input];
	int ended = stream ? take_bytes(v->inputs, stream, most, bytes, err) : 0;

	if (stream && ended == 0 && is_long_table(v->inputs, bytes, most))
		ended = take_excerpts(v->inputs, stream, bytes, excerpts, err);
	if (ended == 0 && excerpts->size > 0)
		ps_buffer_set(bytes, excerpts->data, excerpts->size);
	return bytes->failed ? ps_fail_memory(err) : ended;
}

/* Replace the stream with one of its prefix. */
static int
open_prefix(struct visit *v, uint32_t input, size_t most, struct prefix *memory,
            struct ps_stream **stream, struct ps_error *err)
{
	int ended = take_prefix(v, input, *stream, most, &memory->bytes, err);
	const unsigned char *last = NULL;

	ps_stream_close(*stream);
	*stream = NULL;

	if (ended < 0) {
		ps_buffer_free(&memory->bytes);
		return -1;
	}
	if (!ended && !ps_is_records(ps_buffer_bytes(&memory->bytes)))
		last = memrchr(memory->bytes.data, '\n', memory->bytes.size);
	v->is_whole &= ended;
	memory->channel =
	    (struct ps_channel){ .read = read_prefix,
		                 .seek = seek_prefix,
		                 .close = close_prefix,
		                 .size = last ? (size_t)(last + 1 - memory->bytes.data)
		                              : memory->bytes.size };
	return ps_stream_start(stream, v->inputs->files.items[input].path, &memory->channel,
	                       v->cancel, err);
}

/* Several reach from the file's start to its end; a single one lies anywhere. */
static struct ps_split
split_of(uint32_t input, uint64_t size, uint64_t index, uint64_t count)
{
	struct ps_split split = PS_WHOLE_FILE(input);

	split.start = count > 1 ? (size - SPLIT_SIZE) / (count - 1) * index
	                        : ps_scale(ps_position(input), size - SPLIT_SIZE);
	if (count == 1 || index + 1 < count)
		split.stop = split.start + SPLIT_SIZE;
	return split;
}

static int
visit_splits(struct visit *v, uint32_t input, struct ps_stream *stream, uint64_t size,
             uint64_t count, struct ps_error *err)
{
	if (size <= count * WHOLE)
		return v->visit(v->context, stream, PS_WHOLE_FILE(input), err);
	for (uint64_t i = 0; i < count; i++) {
		ps_stream_expect(stream, SPLIT_SIZE + SPLIT_SIZE / 8);
		if (ps_stream_check(stream, err) < 0 || ps_stream_seek(stream, 0, err) < 0 ||
		    v->visit(v->context, stream, split_of(input, size, i, count), err) < 0)
			return -1;
	}
	return 1;
}

/* The bytes of Parquet cannot be sampled, so its reader chooses the rows. */
static int
visit_file(struct visit *v, uint32_t input, uint64_t count, bool is_last, struct ps_error *err)
{
	struct ps_split rows = PS_WHOLE_FILE(input);
	struct prefix prefix = { 0 };
	struct ps_stream *stream = NULL;
	int status = 0;

	rows.stretches = (uint32_t)count;
	rows.is_first = !v->has_begun;
	rows.is_last = is_last;
	v->has_begun = true;
	if (v->inputs->excerpts[input].size == 0)
		status = ps_inputs_open_file(v->inputs, input, true, v->cancel, &stream, err) < 0
		             ? -1
		             : ps_parquet_format.has_magic(stream, err);
	if (status > 0)
		status = v->visit(v->context, stream, rows, err);
	else if (status == 0 && ps_inputs_can_seek(v->inputs, input))
		status =
		    visit_splits(v, input, stream, v->inputs->files.items[input].size, count, err);
	else if (status == 0 &&
	         (status = open_prefix(v, input, count * PREFIX, &prefix, &stream, err)) == 0)
		status = visit_splits(v, input, stream, prefix.channel.size, count, err);
	v->is_whole &= status == 0;
	if (status >= 0)
		status = ps_stream_check(stream, err);
	ps_stream_close(stream);
	return status;
}

/* A pipe, and a file whose server does not say, may be of any size. */
static uint64_t
size_of(const struct ps_inputs *in, size_t input)
{
	uint64_t size = in->files.items[input].size;

	return size == 0 && !ps_inputs_can_seek(in, input) ? (uint64_t)SPLITS * WHOLE : size;
}

static uint64_t
splits_before(uint64_t offset, uint64_t total)
{
	return (uint64_t)(((unsigned __int128)offset * SPLITS + total - 1) / total);
}

int
ps_sample_bytes(const struct ps_byte_sample *sample, ps_split_visitor *visit, void *context,
                struct ps_error *err)
{
	struct visit v = { sample->inputs, sample->cancel, visit, context, .is_whole = true };
	const struct ps_files *files = &v.inputs->files;
	uint64_t total = 0, offset = 0;

	for (size_t i = 0; i < files->count; i++)
		total += size_of(v.inputs, i);
	for (uint32_t i = 0; i < files->count; i++) {
		uint64_t size = size_of(v.inputs, i), count;
		bool is_last;

		if (size == 0)
			continue;
		count = splits_before(offset + size, total) - splits_before(offset, total);
		/* The last file of a table that has changed has its newest columns. */
		count += count == 0 && i + 1 == files->count && files->items[i].is_parquet;
		is_last = splits_before(offset + size, total) == SPLITS && count > 0;
		if (total <= (uint64_t)SPLITS * WHOLE)
			count = splits_before(size, total);
		offset += size;
		/* The next pipe's writer may be waiting for this one to end. */
		if (count == 0 || (!v.is_whole && i > 0 && files->items[i].is_pipe))
			v.is_whole = false;
		else if (visit_file(&v, i, count, is_last, err) < 0)
			return -1;
	}
	return v.is_whole;
}
