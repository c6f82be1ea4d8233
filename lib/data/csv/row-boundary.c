/* Moving to a split's first row, which is hard to find, since cells may hold line breaks. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "data/csv/file.h"

enum {
	LOOK_AHEAD = 64 << 10
};

/* One guess at whether the first line starts within quotes, followed through the lines after. */
struct guess {
	bool inside, stray;
	bool has_row;
	uint64_t row; /* where its first row starts */
};

static void
follow(struct guess *guess, struct ps_str line, char delimiter, uint64_t next)
{
	struct ps_quoting quoting = ps_read_quotes(line, delimiter, guess->inside);

	guess->inside = quoting.inside;
	guess->stray |= quoting.stray;
	if (!guess->inside && !guess->has_row) {
		guess->has_row = true;
		guess->row = next;
	}
}

/* Exact, but it reads all that comes before. */
static int
count_from_body(struct ps_csv_file *file, struct ps_parser *p, uint64_t *offset,
                struct ps_error *err)
{
	struct ps_str row;
	int status = ps_lines_seek(&p->lines, file->body, UINT64_MAX, err) < 0 ? -1 : 1;

	while (status > 0 && p->lines.offset < *offset)
		status = ps_cells_next(&file->cells, p, &row, err);
	*offset = p->lines.offset;
	return PS_MIN(status, 0);
}

static bool
is_too_short(struct ps_csv_file *file, struct ps_str line)
{
	struct ps_error ignored;

	return ps_cells_split(&file->cells, line, &ignored) == 0 &&
	       file->cells.count < file->map.own.count && ps_cells_filled(&file->cells, 0) > 0;
}

/* Move *offset on to the start of a row.  The first misplaced quote rules out one guess. */
static int
find_row(struct ps_csv_file *file, struct ps_parser *p, uint64_t *offset, struct ps_error *err)
{
	struct ps_lines *lines = &p->lines;
	struct guess out = { .has_row = true }, in = { .inside = true };
	bool has_short_line = false;
	struct ps_str line;
	int status = ps_lines_seek(lines, *offset, *offset + LOOK_AHEAD, err);

	out.row = lines->offset;
	while (status >= 0 && !in.stray && !(out.stray && in.has_row) &&
	       (status = ps_lines_next(lines, &line, err)) > 0) {
		has_short_line |= lines->number <= 2 && is_too_short(file, line);
		follow(&out, line, file->cells.delimiter, lines->offset);
		follow(&in, line, file->cells.delimiter, lines->offset);
		if (lines->number >= 2)
			ps_lines_skip_without(lines, '"');
	}
	if (status < 0)
		return -1;
	if (!p->is_sampling && !in.stray && (in.has_row ? !out.stray : out.stray || has_short_line))
		return count_from_body(file, p, offset, err);
	*offset = in.stray || !in.has_row ? out.row : in.row;
	return 0;
}

static int
move_to_row(struct ps_csv_file *file, struct ps_parser *p, uint64_t *offset, struct ps_error *err)
{
	if (*offset > file->body && *offset != UINT64_MAX && file->cells.quoted)
		return find_row(file, p, offset, err);
	*offset = PS_MAX(*offset, file->body);
	return 0;
}

/* Splits that meet agree on the place: a row's start, unless the first then ends within quotes. */
static int
seek_split(struct ps_csv_file *file, struct ps_parser *p, struct ps_error *err)
{
	uint64_t start = p->split.start, stop = p->split.stop;

	if (move_to_row(file, p, &start, err) < 0 || move_to_row(file, p, &stop, err) < 0)
		return -1;
	if (start > stop)
		return ps_fail(err,
		               "%s: byte %" PRIu64 ": misplaced quotes hide where the rows start; "
		               "convert the file in one piece with ps-partition",
		               ps_stream_name(p->lines.stream), stop);
	return ps_lines_seek(&p->lines, start, stop, err);
}

static int
open_file(struct ps_parser *p, struct ps_error *err)
{
	struct ps_csv_file *file = p->state = calloc(1, sizeof *file);

	if (!file)
		return ps_fail_memory(err);
	if (ps_csv_sniff(file, p, err) < 0)
		return -1;
	ps_lines_rewind(&p->lines);
	p->lines.hold = false;
	p->dialect = file->dialect;
	return !file->is_blank && ps_match_columns(&file->map, p, err) < 0
	           ? ps_fail_at(err, "%s", ps_lines_name(&p->lines))
	           : 0;
}

int
ps_csv_start(struct ps_parser *p, struct ps_error *err)
{
	struct ps_csv_file *file;
	struct ps_str title;
	int status = 1;

	if (!p->state && open_file(p, err) < 0)
		return -1;
	file = p->state;
	if (p->split.start > 0 || p->split.stop != UINT64_MAX)
		return seek_split(file, p, err);
	while (status > 0 && p->lines.number < file->body_line)
		status = ps_lines_next(&p->lines, &title, err);
	return PS_MIN(status, 0);
}
