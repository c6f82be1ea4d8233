/* Every value can become text, and be read as a cell of CSV is.  The usual ones take a shorter way
 * to the same features. */
#include "data/arrow/cells.h"

#include "base/util.h"
#include "data/feature/row-builder.h"

enum {
	WORD = sizeof(uint64_t)
};

#define EIGHT_DIGITS 1e8

static const char nothing[PS_LINE_PADDING];

/* Some consecutive values of one array. */
struct values {
	struct ps_arrow_reading reading;
	const struct ArrowArray *array; /* the batch, if they are lists */
	int64_t first;                  /* a place; or a row of the batch */
	size_t count;
	uint64_t valid; /* a bit for each */
};

static uint64_t
valid_bits(const struct ArrowArray *a, int64_t first, size_t count)
{
	unsigned __int128 bits = 0;

	if (a->n_buffers == 0 || !a->buffers[0] || a->null_count == 0)
		return a->n_buffers > 0 ? UINT64_MAX : 0;
	memcpy(&bits, (const char *)a->buffers[0] + first / 8, ((size_t)first % 8 + count + 7) / 8);
	return (uint64_t)(bits >> first % 8);
}

/* Go down through structs, any of which may be null. */
static void
find_leaf(struct values *v)
{
	for (uint32_t depth = v->reading.column->depth;;
	     v->array = v->array->children[0], depth--) {
		v->first += v->array->offset;
		v->valid &= valid_bits(v->array, v->first, v->count);
		if (depth == 0)
			break;
	}
}

/* Tiles take turns at so many arrays that the processor cannot tell what comes next. */
static inline __attribute__((always_inline)) void
prefetch_next(const struct values *v, int32_t width)
{
	ps_prefetch_array((const char *)v->array->buffers[1] +
	                      (v->first + (int64_t)v->count) * width,
	                  v->count * (size_t)width);
}

static void
get_numbers(const struct values *v, double *numbers)
{
	const struct ps_arrow_column *c = v->reading.column;
	const void *values = v->array->buffers[1];

	prefetch_next(v, c->width);
	if (c->type == PS_ARROW_FLOAT && c->width == sizeof *numbers)
		memcpy(numbers, (const double *)values + v->first, v->count * sizeof *numbers);
	else if (c->type == PS_ARROW_FLOAT && c->width == sizeof(float))
		for (size_t i = 0; i < v->count; i++)
			numbers[i] = ((const float *)values)[v->first + (int64_t)i];
	else if (c->type == PS_ARROW_SIGNED)
		for (size_t i = 0; i < v->count; i++) {
			numbers[i] = (double)ps_arrow_integer(values, v->first + (int64_t)i,
			                                      PS_ARROW_SIGNED, c->width);
			numbers[i] = fabs(numbers[i]) < PS_EXACT_DOUBLE_LIMIT ? numbers[i] : NAN;
		}
	else
		for (size_t i = 0; i < v->count; i++)
			numbers[i] = ps_arrow_number(c, v->array, v->first + (int64_t)i);
}

/* These that give typed cells return a bit for each value that they have left. */

static uint64_t
type_numbers(const struct values *v, const double *numbers, const struct ps_cell_target *to)
{
	const double offset = to->parser->schema->columns[to->binding->field].offset;
	struct ps_typed_cell *cell = to->typed;
	uint64_t left = 0, valid = v->valid;

	for (size_t i = 0, count = v->count, stride = to->stride; i < count;
	     i++, cell += stride, valid >>= 1) {
		cell->number = (float)(numbers[i] - offset);
		cell->type = valid & PS_CELL_NUMBER;
		left |= (uint64_t)!isfinite(cell->number) << i;
	}
	return left & v->valid;
}

/* A whole number's key is the hash of its digits. */
static uint64_t
type_whole_numbers(const struct values *v, const double *numbers, const struct ps_cell_target *to)
{
	const struct ps_binding b = *to->binding;
	char *room = to->text->digits;
	const double limit =
	    v->reading.column->type == PS_ARROW_FLOAT && v->reading.column->width < WORD
	        ? PS_EXACT_FLOAT_LIMIT
	        : EIGHT_DIGITS;
	uint64_t left = 0;

	for (uint64_t rest = v->valid; rest; rest &= rest - 1, room += WORD) {
		size_t i = (size_t)__builtin_ctzll(rest);
		struct ps_typed_cell *cell = &to->typed[i * to->stride];
		struct ps_str digits = { room, room };

		if (!(numbers[i] >= 0 && numbers[i] < limit) ||
		    numbers[i] != (uint32_t)numbers[i]) {
			left |=
			    (uint64_t)(b.kind == PS_CATEGORY || !(numbers[i] > floor(numbers[i])))
			    << i;
			continue;
		}
		digits.end += ps_write_digits(room, (uint32_t)numbers[i]);
		cell->key = ps_hash_text(digits, b.key);
		cell->type = b.kind == PS_CATEGORY ? PS_CELL_KEY : PS_CELL_NUMBER_AND_KEY;
		to->texts[i * to->stride] = digits;
	}
	return left;
}

static uint64_t
type_times(struct values *v, const struct ps_cell_target *to)
{
	struct ps_error ignored; /* it comes again with the text */
	struct ps_date date;
	uint64_t left = 0;

	prefetch_next(v, v->reading.column->width);
	for (uint64_t rest = v->valid; rest; rest &= rest - 1) {
		int i = __builtin_ctzll(rest);

		if (ps_arrow_date(&v->reading, v->array, v->first + i, &date, &ignored) < 0)
			left |= rest & -rest;
		else
			to->typed[(size_t)i * to->stride] =
			    (struct ps_typed_cell){ .type = PS_CELL_TIME,
				                    .time = ps_time_parts_of(&date) };
	}
	return left;
}

/* Plain strings are used where they lie, if a line's padding follows them there. */
static uint64_t
point_at_strings(const struct values *v, const struct ps_cell_target *to)
{
	const struct ArrowArray *a = v->array;
	const int32_t width = v->reading.column->width;
	const char *text = a->buffers[2];
	int64_t start = ps_arrow_integer(a->buffers[1], v->first, PS_ARROW_SIGNED, width);
	int64_t end =
	    ps_arrow_integer(a->buffers[1], v->first + (int64_t)v->count, PS_ARROW_SIGNED, width);

	if (end + PS_LINE_PADDING >
	        ps_arrow_integer(a->buffers[1], a->offset + a->length, PS_ARROW_SIGNED, width) ||
	    end - start > PS_LONGEST_LINE_MIB << 20 ||
	    !ps_is_ascii((struct ps_str){ text + start, text + end }))
		return v->valid;
	prefetch_next(v, width);
	ps_prefetch_array(text + end, (size_t)PS_MIN(end - start, 1024));
	for (size_t i = 0; i < v->count; i++, start = end) {
		end = ps_arrow_integer(a->buffers[1], v->first + (int64_t)i + 1, PS_ARROW_SIGNED,
		                       width);
		to->texts[i * to->stride] = ps_trim(
		    (struct ps_str){ text + start, text + (v->valid >> i & 1 ? end : start) });
		to->typed[i * to->stride].type = PS_CELL_TEXT;
	}
	return 0;
}

static uint64_t
copy_from_dictionary(const struct values *v, const struct ps_arrow_dictionary *d,
                     const struct ps_cell_target *to)
{
	const struct ps_arrow_column *c = v->reading.column;
	const uint64_t null = (uint64_t)v->array->dictionary->length;
	uint64_t indices[PS_TILE_ROWS], left = 0;

	prefetch_next(v, c->index_width);
	for (size_t i = 0; i < v->count; i++) {
		uint64_t index = (uint64_t)ps_arrow_integer(
		    v->array->buffers[1], v->first + (int64_t)i, c->index_type, c->index_width);

		left |= (uint64_t)(index >= null) << i;
		indices[i] = PS_MIN(index | ((v->valid >> i & 1) - 1), null);
	}
	for (size_t i = 0, count = v->count, stride = to->stride; i < count; i++) {
		uint64_t key = d->keys ? d->keys[indices[i]] : 0;

		to->typed[i * stride].key = key;
		to->typed[i * stride].type = d->keys ? (key != 0) * PS_CELL_KEY : PS_CELL_TEXT;
	}
	for (size_t i = 0; (!d->keys || to->wants_names) && i < v->count; i++)
		to->texts[i * to->stride] = d->texts[indices[i]];
	return left & v->valid;
}

/* Make clean text of what was appended from start on. */
static int
clean(const struct ps_cell_target *to, size_t start, struct ps_buffer *room, struct ps_error *err)
{
	struct ps_buffer *out = &to->text->others;
	struct ps_str text;

	if (out->failed || out->size == start)
		return 0;
	text = (struct ps_str){ (char *)out->data + start, (char *)out->data + out->size };
	if (ps_clean_line(&text, to->parser->schema->is_v1, room, err) < 0)
		return ps_fail(
		    err, "\"%s\": this is binary data, not UTF-8 text; leave it out with --ignore",
		    ps_show(text).text);
	if (text.text != (char *)out->data + start) {
		out->size = start;
		ps_put(out, text.text, ps_str_size(text));
	}
	return 0;
}

static int
write_texts(struct values *v, uint64_t left, const struct ps_cell_target *to, struct ps_error *err)
{
	const struct ps_arrow_column *c = v->reading.column;
	struct ps_buffer room = { 0 };
	size_t ends[PS_TILE_ROWS], start = 0;

	ps_buffer_clear(&to->text->others);
	for (uint64_t rest = left; rest; rest &= rest - 1) {
		int i = __builtin_ctzll(rest);
		size_t before = to->text->others.size;
		bool is_bad =
		    (c->is_list ? ps_arrow_put_list : ps_arrow_put_value)(
		        &v->reading, v->array, v->first + i, &to->text->others, err) < 0 ||
		    (c->type >= PS_ARROW_STRING && clean(to, before, &room, err) < 0);

		if (is_bad) {
			to->text->others.size = before;
			ps_put(&to->text->others, err->text, strlen(err->text));
		}
		to->typed[(size_t)i * to->stride].type = is_bad ? PS_CELL_BAD : PS_CELL_TEXT;
		ends[i] = to->text->others.size;
	}
	ps_buffer_free(&room);
	ps_put_line_padding(&to->text->others);
	if (to->text->others.failed)
		return ps_fail_memory(err);
	for (; left; left &= left - 1) {
		size_t i = (size_t)__builtin_ctzll(left);

		to->texts[i * to->stride] =
		    ps_trim((struct ps_str){ (char *)to->text->others.data + start,
		                             (char *)to->text->others.data + ends[i] });
		start = ends[i];
	}
	return 0;
}

static void
clear_cells(const struct values *v, const struct ps_cell_target *to)
{
	for (size_t i = 0; i < v->count; i++) {
		to->texts[i * to->stride] = (struct ps_str){ nothing, nothing };
		to->typed[i * to->stride].type = PS_CELL_TEXT;
	}
}

/* A short float stands for its fewest digits, which make another double than it does itself. */
static bool
takes_numbers(const struct ps_arrow_column *c, const struct ps_binding *b)
{
	if (b->kind == PS_CATEGORY)
		return c->type <= PS_ARROW_UNSIGNED && !b->has_dates;
	return b->kind == PS_NUMBER &&
	       !(b->has_offset && c->type == PS_ARROW_FLOAT && c->width < WORD);
}

static uint64_t
type_cells(struct values *v, const struct ps_arrow_slice *s, const struct ps_cell_target *to)
{
	const struct ps_arrow_column *c = &s->column;
	const struct ps_binding *b = c->index_width || c->is_list ? NULL : to->binding;
	double numbers[PS_TILE_ROWS] = { 0 };
	uint64_t left;

	if (s->dictionary)
		return copy_from_dictionary(v, s->dictionary, to);
	if (b && ps_arrow_kind(c) == PS_NUMBER && takes_numbers(c, b)) {
		get_numbers(v, numbers);
		left = type_numbers(v, numbers, to);
		return b->kind == PS_CATEGORY || b->has_categories
		           ? left | type_whole_numbers(v, numbers, to)
		           : left;
	}
	if (c->type == PS_ARROW_STRING && !c->index_width && !c->is_list &&
	    !point_at_strings(v, to) && v->valid)
		return 0;
	clear_cells(v, to);
	return b && b->kind == PS_TIME && ps_arrow_kind(c) == PS_TIME ? type_times(v, to)
	                                                              : v->valid;
}

int
ps_arrow_get_cells(const struct ps_arrow_slice *s, int64_t first, size_t count,
                   const struct ps_cell_target *to, struct ps_error *err)
{
	struct values v = {
		{ &s->column, to->runtime, { 0 } }, &s->batch, first, count, ps_first_bytes(count)
	};
	uint64_t left;

	if (!s->column.is_list)
		find_leaf(&v);
	left = type_cells(&v, s, to);
	return left ? write_texts(&v, left, to, err) : 0;
}
