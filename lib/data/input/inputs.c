#include "data/input/inputs.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "data/input/split-reader.h"
#include "io/codec/iconv.h"
#include "io/codec/magic.h"

enum {
	MOST_SAMPLED = 1 << 16 /* rows of a pipe that is followed */
};

static int
list_inputs(struct ps_inputs *in, char *const paths[], size_t count, struct ps_error *err)
{
	for (size_t i = 0; i < count; i++)
		if (ps_files_list(&in->files, paths[i], err) < 0)
			return -1;
	in->spools = calloc(in->files.count + 1, sizeof(struct ps_spool *));
	in->windows = calloc(in->files.count + 1, sizeof *in->windows);
	if (!in->spools || !in->windows)
		return ps_fail_memory(err);
	for (size_t i = 0; i < in->files.count; i++) {
		struct ps_file *file = &in->files.items[i];

		file->is_compressed |= in->text.encoding != NULL;
		in->is_pipe |= file->is_pipe;
		if (file->is_pipe && ps_spool_create(&in->spools[i], file->path, err) < 0)
			return -1;
	}
	if (count == 1)
		PS_SET_TEXT(in->name, ps_path_name(paths[0]));
	else
		snprintf(in->name, sizeof in->name, "%.200s and %zu more", ps_path_name(paths[0]),
		         count - 1);
	return 0;
}

static int
list_labels(struct ps_inputs *in, struct ps_error *err)
{
	if (!in->text.label_file)
		return 0;
	if (in->files.count > 1)
		return ps_fail_usage(err, "--label-file goes with one input, not %zu",
		                     in->files.count);
	if (ps_files_list(&in->labels, in->text.label_file, err) < 0)
		return -1;
	if (in->labels.count != 1 || !in->labels.items[0].is_pipe)
		return 0;
	in->is_pipe = true;
	return ps_spool_create(&in->label_spool, in->labels.items[0].path, err);
}

int
ps_inputs_open(struct ps_inputs **out, char *const paths[], size_t count,
               const struct ps_text_options *text, struct ps_error *err)
{
	static char *const standard[] = { "-" };
	struct ps_inputs *in = calloc(1, sizeof *in);

	*out = NULL;
	if (!in)
		return ps_fail_memory(err);
	pthread_mutex_init(&in->lock, NULL);
	if (text)
		in->text = *text;
	if ((in->text.format && ps_text_check(&in->text, in->text.format, err) < 0) ||
	    (in->text.encoding && ps_iconv_check(in->text.encoding, err) < 0) ||
	    list_inputs(in, count ? paths : standard, count ? count : 1, err) < 0 ||
	    list_labels(in, err) < 0) {
		ps_inputs_free(in);
		return -1;
	}
	*out = in;
	return 0;
}

void
ps_inputs_free(struct ps_inputs *inputs)
{
	if (!inputs)
		return;
	for (size_t i = 0; inputs->spools && i < inputs->files.count; i++)
		ps_spool_free(inputs->spools[i]);
	for (size_t i = 0; inputs->windows && i < inputs->files.count; i++)
		ps_buffer_free(&inputs->windows[i]);
	free(inputs->spools);
	free(inputs->windows);
	ps_spool_free(inputs->label_spool);
	ps_files_free(&inputs->labels);
	ps_files_free(&inputs->files);
	ps_schema_free(&inputs->schema);
	ps_buffer_free(&inputs->encoded);
	pthread_mutex_destroy(&inputs->lock);
	free(inputs);
}

uint64_t
ps_inputs_fingerprint(const struct ps_inputs *inputs)
{
	uint64_t hash = inputs->labels.count ? inputs->labels.items[0].identity : 1;

	for (size_t i = 0; i < inputs->files.count; i++)
		hash = ps_hash(&inputs->files.items[i].identity, sizeof(uint64_t), hash);
	return hash;
}

bool
ps_inputs_is_pipe(const struct ps_inputs *inputs)
{
	return inputs->is_pipe;
}

void
ps_inputs_follow(struct ps_inputs *inputs, int64_t sample_us, int64_t batch_us)
{
	inputs->is_followed = inputs->is_pipe;
	inputs->sample_us = sample_us;
	inputs->batch_us = batch_us;
}

void
ps_inputs_unfollow(struct ps_inputs *inputs)
{
	inputs->is_followed = false;
}

bool
ps_inputs_are_followed(const struct ps_inputs *inputs)
{
	return inputs->is_followed;
}

void
ps_inputs_limit_pause(struct ps_inputs *inputs, int64_t pause_us)
{
	inputs->pause_us = pause_us;
}

bool
ps_inputs_include(const struct ps_inputs *inputs, const char *path)
{
	return ps_files_include(&inputs->files, path) || ps_files_include(&inputs->labels, path);
}

int
ps_inputs_refuse_output(const struct ps_inputs *inputs, const char *path, struct ps_error *err)
{
	if (!path || !ps_inputs_include(inputs, path))
		return 0;
	return ps_fail_usage(err, "%s is an input, and would be overwritten",
	                     strcmp(path, "-") == 0 ? "standard output" : ps_path_name(path));
}

const char *
ps_inputs_name(const struct ps_inputs *inputs)
{
	return inputs->name;
}

int
ps_inputs_fail_at(const struct ps_inputs *inputs, const struct ps_origin *origin,
                  struct ps_error *err)
{
	return ps_fail_at_origin(ps_path_name(inputs->files.items[origin->input].path), origin,
	                         err);
}

static int
open_channel(struct ps_inputs *inputs, uint32_t input, bool keep, struct ps_channel **out,
             struct ps_error *err)
{
	const struct ps_file *file = &inputs->files.items[input];

	/* The parser opens the labels by their name. */
	if (inputs->labels.count == 1 && !inputs->label_spool) {
		if (ps_file_open(out, inputs->labels.items, err) < 0)
			return -1;
		(*out)->close(*out);
	}
	if (file->is_pipe)
		return ps_spool_open(out, inputs->spools[input], keep, err);
	return ps_file_open(out, file, err);
}

/* Records, models and IDX files are not text.  A pipe's first line may be shorter than a magic
 * number. */
static int
convert_text(struct ps_stream *stream, const char *encoding, struct ps_error *err)
{
	struct ps_bytes head;

	if (ps_stream_peek(stream, 1, &head, err) < 0 ||
	    (head.size == 1 && (head.data[0] == 0 || head.data[0] == 0x89) &&
	     ps_stream_peek(stream, PS_MAGIC_PREFIX_SIZE, &head, err) < 0))
		return -1;
	if (ps_is_idx(head) || ps_has_magic(head))
		return 0;
	return ps_stream_convert(stream, encoding, err);
}

int
ps_inputs_open_file(struct ps_inputs *inputs, uint32_t input, bool keep,
                    const struct ps_cancel *cancel, struct ps_stream **out, struct ps_error *err)
{
	struct ps_channel *channel;

	*out = NULL;
	if (open_channel(inputs, input, keep, &channel, err) < 0 ||
	    ps_stream_start(out, inputs->files.items[input].path, channel, cancel, err) < 0)
		return -1;
	if (!inputs->text.encoding || convert_text(*out, inputs->text.encoding, err) == 0)
		return 0;
	ps_stream_close(*out);
	*out = NULL;
	return -1;
}

int
ps_inputs_open_bytes(struct ps_inputs *inputs, bool is_last, struct ps_stream **out,
                     struct ps_error *err)
{
	*out = NULL;
	if (inputs->files.count == 0)
		return 0;
	return ps_inputs_open_file(inputs, 0, !is_last, NULL, out, err) < 0 ? -1 : 1;
}

/* Return 1 if a scan that has read these rows is to go on, or else 0. */
static int
await_more(struct ps_split_reader *share, const struct ps_sparse *rows, struct ps_read_limit limit,
           struct ps_error *err)
{
	if (!limit.until_us)
		return 1;
	return ps_limit_reached(rows, limit) ? ps_split_reader_wait(share, limit.until_us, err) : 0;
}

int
ps_inputs_scan(struct ps_inputs *inputs, const struct ps_scan_options *scan, struct ps_error *err)
{
	struct ps_split_reader_options options = { .part = scan->part,
		                                   .parts = PS_MAX(scan->parts, 1),
		                                   .keep = !scan->is_last,
		                                   .tally = scan->is_last };
	struct ps_read_limit limit = PS_BLOCK_LIMIT;
	struct ps_sparse rows = { .wants = scan->wants };
	struct ps_split_reader *share;
	int status = ps_split_reader_open(&share, inputs, &options, err) < 0 ? -1 : 1;
	uint64_t all = inputs->is_followed ? MOST_SAMPLED : UINT64_MAX;

	limit.until_us = inputs->text.sample_until_us;
	for (uint64_t left = scan->most ? scan->most : all; status > 0 && left > 0;
	     left -= rows.rows) {
		struct ps_error later;
		int visited = 0;

		ps_sparse_clear(&rows);
		limit.rows = PS_MIN(limit.rows, left);
		status = ps_split_reader_read(share, &rows, limit, &later);
		/* The rows before a fault come first, and may have one of their own. */
		if (rows.rows > 0 && !rows.failed)
			visited = scan->visit(scan->context, &rows, err);
		if (scan->saw_all)
			*scan->saw_all = status == 0 && visited == 0;
		if (visited != 0)
			status = PS_MIN(visited, 0);
		else if (status < 0)
			*err = later;
		else if (status > 0 && left > rows.rows)
			status = await_more(share, &rows, limit, err);
	}
	ps_split_reader_close(share);
	ps_sparse_free(&rows);
	return PS_MIN(status, 0);
}

void
ps_inputs_skipped(struct ps_inputs *inputs, struct ps_skipped_rows *skipped)
{
	pthread_mutex_lock(&inputs->lock);
	*skipped = inputs->skipped;
	pthread_mutex_unlock(&inputs->lock);
}
