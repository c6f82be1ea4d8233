/* The table of input formats, and what needs all of them. */
#ifndef PS_DATA_TEXT_FORMATS_H
#define PS_DATA_TEXT_FORMATS_H

#include "base/option.h"
#include "data/schema/format.h"

/* X(NAME) stands for ps_NAME_format.  The order is that of --help, with the default first. */
#define PS_FORMATS(X)                                                                              \
	X(libsvm)                                                                                  \
	X(csv)                                                                                     \
	X(tsv) X(jsonl) X(parquet) X(vw) X(ffm) X(idx) X(docword) X(ldac) X(document) X(fasttext)

#define PS_DECLARE_FORMAT(name) extern const struct ps_text_format ps_##name##_format;
PS_FORMATS(PS_DECLARE_FORMAT)

#define PS_FASTTEXT_LABEL "__label__"
#define PS_SEVERAL_LABELS                                                                          \
	"several labels on a row are not supported; keep one, or train a model for each"

/* NULL for an unknown name, or after the last. */
const struct ps_text_format *ps_format_named(const char *name);
const char *ps_format_name(size_t i);

/* Peek, and return 1 with the binary format whose magic number the stream has, or else 0. */
int ps_detect_binary(struct ps_stream *stream, const struct ps_text_format **format,
                     struct ps_error *err);

/* Tell the format from the first lines, and rewind.  NULL if there is nothing but comments. */
int ps_detect_format(struct ps_parser *p, const struct ps_text_format **format,
                     struct ps_error *err);

/* Each file of a table may be in a format of its own.  Replace *format, which is that of the schema
 * or of the options, with that of p's lines, and rewind. */
int ps_choose_file_format(struct ps_parser *p, const struct ps_text_format **format,
                          struct ps_error *err);

/* Move to p->split of a stream from which nothing has been taken, and choose p->format unless there
 * is state.  Return 1, or 0 if the split is sure to have no rows. */
int ps_parser_start(struct ps_parser *p, struct ps_stream *stream, struct ps_error *err);

/* Fail for an input whose format gives other keys than the known one. */
int ps_refuse_family(const char *name, const struct ps_text_format *format,
                     const struct ps_text_format *known, struct ps_error *err);

/* The stored schema names its format.  Formats whose keys are their own indices take no bytes. */
void ps_schema_encode(const struct ps_schema *schema, struct ps_buffer *out);
int ps_schema_decode(struct ps_schema *schema, struct ps_bytes in, struct ps_error *err);

/* For a group of options whose values are a struct ps_text_options. */
extern const struct ps_option ps_text_option_rows[];

#define PS_TEXT_OPTIONS(options)                                                                   \
	{                                                                                          \
		.title = "How text is read (a COLUMN is a name, or a number from 1; see "          \
		         "ps-formats(7)):",                                                        \
		.rows = ps_text_option_rows, .values = (options)                                   \
	}

/* Refuse options that do not apply to the format, as a usage error. */
int ps_text_check(const struct ps_text_options *options, const struct ps_text_format *format,
                  struct ps_error *err);

#endif
