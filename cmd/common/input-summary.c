#include "input-summary.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "data/lex/str.h"
#include "data/schema/format.h"

enum {
	SHOWN_COLUMNS = 30
};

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
			        has_categories ? "numbers and categories" : ps_kinds[kind].name);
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
