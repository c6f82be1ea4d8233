#include "data/input/inputs.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "data/feature/hive.h"
#include "data/input/private.h"
#include "data/record/frames.h"
#include "io/codec/codec.h"
#include "io/remote/url.h"

static int
list_inputs(struct ps_inputs *in, char *const paths[], size_t count, struct ps_error *err)
{
	for (size_t i = 0; i < count; i++)
		if (ps_files_list(&in->files, paths[i], err) < 0)
			return -1;
	in->spools = calloc(in->files.count + 1, sizeof(struct ps_spool *));
	in->excerpts = calloc(in->files.count + 1, sizeof *in->excerpts);
	in->sample_caches = calloc(in->files.count + 1, sizeof *in->sample_caches);
	in->text.common_folders = in->common_folders = ps_hive_common_folders(paths, count);
	if (!in->spools || !in->excerpts || !in->sample_caches || !in->common_folders)
		return ps_fail_memory(err);
	for (size_t i = 0; i < in->files.count; i++) {
		const struct ps_file *file = &in->files.items[i];

		in->is_pipe |= file->is_pipe;
		in->may_block |= file->is_pipe || ps_is_url(file->path);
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
	in->may_block |= ps_is_url(in->text.label_file);
	if (in->labels.count != 1 || !in->labels.items[0].is_pipe)
		return 0;
	in->is_pipe = in->may_block = true;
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
	in->chunks = in->texts = in->scratches = in->batches = PS_EMPTY_FREE_LIST;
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
ps_inputs_free_spares(struct ps_inputs *inputs)
{
	ps_free_list_clear(&inputs->chunks);
	ps_free_list_clear(&inputs->texts);
	ps_free_list_clear(&inputs->scratches);
	ps_free_list_clear(&inputs->batches);
}

void
ps_inputs_free(struct ps_inputs *inputs)
{
	if (!inputs)
		return;
	ps_inputs_free_spares(inputs);
	for (size_t i = 0; inputs->spools && i < inputs->files.count; i++)
		ps_spool_free(inputs->spools[i]);
	for (size_t i = 0; inputs->excerpts && i < inputs->files.count; i++)
		ps_buffer_free(&inputs->excerpts[i]);
	for (size_t i = 0; inputs->sample_caches && i < inputs->files.count; i++)
		ps_buffer_free(&inputs->sample_caches[i]);
	free(inputs->sample_caches);
	free(inputs->spools);
	free(inputs->excerpts);
	free(inputs->common_folders);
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
	inputs->text.sample_until_us = 0;
}

bool
ps_inputs_are_followed(const struct ps_inputs *inputs)
{
	return inputs->is_followed;
}

void
ps_inputs_ignore_labels(struct ps_inputs *inputs)
{
	inputs->text.ignores_labels = true;
}

void
ps_inputs_ignore_other_columns(struct ps_inputs *inputs)
{
	inputs->text.any_label = inputs->text.only_categorical = true;
	inputs->text.columns[PS_WEIGHT] = inputs->text.columns[PS_ID] = NULL;
}

void
ps_inputs_limit_pause(struct ps_inputs *inputs, int64_t pause_us)
{
	inputs->pause_us = pause_us;
}

int
ps_inputs_refuse_output(const struct ps_inputs *inputs, const char *path, struct ps_error *err)
{
	if (!path ||
	    !(ps_files_include(&inputs->files, path) || ps_files_include(&inputs->labels, path)))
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

/* Records, models and binary formats are not text. */
static int
convert_text(struct ps_stream *stream, const char *encoding, struct ps_error *err)
{
	const struct ps_text_format *binary = NULL;
	struct ps_bytes head;

	if (ps_detect_binary(stream, &binary, err) < 0 ||
	    ps_peek_magic(stream, PS_MAGIC_PREFIX[0], PS_MAGIC_PREFIX_SIZE, &head, err) < 0)
		return -1;
	return binary || ps_has_magic(head) ? 0 : ps_stream_convert(stream, encoding, err);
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

void
ps_inputs_count_skipped(struct ps_inputs *inputs, const struct ps_origin *origin,
                        const struct ps_error *error)
{
	struct ps_skipped_rows *skipped = &inputs->skipped;

	pthread_mutex_lock(&inputs->lock);
	if (skipped->count < PS_SHOWN_BAD_ROWS) {
		skipped->shown[skipped->count] = *error;
		inputs->skipped_at[skipped->count] = *origin;
	}
	skipped->count++;
	pthread_mutex_unlock(&inputs->lock);
}

void
ps_inputs_note_unknown(struct ps_inputs *inputs, const struct ps_shown *key)
{
	pthread_mutex_lock(&inputs->lock);
	if (!inputs->skipped.unknown_key.text[0])
		inputs->skipped.unknown_key = *key;
	pthread_mutex_unlock(&inputs->lock);
}

void
ps_inputs_skipped(struct ps_inputs *inputs, struct ps_skipped_rows *skipped)
{
	pthread_mutex_lock(&inputs->lock);
	*skipped = inputs->skipped;
	pthread_mutex_unlock(&inputs->lock);
	for (size_t i = 0; i < PS_MIN(skipped->count, PS_SHOWN_BAD_ROWS); i++)
		(void)ps_inputs_fail_at(inputs, &inputs->skipped_at[i], &skipped->shown[i]);
}
