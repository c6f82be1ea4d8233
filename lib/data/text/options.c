/* The TEXT options of ps-formats(7). */
#include "data/feature/group.h"
#include "data/text/formats.h"

static int
parse_format(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	const struct ps_text_format **format = field;

	if ((*format = ps_format_named(text)))
		return 0;
	ps_option_refuse(option, text, err, "one of:");
	for (size_t i = 0; ps_format_name(i); i++)
		ps_error_set(err, PS_ERROR_USAGE, 0, "%s %s", err->text, ps_format_name(i));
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
	*(enum ps_header_option *)field =
	    strcmp(option->name, "--header") == 0 ? PS_HEADER_PRESENT : PS_HEADER_ABSENT;
	return 0;
}

static void
print_header(const struct ps_option *option, const void *field, FILE *out)
{
	(void)option;
	fputs(*(const enum ps_header_option *)field == PS_HEADER_PRESENT ? "on" : "off", out);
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
	{ "--format", "NAME", "(recognised)", FIELD(format, format), .choice = ps_format_name,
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
	  .least = 1, .most = PS_MAX_NGRAMS },
	{ "--label-file", "FILE", "the labels of IDX images", FIELD(label_file, text) },
	{ "--max-bad", "N", "pass over up to N bad rows (0)", FIELD(most_bad, u64) },
	{ 0 },
};

static const char *
misplaced_option(const struct ps_text_options *o, unsigned takes)
{
	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		if (o->columns[kind] &&
		    !(takes & (kind <= PS_CROSS ? PS_TAKES_KINDS : PS_TAKES_ROLES)))
			return ps_kinds[kind].option;
	if (o->delimiter == PS_TWO_COLONS && !(takes & PS_TAKES_QUOTES))
		return "--delimiter ::";
	if (o->delimiter && !(takes & PS_TAKES_DELIMITER))
		return "--delimiter";
	if (o->ngrams && !(takes & PS_TAKES_NGRAMS))
		return "--ngrams";
	if (o->header && !(takes & PS_TAKES_DELIMITER))
		return o->header == PS_HEADER_PRESENT ? "--header" : "--no-header";
	if (o->no_quotes && !(takes & PS_TAKES_QUOTES))
		return "--no-quotes";
	return o->label_file && !(takes & PS_TAKES_LABEL_FILE) ? "--label-file" : NULL;
}

int
ps_text_check(const struct ps_text_options *options, const struct ps_text_format *format,
              struct ps_error *err)
{
	const char *option = misplaced_option(options, format->options);

	return option ? ps_fail_usage(err, "%s does not apply to format %s%s", option, format->name,
	                              options->format ? "" : "; if that is wrong, give --format")
	              : ps_group_check_format(options, format, err);
}
