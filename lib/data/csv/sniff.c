#include "data/csv/file.h"

#include "data/csv/preview.h"
#include "data/lex/str.h"

/* The most usual number of cells in a row, and how many rows have it. */
struct width {
	size_t cells, rows;
	bool has_stray_quotes; /* in one of them */
};

static int
measure_width(struct ps_csv_file *sheet, struct ps_parser *p, struct width *best,
              struct ps_error *err)
{
	struct ps_sample sample = ps_preview_open(sheet, p, 2 * PS_MOST_TITLES);
	size_t counts[2 * PS_MOST_TITLES];
	int status;

	*best = (struct width){ .cells = 1 };
	sheet->cells.is_counting = true;
	while ((status = ps_preview_next(&sample, err)) > 0) {
		struct width width = { .cells = counts[sample.taken - 1] = sheet->cells.count };

		width.has_stray_quotes = ps_has_stray_quotes(&sheet->cells, sample.row);
		for (size_t i = 0; i < sample.taken; i++)
			width.rows += counts[i] == width.cells;
		if (width.cells > 1 && (width.rows > best->rows ||
		                        (width.rows == best->rows && width.cells > best->cells)))
			*best = width;
	}
	sheet->cells.is_counting = false;
	return status;
}

enum ps_delimiter_fit
ps_csv_fit(const struct ps_schema *schema, char delimiter, size_t cells, bool has_stray_quotes)
{
	size_t width = schema ? ps_schema_width(schema) : 0;

	if (!schema || cells < 2 || width - cells > 1)
		return PS_MISFIT;
	if (delimiter == schema->delimiter || delimiter == '\1' || delimiter == '\t' ||
	    (delimiter == schema->dialect.delimiter && cells == width))
		return PS_CERTAIN;
	if (has_stray_quotes)
		return PS_STRAY_QUOTES;
	return cells == width ? PS_EXACT : PS_LACKS_LABEL;
}

static enum ps_delimiter_fit
fit_of(const struct ps_schema *schema, char delimiter, struct width width)
{
	return ps_csv_fit(schema, delimiter, width.cells, width.has_stray_quotes);
}

/* The delimiter is the one that parts most rows alike.  A tie, which is likely among few rows, goes
 * to one that suits the schema best; and a comma may be a decimal one, so else to the others.
 */
static int
choose_delimiter(struct ps_csv_file *sheet, struct ps_parser *p,
                 const struct ps_text_format *format, size_t *width, struct ps_error *err)
{
	char usual[] = { p->schema ? p->schema->delimiter : 0, PS_USUAL_DELIMITERS };
	const char *candidates = p->options->delimiter ? &p->options->delimiter : usual;
	size_t count = p->options->delimiter ? 1 : format == &ps_tsv_format ? 3 : sizeof usual;
	char chosen = (char)(count == sizeof usual ? ',' : candidates[count - 1]);
	struct width best = { .cells = 1 }, found;

	for (size_t i = 0; i <= count; i++) {
		ps_cells_set_delimiter(&sheet->cells, (char)(i < count ? candidates[i] : chosen),
		                       p);
		if (i == count || !candidates[i])
			continue;
		if (measure_width(sheet, p, &found, err) < 0)
			return -1;
		if (found.rows > best.rows ||
		    (found.rows == best.rows &&
		     fit_of(p->schema, candidates[i], found) > fit_of(p->schema, chosen, best))) {
			best = found;
			chosen = candidates[i];
		}
	}
	*width = best.cells;
	return 0;
}

/* By what the profile saw of the file; or, if nothing, by its top. */
static int
choose_dialect(struct ps_csv_file *sheet, struct ps_parser *p, struct ps_error *err)
{
	struct ps_sample sample = ps_preview_open(sheet, p, PS_PREVIEW_ROWS);
	const struct ps_schema *schema = p->schema;
	struct ps_file_votes file = { 0 };
	int status = 0;

	if (schema && schema->votes && !schema->is_v1)
		file = schema->votes[p->input];
	while (!file.is_seen && (status = ps_preview_next(&sample, err)) > 0)
		ps_dialect_vote(&file.votes, sheet->cells.items, sheet->cells.count);
	sheet->dialect =
	    ps_dialect_of(sheet->cells.delimiter, &file.votes, schema ? &schema->dialect : NULL);
	return status;
}

int
ps_csv_sniff(struct ps_csv_file *sheet, struct ps_parser *p, struct ps_error *err)
{
	size_t width;

	if (choose_delimiter(sheet, p, p->options->format, &width, err) < 0 ||
	    choose_dialect(sheet, p, err) < 0)
		return -1;
	return ps_csv_find_header(sheet, p, width, err);
}

void
ps_csv_free(struct ps_csv_file *sheet)
{
	ps_cells_free(&sheet->cells);
	ps_buffer_free(&sheet->header);
	ps_schema_free(&sheet->columns);
}

bool
ps_csv_names_totals(const struct ps_csv_file *sheet)
{
	struct ps_str first = sheet->cells.items[0];

	return ps_is_word(first, "total") || ps_is_word(first, "totals") ||
	       ps_is_word(first, "grand total");
}
