/* A shard as a process: its core, on sockets. */
#ifndef PS_SHARD_SERVE_H
#define PS_SHARD_SERVE_H

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
	PS_MAX_RULE_LIBRARIES = 64
};

struct ps_rule_libraries {
	const char *paths[PS_MAX_RULE_LIBRARIES];
	size_t count;
};

struct ps_shard_options {
	const char *cluster;
	const char *listen;    /* NULL: as near to the manager as it can be reached */
	uint32_t id;           /* or PS_NOBODY */
	uint64_t memory_limit; /* 0: ps_shard_default_memory_limit */
	unsigned threads;      /* 0: ps_shard_default_threads */
	bool insecure;         /* with no key, listen on TCP all the same */
	struct ps_rule_libraries libraries;
	const volatile sig_atomic_t *drain, *quit;
	void (*joined)(const char *address);
	void (*notice)(const char *line);
};

/* Three quarters of what the machine, or the process's control group, has. */
uint64_t ps_shard_default_memory_limit(void);

/* The cores that this process may use, up to where more no longer pay. */
unsigned ps_shard_default_threads(void);

/* Serve until the shard is drained, the cluster closes, or *quit is set. */
int ps_shard_serve(const struct ps_shard_options *options, struct ps_error *err);

#endif
