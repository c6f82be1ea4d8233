/* Reading a table's first rows without taking them. */
#include "data/csv/file.h"

enum {
	BYTES_PER_ROW = 1024, /* it ends early if the rows are longer than this on average */
	MIN_ROWS = 16
};

struct ps_preview
ps_preview_open(struct ps_csv_file *file, struct ps_parser *p, uint32_t most)
{
	p->lines.hold = true;
	ps_lines_rewind(&p->lines);
	return (struct ps_preview){ .file = file, .p = p, .most = most };
}

/* Whether the rows so far would do, if a pipe pauses.  A new schema needs one below any header. */
static bool
has_enough(const struct ps_preview *v)
{
	return v->taken > 0 && (v->p->schema || v->p->lines.number > 1);
}

int
ps_preview_next(struct ps_preview *v, struct ps_error *err)
{
	struct ps_cells *cells = &v->file->cells;
	uint64_t bytes = (uint64_t)v->most * BYTES_PER_ROW;
	struct ps_error ignored;

	while (v->taken < v->most && v->p->lines.offset < PS_LONGEST_LINE_MIB << 20 &&
	       (v->taken < MIN_ROWS || v->p->lines.offset < bytes)) {
		int status = has_enough(v) ? ps_preview_wait(v->p, err) : 1;

		v->offset = v->p->lines.offset;
		if (status > 0)
			status = ps_cells_next(cells, v->p, &v->row, err);
		if (status <= 0)
			return status;
		if (v->offset < v->file->body)
			continue;
		if (ps_cells_split(cells, v->row, &ignored) < 0)
			cells->count = 0;
		else if (ps_cells_filled(cells, 0) == 0)
			continue;
		v->taken++;
		return 1;
	}
	return 0;
}
