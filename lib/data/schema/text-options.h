/* How text is to be read: the values of the TEXT options, whose rows are in text/options.c. */
#ifndef PS_DATA_SCHEMA_TEXT_OPTIONS_H
#define PS_DATA_SCHEMA_TEXT_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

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

enum ps_header_option {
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
	enum ps_header_option header;
	bool no_quotes;
	uint32_t ngrams;
	uint64_t most_bad;       /* rows that may be skipped */
	bool any_label;          /* a row may lack the label that its columns call for */
	bool only_categorical;   /* a column that no option names is ignored */
	bool is_new_data;        /* a model fixed the schema, so the options need not repeat it */
	int64_t sample_until_us; /* 0, or when to stop waiting for a pipe's first rows */
};

#endif
