#include "data/csv/preview.h"

enum {
	BYTES_PER_ROW = 1024, /* a sample ends early if its rows are longer than this on average */
	LEAST_ROWS = 16
};

struct ps_sample
ps_preview_open(struct ps_csv_file *sheet, struct ps_parser *p, uint32_t most)
{
	p->lines.hold = true;
	ps_lines_rewind(&p->lines);
	return (struct ps_sample){ .sheet = sheet, .p = p, .most = most };
}

/* Whether it could make do with the rows so far.  A new schema needs one below any header. */
static bool
has_least(const struct ps_sample *s)
{
	return s->taken > 0 && (s->p->schema || s->p->lines.number > 1);
}

int
ps_preview_next(struct ps_sample *s, struct ps_error *err)
{
	struct ps_cells *cells = &s->sheet->cells;
	uint64_t bytes = (uint64_t)s->most * BYTES_PER_ROW;
	struct ps_error ignored;

	while (s->taken < s->most && s->p->lines.offset < PS_LONGEST_LINE_MIB << 20 &&
	       (s->taken < LEAST_ROWS || s->p->lines.offset < bytes)) {
		int status = has_least(s) ? ps_preview_wait(&s->p->lines, s->p->options, err) : 1;

		s->offset = s->p->lines.offset;
		if (status > 0)
			status = ps_cells_next(cells, s->p, &s->row, err);
		if (status <= 0)
			return status;
		if (s->offset < s->sheet->body)
			continue;
		if (ps_cells_split(cells, s->row, &ignored) < 0)
			cells->count = 0;
		else if (ps_cells_filled(cells, 0) == 0)
			continue;
		s->taken++;
		return 1;
	}
	return 0;
}
