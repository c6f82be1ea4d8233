/* Parquet.  The rows of a piece lie in decoded batches, and become cells a few at a time. */
#include <stdlib.h>

#include "base/util.h"
#include "data/parquet/batches.h"
#include "data/parquet/sample-cache.h"
#include "data/profile/table-stats.h"
#include "data/record/frames.h"
#include "data/schema/column-options.h"
#include "data/text/formats.h"
#include "io/codec/codec.h"

enum {
	MAX_RUNS = 8,          /* of rows from different batches, in a piece */
	PIECE_BYTES = 2 << 20, /* as decoded, but for its last row */
	TILE_CELLS = 4096,     /* which stay in the cache */
	MEASURED_ROWS = 256    /* show how long a row is as text */
};

struct state {
	struct ps_parquet_file *file;
	struct ps_batch_reader reader; /* a piece has none */
	struct ps_batch_rows runs[MAX_RUNS];
	size_t run_count, run;
	int64_t row; /* the next, in the present run's group */

	struct ps_buffer *cache; /* that is being written, or NULL */
	struct ps_bytes
	    kept; /* the rows of one that is read in place of the runs; or it has no data */

	/* The cells of the rows from tile_first to before tile_end, row after row. */
	int64_t tile_first, tile_end;
	size_t tile_rows;
	struct ps_str *cells;
	struct ps_typed_cell *typed;
	struct ps_cell_text *texts; /* for each column that is read */
};

static int
has_magic(struct ps_stream *stream, struct ps_error *err)
{
	struct ps_bytes head;

	if (ps_peek_magic(stream, PS_PARQUET_MAGIC[0], sizeof PS_PARQUET_MAGIC - 1, &head, err) < 0)
		return -1;
	if (head.size < sizeof PS_PARQUET_MAGIC - 1 ||
	    memcmp(head.data, PS_PARQUET_MAGIC, head.size) != 0)
		return 0;
	return ps_stream_peek(stream, PS_SNIFF_SIZE, &head, err) < 0 ? -1 : ps_is_parquet(head);
}

static int
infer_schema(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err)
{
	struct ps_parquet_file *file;
	int status = ps_parquet_open(&file, p, true, err);

	if (status == 0)
		ps_schema_swap_columns(schema, &file->map.own);
	ps_schema_set_typed(schema, p->options);
	if (status == 0 && file->starts[file->group_count] == 0)
		schema->format = NULL;
	ps_parquet_close(file);
	return status;
}

struct search {
	struct ps_parser *parser;
	struct ps_schema *columns;
};

static int
search_file(void *context, struct ps_stream *stream, struct ps_split split, struct ps_error *err)
{
	const struct search *s = context;
	struct ps_parquet_file *file;
	int status;

	if (!split.stretches)
		return 0;
	s->parser->split = split;
	s->parser->lines.stream = stream;
	status = ps_parquet_open(&file, s->parser, true, err);
	if (status == 0 && file->starts[file->group_count] > 0) {
		size_t known = s->columns->count;

		status = ps_schema_merge(s->columns, &file->map.own, err);
		for (size_t i = 0; status == 0 && i < s->columns->count; i++)
			s->columns->columns[i].is_optional |=
			    i >= known ||
			    !ps_schema_find(&file->map.own, s->columns->columns[i].key);
	}
	ps_parquet_close(file);
	return status;
}

/* A warehouse's table gains and loses columns, which are missing in the files that lack them. */
static int
find_columns(struct ps_parser *p, struct ps_schema *schema, const struct ps_byte_sample *sample,
             struct ps_error *err)
{
	int is_whole = sample->files > 1
	                   ? sample->visit(sample, search_file, &(struct search){ p, schema }, err)
	                   : 1;

	return is_whole
	           ? PS_MIN(is_whole, 0)
	           : ps_columns_add_named(schema, p->options->columns[PS_IGNORED], PS_IGNORED, err);
}

static void
drop_runs(struct state *s)
{
	for (size_t i = 0; i < s->run_count; i++)
		ps_parquet_batch_release(s->runs[i].batch);
	s->run_count = s->run = 0;
}

static void
free_state(void *state)
{
	struct state *s = state;

	drop_runs(s);
	ps_batch_reader_free(&s->reader);
	for (size_t i = 0; s->texts && i < s->file->read_count; i++)
		ps_buffer_free(&s->texts[i].others);
	free(s->texts);
	free(s->cells);
	free(s->typed);
	ps_parquet_close(s->file);
	free(s);
}

static void *
copy_state(void *state)
{
	struct state *copy = calloc(1, sizeof *copy);

	if (copy)
		(copy->file = ((struct state *)state)->file)->shares++;
	return copy;
}

/* Return 1, or 0 if the reader has no more. */
static int
take_runs(struct ps_parser *p, struct state *to, uint64_t *count, struct ps_error *err)
{
	struct ps_batch_reader *reader = &((struct state *)p->state)->reader;
	uint64_t most = *count, size = PS_MIN(p->split.stop, reader->file->size) - p->split.start;
	int64_t room = PIECE_BYTES;
	int status = 1;

	drop_runs(to);
	for (*count = 0; *count < most && room > 0 && to->run_count < MAX_RUNS; to->run_count++) {
		struct ps_batch_rows *run = &to->runs[to->run_count];
		int64_t rows =
		    PS_MIN((int64_t)(most - *count), room / PS_MAX(reader->row_bytes, 1) + 1);

		if ((status = ps_batch_reader_next(reader, p, rows, run, err)) <= 0)
			break;
		room -= (run->end - run->first) * reader->row_bytes;
		*count += (uint64_t)(run->end - run->first);
	}
	to->row = to->runs->first;
	to->tile_end = 0;
	/* Progress is told in bytes. */
	p->lines.offset = p->split.start + (uint64_t)((double)size * (double)reader->all_taken /
	                                              (double)PS_MAX(reader->ranges.rows, 1));
	return status < 0 ? -1 : reader->at < reader->ranges.count;
}

static int
cut(struct ps_parser *p, struct ps_parser *piece, uint64_t *count, struct ps_error *err)
{
	struct state *from = p->state, *to = piece->state;
	uint64_t most = *count;

	if (!from->kept.data)
		return take_runs(p, to, count, err);
	to->kept = from->kept;
	for (*count = 0; *count < most && !ps_bytes_done(&from->kept); ++*count)
		ps_get_blob(&from->kept);
	to->kept.size = from->kept.at;
	return !ps_bytes_done(&from->kept);
}

static int
next_kept(struct ps_parser *p, struct ps_bytes *kept, struct ps_str *row)
{
	struct ps_bytes blob;

	if (ps_bytes_done(kept))
		return 0;
	blob = ps_get_blob(kept);
	*row = (struct ps_str){ (const char *)blob.data, (const char *)blob.data + blob.size };
	p->line = 1;
	return 1;
}

static int
next_row(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	struct state *s = p->state;
	uint64_t count = PS_BLOCK_ROWS;

	if (s->kept.data)
		return next_kept(p, &s->kept, row);
	*row = ps_str_of("");
	if (s->run < s->run_count && s->row == s->runs[s->run].end && ++s->run < s->run_count) {
		s->row = s->runs[s->run].first;
		s->tile_end = 0;
	}
	if (s->run == s->run_count && s->reader.file && take_runs(p, s, &count, err) < 0)
		return -1;
	if (s->run == s->run_count) {
		if (s->cache)
			ps_sample_cache_finish(s->cache);
		return 0;
	}
	p->lines.first = (uint64_t)s->runs[s->run].batch->group_start;
	p->line = p->lines.first + (uint64_t)++s->row;
	return 1;
}

static int
make_tile(struct state *s, struct ps_error *err)
{
	const struct ps_parquet_file *f = s->file;
	size_t width = f->map.own.count;

	s->tile_rows = PS_MIN(PS_MAX(TILE_CELLS / PS_MAX(width, 1), 4), PS_TILE_ROWS);
	s->cells = calloc(s->tile_rows * width + 1, sizeof *s->cells);
	s->typed = calloc(s->tile_rows * width + 1, sizeof *s->typed);
	s->texts = calloc(f->read_count + 1, sizeof *s->texts);
	if (!s->cells || !s->typed || !s->texts) {
		s->tile_rows = 0;
		return ps_fail_memory(err);
	}
	for (size_t row = 0; row < s->tile_rows; row++)
		for (size_t i = 0, at = row * width + f->hive.first; i < f->hive.count; i++, at++) {
			s->cells[at] = f->hive.cells[i];
			s->typed[at].type = PS_CELL_TEXT;
		}
	return 0;
}

static int
fill_tile(struct ps_parser *p, int64_t first, bool wants_names, struct ps_error *err)
{
	struct state *s = p->state;
	const struct ps_parquet_file *f = s->file;
	const struct ps_batch_rows *run = &s->runs[s->run];
	size_t count;

	if (!s->tile_rows && make_tile(s, err) < 0)
		return -1;
	count = PS_MIN(s->tile_rows, (size_t)(run->end - first));
	for (size_t i = 0; i < f->read_count; i++) {
		struct ps_cell_target to = ps_parquet_target(f, p, i);

		to.texts = s->cells + f->used[i];
		to.typed = s->typed + f->used[i];
		to.wants_names = wants_names;
		to.stride = f->map.own.count;
		to.text = &s->texts[i];
		if (ps_arrow_get_cells(&run->batch->slices[i], first - run->batch->first, count,
		                       &to, err) < 0)
			return ps_fail_at(err, "column \"%s\"",
			                  f->map.own.columns[f->used[i]].name);
	}
	s->tile_first = first;
	s->tile_end = first + (int64_t)count;
	return 0;
}

/* Of the present row. */
static int
get_cells(struct ps_parser *p, bool wants_names, struct ps_table_row *row, struct ps_error *err)
{
	struct state *s = p->state;
	size_t at;

	p->is_lost = s->row > s->tile_end && fill_tile(p, s->row - 1, wants_names, err) < 0;
	if (p->is_lost)
		return -1;
	at = (size_t)(s->row - 1 - s->tile_first) * s->file->map.own.count;
	*row = (struct ps_table_row){ .cells = s->cells + at,
		                      .typed = s->typed + at,
		                      .places = s->file->used,
		                      .count = s->file->used_count };
	return 0;
}

static int
parse_row(struct ps_parser *p, struct ps_str text, struct ps_sparse *rows, struct ps_error *err)
{
	struct state *s = p->state;
	struct ps_table_row row;

	if (s->kept.data ? !s->tile_rows && make_tile(s, err) < 0
	                 : get_cells(p, rows->wants & PS_WANT_NAMES, &row, err) < 0)
		return -1;
	if (s->kept.data) {
		row = (struct ps_table_row){ .cells = s->cells,
			                     .places = s->file->used,
			                     .count = s->file->used_count };
		ps_sample_cache_get(text, s->cells);
	}
	return ps_add_sparse_table_row(p, &s->file->map, &row, rows, err);
}

static int
sample_row(struct ps_parser *p, struct ps_str text, struct ps_error *err)
{
	const struct state *s = p->state;
	const struct ps_parquet_file *f = s->file;
	struct ps_table_row row;

	(void)text;
	if (get_cells(p, true, &row, err) < 0)
		return -1;
	for (const uint32_t *place = row.places; place < row.places + row.count; place++)
		if (row.typed[*place].type == PS_CELL_BAD)
			return ps_fail(err, "column \"%s\": %.*s", f->map.own.columns[*place].name,
			               (int)ps_str_size(row.cells[*place]), row.cells[*place].text);
	for (const uint32_t *place = row.places; place < row.places + row.count; place++) {
		enum ps_kind type = *place < f->hive.first ? ps_arrow_kind(&f->columns[*place]) : 0;

		if (!type || type == PS_CATEGORY)
			ps_dialect_vote_on_days(&p->stats->file->votes, row.cells[*place]);
		ps_table_stats_add(p->stats, &f->map.bindings[*place], row.cells[*place], type);
	}
	if (s->cache)
		ps_sample_cache_add(s->cache, f, &row);
	return 1;
}

/* So that a sample has about as many rows as that of the same table as CSV. */
static int
measure_rows(struct ps_parser *p, struct ps_error *err)
{
	struct ps_parser own = { .schema = p->schema,
		                 .options = p->options,
		                 .format = p->format,
		                 .lines.stream = p->lines.stream,
		                 .stats = &(struct ps_table_stats){ 0 } };
	struct state *s = p->state;
	size_t bytes = 0, rows = 0;
	struct ps_table_row row;
	struct ps_str ignored;
	int status =
	    ps_row_ranges_of_head(&s->reader.ranges, s->file, MEASURED_ROWS, err) < 0 ? -1 : 1;

	own.state = s;
	ps_batch_reader_rewind(&s->reader);
	for (; status > 0 && (status = next_row(&own, &ignored, err)) > 0; rows++) {
		if (get_cells(&own, true, &row, err) < 0)
			return ps_parser_fail_at(&own, err);
		for (size_t i = 0; i < row.count; i++)
			bytes += ps_str_size(row.cells[row.places[i]]) + 1;
	}
	p->row_size = bytes / PS_MAX(rows, 1);
	ps_batch_reader_close_group(&s->reader);
	return status;
}

static int
open_file(struct ps_parser *p, struct ps_error *err)
{
	struct state *s = p->state = calloc(1, sizeof *s);

	if (!s)
		return ps_fail_memory(err);
	if (ps_parquet_open(&s->file, p, false, err) < 0)
		return -1;
	s->reader.file = s->file;
	p->dialect = ps_typed_dialect(p);
	return s->file->starts[s->file->group_count] > 0 && ps_parquet_match(s->file, p, err) < 0
	           ? ps_fail_at(err, "%s", ps_lines_name(&p->lines))
	           : 0;
}

static int
start(struct ps_parser *p, struct ps_error *err)
{
	struct state *s = p->state;

	if ((s ? ps_parquet_use_stream(s->file, p->lines.stream, err) : open_file(p, err)) < 0)
		return -1;
	s = p->state;
	drop_runs(s);
	p->share = 1;
	if (p->split.stretches &&
	    (p->stats ? s->file->used_count == 0
	              : ps_sample_cache_open(p->sample_cache, s->file, &p->share, &s->kept)))
		return 0;
	if ((p->split.stretches && !p->row_size && measure_rows(p, err) < 0) ||
	    ps_row_ranges_of_split(&s->reader.ranges, s->file, &p->split, p->row_size, err) < 0)
		return -1;
	drop_runs(s);
	ps_batch_reader_rewind(&s->reader);
	p->share = s->reader.ranges.rows ? (double)s->reader.ranges.rows /
	                                       (double)s->file->starts[s->file->group_count]
	                                 : 1;
	if (p->stats && p->share < 1)
		ps_sample_cache_start(s->cache = p->sample_cache, s->file, p->share);
	return 0;
}

const struct ps_text_format ps_parquet_format = {
	.name = "parquet",
	.family = PS_FAMILY_TABLE,
	.stored_as = &ps_csv_format,
	.options = PS_TAKES_ROLES | PS_TAKES_KINDS | PS_TAKES_NGRAMS,
	.has_magic = has_magic,
	.infer_schema = infer_schema,
	.find_columns = find_columns,
	.start = start,
	.copy_state = copy_state,
	.cut = cut,
	.next = next_row,
	.parse = parse_row,
	.sample = sample_row,
	.free = free_state,
};
