/* Model files, as formats/ specifies them: a config, then tables of states in key order. */
#ifndef PS_STORE_FILE_MODEL_H
#define PS_STORE_FILE_MODEL_H

#include "store/rule/spec.h"

/* Whether a file that starts with these bytes (8 are enough) is a model. */
bool ps_model_recognise(const void *head, size_t size);

struct ps_model_writer;

/* Start a model that replaces path only at ps_model_commit; "-" is standard output.
 * config is the model config, opaque here; it may be empty. */
int ps_model_create(struct ps_model_writer **out, const char *path, struct ps_bytes config,
                    struct ps_error *err);
int ps_model_add_table(struct ps_model_writer *w, const struct ps_table_spec *spec,
                       struct ps_error *err);

/* Add rows to the last table, in key order.  The file does not depend on how calls cut them. */
int ps_model_add_rows(struct ps_model_writer *w, const uint64_t *keys, size_t count,
                      const float *states, struct ps_error *err);

/* Write the end marker, sync and rename. */
int ps_model_commit(struct ps_model_writer *w, struct ps_error *err);

/* Release w; without a commit, path is as it was.  NULL is allowed. */
void ps_model_writer_free(struct ps_model_writer *w);

struct ps_model_reader;
struct ps_stream;

int ps_model_open(struct ps_model_reader **out, const char *path, struct ps_error *err);

/* The same from a stream of io/stream.h, which the reader owns from here on, even on failure. */
int ps_model_open_stream(struct ps_model_reader **out, struct ps_stream *stream,
                         struct ps_error *err);

/* Borrowed until the reader is freed. */
struct ps_bytes ps_model_reader_config(const struct ps_model_reader *r);

/* Skip to the next table and return 1, or 0 at the end marker. */
int ps_model_next_table(struct ps_model_reader *r, struct ps_table_spec *spec,
                        struct ps_error *err);

/* Return the number of rows, borrowed until the next call, or 0 at the table's end. */
int64_t ps_model_next_rows(struct ps_model_reader *r, const uint64_t **keys, const float **states,
                           struct ps_error *err);
void ps_model_reader_free(struct ps_model_reader *r);

#endif
