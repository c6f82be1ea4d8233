#include "data/text.h"

#include "base/util.h"
#include "data/schema/format.h"

static const struct ps_text_format *const formats[] = {
	&ps_libsvm_format,   &ps_csv_format,      &ps_tsv_format,     &ps_vw_format,
	&ps_ffm_format,      &ps_idx_format,      &ps_docword_format, &ps_ldac_format,
	&ps_document_format, &ps_fasttext_format,
};

const struct ps_text_format *
ps_format_named(const char *name)
{
	for (size_t i = 0; i < PS_COUNT(formats); i++)
		if (strcmp(name, formats[i]->name) == 0)
			return formats[i];
	return NULL;
}

static const char *
format_name(size_t i)
{
	return i < PS_COUNT(formats) ? formats[i]->name : NULL;
}

static int
parse_format(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	const struct ps_text_format **format = field;

	if ((*format = ps_format_named(text)))
		return 0;
	ps_option_refuse(option, text, err, "one of:");
	for (size_t i = 0; i < PS_COUNT(formats); i++)
		ps_error_set(err, PS_ERROR_USAGE, 0, "%s %s", err->text, formats[i]->name);
	return -1;
}

static void
print_format(const struct ps_option *option, const void *field, FILE *out)
{
	const struct ps_text_format *format = *(const struct ps_text_format *const *)field;

	fputs(format ? format->name : option->choice(0), out);
}

static int
parse_columns(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	if (*(const char **)field)
		return ps_fail_usage(err, "%s is given twice; a list has commas between",
		                     option->name);
	*(const char **)field = text;
	return 0;
}

static void
print_columns(const struct ps_option *option, const void *field, FILE *out)
{
	ps_option_text.print(option, field, out);
}

static int
parse_delimiter(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	char *delimiter = field;

	if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
		*delimiter = '\t';
	else if (strcmp(text, "\\x01") == 0 || strcmp(text, "\\001") == 0)
		*delimiter = '\1';
	else if (strcmp(text, "::") == 0)
		*delimiter = PS_TWO_COLONS;
	else if (strlen(text) == 1 && !strchr("\"\r\n", text[0]) && !(text[0] & 0x80))
		*delimiter = text[0];
	else
		return ps_option_refuse(
		    option, text, err,
		    "tab, \\x01, ::, or one ASCII character that is not a quote or a line end");
	return 0;
}

static void
print_delimiter(const struct ps_option *option, const void *field, FILE *out)
{
	(void)option;
	fprintf(out, "\\x%02x", (unsigned)*(const char *)field);
}

static int
parse_header(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	(void)text, (void)err;
	*(enum ps_header *)field =
	    strcmp(option->name, "--header") == 0 ? PS_HEADER_PRESENT : PS_HEADER_ABSENT;
	return 0;
}

static void
print_header(const struct ps_option *option, const void *field, FILE *out)
{
	(void)option;
	fputs(*(const enum ps_header *)field == PS_HEADER_PRESENT ? "on" : "off", out);
}

static const struct ps_option_type ps_option_format = { .parse = parse_format,
	                                                .print = print_format };
static const struct ps_option_type ps_option_columns = { .parse = parse_columns,
	                                                 .print = print_columns };
static const struct ps_option_type ps_option_delimiter = { .parse = parse_delimiter,
	                                                   .print = print_delimiter };
static const struct ps_option_type ps_option_header = { .parse = parse_header,
	                                                .print = print_header };

#define FIELD(field, type) PS_OPTION(struct ps_text_options, field, type)
#define AGREED(field, type) FIELD(field, type), .agreement = PS_AGREE_IF_NONZERO
#define COLUMNS(kind) AGREED(columns[kind], columns)

const struct ps_option ps_text_option_rows[] = {
	{ "--format", "NAME", "(recognised)", FIELD(format, format), .choice = format_name,
	  .agreement = PS_AGREE_ALWAYS },
	{ "--encoding", "NAME", "of the text, as iconv names it (UTF-8)", FIELD(encoding, text) },
	{ "--label", "COLUMN", "what to predict (one named label, target, class or y)",
	  COLUMNS(PS_LABEL) },
	{ "--weight", "COLUMN", "how much each row counts (1)", COLUMNS(PS_WEIGHT) },
	{ "--id", "COLUMN", "what to print beside each prediction", COLUMNS(PS_ID) },
	{ "--ignore", "COLUMNS", "columns to leave out, with commas between", COLUMNS(PS_IGNORED) },
	{ "--categorical", "COLUMNS", "those that hold categories (recognised)",
	  COLUMNS(PS_CATEGORY) },
	{ "--numeric", "COLUMNS", "those that hold numbers (recognised)", COLUMNS(PS_NUMBER) },
	{ "--words", "COLUMNS", "those that hold free text (recognised)", COLUMNS(PS_WORDS) },
	{ "--lists", "COLUMNS", "those that hold lists (recognised)", COLUMNS(PS_LIST) },
	{ "--times", "COLUMNS", "those that hold dates or times (recognised)", COLUMNS(PS_TIME) },
	{ "--cross", "A:B,...", "add a category for each combination of these", COLUMNS(PS_CROSS) },
	{ "--delimiter", "C", "what lies between cells (recognised)",
	  AGREED(delimiter, delimiter) },
	{ "--header", NULL, "the first row names the columns (recognised)",
	  AGREED(header, header) },
	{ "--no-header", NULL, "the first row is data", FIELD(header, header) },
	{ "--no-quotes", NULL, "take quotes in cells as plain text", AGREED(no_quotes, switch) },
	{ "--ngrams", "N", "make a feature of each run of up to N words (1)", AGREED(ngrams, u32),
	  .least = 1, .most = PS_MOST_NGRAMS },
	{ "--label-file", "FILE", "the labels of IDX images", FIELD(label_file, text) },
	{ "--max-bad", "N", "pass over up to N bad rows (0)", FIELD(most_bad, u64) },
	{ 0 },
};

const char *
ps_kind_option(enum ps_kind kind)
{
	const struct ps_option *row = ps_text_option_rows;
	size_t offset = offsetof(struct ps_text_options, columns) + kind * sizeof(char *);

	while (row->name && row->offset != offset)
		row++;
	return row->name;
}

const char *
ps_kind_name(enum ps_kind kind)
{
	static const char *const names[PS_KINDS] = {
		[PS_NUMBER] = "numbers", [PS_CATEGORY] = "categories", [PS_WORDS] = "words",
		[PS_LIST] = "lists",     [PS_TIME] = "times",          [PS_OPEN] = "open",
		[PS_CROSS] = "crosses",  [PS_LABEL] = "label",         [PS_WEIGHT] = "weight",
		[PS_ID] = "id",          [PS_IGNORED] = "ignored",
	};

	return names[kind];
}

static const char *
misplaced_option(const struct ps_text_options *o, const struct ps_text_format *format)
{
	enum ps_family family = format->family;
	bool has_columns = family == PS_FAMILY_TABLE || format == &ps_document_format;

	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		if (o->columns[kind] &&
		    (kind <= PS_CROSS ? family != PS_FAMILY_TABLE : !has_columns))
			return ps_kind_option(kind);
	if (o->delimiter == PS_TWO_COLONS && family != PS_FAMILY_TABLE)
		return "--delimiter ::";
	if (!has_columns && o->delimiter)
		return "--delimiter";
	if (o->ngrams && family != PS_FAMILY_TABLE && family != PS_FAMILY_DOCUMENT)
		return "--ngrams";
	if (!has_columns && o->header)
		return o->header == PS_HEADER_PRESENT ? "--header" : "--no-header";
	if (family != PS_FAMILY_TABLE && o->no_quotes)
		return "--no-quotes";
	return family != PS_FAMILY_MATRIX && o->label_file ? "--label-file" : NULL;
}

int
ps_text_check(const struct ps_text_options *options, const struct ps_text_format *format,
              struct ps_error *err)
{
	const char *option = misplaced_option(options, format);

	return option ? ps_fail_usage(err, "%s does not apply to format %s%s", option, format->name,
	                              options->format ? "" : "; if that is wrong, give --format")
	              : 0;
}

void
ps_parser_reset(struct ps_parser *p)
{
	if (p->state)
		p->schema->format->free(p->state);
	p->state = NULL;
}

void
ps_parser_free(struct ps_parser *p)
{
	ps_parser_reset(p);
	ps_lines_free(&p->lines);
	ps_buffer_free(&p->clean);
	ps_buffer_free(&p->folded);
	ps_buffer_free(&p->words);
}

int
ps_parser_fail_at(const struct ps_parser *p, struct ps_error *err)
{
	struct ps_origin origin = { .byte = p->lines.first, .line = p->line };

	return ps_fail_at_origin(ps_lines_name(&p->lines), &origin, err);
}

void
ps_text_print(const struct ps_text_options *o, FILE *out)
{
	ps_options_print_settings((struct ps_option_group[]){ PS_TEXT_OPTIONS((void *)o), { 0 } },
	                          out);
}
