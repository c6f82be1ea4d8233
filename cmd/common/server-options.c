#include "server-options.h"

#include "base/util.h"
#include "io/etcd/etcd.h"
#include "program.h"
#include "shard/serve.h"
#include "wire/proto/view.h"

#define FIELD(field, type) PS_OPTION(struct ps_cluster_shape, field, type)

const struct ps_option shape_rows[] = {
	{ "-s", "SHARDS", "shards that the cluster starts with (1)", FIELD(shards, u32), .least = 1,
	  .most = PS_MAX_MEMBERS / 4.0 },
	{ "-w", "WORKERS", "workers that a job starts with (1)", FIELD(workers, u32), .least = 1,
	  .most = PS_MAX_MEMBERS / 4.0 },
	{ "-r", "REPLICAS", "extra copies of each range; fewer than SHARDS (0)",
	  FIELD(replicas, u32), .most = PS_MAX_REPLICAS },
	{ "--ranges", "N",
	  "ranges that the keys are cut into, a power of two (64, or at least four for each shard)",
	  FIELD(ranges, u32), .least = 2, .most = 1 << PS_MAX_RANGE_BITS },
	{ 0 },
};

static int
parse_etcd(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	if (!ps_is_etcd(text))
		return ps_fail_usage(err,
		                     "-%c \"%s\": expected etcd://HOST:PORT/NAME; any other "
		                     "address goes with --listen",
		                     option->letter, text);
	*(const char **)field = text;
	return 0;
}

static int
parse_library(const struct ps_option *option, const char *text, void *field, struct ps_error *err)
{
	struct ps_rule_libraries *libraries = field;

	if (libraries->count == PS_COUNT(libraries->paths))
		return ps_fail_usage(err, "%s may be given at most %zu times", option->name,
		                     libraries->count);
	libraries->paths[libraries->count++] = text;
	return 0;
}

const struct ps_option_type ps_option_etcd = { .parse = parse_etcd };
const struct ps_option_type ps_option_libraries = { .parse = parse_library };

void
resolve_shape(struct ps_cluster_shape *shape)
{
	shape->shards += !shape->shards;
	shape->workers += !shape->workers;
	if (shape->replicas >= shape->shards)
		bad_usage("-r %u needs at least %u shards, and -s is %u", shape->replicas,
		          shape->replicas + 1, shape->shards);
	if (shape->ranges & (shape->ranges - 1))
		bad_usage("--ranges %u: expected a power of two", shape->ranges);
}

void
check_key_options(const char *key, bool insecure)
{
	if (key && insecure)
		bad_usage("--insecure means no key, so it does not go with --key");
}
