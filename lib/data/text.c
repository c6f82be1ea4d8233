#include "data/text.h"

#include <inttypes.h>

#include "base/util.h"
#include "data/schema/format.h"

static const struct ps_text_format *const formats[] = {
	&ps_libsvm_format,   &ps_csv_format,      &ps_tsv_format,     &ps_vw_format,
	&ps_ffm_format,      &ps_idx_format,      &ps_docword_format, &ps_ldac_format,
	&ps_document_format, &ps_fasttext_format,
};

static const struct {
	const char *option, *name;
} kinds[PS_KINDS] = {
	[PS_NUMBER] = { "--numeric", "numbers" }, [PS_CATEGORY] = { "--categorical", "categories" },
	[PS_WORDS] = { "--words", "words" },      [PS_LIST] = { "--lists", "lists" },
	[PS_TIME] = { "--times", "times" },       [PS_OPEN] = { NULL, "open" },
	[PS_CROSS] = { "--cross", "crosses" },    [PS_LABEL] = { "--label", "label" },
	[PS_WEIGHT] = { "--weight", "weight" },   [PS_ID] = { "--id", "id" },
	[PS_IGNORED] = { "--ignore", "ignored" },
};

const char *
ps_kind_option(enum ps_kind kind)
{
	return kinds[kind].option;
}

const char *
ps_kind_name(enum ps_kind kind)
{
	return kinds[kind].name;
}

const struct ps_text_format *
ps_format_named(const char *name)
{
	for (size_t i = 0; i < PS_COUNT(formats); i++)
		if (strcmp(name, formats[i]->name) == 0)
			return formats[i];
	return NULL;
}

int
ps_text_set_format(struct ps_text_options *options, const char *name, struct ps_error *err)
{
	options->format = ps_format_named(name);
	if (options->format)
		return 0;
	ps_error_set(err, PS_ERROR_USAGE, 0, "--format \"%.64s\": expected one of:", name);
	for (size_t i = 0; i < PS_COUNT(formats); i++)
		ps_error_set(err, PS_ERROR_USAGE, 0, "%s %s", err->text, formats[i]->name);
	return -1;
}

static const char *
misplaced_option(const struct ps_text_options *o, const struct ps_text_format *format)
{
	enum ps_family family = format->family;
	bool has_columns = family == PS_FAMILY_TABLE || format == &ps_document_format;

	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		if (o->columns[kind] &&
		    (kind <= PS_CROSS ? family != PS_FAMILY_TABLE : !has_columns))
			return kinds[kind].option;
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
	fprintf(out, "--format %s\n", (o->format ? o->format : formats[0])->name);
	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		if (o->columns[kind])
			fprintf(out, "%s %s\n", kinds[kind].option, o->columns[kind]);
	if (o->delimiter)
		fprintf(out, "--delimiter \\x%02x\n", (unsigned)o->delimiter);
	if (o->header)
		fprintf(out, "--header %s\n", o->header == PS_HEADER_PRESENT ? "on" : "off");
	if (o->no_quotes)
		fputs("--no-quotes on\n", out);
	if (o->ngrams)
		fprintf(out, "--ngrams %" PRIu32 "\n", o->ngrams);
}
