#include "input-summary.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "data/lex/str.h"
#include "data/profile/column-summary.h"
#include "data/text/formats.h"

enum {
	SHOWN_COLUMNS = 12, /* of a kind */
	SHOWN_EXTREMES = 5
};

void
show_skipped(const struct ps_skipped_rows *skipped)
{
	for (uint64_t i = 0; i < PS_MIN(skipped->count, PS_SHOWN_BAD_ROWS); i++)
		warnx("skipped %s", skipped->shown[i].text);
	if (skipped->count > 0)
		warnx("%" PRIu64 " bad row%s skipped", skipped->count,
		      skipped->count == 1 ? "" : "s");
	if (skipped->unknown_key.text[0])
		warnx("keys that the model never saw were passed over, such as \"%s\"",
		      skipped->unknown_key.text);
}

/* Start a line, or go on with the one that has so many parts. */
static void
start_part(size_t *parts, const char *title)
{
	if ((*parts)++ == 0)
		fprintf(stderr, "%s:   %s:", program_invocation_short_name, title);
	else
		fprintf(stderr, "; %s:", title);
}

static void
show_kind(const struct ps_schema *s, const uint32_t *order, enum ps_kind kind, bool has_categories,
          size_t *parts)
{
	size_t shown = 0;

	for (size_t i = 0; i < s->count; i++) {
		const struct ps_column *c = &s->columns[order[i]];

		if (c->kind != kind || c->has_categories != has_categories ||
		    shown++ >= SHOWN_COLUMNS)
			continue;
		if (shown == 1)
			start_part(parts, has_categories ? "numbers and categories"
			                                 : ps_kinds[kind].plural);
		fprintf(stderr, "%s %s", shown > 1 ? "," : "", ps_show(ps_str_of(c->name)).text);
	}
	if (shown > SHOWN_COLUMNS)
		fprintf(stderr, " and %zu more", shown - SHOWN_COLUMNS);
}

static double
missing_share(const struct ps_column *c)
{
	return c->missing;
}

static double
category_count(const struct ps_column *c)
{
	return c->kind == PS_CATEGORY || c->has_categories ? c->distinct : 0;
}

/* The columns that have the most of something, in that order. */
static void
show_extremes(const struct ps_schema *s, const uint32_t *order, const char *title,
              double (*measure)(const struct ps_column *), size_t *parts)
{
	const struct ps_column *top[SHOWN_EXTREMES + 1];
	size_t count = 0, all = 0;

	for (size_t i = 0; i < s->count; i++) {
		const struct ps_column *c = &s->columns[order[i]];
		size_t at = count;

		if (!(measure(c) > 0))
			continue;
		for (; at > 0 && measure(top[at - 1]) < measure(c); at--)
			top[at] = top[at - 1];
		top[at] = c;
		count = PS_MIN(all + 1, SHOWN_EXTREMES);
		all++;
	}
	for (size_t i = 0; i < count; i++) {
		if (i == 0)
			start_part(parts, title);
		fprintf(stderr, "%s %s ", i > 0 ? "," : "", ps_show(ps_str_of(top[i]->name)).text);
		if (measure == missing_share)
			ps_print_share(top[i]->missing, stderr);
		else
			fprintf(stderr, "%s%u",
			        top[i]->distinct < PS_EXACTLY_COUNTED ? "" : "about ",
			        top[i]->distinct);
	}
	if (all > count)
		fprintf(stderr, " and %zu more", all - count);
}

static void
end_line(size_t *parts)
{
	if (*parts > 0)
		fputc('\n', stderr);
	*parts = 0;
}

static void
show_table(const struct ps_schema *s)
{
	const struct ps_dialect *seen = &s->dialect;

	bool is_delimited = !s->source || !s->source->stored_as;

	fprintf(stderr, "%s: a table of %zu columns, ", program_invocation_short_name,
	        ps_schema_width(s));
	if (is_delimited)
		fprintf(stderr, "%s a header", s->has_header ? "with" : "without");
	if (!is_delimited)
		fprintf(stderr, "in format %s", s->source->name);
	else if (seen->delimiter == '\t')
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
	uint32_t *order;
	size_t parts = 0;

	if (!s->format || s->format == &ps_libsvm_format)
		return;
	if (s->format->family == PS_FAMILY_TABLE)
		show_table(s);
	else if (s->width)
		warnx("format %s, with %u cells in a row", s->format->name, s->width);
	else
		warnx("format %s", s->format->name);
	if (!(order = ps_schema_file_order(s)))
		return;
	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		for (int both = 0; both < 2; both++)
			show_kind(s, order, kind, both, &parts);
	end_line(&parts);
	show_extremes(s, order, s->is_sampled ? "missing in a sample" : "missing", missing_share,
	              &parts);
	show_extremes(s, order, s->is_sampled ? "distinct in a sample" : "distinct", category_count,
	              &parts);
	end_line(&parts);
	free(order);
}
