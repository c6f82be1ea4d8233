/* How large a cluster is when it starts. */
#ifndef PS_MANAGER_SHAPE_H
#define PS_MANAGER_SHAPE_H

#include <stdint.h>

struct ps_cluster_shape {
	uint32_t shards, workers, replicas;
	uint32_t ranges; /* a power of two, or 0 for the usual number */
};

#endif
