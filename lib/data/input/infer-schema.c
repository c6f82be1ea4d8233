/* Inferring the inputs' schema, in a way that every process that reads them repeats. */
#include "data/input/private.h"
#include "data/record/frames.h"
#include "data/schema/column-options.h"

struct probe {
	struct ps_inputs *inputs;
	const struct ps_cancel *cancel;
	bool extends;                        /* the given schema, by the first input's columns */
	const char *text;                    /* the first input's name, if it is text, */
	const struct ps_text_format *format; /* and its format */
	struct ps_schema found;              /* its columns, which extend the given schema */
};

static const struct ps_text_format *
stored_format(const struct ps_text_format *format)
{
	return format->stored_as ? format->stored_as : format;
}

/* The schema is there already; text is read as the options say, if that gives the same keys. */
static int
fit_options(struct ps_inputs *in, const struct ps_text_format *format, const char *name,
            struct ps_error *err)
{
	format = format ? format : in->schema.format;
	if (format->family != in->schema.format->family)
		return ps_refuse_family(name, format, in->schema.format, err);
	in->schema.format = stored_format(format);
	return ps_text_check(&in->text, format, err);
}

static int
read_stored_schema(struct ps_stream *stream, struct ps_schema *schema, struct ps_error *err)
{
	struct ps_frames frames = { 0 };
	int status = ps_frames_read_header(&frames, stream, err);

	if (status == 0 && ps_schema_decode(schema, frames.header.schema, err) < 0)
		status = ps_frames_fail_at(&frames, err);
	ps_frames_free(&frames);
	return status;
}

/* The probe of a file returns 1, or 0 if that tells nothing. */

static int
probe_records(const struct probe *probe, struct ps_stream *stream, struct ps_error *err)
{
	struct ps_inputs *in = probe->inputs;
	struct ps_schema found = { 0 };
	int status = 0;

	if (!in->is_schema_given || probe->extends)
		status = read_stored_schema(stream, probe->extends ? &found : &in->schema, err);
	if (status == 0 && probe->extends && found.format->family == PS_FAMILY_TABLE)
		status = ps_schema_extend(&in->schema, &found, &in->text, err);
	ps_schema_free(&found);
	if (status < 0)
		return -1;
	return fit_options(in, in->text.format, ps_stream_name(stream), err) < 0 ? -1 : 1;
}

static int
choose_format(struct ps_inputs *in, struct ps_parser *p, const struct ps_text_format **format,
              struct ps_error *err)
{
	const struct ps_text_format *known = in->schema.format;

	*format = in->text.format;
	if (!*format && known && known->family != PS_FAMILY_INDEX)
		*format = known;
	if ((*format ? ps_choose_file_format : ps_detect_format)(p, format, err) < 0)
		return -1;
	return *format && (*format)->choose_variant ? (*format)->choose_variant(p, format, err) : 0;
}

static int
probe_text(struct probe *probe, struct ps_parser *p, struct ps_error *err)
{
	struct ps_inputs *in = probe->inputs;
	struct ps_schema *schema = probe->extends ? &probe->found : &in->schema;
	const struct ps_text_format *format;

	if (choose_format(in, p, &format, err) < 0)
		return -1;
	if (!(probe->format = format))
		return 0;
	in->is_splittable = !format->is_unsplittable;
	if ((in->schema.format ? fit_options(in, format, ps_lines_name(&p->lines), err)
	                       : ps_text_check(&in->text, format, err)) < 0)
		return -1;
	in->schema.source = format;
	if (in->schema.format && !probe->extends)
		return 1;
	p->schema = probe->extends ? &in->schema : NULL;
	schema->format = stored_format(format);
	schema->is_v1 = in->schema.is_v1;
	if (format->infer_schema && format->infer_schema(p, schema, err) < 0)
		return -1;
	return schema->format != NULL;
}

static int
probe_file(struct probe *probe, uint32_t input, struct ps_error *err)
{
	struct ps_inputs *in = probe->inputs;
	struct ps_parser parser = { .options = &in->text, .split = PS_WHOLE_FILE(input) };
	struct ps_stream *stream;
	struct ps_bytes head;
	int status = ps_inputs_open_file(in, input, true, probe->cancel, &stream, err);

	if (status == 0)
		status =
		    ps_stream_peek(stream, 1, &head, err) < 0 ? -1 : ps_peek_records(stream, err);
	if (in->is_followed && !in->text.sample_until_us)
		in->text.sample_until_us = ps_now_us() + in->sample_us;
	probe->text = status == 0 ? ps_path_name(in->files.items[input].path) : NULL;
	if (status > 0)
		status = probe_records(probe, stream, err);
	else if (status == 0 && head.size > 0)
		status = ps_lines_open(&parser.lines, stream, err) < 0
		             ? -1
		             : probe_text(probe, &parser, err);
	ps_parser_free(&parser);
	ps_stream_close(stream);
	return status;
}

/* Give a table's columns the kinds that the options name, and add the new ones to a model's. */
static int
assign_columns(struct probe *probe, const struct ps_byte_sample *sample, struct ps_error *err)
{
	struct ps_inputs *in = probe->inputs;
	struct ps_schema *columns = probe->extends ? &probe->found : &in->schema;
	struct ps_text_options options = in->text;
	struct ps_parser p = { .schema = probe->extends ? &in->schema : NULL, .options = &options };
	int status = 0;

	options.sample_until_us = 0; /* the sample waits for itself */
	if (probe->format->find_columns)
		status = probe->format->find_columns(&p, columns, sample, err);
	ps_parser_free(&p);
	if (status == 0 &&
	    (ps_columns_assign_all(columns, &in->text, probe->extends, err) < 0 ||
	     (probe->extends && ps_schema_extend(&in->schema, columns, &in->text, err) < 0)))
		return ps_fail_at(err, "%s", probe->text);
	return status;
}

/* With a schema that is complete, the sample only tells each file's dialect; version 1 and a pipe
 * that is followed take that from the first rows. */
static int
finish_schema(struct probe *probe, struct ps_error *err)
{
	struct ps_inputs *in = probe->inputs;
	bool is_table = probe->text && in->schema.format->family == PS_FAMILY_TABLE;
	struct ps_byte_sample sample = { in->files.count, ps_sample_bytes, in, probe->cancel };
	bool is_complete = in->is_schema_given && !probe->extends;

	if (is_table && !is_complete && assign_columns(probe, &sample, err) < 0)
		return -1;
	if (is_table &&
	    !(is_complete && (in->schema.is_v1 || (in->is_followed && !probe->format->cut))) &&
	    ps_infer_columns(&in->schema, in->is_schema_given, &in->text, &sample, err) < 0)
		return -1;
	if (in->is_schema_given || !probe->text)
		return ps_columns_check_options(&in->schema, &in->text, err);
	if (is_table && ps_columns_arrange(&in->schema, &in->text, err) < 0)
		return ps_fail_at(err, "%s", probe->text);
	return 0;
}

static int
probe_files(struct probe *probe, struct ps_error *err)
{
	struct ps_inputs *in = probe->inputs;
	const struct ps_text_format *given = in->schema.format;
	struct ps_schema stored;
	int status = 0;

	in->is_splittable = true;
	for (uint32_t i = 0; status == 0 && i < in->files.count; i++) {
		if (!in->is_schema_given)
			ps_schema_free(&in->schema);
		ps_schema_free(&probe->found);
		status = probe_file(probe, i, err);
	}
	status = status > 0 ? finish_schema(probe, err) : status;
	ps_schema_free(&probe->found);
	if (status < 0)
		return -1;
	if (in->is_schema_given && !probe->extends)
		return 0;
	stored = in->schema;
	stored.format = probe->extends ? given : stored.format;
	ps_buffer_clear(&in->encoded);
	ps_schema_encode(&stored, &in->encoded);
	return in->encoded.failed ? ps_fail_memory(err) : 0;
}

int
ps_inputs_probe(struct ps_inputs *in, const struct ps_cancel *cancel, struct ps_error *err)
{
	struct probe probe = { .inputs = in, .cancel = cancel };
	bool has_schema;

	pthread_mutex_lock(&in->lock);
	if (!in->has_schema)
		in->has_schema = probe_files(&probe, err) == 0;
	has_schema = in->has_schema;
	pthread_mutex_unlock(&in->lock);
	return has_schema ? 0 : -1;
}

int
ps_inputs_infer_schema(struct ps_inputs *inputs, struct ps_error *err)
{
	return ps_inputs_probe(inputs, NULL, err);
}

int
ps_inputs_set_schema(struct ps_inputs *in, struct ps_bytes schema, bool is_models,
                     struct ps_error *err)
{
	if (in->has_schema && in->schema.format && in->encoded.size == schema.size &&
	    (schema.size == 0 || memcmp(in->encoded.data, schema.data, schema.size) == 0))
		return 0;
	in->has_schema = false;
	in->is_schema_given = true;
	in->text.is_new_data = is_models;
	ps_buffer_set(&in->encoded, schema.data, schema.size);
	return in->encoded.failed ? ps_fail_memory(err)
	                          : ps_schema_decode(&in->schema, schema, err);
}

int
ps_inputs_extend_schema(struct ps_inputs *in, struct ps_bytes models_schema, struct ps_error *err)
{
	in->has_schema = false;
	if (ps_inputs_set_schema(in, models_schema, true, err) < 0)
		return -1;
	if (in->schema.format->family != PS_FAMILY_TABLE)
		return 0;
	in->has_schema = probe_files(&(struct probe){ .inputs = in, .extends = true }, err) == 0;
	return in->has_schema ? 0 : -1;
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
