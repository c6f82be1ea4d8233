#include "data/csv/infer-columns.h"

#include <stdlib.h>

#include "base/util.h"
#include "data/feature/column-map.h"
#include "data/input/byte-sample.h"
#include "data/lex/str.h"
#include "data/profile/column-stats.h"
#include "data/schema/column-options.h"

/* Of one file. */
struct visited {
	struct ps_dialect dialect; /* in which it was read; no delimiter if it was not */
	struct ps_dialect_votes votes;
	size_t rows, first_totals; /* the number of the first row that names totals, from 1 */
};

struct profile {
	struct ps_schema *schema;
	struct ps_parser parser;
	struct visited *files;
	size_t file_count;
	struct ps_column_stats *stats; /* for each of the schema's columns */
	bool is_whole;
};

static int
note_cells(struct profile *profile, const struct ps_column_map *t, struct ps_error *err)
{
	struct ps_parser *p = &profile->parser;

	for (size_t i = 0; i < t->sheet.columns.count; i++) {
		const struct ps_binding *slot = &t->slots[i];

		if (slot->is_bound && profile->schema->columns[slot->field].is_undecided &&
		    ps_column_stats_add(&profile->stats[slot->field], t->sheet.cells.items[i],
		                        &p->dialect, &p->folded, err) < 0)
			return -1;
	}
	return 0;
}

/* A row that cannot be read is refused in its turn. */
static int
note_row(struct profile *profile, struct ps_str row, struct ps_error *err)
{
	struct ps_column_map *t = profile->parser.state;
	struct visited *file = &profile->files[profile->parser.input];
	struct ps_dialect_votes *votes = &file->votes;
	struct ps_cells *cells = &t->sheet.cells;
	size_t width = t->sheet.columns.count;
	struct ps_error ignored;

	if (ps_csv_repeats_header(&t->sheet, row))
		return 0;
	if (cells->quoted && cells->delimiter == '\t' && ps_find(row, '"')) {
		bool is_misquoted = ps_cells_are_misquoted(cells, row, width);

		votes->misquoted += is_misquoted;
		votes->quoted += !is_misquoted && (*row.text == '"' || ps_contains(row, "\t\""));
	}
	if (ps_cells_split(cells, row, &ignored) < 0 || cells->count < width ||
	    ps_cells_filled(cells, width) > 0)
		return 0;
	file->rows += ps_cells_filled(cells, 0) > 0;
	if (!file->first_totals && ps_csv_names_totals(&t->sheet))
		file->first_totals = file->rows;
	ps_dialect_vote(votes, cells->items, width);
	return note_cells(profile, t, err);
}

/* So is a file. */
static int
visit(void *context, struct ps_stream *stream, struct ps_split piece, struct ps_error *err)
{
	struct profile *profile = context;
	struct ps_parser *p = &profile->parser;
	struct ps_column_map *t;
	struct ps_error ignored;
	struct ps_str row;

	if (piece.input != p->input)
		ps_parser_reset(p);
	p->input = piece.input;
	if (ps_peek_records(stream, &ignored) != 0 ||
	    ps_lines_open(&p->lines, stream, &ignored) < 0 ||
	    ps_csv_start(p, piece.start, piece.stop, false, &ignored) < 0) {
		ps_parser_reset(p);
		return 0;
	}
	t = p->state;
	profile->files[piece.input].dialect = p->dialect;
	while (ps_cells_next(&t->sheet.cells, p, &row, &ignored) > 0)
		if (note_row(profile, row, err) < 0)
			return -1;
	return 0;
}

/* The first file's, with what all the files show of dates, and its like of numbers. */
static struct ps_dialect
common_dialect(const struct profile *profile)
{
	char delimiter = profile->schema->dialect.delimiter;
	struct ps_dialect_votes all = { 0 };

	for (size_t i = 0; i < profile->file_count; i++) {
		const struct ps_dialect_votes *votes = &profile->schema->votes[i].votes;

		all.days_first += votes->days_first;
		all.months_first += votes->months_first;
		if (profile->files[i].dialect.delimiter != delimiter)
			continue;
		all.points += votes->points;
		all.commas += votes->commas;
		all.quoted += votes->quoted;
		all.misquoted += votes->misquoted;
	}
	return ps_dialect_of(delimiter, &all, NULL);
}

/* Give the schema the votes.  Return whether some file was read otherwise than they say. */
static bool
count_votes(struct profile *profile, bool is_adopted)
{
	struct ps_schema *schema = profile->schema;
	bool was_misread = false;

	for (size_t i = 0; i < profile->file_count; i++) {
		struct visited *file = &profile->files[i];

		/* Quotes that were read as text could not be counted. */
		if (file->dialect.has_plain_quotes) {
			file->votes.quoted = schema->votes[i].votes.quoted;
			file->votes.misquoted = schema->votes[i].votes.misquoted;
		}
		/* Anywhere but at the end of several rows, "Total" is a category like any other. */
		schema->votes[i] =
		    (struct ps_file_votes){ file->dialect.delimiter != 0, file->votes,
			                    file->rows > 2 && file->first_totals == file->rows };
	}
	if (!is_adopted)
		schema->dialect = common_dialect(profile);
	for (size_t i = 0; i < profile->file_count; i++) {
		const struct ps_dialect *used = &profile->files[i].dialect;
		struct ps_dialect right =
		    ps_dialect_of(used->delimiter, &schema->votes[i].votes, &schema->dialect);

		was_misread |= right.decimals != used->decimals ||
		               right.has_plain_quotes != used->has_plain_quotes;
	}
	return was_misread;
}

static void
clear(struct profile *profile)
{
	ps_parser_reset(&profile->parser);
	for (size_t i = 0; i < profile->schema->count; i++) {
		ps_column_stats_free(&profile->stats[i]);
		profile->stats[i] = (struct ps_column_stats){ 0 };
	}
	memset(profile->files, 0, profile->file_count * sizeof *profile->files);
}

/* A file is first read as its top suggests, and once more if the rest shows that to be wrong. */
static int
look(struct profile *profile, struct ps_inputs *inputs, const struct ps_cancel *cancel,
     struct ps_error *err)
{
	for (int round = 0; round < 2; round++) {
		int status;

		clear(profile);
		status = ps_sample_bytes(inputs, cancel, visit, profile, err);
		if (status < 0)
			return -1;
		profile->is_whole = status;
		if (!count_votes(profile, inputs->is_adopted))
			break;
	}
	return 0;
}

/* A column that is crossed is meant as categories, unless it holds numbers. */
static int
settle_columns(struct profile *profile, const struct ps_text_options *options, struct ps_error *err)
{
	struct ps_schema *schema = profile->schema;
	bool *is_crossed = ps_columns_named(schema, options, PS_CROSS);

	if (!is_crossed)
		return ps_fail_memory(err);
	for (size_t i = 0; i < schema->count; i++) {
		struct ps_column *column = &schema->columns[i];
		bool was_open = column->kind == PS_OPEN;

		if (!column->is_undecided || (was_open && profile->stats[i].cells == 0))
			continue;
		if (was_open)
			column->kind = 0;
		if (!column->kind && is_crossed[i] && !ps_column_holds_numbers(&profile->stats[i]))
			column->kind = PS_CATEGORY;
		ps_column_infer(column, &profile->stats[i], profile->is_whole);
	}
	free(is_crossed);
	return 0;
}

int
ps_csv_infer_columns(struct ps_inputs *inputs, const struct ps_cancel *cancel, struct ps_error *err)
{
	struct ps_schema *schema = &inputs->schema;
	struct ps_text_options options = inputs->text;
	struct profile profile = {
		.schema = schema,
		.parser = { .schema = schema, .options = &options, .is_sampling = true },
		.files = calloc(inputs->files.count, sizeof *profile.files),
		.file_count = inputs->files.count,
		.stats = calloc(schema->count + 1, sizeof *profile.stats),
	};
	int status = 0;

	options.sample_until_us = 0; /* the stretches have come already */
	free(schema->votes);
	schema->votes = calloc(inputs->files.count, sizeof *schema->votes);
	if (!profile.files || !profile.stats || !schema->votes)
		status = ps_fail_memory(err);
	else if (look(&profile, inputs, cancel, err) < 0 ||
	         settle_columns(&profile, &options, err) < 0)
		status = -1;
	if (profile.files && profile.stats)
		clear(&profile);
	ps_parser_free(&profile.parser);
	free(profile.files);
	free(profile.stats);
	return status;
}
