/* Rows in the form that training wants: the distinct keys once, and indices into them. */
#ifndef PS_DATA_RECORD_BLOCK_H
#define PS_DATA_RECORD_BLOCK_H

#include <stddef.h>
#include <stdint.h>

#define PS_BLOCK_ROWS 1024      /* in a stored block, unless its rows are very long, */
#define PS_LATE_BLOCK_ROWS 4096 /* or it comes late in a long stream */
#define PS_BLOCK_ENTRIES (1 << 20)
#define PS_NARROW_KEYS 65536U /* the most that 16-bit indices can tell apart */
#define PS_MAX_FIELDS 65536U
#define PS_WIDEST_MATRIX (1U << 24)

/* A list of strings.  Without offsets, all are empty. */
struct ps_strings {
	const uint32_t *offsets;
	const char *text;
};

/* The rows of a dense matrix.  Cell c of a row has the key c + 1. */
struct ps_dense_shape {
	uint32_t width;     /* 0: the rows are sparse */
	uint32_t cell_size; /* 1: an unsigned byte; 4: a float */
};

/* A view of borrowed arrays.  Row r has the entries from starts[r] to starts[r + 1], in strictly
 * ascending order of key (not of position), so equal rows are equal to the bit in any block.
 * Values are finite. */
struct ps_block {
	uint32_t rows, keys, entries;
	const uint64_t *positions;   /* [keys], strictly ascending; every one is used */
	const double *labels;        /* [rows]; finite, or NaN for a word or for no label */
	const uint32_t *starts;      /* [rows + 1] */
	const uint16_t *narrow;      /* [entries] if keys <= PS_NARROW_KEYS, else NULL */
	const uint32_t *wide;        /* [entries] otherwise, else NULL */
	const float *values;         /* [entries], or NULL exactly when all are 1 */
	const float *weights;        /* [rows], finite and not negative; or NULL for all 1 */
	const uint16_t *fields;      /* [entries], or NULL for all 0 */
	struct ps_strings words;     /* [rows]: the labels that are not numbers */
	struct ps_strings ids;       /* [rows] */
	struct ps_strings names;     /* [keys]: the text that was hashed */
	struct ps_dense_shape shape; /* a dense block has no keys and no entries */
	const void *cells;           /* [rows][shape.width] */
};

static inline uint32_t
ps_block_index(const struct ps_block *block, uint32_t entry)
{
	return block->wide ? block->wide[entry] : block->narrow[entry];
}

static inline float
ps_block_value(const struct ps_block *block, uint32_t entry)
{
	return block->values ? block->values[entry] : 1;
}

static inline float
ps_block_weight(const struct ps_block *block, uint32_t row)
{
	return block->weights ? block->weights[row] : 1;
}

static inline const char *
ps_string_at(struct ps_strings strings, size_t index)
{
	return strings.offsets ? strings.text + strings.offsets[index] : "";
}

static inline size_t
ps_shape_bytes(struct ps_dense_shape shape)
{
	return (size_t)shape.width * shape.cell_size;
}

/* A number; or else a word; or, if that is empty too, no label. */
struct ps_label {
	double number;
	const char *word;
};

static inline struct ps_label
ps_block_label(const struct ps_block *block, uint32_t row)
{
	return (struct ps_label){ block->labels[row], ps_string_at(block->words, row) };
}

/* As an origin's row: the file has no lines, so `line` counts rows from its start. */
#define PS_NUMBERED_ROW UINT32_MAX

/* Where a row came from, for the messages of ps_inputs_fail_at. */
struct ps_origin {
	uint32_t input;
	uint32_t row;  /* records: in its block, from 1; text: 0 */
	uint64_t byte; /* records: the block's; text: where reading began */
	uint64_t line; /* text: counted from there, from 1 */
};

#endif
