/* WebHDFS calls, shared by its reader and its writer. */
#ifndef PS_IO_REMOTE_HDFS_HDFS_H
#define PS_IO_REMOTE_HDFS_HDFS_H

#include <jansson.h>

#include "io/remote/directory.h"
#include "io/remote/upload.h"

struct ps_hdfs_call {
	const struct ps_url *url;
	const char *method;
	const char *operation;       /* with any parameters that need no escaping */
	const char *name, *value;    /* one more parameter, or NULL */
	struct ps_request_body body; /* for the DataNode */
	bool needs_datanode;
	bool has_excluded; /* set if the last request left some out */
	struct ps_retry retry;
	char exception[64]; /* set to the name of the last one, or "" */
};

struct ps_hdfs_status {
	struct ps_object_info info;
	uint64_t file_id; /* outlasts a rename; 0 if the server gives none */
	char permission[PS_PERMISSION_SIZE];
};

int ps_hdfs_check(const struct ps_url *url, struct ps_error *err);

/* Try each NameNode once, and follow the active one to a DataNode.  The caller ends *out. */
int ps_hdfs_send_once(struct ps_http **out, struct ps_hdfs_call *call, struct ps_error *err);

/* Try until there is a response.  *reply, unless reply is NULL, is the caller's; it is NULL for an
 * empty response. */
int ps_hdfs_send(json_t **reply, struct ps_hdfs_call *call, struct ps_error *err);

/* Return 1, or 0 if there is no such thing. */
int ps_hdfs_stat(const struct ps_url *url, struct ps_hdfs_status *status,
                 const struct ps_cancel *cancel, struct ps_error *err);

#endif
