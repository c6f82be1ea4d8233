/* How one file of delimited text is laid out, as its first rows show. */
#ifndef PS_DATA_CSV_FILE_H
#define PS_DATA_CSV_FILE_H

#include "data/csv/cells.h"
#include "data/feature/cell.h"

/* In the order in which they win ties. */
#define PS_USUAL_DELIMITERS '\1', '\t', ';', ',', '|', PS_TWO_COLONS

/* Zero it to start. */
struct ps_csv_file {
	struct ps_cells cells;
	struct ps_dialect dialect;
	bool has_header, is_blank;
	struct ps_buffer header;  /* its text */
	struct ps_schema columns; /* in the file's order, of no kind yet */
	uint64_t body, body_line; /* the offset of the first row of data, and the lines before it */
	uint64_t titles;          /* of those lines, how many are above the header */
};

/* Files joined by cat have their header in the middle too. */
static inline bool
ps_csv_repeats_header(const struct ps_csv_file *sheet, struct ps_str row)
{
	return sheet->has_header && ps_str_size(row) == sheet->header.size &&
	       memcmp(row.text, sheet->header.data, sheet->header.size) == 0;
}

/* Whether the row that was last split is headed as a row of totals would be. */
bool ps_csv_names_totals(const struct ps_csv_file *sheet);

/* p->lines is at the start, and is left on hold.  Without p->schema the header is guessed. */
int ps_csv_sniff(struct ps_csv_file *sheet, struct ps_parser *p, struct ps_error *err);

enum ps_delimiter_fit {
	PS_MISFIT,
	PS_STRAY_QUOTES,
	PS_LACKS_LABEL,
	PS_EXACT,
	PS_CERTAIN /* the delimiter is that of training, or is no character of a cell */
};

/* How well rows of so many cells, with this delimiter between, suit the schema, if any. */
enum ps_delimiter_fit ps_csv_fit(const struct ps_schema *schema, char delimiter, size_t cells,
                                 bool has_stray_quotes);

/* header.c: the last step of a survey. */
int ps_csv_find_header(struct ps_csv_file *sheet, struct ps_parser *p, size_t width,
                       struct ps_error *err);

/* Where a column of a schema, which has this label and so many numbered columns, stands in a file
 * of this width that names none; or -1. */
int64_t ps_column_place(const struct ps_column *column, const struct ps_column *label,
                        size_t numbered, size_t width);

/* Move the lines to the rows that start from start to before stop.  Stretches that meet agree on
 * the place, which is the start of a row unless the earlier one then ends within quotes. */
int ps_csv_seek(struct ps_csv_file *sheet, struct ps_parser *p, uint64_t start, uint64_t stop,
                struct ps_error *err);

void ps_csv_free(struct ps_csv_file *sheet);

#endif
