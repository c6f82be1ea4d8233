/* Settling the inputs' schema, in a way that every process that reads them repeats. */
#include "base/time.h"
#include "data/columns.h"
#include "data/share.h"

static int
refuse_family(const struct ps_inputs *in, const char *name, const struct ps_text_format *format,
              struct ps_error *err)
{
	return ps_fail(err,
	               "%s: this is read as format %s, but the model or the first input is of %s",
	               name, format->name, in->schema.format->name);
}

/* The schema is there already; text is read as the options say, if that gives the same keys. */
static int
fit_options(struct ps_inputs *in, const struct ps_text_format *format, const char *name,
            struct ps_error *err)
{
	format = format ? format : in->schema.format;
	if (format->family != in->schema.format->family)
		return refuse_family(in, name, format, err);
	in->schema.format = format;
	if (ps_text_check(&in->text, format, err) < 0)
		return -1;
	return ps_columns_agree(&in->schema, &in->text, err);
}

/* These two return 1, or 0 for an input that tells nothing. */

static int
probe_records(struct ps_inputs *in, struct ps_stream *stream, struct ps_error *err)
{
	if (!in->is_adopted && ps_frames_header(stream, &in->schema, NULL, err) < 0)
		return -1;
	return fit_options(in, in->text.format, ps_stream_name(stream), err) < 0 ? -1 : 1;
}

static int
probe_text(struct ps_inputs *in, struct ps_parser *p, struct ps_error *err)
{
	const struct ps_text_format *format = in->text.format, *known = in->schema.format;

	if (!format && known && known->family != PS_FAMILY_INDEX)
		format = known;
	if (!format && ps_recognise(&p->lines, &in->text, &format, err) < 0)
		return -1;
	if (!format)
		return 0;
	in->may_cut = !format->is_whole && !p->lines.encoding;
	if (known)
		return fit_options(in, format, ps_stream_name(p->lines.stream), err) < 0 ? -1 : 1;
	in->schema.format = format;
	if (ps_text_check(&in->text, format, err) < 0 ||
	    (format->settle && format->settle(p, &in->schema, err) < 0))
		return -1;
	return in->schema.format != NULL;
}

static int
probe_file(struct ps_inputs *in, uint32_t input, const struct ps_cancel *cancel,
           struct ps_error *err)
{
	struct ps_parser parser = { .options = &in->text };
	struct ps_stream *stream;
	struct ps_bytes head;
	int status = ps_inputs_stream(in, input, true, cancel, &stream, err);

	if (status == 0)
		status =
		    ps_stream_peek(stream, 1, &head, err) < 0 ? -1 : ps_scanner_peek(stream, err);
	if (in->is_followed && !in->text.sample_until_us)
		in->text.sample_until_us = ps_now_us() + in->sample_us;
	if (status > 0)
		status = probe_records(in, stream, err);
	else if (status == 0 && head.size > 0)
		status = ps_lines_open(&parser.lines, stream, err) < 0
		             ? -1
		             : probe_text(in, &parser, err);
	ps_parser_free(&parser);
	ps_stream_close(stream);
	return status;
}

static int
probe_files(struct ps_inputs *in, const struct ps_cancel *cancel, struct ps_error *err)
{
	int status = 0;

	in->may_cut = true;
	for (uint32_t i = 0; status == 0 && i < in->files.count; i++) {
		if (!in->is_adopted)
			ps_schema_free(&in->schema);
		status = probe_file(in, i, cancel, err);
	}
	if (status < 0)
		return -1;
	if (!in->is_adopted)
		ps_schema_encode(&in->schema, &in->encoded);
	return in->encoded.failed ? ps_fail_memory(err) : 0;
}

int
ps_inputs_probe(struct ps_inputs *inputs, const struct ps_cancel *cancel, struct ps_error *err)
{
	bool is_settled;

	pthread_mutex_lock(&inputs->lock);
	if (!inputs->is_settled)
		inputs->is_settled = probe_files(inputs, cancel, err) == 0;
	is_settled = inputs->is_settled;
	pthread_mutex_unlock(&inputs->lock);
	return is_settled ? 0 : -1;
}

int
ps_inputs_settle(struct ps_inputs *inputs, struct ps_error *err)
{
	return ps_inputs_probe(inputs, NULL, err);
}

int
ps_inputs_adopt(struct ps_inputs *in, struct ps_bytes schema, bool is_models, struct ps_error *err)
{
	if (in->is_settled && in->schema.format && in->encoded.size == schema.size &&
	    (schema.size == 0 || memcmp(in->encoded.data, schema.data, schema.size) == 0))
		return 0;
	in->is_settled = false;
	in->is_adopted = true;
	in->text.is_new_data = is_models;
	ps_buffer_set(&in->encoded, schema.data, schema.size);
	return in->encoded.failed ? ps_fail_memory(err)
	                          : ps_schema_decode(&in->schema, schema, err);
}

const struct ps_schema *
ps_inputs_schema(const struct ps_inputs *inputs)
{
	return &inputs->schema;
}

struct ps_bytes
ps_inputs_encoded_schema(const struct ps_inputs *inputs)
{
	return ps_buffer_bytes(&inputs->encoded);
}
