/* Rows in CSR form, with whole 64-bit keys: what parsers fill, and what blocks are built from. */
#ifndef PS_DATA_RECORD_SPARSE_H
#define PS_DATA_RECORD_SPARSE_H

#include "base/bytes.h"
#include "base/error.h"
#include "data/record/block.h"

enum ps_want {
	PS_WANT_NAMES = 1, /* keep the text behind hashed keys */
	PS_WANT_MATRIX = 2 /* keep dense rows so; else their non-zero cells become entries */
};

/* A word, an id or a name is an offset into the strings; 0 is the empty one. */
struct ps_row_meta {
	float weight;
	uint32_t word, id;
};

struct ps_entry_meta {
	uint32_t field, name;
};

/* Zero it to start.  Rows are laid out, and ordered within, as in a block. */
struct ps_sparse {
	unsigned wants; /* of enum ps_want; the owner's to set */
	bool failed;    /* memory ran out */
	size_t rows, entries;
	size_t row_room, entry_room;
	double *labels;
	struct ps_row_meta *row_meta;
	struct ps_origin *origins;
	uint32_t *starts;
	uint64_t *keys;
	float *values;
	struct ps_entry_meta *meta;
	size_t meta_count; /* later entries have none, so a format without any pays nothing */
	struct ps_buffer strings;
	struct ps_dense_shape shape;
	struct ps_buffer cells;
	struct ps_buffer sorting; /* scratch for ps_sparse_sort_row */
};

void ps_sparse_free(struct ps_sparse *s);

static inline void
ps_sparse_clear(struct ps_sparse *s)
{
	s->rows = s->entries = s->meta_count = s->strings.size = s->cells.size = 0;
	s->shape.width = 0;
}

static inline const char *
ps_sparse_string(const struct ps_sparse *s, uint32_t offset)
{
	return offset ? (const char *)s->strings.data + offset : "";
}

static inline struct ps_label
ps_sparse_label(const struct ps_sparse *s, size_t row)
{
	return (struct ps_label){ s->labels[row], ps_sparse_string(s, s->row_meta[row].word) };
}

static inline struct ps_entry_meta
ps_sparse_meta(const struct ps_sparse *s, size_t entry)
{
	return entry < s->meta_count ? s->meta[entry] : (struct ps_entry_meta){ 0 };
}

/* Make room for so many more. */
int ps_sparse_reserve(struct ps_sparse *s, size_t rows, size_t entries, struct ps_error *err);

/* Keep a copy of some text, and return its offset.  ps_sparse_check tells of a failure. */
uint32_t ps_sparse_add_string(struct ps_sparse *s, const char *text, size_t size);
int ps_sparse_check(struct ps_sparse *s, struct ps_error *err);

/* End a row whose entries have been written after the last row's.  Its origin is left unset. */
static inline void
ps_sparse_end_row(struct ps_sparse *s, double label, size_t entries)
{
	s->row_meta[s->rows] = (struct ps_row_meta){ .weight = 1 };
	s->labels[s->rows++] = label;
	s->entries += entries;
	s->starts[s->rows] = (uint32_t)s->entries;
}

/* Say that the metadata of the last row's entries has been written too. */
void ps_sparse_end_meta(struct ps_sparse *s);

/* Forget all but the first rows, which are sparse. */
void ps_sparse_truncate(struct ps_sparse *s, size_t rows);

/* Put the last row's entries in order of key, and add up the repeats. */
int ps_sparse_sort_row(struct ps_sparse *s, struct ps_error *err);

/* Append a dense row, whose origin is left unset. */
int ps_sparse_add_cells(struct ps_sparse *s, double label, struct ps_dense_shape shape,
                        const void *cells, struct ps_error *err);

int ps_sparse_copy_row(struct ps_sparse *s, const struct ps_sparse *from, size_t row,
                       struct ps_error *err);

/* The same for consecutive rows, of which there is at least one. */
int ps_sparse_copy_rows(struct ps_sparse *s, const struct ps_sparse *from, size_t first,
                        size_t count, struct ps_error *err);

/* Append one of a block's rows, given the block's keys.  Its origin is left unset. */
int ps_sparse_expand_row(struct ps_sparse *s, const struct ps_block *block, const uint64_t *keys,
                         uint32_t row, struct ps_error *err);

/* Append all of them. */
int ps_sparse_expand_block(struct ps_sparse *s, const struct ps_block *block, const uint64_t *keys,
                           struct ps_error *err);

#endif
