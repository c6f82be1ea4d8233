/* One file of delimited text, and its layout as its first rows show it. */
#ifndef PS_DATA_CSV_FILE_H
#define PS_DATA_CSV_FILE_H

#include "data/csv/cells.h"
#include "data/feature/column-map.h"

/* In the order in which they win ties. */
#define PS_USUAL_DELIMITERS '\1', '\t', ';', ',', '|', PS_TWO_COLONS

enum {
	PS_MOST_TITLES = 32,
	PS_PREVIEW_ROWS = 256
};

/* A parser's state.  Zero it to start. */
struct ps_csv_file {
	struct ps_cells cells;
	struct ps_dialect dialect;
	bool is_blank;
	struct ps_buffer header;  /* its text */
	struct ps_column_map map; /* not matched if the file is blank */
	uint64_t body, body_line; /* the offset of the first row of data, and the lines before it */
	uint64_t titles;          /* of those lines, how many are above the header */
};

/* preview.c: reading the first rows, as often as need be, without taking them. */
struct ps_preview {
	struct ps_csv_file *file;
	struct ps_parser *p;
	uint32_t most, taken;
	uint64_t offset; /* of the present row */
	struct ps_str row;
};

struct ps_preview ps_preview_open(struct ps_csv_file *file, struct ps_parser *p, uint32_t most);

/* Return 1 with the cells of the next row from the body's start on that is not blank.  One that
 * cannot be split has none: it is refused in its turn. */
int ps_preview_next(struct ps_preview *v, struct ps_error *err);

/* header.c: the last step of ps_csv_sniff. */
int ps_csv_find_header(struct ps_csv_file *file, struct ps_parser *p, size_t width,
                       struct ps_error *err);

/* Files joined by cat have their header in the middle too. */
static inline bool
ps_csv_repeats_header(const struct ps_csv_file *file, struct ps_str row)
{
	return file->map.own.has_header && ps_str_size(row) == file->header.size &&
	       memcmp(row.text, file->header.data, file->header.size) == 0;
}

/* Whether the row that was last split starts as a row of totals would. */
bool ps_csv_names_totals(const struct ps_csv_file *file);

/* sniff.c: find the delimiter, the dialect and the header; without p->schema, that is guessed.
 * p->lines is at the start, and is left on hold. */
int ps_csv_sniff(struct ps_csv_file *file, struct ps_parser *p, struct ps_error *err);
void ps_csv_free(struct ps_csv_file *file);

enum ps_delimiter_fit {
	PS_FIT_NONE,
	PS_FIT_STRAY_QUOTES,
	PS_FIT_LACKS_LABEL,
	PS_FIT_EXACT,
	PS_FIT_CERTAIN /* the delimiter is that of training, or is no character of a cell */
};

/* How well the cells that a row was split into suit the schema, if any. */
enum ps_delimiter_fit ps_csv_fit(const struct ps_schema *schema, const struct ps_cells *cells,
                                 struct ps_str row);

/* start.c, infer-columns.c and single-row.c: as struct ps_text_format describes them. */
int ps_csv_start(struct ps_parser *p, struct ps_error *err);
int ps_csv_infer_columns(struct ps_schema *schema, bool is_given,
                         const struct ps_text_options *options, const struct ps_byte_sample *sample,
                         struct ps_error *err);
int ps_csv_parse_single(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows,
                        struct ps_error *err);

#endif
