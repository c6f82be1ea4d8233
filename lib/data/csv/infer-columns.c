/* Inferring each file's dialect, and what the columns hold, from a sample of the inputs. */
#include <stdlib.h>

#include "base/thread-pool.h"
#include "data/csv/file.h"
#include "data/profile/column-stats.h"
#include "data/record/frames.h"
#include "data/schema/column-options.h"

/* Of one file. */
struct file_stats {
	struct ps_dialect dialect; /* in which it was read; no delimiter if it was not */
	struct ps_dialect_votes votes;
	size_t rows, first_totals; /* the number of the first row that names totals, from 1 */
};

enum {
	WAITING_BYTES = 256 << 10
};

struct profile {
	struct ps_schema *schema;
	struct ps_parser parser;
	struct file_stats *files;
	size_t file_count;
	struct ps_column_stats *stats; /* for each of the schema's columns */

	/* Likewise: cells, each a blob and a line feed, that wait so that columns can go to
	 * threads. */
	struct ps_buffer *waiting;
	size_t waiting_bytes;
	bool is_whole;
};

static void
add_column(void *context, size_t column)
{
	struct profile *profile = context;
	struct ps_buffer *waiting = &profile->waiting[column];
	struct ps_column_stats stats =
	    profile->stats[column]; /* its neighbours are other threads' */
	size_t size = waiting->size;
	struct ps_buffer room = { 0 };
	struct ps_error ignored;
	void *padding;

	if (size > 0 && (padding = ps_put_space(waiting, PS_LINE_PADDING)))
		memset(padding, '\n', PS_LINE_PADDING);
	for (struct ps_bytes in = ps_bytes_of(waiting->data, size);
	     !waiting->failed && in.at < size; ps_get_u8(&in)) {
		size_t length = ps_get_u32(&in);
		const char *text = ps_get_array(&in, length, 1);

		if (ps_column_stats_add(&stats, (struct ps_str){ text, text + length },
		                        &profile->parser.dialect, &room, &ignored) < 0)
			waiting->failed = true;
	}
	profile->stats[column] = stats;
	waiting->size = 0;
	ps_buffer_free(&room);
}

static int
add_waiting(struct profile *profile, struct ps_error *err)
{
	if (profile->waiting_bytes == 0)
		return 0;
	ps_thread_pool_run(profile->waiting_bytes > WAITING_BYTES / 16 ? ps_process_pool() : NULL,
	                   add_column, profile, profile->schema->count);
	profile->waiting_bytes = 0;
	for (size_t i = 0; i < profile->schema->count; i++)
		if (profile->waiting[i].failed)
			return ps_fail_memory(err);
	return 0;
}

static int
note_cells(struct profile *profile, const struct ps_csv_file *file, struct ps_error *err)
{
	for (size_t i = 0; !file->is_blank && i < file->map.own.count; i++) {
		const struct ps_binding *binding = &file->map.bindings[i];
		struct ps_str cell = file->cells.items[i];

		if (!binding->is_bound || !profile->schema->columns[binding->field].is_undecided)
			continue;
		ps_put_blob(&profile->waiting[binding->field], cell.text, ps_str_size(cell));
		ps_put_u8(&profile->waiting[binding->field], '\n');
		profile->waiting_bytes += ps_str_size(cell) + 1;
	}
	return profile->waiting_bytes < WAITING_BYTES ? 0 : add_waiting(profile, err);
}

/* A bad row is skipped here, and reported when the file is read in full. */
static int
note_row(struct profile *profile, struct ps_str row, struct ps_error *err)
{
	struct ps_csv_file *file = profile->parser.state;
	struct file_stats *seen = &profile->files[profile->parser.split.input];
	struct ps_dialect_votes *votes = &seen->votes;
	struct ps_cells *cells = &file->cells;
	size_t width = file->map.own.count;
	struct ps_error ignored;
	bool is_split;

	if (ps_csv_repeats_header(file, row))
		return 0;
	is_split = ps_cells_split(cells, row, &ignored) == 0;
	if (cells->quoted && cells->delimiter == '\t' && ps_find(row, '"')) {
		bool is_misquoted = ps_quotes_join_rows(cells, row, width) ||
		                    (!is_split && ps_check_utf8(row, &ignored) == 0);

		votes->misquoted += is_misquoted;
		votes->quoted += !is_misquoted && (*row.text == '"' || ps_contains(row, "\t\""));
	}
	if (!is_split || cells->count < width || ps_cells_filled(cells, width) > 0)
		return 0;
	seen->rows += ps_cells_filled(cells, 0) > 0;
	if (!seen->first_totals && ps_csv_names_totals(file))
		seen->first_totals = seen->rows;
	ps_dialect_vote(votes, cells->items, width);
	return note_cells(profile, file, err);
}

/* So is a file that cannot be read. */
static int
visit_split(void *context, struct ps_stream *stream, struct ps_split split, struct ps_error *err)
{
	struct profile *profile = context;
	struct ps_parser *p = &profile->parser;
	struct ps_csv_file *file;
	struct ps_error ignored;
	struct ps_str row;

	if (split.input != p->split.input)
		ps_parser_reset(p);
	p->split = split;
	if (ps_peek_records(stream, &ignored) != 0 ||
	    ps_lines_open(&p->lines, stream, &ignored) < 0 || ps_csv_start(p, &ignored) < 0) {
		ps_parser_reset(p);
		return 0;
	}
	file = p->state;
	profile->files[split.input].dialect = p->dialect;
	while (ps_cells_next(&file->cells, p, &row, &ignored) > 0)
		if (note_row(profile, row, err) < 0)
			return -1;
	return add_waiting(profile, err);
}

/* The first file's, with the day order that all files show, and the decimal mark of those that have
 * its delimiter. */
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
count_votes(struct profile *profile, bool is_given)
{
	struct ps_schema *schema = profile->schema;
	bool was_misread = false;

	for (size_t i = 0; i < profile->file_count; i++) {
		struct file_stats *seen = &profile->files[i];

		/* Quotes that were read as text could not be counted. */
		if (seen->dialect.has_plain_quotes) {
			seen->votes.quoted = schema->votes[i].votes.quoted;
			seen->votes.misquoted = schema->votes[i].votes.misquoted;
		}
		/* Anywhere but at the end of several rows, "Total" is a category like any other. */
		schema->votes[i] =
		    (struct ps_file_votes){ seen->dialect.delimiter != 0, seen->votes,
			                    seen->rows > 2 && seen->first_totals == seen->rows };
	}
	if (!is_given)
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

/* A file is first read in the dialect of its first rows, and once more if the rest shows that to be
 * wrong. */
static int
read_sample(struct profile *profile, bool is_given, const struct ps_byte_sample *sample,
            struct ps_error *err)
{
	for (int round = 0; round < 2; round++) {
		int status;

		clear(profile);
		status = sample->visit(sample, visit_split, profile, err);
		if (status < 0)
			return -1;
		profile->is_whole = status;
		if (!count_votes(profile, is_given))
			break;
	}
	return 0;
}

/* A column that is crossed is meant as categories, unless it holds numbers. */
static int
infer_kinds(struct profile *profile, const struct ps_text_options *options, struct ps_error *err)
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
ps_csv_infer_columns(struct ps_schema *schema, bool is_given, const struct ps_text_options *text,
                     const struct ps_byte_sample *sample, struct ps_error *err)
{
	struct ps_text_options options = *text;
	struct profile profile = {
		.schema = schema,
		.parser = { .schema = schema,
		            .options = &options,
		            .is_sampling = true,
		            .is_lenient = true },
		.files = calloc(sample->files, sizeof *profile.files),
		.file_count = sample->files,
		.stats = calloc(schema->count + 1, sizeof *profile.stats),
		.waiting = calloc(schema->count + 1, sizeof *profile.waiting),
	};
	int status = 0;

	options.sample_until_us = 0; /* the sample has come already */
	free(schema->votes);
	schema->votes = calloc(sample->files, sizeof *schema->votes);
	if (!profile.files || !profile.stats || !profile.waiting || !schema->votes)
		status = ps_fail_memory(err);
	else if (read_sample(&profile, is_given, sample, err) < 0 ||
	         infer_kinds(&profile, &options, err) < 0)
		status = -1;
	if (profile.files && profile.stats)
		clear(&profile);
	ps_parser_free(&profile.parser);
	free(profile.files);
	free(profile.stats);
	for (size_t i = 0; profile.waiting && i < schema->count; i++)
		ps_buffer_free(&profile.waiting[i]);
	free(profile.waiting);
	return status;
}
