/* ps-shard: hold ranges of a cluster's tables. */
#include "base/thread.h"
#include "common/cluster.h"
#include "common/daemon.h"
#include "common/program.h"
#include "common/server-options.h"
#include "shard/serve.h"
#include "wire/proto/view.h"

static const struct program program = {
	.usage = "usage: ps-shard [-c ADDR] [--listen ADDR] [--insecure] [--id N] [--memory SIZE]\n"
	         "                [--threads N] [--rule-library FILE]...\n"
	         "Hold ranges of a cluster's tables; print its address when it has joined.\n",
};

#define FIELD(field, type) PS_OPTION(struct ps_shard_options, field, type)

static const struct ps_option rows[] = {
	CLUSTER_OPTION(FIELD(cluster, text)),
	{ "--listen", "ADDR", "HOST:PORT or ipc://PATH (beside the manager)", FIELD(listen, text) },
	{ "--insecure", NULL, "listen on TCP though the cluster has no key",
	  FIELD(insecure, switch) },
	{ "--id", "N", "its number, if that is free (the lowest unused)", FIELD(id, u32),
	  .most = PS_MAX_MEMBERS - 1 },
	{ "--memory", "SIZE", "refuse new keys past this (3/4 of the machine's)",
	  FIELD(memory_limit, size) },
	{ "--threads", "N", "for large requests (the cores, up to 8)", FIELD(threads, u32),
	  .least = 1, .most = PS_MAX_THREADS },
	{ "--rule-library", "FILE", "load update rules from a shared object; repeatable",
	  FIELD(libraries, libraries) },
	{ 0 },
};

int
main(int argc, char *argv[])
{
	struct ps_shard_options options = { .id = PS_NOBODY,
		                            .drain = &drain_requested,
		                            .quit = &quit_requested,
		                            .joined = announce_address,
		                            .notice = notice };
	struct ps_option_group groups[] = { { .rows = rows, .values = &options }, { 0 } };
	struct ps_error error;

	refuse_operands(parse_command_line(&program, groups, argc, argv).words);
	options.cluster = cluster_address(options.cluster);
	catch_stop_signals(true);
	if (ps_shard_serve(&options, &error) < 0)
		die(&error);
	return 0;
}
