#include "data/input/chunk.h"

#include "base/hash.h"
#include "base/util.h"
#include "data/record/localize.h"
#include "data/record/slice.h"

static void
destroy_chunk(void *item)
{
	struct ps_chunk *c = item;

	ps_sparse_free(&c->rows);
	ps_buffer_free(&c->packed.bytes);
	ps_buffer_free(&c->origins);
	ps_buffer_free(&c->string_ends);
	ps_buffer_free(&c->schema);
}

static void
destroy_text(void *item)
{
	ps_parser_free(&((struct ps_chunk_text *)item)->parser);
}

static void
destroy_scratch(void *item)
{
	struct ps_scratch *s = item;

	ps_sparse_free(&s->rows);
	ps_buffer_free(&s->part.bytes);
	ps_buffer_free(&s->concatenated.bytes);
	ps_buffer_free(&s->bytes);
}

static void
start_rows(struct ps_sparse *rows, unsigned wants)
{
	ps_sparse_clear(rows);
	rows->wants = wants;
	rows->failed = false;
}

struct ps_scratch *
ps_scratch_take(struct ps_inputs *inputs, unsigned wants)
{
	struct ps_scratch *s = ps_free_list_take(&inputs->scratches, sizeof *s, destroy_scratch);

	if (s)
		start_rows(&s->rows, wants);
	return s;
}

struct ps_chunk *
ps_chunk_new(struct ps_inputs *inputs, struct ps_chunk_options options)
{
	struct ps_chunk *c = ps_free_list_take(&inputs->chunks, sizeof *c, destroy_chunk);

	if (!c)
		return NULL;
	memset(&c->options, 0,
	       offsetof(struct ps_chunk, error) - offsetof(struct ps_chunk, options));
	c->inputs = inputs;
	c->options = options;
	start_rows(&c->rows, options.wants);
	ps_buffer_clear(&c->string_ends);
	ps_buffer_clear(&c->schema);
	return c;
}

static void
drop_text(struct ps_chunk *c)
{
	if (!c->text)
		return;
	ps_parser_reset(&c->text->parser);
	ps_free_list_give(&c->inputs->texts, &c->text->item);
	c->text = NULL;
}

void
ps_chunk_free(struct ps_chunk *c)
{
	drop_text(c);
	ps_stream_close(c->frame.stream);
	ps_buffer_free(&c->bad_rows);
	ps_free_list_give(&c->inputs->chunks, &c->item);
}

int
ps_chunk_copy_parser(struct ps_chunk *c, const struct ps_parser *p)
{
	struct ps_parser *copy;

	if (!(c->text = ps_free_list_take(&c->inputs->texts, sizeof *c->text, destroy_text)))
		return ps_fail_memory(&c->error);
	copy = &c->text->parser;
	copy->schema = p->schema;
	copy->options = p->options;
	copy->format = p->format;
	copy->split = p->split;
	copy->dialect = p->dialect;
	copy->is_sampling = p->is_sampling;
	copy->is_lost = false;
	if (p->state && !(copy->state = p->format->copy_state(p->state))) {
		drop_text(c);
		return ps_fail_memory(&c->error);
	}
	return 0;
}

const uint64_t *
ps_block_keys(const struct ps_block *block, struct ps_buffer *scratch)
{
	uint64_t *keys;

	ps_buffer_clear(scratch);
	keys = ps_put_space(scratch, block->keys * sizeof *keys);
	for (uint32_t i = 0; keys && i < block->keys; i++)
		keys[i] = ps_key(block->positions[i]);
	return keys;
}

static bool
takes_next_row(struct ps_chunk *c)
{
	uint64_t seen = c->seen++;

	return c->split.turns == 1 || seen / PS_TURN_ROWS % c->split.turns == c->split.turn;
}

static size_t
string_size(const struct ps_sparse *rows, uint32_t string)
{
	return string ? strlen(ps_sparse_string(rows, string)) + 1 : 0;
}

/* A row that is copied leaves behind the names of its repeated keys. */
static void
note_strings(struct ps_chunk *c, const struct ps_sparse *rows, size_t row)
{
	size_t end = rows->strings.size - (rows->strings.size > 0);

	if (c->options.is_scattered && end > 0) {
		end = row ? ((const uint32_t *)c->string_ends.data)[row - 1] : 0;
		end += string_size(rows, rows->row_meta[row].word) +
		       string_size(rows, rows->row_meta[row].id);
		for (size_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
			end += string_size(rows, ps_sparse_meta(rows, i).name);
	}
	ps_put_u32(&c->string_ends, (uint32_t)end);
}

static int
check_notes(struct ps_chunk *c)
{
	return c->string_ends.failed || c->bad_rows.failed ? ps_fail_memory(&c->error) : 0;
}

static void
drop_empty_notes(struct ps_chunk *c)
{
	if (c->count > 0 && c->string_ends.size > 0 &&
	    ((const uint32_t *)c->string_ends.data)[c->count - 1] == 0)
		c->string_ends.size = 0;
}

int
ps_chunk_count_rows(struct ps_chunk *c, struct ps_error *err)
{
	for (size_t row = 0; row < c->rows.rows && !c->string_ends.failed; row++)
		note_strings(c, &c->rows, row);
	c->unreleased = c->count = c->rows.rows;
	c->has_rows = true;
	if (c->string_ends.failed)
		return ps_fail_memory(err);
	drop_empty_notes(c);
	return 0;
}

/* Whether it may be skipped depends on the chunks before, so the chunk reader decides. */
static int
note_bad_row(struct ps_chunk *c, const struct ps_parser *p, const struct ps_bad_row *bad)
{
	ps_put(&c->bad_rows, bad, sizeof *bad);
	if (check_notes(c) < 0)
		return -1;
	return p->is_sampling || c->bad_rows.size / sizeof *bad <= p->options->most_bad;
}

int
ps_chunk_parse_row(struct ps_chunk *c, struct ps_parser *p, struct ps_sparse *rows)
{
	const struct ps_text_format *format = p->format;
	size_t strings = rows->strings.size;
	struct ps_bad_row bad;
	struct ps_str text;
	int status;

	if (format->next && !c->rows_are_lines) {
		status = format->next(p, &text, &c->error);
	} else {
		status = ps_lines_next(&p->lines, &text, &c->error);
		p->line = p->lines.number;
	}
	if (status <= 0 || !takes_next_row(c))
		return status;
	bad.rows_before = rows->rows;
	bad.origin = ps_parser_origin(p);
	if (format->parse(p, text, rows, &bad.error) < 0) {
		ps_sparse_truncate(rows, bad.rows_before);
		rows->strings.size =
		    strings; /* or its names would count toward the next row's batch */
		if (!rows->failed && !p->is_lost)
			return note_bad_row(c, p, &bad);
		c->error = bad.error;
		return ps_inputs_fail_at(c->inputs, &bad.origin, &c->error);
	}
	if (rows->rows > bad.rows_before) {
		rows->origins[bad.rows_before] = bad.origin;
		note_strings(c, rows, bad.rows_before);
	}
	return check_notes(c) < 0 ? -1 : 1;
}

/* If this fails, so will the batch that is built of the rows. */
static bool
make_block(struct ps_chunk *c, const struct ps_sparse *rows, struct ps_buffer *scratch)
{
	struct ps_error ignored;

	ps_buffer_set(&c->origins, rows->origins, rows->rows * sizeof *rows->origins);
	return !c->origins.failed && ps_localize_block(&c->packed, rows, scratch, &ignored) == 0;
}

/* A block has only the first name of each key, so a part of it cannot stand for its rows. */
static bool
keeps_names(const struct ps_chunk *c)
{
	const struct ps_text_format *format = c->inputs->schema.format;

	return c->options.wants & PS_WANT_NAMES && format && format->family != PS_FAMILY_INDEX;
}

/* Where the chunk is a batch, as most are, its rows never leave this thread's scratch. */
static int
parse_text(struct ps_chunk *c, struct ps_scratch *scratch)
{
	struct ps_sparse *rows = c->text && !keeps_names(c) ? &scratch->rows : &c->rows;
	int status = c->text != NULL;

	while (status > 0)
		status = ps_chunk_parse_row(c, &c->text->parser, rows);
	c->count = rows->failed ? 0 : PS_MIN(rows->rows, c->string_ends.size / sizeof(uint32_t));
	c->has_block = c->options.is_batch && c->count == c->options.rows &&
	               make_block(c, rows, &scratch->bytes);
	c->has_rows = !c->has_block || keeps_names(c);
	if (c->has_rows && rows != &c->rows)
		ps_swap_rows(&c->rows, rows);
	return status;
}

static int
expand_rows(struct ps_chunk *c, const struct ps_adapter *adapter, const uint64_t *keys)
{
	struct ps_sparse *rows = &c->rows;

	for (uint32_t row = 0; row < c->packed.block.rows; row++) {
		struct ps_origin origin = { c->split.input, row + 1, c->frame.offset, 0 };

		if (!takes_next_row(c))
			continue;
		if (ps_sparse_expand_row(rows, &c->packed.block, keys, row, &c->error) < 0)
			return -1;
		rows->origins[c->count] = origin;
		if (adapter->is_needed && ps_adapt_row(adapter, rows, &c->error) < 0)
			return ps_inputs_fail_at(c->inputs, &origin, &c->error);
		note_strings(c, rows, c->count);
		if (check_notes(c) < 0)
			return -1;
		c->count++;
	}
	return 0;
}

static int
expand_block(struct ps_chunk *c, struct ps_buffer *scratch)
{
	struct ps_adapter adapter = { .wanted = &c->inputs->schema, .options = &c->inputs->text };
	const uint64_t *keys = ps_block_keys(&c->packed.block, scratch);
	int status = keys ? 0 : ps_fail_memory(&c->error);

	c->has_rows = true;
	if (status == 0 && c->schema.size > 0)
		status = ps_adapter_start(&adapter, ps_buffer_bytes(&c->schema), &c->error);
	if (status == 0)
		status = expand_rows(c, &adapter, keys);
	c->has_block &= status == 0;
	ps_adapter_free(&adapter);
	return status;
}

/* Whether batches are made from the block itself more quickly than from its rows. */
static bool
block_suffices(const struct ps_chunk *c)
{
	const struct ps_block *block = &c->packed.block;

	if (block->names.offsets && c->options.wants & PS_WANT_NAMES)
		return false;
	return block->cells || ps_can_slice(block, c->options.wants) ||
	       (c->options.is_batch && block->rows == c->options.rows);
}

static int
decode_stored(struct ps_chunk *c, struct ps_scratch *scratch)
{
	const char *name = ps_path_name(c->inputs->files.items[c->split.input].path);

	if (ps_block_frame_decode(&c->frame, name, &c->packed, &scratch->bytes, &c->error) < 0)
		return -1;
	c->has_block = !c->options.expands && c->split.turns == 1 && c->schema.size == 0 &&
	               (!c->packed.block.cells || c->options.wants & PS_WANT_MATRIX);
	if (!c->has_block || !block_suffices(c))
		return expand_block(c, &scratch->bytes);
	c->count = c->packed.block.rows;
	return 0;
}

/* A block that is only expanded is read into scratch, since a shuffle holds many chunks. */
static int
parse_stored(struct ps_chunk *c, struct ps_scratch *scratch)
{
	bool borrows = c->options.expands && c->frame.stream;
	int status;

	if (borrows)
		ps_swap_blocks(&c->packed, &scratch->part);
	status = decode_stored(c, scratch);
	if (borrows)
		ps_swap_blocks(&c->packed, &scratch->part);
	return status;
}

void
ps_chunk_parse(struct ps_chunk *c)
{
	struct ps_scratch *scratch = ps_scratch_take(c->inputs, c->options.wants);

	if ((!scratch       ? ps_fail_memory(&c->error)
	     : c->is_stored ? parse_stored(c, scratch)
	                    : parse_text(c, scratch)) < 0)
		c->after = PS_READ_FAILED;
	if (scratch)
		ps_free_list_give(&c->inputs->scratches, &scratch->item);
	drop_text(c);
	drop_empty_notes(c);
}
