/* Writing one row of hashed features, with its label, after the last of some rows. */
#ifndef PS_DATA_FEATURE_ROW_BUILDER_H
#define PS_DATA_FEATURE_ROW_BUILDER_H

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/hash.h"
#include "data/feature/cell.h"

struct ps_row_builder {
	struct ps_parser *parser;
	struct ps_sparse *rows;
	size_t count; /* of its entries so far */
	double label;
	struct ps_row_meta meta;
};

#define PS_NEW_ROW(parser, rows) ((struct ps_row_builder){ parser, rows, 0, NAN, { .weight = 1 } })

/* ps_hash, in line: for a short text, the call would cost as much as the hash. */
static inline __attribute__((always_inline)) uint64_t
ps_hash_text(struct ps_str text, uint64_t seed)
{
	size_t size = ps_str_size(text);

	return size <= 16 ? XXH3_len_0to16_64b((const uint8_t *)text.text, size, XXH3_kSecret, seed)
	                  : ps_hash(text.text, size, seed);
}

/* Make room for so many more entries, and for those that a table's other columns may give. */
int ps_reserve_features(struct ps_row_builder *row, size_t more, struct ps_error *err);

static inline void
ps_add_feature(struct ps_row_builder *row, uint64_t key, float value, uint32_t field, uint32_t name)
{
	size_t at = row->rows->entries + row->count++;

	row->rows->keys[at] = key;
	row->rows->values[at] = value;
	row->rows->meta[at] = (struct ps_entry_meta){ field, name };
}

/* The name to give a feature that was hashed from this text: 0 unless names are wanted. */
static inline uint32_t
ps_keep_name(struct ps_row_builder *row, struct ps_str text)
{
	return row->rows->wants & PS_WANT_NAMES
	           ? ps_sparse_add_string(row->rows, text.text, ps_str_size(text))
	           : 0;
}

/* Add a feature of value 1 for each run of up to the schema's ngrams words. */
int ps_add_ngrams(struct ps_row_builder *row, struct ps_str text, uint64_t seed, uint32_t field,
                  struct ps_error *err);

/* Take a cell as the label, the weight or the id. */
int ps_read_info_cell(struct ps_row_builder *row, enum ps_kind kind, struct ps_str cell,
                      struct ps_error *err);

/* Append the row, with its entries sorted. */
int ps_finish_row(struct ps_row_builder *row, struct ps_error *err);

#endif
