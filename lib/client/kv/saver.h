/* Streaming a cluster's tables to a model file, and back. */
#ifndef PS_CLIENT_KV_SAVER_H
#define PS_CLIENT_KV_SAVER_H

#include <ps/client.h>

#include "store/file/model.h"

struct ps_save_request {
	const char *path;             /* "-" is standard output */
	struct ps_bytes model_config; /* copy what ps_client_get_model_config lends */
	const char *const *tables;    /* names, in the file's order; NULL: every table, by name */
	size_t table_count;
	const int *sources; /* NULL, or for each name the table whose rows stand for its states */
	bool finite_only;   /* fail at the first number that is not finite */
	bool (*is_outdated)(struct ps_client *client); /* NULL, or asked before the rename */
};

/* Write the model, or return 1 if it was outdated.  Unless it returns 0, the file is unchanged. */
int ps_saver_save(struct ps_client *client, const struct ps_save_request *request,
                  struct ps_error *err);

/* Stage count tables of these specs, and fill each from the model's table of
 * its name, if any; the model's other tables are skipped.  Under the same rule whole states are
 * kept, under another only the weights.  Another width is an error. */
int ps_saver_load_into(struct ps_client *client, struct ps_model_reader *model,
                       const struct ps_table_spec *specs, size_t count, struct ps_error *err);

/* Whether a table belongs to the model that has this config. */
typedef bool ps_table_test(struct ps_bytes model_config, const char *table);

/* Save every table with the cluster's model config; and load them back, all or none.
 * A user's table of floats under add becomes one of doubles, so that it counts on exactly. */
int ps_saver_backup(struct ps_client *client, const char *path, struct ps_error *err);
int ps_saver_restore(struct ps_client *client, const char *path, ps_table_test *is_trained,
                     struct ps_error *err);

#endif
