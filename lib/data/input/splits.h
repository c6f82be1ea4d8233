/* Dealing files into parts, by a rule of the files and the number of parts alone. */
#ifndef PS_DATA_INPUT_SPLITS_H
#define PS_DATA_INPUT_SPLITS_H

#include "data/input/scanner.h"
#include "io/source.h"

/* Zero it to start; the caller frees items. */
struct ps_splits {
	struct ps_split *items;
	size_t count, room;
};

/* Unless may_cut is set, no file is read from its middle. */
int ps_splits_assign(struct ps_splits *pieces, const struct ps_files *files, bool may_cut,
                     uint32_t part, uint32_t parts, struct ps_error *err);

/* The same, but each part gets pieces from all over the files. */
int ps_splits_interleave(struct ps_splits *pieces, const struct ps_files *files, bool may_cut,
                         uint32_t part, uint32_t parts, struct ps_error *err);

/* Cut the pieces of plain files short, and put all in an order that depends on the seed. */
int ps_splits_shuffle(struct ps_splits *pieces, const struct ps_files *files, bool may_cut,
                      uint64_t seed, struct ps_error *err);

/* The bytes that it takes in its file. */
uint64_t ps_split_size(const struct ps_split *piece, const struct ps_files *files);

#endif
