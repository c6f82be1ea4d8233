/* How text is to be read: the TEXT options of ps-formats(7). */
#ifndef PS_DATA_TEXT_H
#define PS_DATA_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/option.h"

struct ps_text_format;

/* Those up to PS_CROSS give features. */
enum ps_kind {
	PS_NUMBER = 1,
	PS_CATEGORY,
	PS_WORDS,
	PS_LIST,
	PS_TIME,
	PS_OPEN, /* the profile could not tell */
	PS_CROSS,
	PS_LABEL,
	PS_WEIGHT,
	PS_ID,
	PS_IGNORED,
	PS_KINDS
};

enum ps_header {
	PS_HEADER_UNKNOWN,
	PS_HEADER_PRESENT,
	PS_HEADER_ABSENT
};

#define PS_MOST_NGRAMS 8

/* Zero it for the defaults.  The strings are borrowed. */
struct ps_text_options {
	const struct ps_text_format *format; /* NULL: recognised */
	const char *columns[PS_KINDS]; /* lists with commas, by the kind that they are given */
	const char *label_file;
	const char *encoding; /* NULL: UTF-8 */
	char delimiter;
	enum ps_header header;
	bool no_quotes;
	uint32_t ngrams;
	uint64_t most_bad;       /* rows that may be skipped */
	bool any_label;          /* a row may lack the label that its columns call for */
	bool only_categorical;   /* a column that no option names is ignored */
	bool is_new_data;        /* a model fixed the schema, so the options need not repeat it */
	int64_t sample_until_us; /* 0, or when to stop waiting for a pipe's first rows */
};

/* For a group of options whose values are a struct ps_text_options. */
extern const struct ps_option ps_text_option_rows[];

#define PS_TEXT_OPTIONS(options)                                                                   \
	{                                                                                          \
		.title = "How text is read (a COLUMN is a name, or a number from 1; see "          \
		         "ps-formats(7)):",                                                        \
		.rows = ps_text_option_rows, .values = (options)                                   \
	}

/* The option that gives columns this kind, or NULL; and what messages call it. */
const char *ps_kind_option(enum ps_kind kind);
const char *ps_kind_name(enum ps_kind kind);

/* Refuse options that do not apply to the format, as a usage error. */
int ps_text_check(const struct ps_text_options *options, const struct ps_text_format *format,
                  struct ps_error *err);

/* The format, and each given option that changes the rows, one "--option value" a line. */
void ps_text_print(const struct ps_text_options *options, FILE *out);

#endif
