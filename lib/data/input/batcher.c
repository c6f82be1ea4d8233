#include "data/input/batcher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"

enum {
	MIN_CHUNK_ROWS = 256,
	MAX_CHUNK_CELLS = 1 << 18
};

static unsigned
wants(const struct ps_batcher *b, uint64_t pass)
{
	return b->options.wants | (pass == 0 ? b->options.wants_once : 0);
}

static uint64_t
pass_seed(const struct ps_batcher *b, uint64_t pass, uint64_t purpose)
{
	uint64_t draw[] = { b->options.seed, b->options.lane, pass };

	return ps_hash(draw, sizeof draw, purpose);
}

static size_t
batch_rows(const struct ps_batcher *b, uint64_t pass, uint64_t row, uint64_t rows)
{
	const struct ps_prefetch_options *o = &b->options;
	uint32_t size = o->batch_rows ? o->batch_rows(o->context, pass, row, rows) : PS_BLOCK_ROWS;

	return PS_MAX(size, 1);
}

/* Where in a pass the batches start.  A pipe's first pass is replayed even if that comes later. */
static uint64_t
start_row(const struct ps_batcher *b, uint64_t pass)
{
	return pass < b->options.start_pass ? UINT64_MAX : b->options.start_row;
}

struct ps_split_reader_options
ps_batcher_pass_options(const struct ps_batcher *b, uint64_t pass)
{
	const struct ps_prefetch_options *o = &b->options;

	return (struct ps_split_reader_options){ .part = o->part,
		                                 .parts = o->parts,
		                                 .keep = pass + 1 < o->passes,
		                                 .interleave = o->is_grouped,
		                                 .shuffle = o->shuffle && !o->is_grouped,
		                                 .seed = pass_seed(b, pass, 0) };
}

/* A wrong guess, as after a blank line, costs only some copying. */
static struct ps_chunk_options
chunk_for_batch(const struct ps_batcher *b, const struct ps_batcher_state *state, uint64_t rows_cut)
{
	const struct ps_prefetch_options *o = &b->options;
	struct ps_chunk_options chunk = { PS_BLOCK_ROWS, wants(b, state->pass),
		                          .is_scattered = o->shuffle || o->outputs > 1 };
	uint64_t at = rows_cut - state->missing_rows;
	uint64_t first = state->has_started ? state->row : start_row(b, state->pass), row = first;
	size_t size;

	chunk.expands = chunk.is_scattered || o->rebuilds;
	if (chunk.is_scattered)
		return chunk;
	while ((size = batch_rows(b, state->pass, row, state->rows + (row - first))) >=
	           MIN_CHUNK_ROWS &&
	       row < at)
		row += size;
	chunk.is_batch = row == at && size >= MIN_CHUNK_ROWS;
	chunk.rows = row > at         ? PS_MIN(row - at, PS_LATE_BLOCK_ROWS)
	             : chunk.is_batch ? size
	                              : MIN_CHUNK_ROWS;
	return chunk;
}

/* A cell may take two bytes of text and ten times that as an entry, so bytes alone are no bound. */
struct ps_chunk_options
ps_batcher_chunk_options(const struct ps_batcher *b, const struct ps_batcher_state *state,
                         uint64_t rows_cut)
{
	struct ps_chunk_options chunk = chunk_for_batch(b, state, rows_cut);
	size_t most = MAX_CHUNK_CELLS / PS_MAX(b->inputs->schema.fields, 1);

	chunk.is_batch &= chunk.rows <= most;
	chunk.rows = PS_MIN(chunk.rows, most);
	return chunk;
}

static int
start_pass(struct ps_batcher *b, uint64_t pass, struct ps_error *err)
{
	b->state.pass = pass;
	b->state.needs_input = !b->shuffle.has_spilled;
	b->outputs->row = 0;
	b->reader = (struct ps_chunk_reader){ .count_skipped = pass == b->options.start_pass };
	return ps_shuffle_start(&b->shuffle, pass_seed(b, pass, 1), wants(b, pass), err);
}

int
ps_batcher_start(struct ps_batcher *b, struct ps_inputs *inputs,
                 const struct ps_prefetch_options *options, struct ps_error *err)
{
	struct ps_prefetch_options *o = &b->options;
	uint64_t draw[] = { options->seed, options->lane };

	*o = *options;
	o->shuffle &= !inputs->is_followed;
	o->hashes &= inputs->is_pipe;
	o->outputs = PS_MAX(o->outputs, 1);
	b->inputs = b->shuffle.inputs = inputs;
	b->shuffle.spills = o->is_grouped;
	b->shuffle.spill_seed = ps_hash(draw, sizeof draw, 2);
	b->state.rows = o->start_rows;
	b->clock = o->start_clock;
	if (inputs->is_pipe && o->step_end_count > 0)
		b->step_end = o->step_ends;
	if (!(b->outputs = calloc(o->outputs, sizeof *b->outputs)))
		return ps_fail_memory(err);
	return start_pass(b, inputs->is_pipe && o->start_pass < o->passes ? 0 : o->start_pass, err);
}

/* Leave a row for each step that is to come before the end; the last takes all that are left. */
static struct ps_read_limit
limit_to_step_end(const struct ps_batcher *b, struct ps_read_limit limit)
{
	uint64_t rows = b->step_end->row - b->outputs->row;
	uint64_t later = b->options.batch_is_step ? b->step_end->clock - b->clock - 1 : 0;

	if (b->options.batch_is_step && later == 0)
		limit = (struct ps_read_limit){ rows, SIZE_MAX, 0 };
	else
		limit.rows = PS_MIN(limit.rows, rows - PS_MIN(rows, later));
	limit.rows = PS_MAX(limit.rows, 1);
	return limit;
}

static struct ps_read_limit
next_limit(const struct ps_batcher *b, uint64_t row)
{
	struct ps_read_limit limit = PS_BLOCK_LIMIT;

	if (!b->state.has_started) {
		limit.rows = PS_MIN(limit.rows, start_row(b, b->state.pass) - row);
		return limit;
	}
	limit.rows = batch_rows(b, b->state.pass, row, b->state.rows);
	limit.entries = b->options.batch_entries ? b->options.batch_entries : PS_BATCH_ENTRIES;
	return b->step_end ? limit_to_step_end(b, limit) : limit;
}

static int
open_batch(struct ps_batcher *b, struct ps_batcher_output *to, struct ps_error *err)
{
	if (!(to->open = ps_batch_new(b->inputs)))
		return ps_fail_memory(err);
	to->open->limit = next_limit(b, to->row);
	to->open->wants = wants(b, b->state.pass);
	to->open->is_hashed = b->options.hashes && b->state.pass == 0;
	to->open->batch = (struct ps_batch){ .output = (uint32_t)(to - b->outputs),
		                             .pass = b->state.pass,
		                             .row = to->row };
	return 0;
}

/* Row by row, so that the outputs are even and alike however the input is sorted.  Leave the turn
 * at the output whose batch is complete. */
static enum ps_read_status
deal_rows(struct ps_batcher *b, struct ps_error *err)
{
	for (;; b->turn = b->turn + 1 < b->options.outputs ? b->turn + 1 : 0) {
		struct ps_batcher_output *to = &b->outputs[b->turn];
		struct ps_read_limit one_more = { 0, SIZE_MAX, 0 };
		enum ps_read_status status;

		if (!to->open && open_batch(b, to, err) < 0)
			return PS_READ_FAILED;
		one_more.rows = to->open->spans.totals.rows + 1;
		status = ps_chunk_reader_read(&b->reader, &to->open->spans, one_more, err);
		for (uint32_t i = b->options.outputs; status == PS_READ_ENDED && i-- > 0;)
			if (b->outputs[i].open && b->outputs[i].open->spans.count > 0)
				b->turn = i;
		if (status != PS_READ_FULL ||
		    ps_limit_reached(to->open->spans.totals, to->open->limit))
			return status;
	}
}

static enum ps_read_status
add_rows(struct ps_batcher *b, struct ps_error *err)
{
	struct ps_batch_buffer *open;

	if (b->options.outputs > 1 && b->state.has_started)
		return deal_rows(b, err);
	if (!b->outputs->open && open_batch(b, b->outputs, err) < 0)
		return PS_READ_FAILED;
	open = b->outputs->open;
	if (b->options.shuffle)
		return ps_shuffle_read(&b->shuffle, &b->reader, &open->spans, open->limit, err);
	return ps_chunk_reader_read(&b->reader, &open->spans, open->limit, err);
}

/* The job had read so many rows, with this hash. */
static int
expect_rows(const struct ps_batcher *b, struct ps_batch_buffer *buffer, uint64_t row,
            const uint64_t *hash, struct ps_error *err)
{
	buffer->expected_hash = b->options.hashes ? hash : NULL;
	if (b->outputs->row >= row)
		return 0;
	return ps_fail(err, "%s: %" PRIu64 " rows, but the job had already read %" PRIu64,
	               b->inputs->name, b->outputs->row, row);
}

static int
end_replayed(struct ps_batcher *b, struct ps_batch_buffer *buffer, bool has_ended,
             struct ps_error *err)
{
	const struct ps_prefetch_options *o = &b->options;

	buffer->kind = PS_BATCH_REPLAYED;
	if (!buffer->is_hashed)
		ps_spans_release(&buffer->spans);
	if (b->state.pass < o->start_pass)
		return has_ended ? start_pass(b, o->start_pass, err) : 0;
	b->state.has_started = has_ended || b->outputs->row >= o->start_row;
	return b->state.has_started ? expect_rows(b, buffer, o->start_row, &o->start_hash, err) : 0;
}

static int
pass_step_end(struct ps_batcher *b, struct ps_batch_buffer *buffer, struct ps_error *err)
{
	const struct ps_step_end *end = buffer->batch.step_end = b->step_end;

	b->clock++;
	if (b->outputs->row < end->row && buffer->spans.count > 0)
		return 0;
	b->step_end = end + 1 < b->options.step_ends + b->options.step_end_count ? end + 1 : NULL;
	return expect_rows(b, buffer, end->row, &end->hash, err);
}

static double
fraction(const struct ps_batcher *b)
{
	if (b->inputs->is_pipe)
		return -1;
	return b->options.shuffle ? ps_shuffle_fraction(&b->shuffle)
	                          : ps_chunk_reader_fraction(&b->reader);
}

static int
end_batch(struct ps_batcher *b, struct ps_batch_buffer *buffer, struct ps_error *err)
{
	b->state.rows += buffer->spans.totals.rows;
	b->turn = (b->turn + 1) % b->options.outputs;
	buffer->batch.fraction = fraction(b);
	buffer->batch.caught_up = b->reader.caught_up && b->reader.left.count == 0 && !b->step_end;
	if (b->step_end && pass_step_end(b, buffer, err) < 0)
		return -1;
	if (buffer->spans.count > 0)
		return 0;
	buffer->kind = PS_BATCH_PASS_END;
	return start_pass(b, b->state.pass + 1, err);
}

static int
close_batch(struct ps_batcher *b, bool has_ended, struct ps_batch_buffer **out,
            struct ps_error *err)
{
	struct ps_batcher_output *to = &b->outputs[b->turn];

	to->row += to->open->spans.totals.rows;
	b->state.until_us = 0;
	if ((b->state.has_started ? end_batch(b, to->open, err)
	                          : end_replayed(b, to->open, has_ended, err)) < 0)
		return -1;
	*out = to->open;
	to->open = NULL;
	return 1;
}

int
ps_batcher_next(struct ps_batcher *b, struct ps_batch_buffer **out, struct ps_error *err)
{
	struct ps_batcher_state *state = &b->state;
	enum ps_read_status status = add_rows(b, err);
	int result = status == PS_READ_FAILED ? -1 : 0;

	state->needs_chunk = status == PS_READ_NEEDS_CHUNK;
	if (status > PS_READ_NEEDS_CHUNK)
		result = close_batch(b, status == PS_READ_ENDED, out, err);
	/* A batch's wait starts with its first row. */
	else if (result == 0 && b->inputs->is_followed && state->has_started && !b->step_end &&
	         !state->until_us && b->outputs->open->spans.count > 0)
		state->until_us = ps_now_us() + b->inputs->batch_us;
	state->row = b->outputs->row;
	state->missing_rows = b->reader.missing_rows;
	return result;
}

void
ps_batcher_free(struct ps_batcher *b)
{
	for (uint32_t i = 0; b->outputs && i < b->options.outputs; i++)
		ps_batch_free(b->outputs[i].open);
	free(b->outputs);
	ps_chunk_reader_drop(&b->reader);
	ps_shuffle_free(&b->shuffle);
}
