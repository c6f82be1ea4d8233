/* The interface of an input format.  Each is one file in text/, and one row in text/formats.h. */
#ifndef PS_DATA_SCHEMA_FORMAT_H
#define PS_DATA_SCHEMA_FORMAT_H

#include "data/lex/lines.h"
#include "data/lex/unicode.h"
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

/* The TEXT options that only some formats take. */
enum ps_format_option {
	PS_TAKES_ROLES = 1,     /* --label, --weight, --id and --ignore */
	PS_TAKES_KINDS = 2,     /* --categorical and the like, and --cross */
	PS_TAKES_DELIMITER = 4, /* and --header */
	PS_TAKES_QUOTES = 8,    /* --no-quotes, and the delimiter :: */
	PS_TAKES_NGRAMS = 16,
	PS_TAKES_LABEL_FILE = 32
};

/* The rows that start in a byte range of an input.  A file that cannot be split is read whole
 * by `turns` readers, which keep a few rows each, round robin. */
struct ps_split {
	uint32_t input;
	uint32_t turn, turns;
	uint64_t start, stop;

	/* In a file of row groups, bytes stand for rows in proportion. */
	uint64_t slack; /* an end may move so far, to where a group starts */
	uint64_t seed;  /* unless it is 0, the groups come in an order that it draws */
	uint32_t
	    stretches; /* unless it is 0, the split is a sample of so many, from all the file */
	bool is_interleaved;    /* its reader's next split comes soon after it */
	bool is_first, is_last; /* of the files that are sampled */
};

/* As text, a sample's stretch has so many bytes; a file is seen whole up to twice that for each. */
#define PS_STRETCH_SIZE (64 << 10)

struct ps_table_stats;

#define PS_WHOLE_FILE(index) ((struct ps_split){ .input = (index), .turns = 1, .stop = UINT64_MAX })

/* Whether a model could have been trained with this cell as a label. */
typedef bool ps_label_test(const void *context, struct ps_str cell);

/* The reading of one split.  Set the members before lines, and zero the rest. */
struct ps_parser {
	const struct ps_schema *schema; /* NULL while it is being inferred */
	const struct ps_text_options *options;
	const struct ps_text_format *format; /* of this input; tables may differ from the schema */
	struct ps_table_stats
	    *stats;              /* for `sample`: a table may then lack columns, and have others */
	struct ps_spool *labels; /* --label-file, if that is a pipe */
	ps_label_test *is_label; /* for parse_single, or NULL */
	const void *context;
	struct ps_lines lines; /* a binary format reads lines.stream itself */
	struct ps_split split;
	uint64_t line;    /* where the present row starts, as lines.number counts */
	bool is_sampling; /* so the start of a split's first row may be guessed */
	double share;     /* of a file of row groups: how much of it the split has, */
	size_t row_size;  /* and the bytes that the first such file's rows take as text, or 0 */
	struct ps_buffer *sample_cache; /* where a sample of such a file is kept for the next */
	bool is_lost;                   /* the rows after a bad one cannot be told apart */
	struct ps_buffer clean;         /* for ps_clean_line, or an image's cells as floats */
	struct ps_buffer folded, words; /* for ps_normalise_cell, and for a line's words */
	struct ps_dialect dialect;      /* a table's */
	struct ps_shown unknown_key;    /* one of JSON that the model never saw, or empty */
	void *state;                    /* the format's own; it lasts while the input is the same */
};

/* The stream can seek, and is at its start.  Where it is a longer input's first bytes, its last row
 * may be cut short.  Return 0; 1 if its stretches were less than the file; or -1 to fail the visit.
 */
typedef int ps_split_visitor(void *context, struct ps_stream *stream, struct ps_split split,
                             struct ps_error *err);

/* Splits from all over the inputs. */
struct ps_byte_sample {
	size_t files;

	/* In the inputs' order.  Return 1 if the splits were all of the inputs, or else 0. */
	int (*visit)(const struct ps_byte_sample *sample, ps_split_visitor *visitor, void *context,
	             struct ps_error *err);
	struct ps_inputs *inputs;
	const struct ps_cancel *cancel;
};

/* All but name and parse may be 0 or NULL.  The functions are in the order of their use. */
struct ps_text_format {
	const char *name;
	enum ps_family family;
	const struct ps_text_format
	    *stored_as;         /* in a schema, where its keys are those of another */
	unsigned options;       /* of enum ps_format_option */
	const char *delimiters; /* those to try, if not all of the usual ones */
	const char *group;      /* what --group may name, if it has no columns */
	bool is_unsplittable;   /* a file can only be read from its start */
	bool is_zero_based;     /* its words are numbered from 0, even if that one does not occur */

	/* Only a binary format has it.  Peek, and return 1 if the stream is of this format. */
	int (*has_magic)(struct ps_stream *stream, struct ps_error *err);

	/* Look at the first lines and rewind; *format may be replaced by another of that name. */
	int (*choose_variant)(struct ps_parser *p, const struct ps_text_format **format,
	                      struct ps_error *err);

	/* Fill in the schema from the options, and from p->lines, which is at a file's start.
	 * If that has no rows, the schema's format may be set to NULL. */
	int (*infer_schema)(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err);

	/* Add the columns that the sample shows, where one file does not list them all.  p has no
	 * lines.
	 */
	int (*find_columns)(struct ps_parser *p, struct ps_schema *schema,
	                    const struct ps_byte_sample *sample, struct ps_error *err);

	/* Move p->lines from the file's start to p->split.  By default, ps_parser_seek. */
	int (*start)(struct ps_parser *p, struct ps_error *err);

	/* Unless the format is unsplittable, pieces of its text are parsed on other threads, each
	 * with a copy of the state that `free` frees; NULL if memory ran out. */
	void *(*copy_state)(void *state);

	/* Where rows are not lines: move up to *count rows to the parser of such a copy, and set
	 * *count. Return 1, or 0 at the split's end. */
	int (*cut)(struct ps_parser *p, struct ps_parser *piece, uint64_t *count,
	           struct ps_error *err);

	/* Whether `next` may take several of these lines as one row.  By default it never does. */
	bool (*may_join_lines)(const struct ps_parser *p, struct ps_str lines);

	/* Return 1 with the next row's text, or 0 at the end.  By default that is a line. */
	int (*next)(struct ps_parser *p, struct ps_str *row, struct ps_error *err);

	/* Append the text's row, if it has one.  The caller adds the place to an error. */
	int (*parse)(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows,
	             struct ps_error *err);

	/* Or give a table's cells to p->stats, which the caller tells of the row's end if this
	 * returns 1. */
	int (*sample)(struct ps_parser *p, struct ps_str row, struct ps_error *err);

	/* The same as parse for a row that ps_predict is given: the first line of p->lines, which
	 * has no stream.  By default, start and then parse.  A binary format that schemas name must
	 * have it, and gets all the bytes. */
	int (*parse_single)(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows,
	                    struct ps_error *err);
	void (*free)(void *state);
};

/* Return 1 if a look at the first lines is to go on, or 0 if the next has not come in time. */
int ps_preview_wait(struct ps_parser *p, struct ps_error *err);

/* Move the lines to the split, if that is less than the file. */
int ps_parser_seek(struct ps_parser *p, struct ps_error *err);

/* Return 1 with the next row, as the format has it, or 0 at the end. */
int ps_parser_next(struct ps_parser *p, struct ps_str *row, struct ps_error *err);

/* For a format with types: decimal points, and days in the order that the profile found. */
struct ps_dialect ps_typed_dialect(const struct ps_parser *p);

/* Of the present row. */
struct ps_origin ps_parser_origin(const struct ps_parser *p);

/* Drop the state; the rest of the memory is kept. */
void ps_parser_reset(struct ps_parser *p);
void ps_parser_free(struct ps_parser *p);

/* Put the present row's place before err's text, or before this text.  They return -1. */
int ps_parser_fail_at(const struct ps_parser *p, struct ps_error *err);
#define ps_parser_fail(p, err, ...)                                                                \
	(ps_error_set(err, PS_ERROR_FAILURE, 0, __VA_ARGS__), ps_parser_fail_at(p, err))

#endif
