/* ps-shard: hold ranges of a cluster's tables. */
#include "base/thread.h"
#include "common/cluster.h"
#include "common/daemon.h"
#include "common/libraries.h"
#include "common/program.h"
#include "shard/serve.h"
#include "wire/proto/view.h"

enum {
	LISTEN = 256,
	INSECURE,
	ID,
	MEMORY,
	THREADS,
	RULE_LIBRARY
};

static const struct program program = {
	.help = "usage: ps-shard [-c ADDR] [--listen ADDR] [--insecure] [--id N] [--memory SIZE]\n"
	        "                [--threads N] [--rule-library FILE]...\n"
	        "Hold ranges of a cluster's tables; print its address when it has joined.\n"
	        "\n"
	        "  -c, --cluster ADDR    the manager's address ($PS_CLUSTER)\n"
	        "  --listen ADDR         HOST:PORT or ipc://PATH (beside the manager)\n"
	        "  --insecure            listen on TCP though the cluster has no key\n"
	        "  --id N                its number, if that is free (the lowest unused)\n"
	        "  --memory SIZE         refuse new keys past this (3/4 of the machine's)\n"
	        "  --threads N           for large requests (the cores, up to 8)\n"
	        "  --rule-library FILE   load update rules from a shared object; repeatable\n",
	.letters = "c:",
	.options =
	    (const struct option[]){ { "cluster", required_argument, NULL, 'c' },
	                             { "listen", required_argument, NULL, LISTEN },
	                             { "insecure", no_argument, NULL, INSECURE },
	                             { "id", required_argument, NULL, ID },
	                             { "memory", required_argument, NULL, MEMORY },
	                             { "threads", required_argument, NULL, THREADS },
	                             { "rule-library", required_argument, NULL, RULE_LIBRARY },
	                             { 0 } },
};

int
main(int argc, char *argv[])
{
	struct ps_shard_options options = { .id = PS_NOBODY,
		                            .drain = &told_to_drain,
		                            .quit = &told_to_quit,
		                            .joined = announce_address,
		                            .notice = notice };
	struct ps_error error;

	for (int code; (code = next_option(&program, argc, argv)) != -1;) {
		if (code == 'c')
			options.cluster = optarg;
		else if (code == LISTEN)
			options.listen = optarg;
		else if (code == INSECURE)
			options.insecure = true;
		else if (code == ID)
			options.id = (uint32_t)integer_argument(0, PS_MAX_MEMBERS - 1);
		else if (code == THREADS)
			options.threads = (unsigned)integer_argument(1, PS_MAX_THREADS);
		else if (code == RULE_LIBRARY)
			add_rule_library(&options.libraries);
		else
			options.memory_limit = size_argument();
	}
	refuse_operands(argv + optind);
	options.cluster = cluster_address(options.cluster);
	catch_stop_signals(true);
	if (ps_shard_serve(&options, &error) < 0)
		die(&error);
	return 0;
}
