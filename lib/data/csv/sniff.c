/* Telling a file's delimiter and dialect from its first rows. */
#include "base/util.h"
#include "data/csv/file.h"

/* The most usual number of cells in a row, and how many rows have it. */
struct width {
	size_t cells, rows;
	bool has_stray_quotes; /* in one of them */
};

static int
measure_width(struct ps_csv_file *file, struct ps_parser *p, struct width *best,
              struct ps_error *err)
{
	struct ps_preview preview = ps_preview_open(file, p, 2 * PS_MOST_TITLES);
	size_t counts[2 * PS_MOST_TITLES];
	int status;

	*best = (struct width){ .cells = 1 };
	file->cells.is_counting = true;
	while ((status = ps_preview_next(&preview, err)) > 0) {
		struct width width = { .cells = counts[preview.taken - 1] = file->cells.count };

		width.has_stray_quotes = ps_has_stray_quotes(&file->cells, preview.row);
		for (size_t i = 0; i < preview.taken; i++)
			width.rows += counts[i] == width.cells;
		if (width.cells > 1 && (width.rows > best->rows ||
		                        (width.rows == best->rows && width.cells > best->cells)))
			*best = width;
	}
	file->cells.is_counting = false;
	return status;
}

enum ps_delimiter_fit
ps_csv_fit(const struct ps_schema *schema, char delimiter, size_t cells, bool has_stray_quotes)
{
	size_t width = schema ? ps_schema_width(schema) : 0;

	if (!schema || cells < 2 || width - cells > 1)
		return PS_FIT_NONE;
	if (delimiter == schema->delimiter || delimiter == '\1' || delimiter == '\t' ||
	    (delimiter == schema->dialect.delimiter && cells == width))
		return PS_FIT_CERTAIN;
	if (has_stray_quotes)
		return PS_FIT_STRAY_QUOTES;
	return cells == width ? PS_FIT_EXACT : PS_FIT_LACKS_LABEL;
}

static enum ps_delimiter_fit
fit_of(const struct ps_schema *schema, char delimiter, struct width width)
{
	return ps_csv_fit(schema, delimiter, width.cells, width.has_stray_quotes);
}

/* The delimiter is the one that parts most rows alike.  A tie, which is likely among few rows, goes
 * to one that suits the schema best; and a comma may be a decimal one, so else to the others. */
static int
choose_delimiter(struct ps_csv_file *file, struct ps_parser *p, size_t *width, struct ps_error *err)
{
	const struct ps_text_format *format = p->options->format;
	const char usual[] = { PS_USUAL_DELIMITERS, 0 }, given[] = { p->options->delimiter, 0 };
	const char *only = *given ? given : format ? format->delimiters : NULL;
	char candidates[sizeof usual + 1] = { p->schema && !*given ? p->schema->delimiter : 0 };
	char chosen = (char)(only ? only[strlen(only) - 1] : ',');
	struct width best = { .cells = 1 }, found;

	ps_copy_text(candidates + 1, sizeof usual, only ? only : usual);
	for (const char *c = candidates + !*candidates; *c; c++) {
		ps_cells_set_delimiter(&file->cells, *c, p);
		if (measure_width(file, p, &found, err) < 0)
			return -1;
		if (found.rows > best.rows ||
		    (found.rows == best.rows &&
		     fit_of(p->schema, *c, found) > fit_of(p->schema, chosen, best))) {
			best = found;
			chosen = *c;
		}
	}
	ps_cells_set_delimiter(&file->cells, chosen, p);
	*width = best.cells;
	return 0;
}

/* By what the profile saw of the file; or, if nothing, by its top. */
static int
choose_dialect(struct ps_csv_file *file, struct ps_parser *p, struct ps_error *err)
{
	struct ps_preview preview = ps_preview_open(file, p, PS_PREVIEW_ROWS);
	const struct ps_schema *schema = p->schema;
	struct ps_file_votes seen = { 0 };
	int status = 0;

	if (schema && schema->votes && !schema->is_v1)
		seen = schema->votes[p->split.input];
	while (!seen.is_seen && (status = ps_preview_next(&preview, err)) > 0)
		ps_dialect_vote(&seen.votes, file->cells.items, file->cells.count);
	file->dialect =
	    ps_dialect_of(file->cells.delimiter, &seen.votes, schema ? &schema->dialect : NULL);
	return status;
}

int
ps_csv_sniff(struct ps_csv_file *file, struct ps_parser *p, struct ps_error *err)
{
	size_t width;

	if (choose_delimiter(file, p, &width, err) < 0 || choose_dialect(file, p, err) < 0)
		return -1;
	return ps_csv_find_header(file, p, width, err);
}

void
ps_csv_free(struct ps_csv_file *file)
{
	ps_cells_free(&file->cells);
	ps_buffer_free(&file->header);
	ps_column_map_free(&file->map);
}
