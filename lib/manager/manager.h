/* The manager's core: a node that keeps the membership, the range map, the job and its lanes. */
#ifndef PS_MANAGER_MANAGER_H
#define PS_MANAGER_MANAGER_H

#include "store/file/disk.h"
#include "wire/proto/view.h"
#include "wire/transport/net.h"

/* How large a cluster is when it starts. */
struct ps_cluster_shape {
	uint32_t shards, workers, replicas;
	uint32_t ranges; /* a power of two, or 0 for the default */
};

struct ps_manager_config {
	struct ps_cluster_shape shape;
	uint64_t cluster;       /* a number that no other cluster has */
	const char *state;      /* the folder for checkpoints, or NULL */
	const char *state_file; /* where the manager keeps its own state, or NULL */
	bool fresh;             /* ignore what that file holds */
	struct ps_disk *disk;
	int64_t (*date)(void); /* for its history; NULL: the net's clock */
};

struct ps_manager;

/* The manager becomes the net's node.  It goes on from its state file if there is one. */
int ps_manager_new(struct ps_manager **out, struct ps_net *net,
                   const struct ps_manager_config *config, struct ps_error *err);
void ps_manager_free(struct ps_manager *m);

/* Give a manager that had none a folder for checkpoints. */
void ps_manager_set_state_dir(struct ps_manager *m, const char *path);

const struct ps_view *ps_manager_view(const struct ps_manager *m);

/* Write the state file now, changed or not. */
int ps_manager_save(struct ps_manager *m, struct ps_error *err);

/* Whether this state file is that of a cluster that was closed. */
bool ps_manager_state_is_closed(const struct ps_buffer *file);

/* Return 1 while it serves, 0 once the cluster has closed, -1 if it cannot go on. */
int ps_manager_health(const struct ps_manager *m, struct ps_error *err);

#endif
