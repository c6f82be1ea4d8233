/* CSV, TSV and Hive's text. */
#include <stdlib.h>

#include "base/util.h"
#include "data/csv/file.h"
#include "data/profile/table-stats.h"
#include "data/text/formats.h"

static int
infer_schema(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err)
{
	struct ps_csv_file file = { 0 };
	int status = ps_csv_sniff(&file, p, err);

	ps_schema_swap_columns(schema, &file.map.own);
	if (file.is_blank)
		schema->format = NULL;

	schema->has_header = file.map.own.has_header;
	schema->delimiter = p->options->delimiter;
	schema->no_quotes = p->options->no_quotes;
	schema->ngrams = PS_MAX(p->options->ngrams, 1);
	schema->dialect = file.dialect;
	schema->titles = file.titles;
	ps_csv_free(&file);
	return status;
}

static int
next_row(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	struct ps_cells *cells = &((struct ps_csv_file *)p->state)->cells;
	int status = ps_cells_next(cells, p, row, err);

	/* A sample counts such a row against the quotes. */
	if (status <= 0 || !cells->is_open || (p->stats && p->is_sampling))
		return status;
	return ps_parser_fail(
	    p, err, "a quote opens in this row, and %s",
	    p->lines.offset >= p->lines.stop
	        ? "is still open where the next part starts; convert the file in one "
	          "piece with ps-partition"
	        : "is never closed; " PS_QUOTES_ADVICE);
}

/* Spreadsheets write rows of empty cells, and nothing is learned from those; but where rows have no
 * label, each still gets a prediction. */
static bool
is_skipped(const struct ps_parser *p, const struct ps_csv_file *file)
{
	const struct ps_cells *cells = &file->cells;

	if (cells->items[0].text < cells->items[0].end || ps_cells_filled(cells, 0) > 0)
		return false;
	if (cells->count == 1)
		return !p->options->any_label || file->map.own.count > 1 || file->is_blank;
	return !p->options->any_label && ps_schema_find_kind(p->schema, PS_LABEL);
}

static int
check_width(const struct ps_parser *p, struct ps_str row, struct ps_error *err)
{
	const struct ps_csv_file *file = p->state;
	size_t width = file->map.own.count;

	if (file->cells.count >= width && ps_cells_filled(&file->cells, width) == 0 &&
	    !file->is_blank)
		return 0;
	return ps_fail(err, "row \"%s\": expected %zu cells, and found %zu", ps_show(row).text,
	               file->is_blank ? ps_schema_width(p->schema) : width, file->cells.count);
}

static int
parse_row(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_csv_file *file = p->state;
	struct ps_cells *cells = &file->cells;
	size_t width = file->map.own.count;

	if (ps_csv_repeats_header(file, row))
		return 0;
	if (p->line < p->lines.number && cells->delimiter == '\t' &&
	    ps_quotes_join_rows(cells, row, width)) {
		p->is_lost = true;
		return ps_fail(err, "a quote opens in this row, and takes in lines that look like "
		                    "rows; " PS_QUOTES_ADVICE);
	}
	if (ps_cells_split(cells, row, err) < 0) {
		p->is_lost = p->line < p->lines.number;
		return -1;
	}
	if (is_skipped(p, file))
		return 0;
	if (check_width(p, row, err) < 0)
		return -1;
	if (p->schema->votes && p->schema->votes[p->split.input].ends_in_totals &&
	    !p->options->any_label && ps_csv_names_totals(file))
		return ps_fail(err,
		               "row \"%s\": this last row looks like the totals of the others; "
		               "remove it, or if it is data, move it up",
		               ps_show(row).text);
	return ps_add_table_row(p, &file->map, cells->items, rows, err);
}

static void
vote_on_quotes(struct ps_dialect_votes *votes, const struct ps_csv_file *file, struct ps_str row,
               bool is_split)
{
	struct ps_error ignored;
	bool is_misquoted = ps_quotes_join_rows(&file->cells, row, file->map.own.count) ||
	                    (!is_split && ps_check_utf8(row, &ignored) == 0);

	votes->misquoted += is_misquoted;
	votes->quoted += !is_misquoted && (*row.text == '"' || ps_contains(row, "\t\""));
}

static int
sample_row(struct ps_parser *p, struct ps_str row, struct ps_error *err)
{
	struct ps_csv_file *file = p->state;
	struct ps_file_stats *seen = p->stats->file;
	struct ps_cells *cells = &file->cells;
	bool is_split;

	if (ps_csv_repeats_header(file, row))
		return 0;
	is_split = ps_cells_split(cells, row, err) == 0;
	if (cells->quoted && cells->delimiter == '\t' && ps_find(row, '"'))
		vote_on_quotes(&seen->votes, file, row, is_split);
	if (!is_split || ps_cells_filled(cells, 0) == 0)
		return is_split ? 0 : -1;
	if (check_width(p, row, err) < 0)
		return -1;
	seen->rows++;
	if (!seen->first_totals && ps_csv_names_totals(file))
		seen->first_totals = seen->rows;
	if (!p->stats->summaries)
		ps_dialect_vote(&seen->votes, cells->items, file->map.own.count);
	for (size_t i = 0; i < file->map.own.count; i++)
		ps_table_stats_add(p->stats, &file->map.bindings[i], cells->items[i], 0);
	return 1;
}

/* All but the cells is shared with the original, which lasts as long as any copy. */
static void *
copy_state(void *state)
{
	struct ps_csv_file *file = state, *copy = malloc(sizeof *copy);

	if (!copy)
		return NULL;
	*copy = (struct ps_csv_file){ .cells = { .delimiter = file->cells.delimiter,
		                                 .quoted = file->cells.quoted,
		                                 .is_v1 = file->cells.is_v1 },
		                      .is_blank = file->is_blank,
		                      .header = file->header,
		                      .map = file->map,
		                      .original = file };
	file->copies++;
	return copy;
}

static void
free_state(void *state)
{
	struct ps_csv_file *file = state, *original = file->original ? file->original : file;

	if (file != original) {
		ps_cells_free(&file->cells);
		free(file);
	}
	if (original->copies-- > 0)
		return;
	ps_csv_free(original);
	free(original);
}

static bool
may_join_lines(const struct ps_parser *p, struct ps_str lines)
{
	return ((const struct ps_csv_file *)p->state)->cells.quoted && ps_find(lines, '"');
}

#define CSV_FORMAT                                                                                 \
	.family = PS_FAMILY_TABLE,                                                                 \
	.options = PS_TAKES_ROLES | PS_TAKES_KINDS | PS_TAKES_DELIMITER | PS_TAKES_QUOTES |        \
	           PS_TAKES_NGRAMS,                                                                \
	.infer_schema = infer_schema, .sample = sample_row, .start = ps_csv_start,                 \
	.copy_state = copy_state, .may_join_lines = may_join_lines, .next = next_row,              \
	.parse = parse_row, .parse_single = ps_csv_parse_single, .free = free_state

const struct ps_text_format ps_csv_format = { .name = "csv", CSV_FORMAT };
const struct ps_text_format ps_tsv_format = { .name = "tsv", .delimiters = "\1\t", CSV_FORMAT };
