#include "text.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "data/lex/str.h"
#include "data/schema/format.h"

enum {
	SHOWN_COLUMNS = 30
};

static char
delimiter_argument(void)
{
	static const struct {
		const char *name;
		char value;
	} spellings[] = { { "tab", '\t' },
		          { "\\t", '\t' },
		          { "\\x01", '\1' },
		          { "\\001", '\1' },
		          { "::", PS_TWO_COLONS } };

	for (size_t i = 0; i < PS_COUNT(spellings); i++)
		if (strcmp(optarg, spellings[i].name) == 0)
			return spellings[i].value;
	if (strlen(optarg) != 1 || strchr("\"\r\n", optarg[0]) || optarg[0] & 0x80)
		bad_usage(
		    "--delimiter \"%s\": expected tab, \\x01, ::, or one ASCII character that is "
		    "not a quote or a line end",
		    optarg);
	return optarg[0];
}

static void
columns_option(struct ps_text_options *text, enum ps_kind kind)
{
	if (text->columns[kind])
		bad_usage("%s is given twice; a list has commas between", ps_kind_option(kind));
	text->columns[kind] = optarg;
}

bool
text_option(struct ps_text_options *text, int code)
{
	struct ps_error error;

	if (code < OPTION_FORMAT || code >= OPTION_COLUMNS + PS_KINDS)
		return false;
	if (code == OPTION_FORMAT && ps_text_set_format(text, optarg, &error) < 0)
		die(&error);
	else if (code == OPTION_ENCODING)
		text->encoding = optarg;
	else if (code == OPTION_DELIMITER)
		text->delimiter = delimiter_argument();
	else if (code == OPTION_HEADER || code == OPTION_NO_HEADER)
		text->header = code == OPTION_HEADER ? PS_HEADER_PRESENT : PS_HEADER_ABSENT;
	else if (code == OPTION_NO_QUOTES)
		text->no_quotes = true;
	else if (code == OPTION_NGRAMS)
		text->ngrams = (uint32_t)integer_argument(1, PS_MOST_NGRAMS);
	else if (code == OPTION_LABEL_FILE)
		text->label_file = optarg;
	else if (code == OPTION_MAX_BAD)
		text->most_bad = integer_argument(0, UINT64_MAX);
	else if (code > OPTION_COLUMNS)
		columns_option(text, code - OPTION_COLUMNS);
	return true;
}

void
show_skipped(const struct ps_skipped_rows *skipped)
{
	for (uint64_t i = 0; i < PS_MIN(skipped->count, PS_SHOWN_BAD_ROWS); i++)
		warnx("skipped %s", skipped->shown[i].text);
	if (skipped->count > 0)
		warnx("%" PRIu64 " bad row%s skipped", skipped->count,
		      skipped->count == 1 ? "" : "s");
}

static int
compare_numbers(const void *a, const void *b)
{
	uint32_t x = ((const struct ps_column *)a)->number,
	         y = ((const struct ps_column *)b)->number;

	return (x > y) - (x < y);
}

static void
show_kind(const struct ps_column *columns, size_t count, enum ps_kind kind, bool has_categories)
{
	size_t shown = 0;

	for (const struct ps_column *c = columns; c < columns + count; c++) {
		if (c->kind != kind || c->has_categories != has_categories ||
		    shown++ >= SHOWN_COLUMNS)
			continue;
		if (shown == 1)
			fprintf(stderr, "%s:   %s:", program_invocation_short_name,
			        has_categories ? "numbers and categories" : ps_kind_name(kind));
		fprintf(stderr, "%s %s", shown > 1 ? "," : "", ps_show(ps_str_of(c->name)).text);
	}
	if (shown > SHOWN_COLUMNS)
		fprintf(stderr, " and %zu more", shown - SHOWN_COLUMNS);
	if (shown > 0)
		fputc('\n', stderr);
}

static void
show_table(const struct ps_schema *s)
{
	const struct ps_dialect *seen = &s->dialect;

	fprintf(stderr, "%s: a table of %zu columns, %s a header", program_invocation_short_name,
	        ps_schema_width(s), s->has_header ? "with" : "without");
	if (seen->delimiter == '\t')
		fputs(", parted by tabs", stderr);
	else if (seen->delimiter == PS_TWO_COLONS)
		fputs(", parted by \"::\"", stderr);
	else if (seen->delimiter)
		fprintf(stderr, ", parted by \"%s\"",
		        ps_show((struct ps_str){ &seen->delimiter, &seen->delimiter + 1 }).text);
	if (seen->decimals == PS_DECIMAL_COMMA)
		fputs(", with decimal commas", stderr);
	if (seen->day_order)
		fprintf(stderr, ", with the %s first",
		        seen->day_order == PS_DAY_FIRST ? "day" : "month");
	if (seen->has_plain_quotes)
		fputs(", with quotes as plain text", stderr);
	if (s->titles)
		fprintf(stderr, "; %" PRIu64 " line%s above it passed over", s->titles,
		        s->titles == 1 ? "" : "s");
	fputc('\n', stderr);
}

void
show_schema(const struct ps_schema *s)
{
	struct ps_column *in_order;

	if (!s->format || s->format == &ps_libsvm_format)
		return;
	if (s->format->family == PS_FAMILY_TABLE)
		show_table(s);
	else if (s->width)
		warnx("format %s, with %u cells in a row", s->format->name, s->width);
	else
		warnx("format %s", s->format->name);
	in_order = calloc(s->count + 1, sizeof *in_order);
	if (!in_order)
		return;
	ps_copy(in_order, s->columns, s->count * sizeof *in_order);
	qsort(in_order, s->count, sizeof *in_order, compare_numbers);
	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		for (int both = 0; both < 2; both++)
			show_kind(in_order, s->count, kind, both);
	free(in_order);
}
