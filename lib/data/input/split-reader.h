/* One pass over the splits that make up one part of the inputs. */
#ifndef PS_DATA_INPUT_SPLIT_READER_H
#define PS_DATA_INPUT_SPLIT_READER_H

#include "data/input/scanner.h"

struct ps_split_reader_options {
	uint32_t part, parts;
	bool keep;          /* pipes will be read again */
	bool count_skipped; /* ps_split_reader_read adds the bad rows to the inputs' count */
	bool interleave;    /* every part gets rows from all over the inputs */
	bool shuffle;       /* visit short splits in an order drawn from the seed */
	uint64_t seed;
	const struct ps_cancel *cancel; /* borrowed, or NULL */
};

/* Zero it to start; the caller frees items. */
struct ps_splits {
	struct ps_split *items;
	size_t count, room;
	bool failed; /* memory ran out */
};

/* splits.c: a part's splits, which follow from the files and the options alone. */
int ps_splits_assign(struct ps_splits *splits, const struct ps_inputs *inputs,
                     const struct ps_split_reader_options *options, struct ps_error *err);

/* The bytes that it takes in its file. */
uint64_t ps_split_size(const struct ps_split *split, const struct ps_files *files);

struct ps_split_reader;

int ps_split_reader_open(struct ps_split_reader **out, struct ps_inputs *inputs,
                         const struct ps_split_reader_options *options, struct ps_error *err);

/* NULL is allowed. */
void ps_split_reader_close(struct ps_split_reader *s);

/* As ps_scanner_cut, over all the part's splits.  Unless until_us is 0, the chunk has timed out if
 * no row has come by then. */
void ps_split_reader_cut(struct ps_split_reader *s, struct ps_chunk *chunk, int64_t until_us);

/* Or else as ps_scanner_read. */
int ps_split_reader_read(struct ps_split_reader *s, struct ps_sparse *rows,
                         struct ps_read_limit limit, struct ps_error *err);

#endif
