#include "data/partition.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "data/input/prefetch.h"
#include "data/input/row-sample.h"
#include "data/record/frames.h"
#include "io/output-dir.h"

enum {
	WAITING_ENTRIES = 1 << 24, /* over all parts */
	EARLY_ROWS = 32 * PS_LATE_BLOCK_ROWS
};

struct part {
	struct ps_output *out;
	uint64_t written; /* rows */
	char name[sizeof "part-4294967295.psr"];
};

struct work {
	struct ps_prefetcher *prefetcher;
	struct ps_output_dir *folder;
	struct ps_output *standard;
	struct part *parts;
	const char **names;
	uint32_t count;
	struct ps_partition_summary summary;
};

static void
count_label(struct ps_partition_summary *sum, struct ps_label label)
{
	size_t i = 0;

	if (isnan(label.number)) {
		++*(label.word[0] ? &sum->worded : &sum->unlabelled);
	} else {
		sum->least_label = PS_MIN(sum->least_label, label.number);
		sum->most_label = PS_MAX(sum->most_label, label.number);
	}
	if (sum->label_count > PS_COUNTED_LABELS || (isnan(label.number) && !label.word[0]))
		return;
	while (i < sum->label_count && sum->labels[i].number != label.number &&
	       (!label.word[0] || strncmp(sum->labels[i].word, label.word, PS_LABEL_SIZE - 1) != 0))
		i++;
	if (i == sum->label_count && sum->label_count++ < PS_COUNTED_LABELS) {
		sum->labels[i].number = label.number;
		PS_SET_TEXT(sum->labels[i].word, label.word);
	}
	if (i < PS_COUNTED_LABELS)
		sum->labels[i].rows++;
}

static int
write_block(struct work *w, const struct ps_batch *batch, struct ps_error *err)
{
	const struct ps_block *block = &batch->block;
	struct ps_partition_summary *sum = &w->summary;
	struct part *part = &w->parts[batch->output];

	if (ps_frames_write_block(part->out, part->written, batch->packed, err) < 0)
		return -1;
	for (uint32_t row = 0; row < block->rows; row++)
		count_label(sum, ps_block_label(block, row));
	sum->rows += block->rows;
	sum->entries += block->entries + (uint64_t)block->rows * block->shape.width;
	sum->bytes += batch->packed->bytes.size;
	part->written += block->rows;
	return 0;
}

/* Small blocks let a short stream be dealt evenly into lanes.  Large ones match a long stream's
 * batches, which are then used as they are stored. */
static uint32_t
block_rows(void *context, uint64_t pass, uint64_t row, uint64_t rows)
{
	(void)context;
	(void)pass;
	(void)rows;
	return row < EARLY_ROWS ? PS_BLOCK_ROWS : PS_LATE_BLOCK_ROWS;
}

static int
copy_rows(struct work *w, struct ps_inputs *inputs, const struct ps_partition_options *o,
          struct ps_error *err)
{
	const struct ps_prefetch_options options = {
		.part = o->part,
		.parts = o->parts,
		.passes = 1,
		.pool = ps_process_pool(),
		.wants = PS_WANT_MATRIX | (o->no_names ? 0 : PS_WANT_NAMES),
		.rebuilds = true,
		.outputs = w->count,
		.batch_rows = block_rows,
		.batch_entries = PS_MIN(PS_BLOCK_ENTRIES, WAITING_ENTRIES / w->count),
	};
	enum ps_prefetch_status status;
	const struct ps_batch *batch;

	if (ps_prefetch_open(&w->prefetcher, inputs, &options, err) < 0)
		return -1;
	while ((status = ps_prefetch_wait(w->prefetcher, &batch, err)) == PS_PREFETCH_BATCH &&
	       write_block(w, batch, err) == 0)
		ps_prefetch_release(w->prefetcher, batch);
	return status == PS_PREFETCH_PASS_END ? 0 : -1;
}

static int
open_parts(struct work *w, const char *folder, struct ps_error *err)
{
	w->parts = calloc(w->count, sizeof *w->parts);
	w->names = calloc(w->count, sizeof *w->names);
	if (!w->parts || !w->names)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < w->count; i++) {
		snprintf(w->parts[i].name, sizeof w->parts[i].name, "part-%05u.psr", i);
		w->names[i] = w->parts[i].name;
	}
	if ((folder ? ps_output_dir_open(&w->folder, folder, w->names, w->count, false, err)
	            : ps_output_open(&w->standard, "-", err)) < 0)
		return -1;
	for (uint32_t i = 0; i < w->count; i++)
		w->parts[i].out = folder ? ps_output_dir_file(w->folder, i) : w->standard;
	return 0;
}

/* Even a failure must leave a truncated stream: an empty file would pass for empty text. */
static int
write_headers(struct work *w, struct ps_inputs *inputs, struct ps_error *err)
{
	struct ps_row_sample sample = { 0 };
	int status = ps_inputs_sample(inputs, &sample, err), written = 0;
	struct ps_stream_header header = { .schema = ps_inputs_encoded_schema(inputs) };
	struct ps_error later, *to = status < 0 ? &later : err;

	/* A small input is profiled whole by whoever reads it. */
	if (status == 0 && !sample.is_small)
		header.profile = ps_buffer_bytes(&sample.profile);
	for (uint32_t i = 0; written == 0 && i < w->count; i++)
		written = ps_frames_write_header(w->parts[i].out, header, to);
	ps_row_sample_free(&sample);
	return written < 0 || (w->standard && ps_output_sync(w->standard, to) < 0) ? -1 : status;
}

static int
commit_parts(struct work *w, struct ps_error *err)
{
	for (struct part *part = w->parts; part < w->parts + w->count; part++)
		if (ps_frames_write_end(part->out, part->written, err) < 0)
			return -1;
	return w->folder ? ps_output_dir_commit(w->folder, err)
	                 : ps_output_commit(w->standard, err);
}

/* One part may be empty, but not all. */
static int
require_rows(struct ps_inputs *inputs, struct ps_error *err)
{
	bool is_empty = false;

	if (ps_inputs_scan(inputs, &(struct ps_scan_options){ .most = 1, .saw_all = &is_empty },
	                   err) < 0)
		return -1;
	return is_empty ? ps_fail(err, "%s: no rows", ps_inputs_name(inputs)) : 0;
}

static void
free_work(struct work *w)
{
	ps_prefetch_close(w->prefetcher);
	ps_output_dir_free(w->folder);
	ps_output_free(w->standard);
	free(w->parts);
	free(w->names);
}

int
ps_partition(struct ps_inputs *inputs, const struct ps_partition_options *options,
             struct ps_partition_summary *summary, struct ps_error *err)
{
	struct work w = { .count = options->folder ? options->files : 1,
		          .summary = { .least_label = INFINITY, .most_label = -INFINITY } };
	bool failed = open_parts(&w, options->folder, err) < 0 ||
	              write_headers(&w, inputs, err) < 0 || require_rows(inputs, err) < 0 ||
	              copy_rows(&w, inputs, options, err) < 0 || commit_parts(&w, err) < 0;

	*summary = w.summary;
	free_work(&w);
	return failed ? -1 : 0;
}
