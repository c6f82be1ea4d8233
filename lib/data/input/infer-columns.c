/* Inferring each file's dialect, and what the columns hold, from a sample of the inputs. */
#include <stdlib.h>

#include "base/util.h"
#include "data/input/private.h"
#include "data/profile/table-stats.h"
#include "data/record/frames.h"
#include "data/schema/column-options.h"

struct profile {
	struct ps_schema *schema;
	struct ps_parser parser;
	struct ps_file_stats *files;
	struct ps_buffer *sample_caches;
	size_t file_count;
	struct ps_table_stats stats;
};

/* A bad row, or text that cannot be read, is passed over here, and reported when the file is read
 * in full.  What is wrong with a file of row groups is wrong with all its rows. */
static int
visit_split(void *context, struct ps_stream *stream, struct ps_split split, struct ps_error *err)
{
	struct profile *profile = context;
	struct ps_parser *p = &profile->parser;
	struct ps_error ignored;
	struct ps_str row;
	int status;

	if (split.input != p->split.input)
		ps_parser_reset(p);
	p->split = split;
	p->sample_cache = &profile->sample_caches[split.input];
	if (ps_peek_records(stream, &ignored) != 0)
		return 0;
	if ((status = ps_parser_start(p, stream, err)) <= 0) {
		ps_parser_reset(p);
		return split.stretches ? status : 0;
	}
	profile->stats.file = &profile->files[split.input];
	profile->stats.file->dialect = p->dialect;
	while ((status = ps_parser_next(p, &row, err)) > 0)
		if (p->format->sample(p, row, &ignored) > 0 &&
		    ps_table_stats_end_row(&profile->stats, err) < 0)
			return -1;
	if ((status < 0 && split.stretches) || ps_table_stats_flush(&profile->stats, err) < 0)
		return -1;
	return split.stretches && p->share < 1;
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
		struct ps_file_stats *seen = &profile->files[i];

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

static int
start_round(struct profile *profile, struct ps_error *err)
{
	ps_parser_reset(&profile->parser);
	ps_table_stats_free(&profile->stats);
	memset(profile->files, 0, profile->file_count * sizeof *profile->files);
	return ps_table_stats_start(&profile->stats, profile->schema, false, err);
}

/* A file is first read in the dialect of its first rows, and once more if the rest shows that to be
 * wrong. */
static int
read_sample(struct profile *profile, bool is_given, const struct ps_byte_sample *sample,
            struct ps_error *err)
{
	for (int round = 0; round < 2; round++) {
		int status;

		if (start_round(profile, err) < 0 ||
		    (status = sample->visit(sample, visit_split, profile, err)) < 0)
			return -1;
		profile->schema->is_sampled = !status;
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

		if (!column->is_undecided || (was_open && profile->stats.columns[i].cells == 0))
			continue;
		if (was_open)
			column->kind = 0;
		if (!column->kind && is_crossed[i] &&
		    !ps_column_holds_numbers(&profile->stats.columns[i]))
			column->kind = PS_CATEGORY;
		ps_column_infer(column, &profile->stats.columns[i], !schema->is_sampled);
		column->missing = 1 - (float)profile->stats.columns[i].cells /
		                          (float)PS_MAX(profile->stats.rows, 1);
		column->distinct =
		    (uint32_t)PS_MIN(ps_distinct_count(&profile->stats.columns[i].values),
		                     profile->stats.columns[i].cells);
	}
	free(is_crossed);
	return 0;
}

int
ps_infer_columns(struct ps_schema *schema, bool is_given, const struct ps_text_options *text,
                 const struct ps_byte_sample *sample, struct ps_error *err)
{
	struct ps_text_options options = *text;
	struct profile profile = {
		.schema = schema,
		.parser = { .schema = schema,
		            .options = &options,
		            .stats = &profile.stats,
		            .is_sampling = true },
		.files = calloc(sample->files, sizeof *profile.files),
		.sample_caches = sample->inputs->sample_caches,
		.file_count = sample->files,
	};
	int status = 0;

	options.sample_until_us = 0; /* the sample has come already */
	free(schema->votes);
	schema->votes = calloc(sample->files, sizeof *schema->votes);
	if (!profile.files || !schema->votes)
		status = ps_fail_memory(err);
	else if (read_sample(&profile, is_given, sample, err) < 0 ||
	         infer_kinds(&profile, &options, err) < 0)
		status = -1;
	ps_parser_free(&profile.parser);
	ps_table_stats_free(&profile.stats);
	free(profile.files);
	return status;
}
