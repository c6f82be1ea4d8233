/* One pass over one part of the inputs. */
#ifndef PS_DATA_INPUT_SPLIT_READER_H
#define PS_DATA_INPUT_SPLIT_READER_H

#include <pthread.h>

#include "data/input/inputs.h"
#include "data/input/splits.h"
#include "io/spool.h"

struct ps_inputs {
	struct ps_files files;
	struct ps_spool **spools; /* for each file that is a pipe */
	struct ps_buffer
	    *windows; /* for each file: what the profile saw of a long, unseekable table */
	struct ps_files labels; /* --label-file */
	struct ps_spool *label_spool;
	struct ps_text_options text;
	bool is_pipe, is_followed;
	int64_t sample_us, batch_us; /* as ps_inputs_follow has them */
	int64_t pause_us;
	bool has_paused;
	char name[256];

	pthread_mutex_t
	    lock; /* for all that follows; but once settled, only the skipped rows change */
	bool is_settled, is_adopted;
	bool may_cut; /* whether a plain file can be read from its middle */
	struct ps_schema schema;
	struct ps_buffer encoded;
	struct ps_skipped_rows skipped;
};

/* ps_inputs_infer_schema, which can be cancelled. */
int ps_inputs_probe(struct ps_inputs *inputs, const struct ps_cancel *cancel, struct ps_error *err);

/* Open one of the files.  With keep, a pipe can be read again. */
int ps_inputs_open_file(struct ps_inputs *inputs, uint32_t input, bool keep,
                        const struct ps_cancel *cancel, struct ps_stream **out,
                        struct ps_error *err);

struct ps_split_reader_options {
	uint32_t part, parts;
	bool keep;       /* pipes will be read again */
	bool tally;      /* add the bad rows to the inputs' count */
	bool interleave; /* every part gets rows from all over the inputs */
	bool scatter;    /* visit short stretches in an order drawn from the seed */
	uint64_t seed;
	const struct ps_cancel *cancel; /* borrowed, or NULL */
};

struct ps_split_reader;

int ps_split_reader_open(struct ps_split_reader **out, struct ps_inputs *inputs,
                         const struct ps_split_reader_options *options, struct ps_error *err);

/* NULL is allowed. */
void ps_split_reader_close(struct ps_split_reader *s);

/* As ps_scanner_read and ps_scanner_take_block, over all the part's pieces. */
int ps_split_reader_read(struct ps_split_reader *s, struct ps_sparse *rows,
                         struct ps_read_limit limit, struct ps_error *err);
int ps_split_reader_take_block(struct ps_split_reader *s, struct ps_read_limit limit, bool as_part,
                               unsigned wants, struct ps_block_buffer *out,
                               struct ps_origin *origin, struct ps_error *err);

/* As ps_scanner_wait. */
int ps_split_reader_wait(struct ps_split_reader *s, int64_t until_us, struct ps_error *err);

/* About how much has been read, from 0 to 1; pipes do not count. */
double ps_split_reader_fraction(const struct ps_split_reader *s);

#endif
