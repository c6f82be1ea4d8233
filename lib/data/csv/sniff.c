/* Telling a file's delimiter and dialect from its first rows. */
#include "base/util.h"
#include "data/csv/file.h"

/* The most usual number of cells in a row, and how many rows have it. */
struct width {
	size_t cells, rows;
	enum ps_delimiter_fit fit;
};

static int
measure_width(struct ps_csv_file *file, struct ps_parser *p, struct width *best,
              struct ps_error *err)
{
	struct ps_preview preview = ps_preview_open(file, p, 2 * PS_MAX_TITLES);
	size_t counts[2 * PS_MAX_TITLES];
	int status;

	*best = (struct width){ .cells = 1 };
	file->cells.is_counting = true;
	while ((status = ps_preview_next(&preview, err)) > 0) {
		struct width width = { .cells = counts[preview.taken - 1] = file->cells.count };

		width.fit = ps_csv_fit(p->schema, &file->cells, preview.row);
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
ps_csv_fit(const struct ps_schema *schema, const struct ps_cells *cells, struct ps_str row)
{
	size_t width = schema ? ps_schema_width(schema) : 0;
	char delimiter = cells->delimiter;

	if (!schema || cells->count < 2 || width - cells->count > 1)
		return PS_FIT_NONE;
	if (delimiter == schema->delimiter || delimiter == '\1' || delimiter == '\t' ||
	    (delimiter == schema->dialect.delimiter && cells->count == width))
		return PS_FIT_CERTAIN;
	if (cells->quoted && ps_read_quotes(row, delimiter, false).stray)
		return PS_FIT_STRAY_QUOTES;
	return cells->count == width ? PS_FIT_EXACT : PS_FIT_LACKS_LABEL;
}

/* The delimiter is the one that gives most rows one width.  A tie, which is likely among few rows,
 * goes to one that suits the schema best; and a comma may be a decimal one, so else to the others.
 */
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
		if (found.rows > best.rows || (found.rows == best.rows && found.fit > best.fit)) {
			best = found;
			chosen = *c;
		}
	}
	ps_cells_set_delimiter(&file->cells, chosen, p);
	*width = best.cells;
	return 0;
}

/* By what the profile saw of the file; or, if nothing, by its first rows. */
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
