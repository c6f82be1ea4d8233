#include "data/parquet/batches.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/thread-pool.h"
#include "base/util.h"

enum {
	BATCH_ROWS = 1 << 15,
	BATCH_CELLS = 1 << 21,
	MIN_WIDE_ROWS = 1024, /* however many the columns */
	FIRST_ROWS = 64,      /* show how long strings and lists are */
	GROWTH = 8,
	BATCH_BYTES = 16 << 20,

	SHORT_RANGE_BYTES = 32 << 20,

	FEW_CELLS = 1 << 14 /* are not worth waking a thread for */
};

struct ps_column_stream {
	struct ArrowArrayStream stream;
	struct ps_arrow_column column;
	struct ps_error *failure; /* or NULL; few fail, and an error is large */
	bool has_failed;
};

struct decoding {
	struct ps_batch_reader *reader;
	const struct ps_parser *parser;
	struct ps_parquet_batch *batch;
};

void
ps_parquet_batch_release(struct ps_parquet_batch *b)
{
	if (!b || b->shares-- > 0)
		return;
	for (size_t i = 0; i < b->count; i++)
		ps_arrow_slice_free(&b->slices[i]);
	free(b);
}

struct ps_cell_target
ps_parquet_target(const struct ps_parquet_file *f, const struct ps_parser *p, size_t i)
{
	bool needs_text = p->stats || ps_needs_text(&f->map, p->schema, f->used[i]);

	return (struct ps_cell_target){ .parser = p,
		                        .runtime = &f->plugin->runtime,
		                        .binding =
		                            needs_text ? NULL : &f->map.bindings[f->used[i]] };
}

static void
close_streams(struct ps_batch_reader *r)
{
	for (size_t i = 0; r->streams && i < r->file->read_count; i++) {
		PS_ARROW_RELEASE(&r->streams[i].stream);
		free(r->streams[i].failure);
	}
	free(r->streams);
	r->streams = NULL;
}

static void
drop_batch(struct ps_batch_reader *r)
{
	struct ps_parquet_batch *next = r->batch->next;

	ps_parquet_batch_release(r->batch);
	r->batch = next;
}

void
ps_batch_reader_close_group(struct ps_batch_reader *r)
{
	close_streams(r);
	while (r->batch)
		drop_batch(r);
	r->last = NULL;
}

/* Many lanes may share a group, and its decoders take more memory than a short range does. */
static bool
decodes_at_once(const struct ps_batch_reader *r, const struct ps_parser *p)
{
	const struct ps_row_range *range = &r->ranges.items[r->at];

	int64_t rows = range->end - range->first;

	return !p->split.stretches && !p->split.is_interleaved &&
	       rows < r->file->group_rows[range->group] &&

	       r->row_bytes <= SHORT_RANGE_BYTES / rows;
}

static int
fail_column(const struct ps_batch_reader *r, size_t i, struct ps_error *err)
{
	const struct ps_parquet_file *f = r->file;

	return ps_fail_at(err, "%s: column \"%s\": cannot read row group %zu",
	                  ps_stream_name(f->stream), f->map.own.columns[f->used[i]].name,
	                  r->group + 1);
}

static int
fail_stream(struct ArrowArrayStream *stream, struct ps_error *err)
{
	const char *text = stream->get_last_error(stream),
	           *cause = text ? strstr(text, ": ") : NULL;

	/* Arrow starts with the class of the error. */
	return ps_fail(err, "%s", cause ? cause + 2 : "damaged");
}

static int
keep_column(void *column, struct ps_str name, const struct ps_arrow_column *found,
            struct ps_error *err)
{
	(void)name;
	*(struct ps_arrow_column *)column = *found;
	return found->type == PS_ARROW_UNUSABLE ? ps_fail(err, "%s cannot be used", found->why) : 0;
}

/* Whether a column comes as a dictionary differs from group to group. */
static int
open_column(const struct ps_batch_reader *r, size_t i, struct ps_error *err)
{
	const struct ps_parquet_file *f = r->file;
	struct ps_column_stream *c = &r->streams[i];
	struct ArrowSchema schema = { 0 };
	int status;

	if (f->plugin->read_column(f->reader, (int)r->group, f->columns[f->used[i]].leaf,
	                           r->wanted_end, &c->stream, err) < 0)
		return -1;
	if (c->stream.get_schema(&c->stream, &schema) != 0)
		return fail_stream(&c->stream, err);
	status = ps_arrow_visit_columns(&schema, keep_column, &c->column, err);
	PS_ARROW_RELEASE(&schema);
	return status == 0 && !c->column.type ? ps_fail(err, "damaged: it is not there") : status;
}

static int64_t
most_rows(const struct ps_batch_reader *r)
{
	return PS_MIN(BATCH_ROWS,
	              PS_MAX(BATCH_CELLS / (int64_t)PS_MAX(r->file->read_count, 1), MIN_WIDE_ROWS));
}

/* The footer does not tell what strings and lists come to, so a batch goes by the last. */
static void
choose_batch_rows(struct ps_batch_reader *r)
{
	int64_t bytes = 0, rows = r->last->end - r->last->first;

	for (size_t i = 0; i < r->last->count; i++)
		bytes += ps_arrow_slice_bytes(&r->last->slices[i]);
	r->row_bytes = bytes / rows + 1;
	r->batch_rows = PS_MIN(PS_MAX(r->batch_rows, GROWTH * rows), most_rows(r));
	r->batch_rows = PS_MIN(r->batch_rows, BATCH_BYTES / r->row_bytes + 1);
}

static bool
has_fixed_widths(const struct ps_parquet_file *f)
{
	for (size_t i = 0; i < f->read_count; i++)
		if (f->columns[f->used[i]].is_list ||
		    f->columns[f->used[i]].type >= PS_ARROW_STRING)
			return false;
	return true;
}

/* Each column is opened by the thread that first decodes it. */
static int
open_group(struct ps_batch_reader *r, size_t group, struct ps_error *err)
{
	ps_batch_reader_close_group(r);
	r->group = group;
	r->wanted_first = r->ranges.items[r->at].first;
	for (size_t i = r->at; i < r->ranges.count && r->ranges.items[i].group == group; i++)
		r->wanted_end = r->ranges.items[i].end;
	if (!r->batch_rows)
		r->batch_rows = has_fixed_widths(r->file) ? most_rows(r) : FIRST_ROWS;
	return (r->streams = calloc(r->file->read_count + 1, sizeof *r->streams))
	           ? 0
	           : ps_fail_memory(err);
}

static int
decode(const struct decoding *d, size_t i, struct ps_error *err)
{
	const struct ps_batch_reader *r = d->reader;
	struct ps_column_stream *c = &r->streams[i];
	struct ps_arrow_slice *slice = &d->batch->slices[i];
	struct ps_cell_target to = ps_parquet_target(r->file, d->parser, i);
	int64_t rows = d->batch->end - d->batch->first;

	if (!c->stream.release && open_column(r, i, err) < 0)
		return -1;
	slice->column = c->column;
	if (c->stream.get_next(&c->stream, &slice->batch) != 0)
		return fail_stream(&c->stream, err);
	if (!slice->batch.release || slice->batch.length != rows)
		return ps_fail(err,
		               "damaged: it has another number of rows than the footer's %" PRId64,
		               r->file->group_rows[r->group]);
	if (d->batch->end == r->file->group_rows[r->group])
		PS_ARROW_RELEASE(&c->stream);
	if (d->batch->end <= r->ranges.items[r->at].first || d->parser->is_sampling)
		return 0;
	return ps_arrow_slice_prepare(slice, r->last ? &r->last->slices[i] : NULL, &to, err);
}

static void
decode_column(void *decoding, size_t i)
{
	const struct decoding *d = decoding;
	struct ps_column_stream *c = &d->reader->streams[i];
	struct ps_error error;

	c->has_failed = decode(d, i, &error) < 0;
	if (c->has_failed && (c->failure = malloc(sizeof error)))
		*c->failure = error;
}

static int
fetch_column(void *decoding, size_t i, struct ps_error *err)
{
	(void)err;
	decode_column(decoding, i);
	return 0;
}

/* The failure of the first column is reported, whichever came first. */
static int
next_batch(struct ps_batch_reader *r, const struct ps_parser *p, struct ps_error *err)
{
	const struct ps_parquet_file *f = r->file;
	size_t count = f->read_count;
	struct decoding d = { r, p, calloc(1, sizeof *d.batch + count * sizeof *d.batch->slices) };
	int64_t rows;
	int status = 0;

	if (!d.batch)
		return ps_fail_memory(err);
	d.batch->count = count;
	d.batch->group_start = f->starts[r->group];
	d.batch->first = r->last ? r->last->end : 0;
	/* The rows before those wanted get batches of their own, which are not kept. */
	rows = PS_MIN(r->batch_rows,
	              (d.batch->first < r->wanted_first ? r->wanted_first : r->wanted_end) -
	                  d.batch->first);
	d.batch->end = d.batch->first + rows;
	f->plugin->set_batch_rows(f->reader, rows);
	if (ps_stream_is_remote(f->stream))
		status = ps_run_concurrently(fetch_column, &d, count, err);
	else
		ps_thread_pool_run(rows * (int64_t)count > FEW_CELLS ? ps_process_pool() : NULL,
		                   decode_column, &d, count);
	*(r->last ? &r->last->next : &r->batch) = d.batch;
	r->last = d.batch;
	for (size_t i = 0; status == 0 && i < count; i++) {
		if (!r->streams[i].has_failed)
			continue;
		if (!r->streams[i].failure)
			return ps_fail_memory(err);
		*err = *r->streams[i].failure;
		status = fail_column(r, i, err);
	}
	if (status == 0)
		choose_batch_rows(r);
	return status;
}

void
ps_batch_reader_rewind(struct ps_batch_reader *r)
{
	r->at = 0;
	r->taken = r->all_taken = 0;
}

static bool
lacks_rows(const struct ps_batch_reader *r, const struct ps_parser *p, int64_t row)
{
	return !r->last ||
	       r->last->end < (decodes_at_once(r, p) ? r->ranges.items[r->at].end : row + 1);
}

/* A group that is open is read on from where it stands, if the row comes later. */
static int
reach(struct ps_batch_reader *r, const struct ps_parser *p, int64_t row, struct ps_error *err)
{
	const struct ps_row_range *range = &r->ranges.items[r->at];
	bool is_open = r->batch && r->group == range->group && row >= r->batch->first &&
	               range->end <= (r->streams ? r->wanted_end : r->last->end);

	if (!is_open && open_group(r, range->group, err) < 0)
		return -1;
	while (!r->batch || r->batch->end <= row || lacks_rows(r, p, row))
		if (r->batch && r->batch->next && r->batch->end <= row)
			drop_batch(r);
		else if (next_batch(r, p, err) < 0)
			return -1;
	if (decodes_at_once(r, p) && r->last->end >= range->end)
		close_streams(r);
	return 0;
}

int
ps_batch_reader_next(struct ps_batch_reader *r, const struct ps_parser *p, int64_t most,
                     struct ps_batch_rows *rows, struct ps_error *err)
{
	const struct ps_row_range *range;
	int64_t first, count;

	if (r->at == r->ranges.count)
		return 0;
	range = &r->ranges.items[r->at];
	first = range->first + r->taken;
	if (reach(r, p, first, err) < 0) {
		ps_batch_reader_close_group(r);
		return -1;
	}
	count = PS_MIN(most, PS_MIN(range->end, r->batch->end) - first);
	*rows = (struct ps_batch_rows){ r->batch, first, first + count };
	r->batch->shares++;
	r->all_taken += count;
	r->taken = rows->end < range->end ? r->taken + count : 0;
	r->at += rows->end == range->end;
	return 1;
}

void
ps_batch_reader_free(struct ps_batch_reader *r)
{
	ps_batch_reader_close_group(r);
	free(r->ranges.items);
}
