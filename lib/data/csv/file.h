/* One file of delimited text, and its layout as its first rows show it. */
#ifndef PS_DATA_CSV_FILE_H
#define PS_DATA_CSV_FILE_H

#include <stdatomic.h>

#include "data/feature/table-row.h"

/* In the order in which they win ties. */
#define PS_USUAL_DELIMITERS '\1', '\t', ';', ',', '|', PS_TWO_COLONS

enum {
	PS_MAX_TITLES = 32,
	PS_PREVIEW_ROWS = 256
};

#define PS_QUOTES_ADVICE                                                                           \
	"if quotes are plain text here, give --no-quotes; for documents, --format text"

/* cells.c: cutting the text into rows and cells.  Zero it, and set the delimiter. */
struct ps_cells {
	char delimiter;
	bool quoted, is_v1;
	bool is_counting; /* only the number of cells matters, so they are not cleaned */
	bool is_open;     /* the last row ended within quotes, since the lines ran out */
	struct ps_str *items;
	size_t count, room;
	struct ps_buffer joined, clean, unquoted;
};

/* Whether quotes enclose cells follows from the delimiter, the options and the schema. */
void ps_cells_set_delimiter(struct ps_cells *c, char delimiter, const struct ps_parser *p);

void ps_cells_free(struct ps_cells *c);

/* Return 1 with a row, which may span lines, and set p->line; or 0 at the end. */
int ps_cells_next(struct ps_cells *c, struct ps_parser *p, struct ps_str *row,
                  struct ps_error *err);

/* Set the items, which are UTF-8. */
int ps_cells_split(struct ps_cells *c, struct ps_str row, struct ps_error *err);

/* How many cells from this one on are not empty. */
size_t ps_cells_filled(const struct ps_cells *c, size_t from);

struct ps_quoting {
	bool inside;      /* the line ends within quotes */
	bool stray;       /* it has a misplaced quote */
	bool has_escapes; /* a quote comes after a backslash */
};

/* Follow the quotes of a line, which may start inside some. */
struct ps_quoting ps_read_quotes(struct ps_str line, char delimiter, bool inside);

/* Whether quotes join lines of which each has so many cells, as a whole row would. */
bool ps_quotes_join_rows(const struct ps_cells *c, struct ps_str row, size_t width);

/* A parser's state.  Zero it to start. */
struct ps_csv_file {
	struct ps_cells cells;
	struct ps_dialect dialect;
	bool is_blank;
	struct ps_buffer header;  /* its text */
	struct ps_column_map map; /* not matched if the file is blank */
	uint64_t body, body_line; /* the offset of the first row of data, and the lines before it */
	uint64_t titles;          /* of those lines, how many are above the header */
	struct ps_csv_file *original; /* of a copy, or NULL */
	atomic_int copies;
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
 * cannot be split has none: the error is reported when the file is read in full. */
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

/* row-boundary.c and single-row.c: as struct ps_text_format describes them. */
int ps_csv_start(struct ps_parser *p, struct ps_error *err);

int ps_csv_parse_single(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows,
                        struct ps_error *err);

#endif
