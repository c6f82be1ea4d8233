/* ps-manager: keep a cluster's membership, range map and lanes. */
#include <stdlib.h>

#include "common/cluster.h"
#include "common/daemon.h"
#include "common/program.h"
#include "common/shape.h"
#include "io/etcd/etcd.h"
#include "manager/daemon/serve.h"

enum {
	STATE = 256,
	LISTEN,
	KEY,
	INSECURE,
	LEASE,
	FRESH,
	SCRATCH
};

static const struct program program = {
	.help =
	    "usage: ps-manager --state DIR [--listen ADDR] [-s SHARDS] [-w WORKERS] [-r REPLICAS]\n"
	    "       ps-manager -c etcd://HOST:PORT/NAME [--lease SECONDS] [OPTION...]\n"
	    "Keep a cluster's membership, range map and lanes; print its address when ready.\n"
	    "\n"
	    "  --state DIR    where to keep its state, its address and checkpoints\n"
	    "  -c, --cluster ADDR\n"
	    "                 keep its state in etcd, and lead there or stand by ($PS_CLUSTER)\n"
	    "  --lease SECONDS\n"
	    "                 how long a silent leader holds the others up (3)\n"
	    "  --listen ADDR  HOST:PORT or ipc://PATH (a socket in DIR)\n"
	    "  --key FILE     let in only those who have this key; it is made if need be\n"
	    "  --insecure     listen beyond loopback with no key\n"
	    "  -s SHARDS      to wait for before the ranges are dealt (1)\n"
	    "  -w WORKERS     to wait for before a job starts (1)\n"
	    "  -r REPLICAS    extra copies of each range (0)\n"
	    "  --ranges N     a power of two (64, or at least four for each shard)\n"
	    "  --fresh        start a new cluster, whatever state DIR holds\n"
	    "  --scratch      DIR is temporary: sync nothing, and take no checkpoints\n",
	.letters = "c:s:w:r:",
	.options = (const struct option[]){ { "state", required_argument, NULL, STATE },
	                                    { "cluster", required_argument, NULL, 'c' },
	                                    { "lease", required_argument, NULL, LEASE },
	                                    { "listen", required_argument, NULL, LISTEN },
	                                    { "key", required_argument, NULL, KEY },
	                                    { "insecure", no_argument, NULL, INSECURE },
	                                    { "ranges", required_argument, NULL, OPTION_RANGES },
	                                    { "fresh", no_argument, NULL, FRESH },
	                                    { "scratch", no_argument, NULL, SCRATCH },
	                                    { 0 } },
};

static void
settle_place(struct ps_manager_options *options)
{
	const char *usual = getenv("PS_CLUSTER");

	if (!options->cluster && usual && ps_is_etcd(usual))
		options->cluster = usual;
	if (!options->cluster && !options->state)
		bad_usage("--state DIR is needed; see --help");
	if (!options->cluster && options->lease)
		bad_usage("--lease applies only to a cluster in etcd");
}

int
main(int argc, char *argv[])
{
	struct ps_manager_options options = { .quit = &told_to_quit,
		                              .ready = announce_address,
		                              .notice = notice };
	struct ps_error error;

	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		if (code == STATE)
			options.state = optarg;
		else if (code == 'c')
			options.cluster = etcd_argument();
		else if (code == LEASE)
			options.lease = (unsigned)integer_argument(2, 3600);
		else if (code == LISTEN)
			options.listen = optarg;
		else if (code == KEY)
			options.key = optarg;
		else if (code == INSECURE)
			options.insecure = true;
		else if (code == FRESH)
			options.fresh = true;
		else if (code == SCRATCH)
			options.scratch = true;
		else
			shape_option(&options.shape, code);
	}
	refuse_operands(argv + optind);
	settle_place(&options);
	check_key_options(options.key, options.insecure);
	settle_shape(&options.shape);
	catch_stop_signals(false);
	if (ps_manager_serve(&options, &error) < 0)
		die(&error);
	return 0;
}
