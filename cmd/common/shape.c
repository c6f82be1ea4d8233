#include "shape.h"

#include "program.h"
#include "wire/proto/view.h"

void
shape_option(struct ps_cluster_shape *shape, int code)
{
	if (code == 's')
		shape->shards = (uint32_t)integer_argument(1, PS_MAX_MEMBERS / 4);
	else if (code == 'w')
		shape->workers = (uint32_t)integer_argument(1, PS_MAX_MEMBERS / 4);
	else if (code == 'r')
		shape->replicas = (uint32_t)integer_argument(0, PS_MAX_REPLICAS);
	else if (code == OPTION_RANGES)
		shape->ranges = (uint32_t)integer_argument(2, 1 << PS_MAX_RANGE_BITS);
}

void
settle_shape(struct ps_cluster_shape *shape)
{
	shape->shards += !shape->shards;
	shape->workers += !shape->workers;
	if (shape->replicas >= shape->shards)
		bad_usage("-r %u needs at least %u shards, and -s is %u", shape->replicas,
		          shape->replicas + 1, shape->shards);
	if (shape->ranges & (shape->ranges - 1))
		bad_usage("--ranges %u: expected a power of two", shape->ranges);
}
