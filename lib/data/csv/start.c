/* Finding where a row starts in the middle of delimited text, whose cells may hold line breaks. */
#include <inttypes.h>

#include "base/util.h"
#include "data/csv/file.h"
#include "data/lex/str.h"

enum {
	WINDOW = 64 << 10
};

/* One guess at whether the first line starts within quotes, followed through the lines after. */
struct guess {
	bool inside, odd;
	bool has_row;
	uint64_t row; /* where its first row starts */
};

static void
follow(struct guess *guess, struct ps_str line, char delimiter, uint64_t next)
{
	guess->inside = ps_ends_in_quotes(line, delimiter, guess->inside, &guess->odd);
	if (!guess->inside && !guess->has_row) {
		guess->has_row = true;
		guess->row = next;
	}
}

/* Sure, but it reads all that comes before. */
static int
count_from_body(struct ps_csv_file *sheet, struct ps_parser *p, uint64_t *offset,
                struct ps_error *err)
{
	struct ps_str row;
	int status = ps_lines_seek(&p->lines, sheet->body, UINT64_MAX, err) < 0 ? -1 : 1;

	while (status > 0 && p->lines.offset < *offset)
		status = ps_cells_next(&sheet->cells, p, &row, err);
	*offset = p->lines.offset;
	return PS_MIN(status, 0);
}

static bool
is_too_short(struct ps_csv_file *sheet, struct ps_str line)
{
	struct ps_error ignored;

	return ps_cells_split(&sheet->cells, line, &ignored) == 0 &&
	       sheet->cells.count < sheet->columns.count && ps_cells_filled(&sheet->cells, 0) > 0;
}

/* Move *offset on to the start of a row.  The first misplaced quote rules out one of two guesses.
 */
static int
find_row(struct ps_csv_file *sheet, struct ps_parser *p, uint64_t *offset, struct ps_error *err)
{
	struct ps_lines *lines = &p->lines;
	struct guess out = { .has_row = true }, in = { .inside = true };
	bool has_short_line = false;
	struct ps_str line;
	int status = ps_lines_seek(lines, *offset, *offset + WINDOW, err);

	out.row = lines->offset;
	while (status >= 0 && !in.odd && !(out.odd && in.has_row) &&
	       (status = ps_lines_next(lines, &line, err)) > 0) {
		has_short_line |= lines->number <= 2 && is_too_short(sheet, line);
		follow(&out, line, sheet->cells.delimiter, lines->offset);
		follow(&in, line, sheet->cells.delimiter, lines->offset);
	}
	if (status < 0)
		return -1;
	if (!p->is_sampling && !in.odd && (in.has_row ? !out.odd : out.odd || has_short_line))
		return count_from_body(sheet, p, offset, err);
	*offset = in.odd || !in.has_row ? out.row : in.row;
	return 0;
}

static int
move_to_row(struct ps_csv_file *sheet, struct ps_parser *p, uint64_t *offset, struct ps_error *err)
{
	if (*offset > sheet->body && *offset != UINT64_MAX && sheet->cells.quoted)
		return find_row(sheet, p, offset, err);
	*offset = PS_MAX(*offset, sheet->body);
	return 0;
}

int
ps_csv_seek(struct ps_csv_file *sheet, struct ps_parser *p, uint64_t start, uint64_t stop,
            struct ps_error *err)
{
	if (move_to_row(sheet, p, &start, err) < 0 || move_to_row(sheet, p, &stop, err) < 0)
		return -1;
	if (start > stop)
		return ps_fail(err,
		               "%s: byte %" PRIu64 ": misplaced quotes hide where the rows start; "
		               "convert the file in one piece with ps-partition",
		               ps_stream_name(p->lines.stream), stop);
	return ps_lines_seek(&p->lines, start, stop, err);
}
