/* Whole tables and their states: what saving, loading and learners need beyond <ps/client.h>. */
#ifndef PS_CLIENT_TABLES_H
#define PS_CLIENT_TABLES_H

#include <ps/client.h>

#include "store/spec.h"

/* Whether the client runs its own shard, for want of a cluster. */
bool ps_client_embedded(const struct ps_client *client);

/* Return the table's number.  With replace, any table of that name is dropped first. */
int ps_table_define(struct ps_client *client, const struct ps_table_spec *spec, bool replace,
                    struct ps_error *err);

int ps_table_drop(struct ps_client *client, int table, struct ps_error *err);

/* Fail if some shard lacks the spec's rule. */
int ps_table_check(struct ps_client *client, const struct ps_table_spec *spec,
                   struct ps_error *err);

/* Copy a table's spec. */
int ps_table_describe(struct ps_client *client, int table, struct ps_table_spec *spec,
                      struct ps_error *err);

/* Return how many tables there are, and their numbers in name order; the caller frees *tables. */
int ps_table_list(struct ps_client *client, int **tables, struct ps_error *err);

/* As ps_push, but set whole states.  The keys are distinct. */
int64_t ps_put_states(struct ps_client *client, int table, const uint64_t *keys, size_t count,
                      const float *states, struct ps_error *err);

/* As ps_scan, but pass whole states. */
int ps_scan_states(struct ps_client *client, int table, uint64_t first, uint64_t last,
                   ps_scan_fn *visit, void *context, struct ps_error *err);

/* The notes of the last job or loaded model, borrowed until the next call on the client. */
int ps_notes_get(struct ps_client *client, struct ps_bytes *notes, struct ps_error *err);
int ps_notes_set(struct ps_client *client, struct ps_bytes notes, struct ps_error *err);

#endif
