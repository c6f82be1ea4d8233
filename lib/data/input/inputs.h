/* The INPUT operands of a program: files, directories and pipes, of text or records. */
#ifndef PS_DATA_INPUT_INPUTS_H
#define PS_DATA_INPUT_INPUTS_H

#include "base/time.h"
#include "data/text/formats.h"

struct ps_inputs;

/* List the files under paths; none means standard input.  No pipe is read yet.
 * The paths and *text are copied, but not its strings; text may be NULL. */
int ps_inputs_open(struct ps_inputs **out, char *const paths[], size_t count,
                   const struct ps_text_options *text, struct ps_error *err);

/* Close every prefetcher first.  NULL is allowed. */
void ps_inputs_free(struct ps_inputs *inputs);

/* Equal in processes that name the same files, however the paths are spelled. */
uint64_t ps_inputs_fingerprint(const struct ps_inputs *inputs);

/* Whether any input is a pipe.  Such inputs have one reader at a time; others may have many. */
bool ps_inputs_is_pipe(const struct ps_inputs *inputs);

/* If any input is a pipe, take its rows as they come, for it may never end.  What looks at the
 * first rows waits for them until sample_us after the first byte, and no scan goes far beyond them;
 * a batch waits batch_us to fill.  Nothing has been read yet. */
void ps_inputs_follow(struct ps_inputs *inputs, int64_t sample_us, int64_t batch_us);
void ps_inputs_unfollow(struct ps_inputs *inputs);
bool ps_inputs_are_followed(const struct ps_inputs *inputs);

/* For a model that has no use for labels.  No reader is open. */
void ps_inputs_ignore_labels(struct ps_inputs *inputs);

/* For rows of which only the model's features are wanted.  No reader is open. */
void ps_inputs_ignore_other_columns(struct ps_inputs *inputs);

#define PS_SHORT_PAUSE_US PS_SECOND
#define PS_LONG_PAUSE_US (10 * PS_SECOND)

/* End the sample of a pipe when it pauses for so long. */
void ps_inputs_limit_pause(struct ps_inputs *inputs, int64_t pause_us);

/* Fail, as bad usage, if writing to path would replace one of the files.  "-" is standard output,
 * and NULL is allowed. */
int ps_inputs_refuse_output(const struct ps_inputs *inputs, const char *path, struct ps_error *err);

/* For messages: the first operand, and how many follow. */
const char *ps_inputs_name(const struct ps_inputs *inputs);

/* Put the row's file and line, or block and row, before err's text.  Returns -1. */
int ps_inputs_fail_at(const struct ps_inputs *inputs, const struct ps_origin *origin,
                      struct ps_error *err);

/* Open the first file as bytes and return 1, or 0 if there is none.  Close it before the inputs. */
int ps_inputs_open_bytes(struct ps_inputs *inputs, bool is_last, struct ps_stream **out,
                         struct ps_error *err);

/* Infer the schema from the first input that has rows, unless that is done.  Readers do it
 * themselves.  This and ps_inputs_scan lose no rows of a pipe: they are kept for the next
 * reader. */
int ps_inputs_infer_schema(struct ps_inputs *inputs, struct ps_error *err);

/* Use this encoded schema instead: a model's, or else another worker's.  No reader is open. */
int ps_inputs_set_schema(struct ps_inputs *inputs, struct ps_bytes schema, bool is_models,
                         struct ps_error *err);

/* Set a model's schema and, if it is a table's, extend it: the input's new columns become new
 * fields after the model's, and the model's open columns take the kinds that they now show. */
int ps_inputs_extend_schema(struct ps_inputs *inputs, struct ps_bytes models_schema,
                            struct ps_error *err);

/* Once it is inferred. */
const struct ps_schema *ps_inputs_schema(const struct ps_inputs *inputs);
struct ps_bytes ps_inputs_encoded_schema(const struct ps_inputs *inputs);

/* Sees some rows.  It returns 0; 1 to end the scan; or -1 to fail it with err as it is. */
typedef int ps_row_visitor(void *context, const struct ps_sparse *rows, struct ps_error *err);

struct ps_scan_options {
	uint32_t part, parts;  /* 0 parts are 1 */
	uint64_t most;         /* rows; 0 for all */
	unsigned wants;        /* of enum ps_want */
	bool is_last;          /* nothing reads the inputs again, and the bad rows are counted */
	ps_row_visitor *visit; /* or NULL */
	void *context;
	bool *saw_all; /* set to whether the rows ran out, unless it is NULL */
};

int ps_inputs_scan(struct ps_inputs *inputs, const struct ps_scan_options *scan,
                   struct ps_error *err);

/* scan-cells.c: give every row of a table that has its schema to stats.  Nothing reads it again. */
int ps_inputs_scan_cells(struct ps_inputs *inputs, struct ps_table_stats *stats,
                         struct ps_error *err);

#define PS_SHOWN_BAD_ROWS 5

/* The bad rows that --max-bad let pass, and what else was passed over. */
struct ps_skipped_rows {
	uint64_t count;
	struct ps_error shown[PS_SHOWN_BAD_ROWS]; /* the first of them */
	struct ps_shown unknown_key; /* a key of JSON that the model never saw, or empty */
};

void ps_inputs_skipped(struct ps_inputs *inputs, struct ps_skipped_rows *skipped);

#endif
