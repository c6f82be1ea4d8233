#include "data/parquet/batches.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/thread-pool.h"
#include "base/util.h"

enum {
	BATCH_ROWS = 1 << 15,
	BATCH_CELLS = 1 << 21,
	BATCH_BYTES = 16 << 20,
	SHORT_RANGE_CELLS = 1 << 22,
	SHORT_RANGE_BYTES = 64 << 20,
	MIN_BATCH_ROWS = 1024,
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
	const struct ps_row_group *group = &r->file->groups[range->group];
	int64_t rows = range->end - range->first;

	return !p->split.stretches && !p->split.is_interleaved && rows < group->rows &&
	       rows <= SHORT_RANGE_CELLS / (int64_t)PS_MAX(r->file->read_count, 1) &&
	       group->bytes / group->rows <= SHORT_RANGE_BYTES / rows;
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
open_column(struct ps_batch_reader *r, size_t i, struct ps_error *err)
{
	const struct ps_parquet_file *f = r->file;
	struct ps_column_stream *c = &r->streams[i];
	struct ArrowSchema schema = { 0 };
	int status;

	if (f->plugin->read_column(f->reader, (int)r->group, f->columns[f->used[i]].leaf,
	                           r->batch_rows, &c->stream, err) < 0)
		return -1;
	if (c->stream.get_schema(&c->stream, &schema) != 0)
		return fail_stream(&c->stream, err);
	status = ps_arrow_visit_columns(&schema, keep_column, &c->column, err);
	PS_ARROW_RELEASE(&schema);
	return status == 0 && !c->column.type ? ps_fail(err, "damaged: it is not there") : status;
}

/* No more is decoded than the ranges reach. */
static int64_t
choose_batch_rows(const struct ps_batch_reader *r, const struct ps_parser *p)
{
	const struct ps_row_group *group = &r->file->groups[r->group];
	int64_t rows = PS_MIN(BATCH_ROWS, BATCH_CELLS / (int64_t)PS_MAX(r->file->read_count, 1));
	const struct ps_row_range *range = &r->ranges.items[r->at];
	size_t last = r->at;

	while (last + 1 < r->ranges.count && r->ranges.items[last + 1].group == r->group)
		last++;
	rows = PS_MIN(rows, BATCH_BYTES / PS_MAX(group->bytes / group->rows, 1));
	if (decodes_at_once(r, p))
		rows = PS_MIN(rows, PS_MAX((range->end - range->first) / 4, MIN_BATCH_ROWS));
	return PS_MAX(PS_MIN(rows, r->ranges.items[last].end), 1);
}

static int
open_group(struct ps_batch_reader *r, const struct ps_parser *p, size_t group, struct ps_error *err)
{
	ps_batch_reader_close_group(r);
	r->group = group;
	r->batch_rows = choose_batch_rows(r, p);
	if (!(r->streams = calloc(r->file->read_count + 1, sizeof *r->streams)))
		return ps_fail_memory(err);
	for (size_t i = 0; i < r->file->read_count; i++)
		if (open_column(r, i, err) < 0)
			return fail_column(r, i, err);
	return 0;
}

static int
decode(const struct decoding *d, size_t i, struct ps_error *err)
{
	const struct ps_batch_reader *r = d->reader;
	struct ps_column_stream *c = &r->streams[i];
	struct ps_arrow_slice *slice = &d->batch->slices[i];
	struct ps_cell_target to = ps_parquet_target(r->file, d->parser, i);
	int64_t rows = d->batch->end - d->batch->first;

	slice->column = c->column;
	if (c->stream.get_next(&c->stream, &slice->batch) != 0)
		return fail_stream(&c->stream, err);
	if (!slice->batch.release || slice->batch.length != rows)
		return ps_fail(err,
		               "damaged: it has another number of rows than the footer's %" PRId64,
		               r->file->groups[r->group].rows);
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
	int status = 0;

	if (!d.batch)
		return ps_fail_memory(err);
	d.batch->count = count;
	d.batch->group_start = f->starts[r->group];
	d.batch->first = r->last ? r->last->end : 0;
	d.batch->end = PS_MIN(d.batch->first + r->batch_rows, f->groups[r->group].rows);
	if (ps_stream_is_remote(f->stream))
		status = ps_run_concurrently(fetch_column, &d, count, err);
	else
		ps_thread_pool_run(r->batch_rows * (int64_t)count > FEW_CELLS ? ps_process_pool()
		                                                              : NULL,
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
	return status;
}

void
ps_batch_reader_rewind(struct ps_batch_reader *r)
{
	r->at = 0;
	r->taken = r->all_taken = 0;
}

/* A group that is open is read on from where it stands, if the row comes later. */
static int
reach(struct ps_batch_reader *r, const struct ps_parser *p, int64_t row, struct ps_error *err)
{
	const struct ps_row_range *range = &r->ranges.items[r->at];
	bool is_open = r->batch && r->group == range->group && row >= r->batch->first &&
	               (r->streams || range->end <= r->last->end);
	int64_t end = decodes_at_once(r, p) ? range->end : row + 1;

	if (!is_open && open_group(r, p, range->group, err) < 0)
		return -1;
	while (!r->batch || r->batch->end <= row || r->last->end < end) {
		if ((!r->last || r->last->end < end) && next_batch(r, p, err) < 0)
			return -1;
		if (r->batch != r->last && r->batch->end <= row)
			drop_batch(r);
	}
	if (decodes_at_once(r, p))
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
