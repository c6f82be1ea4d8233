/* Whole tables and their states: what saving, loading and learners need beyond <ps/client.h>. */
#ifndef PS_CLIENT_KV_TABLES_H
#define PS_CLIENT_KV_TABLES_H

#include "client/client.h"
#include "client/job.h"
#include "store/rule/spec.h"

/* As ps_table_create, from a spec. */
int ps_table_define(struct ps_client *client, const struct ps_table_spec *spec,
                    struct ps_error *err);

/* Return the number of a new table, which only this client or its job knows by its name until it
 * is published.  A job's tables are a model's in any case. */
int ps_table_stage(struct ps_client *client, const struct ps_table_spec *spec, bool of_model,
                   struct ps_error *err);

/* Outside a job: put the staged tables in place of those with their names, all at once.  If that
 * changes the cluster's model, this is its config.  Or drop them, as the manager does in time. */
int ps_tables_publish_staged(struct ps_client *client, struct ps_bytes model_config,
                             struct ps_error *err);
void ps_tables_drop_staged(struct ps_client *client);

/* Return the number of the table of this name, or 0 if there is none. */
int ps_table_find(struct ps_client *client, const char *name, struct ps_error *err);

int ps_table_drop(struct ps_client *client, int table, struct ps_error *err);

/* Copy a table's spec. */
int ps_table_describe(struct ps_client *client, int table, struct ps_table_spec *spec,
                      struct ps_error *err);

/* Return how many tables there are, and their numbers in name order; the caller frees *tables. */
int ps_table_list(struct ps_client *client, int **tables, struct ps_error *err);

/* As ps_push, but set whole states.  The keys are distinct. */
int64_t ps_put_states(struct ps_client *client, int table, const uint64_t *keys, size_t count,
                      const float *states, struct ps_error *err);

/* Read rows of distinct tables in one round trip, and wait.  An absent row is zeros, as it is in a
 * model file. */
int ps_fetch(struct ps_client *client, const struct ps_access *accesses, size_t count,
             struct ps_error *err);

/* As ps_scan, but pass whole states. */
int ps_scan_states(struct ps_client *client, int table, uint64_t first, uint64_t last,
                   ps_scan_fn *visit, void *context, struct ps_error *err);

/* The same for a whole table.  visit runs on any thread, one call at a time, while the next rows
 * are fetched; so it must not use the client, or err. */
int ps_scan_in_background(struct ps_client *client, int table, ps_scan_fn *visit, void *context,
                          struct ps_error *err);

/* The model config of the last job or loaded model, borrowed until the next call on the client. */
int ps_client_get_model_config(struct ps_client *client, struct ps_bytes *model_config,
                               struct ps_error *err);

/* The same; but while a job prepares its tables, wait for its model config. */
int ps_client_await_model_config(struct ps_client *client, struct ps_bytes *model_config,
                                 struct ps_error *err);

/* Whether another model has come since then, so that tables opened meanwhile may be its. */
bool ps_client_model_config_changed(struct ps_client *client);

#endif
