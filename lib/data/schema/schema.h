/* How text became keys: what all readers of the same data, and its model, must agree on. */
#ifndef PS_DATA_SCHEMA_SCHEMA_H
#define PS_DATA_SCHEMA_SCHEMA_H

#include "base/sort.h"
#include "data/lex/dialect.h"
#include "data/record/block.h"

#define PS_MAX_COLUMNS 65535
#define PS_LONGEST_NAME 4095
#define PS_MAX_CROSSED 4
#define PS_MAX_NGRAMS 8
#define PS_EXACT_FLOAT_LIMIT 0x1p24 /* a float holds every whole number below it */
#define PS_EXACT_DOUBLE_LIMIT 0x1p53
#define PS_OTHER_KEYS "(other keys)"

/* Those up to PS_CROSS give features. */
enum ps_kind {
	PS_NUMBER = 1,
	PS_CATEGORY,
	PS_WORDS,
	PS_LIST,
	PS_TIME,
	PS_OPEN, /* the sample did not show its kind, so each cell is taken as it comes */
	PS_CROSS,
	PS_LABEL,
	PS_WEIGHT,
	PS_ID,
	PS_IGNORED,
	PS_KINDS
};

extern const struct ps_kind_names {
	const char *option;        /* that gives columns this kind, or NULL */
	const char *name, *plural; /* in messages */
} ps_kinds[PS_KINDS];

enum ps_header_option {
	PS_HEADER_UNKNOWN,
	PS_HEADER_PRESENT,
	PS_HEADER_ABSENT
};

/* The values of the TEXT options in text/options.c.  Zero it for the defaults.  The strings are
 * borrowed. */
struct ps_text_options {
	const struct ps_text_format *format; /* NULL: recognised */
	const char *columns[PS_KINDS]; /* lists with commas, by the kind that they are given */
	const char *group;             /* a column that replaces the id: see feature/group.h */
	const char *label_file;
	const char *encoding; /* NULL: UTF-8 */
	char delimiter;
	enum ps_header_option header;
	bool no_quotes;
	uint32_t ngrams;
	uint64_t most_bad;       /* rows that may be skipped */
	bool any_label;          /* a row may lack the label that its columns call for */
	bool ignores_labels;     /* so a line of fastText may have several */
	bool only_categorical;   /* a column that no option names is ignored */
	bool is_new_data;        /* a model fixed the schema, so the options need not repeat it */
	int64_t sample_until_us; /* 0, or when to stop waiting for a pipe's first rows */
	const char *common_folders; /* of the inputs, as ps_hive_common_folders gives them */
};

struct ps_column {
	char *name;   /* as the header has it, or else the number */
	uint64_t key; /* the hash of the folded name */
	enum ps_kind kind;
	uint32_t number;                  /* in the first input, from 1; 0 if no file has it */
	uint32_t member_count;            /* a cross's */
	uint32_t members[PS_MAX_CROSSED]; /* fields */
	double offset;                    /* is taken from each number */
	uint8_t code_length; /* of all the sampled categories, if they are codes; or 0 */
	bool has_categories; /* its whole numbers are categories too */
	bool has_words;      /* among its numbers, and they are categories */
	bool has_dates;      /* its categories are dates */
	bool is_empty;       /* it is open since the profile saw nothing in it */
	bool is_added;       /* to a model that had been trained without it */
	bool is_optional;    /* some files lacked it, and so may others */
	bool is_vector;      /* its lists are numbers, whose places are their names */

	/* These are not encoded. */
	bool is_undecided; /* the profile is yet to infer its kind */
	float missing;     /* the share of the rows that the profile saw */
	uint32_t distinct; /* about how many values it saw */
};

/* Whether a whole number in it gives a category. */
static inline bool
ps_column_has_categories(const struct ps_column *column)
{
	return column->has_categories || column->kind == PS_OPEN;
}

/* What the profile saw of one input. */
struct ps_file_votes {
	bool is_seen;
	struct ps_dialect_votes votes;
	bool ends_in_totals;
};

/* Zero it to start. */
struct ps_schema {
	const struct ps_text_format *format; /* NULL: there are no rows to tell it from */
	char delimiter;                      /* if one was given */
	bool has_header, no_quotes;
	bool is_v1;                /* tables and documents have the keys of version 1 */
	struct ps_dialect dialect; /* of the first input; another may differ */
	uint32_t ngrams;
	uint32_t width;            /* of a matrix */
	struct ps_column *columns; /* those that give features come first: an index is a field */
	size_t count, room, fields;
	struct ps_sort_item *by_key;

	/* These are not encoded. */
	const struct ps_text_format *source; /* the first input's format, or NULL */
	bool is_sampled;                     /* the profile saw only some of the rows */
	uint64_t titles;                     /* lines above the first input's table */
	struct ps_file_votes *votes;         /* for each input, or NULL */
};

void ps_schema_free(struct ps_schema *schema);
void ps_schema_free_columns(struct ps_schema *schema);

/* A table from a format with types is stored as that of plain CSV with a header would be. */
void ps_schema_set_typed(struct ps_schema *schema, const struct ps_text_options *options);

/* The key of a column of this name. */
uint64_t ps_column_key(const struct ps_schema *schema, struct ps_str name);

/* Append a column.  An empty name is replaced by the number. */
int ps_schema_add(struct ps_schema *schema, struct ps_str name, enum ps_kind kind, uint32_t number,
                  struct ps_error *err);

/* Append those columns of another, of no kind, that an indexed schema lacks; and index it again. */
int ps_schema_merge(struct ps_schema *schema, const struct ps_schema *other, struct ps_error *err);

void ps_schema_swap_columns(struct ps_schema *a, struct ps_schema *b);

/* Count the fields and prepare ps_schema_find, after columns have been added or moved. */
int ps_schema_index(struct ps_schema *schema, struct ps_error *err);

/* NULL if there is none. */
struct ps_column *ps_schema_find(const struct ps_schema *schema, uint64_t key);

/* How many columns a file has. */
size_t ps_schema_width(const struct ps_schema *schema);

/* The places of its columns in a file's order, with those that no file has last; or NULL.  The
 * caller frees them. */
uint32_t *ps_schema_file_order(const struct ps_schema *schema);

/* Whether it has gained columns since its model was first trained. */
bool ps_schema_is_extended(const struct ps_schema *schema);

/* Where a sample did not show all the keys of JSON, this open column takes the values of the
 * others.  No file has it. */
static inline bool
ps_column_takes_others(const struct ps_column *column)
{
	return column->kind == PS_OPEN && column->number == 0;
}

/* The first column of a kind, or NULL. */
const struct ps_column *ps_schema_find_kind(const struct ps_schema *schema, enum ps_kind kind);

#endif
