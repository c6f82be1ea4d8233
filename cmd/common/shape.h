/* The options that size a cluster: -s, -w, -r and --ranges. */
#ifndef PS_CMD_SHAPE_H
#define PS_CMD_SHAPE_H

#include "manager/shape.h"

enum {
	OPTION_RANGES = 1024
};

/* Take the present option if it is one of these. */
void shape_option(struct ps_cluster_shape *shape, int code);

/* Fill in the defaults, and refuse a shape that cannot be. */
void settle_shape(struct ps_cluster_shape *shape);

#endif
