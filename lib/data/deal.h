/* Dealing files into parts, by a rule of the files and the number of parts alone. */
#ifndef PS_DATA_DEAL_H
#define PS_DATA_DEAL_H

#include "data/scanner.h"
#include "io/source.h"

/* Zero it to start; the caller frees items. */
struct ps_pieces {
	struct ps_piece *items;
	size_t count, room;
};

/* Unless may_cut is set, no file is read from its middle. */
int ps_deal(struct ps_pieces *pieces, const struct ps_files *files, bool may_cut, uint32_t part,
            uint32_t parts, struct ps_error *err);

/* The same, but each part gets pieces from all over the files. */
int ps_deal_interleaved(struct ps_pieces *pieces, const struct ps_files *files, bool may_cut,
                        uint32_t part, uint32_t parts, struct ps_error *err);

/* Cut the pieces of plain files short, and put all in an order that depends on the seed. */
int ps_deal_scatter(struct ps_pieces *pieces, const struct ps_files *files, bool may_cut,
                    uint64_t seed, struct ps_error *err);

/* The bytes that it takes in its file. */
uint64_t ps_piece_size(const struct ps_piece *piece, const struct ps_files *files);

#endif
