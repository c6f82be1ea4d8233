/* What a text format provides.  Each is one file, and one row of the table in text.c. */
#ifndef PS_DATA_SCHEMA_FORMAT_H
#define PS_DATA_SCHEMA_FORMAT_H

#include "data/lex/lines.h"
#include "data/record/sparse.h"
#include "data/schema/schema.h"
#include "io/spool.h"

/* Formats of one family give the same keys to the same things, so they may be mixed. */
enum ps_family {
	PS_FAMILY_INDEX,
	PS_FAMILY_TABLE,
	PS_FAMILY_VW,
	PS_FAMILY_DOCUMENT,
	PS_FAMILY_MATRIX
};

/* The reading of one piece of text.  Set the members before lines, and zero the rest. */
struct ps_parser {
	const struct ps_schema *schema; /* NULL while it is being settled */
	const struct ps_text_options *options;
	struct ps_spool *labels; /* --label-file, if that is a pipe */
	struct ps_lines lines;
	uint64_t line;          /* where the present row starts, as lines.number counts */
	bool is_sampling;       /* so a doubt about where a row starts is not worth a search */
	bool is_lost;           /* the rows after a bad one cannot be told apart */
	struct ps_buffer clean; /* for ps_clean_line */
	struct ps_buffer folded, words; /* for respelling a cell, and for ps_add_ngrams */
	uint32_t input;                 /* whose votes the schema may have */
	struct ps_dialect dialect;      /* a table's */
	void *state;                    /* the format's own; it lasts while the input is the same */
};

/* All but name, family and parse may be NULL. */
struct ps_text_format {
	const char *name;
	enum ps_family family;
	bool is_whole; /* a file can only be read from its start */

	/* Fill in the schema from the options, and from p->lines, which is at a file's start.
	 * If that has no rows, the schema's format may be set to NULL. */
	int (*settle)(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err);

	/* p->lines is at the file's start; move it to the rows that start from start to before
	 * stop. */
	int (*start)(struct ps_parser *p, uint64_t start, uint64_t stop, struct ps_error *err);

	/* Return 1 with the next row's text, or 0 at the end.  By default that is a line. */
	int (*next)(struct ps_parser *p, struct ps_str *row, struct ps_error *err);

	/* Append the text's row, if it has one.  The caller adds the place to an error. */
	int (*parse)(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows,
	             struct ps_error *err);
	void (*free)(void *state);
};

extern const struct ps_text_format ps_libsvm_format, ps_ffm_format, ps_ldac_format,
    ps_docword_format, ps_csv_format, ps_tsv_format, ps_vw_format, ps_document_format,
    ps_idx_format, ps_fasttext_format, ps_weighted_libsvm_format;

#define PS_FASTTEXT_LABEL "__label__"
#define PS_SEVERAL_LABELS                                                                          \
	"several labels on a row are not supported; keep one, or train a model for each"

/* Whether the first three bytes are an IDX file's. */
static inline bool
ps_is_idx(struct ps_bytes head)
{
	return head.size >= 3 && !head.data[0] && !head.data[1] && head.data[2] >= 8 &&
	       head.data[2] < 0x10;
}

/* NULL for an unknown name. */
const struct ps_text_format *ps_format_named(const char *name);

/* Return 1 if a look at the first lines is to go on, or 0 if the next has been long in coming. */
static inline int
ps_preview_wait(struct ps_lines *lines, const struct ps_text_options *options, struct ps_error *err)
{
	return options->sample_until_us ? ps_lines_wait(lines, options->sample_until_us, err) : 1;
}

/* Tell the format from the first lines, and rewind.  NULL if there is nothing but comments. */
int ps_detect_format(struct ps_lines *lines, const struct ps_text_options *options,
                     const struct ps_text_format **format, struct ps_error *err);

/* Return whether LIBSVM text starts its lines with LABEL:WEIGHT, and rewind. */
int ps_has_label_weights(struct ps_lines *lines, const struct ps_text_options *options,
                         struct ps_error *err);

/* Drop the state; the rest of the memory is kept. */
void ps_parser_reset(struct ps_parser *p);
void ps_parser_free(struct ps_parser *p);

/* Put the present row's place before err's text.  Returns -1. */
int ps_parser_fail_at(const struct ps_parser *p, struct ps_error *err);

#endif
