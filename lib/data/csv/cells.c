/* Cutting delimited text into rows and cells, as RFC 4180 has it.  A quote counts only at the start
 * of a cell, may be escaped with a backslash where that alone makes sense of the row, and blanks
 * around a cell do not count. */
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "compute/simd.h"
#include "data/csv/file.h"
#include "data/lex/byte-mask.h"

#define LAST_BYTE (UINT64_C(1) << (PS_STRIDE - 1)) /* in a mask */

void
ps_cells_set_delimiter(struct ps_cells *c, char delimiter, const struct ps_parser *p)
{
	const struct ps_schema *schema = p->schema;
	const struct ps_file_votes none = { 0 };

	c->delimiter = delimiter;
	c->quoted = delimiter != '\1' && delimiter != PS_TWO_COLONS && !p->options->no_quotes;
	if (!schema)
		return;
	c->is_v1 = schema->is_v1;
	c->quoted &=
	    !schema->no_quotes &&
	    !ps_dialect_of(delimiter,
	                   &(schema->votes ? &schema->votes[p->split.input] : &none)->votes,
	                   &schema->dialect)
	         .has_plain_quotes;
}

void
ps_cells_free(struct ps_cells *c)
{
	free(c->items);
	ps_buffer_free(&c->joined);
	ps_buffer_free(&c->clean);
	ps_buffer_free(&c->unquoted);
}

static const char *
skip_padding(const char *at, const char *end, char delimiter)
{
	while (at < end && ps_is_blank(*at) && *at != delimiter)
		at++;
	return at;
}

static bool
starts_cell(const char *line, const char *at, char delimiter)
{
	while (at > line && ps_is_blank(at[-1]) && at[-1] != delimiter)
		at--;
	return at == line || at[-1] == delimiter;
}

/* Whether a backslash in a cell that starts at from escapes the quote. */
static bool
is_escaped(const char *from, const char *quote)
{
	const char *at = quote;

	while (at > from && at[-1] == '\\')
		at--;
	return (quote - at) % 2;
}

static struct ps_quoting
follow_quotes(struct ps_str line, char delimiter, bool inside, bool backslashes)
{
	struct ps_quoting q = { .inside = inside };

	for (struct ps_str rest = line; (rest.text = ps_find(rest, '"')); rest.text++) {
		const char *after = skip_padding(rest.text + 1, line.end, delimiter);
		bool escaped = q.inside && is_escaped(line.text, rest.text);

		q.has_escapes |= escaped;
		if (escaped && backslashes)
			continue;
		if (!q.inside) {
			q.inside = starts_cell(line.text, rest.text, delimiter);
			q.stray |= !q.inside;
		} else if (rest.text + 1 < line.end && rest.text[1] == '"') {
			rest.text++;
		} else {
			q.inside = false;
			q.stray |= after < line.end && *after != delimiter;
		}
	}
	return q;
}

/* Backslashes escape, as in Spark, only where the line then reads better; has_escapes says so. */
struct ps_quoting
ps_read_quotes(struct ps_str line, char delimiter, bool inside)
{
	struct ps_quoting plain = follow_quotes(line, delimiter, inside, false), escaped;

	if (plain.has_escapes && (plain.stray || plain.inside)) {
		escaped = follow_quotes(line, delimiter, inside, true);
		if (!escaped.stray && (plain.stray || !escaped.inside))
			return escaped;
	}
	plain.has_escapes = false;
	return plain;
}

/* Bit i says whether an odd number of quotes lie up to byte i, given that of the last stride. */
static inline uint64_t
find_quoted(uint64_t quotes, uint64_t last)
{
#pragma GCC unroll 6
	for (int shift = 1; shift < PS_STRIDE; shift *= 2)
		quotes ^= quotes << shift;
	return quotes ^ -(last >> 63);
}

/* The delimiters of a stride that has so many bytes of the line left, and the line's end. */
static inline uint64_t
find_ends(const char *at, size_t left, char delimiter)
{
	uint64_t within = ps_first_bytes(left);

	return (ps_match_bytes(at, delimiter, delimiter) & within) | (within + 1);
}

/* Whether each quote is the first or the last byte of a cell that has just those two.  Most rows
 * are so, and need no closer look. */
static bool
has_simple_quotes(struct ps_str line, char delimiter)
{
	uint64_t inside = 0, may_open = 1, must_end = 0, wrong = 0;

	for (const char *at = line.text; at <= line.end; at += PS_STRIDE) {
		size_t left = (size_t)(line.end - at);
		uint64_t quotes = ps_match_bytes(at, '"', '"') & ps_first_bytes(left), ends,
		         closing;

		inside = find_quoted(quotes, inside);
		ends = find_ends(at, left, delimiter) & ~inside;
		closing = quotes & ~inside;
		wrong |= (quotes & inside & ~(ends << 1 | may_open)) |
		         ((closing << 1 | must_end) & ~ends);
		may_open = ends >> 63;
		must_end = closing >> 63;
	}
	return !wrong && !(inside >> 63);
}

bool
ps_quotes_join_rows(const struct ps_cells *c, struct ps_str row, size_t width)
{
	size_t cells = 1;

	if (width < 2 || !ps_find(row, '\n'))
		return false;
	for (const char *at = row.text; at <= row.end; at++) {
		if (at < row.end && *at != '\n') {
			cells += *at == c->delimiter;
			continue;
		}
		if (cells != width && (at == row.text || at[-1] != '\n'))
			return false;
		cells = 1;
	}
	return true;
}

static int
join_lines(struct ps_cells *c, struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	struct ps_buffer *joined = &c->joined;
	int status = 1;

	ps_buffer_set(joined, row->text, ps_str_size(*row));
	while (c->is_open && joined->size <= PS_LONGEST_LINE_MIB << 20 && !joined->failed &&
	       (status = ps_lines_next(&p->lines, row, err)) > 0) {
		ps_put_u8(joined, '\n');
		ps_put(joined, row->text, ps_str_size(*row));
		c->is_open = ps_read_quotes(*row, c->delimiter, true).inside;
	}
	if (status < 0)
		return -1;
	if (!ps_put_space(joined, PS_LINE_PADDING) || joined->failed)
		return ps_fail_memory(err);
	joined->size -= PS_LINE_PADDING;
	memset(joined->data + joined->size, '\n', PS_LINE_PADDING);
	*row = (struct ps_str){ (char *)joined->data, (char *)joined->data + joined->size };
	return 1;
}

int
ps_cells_next(struct ps_cells *c, struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	int status = ps_lines_next(&p->lines, row, err);

	p->line = p->lines.number;
	c->is_open = status > 0 && c->quoted && ps_find(*row, '"') &&
	             !has_simple_quotes(*row, c->delimiter) &&
	             ps_read_quotes(*row, c->delimiter, false).inside;
	return c->is_open ? join_lines(c, p, row, err) : status;
}

static inline int
make_room(struct ps_cells *c, size_t more, struct ps_error *err)
{
	if (c->count > PS_MAX_COLUMNS)
		return ps_fail(err, "a row of more than %d columns", PS_MAX_COLUMNS);
	return PS_RESERVE(c->items, c->room, c->count + more) < 0 ? ps_fail_memory(err) : 0;
}

/* Add the cells that end in a stride, four at a time: writing too many costs less than a branch for
 * each. */
PS_KERNEL_INLINE void
add_cells(struct ps_cells *c, const char *at, uint64_t ends, const char **start)
{
	struct ps_str *item = c->items + c->count;
	const char *next = *start;

	if (!ends)
		return;
	c->count += (size_t)__builtin_popcountll(ends);
	*start = at + PS_STRIDE - __builtin_clzll(ends);
	while (ends) {
#pragma GCC unroll 4
		for (int i = 0; i < 4; i++, ends &= ends - 1) {
			const char *end = at + (unsigned)__builtin_ctzll(ends | LAST_BYTE);

			*item++ = (struct ps_str){ next, end };
			next = end + 1;
		}
	}
}

/* The row has no quotes that count, or simple ones. */
PS_KERNEL(split_by_masks,
          (struct ps_cells * c, struct ps_str row, bool has_quotes, int *status,
           struct ps_error *err),
          (c, row, has_quotes, status, err))
{
	const char *start = row.text;
	uint64_t inside = 0, padding = 0; /* blanks that may start or end a cell */

	for (const char *at = row.text; at <= row.end; at += PS_STRIDE) {
		size_t left = (size_t)(row.end - at);
		uint64_t within = ps_first_bytes(left), ends = find_ends(at, left, c->delimiter);
		uint64_t quotes = 0, edges;

		if ((*status = make_room(c, PS_STRIDE, err)) < 0)
			return;
		if (has_quotes) {
			quotes = ps_match_bytes(at, '"', '"') & within;
			inside = find_quoted(quotes, inside);
			ends &= ~inside;
		}
		edges = (ends | quotes) << 1 | (ends | quotes) >> 1 | 1 | LAST_BYTE;
		padding |= ps_match_bytes(at, ' ', '\t') & within & edges & ~ends;
		add_cells(c, at, ends, &start);
	}
	for (struct ps_str *item = c->items; has_quotes && item < c->items + c->count; item++) {
		bool is_quoted = *item->text == '"';

		*item = (struct ps_str){ item->text + is_quoted, item->end - is_quoted };
	}
	for (size_t i = 0; padding && i < c->count; i++)
		c->items[i] = ps_trim(c->items[i]);
}

/* Copy the cell that starts after a quote to *to.  Return what follows it, or NULL. */
static const char *
unquote(const char *at, const char *end, bool backslashes, char **to)
{
	for (; at < end; *(*to)++ = *at++)
		if (backslashes && *at == '\\' && at + 1 < end && (at[1] == '"' || at[1] == '\\'))
			at++;
		else if (*at == '"' && (++at == end || *at != '"'))
			return at;
	return NULL;
}

static int
split_quoted(struct ps_cells *c, struct ps_str row, struct ps_error *err)
{
	bool backslashes =
	    ps_find(row, '\\') && ps_read_quotes(row, c->delimiter, false).has_escapes;
	char *to;

	ps_buffer_clear(&c->unquoted);
	to = ps_put_space(&c->unquoted, ps_str_size(row) + PS_LINE_PADDING);
	for (const char *at = row.text; to && at <= row.end; at++) {
		struct ps_str rest = { skip_padding(at, row.end, c->delimiter), row.end }, cell;

		if (rest.text < rest.end && *rest.text == '"') {
			cell.text = to;
			at = unquote(rest.text + 1, row.end, backslashes, &to);
			cell.end = to;
			at = at ? skip_padding(at, row.end, c->delimiter) : NULL;
			if (!at || (at < row.end && *at != c->delimiter))
				return ps_fail(
				    err,
				    "column %zu: \"%s\": expected the closing quote at the "
				    "cell's end; " PS_QUOTES_ADVICE,
				    c->count + 1, ps_show(rest).text);
		} else {
			at = ps_find(rest, c->delimiter);
			cell = (struct ps_str){ rest.text, at = at ? at : row.end };
		}
		if (make_room(c, 1, err) < 0)
			return -1;
		c->items[c->count++] = ps_trim(cell);
	}
	if (!to)
		return ps_fail_memory(err);
	memset(to, '\n', PS_LINE_PADDING);
	return 0;
}

static int
split_at_colons(struct ps_cells *c, struct ps_str row, struct ps_error *err)
{
	for (const char *end = row.text; end; row.text = end ? end + 2 : NULL) {
		if (make_room(c, 1, err) < 0)
			return -1;
		end = ps_contains(row, "::");
		c->items[c->count++] = ps_trim((struct ps_str){ row.text, end ? end : row.end });
	}
	return 0;
}

/* Spaces also line columns up, so a run of them is one delimiter.  A quoted cell lies elsewhere
 * than in the row, and stays. */
static void
drop_gaps(struct ps_cells *c, struct ps_str row)
{
	size_t kept = 0;

	for (size_t i = 0; i < c->count; i++)
		if (c->items[i].text < c->items[i].end ||
		    (uintptr_t)c->items[i].text - (uintptr_t)row.text > ps_str_size(row))
			c->items[kept++] = c->items[i];
	c->count = PS_MAX(kept, 1);
}

/* Between spaces, drop_gaps needs quoted cells copied. */
static int
split(struct ps_cells *c, struct ps_str row, struct ps_error *err)
{
	bool has_quotes = c->quoted && ps_find(row, '"');
	int status = 0;

	if (c->delimiter == PS_TWO_COLONS)
		return split_at_colons(c, row, err);
	if (has_quotes && (c->delimiter == ' ' || !has_simple_quotes(row, c->delimiter)))
		return split_quoted(c, row, err);
	split_by_masks(c, row, has_quotes, &status, err);
	return status;
}

int
ps_cells_split(struct ps_cells *c, struct ps_str row, struct ps_error *err)
{
	c->count = 0;
	if ((!c->is_counting && ps_clean_line(&row, c->is_v1, &c->clean, err) < 0) ||
	    split(c, row, err) < 0)
		return -1;
	if (c->delimiter == ' ')
		drop_gaps(c, row);
	return make_room(c, 0, err);
}

size_t
ps_cells_filled(const struct ps_cells *c, size_t from)
{
	size_t filled = 0;

	for (size_t i = from; i < c->count; i++)
		filled += c->items[i].text < c->items[i].end;
	return filled;
}
