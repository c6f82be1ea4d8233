/* What the files of this folder share of the inputs. */
#ifndef PS_DATA_INPUT_PRIVATE_H
#define PS_DATA_INPUT_PRIVATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "data/input/free-list.h"
#include "data/input/inputs.h"
#include "io/source.h"

#define PS_EXCERPT_STRIDE 16 /* the bytes that each byte of an excerpt stands for */

struct ps_inputs {
	struct ps_files files;
	struct ps_spool **spools;        /* for each file that is a pipe */
	struct ps_buffer *excerpts;      /* for each file: the sample of a long, unseekable table */
	struct ps_buffer *sample_caches; /* likewise, of Parquet: see parquet/sample-cache.h */
	struct ps_files labels;          /* --label-file */
	struct ps_spool *label_spool;
	struct ps_text_options text;
	char *common_folders;
	bool is_pipe, is_followed;
	bool may_block;              /* a read may wait for a writer or a server */
	int64_t sample_us, batch_us; /* as ps_inputs_follow has them */
	int64_t pause_us;
	bool has_paused;
	char name[256];

	/* All readers share their memory, and their bounds on reading ahead. */
	struct ps_free_list chunks, texts, scratches, batches;
	atomic_size_t prefetchers; /* that have more to read */

	pthread_mutex_t lock; /* for the rest; once there is a schema, only skipped changes */
	bool has_schema;
	bool is_schema_given; /* by a model or by another worker */
	bool is_splittable;   /* the format can be read from a file's middle */
	struct ps_schema schema;
	struct ps_buffer encoded;
	struct ps_skipped_rows skipped;                 /* whose errors lack their places, */
	struct ps_origin skipped_at[PS_SHOWN_BAD_ROWS]; /* which may take long to find */
};

void ps_inputs_count_skipped(struct ps_inputs *inputs, const struct ps_origin *origin,
                             const struct ps_error *error);

void ps_inputs_note_unknown(struct ps_inputs *inputs, const struct ps_shown *key);

/* Free the memory that no reader is using. */
void ps_inputs_free_spares(struct ps_inputs *inputs);

/* Text in another encoding is converted as it is read, from its start. */
static inline bool
ps_inputs_can_seek(const struct ps_inputs *in, size_t input)
{
	return !in->files.items[input].is_pipe && !in->files.items[input].is_compressed &&
	       !in->text.encoding;
}

static inline bool
ps_inputs_can_split(const struct ps_inputs *in, size_t input)
{
	return in->is_splittable && ps_inputs_can_seek(in, input);
}

/* With keep, a pipe can be read again. */
int ps_inputs_open_file(struct ps_inputs *inputs, uint32_t input, bool keep,
                        const struct ps_cancel *cancel, struct ps_stream **out,
                        struct ps_error *err);

/* ps_inputs_infer_schema, which can be cancelled. */
int ps_inputs_probe(struct ps_inputs *inputs, const struct ps_cancel *cancel, struct ps_error *err);

/* byte-sample.c: a sample's visit.  No row of a pipe is lost, and the inputs' lock is not taken. */
int ps_sample_bytes(const struct ps_byte_sample *sample, ps_split_visitor *visit, void *context,
                    struct ps_error *err);

/* infer-columns.c: give a table's undecided columns their kinds, and each file its dialect.
 * is_given: the schema came from elsewhere. */
int ps_infer_columns(struct ps_schema *schema, bool is_given, const struct ps_text_options *options,
                     const struct ps_byte_sample *sample, struct ps_error *err);

/* adapter.c: reading records as if their text had been converted by another schema of the table.
 * Set the first two members, which are borrowed, and zero the rest. */
struct ps_adapter {
	const struct ps_schema *wanted;
	const struct ps_text_options *options;
	bool is_needed; /* else the rows are right as they are */
	struct ps_schema stored;
	const struct ps_column *group; /* of those, for --group; or NULL */
	uint32_t *fields; /* for each stored field, the wanted one, or UINT32_MAX to leave it out */
};

/* Prepare for rows of this encoded schema; fail if they cannot be adapted. */
int ps_adapter_start(struct ps_adapter *a, struct ps_bytes stored, struct ps_error *err);

/* Adapt the last of the rows. */
int ps_adapt_row(const struct ps_adapter *a, struct ps_sparse *rows, struct ps_error *err);

void ps_adapter_free(struct ps_adapter *a);

#endif
