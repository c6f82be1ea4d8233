/* ps-manager: keep a cluster's membership, range map and lanes. */
#include <err.h>
#include <stdlib.h>

#include "common/daemon.h"
#include "common/program.h"
#include "common/server-options.h"
#include "io/etcd/etcd.h"
#include "manager/daemon/serve.h"

static const struct program program = {
	.usage =
	    "usage: ps-manager --state DIR [--listen ADDR] [-s SHARDS] [-w WORKERS] [-r REPLICAS]\n"
	    "       ps-manager -c etcd://HOST:PORT/NAME [--lease SECONDS] [OPTION...]\n"
	    "Keep a cluster's membership, range map and lanes; print its address when ready.\n",
};

#define FIELD(field, type) PS_OPTION(struct ps_manager_options, field, type)

static const struct ps_option rows[] = {
	{ "--state", "DIR", "where to keep its state, its address and checkpoints",
	  FIELD(state, text) },
	{ "--cluster", "ADDR", "keep its state in etcd, and lead there or stand by ($PS_CLUSTER)",
	  FIELD(cluster, etcd), .letter = 'c' },
	{ "--lease", "SECONDS", "how long a silent leader holds the others up (3)",
	  FIELD(lease, u32), .least = 2, .most = 3600 },
	{ "--listen", "ADDR", "HOST:PORT or ipc://PATH (a socket in DIR)", FIELD(listen, text) },
	{ "--key", "FILE", "let in only those who have this key; it is made if need be",
	  FIELD(key, text) },
	{ "--insecure", NULL, "listen beyond loopback with no key", FIELD(insecure, switch) },
	{ "--fresh", NULL, "start a new cluster, whatever state DIR holds", FIELD(fresh, switch) },
	{ "--scratch", NULL, "DIR is temporary: sync nothing, and take no checkpoints",
	  FIELD(scratch, switch) },
	{ 0 },
};

static void
resolve_location(struct ps_manager_options *options)
{
	const char *inherited = getenv("PS_CLUSTER");

	if (!options->cluster && inherited && ps_is_etcd(inherited))
		options->cluster = inherited;
	if (!options->cluster && !options->state)
		bad_usage("--state DIR is needed; see --help");
	if (!options->cluster && options->lease)
		bad_usage("--lease applies only to a cluster in etcd");
}

int
main(int argc, char *argv[])
{
	struct ps_manager_options options = { .quit = &quit_requested,
		                              .ready = announce_address,
		                              .notice = warnx };
	struct ps_option_group groups[] = {
		{ .rows = rows, .values = &options },
		{ .rows = shape_rows, .values = &options.shape },
		{ 0 },
	};
	struct ps_error error;

	refuse_operands(parse_command_line(&program, groups, argc, argv).words);
	resolve_location(&options);
	check_key_options(options.key, options.insecure);
	resolve_shape(&options.shape);
	catch_stop_signals(false);
	if (ps_manager_serve(&options, &error) < 0)
		die(&error);
	return 0;
}
